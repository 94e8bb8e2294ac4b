"""Values in the form in which Dask stores, measures, spills and sends them.

A block's curvature refers to the block's own rows. Stored as it is, it would count those rows
again, write them to disk again, and keep them in memory after Dask had spilled them. A parcel
notes where such arrays lie in its lenders instead, and has to be opened with the same lenders.
"""

import pickle
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

import cloudpickle
import numpy as np
from distributed import get_worker

from mcflearn._core.linalg.tables import CACHE_LINE
from mcflearn._types import Array

# What a process takes for Python, Dask, Numba and scikit-learn.
LIBRARY_BYTES = 350_000_000
# By default, a worker spills once the sizes of its values add up to this share of its limit.
SPILL_SHARE = 0.6


class _Loan(NamedTuple):
    lender: int
    buffer: int
    start: int
    stop: int


class Parcel:
    """A value taken apart into a small pickle and its arrays' bytes, which are not copied."""

    def __init__(self, value: Any, lenders: Sequence["Parcel"] = ()) -> None:
        found: list[pickle.PickleBuffer] = []
        # cloudpickle, because a user's noise may be defined in a script or a notebook.
        self._outline = cloudpickle.dumps(value, protocol=5, buffer_callback=found.append)
        buffers = [np.frombuffer(buffer.raw(), np.uint8) for buffer in found]
        self._buffers = _with_loans(buffers, lenders) if lenders else buffers
        self._surcharge = _surcharge()

    @classmethod
    def snapshot(cls, value: Any) -> "Parcel":
        """A parcel that later changes to ``value`` do not reach."""
        parcel = cls(value)
        parcel.copy_buffers()
        return parcel

    def write(self, file: BinaryIO) -> tuple[bytes, list[Any]]:
        """Write the arrays' bytes, and return what `mapped` needs beside them."""
        places: list[Any] = []
        for buffer in self._buffers:
            if isinstance(buffer, _Loan):
                places.append(buffer)
            else:
                places.append(slice(file.tell(), file.tell() + len(buffer)))
                file.writelines([buffer.data, bytes(CACHE_LINE - len(buffer) % CACHE_LINE)])
        file.write(b"\0")  # an empty file cannot be mapped
        return self._outline, places

    @classmethod
    def mapped(cls, path: str, index: tuple[bytes, list[Any]]) -> "Parcel":
        parcel, whole = cls.__new__(cls), np.asarray(np.memmap(path, np.uint8, "c"))
        parcel._surcharge, (parcel._outline, places) = 1.0, index
        parcel._buffers = [at if isinstance(at, _Loan) else whole[at] for at in places]
        return parcel

    def open(self, lenders: Sequence["Parcel"] = ()) -> Any:
        buffers = [
            lenders[b.lender]._buffers[b.buffer][b.start : b.stop] if isinstance(b, _Loan) else b
            for b in self._buffers
        ]
        return pickle.loads(self._outline, buffers=buffers)

    @property
    def nbytes(self) -> int:
        return len(self._outline) + sum(b.nbytes for b in self._buffers if not isinstance(b, _Loan))

    def __sizeof__(self) -> int:
        """What ``dask.sizeof`` falls back on, and so what decides when a worker spills."""
        return int(self.nbytes * self._surcharge)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Dask delivers arrays as views at any offset of one message, perhaps read-only. Numba
        # would compile again for each such kind of array, and one view would keep the rest alive.
        vars(self).update(state)
        self.copy_buffers()

    def copy_buffers(self) -> None:
        self._buffers = [b if isinstance(b, _Loan) else _aligned_copy(b) for b in self._buffers]


def _surcharge() -> float:
    """Dask's threshold leaves the libraries out, so a small worker would pause before it spilled.

    Parcels therefore overstate their size by the share of that room which the libraries take.
    """
    try:
        limit = get_worker().memory_manager.memory_limit
    except ValueError:  # not in a worker's task
        return 1.0
    return 1 / max(1 - LIBRARY_BYTES / (SPILL_SHARE * limit), 0.2) if limit else 1.0


def _with_loans(buffers: list[Array], lenders: Sequence[Parcel]) -> list[Any]:
    offers = sorted(
        (_address(buffer), len(buffer), i, j)
        for i, lender in enumerate(lenders)
        for j, buffer in enumerate(lender._buffers)
        if not isinstance(buffer, _Loan)
    )
    starts = [offer[0] for offer in offers]

    def borrowed(buffer: Array) -> Any:
        if (at := bisect_right(starts, address := _address(buffer)) - 1) < 0:
            return buffer
        first, size, lender, number = offers[at]
        loan = _Loan(lender, number, address - first, address - first + len(buffer))
        return loan if len(buffer) and loan.stop <= size else buffer

    return list(map(borrowed, buffers))


def _address(buffer: Array) -> int:
    return buffer.__array_interface__["data"][0]


def _aligned_copy(buffer: Array) -> Array:
    room = np.empty(len(buffer) + CACHE_LINE, np.uint8)
    start = -_address(room) % CACHE_LINE
    copy = room[start : start + len(buffer)]
    copy[:] = buffer
    return copy
