"""Fits a density to a bounded sample of the rows, in units that do not depend on the columns'."""

import numpy as np

from mcflearn._core.density.components import FEWEST_ROWS
from mcflearn._core.density.mixture import Density
from mcflearn._core.density.selection import Effort, Selection
from mcflearn._types import Array, Matrix

# Each keeps within about a quarter of the fit that it serves: a long search, a short one, one fit.
THOROUGH = Effort(rows=12_000, values=10_000_000, held_out=512, sizes=(6, 30), factors=48)
MODEST = Effort(rows=2000, values=300_000, held_out=256, sizes=(8,), factors=16)
CHEAP = Effort(rows=1000, values=200_000, held_out=128, sizes=(), factors=16)

# However wide the rows are, a sample has this many, if there are so many.
LEAST_SAMPLE = 200
# The floor of a column that was constant, whose value can then say nothing about the others.
IGNORED = 1e200


def fit_density(
    X: Matrix, weight: Array | None = None, effort: Effort = THOROUGH, classes: Array | None = None
) -> Density:
    """Fit a density to dense or CSR rows, which may hold NaN.

    Given the rows' class numbers, a mixture's components each keep to one class.
    """
    weight = np.ones(X.shape[0]) if weight is None else weight
    usable = np.flatnonzero(weight)
    size = min(len(usable), sample_size(X.shape[1], effort))
    rows = np.random.default_rng(0).choice(usable, size, replace=False)
    sample = X[rows] if isinstance(X, np.ndarray) else X[rows].toarray()
    sample, weight = sample.astype(np.float64, copy=False), weight[rows] / weight[rows].mean()
    mean, variance = _column_moments(sample, weight)
    if len(rows) < FEWEST_ROWS or np.count_nonzero(variance) < 2:
        return Density.independent(mean, variance)
    sample -= mean
    sample[:, variance == 0] = 0
    scale = _scales(sample, variance, weight)
    sample /= scale
    classes = None if classes is None else classes[rows]
    best = Selection(sample, weight, classes, variance / scale**2, effort).best()
    if best is None:
        return Density.independent(mean, variance)
    return Density(
        best.shares,
        mean + best.means * scale,
        best.loadings * scale[:, None],
        best.noise * scale**2,
        np.where(variance > 0, best.floor * scale**2, IGNORED),
    )


def sample_size(n_columns: int, effort: Effort) -> int:
    """The most rows that a density is fitted to."""
    return min(effort.rows, max(LEAST_SAMPLE, effort.values // n_columns))


def _column_moments(X: Array, weight: Array) -> tuple[Array, Array]:
    """Means and variances of the present values. An empty column gets 0 for both."""
    absent = np.isnan(X)
    totals = np.maximum(weight @ ~absent, np.finfo(float).tiny)
    mean = weight @ np.where(absent, 0, X) / totals
    variance = weight @ np.where(absent, 0, X - mean) ** 2 / totals
    return mean, np.where(variance > (1e-13 * mean) ** 2, variance, 0)


def _scales(centred: Array, variance: Array, weight: Array) -> Array:
    """How far a column lies from its mean when it does differ: ``sqrt(E[d^4] / E[d^2])``.

    The standard deviation would blow up a column that is rarely other than 0.
    """
    unit = np.sqrt(np.where(variance > 0, variance, 1))
    squares = np.nan_to_num(centred / unit, copy=False) ** 2
    kurtosis = weight @ squares**2 / np.maximum(weight @ squares, np.finfo(float).tiny)
    return unit * np.sqrt(np.where(variance > 0, kurtosis, 1))
