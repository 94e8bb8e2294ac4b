"""An honest figure for a way of training.

The best of a search is optimistic, and the more so the fewer the rows. On few rows, where it is
also cheap, the search is therefore repeated inside an outer cross-validation.
"""

from dataclasses import replace

import numpy as np

from mcflearn._estimators.corrupt import as_generator
from mcflearn._predicting.damage import damaged_scores
from mcflearn._predicting.measures import HeldOut, rmse_interval, root_mean_square, share_interval
from mcflearn._progress import progress_bar
from mcflearn._types import Array
from mcflearn.tables._folds import split_rows, weigh_rows
from mcflearn.tables._learning import Learned, Learner
from mcflearn.tables._settings import Settings

NESTED_BELOW = 1000
TAIL_ROWS = 2000


def estimate_error(learner: Learner, learned: Learned, settings: Settings) -> HeldOut:
    y, is_class = learner.examples.y, learner.examples.task == "class"
    rng = as_generator(settings.random_state)
    weights = weigh_rows(y, learner.examples.task, settings.class_weight)

    def error_of(guesses: Array) -> float:
        if is_class:
            return float(np.average(guesses != y, weights=weights))
        return root_mean_square(guesses - y)

    without_noise: float | None
    if nested := len(y) < NESTED_BELOW:
        guesses, clean = _nested_guesses(learner, settings, rng)
        truth, n_rows = y, len(y)
        error, without_noise = error_of(guesses), error_of(clean)
    else:
        error, n_rows = learned.error, learned.rows
        without_noise = learned.without_noise() if learned.params["noise_level"] else error
    if is_class:
        shares = weights / weights.sum()
        # Unequal weights make the rows count for fewer.
        low, high = share_interval(error, n_rows / (len(y) * float(shares @ shares)))
        baseline = (
            1 - np.bincount(np.unique(y, return_inverse=True)[1], weights).max() / weights.sum()
        )
    else:
        if not nested:
            rows = np.sort(rng.permutation(len(y))[:TAIL_ROWS])
            scores = learned.predictor.predict(learner.examples.table.take(rows)).scores
            guesses, truth = scores[:, 0], y[rows]
        low, high = rmse_interval(error, guesses - truth, n_rows)
        baseline = root_mean_square(y - y.mean())
    return HeldOut(error, low, high, int(n_rows), nested, without_noise, float(baseline))


def _nested_guesses(learner: Learner, settings: Settings, rng: np.random.Generator) -> Array:
    """Each row's prediction by a model that never saw it, with noise and then without."""
    table, y = learner.examples.table, learner.examples.y
    splits = split_rows(y, learner.examples.task, rng)
    levels = [settings.noise_level] if settings.noise_level == 0 else [settings.noise_level, 0.0]
    jobs = [(*split, rng.integers(2**31)) for split in splits]
    guesses = np.empty((len(levels), len(y)), y.dtype)
    left = len(jobs) * len(levels)
    with progress_bar("Estimating the error", left, settings.verbose) as advance:
        for train, test, seed in jobs:
            for row, level in zip(guesses, levels, strict=True):
                row[test] = y[train[0]]
                if (y[train] != y[train[0]]).any():
                    quiet = replace(settings.with_time(1 / left), noise_level=level, verbose=False)
                    predictor = learner.learn(train, quiet).predictor
                    damage = [settings.missing_share], np.random.default_rng(seed)
                    row[test] = predictor.decide(
                        next(damaged_scores(predictor, table.take(test), *damage))
                    )
                left -= 1
                advance(1)
    return guesses[[0, -1]]
