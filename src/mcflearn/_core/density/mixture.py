"""A mixture of factor analysers, and averages over a row's absent values under it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache

import numpy as np

from mcflearn._core.density.conditioning import Conditioner, Posterior, gap_patterns
from mcflearn._types import Array, Matrix
from mcflearn._utils.schema import Part, Schema, floats, require

# Rows are conditioned in batches whose largest array has about this many values.
BATCH_VALUES = 1 << 21
# Conditioning takes memory in proportion to components x factors^2.
MAX_COMPONENTS, MAX_FACTORS = 32, 48
# Scores are drawn directly unless that takes tables of more values than this, as with many classes.
MAX_MAP_VALUES = 1 << 24
# Each component is averaged over this many pairs of opposite draws.
DRAW_PAIRS = 16

# Maps (the row that each draw completes, the draws) to one row of results for each draw.
Integrand = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False)
class Density(Part):
    """In component c, rows are normal with covariance ``loadings[c] @ loadings[c].T + noise[c]``.

    One component with no factors is plain means and variances. Present values are taken to be
    measured with an error of variance ``floor``, which regularises what is inferred from them.
    """

    shares: Array  # (n_components,)
    means: Array  # (n_components, n_columns)
    loadings: Array  # (n_components, n_columns, n_factors)
    noise: Array  # (n_components, n_columns)
    floor: Array  # (n_columns,), positive

    schema = Schema(
        shares=floats(1), means=floats(2), loadings=floats(3), noise=floats(2), floor=floats(1)
    )

    def check(self) -> None:
        shape = len(self.shares), len(self.floor)
        require(self.means.shape == self.noise.shape == self.loadings.shape[:2] == shape, "density")
        require(
            all(shape) and (self.shares > 0).all() and abs(self.shares.sum() - 1) < 1e-6, "shares"
        )
        require((self.noise >= 0).all() and (self.floor > 0).all(), "variances")
        n_factors = self.loadings.shape[2]
        require(n_factors <= MAX_FACTORS and shape[0] <= MAX_COMPONENTS, "density's size")

    @classmethod
    def independent(cls, means: Array, variances: Array) -> "Density":
        """Columns that say nothing about each other."""
        no_factors = np.zeros((1, len(means), 0))
        return cls(np.ones(1), means[None], no_factors, variances[None], np.ones(len(means)))

    @property
    def is_independent(self) -> bool:
        return len(self.shares) == 1 and not self.loadings.size

    def take(self, columns: Array) -> "Density":
        """The marginal density of some columns."""
        means, loadings, noise = (a[:, columns] for a in (self.means, self.loadings, self.noise))
        return Density(self.shares, means, loadings, noise, self.floor[columns])

    @cached_property
    def conditioner(self) -> Conditioner:
        return Conditioner(self.shares, self.means, self.loadings, self.noise + self.floor)

    def __getstate__(self) -> dict[str, Array]:
        """The conditioner is many times larger than the parameters, and quick to build again."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def fill(self, X: Matrix) -> Matrix:
        """Dense or CSR rows with each NaN at its conditional mean."""
        if self.is_independent:
            return fill_with(X, self.means[0])[0]
        if isinstance(X, np.ndarray):
            filled = X.astype(np.float64)
        else:
            filled = type(X)((X.data.astype(np.float64), X.indices, X.indptr), X.shape)
        for rows, batch in self._batches(X, rows_with_gaps(X), 1):
            expected = np.zeros_like(batch)
            for part in self.conditioner.posteriors(batch):
                c = part.component
                guess = part.factors @ self.loadings[c].T + self.means[c]
                expected[part.rows] += part.shares[:, None] * guess
            _write_gaps(filled, rows, expected)
        return filled

    def expect(self, X: Matrix, function: Integrand, coef: Array | None = None) -> Array:
        """Average a function of the complete row over what each row's NaN could have been.

        The average is over fixed draws, so a row's result does not depend on the other rows. It is
        exact for a linear function. Given (n_outputs, n_columns) weights as ``coef``, the function
        gets the draws' scores in place of their values.
        """
        total = None
        for rows, shares, draws in self.draws(X, coef):
            n_draws = draws.shape[1]
            results = function(rows.repeat(n_draws), draws.reshape(-1, draws.shape[2]))
            if total is None:
                total = np.zeros((X.shape[0], results.shape[1]))
            total[rows] += shares[:, None] * results.reshape(len(rows), n_draws, -1).mean(axis=1)
        if total is None:
            width = X.shape[1] if coef is None else len(coef)
            return function(np.zeros(0, np.intp), np.zeros((0, width)))
        return total

    # The type is quoted so that `mcflearn predict` starts without numpy.random.
    def sample(self, X: Array, rng: "np.random.Generator") -> Array:
        """Dense rows with their NaN drawn at random, once."""
        drawn = X.astype(np.float64)
        for rows, batch in self._batches(X, rows_with_gaps(X), 1):
            left, values = rng.random(len(rows)), np.empty_like(batch)
            for part in self.conditioner.posteriors(batch):
                c, open_ = part.component, left[part.rows] >= 0
                left[part.rows] -= part.shares
                whitened = part.whitened + rng.standard_normal(part.whitened.shape)
                factors = (whitened[:, None] @ part.root)[open_, 0]
                errors = rng.standard_normal((len(factors), X.shape[1])) * np.sqrt(self.noise[c])
                values[part.rows[open_]] = self.means[c] + factors @ self.loadings[c].T + errors
            _write_gaps(drawn, rows, values)
        return drawn

    def draws(self, X: Matrix, coef: Array | None = None) -> Iterator[tuple[Array, Array, Array]]:
        """Yield rows, one component's share in each, and (n_rows, n_draws, width) draws from it."""
        if coef is not None and self.loadings.size * len(coef) > MAX_MAP_VALUES:
            yield from ((rows, shares, values @ coef.T) for rows, shares, values in self.draws(X))
            return
        every = np.arange(X.shape[0])
        n_columns, n_factors = self.loadings.shape[1:]
        per_row = 2 * DRAW_PAIRS * n_columns if coef is None else (n_factors + 64) * len(coef)
        maps: dict[int, Array] = {}
        for rows, batch in self._batches(X, every, per_row):
            absent = np.isnan(batch)
            known = np.where(absent, 0, batch)
            if coef is not None:
                known = known @ coef.T
            for part in self.conditioner.posteriors(batch):
                c = part.component
                if coef is None:
                    draws = self._absent_values(part) * absent[part.rows, None]
                else:
                    if c not in maps:
                        maps[c] = self._score_map(c, coef)
                    draws = _absent_scores(part, absent[part.rows] @ maps[c], len(coef))
                yield rows[part.rows], part.shares, draws + known[part.rows, None]

    def _absent_values(self, part: Posterior) -> Array:
        c = part.component
        n_columns, k = self.loadings[c].shape
        deviates = normal_deviates(c, k + n_columns)
        factors = (part.whitened[:, None] + deviates[:, :k]) @ part.root
        return factors @ self.loadings[c].T + (
            self.means[c] + deviates[:, k:] * np.sqrt(self.noise[c])
        )

    def _score_map(self, c: int, coef: Array) -> Array:
        """What each column adds to the scores' means, variances and loadings, if it is absent."""
        weights = coef.T[:, None]
        terms = np.c_[self.means[c], self.noise[c], self.loadings[c]][:, :, None] * weights
        terms[:, 1] *= coef.T
        return terms.reshape(len(terms), -1)

    def _batches(self, X: Matrix, rows: Array, per_row: int) -> Iterator[tuple[Array, Array]]:
        """Dense float64 copies of some rows, those with the same gaps together."""
        n_components, n_columns, n_factors = self.loadings.shape
        step = max(1, BATCH_VALUES // max(per_row, 4 * n_columns, n_components * n_factors**2))
        if len(rows) > step and isinstance(X, np.ndarray):
            rows = rows[np.argsort(gap_patterns(np.isnan(X)[rows])[1], kind="stable")]
        for start in range(0, len(rows), step):
            batch = X[some := rows[start : start + step]]
            dense = batch if isinstance(batch, np.ndarray) else batch.toarray()
            yield some, dense.astype(np.float64, copy=False)


def rows_with_gaps(X: Matrix) -> Array:
    if isinstance(X, np.ndarray):
        return np.flatnonzero(np.isnan(X).any(axis=1))
    return np.unique(np.searchsorted(X.indptr, np.flatnonzero(np.isnan(X.data)), "right") - 1)


def fill_with(X: Matrix, values: Array) -> tuple[Matrix, Matrix]:
    """Return X with each NaN at its column's value, and a matrix that marks where they were."""
    if isinstance(X, np.ndarray):
        absent = np.isnan(X)
        return np.where(absent, values, X), absent
    absent = np.isnan(X.data)
    filled, pattern = np.where(absent, values[X.indices], X.data), (X.indices, X.indptr)
    return type(X)((filled, *pattern), X.shape), type(X)((absent, *pattern), X.shape)


def _write_gaps(X: Matrix, rows: Array, values: Array) -> None:
    """Replace the NaN in some of X's rows from a dense array of those rows."""
    if isinstance(X, np.ndarray):
        X[rows] = np.where(np.isnan(old := X[rows]), values, old)
        return
    lengths = X.indptr[rows + 1] - X.indptr[rows]
    row = np.arange(len(rows)).repeat(lengths)
    stored = np.arange(len(row)) + (X.indptr[rows + 1] - lengths.cumsum())[row]
    absent = np.isnan(X.data[stored])
    X.data[stored[absent]] = values[row[absent], X.indices[stored[absent]]]


def _absent_scores(part: Posterior, sums: Array, n_outputs: int) -> Array:
    """Draws of the absent columns' part of the scores, from their summed ``_score_map``."""
    sums = sums.reshape(len(sums), -1, n_outputs)
    mean, noise, loadings = sums[:, :1], sums[:, 1:2], part.root @ sums[:, 2:]
    k = loadings.shape[1]
    deviates = normal_deviates(part.component, k + n_outputs)
    spread = deviates[:, :k] @ loadings + deviates[:, k:] * np.sqrt(noise)
    exact = noise + (loadings**2).sum(axis=1, keepdims=True)
    drawn = (spread**2).mean(axis=1, keepdims=True)
    spread *= np.sqrt(np.divide(exact, drawn, out=np.zeros_like(exact), where=drawn > 0))
    return mean + part.whitened[:, None] @ loadings + spread


@lru_cache(maxsize=128)
def normal_deviates(seed: int, n_columns: int) -> Array:
    """Normal deviates whose columns have mean 0 and variance 1, and in runs are uncorrelated."""
    # RandomState's stream is frozen, so a saved model keeps its answers under any NumPy.
    shape = (-(-n_columns // DRAW_PAIRS), DRAW_PAIRS, DRAW_PAIRS)
    bases, triangles = np.linalg.qr(np.random.RandomState(seed).standard_normal(shape))
    bases *= np.sign(triangles.diagonal(axis1=1, axis2=2))[:, None] * np.sqrt(DRAW_PAIRS)
    half = np.hstack(list(bases))[:, :n_columns]
    return np.r_[half, -half]
