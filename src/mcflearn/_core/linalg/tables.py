"""Weight-sized tables: a row for each feature, then the intercept; a column for each output."""

import math
from typing import Any

import numpy as np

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


def lanes_of(table: Array) -> tuple[int, ...]:
    """The kernels' ``lanes`` argument for a table of padded width."""
    return _LANES[table.shape[1] % math.lcm(*PANEL_WIDTHS)]


_LANES = [
    (0,) * next(width for width in (*PANEL_WIDTHS, 1) if remainder % width == 0)
    for remainder in range(math.lcm(*PANEL_WIDTHS))
]


def new_table(n_rows: int, width: int, dtype: Any, zeroed: bool = True) -> Array:
    """A table whose rows straddle as few cache lines as they can."""
    allocate = np.zeros if zeroed else np.empty
    if width == 1:
        return allocate((n_rows, 1), dtype)
    buffer = allocate(n_rows * width + CACHE_LINE, dtype)
    start = -buffer.__array_interface__["data"][0] % CACHE_LINE // buffer.itemsize
    return buffer[start : start + n_rows * width].reshape(n_rows, width)


def table_like(table: Array, zeroed: bool = False) -> Array:
    return new_table(len(table), table.shape[1], table.dtype, zeroed)


def row_sums(table: Array) -> Array:
    """As a column. Several times as fast as ``sum(axis=1)`` on short rows."""
    return table @ np.ones((table.shape[1], 1), table.dtype)


def column_sums(table: Array) -> Array:
    return np.ones(len(table), table.dtype) @ table


def read_only(array: Array) -> Array:
    """A view that cannot be written. Numba compiles again for each mix of writable arguments."""
    view = array.view()
    view.flags.writeable = False
    return view
