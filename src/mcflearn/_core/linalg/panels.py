"""Arrays with a column for each output, padded and aligned for the kernels' panels."""

import math

import numpy as np
from numpy.typing import DTypeLike

from mcflearn._types import Array

# Each width compiles its own kernels, so outputs are padded to one of a few.
PANEL_WIDTHS = (16, 12, 8, 4)
CACHE_LINE = 64


def padded_width(n_outputs: int) -> int:
    if n_outputs == 1:
        return 1
    # Each further panel costs another walk over the indices, worth about four lanes.
    width = min(PANEL_WIDTHS, key=lambda width: math.ceil(n_outputs / width) * (width + 4))
    return math.ceil(n_outputs / width) * width


def lanes_of(array: Array) -> tuple[int, ...]:
    """The kernels' ``lanes`` argument for an array of padded width."""
    return _LANES[array.shape[1] % math.lcm(*PANEL_WIDTHS)]


_LANES = [
    (0,) * next(width for width in (*PANEL_WIDTHS, 1) if remainder % width == 0)
    for remainder in range(math.lcm(*PANEL_WIDTHS))
]


def aligned_array(n_rows: int, width: int, dtype: DTypeLike, zeroed: bool = True) -> Array:
    """An array whose rows straddle as few cache lines as they can."""
    allocate = np.zeros if zeroed else np.empty
    if width == 1:
        return allocate((n_rows, 1), dtype)
    buffer = allocate(n_rows * width + CACHE_LINE, dtype)
    start = -buffer.__array_interface__["data"][0] % CACHE_LINE // buffer.itemsize
    return buffer[start : start + n_rows * width].reshape(n_rows, width)


def aligned_like(array: Array, zeroed: bool = False) -> Array:
    return aligned_array(len(array), array.shape[1], array.dtype, zeroed)


def row_sums(array: Array) -> Array:
    """As a column. Several times as fast as ``sum(axis=1)`` on short rows."""
    return array @ np.ones((array.shape[1], 1), array.dtype)


def column_sums(array: Array) -> Array:
    return np.ones(len(array), array.dtype) @ array


def read_only(array: Array) -> Array:
    """A view that cannot be written. Numba compiles again for each mix of writable arguments."""
    view = array.view()
    view.flags.writeable = False
    return view
