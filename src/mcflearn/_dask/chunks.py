"""Dask arrays as numbered rows, whatever their chunks.

Each array is computed once and checked chunk by chunk. After that any span of rows can be asked
for, so X, y and the weights need neither known nor matching chunk sizes.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.task_spec import List, Task, TaskRef
from scipy import sparse
from sklearn.base import BaseEstimator

from mcflearn._dask.pickled import Pickled
from mcflearn._dask.runner import Capacity, Runner, Stored
from mcflearn._types import Array, Matrix, Rows
from mcflearn._utils import validation as inputs

ROWS_PER_LOCAL_CHUNK = 1 << 20
# Below this, a chunk is not cut up to give more threads a share.
SMALL_BLOCK_BYTES = 1 << 20

# From a chunk that has rows, to its checked form and to facts about it for the client.
Check = Callable[[Matrix], tuple[Matrix, object]]


class Span(NamedTuple):
    start: int
    stop: int
    home: str | None


@dataclass(frozen=True)
class Chunks:
    """The chunks that have rows."""

    pickles: list[Stored]
    edges: Array  # the first row of each, and then the number of rows
    facts: list[Any]

    def __len__(self) -> int:
        return int(self.edges[-1])

    def rows(self, span: Span) -> Task:
        """An input for a task: the span's rows as one array."""
        first = int(np.searchsorted(self.edges, span.start, "right")) - 1
        last = int(np.searchsorted(self.edges, span.stop))
        cuts = [
            slice(max(span.start - e, 0), span.stop - e) for e in self.edges[first:last].tolist()
        ]
        return Task(None, partial(_stack, cuts), List(*self.pickles[first:last]))


def as_array(name: str, values: Rows) -> da.Array:
    """A Dask array from one of Dask's collections, or from anything that NumPy takes."""
    if inputs.is_dask(values):
        if not isinstance(values, da.Array) and not hasattr(values, "to_dask_array"):
            raise ValueError(f"{name} must be a Dask array or dataframe, got {type(values)}.")
        if isinstance(values, da.Array):
            return values
        # Labels that are strings: Dask warns of the conversion unless it has been asked for.
        is_words = values.ndim == 1 and values.dtype.kind == "O"
        return values.map_partitions(np.asarray, object) if is_words else values.to_dask_array()
    if (array := np.asarray(values)).ndim == 0:
        raise ValueError(f"{name} must be an array with an entry for each row, got {type(values)}.")
    return da.from_array(array, (ROWS_PER_LOCAL_CHUNK, *array.shape[1:]), name=False)


def as_matrix(X: Rows) -> da.Array:
    if (X := as_array("X", X)).ndim != 2:
        raise ValueError(f"X must have two dimensions, got shape {X.shape}. Reshape your data.")
    return X


def check_width(estimator: BaseEstimator, X: Rows, width: int, reset: bool) -> None:
    """Note or compare the number and the names of the features, as for data in memory."""
    example = sparse.csr_matrix((1, width))
    if hasattr(X, "columns"):
        import pandas

        example = pandas.DataFrame(example.toarray(), columns=X.columns)
    inputs.check_matrix(estimator, example, reset)


def load(runner: Runner, arrays: dict[str, tuple[da.Array, Check]]) -> list[Chunks]:
    """Compute the arrays together, so that what they share is read once. One round trip."""
    graph = runner.graph()
    kept, described, counts = [], [], [0]
    # Not through dask.optimize, which fuses a shared task into each of the arrays that need it.
    for array, check in arrays.values():
        rows_of_keys: Any = array.__dask_keys__()
        for keys in rows_of_keys:
            pieces = List(*map(TaskRef, keys if array.ndim == 2 else [keys]))
            kept.append(graph.add("check", None, partial(_checked, check), pieces))
            described.append(graph.add("describe", None, _described, kept[-1]))
        counts.append(len(kept))
    pickles, facts = runner.run(graph, kept, described, [array for array, _ in arrays.values()])
    loaded = []
    for name, (start, stop) in zip(arrays, pairwise(counts), strict=True):
        used = [i for i in range(start, stop) if facts[i][0]]
        edges = np.cumsum([0, *(facts[i][0] for i in used)])
        loaded.append(Chunks([pickles[i] for i in used], edges, [facts[i][1] for i in used]))
        if not len(loaded[0]):
            raise ValueError(f"{name} has 0 samples; at least one row is needed.")
        inputs.check_length(name, loaded[-1], len(loaded[0]))
    return loaded


def plan_spans(edges: Array, sizes: Array, capacity: Capacity) -> list[Span]:
    """Cut chunks of these sizes in bytes into equal spans, and give each worker one run of them.

    Every block costs a weight-sized sum in every round, so blocks are as few as memory allows.
    """
    before = np.concatenate([[0], np.cumsum(sizes)])
    total, n_threads = before[-1], len(capacity.homes)
    count = min(n_threads, max(len(sizes), int(total // SMALL_BLOCK_BYTES)))
    # A thread's only block may be twice the size, as no other has to be stored beside it.
    if total > 2 * count * capacity.block_bytes:
        count = math.ceil(total / capacity.block_bytes / n_threads) * n_threads
    marks = np.linspace(0, total, count + 1)
    # A cut close to a chunk's edge moves onto it, which saves copying the chunk.
    nearest = before[np.rint(np.interp(marks, before, np.arange(len(before)))).astype(int)]
    marks = np.where(np.abs(nearest - marks) < total / count / 16, nearest, marks)
    cuts = np.unique(np.rint(np.interp(marks, before, edges)).astype(np.int64)).tolist()
    return [
        Span(start, stop, capacity.homes[i * n_threads // (len(cuts) - 1)])
        for i, (start, stop) in enumerate(pairwise(cuts))
    ]


def side_by_side(pieces: Sequence[Matrix]) -> Matrix:
    """One chunk from those that share its rows."""
    # Arrays of the "sparse" package, which is Dask's own choice for sparse chunks.
    pieces = [p.to_scipy_sparse() if hasattr(p, "to_scipy_sparse") else p for p in pieces]
    if len(pieces) == 1:
        return pieces[0]
    if any(map(sparse.issparse, pieces)):
        for piece in pieces:
            if sparse.issparse(piece):
                inputs.check_structure(piece, trust_columns=False)
        return sparse.hstack([sparse.csr_matrix(piece) for piece in pieces], format="csr")
    return np.hstack(pieces)


def matrix_bytes(X: Matrix) -> int:
    """With float64 values, as a fit may need them."""
    return X.size * (12 if sparse.issparse(X) else 8)


def stacked(parts: Sequence[Matrix]) -> Matrix:
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_matrix(part) for part in parts], format="csr")
    return np.concatenate(parts)


def _checked(check: Check, pieces: Sequence[Matrix]) -> Pickled:
    chunk = side_by_side(pieces)
    return Pickled(check(chunk) if chunk.shape[0] else None)


def _described(pickled: Pickled) -> tuple[int, Any]:
    checked = pickled.load()
    return (0, None) if checked is None else (checked[0].shape[0], checked[1])


def _stack(cuts: Sequence[slice], pickles: Sequence[Pickled]) -> Matrix:
    chunks = [pickled.load()[0] for pickled in pickles]
    whole = [cut.start == 0 and cut.stop >= c.shape[0] for c, cut in zip(chunks, cuts, strict=True)]
    if whole == [True]:
        return chunks[0]
    # Even one part is copied, as a view would keep its whole chunk in memory.
    return stacked([c if w else c[cut] for c, cut, w in zip(chunks, cuts, whole, strict=True)])
