"""An honest figure for a way of training.

The best of a search is optimistic, and the more so the fewer the rows. On few rows, where it is
also cheap, the search is therefore repeated inside an outer cross-validation.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mcflearn._io.files.errors import advice, shown
from mcflearn._selection.folds import Split
from mcflearn._selection.intervals import Intervals
from mcflearn._selection.metrics import (
    Estimate,
    HeldOut,
    rmse_interval,
    root_mean_square,
    share_interval,
)
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._types import Array
from mcflearn._utils.progress import progress_bar
from mcflearn.linear_model._predictor import Predictor
from mcflearn.noise._corrupt import as_generator
from mcflearn.noise._damage import Damage
from mcflearn.tables._dependence import find_group_column, find_time_column
from mcflearn.tables._learning import Learner
from mcflearn.tables._row_settings import read_groups, read_times
from mcflearn.tables._settings import Settings
from mcflearn.tables._source import TableSource
from mcflearn.tables._tuning import Learned, folds_of

# From this many rows, the best of a few dozen candidates gains far less by chance than the width
# of the error's interval.
NESTED_BELOW = 1000
# Fewer rows are too few for a second estimate to differ from the first beyond chance.
FEWEST_FOR_OTHER_FOLDS = 100


class _Figures(NamedTuple):
    error: float
    low: float
    high: float
    rows: int
    baseline: float

    def held_out(self, nested: bool, without_noise: float | None) -> HeldOut:
        return HeldOut(*self[:4], nested, without_noise, self.baseline)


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
        figures, clean = _nested_figures(learner, learned, settings)
        if may_drop_noise and clean.error < figures.error:
            learned, figures = learner.learn(quiet) if _is_noisy(learned) else learned, clean
        held_out = figures.held_out(True, clean.error)
    else:
        clean_error = learned.without_noise()
        if may_drop_noise and clean_error is not None and clean_error < learned.error:
            rival = learner.learn(quiet)
            learned, clean_error = rival if rival.error < learned.error else learned, rival.error
        held_out = _search_figures(learned.error, learned.out_of_fold).held_out(False, clean_error)
    return learned, _with_other_folds(held_out, learner.source, learned, settings)


def describe_dependence(held_out: HeldOut) -> list[str]:
    """Warnings where new groups or later rows fare worse than random rows, beyond chance."""
    notes = []
    for other, which, parameter, flag in (
        (held_out.unseen_groups, "new", "groups", "--group"),
        (held_out.later_rows, "later", "time", "--time"),
    ):
        if other is not None and other.low > held_out.high:
            name = shown(other.column)
            how = advice(python=f"{parameter}={other.column!r} in fit", command=f"{flag} {name}")
            notes.append(
                f"Rows with a {which} {name} have a held-out error of {other.error:.3g}, against "
                f"{held_out.error:.3g} for random rows. To tune for such rows, use {how}."
            )
    return notes


def with_intervals(learned: Learned, source: TableSource) -> Predictor:
    """A regression, with the prediction intervals that its out-of-fold residuals call for."""
    predictor, held_out = learned.predictor, learned.out_of_fold
    spreads = np.zeros(source.n_rows)
    if len(sampled := np.flatnonzero(np.isin(source.sample_rows, held_out.rows))):
        known = predictor.gap_spreads(source.sample.table.take(sampled))
        spreads[:] = np.median(known)  # for held-out rows that are not in the sample
        spreads[source.sample_rows[sampled]] = known
    guess, y = predictor.choose(held_out.scores)[:, 0], held_out.target[:, 0]
    return replace(
        predictor, intervals=Intervals.fit(guess, y, held_out.weight, spreads[held_out.rows])
    )


def _is_noisy(learned: Learned) -> bool:
    return any(level for name, level in learned.params.items() if name.endswith("noise_level"))


def _with_other_folds(
    held_out: HeldOut, source: TableSource, learned: Learned, settings: Settings
) -> HeldOut:
    """Add the same model's error on unseen groups or later rows, where the table suggests them."""

    def estimate(column: str, other: TableSource) -> Estimate | None:
        if settings.time_left == 0:
            return None
        return Estimate(column, *_search_figures(*learned.repeated(other))[:4])

    if source.n_rows < FEWEST_FOR_OTHER_FOLDS:
        return held_out
    if source.groups is None and (name := find_group_column(source.sample)):
        grouped = replace(source, groups=read_groups(source, name))
        held_out = replace(held_out, unseen_groups=estimate(name, grouped))
    if source.time is None and (name := find_time_column(source.sample)):
        timed = replace(source, time=read_times(source, name))
        held_out = replace(held_out, later_rows=estimate(name, timed))
    return held_out


