"""The table learner's rows, from files that do not fit in memory.

The first pass (`scan`) settles the target and the roles, by the code that a table in memory goes
through. The second stores the labelled rows on Dask, where each set of features is made from them.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np

from mcflearn._core.fitting.data import RowSource
from mcflearn._core.linalg.workers import count_threads
from mcflearn._dask.batches import FileReader, StoredBatches
from mcflearn._dask.data import load_rows
from mcflearn._dask.runner import Runner
from mcflearn._dask.spilling import memory_limit
from mcflearn._io.files import InputError, ReadOptions, Source, Table, concatenate
from mcflearn._io.files.errors import command_wording, counted
from mcflearn._types import Array, Matrix
from mcflearn._utils.tags.format import TagFormat
from mcflearn._utils.tags.inputs import tag_matrix
from mcflearn.linear_model._features import FeatureMap
from mcflearn.tables._columns.formats import ColumnFormat
from mcflearn.tables._columns.roles import Roles
from mcflearn.tables._columns.summary import Summary, summarize
from mcflearn.tables._columns.tags import describe_joined, numbered, tag_order, typed_tags
from mcflearn.tables._columns.target import Target, classes_of, is_totals_row, read_target, tags_of
from mcflearn.tables._designs import text_features
from mcflearn.tables._examples import Examples, label_rows, read_examples, tag_rows
from mcflearn.tables._files.edges import EdgeRows
from mcflearn.tables._files.scan import Scan, row_bytes, scan
from mcflearn.tables._settings import Settings
from mcflearn.tables._source import TableSource

# Measured on text: the solver's tables, the blocks' sums and a search's models take 150 bytes for
# each feature and output. They may have a third of the memory.
BYTES_PER_WEIGHT = 3 * 150
# A vocabulary from fewer texts than this is not worth having.
FEWEST_TEXTS = 2000
BATCH_BYTES = 1 << 20
# A column whose cells are this long on average may turn out to be a text.
SHORTEST_TEXT = 12
# A character starts up to five n-grams of 8 bytes each, and another cell makes some 20 features.
FEATURE_BYTES_PER_CHARACTER, FEATURE_BYTES_PER_CELL = 40, 160

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Batch:
    """Labelled rows. ``rows`` numbers them among all the files' rows, unlabelled ones included."""

    table: Table
    y: Array  # class numbers, numbers, or tuples of tags as they are spelled
    rows: Array

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def joined(cls, parts: Sequence["Batch"]) -> "Batch":
        y, rows = (np.concatenate([getattr(p, name) for p in parts]) for name in ("y", "rows"))
        return cls(concatenate([part.table for part in parts]), y, rows)

    def take(self, places: Array) -> "Batch":
        return Batch(self.table.take(places), self.y[places], self.rows[places])


@dataclass(frozen=True, eq=False)
class FileSource(TableSource):
    """Its ``sample`` is evenly spread, but for a few `EdgeRows`."""

    batches: StoredBatches[Batch] = field(kw_only=True)
    # From a tag as it is spelled to its position.
    tag_places: Mapping[str, int] = field(default_factory=dict)

    in_memory: ClassVar[bool] = False

    def data(self, features: FeatureMap, settings: Settings, encoded: Matrix = None) -> RowSource:
        example = features.encode(self.sample.table.take(np.arange(1))).matrix
        n_outputs = count_outputs(len(self.class_counts))
        if (needed := BYTES_PER_WEIGHT * example.shape[1] * n_outputs) > memory_limit():
            raise InputError(
                f"The weights of {counted(example.shape[1], 'feature')} and "
                f"{counted(n_outputs, 'output')} need a memory limit of {needed / 1e9:.1f}GB."
            )
        X = self.batches.array(partial(_encode, features), example)
        if (tags := self.sample.tags) is not None:
            read = partial(_tag_matrix, self.tag_places, len(tags))
            y = self.batches.array(read, tag_matrix([()], len(tags)))
            data = load_rows(X, y, self.weight, True, settings.class_weight, settings.n_jobs)
            return replace(data, classes=tags, tag_format=TagFormat())
        classes = np.array(list(self.class_counts), dtype=object) if self.class_counts else None
        y = self.batches.array(partial(_labels, classes), self.sample.y)
        for_classes = classes is not None
        return load_rows(X, y, self.weight, for_classes, settings.class_weight, settings.n_jobs)

    def map(self, function: Callable[[Table], T]) -> list[T]:
        return self.batches.map(partial(_on_table, function))


