"""How a column's cells become numbers. Training settles it, and the model stores it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mcflearn._io.files.errors import InputError, counted, printable, shown
from mcflearn._io.files.table import Cells, Table, cell_text
from mcflearn._types import Array
from mcflearn._utils.schema import Part, Schema, finite, integer, one_of, optional, require
from mcflearn.tables._columns.dates import DATE_ORDERS, POSIX_FIRST_YEAR, DateReader
from mcflearn.tables._columns.numbers import NumberReader
from mcflearn.tables._columns.reader import CellError, CellReader, YesNoReader
from mcflearn.tables._columns.times import DurationReader, TimeReader

KINDS = ("number", "yes/no", "date", "time", "duration")


class Numbers(NamedTuple):
    """A column's values, with NaN for an empty cell and for the unreadable rows in `strays`."""

    values: Array
    strays: Array
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class ColumnFormat(Part):
    """Reads each cell by itself, so that no value depends on the rows beside it.

    Attributes
    ----------
    kind : one of `KINDS`
        Dates are read as days since 1970, times of day as a share of a day, durations as days.
    decimal : {"", ".", ","}
        The decimal mark, or "" if training showed none.
    unit : str or None
        What may stand beside a number, such as "$", "%" or "kg". For durations, "min" if
        ``12:30`` is minutes and seconds.
    magnitude : float
        The size of the column's larger values. It tells 0.4 from 40 where a percent sign is off.
    whole : bool
        Whether training had only whole numbers without marks, so that 4.123 is likelier 4123.
    date_order : {"", "day first", "month first"}
    first_year : int
        Years of two digits fall in the hundred years from this one.
    utc_offset : int
        The minutes east of UTC of the clock on which times with a zone are read.
    seconds : bool
        Whether the seconds of a date count. Models of format 1 read to the minute.

    Examples
    --------
    >>> from mcflearn._io.files import as_table
    >>> ColumnFormat(decimal=",").read(as_table({"x": ["2.500", "1,5", ""]}), "x").values.tolist()
    [2500.0, 1.5, nan]
    """

    kind: str = "number"
    decimal: str = ""
    unit: str | None = None
    magnitude: float = 1.0
    whole: bool = False
    date_order: str = ""
    first_year: int = POSIX_FIRST_YEAR
    utc_offset: int = 0
    seconds: bool = False

    schema = Schema(
        kind=one_of(*KINDS),
        decimal=one_of("", ".", ","),
        unit=optional(str),
        magnitude=finite,
        whole=bool,
        date_order=one_of("", *DATE_ORDERS.values()),
        first_year=integer,
        utc_offset=integer,
        seconds=bool,
    )

    def check(self) -> None:
        require(0 < self.first_year < 10_000 and abs(self.utc_offset) < 10_000, "dates")

    def read(self, table: Table, name: str) -> Numbers:
        """Read a column. A cell that would need a guess is an `InputError` that quotes it."""
        reader = self._reader(table)
        try:
            values = reader.read_column(table.cells(name))
        except CellError as error:
            raise located(error, table, name) from None
        strays = np.isinf(values).nonzero()[0]
        values[strays] = np.nan
        notes = (describe_cell(table, name, cell, text) for text, cell in reader.remarks.items())
        return Numbers(values, strays, tuple(notes))

    def values(self, cells: Cells, table: Table, name: str) -> Array:
        """Read some cells of a column. Strays are left infinite, and nothing is remarked on."""
        try:
            return self._reader(table).read_column(cells)
        except CellError as error:
            raise located(error, table, name) from None

    def _reader(self, table: Table) -> CellReader:
        """What the user says of a table goes before what training showed."""
        if self.kind == "number":
            return NumberReader(
                table.decimal or self.decimal,
                self.unit,
                self.magnitude,
                self.whole and not table.decimal,
                given=bool(table.decimal),
                point_is_usual=table.point_is_usual,
            )
        if self.kind == "date":
            order = DATE_ORDERS[table.date_order] if table.date_order else self.date_order
            return DateReader(
                order,
                self.first_year,
                self.utc_offset,
                self.seconds,
                strict=bool(table.date_order),
                milliseconds=table.milliseconds,
            )
        if self.kind == "duration":
            return DurationReader(self.unit == "min", table.milliseconds)
        return TimeReader() if self.kind == "time" else YesNoReader()


def located(error: CellError, table: Table, name: str) -> InputError:
    """The complaint about a cell, with its file, line and column."""
    return InputError(describe_cell(table, name, error.cell, error.problem))


def describe_cell(table: Table, name: str, cell: str, problem: str) -> str:
    cells = table.strings(name)
    where = table.where(cells.index(cell)) if cell in cells else table.name
    stop = "" if problem.endswith((" .", " ,")) else "."  # it would look like part of the mark
    return printable(f"{where}: {shown(cell)} in column {shown(name)} {problem}{stop}")


def describe_strays(table: Table, name: str, strays: Array, fault: str) -> str:
    """Name the first of these rows and count them; "" if there are none."""
    if not len(strays):
        return ""
    first = int(strays[0])
    return (
        f"{table.where(first)}: {shown(cell_text(table.cells(name)[first]))} in column "
        f"{shown(name)} is {fault} ({counted(len(strays), 'such cell')})"
    )
