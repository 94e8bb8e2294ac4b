"""Training data, checked and summarised once for any number of fits."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from mcflearn._core.linalg.column_stats import ColumnStats, ColumnSums, sum_columns
from mcflearn._core.linalg.matrices import DenseRows
from mcflearn._core.linalg.rows import Blocks, LocalBlocks, Rows, split_rows
from mcflearn._core.linalg.workers import Workers
from mcflearn._io.files.errors import InputError
from mcflearn._types import Array, Matrix, TargetKind

# Each thread should get at least this many values times outputs, or waking it costs more.
VALUES_PER_THREAD = 400_000
# Below this share of non-zeros, the sparse kernels beat BLAS on a dense array.
SPARSE_DENSITY = 0.25
SMALL_VALUES = 20_000
# Squares below this are about to vanish in float64.
SMALLEST_SQUARE = 1e-120
# In standard deviations. Sparse products subtract an offset afterwards, and lose its digits.
LARGEST_OFFSET = 1e6
# About as many float32 weights as stay in a core's own cache beside the rest.
CACHED_COLUMNS = 150_000
# Sorting columns by frequency pays once each is read so many times in a pass.
READS_PER_COLUMN = 8
# A standard deviation under this share of the mean is rounding error.
ROUNDED_DEVIATION = 1e-13

Built = TypeVar("Built")


@dataclass
class TrainingSet:
    blocks: Blocks  # of Rows, with NaN filled and regression targets standardised
    columns: ColumnStats
    class_weights: Array | None  # the weight of each class's or tag's rows; None for regression
    class_rows: Array | None = None  # each class's number of rows
    target_mean: Array | float = 0.0
    target_scale: Array | float = 1.0
    kind: TargetKind = "classes"
    is_rearranged: bool = False
    _cache: dict[str, tuple[object, Any]] = field(default_factory=dict)

    @property
    def n_outputs(self) -> int:
        if self.class_weights is None:
            return np.size(self.target_mean)
        return 1 if self.is_binary else len(self.class_weights)

    @property
    def is_binary(self) -> bool:
        """Two classes have one output, which scores the second."""
        return (
            self.kind == "classes"
            and self.class_weights is not None
            and len(self.class_weights) == 2
        )

    @property
    def output_numbers(self) -> Array:
        """The class, tag or target that each output scores."""
        return np.arange(self.n_outputs) + self.is_binary

    def cached(self, slot: str, key: object, build: Callable[[], Built]) -> Built:
        """Keep the latest thing built for each slot, since a search asks for it again."""
        if slot not in self._cache or self._cache[slot][0] != key:
            self._cache.pop(slot, None)
            self._cache[slot] = key, build()
        return self._cache[slot][1]

    @cached_property
    def rearranged(self) -> tuple[Array, "TrainingSet"] | None:
        """The occupied columns, commonest first, and the data in those; None if it would not pay.

        Hashed features leave most columns empty. And where the weights outgrow the cache, this
        puts those that are used most on a few cache lines.
        """
        columns = self.columns
        outgrows_cache = len(columns) > CACHED_COLUMNS and self.n_outputs <= 4
        is_worth_it = columns.n_occupied < len(columns) / 2 or (
            outgrows_cache and columns.n_stored > READS_PER_COLUMN * len(columns)
        )
        if columns.dense or self.is_rearranged or not columns.n_occupied or not is_worth_it:
            return None
        with np.errstate(all="ignore"):
            rarity = np.log1p((columns.variance / columns.mean**2).astype(np.float32))
        rarity = np.where(columns.occupied, np.fmin(rarity, 254).astype(np.uint8), np.uint8(255))
        kept = np.argsort(rarity, kind="stable")[: columns.n_occupied]
        numbers = np.zeros(len(columns), np.uint32)
        numbers[kept] = np.arange(len(kept), dtype=np.uint32)
        blocks = self.blocks.map(_renumber, numbers, len(kept))
        return kept, replace(
            self, blocks=blocks, columns=columns.take(kept), is_rearranged=True, _cache={}
        )


def local_blocks(X: Matrix, target: Matrix, weight: Array, workers: Workers) -> LocalBlocks:
    """Cut in-memory data into as many blocks as threads can make good use of."""
    n_values = X.size  # of a sparse matrix, the stored ones
    n_outputs = target.shape[1] if target.ndim == 2 else int(target.max())
    n_blocks = min(workers.idle, max(1, n_values * min(n_outputs, 3) // VALUES_PER_THREAD))
    return LocalBlocks(split_rows(X, target, weight, n_blocks), workers)


def prepare(blocks: Blocks, n_classes: int | None) -> TrainingSet:
    """``n_classes`` is None for regression. A sparse target holds that many tags."""
    blocks, (sums, targets) = blocks.map_and_sum(_sum_columns, n_classes)
    columns = sums.summary()
    if columns.absent.any():
        blocks = blocks.map(_fill, columns.mean)
    far_out = columns.mean**2 > (LARGEST_OFFSET / 10) ** 2 * columns.variance
    if far_out.any() and not columns.dense:
        # Sums of squares cannot tell such a column from a constant one, so look again.
        (squares,) = blocks.sum(_squared_deviations, columns.mean)
        exact = squares / columns.total_weight
        exact *= exact > (ROUNDED_DEVIATION * columns.mean) ** 2
        columns = replace(columns, variance=np.where(far_out, exact, columns.variance))
    n_values = columns.n_rows * len(columns)
    if (
        not columns.variance[far_out].any()
        and n_values > SMALL_VALUES
        and columns.n_stored < SPARSE_DENSITY * n_values
    ):
        columns = replace(columns, dense=False)
    if not columns.dense:
        blocks = blocks.map(_as_sparse)
    if n_classes is not None and targets.ndim == 1:
        return TrainingSet(blocks, columns, targets, kind="tags")
    if n_classes is not None:
        return TrainingSet(blocks, columns, targets[0], targets[1])
    targets = targets.summary()
    if targets.absent.any():
        raise InputError("y contains NaN; every row needs a finite target.")
    if (targets.occupied & (targets.variance + targets.mean**2 < SMALLEST_SQUARE)).any():
        raise InputError("y has only values below 1e-60 in size, too small to fit. Rescale it.")
    scale = np.sqrt(np.where(targets.variance > 0, targets.variance, 1))
    blocks = blocks.map(_standardize, targets.mean, scale)
    return TrainingSet(blocks, columns, None, None, targets.mean, scale, kind="number")


def _sum_columns(
    rows: Rows, n_classes: int | None
) -> tuple[Rows, tuple[ColumnSums, ColumnSums | Array]]:
    X, sums = sum_columns(rows.X, rows.weight)
    targets: ColumnSums | Array
    if n_classes is None:
        targets = sum_columns(DenseRows.of(rows.target), rows.weight, "y")[1]
    elif sparse.issparse(rows.target):
        targets = rows.weight @ rows.target
    else:
        targets = np.array([np.bincount(rows.target, w, n_classes) for w in (rows.weight, None)])
    return rows.with_matrix(X), (sums, targets)


def _fill(rows: Rows, means: Array) -> Rows:
    filled = rows.X.mapped(lambda x, at: np.where(np.isnan(x.T), means[at], x.T).T, np.float64)
    return rows.with_matrix(filled)


def _squared_deviations(rows: Rows, means: Array) -> tuple[Array]:
    """Of the stored values."""
    squares = rows.X.as_sparse().mapped(lambda x, at: (x - means[at]) ** 2, np.float64)
    return (squares.transpose_times(rows.weight[:, None].copy())[:-1, 0],)


def _as_sparse(rows: Rows) -> Rows:
    return rows.with_matrix(rows.X.as_sparse())


def _renumber(rows: Rows, numbers: Array, n_columns: int) -> Rows:
    return rows.with_matrix(rows.X.as_sparse().renumbered(numbers, n_columns))


def _standardize(rows: Rows, mean: Array, scale: Array) -> Rows:
    return replace(rows, target=(rows.target - mean) / scale)
