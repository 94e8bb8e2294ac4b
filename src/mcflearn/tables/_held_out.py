"""An honest figure for a way of training.

The best of a search is optimistic, and the more so the fewer the rows. On few rows, where it is
also cheap, the search is therefore repeated inside an outer cross-validation.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mcflearn._selection.metrics import HeldOut, rmse_interval, root_mean_square, share_interval
from mcflearn._types import Array
from mcflearn._utils.progress import progress_bar
from mcflearn._utils.validation import class_factors
from mcflearn.noise._corrupt import as_generator
from mcflearn.noise._damage import Damage
from mcflearn.tables._examples import Examples
from mcflearn.tables._folds import split_rows, weigh_rows
from mcflearn.tables._learning import Learned, Learner
from mcflearn.tables._settings import Settings

NESTED_BELOW = 1000
TAIL_ROWS = 2000


def estimate_error(learner: Learner, learned: Learned, settings: Settings) -> HeldOut:
    examples = learner.examples
    y, counts = examples.y, Counter(examples.y.tolist() if examples.task == "class" else ())
    if len(y) >= NESTED_BELOW:
        return searched_error(learned, examples, counts, settings)
    guesses = _nested_guesses(learner, settings, as_generator(settings.random_state))
    if counts:
        weights = weigh_rows(y, examples.task, settings.class_weight)
        error, clean = (float(np.average(row != y, weights=weights)) for row in guesses)
        low, high, baseline = _class_figures(error, len(y), counts, settings)
    else:
        error, clean = (root_mean_square(row - y) for row in guesses)
        low, high, baseline = _number_figures(error, len(y), guesses[0] - y, y)
    return HeldOut(error, low, high, len(y), True, clean, baseline)


def searched_error(
    learned: Learned, examples: Examples, counts: Mapping[Any, int], settings: Settings
) -> HeldOut:
    """The search's own figure. ``counts`` has each class's rows; ``examples`` may be a sample."""
    error, n_rows, y = learned.error, int(learned.rows), examples.y
    if counts:
        low, high, baseline = _class_figures(error, n_rows, counts, settings)
    else:
        rows = np.arange(0, len(y), math.ceil(len(y) / TAIL_ROWS))
        guesses = learned.predictor.predict(examples.table.take(rows)).scores[:, 0]
        low, high, baseline = _number_figures(error, n_rows, guesses - y[rows], y)
    clean = learned.without_noise() if learned.params["noise_level"] else error
    return HeldOut(error, low, high, n_rows, False, clean, baseline)


def _class_figures(
    error: float, n_rows: int, counts: Mapping[Any, int], settings: Settings
) -> tuple[float, float, float]:
    """The ends of the error's interval, and the error of guessing the heaviest class."""
    sizes = np.array(list(counts.values()), dtype=float)
    factors = class_factors(settings.class_weight, np.array(list(counts), dtype=object), sizes)
    shares = sizes * factors / (sizes @ factors)
    # Unequal weights make the rows count for fewer.
    effective_rows = n_rows / float(sizes.sum() * (shares**2 / sizes).sum())
    return *share_interval(error, effective_rows), float(1 - shares.max())


def _number_figures(
    error: float, n_rows: int, residuals: Array, y: Array
) -> tuple[float, float, float]:
    """The same, with guessing the mean."""
    return *rmse_interval(error, residuals, n_rows), root_mean_square(y - y.mean())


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
                    damage = Damage(settings.missing_share, int(seed), predictor.lost_as_zero)
                    [scores] = predictor.damaged_scores(table.take(test), [damage])
                    row[test] = predictor.decide(scores)
                left -= 1
                advance(1)
    return guesses[[0, -1]]
