"""Numbers as people type them: either decimal mark, grouped thousands, signs and units."""

import math
import re
from typing import NamedTuple

import numpy as np

from mcflearn._io.files.errors import option
from mcflearn._io.files.table import NUMBER_TYPES, Cells, cell_texts, name_key
from mcflearn._types import Array
from mcflearn.tables._columns.reader import STRAY, CellError, CellReader, unread

_SYMBOLS = "$€£¥₹₩₽₺₪₫฿₱₦₴"
_CODES = "usd|eur|gbp|chf|jpy|cny|inr|aud|cad|nzd|sek|nok|dkk|pln|czk|huf|brl|mxn|zar|kr|rs|zł|kč"
_CURRENCY = re.compile(rf"[a-z]{{0,2}}[{_SYMBOLS}]|{_CODES}")
_AMOUNT = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?P<before>{_CURRENCY.pattern})(?:(?<=[rs])\.(?= ))?)? ?"
    r"(?P<inner>[-+]?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>e[-+]?\d+)?(?P<trailing>-?)"
    rf" ?(?P<after>%|{_CURRENCY.pattern}|(?:[^\W\d_]|°){{1,7}}(?:/?[^\W\d_]{{1,3}}|[23])?)?"
)
# Accounting formats put a loss in brackets, and show zero as a dash beside the currency.
_BRACKETS = re.compile(r"([^()\d]*)\(([^()]+)\)([^()\d]*)")
_ZERO = re.compile(rf"({_CURRENCY.pattern}) ?-|- ?({_CURRENCY.pattern})")
_FACTORS = {"k": 1e3, "m": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9}
_ABRIDGED = re.compile(rf"({_CURRENCY.pattern})({'|'.join(_FACTORS)})")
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
_BOOLEANS = {"true": 1.0, "false": 0.0}
_LONGEST = 64  # characters; it bounds the patterns' backtracking
# From this magnitude on, a column of whole numbers has values that would be grouped.
_GROUPED_FROM = 100
# Up to so many times its magnitude, a value may well belong to a column.
_REACH = 10
# Up to this magnitude, a column without percent signs is taken to hold fractions of 1.
_LARGEST_FRACTION = 2
# So many cells with the other decimal mark are another convention, and not slips.
_MANY_CONTRARY = 10


class Reading(NamedTuple):
    """A cell's value under each decimal mark: NaN where that mark makes no sense of it."""

    point: float
    comma: float
    unit: str = ""

    @property
    def mark(self) -> str:
        """The only decimal mark under which the cell is a number, or "" if both will do."""
        return "," if math.isnan(self.point) else "." if math.isnan(self.comma) else ""

    @property
    def ambiguous(self) -> bool:
        return abs(self.point - self.comma) > 0

    def unabridged(self) -> "Reading":
        """The amount in its plain currency, if it is one such as $1.2M."""
        if not (match := _ABRIDGED.fullmatch(self.unit)):
            return self
        factor = _FACTORS[match[2]]
        return Reading(self.point * factor, self.comma * factor, match[1])

    def under(self, decimal: str) -> float:
        """The value under this mark, or under the other if the cell allows only that."""
        return self.comma if (self.mark or decimal) == "," else self.point


def read_number(cell: str) -> Reading | None:
    """Read one cell, or return None if it is no number.

    Examples
    --------
    >>> read_number("($1,234)")
    Reading(point=-1234.0, comma=-1.234, unit='$')
    """
    if len(cell) > _LONGEST:
        return None
    text = cell.strip().lower() if cell.isascii() else name_key(cell).translate(_SIGNS)
    if "  " in text:
        text = " ".join(text.split())
    if "(" in text and (parts := _BRACKETS.fullmatch(text)):
        text = "-" + "".join(part.strip() for part in parts.groups())
    if not (match := _AMOUNT.fullmatch(text)):
        zero = _ZERO.fullmatch(text)
        return Reading(0.0, 0.0, zero[1] or zero[2]) if zero else None
    if len(sign := match["sign"] + match["inner"] + match["trailing"]) > 1:
        return None
    unit = (match["before"] or "") + (match["after"] or "")
    values = []
    for pattern in _DIGITS.values():
        value = math.nan
        if digits := pattern.fullmatch(match["digits"]):
            whole = "".join(filter(str.isdigit, digits[1]))
            value = float(f"{sign}{whole}.{digits[2] or 0}{match['power'] or ''}")
        values.append(value)
    point, comma = values
    return None if math.isnan(point) and math.isnan(comma) else Reading(point, comma, unit)


def is_currency(unit: str) -> bool:
    return bool(_CURRENCY.fullmatch(unit))


def read_plain(cells: list[str], decimal: str) -> Array | None:
    """The quick way, for cells that `float` reads: no grouping, no unit, and only this mark."""
    typed = "".join(cells)
    if "_" in typed or any(mark in typed for mark in ".," if mark != decimal):
        return None
    pointed = (cell.replace(",", ".") for cell in cells) if decimal == "," else cells
    try:
        return np.array([math.nan if cell in _USUAL_GAPS else float(cell) for cell in pointed])
    except ValueError:
        return None


