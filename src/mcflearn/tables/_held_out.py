"""An honest figure for a way of training.

The best of a search is optimistic, and the more so the fewer the rows. On few rows, where it is
also cheap, the search is therefore repeated inside an outer cross-validation.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mcflearn._io.files import Table
from mcflearn._io.files.errors import advice, shown
from mcflearn._selection.folds import Split, make_folds
from mcflearn._selection.goal import Goal
from mcflearn._selection.intervals import Intervals
from mcflearn._selection.measures import SMALLEST_PROBABILITY
from mcflearn._selection.metrics import (
    Estimate,
    HeldOut,
    rmse_interval,
    root_mean_square,
    share_interval,
)
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.tags.measures import constant_error, f1_error
from mcflearn._types import Array
from mcflearn._utils.progress import progress_bar
from mcflearn._utils.tags.inputs import tag_matrix
from mcflearn.linear_model._predictor import Predictor
from mcflearn.noise._corrupt import as_generator
from mcflearn.noise._damage import Damage
from mcflearn.tables._deciding import Judged, held_out_rows, over_all_classes, rows_of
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
) -> tuple[Learned, HeldOut, Judged | None]:
    """The model to keep, its figures and, for classes, the rows of any nested cross-validation.

    Searches go by a finer measure than the error, which can therefore be lower without noise. The
    model without noise is then kept, unless the user has fixed a level or another metric.
    """
    source, goal, nested = learner.source, settings.goal, None
    may_drop_noise = settings.noise_level is None and goal.metric in (None, "error")
    quiet = replace(settings, noise_level=0.0)
    if is_nested(source):
        (figures, nested), (clean, clean_rows) = _nested_figures(learner, learned, settings)
        if may_drop_noise and clean.error < figures.error:
            learned, figures = learner.learn(quiet) if _is_noisy(learned) else learned, clean
            nested = clean_rows
        held_out = figures.held_out(True, None if goal.has_thresholds else clean.error)
    else:
        clean_error = None if goal.has_thresholds else learned.without_noise()
        if may_drop_noise and clean_error is not None and clean_error < learned.error:
            rival = learner.learn(quiet)
            learned, clean_error = rival if rival.error < learned.error else learned, rival.error
        figures = _search_figures(source, goal, learned, learned.error, learned.out_of_fold)
        held_out = figures.held_out(False, clean_error)
    return learned, _with_other_folds(held_out, source, learned, settings), nested


def hold_out_in_turn(learner: Learner, learned: Learned, settings: Settings) -> OutOfFold:
    """Every row's log probabilities or number, for rows on Dask, where a search takes a sample.

    The search is repeated with each fold's weights at 0, and the workers score the rows.
    """
    source, data = learner.source, learner.data(learned, settings)
    rng, labels = as_generator(settings.random_state), data.labels()
    splits, parts = make_folds(data, rng, None, source.groups, source.time, every_row=True), []
    with progress_bar("Holding out each row", len(splits), settings.verbose) as advance:
        for done, split in enumerate(splits):
            weight = np.zeros(source.n_rows)
            weight[split.train] = 1 if source.weight is None else source.weight[split.train]
            quiet = replace(settings.with_time(1 / (len(splits) - done)), verbose=False)
            predictor = learner.of(replace(source, weight=weight)).learn(quiet).predictor
            scores = np.concatenate(source.map(partial(_scores_by, predictor)))[split.test]
            held = labels.take(split.test)
            guess = scores if predictor.link is None else predictor.log_probabilities(scores)
            parts.append(OutOfFold(split.test, guess, held.target, held.weight))
            advance(1)
    return OutOfFold.joined(parts)


def _scores_by(predictor: Predictor, table: Table) -> Array:
    return predictor.predict(table).scores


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
        figures = _search_figures(other, settings.goal, learned, *learned.repeated(other))
        return Estimate(column, *figures[:4])

    if source.n_rows < FEWEST_FOR_OTHER_FOLDS:
        return held_out
    if source.groups is None and (name := find_group_column(source.sample)):
        grouped = replace(source, groups=read_groups(source, name))
        held_out = replace(held_out, unseen_groups=estimate(name, grouped))
    if source.time is None and (name := find_time_column(source.sample)):
        timed = replace(source, time=read_times(source, name))
        held_out = replace(held_out, later_rows=estimate(name, timed))
    return held_out


def _search_figures(
    source: TableSource, goal: Goal, learned: Learned, error: float, held_out: OutOfFold
) -> _Figures:
    """``error`` is the search's, which chooses the likeliest class whatever the thresholds."""
    n_rows = len(np.unique(held_out.rows))
    if held_out.kind == "tags":
        return _tag_figures(held_out_rows(source, goal, learned.predictor, held_out), held_out)
    if goal.has_thresholds:
        chosen = held_out_rows(source, goal, learned.predictor, held_out).fair_choices()
        error = float(np.average(chosen != held_out.target, weights=held_out.weight))
    if held_out.target.ndim == 1:
        return _class_figures(error, held_out.target, held_out.weight, n_rows)
    y = held_out.target[:, 0]
    return _number_figures(error, held_out.scores[:, 0] - y, y, held_out.weight, n_rows)


