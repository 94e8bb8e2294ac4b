"""Reading a column of numbers, dates or yes/no answers."""

from typing import NamedTuple

import numpy as np

from mcflearn._io.files.table import Table
from mcflearn.tables._columns.cells import MISSING_NUMBER, TRUTH, level_keys
from mcflearn.tables._columns.dates import read_dates
from mcflearn.tables._columns.numbers import Numbers, read_numbers

_ANSWERS = TRUTH | {"1": 1.0, "0": 0.0}


class Scalar(NamedTuple):
    name: str
    role: str
    decimal: str = ""
    unit: str | None = None
    date_order: str = ""


def read_scalar(table: Table, column: Scalar) -> tuple[Numbers, str]:
    """A column's values before scaling, and for dates the order of day and month."""
    if column.role == "date":
        return read_dates(table, column.name, column.date_order)
    if column.role == "yes/no":
        keys = level_keys(table.strings(column.name))
        strays = np.flatnonzero([key not in _ANSWERS and key not in MISSING_NUMBER for key in keys])
        return Numbers(np.array([_ANSWERS.get(key, np.nan) for key in keys]), strays), ""
    return read_numbers(table, column.name, column.decimal, column.unit), ""
