"""Fits the density under which a model treats absent values, in training and afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mcflearn._core.density.fitting import (
    CHEAP,
    IGNORED,
    MODEST,
    THOROUGH,
    fit_density,
    sample_size,
)
from mcflearn._core.density.selection import Effort
from mcflearn._core.fitting.data import Data, RowSource
from mcflearn._core.fitting.fit import Fit
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.column_stats import ColumnStats
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.calibration import LARGEST_LOG_LOSS
from mcflearn._types import Array, Matrix
from mcflearn._utils.link import Link
from mcflearn.linear_model._marginalizer import TINY, Marginalizer, independent

# Wider data, or wide data with a smaller share of stored values, gets plain means: a dense sample
# would cost more than the fit.
MAX_COLUMNS, SPARSE_COLUMNS, SPARSE_SHARE = 10_000, 256, 0.1
# Among such columns, up to this many measurements still get a density.
MAX_MEASUREMENTS = 256
# A value in the density's sample costs about as much as ten values x classes in a search, so this
# ratio keeps the density to a quarter of the search. From so many values on, it is thorough.
SEARCHED_PER_SAMPLED, THOROUGH_VALUES = 40, 2_000_000
# Fewer rows than this leave too few held out to refine a density on.
FEW_ROWS = 100
# A search takes about as long as this many fits, as measured on MNIST.
FITS_PER_SEARCH = 8
# A regression's search is a few linear solves, with time for a mixture only up to this width.
NARROW_REGRESSION = 12
# A link is corrected on about this many rows with gaps, by trying these multiples of its scale.
TRIAL_ROWS, MULTIPLES = 1000, 2.0 ** np.arange(-0.5, 2.6, 0.25)
# With many classes it takes fewer rows, which have this many scores in all.
TRIAL_SCORES = 20_000


@dataclass(frozen=True, eq=False)
class Completed:
    """Training rows with their gaps filled, and the model of the gaps."""

    data: RowSource
    training: TrainingSet
    missing: Marginalizer


def complete(
    data: RowSource, training: TrainingSet, workers: Workers, effort: Effort | None
) -> Completed:
    """``training`` is ``data``'s own. Without ``effort``, absent values count as their means.

    A gap is filled with its conditional mean. That leaves a linear model's weights unbiased, where
    the column's mean would move weight to the columns that resemble it.
    """
    missing = fit_marginalizer(data, training, effort)
    if training.columns.absent.any():
        data = data.transform(partial(fill_within_range, missing, training.columns.negative))
        training = data.training(workers)
    return Completed(data, training, missing)


def search_effort(training: TrainingSet) -> Effort:
    """The most that adds about a quarter to a search."""
    n_rows, n_columns = training.columns.n_rows, len(training.columns)
    if n_rows < FEW_ROWS:
        return CHEAP
    if training.class_weights is None:
        return replace(MODEST, rows=CHEAP.rows) if n_columns <= NARROW_REGRESSION else CHEAP
    values = n_rows * n_columns * training.n_outputs // SEARCHED_PER_SAMPLED
    effort = THOROUGH if values >= THOROUGH_VALUES else MODEST
    return replace(effort, values=int(np.clip(values, MODEST.values, THOROUGH.values)))


def fit_effort(training: TrainingSet) -> Effort:
    """The same for one fit. Only a long one has time for a mixture."""
    n_values = training.columns.n_rows * len(training.columns) * training.n_outputs
    values = n_values // (SEARCHED_PER_SAMPLED * FITS_PER_SEARCH)
    return CHEAP if values < MODEST.values else replace(MODEST, values=min(values, THOROUGH_VALUES))


def fit_marginalizer(
    data: RowSource, training: TrainingSet, effort: Effort | None, held_out: ArrayLike = ()
) -> Marginalizer:
    """From a sample of the rows that are not ``held_out``."""
    stats, shares = training.columns, None
    if training.kind == "classes" and training.class_weights is not None:
        shares = training.class_weights / training.class_weights.sum()
    # The statistics count an absent value as its column's mean.
    variances = stats.variance / np.maximum(1 - stats.absent, TINY)
    columns = _described_columns(stats)
    plain = independent(stats.mean, variances, shares)
    if effort is None or len(columns) < 2:
        return plain
    size = sample_size(len(columns), effort)
    rows = np.sort(spread_over(data.n_rows, size))
    if not (sample := _as_repeats(data.fetch(rows[~np.isin(rows, held_out)])[1], size)).n_rows:
        return plain
    X = sample.X if len(columns) == len(stats) else sample.X[:, columns]
    density = fit_density(X, sample.weight, effort, None if shares is None else sample.target)
    if density.is_independent:
        return plain
    # All the rows know more than the sample, of columns that it never saw vary and of plain means.
    unseen = density.floor == IGNORED
    known = unseen | (len(density.shares) == 1 and not stats.absent.any())
    density = replace(
        density,
        means=np.where(known, stats.mean[columns], density.means),
        noise=np.where(unseen, variances[columns], density.noise),
    )
    return Marginalizer(stats.mean, variances, columns, density, shares)


def fill_within_range(missing: Marginalizer, negative: Array, X: Matrix) -> Matrix:
    """Columns that were never negative stay so, as the noises for counts require."""
    filled = missing.fill(X)
    values, columns = (filled, ...) if isinstance(X, np.ndarray) else (filled.data, filled.indices)
    np.maximum(values, np.where(negative, -np.inf, 0)[columns], out=values)
    return filled


class Trial(NamedTuple):
    """Rows with gaps, and the weights and density by which to score them."""

    rows: Data
    fit: Fit
    missing: Marginalizer


def before_averaging(link: Link, trials: Sequence[Trial]) -> Link:
    """Take the doubt that gaps cause out of a link that was calibrated with them filled.

    Averaging over the gaps would count that doubt again. The correction is the ratio of the best
    scales with and without averaging, in which any optimism about the rows cancels.
    """

    def at_each_scale(scores: Array) -> Array:
        return np.hstack([link.probabilities(multiple * scores) for multiple in MULTIPLES])

    losses = np.zeros((2, len(MULTIPLES)))
    for rows, fit, missing in (trial for trial in trials if trial.rows.n_rows):
        size = min(TRIAL_ROWS, TRIAL_SCORES // len(fit.intercept)) // len(trials) + 1
        rows = rows.take(spread_over(rows.n_rows, size))
        scores, _, averaged = missing.averages(rows.X, fit.weights.T, fit.intercept, at_each_scale)
        p = np.reshape([at_each_scale(scores), averaged], (2, rows.n_rows, len(MULTIPLES), -1))
        if rows.kind == "tags":
            of_truth = np.where(rows.target.toarray()[:, None], p, 1 - p).swapaxes(0, 1)
        else:
            of_truth = p[:, np.arange(rows.n_rows), :, rows.target, None]
        row_losses = np.minimum(-np.log(of_truth + TINY), LARGEST_LOG_LOSS).sum(axis=-1)
        losses += np.tensordot(rows.weight / rows.weight.mean(), row_losses, 1)
    # The losses level off at large scales, so take the least within a standard error of the best.
    filled, averaged = (losses <= losses.min(axis=1, keepdims=True) + 0.5).argmax(axis=1)
    return replace(link, scale=link.scale * float(max(1, MULTIPLES[averaged] / MULTIPLES[filled])))


def spread_over(n_rows: int, size: int = TRIAL_ROWS) -> Array:
    return np.random.default_rng(0).choice(n_rows, min(n_rows, size), replace=False)


def _as_repeats(rows: Data, most: int) -> Data:
    """Whole weights as copies, if there is room, so that either gives the same density."""
    copies = rows.sample_weight
    if (copies % 1).any() or not rows.n_rows < copies.sum() <= most:
        return rows
    rows = rows.take(np.arange(rows.n_rows).repeat(copies.astype(np.intp)))
    return replace(rows, sample_weight=np.ones(rows.n_rows))


def _described_columns(stats: ColumnStats) -> Array:
    """All of them, or in wide data those that look like measurements and not like counts."""
    is_sparse = stats.n_stored < SPARSE_SHARE * stats.n_rows * len(stats)
    if len(stats) <= (SPARSE_COLUMNS if is_sparse else MAX_COLUMNS):
        return np.arange(len(stats))
    found = np.flatnonzero(
        stats.negative | (stats.absent > 0) | (stats.mean**2 > 4 * stats.variance)
    )
    return found if len(found) <= MAX_MEASUREMENTS else found[:0]
