"""Batches of any kind, read once from files and stored for any number of passes."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import partial, reduce
from typing import Generic, Self, TypeVar
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.task_spec import Task

from mcflearn._dask.chunks import stacked
from mcflearn._dask.pickled import Pickled
from mcflearn._dask.runner import Runner, Stored, current_client
from mcflearn._io.files.errors import InputError
from mcflearn._types import Array, Matrix

# A worker reads this many blocks' worth of a file at once. It has to parse the rows before those
# too, so a file may make only so many pieces.
BLOCKS_PER_PIECE = 4
MAX_PIECES_PER_FILE = 16

BatchT = TypeVar("BatchT", bound=Sized)
T = TypeVar("T")


@dataclass(frozen=True)
class FileReader(Generic[BatchT]):
    """``read(start, stop)`` yields the batches that a span of a file's rows make."""

    name: str
    n_rows: int
    read: Callable[[int, int], Iterable[BatchT]]


@dataclass(frozen=True, eq=False)
class StoredBatches(Generic[BatchT]):
    """Runs of pickled batches, called pieces, on the workers or spilled to disk."""

    runner: Runner
    pieces: list[Stored]
    lengths: list[int]  # the rows in each

    @classmethod
    def read(cls, files: Sequence[FileReader[BatchT]], row_bytes: float, runner: Runner) -> Self:
        """``row_bytes`` is the most that a row will take in any pass."""
        block_rows = max(1, int(runner.capacity().block_bytes / row_bytes))
        read = _read_here if current_client() is None else _read_on_workers
        kept = [pair for pair in zip(*read(files, block_rows, runner), strict=True) if pair[1]]
        return cls(runner, [piece for piece, _ in kept], [length for _, length in kept])

    def map(self, function: Callable[[BatchT], T]) -> list[T]:
        """Each batch's result, in order."""
        return self.reduce(partial(_listed, function), list.__add__)

    def reduce(self, function: Callable[[BatchT], T], merge: Callable[[T, T], T]) -> T:
        """The batches' results, merged in order: within each piece first, where it lies."""
        graph = self.runner.graph()
        shared = graph.share(Pickled((function, merge)), None)
        results = [graph.add("pass", None, _reduce, shared, piece) for piece in self.pieces]
        return reduce(merge, self.runner.run(graph, [], results)[1])

    def array(self, function: Callable[[BatchT], Matrix], example: Matrix) -> da.Array:
        """The batches' arrays, each like ``example``, stacked lazily."""
        name, shared, rest = f"rows-{uuid4().hex}", Pickled(function), (0,) * (example.ndim - 1)
        keys = [(name, number, *rest) for number in range(len(self.pieces))]
        tasks = {k: Task(k, _stack, shared, p) for k, p in zip(keys, self.pieces, strict=True)}
        return da.Array(
            tasks, name, (tuple(self.lengths), *zip(example.shape[1:])), meta=example[:0]
        )


def _read_here(
    files: Sequence[FileReader[BatchT]], block_rows: int, runner: Runner
) -> tuple[list[Stored], list[int]]:
    pieces: list[Stored] = []
    lengths = []
    batches = (batch for file in files for batch in file.read(0, file.n_rows))
    while length := _length(piece := _piece(batches, block_rows)):
        lengths.append(length)
        pieces.append(runner.store.put(piece))
    return pieces, lengths


def _read_on_workers(
    files: Sequence[FileReader[BatchT]], block_rows: int, runner: Runner
) -> tuple[list[Stored], list[int]]:
    graph, step, pieces = runner.graph(), BLOCKS_PER_PIECE * block_rows, []
    for file in files:
        if file.n_rows > MAX_PIECES_PER_FILE * step:
            raise InputError(
                f"{file.name} has {file.n_rows:,} rows, and these workers can take "
                f"{MAX_PIECES_PER_FILE * step:,} such rows from one file. Split it into parts."
            )
        shared = graph.share(Pickled(file.read), None)
        for start in range(0, file.n_rows, step):
            pieces.append(graph.add("read", None, partial(_read_span, start, start + step), shared))
    return runner.run(graph, pieces, [graph.add("count", None, _length, p) for p in pieces])


def _read_span(start: int, stop: int, read: Pickled) -> Pickled:
    return _piece(read.load()(start, stop), stop - start + 1)


def _piece(batches: Iterable[Sized], enough_rows: int) -> Pickled:
    """As bytes, cells take a fraction of the memory of Python's strings, and can be spilled."""
    pickles: list[Array] = []
    length = 0
    for batch in batches:
        pickles.append(np.frombuffer(pickle.dumps(batch, protocol=5), np.uint8))
        if (length := length + len(batch)) >= enough_rows:
            break
    return Pickled((length, pickles))


def _length(piece: Pickled) -> int:
    return piece.load()[0]


def _batches(piece: Pickled) -> Iterator[Sized]:
    return map(pickle.loads, piece.load()[1])


def _listed(function: Callable[[BatchT], T], batch: BatchT) -> list[T]:
    return [function(batch)]


def _reduce(functions: Pickled, piece: Pickled) -> object:
    function, merge = functions.load()
    return reduce(merge, map(function, _batches(piece)))


def _stack(function: Pickled, piece: Pickled) -> Matrix:
    return stacked(list(map(function.load(), _batches(piece))))
