"""The rows that an even sample would miss, although they change what is learned from a column.

They hold each number's least and greatest value, and the rare categories.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from mcflearn._io.files import Table
from mcflearn._types import Array

# A category that is seen only once gets no feature, so each needs two rows.
ROWS_PER_CATEGORY = 2
# Rows are noted for this many of a column's categories, which keeps the notes to a few megabytes.
MOST_CATEGORIES = 50_000


@dataclass(frozen=True, eq=False)
class EdgeRows:
    least: Array  # (2 * n_numbers,) each number's least value, and then that of its negative
    rows: Array  # where those are
    categories: dict[str, dict[str, list[int]]]  # from a column and a cell to its first rows

    @classmethod
    def of(cls, rows: Array, numbers: Array, categories: Mapping[str, list[str]]) -> "EdgeRows":
        """Of one batch. ``numbers`` is (n_numbers, n_rows), with NaN for empty cells."""
        signed = np.vstack([numbers, -numbers])
        signed[np.isnan(signed)] = np.inf
        found: dict[str, dict[str, list[int]]] = {name: {} for name in categories}
        for name, cells in categories.items():
            for row, cell in zip(rows.tolist(), cells, strict=True):
                if len(first := found[name].setdefault(cell, [])) < ROWS_PER_CATEGORY:
                    first.append(row)
        return cls(signed.min(axis=1), rows[signed.argmin(axis=1)], found)

    def merge(self, later: "EdgeRows") -> "EdgeRows":
        """This object's own categories are added to, which saves copying them for each batch."""
        for name, known in self.categories.items():
            for cell, first in later.categories[name].items():
                if cell in known or len(known) < MOST_CATEGORIES:
                    known[cell] = (known.get(cell, []) + first)[:ROWS_PER_CATEGORY]
        rows = np.where(later.least < self.least, later.rows, self.rows)
        return EdgeRows(np.minimum(self.least, later.least), rows, self.categories)

    def missing_from(self, sample: Table) -> Array:
        """The rows to add to a sample. They no more than double it."""
        wanted = dict.fromkeys(self.rows.tolist())
        for name, known in self.categories.items():
            counts = Counter(sample.strings(name))
            rare = (rows for cell, rows in known.items() if counts[cell] < len(rows))
            wanted |= dict.fromkeys(row for rows in rare for row in rows)
        return np.array(list(islice(wanted, len(sample))), dtype=np.int64)
