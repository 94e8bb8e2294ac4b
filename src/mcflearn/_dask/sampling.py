"""The first pass over files that do not fit: every label, and an evenly spread sample of rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import dask
import numpy as np
from scipy import sparse

from mcflearn._dask.parcels import LIBRARY_BYTES
from mcflearn._dask.runner import check_workers, current_client
from mcflearn._dask.shelf import memory_limit
from mcflearn._io.files import InputError, Layout, ReadOptions, Source, Table, concatenate
from mcflearn._io.files.errors import MAX_CLASSES, check_classes, counted, listed, shown
from mcflearn._io.files.table import name_key
from mcflearn._types import Array, Matrix
from mcflearn.tables._columns import read_target
from mcflearn.tables._columns.cells import MISSING_NUMBER
from mcflearn.tables._columns.target import classes_of
from mcflearn.tables._examples import Examples, label_rows

# Learning a vocabulary takes up to this many times the memory of its sample.
SAMPLE_GROWTH = 64
MAX_SAMPLE_BYTES = 32 << 20
# What Python spends on a string beside its characters.
BYTES_PER_CELL = 56
BATCH_ROWS = 2000


@dataclass
class FileSurvey:
    path: Path
    layout: Layout
    columns: set[str] = field(default_factory=set)  # by `name_key`
    sample: Table | None = None
    labels: Counter[str] = field(default_factory=Counter)  # until there are too many for classes
    n_numbers: int = 0  # the rows that have a label, if it is a number
    largest: Matrix | None = None  # one row with the largest size of each svmlight feature


@dataclass(frozen=True, eq=False)
class Survey:
    """``examples`` is a sample. The other fields speak of all the rows."""

    files: list[FileSurvey]
    options: ReadOptions
    examples: Examples
    n_rows: int  # that have a label
    class_counts: dict[str, int]  # sorted by class; empty for a number
    class_numbers: dict[str, int]  # from a label as typed to its place among the classes
    decimal: str  # of a target that is a number


def survey_files(
    source: Source, target: str | None, task: str | None, roles: Mapping[str, str]
) -> Survey:
    files = scan(source, target or "label")
    table = joined_sample(files)
    found = read_target(table, target, task)
    notes: list[str] = []
    counts: dict[str, int] = {}
    numbers: dict[str, int] = {}
    if found.task == "class":
        counts, numbers = _classes(files, table, found.name, notes)
        places = np.array([numbers.get(cell, -1) for cell in table.strings(found.name)])
        rows, n_rows, decimal = np.flatnonzero(places >= 0), sum(counts.values()), ""
        y = np.array(list(counts), dtype=object)[places[rows]]
    else:
        rows, y, n_rows = found.rows, found.values, sum(file.n_numbers for file in files)
        decimal = found.format.decimal if found.format else ""
    if unlabelled := sum(file.layout.rows for file in files) - n_rows:
        notes.append(f"{counted(unlabelled, 'row')} with no label left out.")
    examples = label_rows(table.take(rows), y, found.task, roles, found.name, tuple(notes))
    return Survey(files, source.options, examples, n_rows, counts, numbers, decimal)


def scan(source: Source, target: str) -> list[FileSurvey]:
    """Read each file once, on a worker if there is a cluster. Fills in the source's layouts."""
    if not source.repeatable:
        raise InputError("Training in parts reads its input twice. Save the data as a file.")
    paths, client = [path for path in source.paths if path], current_client()
    if client is not None:
        check_workers(client)
        paths = [path.absolute() for path in paths]
    sizes = np.array([1 + path.stat().st_size for path in paths])
    quotas = _sample_budget() * (sizes / sizes.sum())
    jobs = [
        dask.delayed(_scan_file, traverse=False)(path, source.options, target, quota, seed)
        for seed, (path, quota) in enumerate(zip(paths, quotas, strict=True))
    ]
    # Parsing holds the interpreter's lock, so threads would only add their batches to the memory.
    files = list(dask.compute(*jobs, scheduler=client or "synchronous"))
    source.layouts = [file.layout for file in files]
    return files


def joined_sample(files: Sequence[FileSurvey]) -> Table:
    if not (samples := [file.sample for file in files if file.sample is not None]):
        raise InputError(f"{files[0].layout.name} has no rows.")
    table = concatenate(samples)
    for file in files:
        absent = [name for name in table.columns if name_key(name) not in file.columns]
        if absent and file.layout.rows:
            file.layout.notes.append(f"no column {listed(absent)} (read as empty)")
    return table