def read_files(
    files: Source,
    target: str | None,
    task: str | None,
    roles: Mapping[str, str],
    n_jobs: int | None,
    tag_format: TagFormat | None = None,
) -> TableSource:
    """Files that turn out to fit in the sample give a source in memory, and so memory's model."""
    found = scan(files, target or "label")
    if len(found.sample) == found.n_rows:
        examples = read_examples(found.sample, target, task, roles, tag_format)
        if len(_affordable_rows(examples)) == len(examples.y):
            return TableSource.of(examples)

    notes = []
    if is_totals_row(found.last, Source(files.paths, files.options).batches):
        notes.append(f"{found.last.where(0)}: a row of totals is left out.")
        found = found.without_last(target or "label")
    task = task or ("tags" if found.has_lists else None)
    settled = read_target(found.sample, target, task, summary=found.summary, format=tag_format)
    labels = _Labels.of(settled, found.labels, notes)
    batches = _store(files, found, labels, n_jobs)
    labels = labels.with_tags(batches, notes)
    n_rows, summary = sum(batches.lengths), found.summary
    if n_rows < found.n_rows:
        notes.append(f"{counted(found.n_rows - n_rows, 'row')} with no label left out.")
    if n_rows < summary.rows:
        summary = batches.reduce(partial(_on_table, summarize), Summary.merge)

    def examples_of(batch: Batch) -> Examples:
        y = labels.values(batch.y)
        if isinstance(form := settled.format, TagFormat):
            tags = np.array(list(labels.counts), dtype=object)
            return tag_rows(batch.table, y, tags, form, roles, settled.name, (*notes,), summary)
        return label_rows(batch.table, y, settled.task, roles, settled.name, (*notes,), summary)

    even = labels.read(found.sample, found.sample_rows)
    found_roles = examples_of(even).roles
    edges = batches.reduce(partial(_edge_rows, found_roles), EdgeRows.merge)
    sample = _fetch(batches, np.union1d(even.rows, edges.missing_from(even.table)))
    examples = replace(examples_of(sample), roles=found_roles, target_format=settled.format)
    sample = sample.take(_affordable_rows(examples))
    if found.largest is not None:
        # One made-up row holds every svmlight feature, so that those too rare to be drawn are kept.
        first = sample.take(np.arange(1))
        sample = Batch.joined(
            [sample, replace(first, table=replace(first.table, matrix=found.largest))]
        )
    examples = replace(examples, table=sample.table, y=labels.values(sample.y))
    return FileSource(
        examples, sample.rows, n_rows, labels.counts, batches=batches, tag_places=labels.numbers
    )


@dataclass(frozen=True, eq=False)
class _Labels:
    """Reads the target of any batch as it was settled for all the rows."""

    name: str
    format: ColumnFormat | TagFormat | None  # of a number or tags
    counts: dict[object, int]  # each class's rows, in order
    numbers: dict[str, int]  # from a label as typed to its class's number

    @classmethod
    def of(cls, target: Target, typed: Counter[str], notes: list[str]) -> "_Labels":
        if target.task != "class":
            return cls(target.name, target.format, {}, {})
        notes += filter(None, [describe_joined(typed)])
        classes = classes_of(typed, target.name, (), notes)
        counts: Counter[str] = Counter()
        for cell, label in classes.items():
            counts[label] += typed[cell]
        places = {label: place for place, label in enumerate(sorted(set(counts) - {""}))}
        numbers = {cell: places[label] for cell, label in classes.items() if label}
        return cls(target.name, None, {label: counts[label] for label in places}, numbers)

    def with_tags(self, batches: StoredBatches[Batch], notes: list[str]) -> "_Labels":
        """Tags are counted once they are stored: the scan has seen only their combinations."""
        if not isinstance(self.format, TagFormat):
            return self
        typed = batches.reduce(_count_tags, lambda first, second: first + second)
        read = tags_of(typed, self.name, (), self.format, notes)
        counts: dict[object, int] = dict.fromkeys(tag_order(read.values(), self.format), 0)
        places = {tag: place for place, tag in enumerate(counts)}
        numbers = {spelling: places[tag] for spelling, tag in read.items() if tag}
        for spelling in numbers:
            counts[read[spelling]] += typed[spelling]
        return replace(self, counts=counts, numbers=numbers)

    def read(self, table: Table, rows: Array) -> Batch:
        if isinstance(self.format, TagFormat):
            return Batch(table, typed_tags(table, self.name, self.format), rows)
        if self.format is None:
            y = np.array([self.numbers.get(cell, -1) for cell in table.strings(self.name)])
            kept = np.flatnonzero(y >= 0)
            y = y[kept]
        else:
            target = read_target(table, self.name, "number", format=self.format)
            kept, y = target.rows, target.values
        return Batch(table if len(kept) == len(table) else table.take(kept), y, rows[kept])

    def values(self, y: Array) -> Array:
        if isinstance(self.format, TagFormat):
            return numbered(y, self.numbers)
        return y if self.format else np.array(list(self.counts), dtype=object)[y]


