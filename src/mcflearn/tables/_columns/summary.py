"""What whole columns hold, in bounded memory, gathered over any number of batches.

A column's summary keeps the distinct cells with the smallest hashes, each with its exact count: a
"k minimum values" sketch. That is every distinct cell of most columns and an even sample of the
others', and it is the same however the rows were split into batches.
"""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat

import numpy as np

from mcflearn._io.files.table import Cells, Table, cell_text, join_cells, name_key, take_cells
from mcflearn._types import Array
from mcflearn.tables._columns.cells import MISSING

# The number of distinct cells is estimated to within 1 / sqrt(kept): 1%, or 3% in wide tables.
_MOST_KEPT, _FEWEST_KEPT, _KEPT_IN_ALL = 12_000, 1000, 1_000_000
_HEAD = 200  # characters kept of a cell
_GAPS = {spelling for gap in MISSING for spelling in (gap, gap.upper(), gap.title())} | {"NaN"}


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """Distinct cells that are not empty, in the order of their hashes, which is as good as random.

    ``filled`` counts all the column's rows that are not empty.
    """

    cells: Cells
    counts: Array
    hashes: Array
    filled: int
    limit: int

    @property
    def complete(self) -> bool:
        """Whether every distinct cell is here."""
        return int(self.counts.sum()) == self.filled

    @property
    def distinct(self) -> float:
        """The number of distinct cells: exact if `complete` or if none repeats."""
        if self.complete:
            return len(self.cells)
        estimate = min(self.filled, (len(self.cells) - 1) * 2.0**64 / float(self.hashes[-1]))
        # A few frequent cells, which the sample would miss, show only in the estimate.
        return self.filled if self.counts.max() == 1 and estimate > 0.9 * self.filled else estimate

    def merge(self, other: "ColumnSummary") -> "ColumnSummary":
        both = np.concatenate([self.hashes, other.hashes])
        hashes, first, places = np.unique(both, return_index=True, return_inverse=True)
        counts = np.bincount(places, np.concatenate([self.counts, other.counts])).astype(np.int64)
        limit = min(self.limit, other.limit)
        cells = take_cells(join_cells([self.cells, other.cells]), first[:limit])
        return ColumnSummary(
            cells, counts[:limit], hashes[:limit], self.filled + other.filled, limit
        )


@dataclass(frozen=True, eq=False)
class Summary:
    """A table's number of rows, and a summary of each column. Make one with `summarize`."""

    rows: int
    columns: dict[str, ColumnSummary]

    @cached_property
    def _names_by_key(self) -> dict[str, str]:
        return {name_key(name): name for name in self.columns}

    def __getitem__(self, name: str) -> ColumnSummary:
        """A column by any spelling of its name. One that no batch had is empty."""
        found = name if name in self.columns else self._names_by_key.get(name_key(name))
        return summarize_column([]) if found is None else self.columns[found]

    def merge(self, other: "Summary") -> "Summary":
        """The summary of these rows and the other's together."""
        columns = dict(self.columns)
        for name, column in other.columns.items():
            known = name if name in columns else self._names_by_key.get(name_key(name))
            if known is None or (known != name and known in other.columns):
                columns[name] = column
            else:
                columns[known] = columns[known].merge(column)
        return Summary(self.rows + other.rows, columns)


def summarize(table: Table) -> Summary:
    """Summarize a table, or one batch of it.

    Examples
    --------
    >>> from mcflearn._io.files import as_table
    >>> batches = as_table({"town": ["Oslo", ""]}), as_table({"town": ["Rome", "Oslo"]})
    >>> town = summarize(batches[0]).merge(summarize(batches[1]))["town"]
    >>> town.filled, town.distinct
    (3, 2)
    """
    limit = min(_MOST_KEPT, max(_FEWEST_KEPT, _KEPT_IN_ALL // max(1, len(table.columns))))
    columns = {name: summarize_column(cells, limit) for name, cells in table.columns.items()}
    return Summary(len(table), columns)


def summarize_column(cells: Cells, limit: int = _MOST_KEPT) -> ColumnSummary:
    if isinstance(cells, list) or cells.dtype == object:
        return _summarize_objects(cells, limit)
    values, counts = np.unique(cells[cells == cells], return_counts=True)
    # Equal numbers get equal hashes, whether a batch holds them as integers or as floats.
    if values.dtype.kind in "mM" or (values.dtype.kind != "f" and values.max(initial=0) > 2**53):
        bits = values.astype(np.int64)
    else:
        bits = values.astype(float).view(np.int64)
    hashes = _mix(bits.view(np.uint64))
    kept = _smallest(hashes, limit)
    return ColumnSummary(values[kept], counts[kept], hashes[kept], int(counts.sum()), limit)


def _summarize_objects(cells: Cells, limit: int) -> ColumnSummary:
    texts = cells if isinstance(cells, list) else list(map(cell_text, cells))
    counter = Counter(texts)
    for gap in _GAPS:
        counter.pop(gap, None)
    distinct = list(counter)
    # CRC-32 alone decides which are kept. Adler-32 then parts those that it cannot tell apart.
    hashes = _mix(_checksums(zlib.crc32, distinct)) >> np.uint64(32) << np.uint64(32)
    near = _smallest(hashes, limit + 10)
    chosen = [distinct[place] for place in near.tolist()]
    hashes = hashes[near] | _checksums(zlib.adler32, chosen)
    order = _smallest(hashes, limit)
    chosen = [chosen[place] for place in order.tolist()]
    kept: Cells = [cell[:_HEAD] for cell in chosen]
    if not isinstance(cells, list):
        stored = dict(zip(texts, cells, strict=True))
        kept = np.fromiter(map(stored.__getitem__, chosen), object, len(chosen))
    counts = np.array([counter[cell] for cell in chosen], np.int64)
    return ColumnSummary(kept, counts, hashes[order], counter.total(), limit)


def _checksums(checksum: Callable[[bytes], int], texts: Sequence[str]) -> Array:
    """Unlike `hash`, these are the same in every process."""
    encoded = map(str.encode, texts, repeat("utf-8"), repeat("surrogatepass"))
    return np.fromiter(map(checksum, encoded), np.uint64, len(texts))


def _mix(bits: Array) -> Array:
    """The finaliser of SplitMix64, which spreads any set of integers evenly."""
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


def _smallest(hashes: Array, count: int) -> Array:
    places = hashes.argpartition(count)[:count] if len(hashes) > count else np.arange(len(hashes))
    return places[hashes[places].argsort()]