def with_every_feature(table: Table, files: Sequence[FileSurvey]) -> Table:
    """Add a row to an svmlight sample, so that features too rare to be drawn are kept."""
    if table.matrix is None:
        return table
    largest = _largest([file.largest for file in files if file.largest is not None])
    return concatenate([table, replace(table.take(np.arange(1)), matrix=largest)])


def _sample_budget() -> int:
    if current_client() is not None:
        return MAX_SAMPLE_BYTES
    return min(MAX_SAMPLE_BYTES, (memory_limit() - LIBRARY_BYTES) // SAMPLE_GROWTH)


def row_bytes(table: Table) -> Array:
    sizes = np.zeros(len(table))
    for name in table.columns:
        sizes += np.fromiter(map(len, table.strings(name)), float, len(table)) + BYTES_PER_CELL
    return sizes if table.matrix is None else sizes + 24 * np.diff(table.matrix.indptr)


def _scan_file(
    path: Path, options: ReadOptions, target: str, quota: float, seed: int
) -> FileSurvey:
    source, found = Source([path], options), FileSurvey(path, Layout(str(path)))
    reservoir = _Reservoir(quota, np.random.default_rng(seed))
    for table in source.batches(BATCH_ROWS):
        found.columns.update(map(name_key, table.columns))
        reservoir.offer(table)
        labels = Counter(table.strings(target) if table.find(target) else ())
        found.n_numbers += sum(n for c, n in labels.items() if name_key(c) not in MISSING_NUMBER)
        if len(found.labels) <= 2 * MAX_CLASSES:
            found.labels += labels
        if table.matrix is not None:
            found.largest = _largest([m for m in (found.largest, table.matrix) if m is not None])
    return replace(found, layout=source.layouts[0], sample=reservoir.trimmed())


class _Reservoir:
    """Gives each row a random ticket, and keeps those with the lowest that fit in the quota."""

    def __init__(self, quota: float, rng: np.random.Generator) -> None:
        self._quota, self._rng, self._cutoff = quota, rng, 1.0
        self._parts: list[tuple[Table, Array, Array]] = []  # rows, their tickets, their bytes
        self._only_values: dict[str, str | None] = {}  # None once a column has shown two

    def offer(self, table: Table) -> None:
        tickets = self._rng.random(len(table))
        # A column that is nearly constant must not pass for a constant one.
        tickets[list(self._first_changes(table))] = 0
        chosen = np.flatnonzero(tickets < self._cutoff)
        if len(chosen) or not self._parts:
            table = table.take(chosen)
            self._parts.append((table, tickets[chosen], row_bytes(table)))
        if sum(sizes.sum() for _, _, sizes in self._parts) > 1.5 * self._quota:
            self.trimmed()

    def trimmed(self) -> Table | None:
        if not self._parts:
            return None
        tables, *rest = zip(*self._parts, strict=True)
        tickets, sizes = map(np.concatenate, rest)
        order = np.argsort(tickets, kind="stable")
        count = max(2, int(np.searchsorted(sizes[order].cumsum(), self._quota)))
        if count < len(order):
            self._cutoff = tickets[order[count]]
        kept = np.sort(order[:count])
        self._parts = [(concatenate(tables).take(kept), tickets[kept], sizes[kept])]
        return self._parts[0][0]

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


def _classes(
    files: Sequence[FileSurvey], sample: Table, name: str, notes: list[str]
) -> tuple[dict[str, int], dict[str, int]]:
    typed: Counter[str] = Counter()
    for file in files:
        typed.update(file.labels)
    if len(typed) > 2 * MAX_CLASSES:
        raise InputError(
            f"{sample.name}: column {shown(name)} has more than {MAX_CLASSES:,} classes, which is "
            "the limit. Check --target, or use --task number."
        )
    check_classes(len(typed), typed.total(), f"{sample.name}: column {shown(name)}")
    classes = classes_of(typed, name, (), notes)
    counts = dict.fromkeys(sorted(set(classes.values()) - {""}), 0)
    places = {label: place for place, label in enumerate(counts)}
    numbers = {cell: places[label] for cell, label in classes.items() if label}
    for cell in numbers:
        counts[classes[cell]] += typed[cell]
    return counts, numbers
