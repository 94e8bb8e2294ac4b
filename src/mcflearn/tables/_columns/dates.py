"""Dates, as days since 1970."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

import numpy as np

from mcflearn._io.files.errors import option
from mcflearn._io.files.table import Cells, name_key
from mcflearn._types import Array
from mcflearn.tables._columns.reader import STRAY, CellError, CellReader, unread
from mcflearn.tables._columns.times import CLOCK, DAY, LONGEST, ZONE, clock_seconds

DAY_FIRST, MONTH_FIRST = "day first", "month first"
# From the values of the option to those that models store.
DATE_ORDERS = {"dmy": DAY_FIRST, "mdy": MONTH_FIRST}
POSIX_FIRST_YEAR = 1969  # the earliest year that strptime makes of two digits

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES, 1)
    for length in range(3, len(name) + 1)
}
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<year>\d{4}|\d\d)"
_TIME = rf"(?:(?:,? |t| at ){CLOCK} ?{ZONE})?"
_SLASHED = re.compile(rf"{_WEEKDAY}(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/]{_YEAR}{_TIME}")
_PATTERNS = (
    _SLASHED,
    re.compile(rf"(?P<year>\d{{4}})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?{_TIME}"),
    re.compile(rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{{4}}){_TIME}"),
    re.compile(rf"(?P<day>\d\d)\.(?P<month>\d\d)\.{_YEAR}{_TIME}"),  # 3.9.26 is a version
    re.compile(rf"{_WEEKDAY}{_DAY}[-/ ]?{_NAME}(?:[-/ ]|, )?{_YEAR}{_TIME}"),
    re.compile(rf"{_WEEKDAY}{_NAME}[-/ ]{_DAY}(?:[-/ ]|, ?){_YEAR}{_TIME}"),
    # A month stands for its first day.
    re.compile(rf"{_NAME}(?:[-/]|,? (?=\d{{4}})){_YEAR}"),
    re.compile(r"(?P<year>(?:19|20)\d\d)-(?P<month>0[1-9]|1[0-2])"),
    re.compile(r"(?P<month>0[1-9]|1[0-2])/(?P<year>(?:19|20)\d\d)"),
)
_EPOCH = date(1970, 1, 1).toordinal()
_SERIAL, _SERIAL_OF_EPOCH = re.compile(r"[1-7]\d{4}(?:[.,]\d+)?", re.ASCII), 25_569
_COMPACT = re.compile(r"(?:19|20)\d\d[01]\d[0-3]\d", re.ASCII)
_UNIX_TIME = re.compile(r"-?\d{1,13}", re.ASCII)
_EARLY_FIRST_YEAR = 1950  # that of training dates around 2000
# Two-digit years are put in the century that has their middle before this year.
_LATEST_MIDDLE = 2045


class DateParts(NamedTuple):
    """A date as typed. If ``slashed``, day and month may have to change places."""

    year: int  # below 100 if it had two digits
    month: int
    day: int
    seconds: float
    utc_offset: int | None  # minutes
    slashed: bool = False

    @property
    def order(self) -> str:
        """The only order of day and month that makes a date, or "" if both or neither do."""
        if not self.slashed or (self.day > 12) == (self.month > 12):
            return ""
        return DAY_FIRST if self.day > 12 else MONTH_FIRST

    @property
    def ambiguous(self) -> bool:
        return self.slashed and self.day != self.month and max(self.day, self.month) <= 12


def split_date(cell: str) -> DateParts | None:
    """Take one cell apart, or return None if it is no date.

    Examples
    --------
    >>> split_date("13 Jan 70 1:00 pm")
    DateParts(year=70, month=1, day=13, seconds=46800.0, utc_offset=None, slashed=False)
    """
    if len(cell) > LONGEST:
        return None
    if len(cell) in (10, 19) and cell[4] == cell[7] == "-" and cell[0] != "0":
        with suppress(ValueError):
            if (at := datetime.fromisoformat(cell)).tzinfo is None:
                seconds = 3600 * at.hour + 60 * at.minute + at.second
                return DateParts(at.year, at.month, at.day, seconds, None)
    text = name_key(cell)
    match = next((match for pattern in _PATTERNS if (match := pattern.fullmatch(text))), None)
    if not match or (len(match["year"]) == 4 and int(match["year"]) < 100):
        return None
    parts = match.groupdict()
    offset = None
    if zone := parts.get("zone"):
        offset = 60 * int(zone) + int(zone[0] + (parts["zone_minute"] or "0"))
    elif parts.get("utc"):
        offset = 0
    return DateParts(
        int(parts["year"]),
        _MONTHS.get(parts["month"]) or int(parts["month"]),
        int(parts.get("day", 1)),
        clock_seconds(match) if parts.get("hour") else 0.0,
        offset,
        match.re is _SLASHED,
    )


def first_year_for(years: Sequence[int]) -> int:
    """The start of the hundred years in which two-digit years fall, given a column's years.

    Examples
    --------
    >>> first_year_for([50, 75, 99]), first_year_for([98, 3, 24])
    (1924, 1961)
    """
    if full := sorted({year for year in years if year >= 100}):
        return full[(len(full) - 1) // 2] - 50
    if not (short := sorted(set(years))):
        return POSIX_FIRST_YEAR
    # The years run on from the widest gap between them, or from 30 if they leave none.
    gaps = np.diff(short, prepend=short[-1] - 100)
    gap, _, start = max(zip(gaps.tolist(), (-abs(y - 30) for y in short), short, strict=True))
    half = (100 - gap) // 2
    middle = _LATEST_MIDDLE - 100 + (start + half - _LATEST_MIDDLE) % 100
    return middle - min(50, 99 - (100 - gap - half))


class DateReader(CellReader):
    """Reads dates. The first four parameters are those of `ColumnFormat`.

    With ``strict``, the user gave the order, and a date in the other order is a stray.
    ``milliseconds`` is as in `Table`.
    """

    def __init__(
        self,
        date_order: str,
        first_year: int,
        utc_offset: int,
        seconds: bool,
        strict: bool = False,
        milliseconds: bool = False,
    ) -> None:
        super().__init__()
        self.date_order, self.first_year, self.utc_offset = date_order, first_year, utc_offset
        self.seconds, self.strict, self.milliseconds = seconds, strict, milliseconds

    def read_column(self, cells: Cells) -> Array:
        if isinstance(cells, list) or cells.dtype.kind != "M":
            return super().read_column(cells)
        moments = cells.astype("M8[us]" if self.seconds else "M8[m]")
        days = moments.astype("M8[D]")
        seconds = (moments - days) / np.timedelta64(1, "s")
        return (days - np.datetime64(0, "D")) / np.timedelta64(1, "D") + seconds / DAY

    def read_cell(self, cell: str) -> float:
        parts = split_date(cell)
        return self._read_number(cell) if parts is None else self.days(cell, parts)

    def days(self, cell: str, parts: DateParts) -> float:
        year, month, day, seconds, offset, slashed = parts
        if slashed:
            order = parts.order or self.date_order
            if self.date_order and order != self.date_order:
                if self.strict:
                    return STRAY
                raise CellError(
                    cell,
                    f"has the {order}, but the column's dates have the {self.date_order}. "
                    f"Correct it, or give the order of all with {option('date_order')}",
                )
            if not order and parts.ambiguous:
                raise ambiguous_date(cell)
            if order == MONTH_FIRST:
                month, day = day, month
        if year < 100:
            year = self.first_year + (year - self.first_year) % 100
        if not self.seconds:
            seconds -= seconds % 60
        if offset is not None:
            seconds += 60 * (self.utc_offset - offset)
        try:
            return date(year, month, day).toordinal() - _EPOCH + seconds / DAY
        except ValueError:
            return STRAY

    def _read_number(self, cell: str) -> float:
        """Among dates, a number is what a program wrote in place of one."""
        text = cell.strip()
        if _SERIAL.fullmatch(text):  # a spreadsheet's cell that has lost its format
            return float(text.replace(",", ".")) - _SERIAL_OF_EPOCH
        if _COMPACT.fullmatch(text):
            return self.days(cell, DateParts(int(text[:4]), int(text[4:6]), int(text[6:]), 0, None))
        if not _UNIX_TIME.fullmatch(text):
            return unread(cell)
        count, digits = int(text), len(text.lstrip("-"))
        # Shorter counts of milliseconds fall close to 1970, and could be seconds of later years.
        early = self.first_year <= _EARLY_FIRST_YEAR or not count % (1000 * DAY)
        if digits > 10 or (self.milliseconds and early):
            return (count / 1000 + 60 * self.utc_offset) / DAY
        return (count + 60 * self.utc_offset) / DAY if digits > 8 else STRAY


def ambiguous_date(cell: str) -> CellError:
    return CellError(
        cell,
        "could have the day or the month first. "
        f"Choose with {option('date_order', 'dmy')} or {option('date_order', 'mdy')}",
    )
