"""Training data, checked and summarised once for any number of fits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from mcflearn._blocks.matrices import DenseRows
from mcflearn._blocks.rows import Blocks, LocalBlocks, Rows, split_rows
from mcflearn._blocks.survey import Columns, survey
from mcflearn._blocks.workers import Workers
from mcflearn._types import Array, Matrix

# Each thread should get at least this many values times outputs, or waking it costs more.
VALUES_PER_THREAD = 150_000
# Below this share of non-zeros, the sparse kernels beat BLAS on a dense array.
SPARSE_DENSITY = 0.25
SMALL_VALUES = 20_000


@dataclass
class Training:
    blocks: Blocks  # of Rows, with NaN filled and regression targets standardised
    columns: Columns
    class_weights: Array | None  # each class's total weight; None for regression
    target_mean: Any = 0.0
    target_scale: Any = 1.0
    _cache: dict[str, tuple[Any, Any]] = field(default_factory=dict)

    @property
    def n_outputs(self) -> int:
        if self.class_weights is None:
            return len(self.target_mean)
        return 1 if len(self.class_weights) == 2 else len(self.class_weights)

    def cached(self, slot: str, key: Any, build: Callable[[], Any]) -> Any:
        """Keep the latest thing built for each slot, since a search asks for it again."""
        if slot not in self._cache or self._cache[slot][0] != key:
            self._cache.pop(slot, None)
            self._cache[slot] = key, build()
        return self._cache[slot][1]

    @cached_property
    def narrowed(self) -> tuple[Array, "Training"]:
        """The columns that are not all zero, and the data in those alone."""
        kept = np.flatnonzero(self.columns.occupied)
        blocks = self.blocks.map(_narrow, kept)
        return kept, replace(self, blocks=blocks, columns=self.columns.take(kept), _cache={})


def local_blocks(X: Matrix, target: Array, weight: Array, workers: Workers) -> LocalBlocks:
    """Cut in-memory data into as many blocks as threads can make good use of."""
    n_values = X.size  # of a sparse matrix, the stored ones
    n_outputs = target.shape[1] if target.ndim == 2 else int(target.max())
    n_blocks = min(workers.idle, max(1, n_values * min(n_outputs, 3) // VALUES_PER_THREAD))
    return LocalBlocks(split_rows(X, target, weight, n_blocks), workers)


def prepare(blocks: Blocks, n_classes: int | None) -> Training:
    """``n_classes`` is None for regression."""
    blocks, (sums, targets) = blocks.map_and_sum(_survey, n_classes)
    columns = sums.summary()
    if columns.absent.any():
        blocks = blocks.map(_fill, columns.mean)
    n_values = columns.n_rows * len(columns)
    if n_values > SMALL_VALUES and columns.n_stored < SPARSE_DENSITY * n_values:
        columns = replace(columns, dense=False)
    if not columns.dense:
        blocks = blocks.map(_as_sparse)
    if n_classes is not None:
        return Training(blocks, columns, targets)
    targets = targets.summary()
    if targets.absent.any():
        raise ValueError("y contains NaN; every row needs a finite target.")
    scale = np.sqrt(np.where(targets.variance > 0, targets.variance, 1))
    return Training(
        blocks.map(_standardize, targets.mean, scale), columns, None, targets.mean, scale
    )


def _survey(rows: Rows, n_classes: int | None) -> tuple[Rows, tuple[Any, Any]]:
    X, sums = survey(rows.X, rows.weight)
    if n_classes is None:
        return rows.with_matrix(X), (sums, survey(DenseRows.of(rows.target), rows.weight, "y")[1])
    return rows.with_matrix(X), (sums, np.bincount(rows.target, rows.weight, n_classes))


def _fill(rows: Rows, means: Array) -> Rows:
    filled = rows.X.mapped(lambda x, at: np.where(np.isnan(x.T), means[at], x.T).T, np.float64)
    return rows.with_matrix(filled)


def _as_sparse(rows: Rows) -> Rows:
    return rows.with_matrix(rows.X.as_sparse())


def _narrow(rows: Rows, columns: Array) -> Rows:
    return rows.with_matrix(rows.X.as_sparse().narrowed(columns))


def _standardize(rows: Rows, mean: Array, scale: Array) -> Rows:
    return replace(rows, target=(rows.target - mean) / scale)
