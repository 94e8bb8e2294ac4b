"""Dates, as days since 1970."""

import re
from datetime import date

import numpy as np

from mcflearn._io.files.errors import InputError, shown
from mcflearn._io.files.table import Table, name_key
from mcflearn.tables._columns.cells import MISSING_NUMBER
from mcflearn.tables._columns.numbers import Numbers

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_TIME = (
    r"(?:,?[ t](?P<hour>\d\d?):(?P<minute>\d\d)(?::\d\d(?:[.,]\d+)?)?(?: ?(?P<half>[ap])m)?"
    r" ?(?:z|utc|(?P<zone>[-+]\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_SLASHED = re.compile(r"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/](?P<year>\d{4}|\d\d)" + _TIME)
_PATTERNS = [
    re.compile(r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _TIME),
    re.compile(r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})" + _TIME),
    re.compile(rf"(?P<day>\d\d?)[- ]{_NAME}[- ](?P<year>\d{{4}}|\d\d)" + _TIME),
    re.compile(rf"{_NAME} (?P<day>\d\d?),? (?P<year>\d{{4}})" + _TIME),
    _SLASHED,
]
_ORDERS = ("day first", "month first")
_EPOCH = date(1970, 1, 1).toordinal()
_SERIAL, _SERIAL_OF_EPOCH = re.compile(r"[1-7]\d{4}(?:[.,]\d+)?", re.ASCII), 25_569


class DateOrderError(InputError):
    """Nothing in the column tells whether the day or the month comes first."""


def read_date(cell: str) -> dict[str, float]:
    """A cell's value under each order of day and month that makes a date of it.

    Examples
    --------
    >>> read_date("1/13/1970 12:00")
    {'month first': 12.5}
    """
    text = name_key(cell) if len(cell) < 50 else ""
    match = next((match for pattern in _PATTERNS if (match := pattern.fullmatch(text))), None)
    if not match:
        return {}
    year, day = int(match["year"]), int(match["day"])
    if len(match["year"]) == 2:
        year += 2000 if year < 69 else 1900
    month = _MONTHS.index(match["month"]) + 1 if match["month"] in _MONTHS else int(match["month"])
    hour = int(match["hour"] or 0)
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "p")
    minutes = 60 * hour + int(match["minute"] or 0)
    if zone := match["zone"]:
        minutes -= 60 * int(zone) + int(zone[0] + (match["zone_minute"] or "0"))
    readings = {}
    pairs = (month, day), (day, month) if match.re is _SLASHED else (month, day)
    for order, pair in zip(_ORDERS, pairs, strict=True):
        try:
            readings[order] = date(year, *pair).toordinal() - _EPOCH + minutes / 1440
        except ValueError:
            continue
    return readings


def _read_serial(cell: str) -> dict[str, float]:
    """Among dates, five digits are what a spreadsheet shows once a cell loses its format."""
    if not _SERIAL.fullmatch(cell.strip()):
        return {}
    return dict.fromkeys(_ORDERS, float(cell.replace(",", ".")) - _SERIAL_OF_EPOCH)


def read_dates(table: Table, name: str, usual: str = "") -> tuple[Numbers, str]:
    """Return a column's values and its order of day and month. `usual` is that of training."""
    cells = table.strings(name)
    readings = {cell: read_date(cell) or _read_serial(cell) for cell in dict.fromkeys(cells)}
    proven = {min(reading) for reading in readings.values() if len(reading) == 1} or {usual}
    order = proven.pop() if len(proven) == 1 else ""
    values = {}
    for cell, reading in readings.items():
        if not order and len(set(reading.values())) > 1:
            raise DateOrderError(
                f"{table.where(cells.index(cell))}: {shown(cell)} in column {shown(name)} could "
                "have the day or the month first. Write the dates with the year first."
            )
        values[cell] = reading.get(order, max(reading.values(), default=np.nan))
    words = {c for c, found in readings.items() if not found and name_key(c) not in MISSING_NUMBER}
    strays = np.flatnonzero([cell in words for cell in cells])
    return Numbers(np.array([values[cell] for cell in cells]), strays), order
