"""An honest figure for a way of training.

The best of a search is optimistic, and the more so the fewer the rows. On few rows, where it is
also cheap, the search is therefore repeated inside an outer cross-validation.
"""

from dataclasses import replace

import numpy as np

from mcflearn._selection.folds import Split, make_folds
from mcflearn._selection.metrics import HeldOut, rmse_interval, root_mean_square, share_interval
from mcflearn._types import Array
from mcflearn._utils.progress import progress_bar
from mcflearn._utils.validation import class_factors
from mcflearn.noise._corrupt import as_generator
from mcflearn.noise._damage import Damage
from mcflearn.tables._learning import Learned, Learner
from mcflearn.tables._settings import Settings
from mcflearn.tables._source import TableSource

# From this many rows, the best of a few dozen candidates gains far less by chance than the width
# of the error's interval.
NESTED_BELOW = 1000


def is_nested(source: TableSource) -> bool:
    return source.in_memory and source.n_rows < NESTED_BELOW


def estimate_error(
    learner: Learner, learned: Learned, settings: Settings
) -> tuple[Learned, HeldOut]:
    """The model to keep, and its figures.

    Searches go by a finer measure than the error, which can therefore be lower without noise. The
    model without noise is then kept, unless the user has fixed a level.
    """
    may_drop_noise = settings.noise_level is None
    quiet = replace(settings, noise_level=0.0)
    if is_nested(learner.source):
        noisy, clean = _nested_figures(learner, learned, settings)
        if may_drop_noise and clean.error < noisy.error:
            return learner.learn(quiet), replace(clean, without_noise=clean.error)
        return learned, replace(noisy, without_noise=clean.error)
    clean_error = learned.without_noise()
    if may_drop_noise and clean_error is not None and clean_error < learned.error:
        rival = learner.learn(quiet)
        learned, clean_error = rival if rival.error < learned.error else learned, rival.error
    return learned, replace(
        _search_figures(learner.source, learned, settings), without_noise=clean_error
    )


def _search_figures(source: TableSource, learned: Learned, settings: Settings) -> HeldOut:
    error, n_rows = learned.error, learned.rows
    if source.class_counts:
        low, high, baseline = _class_figures(error, n_rows, source, settings)
    else:
        assert learned.out_of_fold is not None
        y, guess = learned.out_of_fold.target[:, 0], learned.out_of_fold.scores[:, 0]
        low, high, baseline = _number_figures(error, n_rows, guess - y, y)
    return HeldOut(error, low, high, n_rows, False, None, baseline)


def _nested_figures(learner: Learner, learned: Learned, settings: Settings) -> list[HeldOut]:
    """With noise and without."""
    source = learner.source
    data, rng = learner.data(learned, settings), as_generator(settings.random_state)
    splits = make_folds(data, rng, None, source.groups, source.time)
    rows = np.concatenate([split.test for split in splits])
    y, weight = source.sample.y[rows], data.labels().weight[rows]
    figures = []
    for guess in _nested_guesses(learner, splits, settings, rng):
        if source.class_counts:
            error = float(np.average(guess != y, weights=weight))
            low, high, baseline = _class_figures(error, len(y), source, settings)
        else:
            error = root_mean_square((guess - y) * np.sqrt(weight / weight.mean()))
            low, high, baseline = _number_figures(error, len(y), guess - y, y)
        figures.append(HeldOut(error, low, high, len(y), True, None, baseline))
    return figures


def _class_figures(
    error: float, n_rows: int, source: TableSource, settings: Settings
) -> tuple[float, float, float]:
    """The ends of the error's interval, and the error of guessing the heaviest class."""
    counts = source.class_counts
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


def _nested_guesses(
    learner: Learner, splits: list[Split], settings: Settings, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The held-out rows' predictions by models that never saw them, with noise and without."""
    table, y = learner.source.sample.table, learner.source.sample.y
    levels = [settings.noise_level] if settings.noise_level == 0 else [settings.noise_level, 0.0]
    guesses: list[list[Array]] = [[] for _ in levels]
    left = len(splits) * len(levels)
    with progress_bar("Estimating the error", left, settings.verbose) as advance:
        for split in splits:
            damage = Damage(
                settings.missing_share, int(rng.integers(2**31)), settings.missing_as == "zero"
            )
            for parts, level in zip(guesses, levels, strict=True):
                guess = y[np.full(len(split.test), split.train[0])]
                if (y[split.train] != guess[0]).any():
                    quiet = replace(settings.with_time(1 / left), noise_level=level, verbose=False)
                    predictor = learner.learn(quiet, split.train).predictor
                    [scores] = predictor.damaged_scores(table.take(split.test), [damage])
                    guess = predictor.decide(scores)
                parts.append(guess)
                left -= 1
                advance(1)
    return np.concatenate(guesses[0]), np.concatenate(guesses[-1])