def _search_figures(error: float, held_out: OutOfFold) -> _Figures:
    n_rows = len(np.unique(held_out.rows))
    if held_out.target.ndim == 1:
        return _class_figures(error, held_out.target, held_out.weight, n_rows)
    y = held_out.target[:, 0]
    return _number_figures(error, held_out.scores[:, 0] - y, y, held_out.weight, n_rows)


def _nested_figures(learner: Learner, learned: Learned, settings: Settings) -> list[_Figures]:
    """With noise and without."""
    source, data = learner.source, learner.data(learned, settings)
    splits, labels = folds_of(source, data, settings), data.labels()
    rows = np.concatenate([split.test for split in splits])
    y, weight, figures = source.sample.y[rows], labels.weight[rows], []
    for guess in _nested_guesses(learner, splits, settings):
        if source.class_counts:
            error = float(np.average(guess != y, weights=weight))
            figures.append(_class_figures(error, labels.target[rows], weight, len(y)))
        else:
            error = root_mean_square((guess - y) * np.sqrt(weight / weight.mean()))
            figures.append(_number_figures(error, guess - y, y, weight, len(y)))
    return figures


def _class_figures(error: float, classes: Array, weight: Array, n_rows: int) -> _Figures:
    """The baseline is the error of guessing the heaviest class."""
    shares = weight / weight.sum()
    # Unequal weights make the rows count for fewer.
    effective_rows = n_rows / (len(shares) * float(shares @ shares))
    baseline = float(1 - np.bincount(classes, shares).max())
    return _Figures(error, *share_interval(error, effective_rows), n_rows, baseline)


def _number_figures(
    error: float, residuals: Array, y: Array, weight: Array, n_rows: int
) -> _Figures:
    """The baseline is the error of guessing the mean."""
    roots = np.sqrt(weight / weight.mean())
    baseline = root_mean_square((y - np.average(y, weights=weight)) * roots)
    return _Figures(error, *rmse_interval(error, residuals * roots, n_rows), n_rows, baseline)


def _nested_guesses(
    learner: Learner, splits: list[Split], settings: Settings
) -> tuple[Array, Array]:
    """The held-out rows' predictions by models that never saw them, with noise and without."""
    table, y = learner.source.sample.table, learner.source.sample.y
    rng, guesses = as_generator(settings.random_state), ([], [])  # type: ignore[var-annotated]
    with progress_bar("Estimating the error", len(splits), settings.verbose) as advance:
        for done, split in enumerate(splits):
            seed, left = int(rng.integers(2**31)), 2 * (len(splits) - done)
            damage = Damage(settings.missing_share, seed, settings.missing_as == "zero")
            guess = y[np.full(len(split.test), split.train[0])]
            differs = _can_learn(learner.source, split.train)
            for parts, level in zip(guesses, (settings.noise_level, 0.0), strict=True):
                if differs:
                    quiet = replace(settings.with_time(1 / left), noise_level=level, verbose=False)
                    learned = learner.learn(quiet, split.train)
                    [scores] = learned.predictor.damaged_scores(table.take(split.test), [damage])
                    # A search that chose no noise need not be run again without it.
                    guess, differs = learned.predictor.decide(scores), _is_noisy(learned)
                parts.append(guess)
            advance(1)
    return np.concatenate(guesses[0]), np.concatenate(guesses[1])


def _can_learn(source: TableSource, rows: Array) -> bool:
    """Whether a search on these rows has two targets to tell apart, and something to hold out."""
    by_row = (source.sample.y, source.groups, source.time)
    return all((each[rows] != each[rows[0]]).any() for each in by_row if each is not None)