def _nested_figures(
    learner: Learner, learned: Learned, settings: Settings
) -> list[tuple[_Figures, Judged | None]]:
    """With noise and without."""
    source, data = learner.source, learner.data(learned, settings)
    splits, labels = folds_of(source, data, settings), data.labels()
    rows = np.concatenate([split.test for split in splits])
    y, weight, target = source.sample.y[rows], labels.weight[rows], labels.target[rows]
    figures: list[tuple[_Figures, Judged | None]] = []
    for guess in _nested_guesses(learner, splits, settings, labels.classes):
        log_p = OutOfFold(rows, guess, target, weight)
        if log_p.kind == "tags":
            judged = rows_of(source, settings.goal, learned.predictor, log_p)
            figures.append((_tag_figures(judged, log_p), judged))
        elif source.class_counts:
            judged = rows_of(source, settings.goal, learned.predictor, log_p)
            error = float(np.average(judged.fair_choices() != target, weights=weight))
            figures.append((_class_figures(error, target, weight, len(y)), judged))
        else:
            error = root_mean_square((guess - y) * np.sqrt(weight / weight.mean()))
            figures.append((_number_figures(error, guess - y, y, weight, len(y)), None))
    return figures


def _class_figures(error: float, classes: Array, weight: Array, n_rows: int) -> _Figures:
    """The baseline is the error of guessing the heaviest class."""
    shares = weight / weight.sum()
    # Unequal weights make the rows count for fewer.
    effective_rows = n_rows / (len(shares) * float(shares @ shares))
    baseline = float(1 - np.bincount(classes, shares).max())
    return _Figures(error, *share_interval(error, effective_rows), n_rows, baseline)


def _tag_figures(judged: Judged, held_out: OutOfFold) -> _Figures:
    """The error is 1 - micro F1, and the baseline gives every row the commonest tags."""
    shares, n_rows = held_out.weight / held_out.weight.sum(), len(np.unique(held_out.rows))
    error = f1_error(judged.fair_choices(), held_out.target, shares)
    ends = share_interval(error, n_rows / (len(shares) * float(shares @ shares)))
    return _Figures(error, *ends, n_rows, constant_error(shares @ held_out.target))


def _number_figures(
    error: float, residuals: Array, y: Array, weight: Array, n_rows: int
) -> _Figures:
    """The baseline is the error of guessing the mean."""
    roots = np.sqrt(weight / weight.mean())
    baseline = root_mean_square((y - np.average(y, weights=weight)) * roots)
    return _Figures(error, *rmse_interval(error, residuals * roots, n_rows), n_rows, baseline)


def _nested_guesses(
    learner: Learner, splits: list[Split], settings: Settings, classes: Array | None
) -> tuple[Array, Array]:
    """Numbers or log probabilities by models that never saw the rows, with noise and without."""
    table, y = learner.source.sample.table, learner.source.sample.y
    rng, guesses = as_generator(settings.random_state), ([], [])  # type: ignore[var-annotated]
    with progress_bar("Estimating the error", len(splits), settings.verbose) as advance:
        for done, split in enumerate(splits):
            seed, left = int(rng.integers(2**31)), 2 * (len(splits) - done)
            damage = Damage(settings.missing_share, seed, settings.missing_as == "zero")
            guess = y[np.full(len(split.test), split.train[0])]
            if learner.source.sample.tags is not None and classes is not None:
                guess = np.log(tag_matrix(guess, len(classes)).toarray() + SMALLEST_PROBABILITY)
            elif classes is not None:
                guess = over_all_classes(guess[:1], np.zeros((len(guess), 1)), classes)
            differs = _can_learn(learner.source, split.train)
            for parts, level in zip(guesses, (settings.noise_level, 0.0), strict=True):
                if differs:
                    quiet = replace(settings.with_time(1 / left), noise_level=level, verbose=False)
                    learned = learner.learn(quiet, split.train)
                    [scores] = learned.predictor.damaged_scores(table.take(split.test), [damage])
                    guess = _guess(learned.predictor, scores, classes)
                    # A search that chose no noise need not be run again without it.
                    differs = _is_noisy(learned) and not settings.goal.has_thresholds
                parts.append(guess)
            advance(1)
    return np.concatenate(guesses[0]), np.concatenate(guesses[1])


def _guess(predictor: Predictor, scores: Array, classes: Array | None) -> Array:
    if predictor.classes is None or classes is None:
        return predictor.decide(scores)
    if predictor.kind == "tags":  # every fold's model has all of them
        return predictor.log_probabilities(scores)
    return over_all_classes(predictor.classes, predictor.log_probabilities(scores), classes)


def _can_learn(source: TableSource, rows: Array) -> bool:
    """Whether a search on these rows has two targets to tell apart, and something to hold out."""
    by_row = (source.sample.y, source.groups, source.time)
    return all((each[rows] != each[rows[:1]]).any() for each in by_row if each is not None)
