"""Times of day and durations, both in days."""

import re

import numpy as np

from mcflearn._io.files.table import Cells, name_key
from mcflearn._types import Array
from mcflearn.tables._columns.reader import STRAY, CellReader, unread

DAY = 86_400  # seconds
LONGEST = 64  # characters in a date, a time or a duration

CLOCK = (
    r"(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?|(?= ?[ap]\.?m))"
    r"(?: ?(?P<half>[ap])\.?m\.?)?"
)
ZONE = r"(?P<utc>z|utc|gmt)?(?:(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?"
_TIME = re.compile(rf"{CLOCK} ?{ZONE}")

_AMOUNT = r"\d+(?:[.,]\d+)?"
_UNITS = {
    "w|wks?|weeks?": 7 * DAY,
    "d|days?": DAY,
    "h|hrs?|hours?": 3600,
    "m|mins?|minutes?": 60,
    "s|secs?|seconds?": 1,
}
_WITH_UNITS = re.compile("".join(rf"(?:({_AMOUNT}) ?(?:{names})\.?,? ?)?" for names in _UNITS))
_ISO = re.compile("p(?:(#)w)?(?:(-?#)d)?(?:t(?:(#)h)?(?:(#)m)?(?:(#)s)?)?".replace("#", _AMOUNT))
# As Python, pandas and spreadsheets print them. The days have a sign of their own.
_ELAPSED = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?|(?P<sign>-))?(?P<first>\d+)(?::(?P<minute>[0-5]\d))?"
    r":(?P<last>[0-5]\d(?P<fraction>[.,]\d+)?)"
)
_SEAT = re.compile(r"\d+[A-Z]")  # 26D is a seat or a flat
_BARE = re.compile(rf"-?{_AMOUNT}(?:e[-+]?\d+)?")


def _float(digits: str | None) -> float:
    return float((digits or "0").replace(",", "."))


def clock_seconds(match: re.Match[str]) -> float:
    """The seconds since midnight of a match of `CLOCK`."""
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "p")
    return 3600 * hour + 60 * _float(match["minute"]) + _float(match["second"])


def read_time(cell: str) -> float | None:
    """The share of the day that has passed, or None if the cell is no time of day.

    Examples
    --------
    >>> read_time("6:00 PM")
    0.75
    """
    match = _TIME.fullmatch(name_key(cell)) if len(cell) <= LONGEST else None
    return clock_seconds(match) / DAY if match and clock_seconds(match) <= DAY else None


def read_duration(cell: str, minutes_first: bool = False) -> float | None:
    """A length of time in days, or None if the cell is not one.

    ``12:30`` is hours and minutes, or with ``minutes_first`` minutes and seconds.

    Examples
    --------
    >>> [read_duration(cell) for cell in ["36:00:00", "1 day, 12:00:00", "1d 12h", "P1DT12H"]]
    [1.5, 1.5, 1.5, 1.5]
    """
    if len(cell) > LONGEST or _SEAT.fullmatch(cell):
        return None
    text = name_key(cell)
    if match := _ELAPSED.fullmatch(text):
        first, last = int(match["first"]), _float(match["last"])
        if match["minute"]:
            seconds = 3600 * first + 60 * int(match["minute"]) + last
        else:
            seconds = (60 * first + last) * (1 if minutes_first or match["fraction"] else 60)
        return _float(match["days"]) + (-seconds if match["sign"] else seconds) / DAY
    size = text.removeprefix("-")
    if (match := _WITH_UNITS.fullmatch(size) or _ISO.fullmatch(size)) and any(match.groups()):
        seconds = sum(_float(n) * s for n, s in zip(match.groups(), _UNITS.values(), strict=True))
        return (seconds if size == text else -seconds) / DAY
    return None


class TimeReader(CellReader):
    def read_cell(self, cell: str) -> float:
        if (value := read_time(cell)) is not None:
            return value
        if _BARE.fullmatch(text := cell.strip().lower()):  # a spreadsheet's cell, unformatted
            return _float(text) if 0 <= _float(text) < 1 else STRAY
        return unread(cell)


class DurationReader(CellReader):
    """A bare number is days, as in a spreadsheet, or with ``milliseconds`` as in `Table`."""

    def __init__(self, minutes_first: bool, milliseconds: bool = False) -> None:
        super().__init__()
        self.minutes_first, self.milliseconds = minutes_first, milliseconds

    def read_column(self, cells: Cells) -> Array:
        if not isinstance(cells, list) and cells.dtype.kind == "m":
            return cells / np.timedelta64(1, "D")
        return super().read_column(cells)

    def read_cell(self, cell: str) -> float:
        if (value := read_duration(cell, self.minutes_first)) is not None:
            return value
        if _BARE.fullmatch(text := cell.strip().lower()):
            return _float(text) / (1000 * DAY if self.milliseconds else 1)
        return unread(cell)
