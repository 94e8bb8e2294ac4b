"""The table estimators, fitted to files that do not fit in memory.

Encodings and vocabularies come from a survey's sample. A second pass turns every row into features,
and the self-tuning estimators fit those as Dask arrays.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.task_spec import Task

from mcflearn._core.linalg.workers import count_threads
from mcflearn._dask.chunks import matrix_bytes, stacked
from mcflearn._dask.parcels import Parcel
from mcflearn._dask.runner import Runner, current_client
from mcflearn._dask.sampling import Survey, row_bytes, with_every_feature
from mcflearn._dask.shelf import memory_limit
from mcflearn._io.files import InputError, ReadOptions, Source, Table
from mcflearn._io.files.errors import counted, shown
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._features import FeatureMap
from mcflearn.tables._columns import read_target
from mcflearn.tables._designs import Design, designs
from mcflearn.tables._held_out import TAIL_ROWS, searched_error
from mcflearn.tables._settings import Settings
from mcflearn.tables._tuning import tune

# The solver's tables, the blocks' sums and a search's models, for each feature and output.
BYTES_PER_WEIGHT = 150
BATCH_BYTES = 1 << 20
# A worker turns this many blocks' worth of a file into features at once. It has to parse the rows
# before those too, so a file may make only so many pieces.
BLOCKS_PER_PIECE = 4
MAX_PIECES_PER_FILE = 16
MAX_NOTES = 5


def fit_survey(model: Any, survey: Survey, unlabelled: Table | None) -> Any:
    """Fit a `TableClassifier` or a `TableRegressor` to all the rows that were surveyed."""
    settings, examples, classes = model._settings(), survey.examples, list(survey.class_counts)
    if len(classes) == 1:
        raise InputError(
            f"Every row's {examples.target} is {shown(classes[0])}, but at least two classes are "
            "needed."
        )
    found = _affordable_designs(survey, settings, unlabelled)
    pieces = _encode(survey, found[0], Runner(count_threads(settings.n_jobs)))
    results = [
        tune(
            *_arrays(pieces, design),
            design.loss if classes else None,
            design.features,
            settings.with_time(1 / (len(found) - done)),
        )
        for done, design in enumerate(found)
    ]
    learned = min(results, key=lambda result: result.error)
    model.held_out_ = searched_error(learned, examples, survey.class_counts, settings)
    model.predictor_ = replace(
        learned.predictor,
        classes=np.array(classes, dtype=object) if classes else None,
        target=examples.target,
        ids=tuple(examples.roles.of("id")),
        lost_as_zero=settings.missing_as == "zero",
    )
    model.roles_ = dict(examples.roles.columns)
    model.best_params_, model.cv_results_ = learned.params, learned.cv_results
    return model


def _affordable_designs(survey: Survey, settings: Settings, extra: Table | None) -> list[Design]:
    """With the sample halved until its vocabulary's weights fit in a third of the memory."""
    table, roles = survey.examples.table, survey.examples.roles
    n_outputs = len(survey.class_counts) if len(survey.class_counts) > 2 else 1
    while True:
        found = designs(with_every_feature(table, survey.files), roles, settings, extra)
        n_features = found[0].matrix(slice(1)).shape[1]
        if (needed := 3 * BYTES_PER_WEIGHT * n_features * n_outputs) <= memory_limit():
            # The sample's own features have served, beyond showing their kind and size.
            some = np.arange(0, len(table), max(1, len(table) // 500))
            return [replace(d, parts=[part[some] for part in d.parts]) for d in found]
        if not roles.of("text") or len(table) < 2 * TAIL_ROWS:
            raise InputError(
                f"The weights of {counted(n_features, 'feature')} and "
                f"{counted(n_outputs, 'output')} need a memory limit of {needed / 1e9:.1f}GB."
            )
        table = table.take(np.arange(0, len(table), 2))


@dataclass(frozen=True)
class _Reader:
    """Turns the labelled rows of a file into features and targets."""

    options: ReadOptions
    features: FeatureMap
    target: str
    class_numbers: dict[str, int]
    decimal: str
    batch_rows: int

    def batches(self, path: Path, start: int, stop: int) -> Iterator[tuple[Matrix, Array, Any]]:
        first = 0
        for table in Source([path], self.options).batches(self.batch_rows):
            rows = np.arange(max(start - first, 0), min(stop - first, len(table)))
            first += len(table)
            if len(rows):
                yield from self._encoded(table if len(rows) == len(table) else table.take(rows))
            if first >= stop:
                return

    def _encoded(self, table: Table) -> Iterator[tuple[Matrix, Array, Any]]:
        absent = [name for name in (*self.features.columns, self.target) if not table.find(name)]
        table = replace(table, columns=table.columns | {name: [""] * len(table) for name in absent})
        if self.class_numbers:
            y = np.array([self.class_numbers.get(c, -1) for c in table.strings(self.target)])
            rows, y = np.flatnonzero(y >= 0), y[y >= 0]
        else:
            marked = replace(table, decimal=table.decimal or self.decimal or None)
            found = read_target(marked, self.target, "number")
            rows, y = found.rows, found.values
        if len(rows):
            encoded = self.features.encode(table if len(rows) == len(table) else table.take(rows))
            yield encoded.matrix, y, encoded.notes


def _encode(survey: Survey, design: Design, runner: Runner) -> list[tuple[Any, int]]:
    """Every row's features before the design's steps, as stored pieces with their lengths."""
    features, examples = FeatureMap(design.features.blocks), survey.examples
    example = features.join(design.parts)
    bytes_per_row = 8 + matrix_bytes(example) / example.shape[0]
    batch_rows = math.ceil(BATCH_BYTES / max(bytes_per_row, row_bytes(examples.table).mean()))
    reader = _Reader(
        survey.options, features, examples.target, survey.class_numbers, survey.decimal, batch_rows
    )
    block_rows = math.ceil(runner.layout().block_bytes / bytes_per_row)
    read = _read_here if current_client() is None else _read_on_workers
    pieces, facts = read(survey, reader, block_rows, runner)
    for note in [note for _, notes in facts for note in notes][:MAX_NOTES]:
        warnings.warn(note, stacklevel=2)
    return [(piece, count) for piece, (count, _) in zip(pieces, facts, strict=True) if count]


def _read_here(survey: Survey, reader: _Reader, block_rows: int, runner: Runner) -> tuple[Any, Any]:
    pieces, facts, count = [], [], 0
    batches: list[tuple[Matrix, Array, Any]] = []

    def store() -> None:
        parcel = _joined(batches)
        facts.append(_facts(parcel))
        pieces.append(runner.shelf.put(parcel))
        batches.clear()

    for file in survey.files:
        for batch in reader.batches(file.path, 0, file.layout.rows):
            batches.append(batch)
            if (count := count + len(batch[1])) >= block_rows:
                store()
                count = 0
    store()
    return pieces, facts


def _read_on_workers(
    survey: Survey, reader: _Reader, block_rows: int, runner: Runner
) -> tuple[Any, Any]:
    graph, step, pieces = runner.graph(), BLOCKS_PER_PIECE * block_rows, []
    shared = graph.share(Parcel(reader), None)
    for file in survey.files:
        if file.layout.rows > MAX_PIECES_PER_FILE * step:
            raise InputError(
                f"{file.layout.name} has {file.layout.rows:,} rows, and these workers can take "
                f"{MAX_PIECES_PER_FILE * step:,} such rows from one file. Split it into parts."
            )
        for start in range(0, file.layout.rows, step):
            read = partial(_read_piece, file.path, start, start + step)
            pieces.append(graph.add("read", None, read, shared))
    return runner.run(graph, pieces, [graph.add("describe", None, _facts, p) for p in pieces])


def _read_piece(path: Path, start: int, stop: int, reader: Parcel) -> Parcel:
    return _joined(list(reader.open().batches(path, start, stop)))


def _joined(batches: list[tuple[Matrix, Array, Any]]) -> Parcel:
    if not batches:
        return Parcel((None, (), []))
    X, y, notes = zip(*batches, strict=True)
    return Parcel((stacked(X), stacked(y), [note for some in notes for note in some][:MAX_NOTES]))


def _facts(piece: Parcel) -> tuple[int, list[str]]:
    _, y, notes = piece.open()
    return len(y), notes


def _arrays(pieces: list[tuple[Any, int]], design: Design) -> tuple[Any, Any]:
    example, lengths = design.matrix(slice(1)), tuple(count for _, count in pieces)
    steps, X, y = (
        Parcel(FeatureMap((), design.features.steps)),
        f"X-{uuid4().hex}",
        f"y-{uuid4().hex}",
    )
    X_tasks = {(X, i, 0): Task((X, i, 0), _features, p, steps) for i, (p, _) in enumerate(pieces)}
    y_tasks = {(y, i): Task((y, i), _targets, piece) for i, (piece, _) in enumerate(pieces)}
    return (
        da.Array(X_tasks, X, (lengths, example.shape[1:]), meta=example[:0]),
        da.Array(y_tasks, y, (lengths,), dtype=float),
    )


def _features(piece: Parcel, steps: Parcel) -> Matrix:
    return steps.open().join([piece.open()[0]])


def _targets(piece: Parcel) -> Array:
    return piece.open()[1].astype(float)
