"""Fits densities of growing size to a sample of rows, and keeps the one that imputes best.

The judge is the squared error on cells that are hidden in held-out rows. A likelihood would reward
components that collapse on a repeated value, such as a blank pixel's 0.
"""

from dataclasses import dataclass, replace

import numpy as np

from mcflearn._core.density.components import FEWEST_ROWS, cluster, estimate, reassign
from mcflearn._core.density.mixture import MAX_FACTORS, Density
from mcflearn._types import Array, Matrix


@dataclass(frozen=True)
class Effort:
    """Bounds on the work of fitting a density."""

    rows: int  # in the sample
    values: int  # in the sample
    held_out: int  # rows on which candidates are compared
    sizes: tuple[int, ...]  # numbers of components to try, until one gains nothing


THOROUGH = Effort(rows=16_000, values=10_000_000, held_out=512, sizes=(1, 6, 24))
CHEAP = Effort(rows=2000, values=1_000_000, held_out=128, sizes=(1,))

# Wider data, or wide data with a smaller share of stored values, gets plain means.
MAX_COLUMNS, SPARSE_COLUMNS, SPARSE_SHARE = 20_000, 256, 0.05
# Conditioning a row costs about components x columns x factors^2 operations; this caps that.
MAX_OPERATIONS = 24 * 784 * 14**2
# Floors are tried in these steps, as shares of a column's squared scale. Below the least one,
# float64 no longer resolves a row's likelihood.
FIRST_FLOOR, FLOOR_STEP, LEAST_FLOOR = 1 / 32, 4, 1e-10
# The shares of columns that held-out rows lose at random. Others lose a run of half of them.
HIDDEN_SHARES, N_RUNS = (0.1, 0.3, 0.5, 0.5, 0.7, 0.7, 0.9, 0.9), 8
# With this many rows for each factor, overfitting adds at most about 1% to the squared error.
AMPLE_ROWS = 100
# Steps of stochastic EM for a mixture, and for one Gaussian on rows with gaps.
MIXTURE_STEPS, GAP_STEPS = 3, 12


def fit_density(X: Matrix, weight: Array | None = None, thorough: bool = True) -> Density:
    """Fit a density to dense or CSR rows, which may hold NaN.

    The result does not depend on the columns' units. ``thorough=False`` tries only one Gaussian.
    """
    effort, rng = THOROUGH if thorough else CHEAP, np.random.default_rng(0)
    weight = np.ones(X.shape[0]) if weight is None else weight
    rows = rng.permutation(np.flatnonzero(weight))
    if is_too_wide(X.shape[0], X.shape[1], X.size):
        return Density.independent(*_column_moments(X, weight))
    rows = rows[: sample_size(X.shape[1], thorough)]
    sample = X[rows] if isinstance(X, np.ndarray) else X[rows].toarray()
    sample, weight = sample.astype(np.float64, copy=False), weight[rows]
    mean, variance = _column_moments(sample, weight)
    plain = Density.independent(mean, variance)
    if len(rows) < FEWEST_ROWS or np.count_nonzero(variance) < 2:
        return plain
    sample -= mean
    scale = _scales(sample, variance, weight)
    sample /= scale
    best = _Selection(sample, weight, variance / scale**2, effort, rng).best()
    if best is None:
        return plain
    return Density(
        best.shares,
        mean + best.means * scale,
        best.loadings * scale[:, None],
        best.noise * scale**2,
        best.floor * scale**2,
    )


