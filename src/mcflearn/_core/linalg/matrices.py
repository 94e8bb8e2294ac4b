"""Dense and sparse rows behind one interface.

Both have an unstored last column of ones, so coefficients have ``n_columns + 1`` rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from mcflearn._core.linalg.kernels import products, scans
from mcflearn._core.linalg.panels import aligned_array, column_sums, lanes_of, read_only
from mcflearn._types import Array, Matrix

# NumPy expressions run on this many values at a time, so that their temporaries stay in cache.
TILE_VALUES = 1 << 16

# Maps values and the columns they lie in, which run along the first axis, to new values.
ValueMap: TypeAlias = Callable[[Array, Array], Array]


@dataclass(frozen=True)
class SparseRows:
    """The chosen ``rows`` of a CSR matrix. ``values=None`` stands for ones."""

    indptr: Array
    indices: Array
    values: Any  # an array, or None in the rows of a label table
    rows: Array
    n_columns: int

    @classmethod
    def of(cls, indptr: Array, indices: Array, values: Array | None, n_columns: int) -> Self:
        """All the rows, sharing the given arrays."""
        first, last = indptr[0], indptr[-1]
        return cls(
            np.subtract(indptr, first, dtype=np.int64),
            read_only(indices[first:last]),
            None if values is None else read_only(values[first:last]),
            np.arange(len(indptr) - 1),
            n_columns,
        )

    @classmethod
    def empty(cls, n_rows: int, n_columns: int, dtype: DTypeLike) -> Self:
        indptr = np.zeros(n_rows + 1, np.int64)
        return cls.of(indptr, np.empty(0, np.uint32), np.empty(0, dtype), n_columns)

    @classmethod
    def stacked(cls, parts: Sequence[Self], dtype: DTypeLike) -> Self:
        """Whole matrices one above the other. A lone one is copied only to change its type."""
        if len(parts) == 1:
            return replace(parts[0], values=read_only(parts[0].values.astype(dtype, copy=False)))
        lengths = np.concatenate([[0], *(np.diff(part.indptr) for part in parts)])
        indices = np.concatenate([part.indices for part in parts])
        values = np.concatenate([part.values for part in parts], dtype=dtype)
        return cls.of(np.cumsum(lengths), indices, values, parts[0].n_columns)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Array) -> Self:
        """Some of the rows, for products only. Nothing is copied."""
        return replace(self, rows=self.rows[rows])

    def split(self, n_parts: int) -> list[tuple[slice, "RowMatrix"]]:
        """Views of runs of rows that hold about as many values each."""
        shares = [int(self.indptr[-1]) * i // n_parts for i in range(1, n_parts)]
        edges = sorted({0, *np.searchsorted(self.indptr, shares).tolist(), len(self)})
        shared = self.indices, self.values, self.n_columns
        return [
            (slice(start, stop), self.of(self.indptr[start : stop + 1], *shared))
            for start, stop in pairwise(edges)
        ]

    def times(self, coef: Array) -> Array:
        out = np.empty((len(self.rows), coef.shape[1]), coef.dtype)
        products.gather(
            self.indptr, self.indices, self.values, self.rows, coef, out, lanes_of(coef)
        )
        return out

    def transpose_times(self, weights: Array) -> Array:
        out = aligned_array(self.n_columns + 1, weights.shape[1], weights.dtype)
        self.add_transpose_times(weights, out)
        return out

    def add_transpose_times(self, weights: Array, out: Array) -> None:
        products.scatter(
            self.indptr, self.indices, self.values, self.rows, weights, out, lanes_of(out)
        )

    def mapped(self, function: ValueMap, dtype: DTypeLike) -> Self:
        """Apply a function to the stored values. Zeros stay zeros."""
        values = np.empty(len(self.values), dtype)
        for start in range(0, len(values), TILE_VALUES):
            tile = slice(start, start + TILE_VALUES)
            values[tile] = function(self.values[tile].astype(dtype, copy=False), self.indices[tile])
        return replace(self, values=read_only(values))

    def copied(self, rows: Array) -> "SparseRows":
        """Some of the rows, as a matrix of their own."""
        return _from_scipy(self.as_scipy()[rows])

    def merged(self) -> "SparseRows":
        """With the entries that share a row and a column added up."""
        matrix = self.as_scipy().astype(np.float64, copy=True)
        matrix.sum_duplicates()
        return _from_scipy(matrix)

    def renumbered(self, numbers: Array, n_columns: int) -> Self:
        """With column d moved to ``numbers[d]``. Columns may share a place if they are all zero."""
        indices = np.empty(len(self.indices), np.uint32)
        scans.look_up(numbers, self.indices, indices)
        return replace(self, indices=read_only(indices), n_columns=n_columns)

    def as_sparse(self) -> Self:
        return self

    def dense_tiles(self) -> Iterator[tuple[slice, Array]]:
        matrix = self.as_scipy()
        for tile in _product_tiles(len(self), self.n_columns):
            yield tile, matrix[tile].toarray()

    def as_scipy(self) -> Matrix:
        arrays = self.values, self.indices.view(np.int32), self.indptr
        return sparse.csr_matrix(arrays, shape=(len(self), self.n_columns))


@dataclass(frozen=True)
class DenseRows:
    values: Array

    @classmethod
    def of(cls, values: Array) -> Self:
        return cls(read_only(np.ascontiguousarray(values)))

    @property
    def n_columns(self) -> int:
        return self.values.shape[1]

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Array) -> "DenseRows":
        return DenseRows.of(self.values[rows])

    copied = take

    def times(self, coef: Array) -> Array:
        out = self.values @ coef[:-1]
        out += coef[-1]
        return out

    def transpose_times(self, weights: Array) -> Array:
        out = aligned_array(self.n_columns + 1, weights.shape[1], weights.dtype, zeroed=False)
        np.matmul(self.values.T, weights, out=out[:-1])
        out[-1] = column_sums(weights)
        return out

    def mapped(self, function: ValueMap, dtype: DTypeLike) -> "DenseRows":
        """Apply a function to every value, in float64 because it may subtract a large offset."""
        values = np.empty(self.values.shape, dtype)
        columns = np.arange(self.n_columns)
        for tile in row_tiles(len(self), self.n_columns, TILE_VALUES):
            values[tile] = function(self.values[tile].astype(np.float64, copy=False).T, columns).T
        return DenseRows.of(values)

    def as_sparse(self) -> SparseRows:
        tiles = row_tiles(len(self), self.n_columns, TILE_VALUES)
        size = 1 + sum(np.count_nonzero(self.values[tile] != 0) for tile in tiles)
        indptr = np.zeros(len(self) + 1, np.int64)
        indices, values = np.empty(size, np.uint32), np.empty(size, self.values.dtype)
        scans.compress(self.values, indptr, indices, values)
        return SparseRows.of(indptr, indices, values, self.n_columns)

    def dense_tiles(self) -> Iterator[tuple[slice, Array]]:
        for tile in _product_tiles(len(self), self.n_columns):
            yield tile, self.values[tile]


@dataclass(frozen=True)
class WithSharedRow:
    """Sparse rows plus a dense row that all of them share, which is never added out."""

    stored: SparseRows
    shared: Array

    def take(self, rows: Array) -> "WithSharedRow":
        return WithSharedRow(self.stored.take(rows), self.shared)

    def times(self, coef: Array) -> Array:
        return self.stored.times(coef) + self.shared @ coef[:-1]

    def transpose_times(self, weights: Array) -> Array:
        out = self.stored.transpose_times(weights)
        out[:-1] += self.shared[:, None] * out[-1]
        return out


RowMatrix: TypeAlias = SparseRows | DenseRows


def split_matrix(X: Matrix, n_blocks: int) -> list[tuple[slice, RowMatrix]]:
    """Views of a 2-D array or a CSR matrix in blocks of about equal work."""
    values = X if isinstance(X, np.ndarray) else X.data
    # Kernels compile once for each type they meet, so they meet few.
    if values.dtype not in (np.float32, np.float64, np.int64):
        values = values.astype(np.float32 if values.itemsize <= 2 else np.float64)
    values = np.ascontiguousarray(values)
    if isinstance(X, np.ndarray):
        edges = [len(X) * i // n_blocks for i in range(n_blocks + 1)]
        spans = map(slice, edges, edges[1:])
        return [(span, DenseRows.of(values[span])) for span in spans]
    indices = np.ascontiguousarray(X.indices, dtype=np.int32).view(np.uint32)
    return SparseRows.of(X.indptr, indices, values, X.shape[1]).split(n_blocks)


def _from_scipy(matrix: Matrix) -> SparseRows:
    indices = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return SparseRows.of(matrix.indptr, indices, matrix.data, matrix.shape[1])


def row_tiles(n_rows: int, n_columns: int, n_values: int) -> Iterator[slice]:
    step = max(1, n_values // n_columns)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def _product_tiles(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Tall enough that a tile's Gram matrix costs far more to compute than to add up."""
    return row_tiles(n_rows, n_columns, max(2 * TILE_VALUES, 1024 * n_columns))
