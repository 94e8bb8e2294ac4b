"""Rows rewritten so that K is evaluated once for each distinct (label, feature, value).

Counts have about a tenth as many of those as non-zeros. A row then lists places in its label's
table, and its exponent A is the sum of the table's K at those places.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from mcflearn._core.linalg.kernels import scans
from mcflearn._core.linalg.matrices import SparseRows
from mcflearn._core.linalg.panels import aligned_array, column_sums, read_only
from mcflearn._core.linalg.rows import Rows
from mcflearn._core.objectives.base import row_weights
from mcflearn._types import Array

# Continuous values never repeat. Starting a new table at this size bounds the temporaries.
TABLE_VALUES = 1 << 20
# The hash table of pairs stays within a core's own cache.
MOST_SLOTS = 1 << 17
# From this length on, a mispredicted end of a row's loop costs little.
SHORT_ROW = 128


@dataclass(frozen=True)
class LabelTable:
    """Entries are the stored pairs, then the intercept, then the zeros that the noise changes.

    Every row takes the intercept and all the zeros, so a stored pair stands for its difference
    from its column's zero.
    """

    label: int
    places: SparseRows
    features: Array  # each entry's row in the weights
    amounts: Array  # (n_entries, 1)
    weight: Array | None
    position: Array

    @property
    def intercept(self) -> int:
        return self.places.n_columns

    @property
    def zeros(self) -> slice | None:
        return slice(self.intercept + 1, None) if len(self.features) > self.intercept + 1 else None

    @cached_property
    def own_zeros(self) -> tuple[Array | slice, Array]:
        """The stored pairs whose column has its zero in the table, and that zero's entry."""
        stored, noisy = self.features[: self.intercept], self.features[self.zeros]
        entry = np.zeros(self.features[self.intercept], np.intp)
        entry[noisy] = np.arange(self.intercept + 1, len(self.features))
        zeros = entry.take(stored)
        pairs = slice(self.intercept) if zeros.all() else np.flatnonzero(zeros)
        return pairs, zeros[pairs]

    def row_sums(self, places: SparseRows, entries: Array) -> Array:
        sums = places.times(entries[: self.intercept + 1])
        return sums if self.zeros is None else sums + column_sums(entries[self.zeros])

    def entry_sums(self, places: SparseRows, rows: Array) -> Array:
        """The transpose of ``row_sums``."""
        sums = aligned_array(len(self.features), rows.shape[1], rows.dtype)
        places.add_transpose_times(rows, sums[: self.intercept + 1])
        sums[self.intercept + 1 :] = sums[self.intercept]
        return sums


def label_tables(
    rows: Rows, linear: Array | None, noisy_zeros: Array, width: int, dtype: DTypeLike
) -> list[LabelTable]:
    """``linear`` marks the columns whose K is a straight line in x, which need one entry each."""
    X = rows.X.as_sparse()
    # Short rows in order of length let the processor predict where each one's loop ends.
    keys = rows.target * SHORT_ROW + np.minimum(np.diff(X.indptr), SHORT_ROW - 1)
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(rows.target[order])) + 1)
    extra = np.append(X.n_columns, noisy_zeros).astype(np.uint32)
    return [
        LabelTable(
            int(rows.target[members[0]]),
            places,
            np.concatenate([features, extra]),
            read_only(np.concatenate([amounts, np.zeros(len(extra), dtype)])[:, None]),
            row_weights(rows.weight[members], dtype),
            rows.position[members],
        )
        for group in groups
        for members, places, features, amounts in _tabulate(X, group, linear, width, dtype)
    ]


def _tabulate(
    X: SparseRows, rows: Array, linear: Array | None, width: int, dtype: DTypeLike
) -> Iterator[tuple[Array, SparseRows, Array, Array]]:
    n_columns = X.n_columns
    indptr = np.concatenate([[0], np.cumsum(X.indptr[rows + 1] - X.indptr[rows])])
    n_stored = int(indptr[-1])
    positions = np.empty(n_stored, np.uint32)
    multipliers = None if linear is None else np.empty(n_stored, dtype)
    # Stored zeros can make a rearranged row longer than it has columns.
    longest = int(np.diff(indptr).max())
    room = min(max(TABLE_VALUES // width, 2 * n_columns, longest), n_stored)
    slots = np.zeros(1 << min(room // 4, MOST_SLOTS).bit_length(), np.uint32)
    waiting = np.empty(longest, np.uint32)
    features, amounts = (np.empty(n_columns + room + 1, kind) for kind in (np.uint32, dtype))
    features[:n_columns] = np.arange(n_columns, dtype=np.uint32)
    done = 0
    while done < len(rows):
        rest = slice(indptr[done], None)
        amounts[:n_columns] = 0
        n_rows, n_entries = scans.tabulate(
            X.indptr,
            X.indices,
            X.values,
            rows[done:],
            linear,
            n_columns,
            waiting,
            slots,
            positions[rest],
            None if multipliers is None else multipliers[rest],
            features,
            amounts,
        )
        places = SparseRows.of(indptr[done : done + n_rows + 1], positions, multipliers, n_entries)
        used = np.concatenate([amounts[:n_columns] != 0, np.ones(n_entries - n_columns, bool)])
        kept = np.flatnonzero(used)
        places = places.renumbered(np.cumsum(used, dtype=np.uint32) - 1, len(kept))
        yield rows[done : done + n_rows], places, features[kept], amounts[kept]
        done += n_rows
