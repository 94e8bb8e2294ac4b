"""What the readers of numbers, dates and times share."""

import math
from typing import ClassVar

import numpy as np

from mcflearn._io.files.table import Cells, cell_texts, name_key
from mcflearn._types import Array
from mcflearn.tables._columns.cells import MISSING_NUMBER, TRUTH, level_key

# The value of a cell that is neither empty nor readable. A real infinity is as useless.
STRAY = math.inf


class CellError(Exception):
    """A cell that cannot be read without a guess. The caller adds where it is."""

    def __init__(self, cell: str, problem: str) -> None:
        self.cell, self.problem = cell, problem


class CellReader:
    """Turns cells into floats, each by itself: NaN if it is empty, `STRAY` if it is unreadable.

    Attributes
    ----------
    remarks : dict
        What the user should be told, each with the first cell that it is about.
    """

    def __init__(self) -> None:
        self.remarks: dict[str, str] = {}

    def read_cell(self, cell: str) -> float:
        raise NotImplementedError

    def read_column(self, cells: Cells) -> Array:
        texts = cell_texts(cells)
        values = {cell: self.read_cell(cell) for cell in dict.fromkeys(texts)}
        return np.fromiter(map(values.__getitem__, texts), float, len(texts))


class YesNoReader(CellReader):
    _VALUES: ClassVar[dict[str, float]] = TRUTH | {"1": 1.0, "0": 0.0}

    def read_cell(self, cell: str) -> float:
        value = self._VALUES.get(level_key(cell).rstrip("."))
        return unread(cell) if value is None else value


def unread(cell: str) -> float:
    """The value of a cell that holds nothing of the column's kind."""
    return math.nan if name_key(cell) in MISSING_NUMBER else STRAY
