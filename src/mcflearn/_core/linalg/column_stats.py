"""The one pass that checks a matrix and sums its columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from mcflearn._core.linalg.kernels import scans
from mcflearn._core.linalg.matrices import DenseRows, RowMatrix, SparseRows
from mcflearn._io.files.errors import InputError
from mcflearn._types import Array

# So many evenly spaced rows, or stored values, show what is usual.
PROBE_SIZE = 64
# The usual range of a dense column leaves out about this share of the probe at each end.
TRIMMED_SHARE = 1 / 16
# Within this share of 1, a column is all NaN. A variance under this share of its sum of squares is
# rounding error.
ALL_ABSENT, ROUNDED_VARIANCE = 1e-12, 1e-14


@dataclass(frozen=True)
class ColumnStats:
    """Weighted statistics of a matrix whose NaN entries stand at their column's mean."""

    mean: Array
    variance: Array
    absent: Array  # the share of weight that is NaN
    negative: Array  # whether any value is
    occupied: Array  # whether any value is not zero
    total_weight: float
    n_rows: int
    n_stored: int
    whole_numbers: bool
    outlier_ratio: float  # roughly, how many usual spreads from the rest the farthest value lies
    dense: bool  # how the values are stored

    def __len__(self) -> int:
        return len(self.mean)

    @cached_property
    def n_occupied(self) -> int:
        return int(np.count_nonzero(self.occupied))

    @cached_property
    def typical_value(self) -> float:
        """The size of a value that is not zero: 1 or more for counts, less for tf-idf."""
        total = np.abs(self.mean).sum()
        return float((self.variance.sum() + self.mean @ self.mean) / total) if total else 1.0

    def take(self, columns: Array) -> Self:
        per_column = ("mean", "variance", "absent", "negative", "occupied")
        return replace(self, **{name: getattr(self, name)[columns] for name in per_column})


@dataclass(frozen=True)
class ColumnSums:
    """Weighted sums of ``x - origin`` and its square over the values that are not NaN."""

    origin: Array | None  # None is zero; near the values, it keeps their variance accurate
    first: Array
    second: Array
    absent: Array
    negative: Array
    total_weight: float
    n_rows: int
    n_stored: int
    whole_numbers: bool
    outlier_ratio: float

    def __add__(self, other: "ColumnSums") -> "ColumnSums":
        origin = None if other.origin is None else self.origin
        (first, second), (other_first, other_second) = self._about(origin), other._about(origin)
        return ColumnSums(
            origin,
            first + other_first,
            second + other_second,
            self.absent + other.absent,
            self.negative | other.negative,
            self.total_weight + other.total_weight,
            self.n_rows + other.n_rows,
            self.n_stored + other.n_stored,
            self.whole_numbers and other.whole_numbers,
            max(self.outlier_ratio, other.outlier_ratio),
        )

    def _about(self, origin: Array | None) -> tuple[Array, Array]:
        if self.origin is None or self.origin is origin:
            return self.first, self.second
        shift = self.origin if origin is None else self.origin - origin
        moved = shift * (self.total_weight - self.absent)
        return self.first + moved, self.second + shift * (2 * self.first + moved)

    def summary(self) -> ColumnStats:
        absent = self.absent
        observed: Array | float = self.total_weight
        if absent.any():
            absent = absent / self.total_weight
            # A column of nothing but NaN becomes a column of zeros.
            observed = np.where(absent > 1 - ALL_ABSENT, np.inf, self.total_weight - self.absent)
        mean = self.first / observed
        variance = self.second - mean * self.first
        # What is left of a constant column is rounding error.
        variance *= (variance > ROUNDED_VARIANCE * self.second) / self.total_weight
        if self.origin is not None:
            mean += self.origin * np.isfinite(observed)
        return ColumnStats(
            mean,
            variance,
            absent,
            self.negative,
            (mean != 0) | self.negative,
            self.total_weight,
            self.n_rows,
            self.n_stored,
            self.whole_numbers,
            self.outlier_ratio,
            dense=self.origin is not None,
        )


def sum_columns(X: RowMatrix, weight: Array, name: str = "X") -> tuple[RowMatrix, ColumnSums]:
    """Check X, and return it without repeated sparse entries, beside its column sums."""
    found, sums = _sum_dense(X, weight) if isinstance(X, DenseRows) else _sum_sparse(X, weight)
    if isinstance(X, SparseRows) and found in (scans.REPEATED_INDEX, scans.BAD_INDEX):
        if X.indices.max() >= X.n_columns:
            raise InputError(
                f"{name} has a sparse column index out of range: "
                f"{X.indices.max().view(np.int32)} is not in [0, {X.n_columns})."
            )
        return sum_columns(X.merged(), weight, name)
    if found == scans.TOO_LARGE:
        largest = np.nanmax(np.abs(X.values))
        culprit = "infinity" if np.isinf(largest) else f"a value of size {largest:.3g}"
        raise InputError(
            f"{name} contains {culprit}; values must be at most {scans.LARGEST_VALUE:g} in size."
        )
    return X, sums


def _sum_dense(X: DenseRows, weight: Array) -> tuple[int, ColumnSums]:
    # NaN sorts last, so the first row holds one of each column's own values, if it has any.
    probe = np.sort(X.values[:: len(X) // PROBE_SIZE + 1], axis=0).astype(np.float64, copy=False)
    origin = np.where(np.isfinite(probe[0]), probe[0], 0)
    first, second, absent = np.zeros((3, X.n_columns))
    lowest, highest = origin.copy(), origin.copy()
    found, n_stored = scans.sum_dense(
        X.values, weight, origin, first, second, absent, lowest, highest
    )

    n_known = np.count_nonzero(probe == probe, axis=0)
    trimmed, columns = np.ceil((n_known - 2) * TRIMMED_SHARE).astype(int), np.arange(X.n_columns)
    with np.errstate(all="ignore"):
        usual = probe[n_known - 1 - trimmed, columns] - probe[trimmed, columns]
        ratio = ((highest - lowest) / usual)[usual > 0].max(initial=1)
    return found, ColumnSums(
        origin,
        first,
        second,
        absent,
        negative=lowest < 0,
        total_weight=weight.sum(),
        n_rows=len(X),
        n_stored=n_stored,
        whole_numbers=found == scans.WHOLE,
        outlier_ratio=float(ratio),
    )


def _sum_sparse(X: SparseRows, weight: Array) -> tuple[int, ColumnSums]:
    sums, absent = np.zeros((X.n_columns, 3)), np.zeros(X.n_columns)
    negative = np.zeros(X.n_columns, bool)
    found, largest = scans.sum_sparse(X.indptr, X.indices, X.values, weight, sums, absent, negative)
    probe = np.abs(X.values[:: len(X.values) // PROBE_SIZE + 1])
    probe = np.sort(probe[probe > 0])
    ratio = largest / float(probe[len(probe) // 2]) if len(probe) else 1.0
    return found, ColumnSums(
        origin=None,
        first=sums[:, 0],
        second=sums[:, 1],
        absent=absent,
        negative=negative,
        total_weight=weight.sum(),
        n_rows=len(X),
        n_stored=len(X.values),
        whole_numbers=found == scans.WHOLE,
        outlier_ratio=ratio,
    )