def split_stored(cells: Cells) -> tuple[Array, Array, list[str]]:
    """Which cells are stored as numbers, their values, and the other cells as text."""
    if isinstance(cells, list) or cells.dtype.kind not in "iufmO":
        return np.zeros(len(cells), bool), np.zeros(0), cell_texts(cells)
    if cells.dtype != object:
        days = cells.dtype.kind == "m"
        values = cells / np.timedelta64(1, "D") if days else cells.astype(float)
        return np.ones(len(cells), bool), values, []
    stored = np.array([isinstance(cell, NUMBER_TYPES) for cell in cells], bool)
    values = np.array([float(str(cell)) for cell in cells[stored]])  # 10**400 overflows otherwise
    return stored, values, cell_texts(cells[~stored])


class NumberReader(CellReader):
    """Reads amounts. The first four parameters are those of `ColumnFormat`.

    With ``given``, the user gave the decimal mark, so that cells with the other cast no doubt.
    Without ``point_is_usual`` or a decimal mark, ``1.234`` is refused.
    """

    def __init__(
        self,
        decimal: str,
        unit: str | None,
        magnitude: float,
        whole: bool,
        given: bool = False,
        point_is_usual: bool = True,
    ) -> None:
        super().__init__()
        self.decimal, self.unit, self.magnitude, self.whole = decimal, unit, magnitude, whole
        self.given, self.point_is_usual = given, point_is_usual
        self._contrary: list[str] = []
        self._ambiguous = ""

    def read_column(self, cells: Cells) -> Array:
        if not isinstance(cells, list) and cells.dtype.kind in "iuf" and self.unit != "%":
            return cells.astype(float)
        stored, numbers, texts = split_stored(cells)
        if self.unit == "%" and (large := (np.abs(numbers) > max(1, 2 * self.magnitude))).any():
            first = np.flatnonzero(stored)[large.argmax()]
            problem = "is stored as a number among percentages, where 1 means 100%"
            self.remarks[problem] = cell_texts(cells[first : first + 1])[0]
        if not texts:
            return numbers
        mark = "" if self.whole else self.decimal or ("." if self.point_is_usual else "")
        if self.unit == "%" or (read := read_plain(texts, mark)) is None:
            read = super().read_column(texts)
            self._check_marks()
        values = np.empty(len(cells))
        values[stored], values[~stored] = numbers, read
        return values

    def read_cell(self, cell: str) -> float:
        if not (reading := read_number(cell)):
            value = _BOOLEANS.get(cell.strip().lower())
            return unread(cell) if value is None else value
        if reading.unit != self.unit:
            reading = reading.unabridged()
        if not self._allows(reading.unit):
            return STRAY
        if self.decimal and reading.mark not in ("", self.decimal) and not self.given:
            self._contrary.append(cell)
        mark = self._mark_of_ambiguous(cell, reading) if reading.ambiguous else ""
        value = reading.under(mark)
        if reading.unit == "%" or self.unit == "%":
            return self._percentage(cell, value, signed=reading.unit == "%")
        return value

    def _allows(self, unit: str) -> bool:
        """A spreadsheet shows or hides a currency or percent sign at will, but 5k is no 5."""
        if not unit or unit == self.unit:
            return True
        return not self.unit and (unit == "%" or is_currency(unit))

    def _mark_of_ambiguous(self, cell: str, reading: Reading) -> str:
        if self.whole and max(abs(reading.point), abs(reading.comma)) <= _REACH * self.magnitude:
            mark = "." if "," in cell else ","
            if mark != (self.decimal or "."):
                problem = "is read as thousands, since the column had only whole numbers. If it is"
                self.remarks.setdefault(
                    f"{problem} not, use {option('decimal', self.decimal or '.')}", cell
                )
            return mark
        if self.decimal:
            self._ambiguous = self._ambiguous or cell
            return self.decimal
        if self.point_is_usual and ("," not in cell or self.magnitude >= _GROUPED_FROM):
            return "."
        raise ambiguous_number(cell, reading)

    def _percentage(self, cell: str, value: float, signed: bool) -> float:
        """Where only the cell or only its column has a percent sign, 40% is 0.4 or 40.

        The column's magnitude in training tells which.
        """
        if signed and (self.unit == "%" or self.magnitude <= _LARGEST_FRACTION):
            return value / 100
        in_range = abs(value) <= 2 * self.magnitude
        if signed:
            problem = "without its percent sign" if in_range else "as a fraction of 1"
            self.remarks.setdefault(f"is read {problem}, since the column had no such sign", cell)
        elif not in_range:
            self.remarks.setdefault("lacks the column's percent sign, and is read with it", cell)
        elif value and not value % 1:
            self.remarks.setdefault("lacks the column's percent sign; 1 is read as 100%", cell)
        return value if in_range else value / 100

    def _check_marks(self) -> None:
        """Cells with the other decimal mark change no value, but cast doubt on ambiguous ones."""
        if not (self._contrary and self._ambiguous):
            return
        other = "," if self.decimal == "." else "."
        problem = (
            f"has the decimal mark {other!r}, but the column's is {self.decimal!r}, which makes "
            f"{self._ambiguous.strip()!r} {self.read_cell(self._ambiguous):g}. If that is wrong, "
            f"use {option('decimal', other)}"
        )
        if len(self._contrary) >= _MANY_CONTRARY:
            raise CellError(self._contrary[0], problem)
        self.remarks[problem] = self._contrary[0]


def ambiguous_number(cell: str, reading: Reading) -> CellError:
    return CellError(
        cell,
        f"could be {reading.point:g} or {reading.comma:g}. "
        f"Choose with {option('decimal', '.')} or {option('decimal', ',')}",
    )
