"""The first pass over files that do not fit: a summary of each column, and a sample of rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path

import numpy as np
from scipy import sparse

from mcflearn._dask.pickled import LIBRARY_BYTES
from mcflearn._dask.runner import current_client, run_each
from mcflearn._dask.spilling import memory_limit
from mcflearn._io.files import InputError, Layout, ReadOptions, Source, Table, concatenate
from mcflearn._io.files.errors import MAX_CLASSES, command_wording, listed
from mcflearn._io.files.table import name_key
from mcflearn._types import Array, Matrix
from mcflearn.tables._columns.summary import Summary, summarize
from mcflearn.tables._columns.tags import has_lists

# Measured: learning a vocabulary takes up to this many times the memory of its sample.
SAMPLE_GROWTH = 64
MAX_SAMPLE_BYTES = 32 << 20
# What Python spends on a string beside its characters, and SciPy on a value while it is read.
BYTES_PER_CELL, BYTES_PER_VALUE = 56, 24
BATCH_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Scan:
    """What all the files hold together. Rows are numbered through them, in order."""

    paths: list[Path]
    n_rows: int
    summary: Summary
    labels: Counter[str]  # the target's cells, until there are too many for classes
    sample: Table
    sample_rows: Array
    last: Table  # the very last row
    largest: Matrix | None  # one row with the largest size of each svmlight feature
    has_lists: bool  # whether any row's target is a list of tags

    def without_last(self, target: str) -> "Scan":
        kept = np.flatnonzero(self.sample_rows < self.n_rows - 1)
        return replace(
            self,
            n_rows=self.n_rows - 1,
            labels=self.labels - _labels_of(self.last, target),
            sample=self.sample.take(kept),
            sample_rows=self.sample_rows[kept],
        )


@dataclass
class _FileScan:
    layout: Layout
    columns: set[str] = field(default_factory=set)  # by `name_key`
    summary: Summary = field(default_factory=lambda: Summary(0, {}))
    labels: Counter[str] = field(default_factory=Counter)
    sample: tuple[Table, Array] | None = None
    last: Table | None = None
    largest: Matrix | None = None
    has_lists: bool = False


def scan(source: Source, target: str) -> Scan:
    """Read each file once, on a worker if there is a cluster. Fills in the source's layouts."""
    if not source.repeatable:
        raise InputError("Training in parts reads its input twice. Save the data as a file.")
    on_cluster = current_client() is not None
    paths = [path.absolute() if on_cluster else path for path in source.paths if path]
    sizes = np.array([1 + path.stat().st_size for path in paths])
    budget = MAX_SAMPLE_BYTES
    if not on_cluster:
        budget = min(budget, (memory_limit() - LIBRARY_BYTES) // SAMPLE_GROWTH)
    files = run_each(
        partial(_scan_file, path, source.options, target, budget * (size / sizes.sum()), seed)
        for seed, (path, size) in enumerate(zip(paths, sizes, strict=True))
    )
    source.layouts = [file.layout for file in files]
    starts = np.cumsum([0, *(layout.rows for layout in source.layouts)])
    if not starts[-1]:
        raise InputError(f"{source.layouts[0].name} has no rows.")
    samples = [(f.sample, start) for f, start in zip(files, starts, strict=False) if f.sample]
    table = concatenate([rows for (rows, _), _ in samples])
    for file in files:
        absent = [name for name in table.columns if name_key(name) not in file.columns]
        if absent and file.layout.rows:
            file.layout.notes.append(f"no column {listed(absent)} (read as empty)")
    matrices = [file.largest for file in files if file.largest is not None]
    return Scan(
        paths,
        int(starts[-1]),
        reduce(Summary.merge, [file.summary for file in files]),
        sum((file.labels for file in files), Counter()),
        table,
        np.concatenate([start + numbers for (_, numbers), start in samples]),
        [file.last for file in files if file.last][-1],
        _largest(matrices) if matrices else None,
        any(file.has_lists for file in files),
    )


def row_bytes(table: Table) -> Array:
    sizes = np.zeros(len(table))
    for name in table.columns:
        sizes += np.fromiter(map(len, table.strings(name)), float, len(table)) + BYTES_PER_CELL
    return sizes if table.matrix is None else sizes + BYTES_PER_VALUE * np.diff(table.matrix.indptr)


def _scan_file(path: Path, options: ReadOptions, target: str, quota: float, seed: int) -> _FileScan:
    source, found = Source([path], options), _FileScan(Layout(str(path)))
    reservoir = _Reservoir(quota, np.random.default_rng(seed))
    with command_wording():
        for table in source.batches(BATCH_ROWS):
            found.columns.update(map(name_key, table.columns))
            found.summary = found.summary.merge(summarize(table))
            reservoir.offer(table)
            found.has_lists |= has_lists(table, target)
            if len(found.labels) <= 2 * MAX_CLASSES:
                found.labels.update(_labels_of(table, target))
            if len(table):
                found.last = table.take(np.array([len(table) - 1]))
            if table.matrix is not None:
                found.largest = _largest(
                    [m for m in (found.largest, table.matrix) if m is not None]
                )
    return replace(found, layout=source.layouts[0], sample=reservoir.trimmed())


def _labels_of(table: Table, target: str) -> Counter[str]:
    return Counter(table.strings(target) if table.find(target) else ())


class _Reservoir:
    """Gives each row a random ticket, and keeps those with the lowest that fit in the quota."""

    def __init__(self, quota: float, rng: np.random.Generator) -> None:
        self._quota, self._rng, self._cutoff = quota, rng, 1.0
        # Rows, with their numbers, their tickets and their bytes.
        self._parts: list[tuple[Table, Array, Array, Array]] = []
        self._n_offered = 0
        self._only_values: dict[str, str | None] = {}  # None once a column has shown two

    def offer(self, table: Table) -> None:
        tickets = self._rng.random(len(table))
        # A column that is nearly constant must not pass for a constant one.
        tickets[list(self._first_changes(table))] = 0
        chosen = np.flatnonzero(tickets < self._cutoff)
        if len(chosen) or not self._parts:
            taken = table.take(chosen)
            self._parts.append((taken, self._n_offered + chosen, tickets[chosen], row_bytes(taken)))
        self._n_offered += len(table)
        if sum(sizes.sum() for *_, sizes in self._parts) > 1.5 * self._quota:
            self.trimmed()

    def trimmed(self) -> tuple[Table, Array] | None:
        """The sample, and its rows' numbers."""
        if not self._parts:
            return None
        tables, *rest = zip(*self._parts, strict=True)
        rows, tickets, sizes = map(np.concatenate, rest)
        order = np.argsort(tickets, kind="stable")
        count = max(2, int(np.searchsorted(sizes[order].cumsum(), self._quota)))
        if count < len(order):
            self._cutoff = tickets[order[count]]
        kept = np.sort(order[:count])
        self._parts = [(concatenate(tables).take(kept), rows[kept], tickets[kept], sizes[kept])]
        return self._parts[0][:2]

    def _first_changes(self, table: Table) -> Iterator[int]:
        for name in table.columns if len(table) else ():
            cells = table.strings(name)
            if name not in self._only_values:
                self._only_values[name] = cells[0]
                yield 0
            if (only := self._only_values[name]) is not None and cells.count(only) < len(cells):
                self._only_values[name] = None
                yield next(row for row, cell in enumerate(cells) if cell != only)


def _largest(matrices: Sequence[Matrix]) -> Matrix:
    features, places = np.unique(np.concatenate([m.indices for m in matrices]), return_inverse=True)
    largest = np.zeros(len(features))
    np.fmax.at(largest, places, np.abs(np.concatenate([m.data for m in matrices])))
    width = max(matrix.shape[1] for matrix in matrices)
    return sparse.csr_matrix((largest, features, [0, len(features)]), shape=(1, width))
