"""Numbers as people type them: either decimal mark, grouped thousands, signs and units."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from mcflearn._io.files.errors import InputError, counted, shown
from mcflearn._io.files.table import Table, name_key
from mcflearn._types import Array
from mcflearn.tables._columns.cells import MISSING_NUMBER

_CURRENCY = "$€£¥₹₩₽₺₪₫฿"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?)(?P<before>(?:[a-z]{{0,2}}[{_CURRENCY}]|usd|eur|gbp|chf)?) ?(?P<inner>[-+]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>e[-+]?\d+)?"
    rf" ?(?P<after>[%{_CURRENCY}]|(?:[^\W\d_]|°){{1,6}}(?:/?[^\W\d_]{{1,3}}|[23])?)?"
)
# Thousands come in threes, or in India in twos before the last three.
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+[{other}]\d{{3}})"
        rf"(?:[{mark}](\d*))?"
    )
    for mark, other in (".,", ",.")
}
_SIGNS = str.maketrans({"−": "-", "–": "-", "’": "'"})
_USUAL_GAPS = frozenset({"", "NA", "?"})
_LONGEST = 64
_EVIDENCE_ROWS = 1000
# A wide table would otherwise be searched once for each of its columns.
_TABLE_MARKS: WeakKeyDictionary[Table, set[str]] = WeakKeyDictionary()


class Reading(NamedTuple):
    """A cell's value under each decimal mark: NaN where that mark makes no sense of it."""

    point: float
    comma: float
    unit: str


class Numbers(NamedTuple):
    """A column's values, with NaN for an empty cell and for the rows in `strays`."""

    values: Array
    strays: Array
    decimal: str = ""
    unit: str = ""


def read_number(cell: str) -> Reading | None:
    """Read one cell, or return None if it is no number.

    Examples
    --------
    >>> read_number("($1,234)")
    Reading(point=-1234.0, comma=-1.234, unit='$')
    """
    if len(cell) > _LONGEST:
        return None
    text = name_key(cell).translate(_SIGNS)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    if not (match := _AMOUNT.fullmatch(text)) or (match["sign"] and match["inner"]):
        return None
    unit = match["before"] + (match["after"] or "")
    values = []
    for pattern in _DIGITS.values():
        value = np.nan
        if digits := pattern.fullmatch(match["digits"]):
            whole = "".join(filter(str.isdigit, digits[1]))
            sign = match["sign"] or match["inner"]
            value = float(f"{sign}{whole}.{digits[2] or 0}{match['power'] or ''}")
        values.append(value / 100 if unit == "%" else value)
    point, comma = values
    return Reading(point, comma, unit) if point == point or comma == comma else None


def _proven_marks(readings: Iterable[Reading | None]) -> set[str]:
    return {
        "," if reading.point != reading.point else "."
        for reading in readings
        if reading and (reading.point != reading.point or reading.comma != reading.comma)
    }


def _marks_in(table: Table) -> set[str]:
    if table in _TABLE_MARKS:
        return _TABLE_MARKS[table]
    marks: set[str] = set()
    for cells in table.columns.values():
        if isinstance(cells, list):
            readings = [read_number(cell) for cell in set(cells[:_EVIDENCE_ROWS])]
            if 2 * readings.count(None) <= len(readings):
                marks |= _proven_marks(readings)
    return _TABLE_MARKS.setdefault(table, marks)


def _decimal_mark(table: Table, name: str, readings: dict[str, Reading], usual: str) -> str:
    """The mark for cells such as 1,234: from the option, the column, the table or habit."""
    if table.decimal:
        return table.decimal
    marks = _proven_marks(readings.values())
    doubtful = [cell for cell, (point, comma, _) in readings.items() if abs(point - comma) > 0]
    if len(marks) == 1:
        return marks.pop()
    if not doubtful:
        return ""
    own = "," if "," in doubtful[0] else "."
    if not marks:
        if len(marks := _marks_in(table)) == 1:
            return min(marks)
        if own == usual or (own == "." and table.point_is_usual):
            return own
    point, comma, _ = readings[doubtful[0]]
    raise InputError(
        f"{table.where(table.strings(name).index(doubtful[0]))}: {shown(doubtful[0])} in column "
        f"{shown(name)} could be {point:g} or {comma:g}. Choose with --decimal . or --decimal ,"
    )


def _finite(values: Array, decimal: str = "") -> Numbers:
    strays = np.flatnonzero(np.isinf(values))
    values[strays] = np.nan
    return Numbers(values, strays, decimal)


def _read_plain(cells: list[str], table: Table) -> Numbers | None:
    """The quick way, for a column that `float` reads whole and that has only one reading."""
    typed = "".join(cells)
    marks = "".join(mark for mark in ".," if mark in typed)
    if "_" in typed or len(marks) > 1 or (marks and table.decimal not in (None, marks)):
        return None
    pointed = (cell.replace(",", ".") for cell in cells) if marks == "," else cells
    try:
        values = np.array([np.nan if cell in _USUAL_GAPS else float(cell) for cell in pointed])
    except ValueError:
        return None
    if marks and not any(_proven_marks([read_number(cell)]) for cell in cells if marks in cell):
        return None
    return _finite(values, marks.strip("."))


def read_numbers(table: Table, name: str, decimal: str = "", unit: str | None = None) -> Numbers:
    """Read a column. `decimal` and `unit` are those that it had in training, if known.

    A word, an infinity or an amount in another unit than the column's is a stray.
    """
    cells = table.cells(name)
    if not isinstance(cells, list):
        return _finite(cells.astype(float))
    if plain := _read_plain(cells, table):
        return plain

    counts = Counter(cells)
    readings = {cell: reading for cell in counts if (reading := read_number(cell))}
    units: Counter[str] = Counter()
    for cell, reading in readings.items():
        units[reading.unit] += counts[cell]
    usual = max(units, key=units.__getitem__, default="")
    # A spreadsheet shows or hides a currency or percent sign at will; "5k" among 500s is no 5.
    signs = [sign for sign, _ in units.most_common() if sign and sign[-1] in "%" + _CURRENCY]
    unit = usual if unit is None else unit
    allowed = {"", unit or "".join(signs[:1])}
    readings = {cell: reading for cell, reading in readings.items() if reading.unit in allowed}

    mark = _decimal_mark(table, name, readings, decimal)
    known = {}
    for cell, (point, comma, _) in readings.items():
        first, second = (comma, point) if mark == "," else (point, comma)
        value = first if first == first or table.decimal else second
        if np.isfinite(value):
            known[cell] = value
    words = {cell for cell in counts if cell not in known and name_key(cell) not in MISSING_NUMBER}
    values = np.array([known.get(cell, np.nan) for cell in cells])
    return Numbers(values, np.flatnonzero([cell in words for cell in cells]), mark, unit)


def describe_strays(table: Table, name: str, strays: Array, fault: str) -> str:
    """Name the first of these rows and count them; "" if there are none."""
    if not len(strays):
        return ""
    first = int(strays[0])
    return (
        f"{table.where(first)}: {shown(table.strings(name)[first])} in column {shown(name)} is "
        f"{fault} ({counted(len(strays), 'such cell')})"
    )