def sample_size(n_columns: int, thorough: bool) -> int:
    """The most rows that ``fit_density`` uses."""
    effort = THOROUGH if thorough else CHEAP
    return min(effort.rows, effort.values // max(1, n_columns))


def is_too_wide(n_rows: int, n_columns: int, n_stored: int) -> bool:
    """Whether data gets plain means, since a dense sample would cost more than the fit."""
    is_sparse = n_stored < SPARSE_SHARE * n_rows * n_columns
    return n_columns > (SPARSE_COLUMNS if is_sparse else MAX_COLUMNS)


class _Selection:
    """The candidates for standardised rows in random order, of which the first are held out."""

    def __init__(
        self, X: Array, weight: Array, variance: Array, effort: Effort, rng: np.random.Generator
    ) -> None:
        self.X, self.weight, self.variance, self.effort, self.rng = X, weight, variance, effort, rng
        self.n_held = min(effort.held_out, len(X) // 4)
        self.has_gaps = bool(np.isnan(X).any())
        n_columns = X.shape[1]
        starts = np.arange(N_RUNS)[:, None] * n_columns // N_RUNS
        masks = np.r_[
            rng.random((len(HIDDEN_SHARES), n_columns)) < np.c_[list(HIDDEN_SHARES)],
            (np.arange(n_columns) - starts) % n_columns < n_columns // 2,
        ]
        # Where rows are few, each is used under several masks.
        copies = min(len(masks), effort.held_out // self.n_held, 4)
        truth = X[: self.n_held].repeat(copies, axis=0)
        hidden = masks[np.arange(len(truth)) * 5 % len(masks)]
        self.damaged = np.where(hidden, np.nan, truth)
        self.scored = hidden & ~np.isnan(truth)
        self.truth = np.where(self.scored, truth, 0)

    def best(self) -> Density | None:
        """None if nothing beats plain means."""
        X, weight = self.X[self.n_held :], self.weight[self.n_held :]
        best, errors = None, self._errors(np.zeros_like(self.truth))
        completed, floor = self._complete(X, weight) if self.has_gaps else X, FIRST_FLOOR
        for size in self.effort.sizes:
            if size > 1 and 2 * size * FEWEST_ROWS > len(X):
                break
            k = self._n_factors(size, len(X))
            labels = np.zeros(len(X), np.intp)
            if size > 1:
                labels = cluster(completed.astype(np.float32), size, FEWEST_ROWS, self.rng)
            density = estimate(completed, weight, labels, k, floor)
            for step in range(MIXTURE_STEPS * (size > 1)):
                if self.has_gaps and step:
                    completed = density.sample(X, self.rng)
                labels = reassign(density, completed, self.rng)
                density = estimate(completed, weight, labels, k, floor)
            density, rival = self._with_best_floor(density)
            floor = min(density.floor[0], FIRST_FLOOR)
            # In standard errors. The benefit of the doubt goes to means only where rows are few.
            needed = -1 if len(X) > AMPLE_ROWS * size * k else 1 if best is None else 0
            if self._lead(rival, errors)[1] > needed:
                best, errors, kept = density, rival, (completed, labels)
        if best is None or len(X) > 8 * self.n_held:
            return best
        held = self.X[: self.n_held]
        completed = np.r_[best.sample(held, self.rng), kept[0]]
        labels = np.r_[
            best.conditioner.log_joint(held).argmax(axis=1),
            np.unique(kept[1], return_inverse=True)[1],
        ]
        return estimate(completed, self.weight, labels, best.loadings.shape[2], best.floor[0])

    def _complete(self, X: Array, weight: Array) -> Array:
        """Draw the gaps under one Gaussian, by stochastic EM.

        Factors are added step by step. Given all at once, they would learn the first draws' errors.
        """
        completed = Density.independent(0 * self.variance, self.variance).sample(X, self.rng)
        labels = np.zeros(len(X), np.intp)
        for k in np.geomspace(1, self._n_factors(1, len(X)), GAP_STEPS).round().astype(int):
            density = estimate(completed, weight, labels, k, LEAST_FLOOR)
            floor = density.floor + density.noise.mean() / FLOOR_STEP
            completed = replace(density, floor=floor).sample(X, self.rng)
        return completed

    def _n_factors(self, size: int, n_rows: int) -> int:
        n_columns = self.X.shape[1]
        affordable = int(np.sqrt(MAX_OPERATIONS / (size * n_columns)))
        return max(1, min(n_columns, MAX_FACTORS, affordable, n_rows // (3 * size)))

    def _with_best_floor(self, density: Density) -> tuple[Density, Array]:
        """Walk downhill from the density's own floor."""
        errors = self._errors(density.fill(self.damaged))
        for step in (1 / FLOOR_STEP, FLOOR_STEP):
            start = density
            while LEAST_FLOOR <= density.floor[0] * step <= 1 / LEAST_FLOOR**0.25:
                trial = replace(density, floor=density.floor * step)
                rival = self._errors(trial.fill(self.damaged))
                if self._lead(rival, errors)[0] <= 1e-3:
                    break
                density, errors = trial, rival
            if density is not start:
                break
        return density, errors

    def _errors(self, filled: Array) -> Array:
        """Weighted squared errors, as (held-out rows, columns)."""
        squares = np.where(self.scored, filled - self.truth, 0) ** 2
        by_row = squares.reshape(self.n_held, -1, squares.shape[1]).sum(axis=1)
        return by_row * self.weight[: self.n_held, None]

    def _lead(self, errors: Array, others: Array) -> tuple[float, float]:
        """The mean relative gain in a column's error, and that in standard errors."""
        totals = (errors.sum(axis=0) + others.sum(axis=0)) / 2
        shares = self.variance / self.variance.sum()
        gains = (others - errors) @ np.divide(shares, totals, out=0 * totals, where=totals > 0)
        gain = float(gains.sum())
        return gain, gain / max(float(gains.std()) * len(gains) ** 0.5, 1e-12)


def _column_moments(X: Matrix, weight: Array) -> tuple[Array, Array]:
    """Means and variances of the present values. An empty column gets 0 for both."""
    if isinstance(X, np.ndarray):
        absent = np.isnan(X)
        totals = np.maximum(weight @ ~absent, np.finfo(float).tiny)
        mean = weight @ np.where(absent, 0, X) / totals
        variance = weight @ np.where(absent, 0, X - mean) ** 2 / totals
    else:
        absent, n_columns = np.isnan(X.data), X.shape[1]
        values, weights = np.where(absent, 0, X.data), weight.repeat(np.diff(X.indptr))
        totals = weight.sum() - np.bincount(X.indices, weights * absent, n_columns)
        totals = np.maximum(totals, np.finfo(float).tiny)
        mean = np.bincount(X.indices, weights * values, n_columns) / totals
        variance = np.bincount(X.indices, weights * values**2, n_columns) / totals - mean**2
    return mean, np.where(variance > (1e-13 * mean) ** 2, variance, 0)


def _scales(centred: Array, variance: Array, weight: Array) -> Array:
    """How far a column lies from its mean when it does differ: ``sqrt(E[d^4] / E[d^2])``.

    The standard deviation would blow up a column that is rarely other than 0.
    """
    unit = np.sqrt(np.where(variance > 0, variance, 1))
    squares = np.nan_to_num(centred / unit, copy=False) ** 2
    kurtosis = weight @ squares**2 / np.maximum(weight @ squares, np.finfo(float).tiny)
    return unit * np.sqrt(np.where(variance > 0, kurtosis, 1))