def _store(files: Source, found: Scan, labels: _Labels, n_jobs: int | None) -> StoredBatches[Batch]:
    table = found.sample
    lengths = [sum(map(len, table.strings(name))) / len(table) for name in table.columns]
    characters = sum(length for length in lengths if length >= SHORTEST_TEXT)
    size = max(
        row_bytes(table).mean(),
        FEATURE_BYTES_PER_CHARACTER * characters + FEATURE_BYTES_PER_CELL * len(table.columns),
    )
    read = partial(_read, files.options, math.ceil(BATCH_BYTES / size), [*table.columns], labels)
    readers, first = [], 0
    for path, layout in zip(found.paths, files.layouts, strict=True):
        n_rows = min(layout.rows, found.n_rows - first)
        readers.append(FileReader(layout.name, n_rows, partial(read, path, first, n_rows)))
        first += n_rows
    return StoredBatches.read(readers, size, Runner(count_threads(n_jobs)))


def _read(
    options: ReadOptions,
    batch_rows: int,
    columns: Sequence[str],
    labels: _Labels,
    path: Path,
    first_row: int,
    n_rows: int,
    start: int,
    stop: int,
) -> Iterator[Batch]:
    """The labelled rows among ``start`` to ``stop`` of a file, with all the files' columns."""
    done, stop = 0, min(stop, n_rows)
    with command_wording():
        for table in Source([path], options).batches(batch_rows):
            places = np.arange(max(start - done, 0), min(stop - done, len(table)))
            rows, done = first_row + done + places, done + len(table)
            if len(places):
                table = table if len(places) == len(table) else table.take(places)
                empty = {name: [""] * len(table) for name in columns if not table.find(name)}
                if batch := labels.read(replace(table, columns=table.columns | empty), rows):
                    yield batch
            if done >= stop:
                return


def _fetch(batches: StoredBatches[Batch], wanted: Array) -> Batch:
    """Some of the stored rows, now numbered among the labelled rows alone."""
    parts, start = [], 0
    for length, part in batches.map(partial(_pick, wanted)):
        parts.append(replace(part, rows=start + part.rows))
        start += length
    return Batch.joined([part for part in parts if part])


def _affordable_rows(examples: Examples) -> Array:
    """The rows, thinned until the weights of their texts' n-grams fit in the memory."""
    n_outputs = count_outputs(examples.n_labels)
    texts, rows = examples.roles.of("text"), np.arange(len(examples.y))
    while texts and len(rows) >= 2 * FEWEST_TEXTS:
        table = examples.table.take(rows)
        n_features = sum(text_features(table, name)[0].n_features for name in texts)
        if n_features <= most_features(n_outputs):
            break
        rows = rows[::2]
    return rows


def most_features(n_outputs: int) -> int:
    """How many n-grams' weights fit in the memory, with a tenth left for other features."""
    return max(1, int(0.9 * memory_limit() / BYTES_PER_WEIGHT / n_outputs))


def count_outputs(n_classes: int) -> int:
    return n_classes if n_classes > 2 else 1


def _edge_rows(roles: Roles, batch: Batch) -> EdgeRows:
    table = batch.table
    y = list(map(len, batch.y)) if batch.y.dtype == object else batch.y
    numbers = [y, *(form.read(table, name).values for name, form in roles.formats.items())]
    categories = {name: table.strings(name) for name in roles.of("category", "code")}
    return EdgeRows.of(batch.rows, np.array(numbers, dtype=float), categories)


def _pick(wanted: Array, batch: Batch) -> tuple[int, Batch]:
    """The batch's length, and the wanted rows, numbered within it."""
    places = np.flatnonzero(wanted.take(wanted.searchsorted(batch.rows), mode="clip") == batch.rows)
    return len(batch), replace(batch.take(places), rows=places)


def _encode(features: FeatureMap, batch: Batch) -> Matrix:
    with command_wording():
        return features.encode(batch.table).matrix


def _labels(classes: Array | None, batch: Batch) -> Array:
    return batch.y if classes is None else classes[batch.y]


def _count_tags(batch: Batch) -> Counter[str]:
    return Counter(chain.from_iterable(batch.y))


def _tag_matrix(places: Mapping[str, int], n_tags: int, batch: Batch) -> Matrix:
    return tag_matrix(numbered(batch.y, places), n_tags)


def _on_table(function: Callable[[Table], T], batch: Batch) -> T:
    with command_wording():
        return function(batch.table)
