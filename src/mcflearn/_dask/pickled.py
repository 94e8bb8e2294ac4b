"""Values in the form in which Dask stores, measures, spills and sends them.

Dask's own serialisation does not serve. It takes any object that it does not know for 56 bytes,
and so never spills a block. And a block's curvature refers to the block's own rows, which Dask
would write again with it, at 18 to 50 times the curvature's own size on sparse rows. A `Pickled`
notes where such arrays lie in its parents instead, and must be loaded with the same parents.
"""

import pickle
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import cloudpickle
import numpy as np
from distributed import get_worker

from mcflearn._core.linalg.panels import CACHE_LINE
from mcflearn._types import Array

# What a process takes for Python, Dask, Numba and scikit-learn.
LIBRARY_BYTES = 350_000_000
# By default, a worker spills once the sizes of its values add up to this share of its limit.
SPILL_SHARE = 0.6


class _SharedSpan(NamedTuple):
    parent: int
    buffer: int
    start: int
    stop: int


# A pickle's header, and where each of its arrays lies: in the file, or in a parent.
FileIndex = tuple[bytes, list[slice | _SharedSpan]]


class Pickled:
    """A value taken apart into a small pickle and its arrays' bytes, which are not copied."""

    def __init__(self, value: object, parents: Sequence["Pickled"] = ()) -> None:
        found: list[pickle.PickleBuffer] = []
        # cloudpickle, because a user's noise may be defined in a script or a notebook.
        self._header = cloudpickle.dumps(value, protocol=5, buffer_callback=found.append)
        buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in found]
        self._buffers: Sequence[Array | _SharedSpan] = (
            _shared_with(buffers, parents) if parents else buffers
        )
        self._size_factor = _size_factor()

    @classmethod
    def snapshot(cls, value: object) -> "Pickled":
        """A copy that later changes to ``value`` do not reach."""
        pickled = cls(value)
        pickled.copy_buffers()
        return pickled

    def write(self, file: BinaryIO) -> FileIndex:
        """Write the arrays' bytes, and return what `mapped` needs beside them."""
        places: list[slice | _SharedSpan] = []
        for buffer in self._buffers:
            if isinstance(buffer, _SharedSpan):
                places.append(buffer)
            else:
                places.append(slice(file.tell(), file.tell() + len(buffer)))
                file.writelines([buffer.data, bytes(CACHE_LINE - len(buffer) % CACHE_LINE)])
        file.write(b"\0")  # an empty file cannot be mapped
        return self._header, places

    @classmethod
    def mapped(cls, path: str, index: FileIndex) -> "Pickled":
        pickled, whole = cls.__new__(cls), np.asarray(np.memmap(path, np.uint8, "c"))
        pickled._size_factor, (pickled._header, places) = 1.0, index
        pickled._buffers = [at if isinstance(at, _SharedSpan) else whole[at] for at in places]
        return pickled

    def load(self, parents: Sequence["Pickled"] = ()) -> Any:
        buffers = [
            parents[b.parent]._buffers[b.buffer][b.start : b.stop]
            if isinstance(b, _SharedSpan)
            else b
            for b in self._buffers
        ]
        return pickle.loads(self._header, buffers=buffers)

    @property
    def nbytes(self) -> int:
        return len(self._header) + sum(
            b.nbytes for b in self._buffers if not isinstance(b, _SharedSpan)
        )

    def __sizeof__(self) -> int:
        """What ``dask.sizeof`` falls back on, and so what decides when a worker spills."""
        return int(self.nbytes * self._size_factor)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Dask delivers arrays as views at any offset of one message, perhaps read-only. Numba
        # would compile again for each such kind of array, and one view would keep the rest alive.
        vars(self).update(state)
        self.copy_buffers()

    def copy_buffers(self) -> None:
        self._buffers = [
            b if isinstance(b, _SharedSpan) else _aligned_copy(b) for b in self._buffers
        ]


def _size_factor() -> float:
    """Dask's threshold leaves the libraries out, so a small worker would pause before it spilled.

    Values therefore overstate their size by the share of that room which the libraries take.
    """
    try:
        limit = get_worker().memory_manager.memory_limit
    except ValueError:  # not in a worker's task
        return 1.0
    return 1 / max(1 - LIBRARY_BYTES / (SPILL_SHARE * limit), 0.2) if limit else 1.0


def _shared_with(buffers: list[Array], parents: Sequence[Pickled]) -> list[Array | _SharedSpan]:
    owned = sorted(
        (_address(buffer), len(buffer), i, j)
        for i, parent in enumerate(parents)
        for j, buffer in enumerate(parent._buffers)
        if not isinstance(buffer, _SharedSpan)
    )
    starts = [entry[0] for entry in owned]

    def shared(buffer: Array) -> Array | _SharedSpan:
        if (at := bisect_right(starts, address := _address(buffer)) - 1) < 0:
            return buffer
        first, size, parent, number = owned[at]
        span = _SharedSpan(parent, number, address - first, address - first + len(buffer))
        return span if len(buffer) and span.stop <= size else buffer

    return list(map(shared, buffers))


def _address(buffer: Array) -> int:
    return buffer.__array_interface__["data"][0]


def _aligned_copy(buffer: Array) -> Array:
    room = np.empty(len(buffer) + CACHE_LINE, np.uint8)
    start = -_address(room) % CACHE_LINE
    copy = room[start : start + len(buffer)]
    copy[:] = buffer
    return copy
