"""Draws corrupted copies of a matrix. `Damage` does the same for a table's cells and for texts."""

from collections.abc import Iterator, Sequence

import numpy as np

from mcflearn._types import Array, Matrix, Seed
from mcflearn.noise._base import Level
from mcflearn.noise._choice import NoiseSpec, checked_level, parse_groups
from mcflearn.noise._corruption import Corruption
from mcflearn.noise._deletion import Deletion

# Dense rows are drawn this many values at a time, so that the random numbers stay in cache.
TILE_VALUES = 1 << 16
# Noise that changes zeros makes sparse rows dense. A batch of this many takes 32 MB.
BATCH_VALUES = 1 << 22
UNGROUPED = -1


def as_generator(random_state: Seed) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    if isinstance(random_state, int):  # as the commands give it, which load no scikit-learn
        legacy = np.random.RandomState(random_state)
    else:
        from sklearn.utils import check_random_state

        legacy = check_random_state(random_state)
    return np.random.default_rng(legacy.randint(2**31 - 1, size=4))


class MatrixNoise:
    """A noise, or "missing", laid over the columns of a dense or CSR matrix.

    ``groups`` gives each column's group, counted from 0, or `UNGROUPED`. The columns of a group are
    lost together, which only "missing" and "deletion" can do.
    """

    def __init__(
        self,
        X: Matrix,
        noise: NoiseSpec,
        level: Level,
        names: Sequence[str] | None = None,
        groups: Array | None = None,
    ) -> None:
        self._X, self._groups = X, groups
        self._corruption: Corruption | None = None
        if np.isinf(X if isinstance(X, np.ndarray) else X.data).any():
            raise ValueError("X contains infinity. Mark absent values NaN.")
        if noise == "missing" or (groups is not None and noise == "deletion"):
            self._share = checked_level(level, Deletion(), X.shape[1])
            self._lost = np.nan if noise == "missing" else 0.0
            self.changes_zeros = noise == "missing" and bool(np.any(self._share))
        else:
            means, negative = _means_and_signs(X)
            self._corruption = Corruption.of(parse_groups(noise, level, negative, names), means)
            self.changes_zeros = bool(len(self._corruption.noisy_zeros))

    def draw(self, rng: np.random.Generator, rows: slice = slice(None)) -> Matrix:
        """A corrupted copy of some rows. Sparse ones stay sparse unless the noise changes zeros."""
        X = self._X[rows].astype(np.float32 if self._X.dtype == np.float32 else np.float64)
        if not isinstance(X, np.ndarray):
            if not self.changes_zeros:
                return self._draw_sparse(X, rng)
            X = X.toarray()
        for tile in _slices(X.shape, TILE_VALUES):
            X[tile] = self._draw_dense(X[tile], rng)
        for columns, matrix in self._corruption.covariances if self._corruption else ():
            X[:, columns] += rng.multivariate_normal(
                np.zeros(len(columns)), matrix, len(X), check_valid="ignore", method="eigh"
            )
        return X

    def batches(self, rng: np.random.Generator) -> Iterator[Matrix]:
        """One corrupted copy, in several batches if it is dense and the matrix is not."""
        if isinstance(self._X, np.ndarray) or not self.changes_zeros:
            return iter([self.draw(rng)])
        return (self.draw(rng, rows) for rows in _slices(self._X.shape, BATCH_VALUES))

    def _draw_dense(self, X: Array, rng: np.random.Generator) -> Array:
        columns = np.arange(X.shape[1])
        if self._corruption is not None:
            return _sample(self._corruption, X.T, columns, rng).T
        return self._lose(X, np.arange(len(X))[:, None], columns, rng)

    def _draw_sparse(self, X: Matrix, rng: np.random.Generator) -> Matrix:
        X.sum_duplicates()
        if self._corruption is not None:
            X.data[:] = _sample(self._corruption, X.data, X.indices, rng)
        else:
            rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
            X.data[:] = self._lose(X.data, rows, X.indices, rng)
        X.eliminate_zeros()
        return X

    def _lose(self, values: Array, rows: Array, columns: Array, rng: np.random.Generator) -> Array:
        draws = rng.random(values.shape)
        if self._groups is not None:
            shared = rng.random((rows.max(initial=0) + 1, self._groups.max(initial=0) + 1))
            groups = self._groups[columns]
            draws = np.where(groups == UNGROUPED, draws, shared[rows, groups])
        share = self._share[columns] if np.ndim(self._share) else self._share
        return np.where((draws < share) & ~np.isnan(values), self._lost, values)


def _sample(corruption: Corruption, x: Array, columns: Array, rng: np.random.Generator) -> Array:
    absent = np.isnan(x)
    return np.where(absent, np.nan, corruption.sample(np.where(absent, 0, x), columns, rng))


def _means_and_signs(X: Matrix) -> tuple[Array, Array]:
    """Each column's mean over the values that are present, and whether any is negative."""
    n_rows, width = X.shape
    if isinstance(X, np.ndarray):
        present = ~np.isnan(X)
        sums = X.sum(axis=0, dtype=np.float64, where=present)
        return sums / np.maximum(present.sum(axis=0), 1), np.count_nonzero(X < 0, axis=0) > 0
    absent = np.isnan(X.data)
    sums, n_absent, n_negative = (
        np.bincount(X.indices, values, width)
        for values in (np.where(absent, 0, X.data), absent, X.data < 0)
    )
    return sums / np.maximum(n_rows - n_absent, 1), n_negative > 0


def _slices(shape: tuple[int, ...], n_values: int) -> Iterator[slice]:
    step = max(1, n_values // shape[1])
    return (slice(start, start + step) for start in range(0, shape[0], step))
