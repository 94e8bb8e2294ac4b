"""Settling each column's format from all of its training cells."""

import math
from collections import Counter
from dataclasses import replace
from functools import cached_property

import numpy as np

from mcflearn._io.files.errors import option
from mcflearn._io.files.table import Cells, Table, cell_texts
from mcflearn._types import Array
from mcflearn.tables._columns.dates import (
    DATE_ORDERS,
    DAY_FIRST,
    MONTH_FIRST,
    DateParts,
    DateReader,
    first_year_for,
    split_date,
)
from mcflearn.tables._columns.formats import ColumnFormat, describe_cell, located
from mcflearn.tables._columns.numbers import (
    Reading,
    ambiguous_number,
    is_currency,
    read_number,
    read_plain,
    split_stored,
)
from mcflearn.tables._columns.reader import CellError
from mcflearn.tables._columns.summary import ColumnSummary, Summary

_POINT_CURRENCIES = ("$", "£", "usd", "gbp")
_WITNESSES = 200  # distinct cells of each other column that are asked for their conventions
_MAJORITY = 0.9  # of the cells that show a decimal mark; the rest are taken for slips
# Were their digits after the mark a fraction, one in ten would be shorter for lack of a last zero.
_MANY_AMBIGUOUS = 10
_VERY_MANY_AMBIGUOUS = 50


class FormatFinder:
    """Settles formats from a table's summary.

    ``table`` holds some or all of the rows. It gives the user's options, and lines for messages.

    Attributes
    ----------
    notes : list of str
        The choices that no cell could confirm.
    """

    def __init__(self, table: Table, summary: Summary) -> None:
        self.table, self.summary = table, summary
        self.notes: list[str] = []

    def settle(self, name: str, kind: str) -> ColumnFormat:
        """The format of a column of this kind. If it would need a guess, an `InputError`."""
        column = self.summary[name]
        try:
            if kind == "number":
                return self._number_format(name, column)
            if kind == "date":
                return self._date_format(name, column.cells)
        except CellError as error:
            raise located(error, self.table, name) from None
        if kind == "duration" and _has_minutes_first(cell_texts(column.cells)):
            return ColumnFormat(kind, unit="min")
        return ColumnFormat(kind)

    def _number_format(self, name: str, column: ColumnSummary) -> ColumnFormat:
        stored, sizes, texts = split_stored(column.cells)
        unit, decimal = "", self.table.decimal or ""
        if plain := _plain_numbers(texts):
            decimal = decimal or plain[0]
            sizes = np.append(sizes, plain[1])
        else:
            readings = {cell: reading for cell in texts if (reading := read_number(cell))}
            readings = {cell: reading.unabridged() for cell, reading in readings.items()}
            counts = dict(zip(texts, column.counts[~stored].tolist(), strict=True))
            units = Counter({"": int(column.counts[stored].sum())})
            for cell, reading in readings.items():
                units[reading.unit] += counts[cell]
            # Numbers that are stored as such never show the percent sign of their neighbours.
            unit = "%" if "%" in units and stored.any() else units.most_common(1)[0][0]
            unit = unit or next((sign for sign, _ in units.most_common() if is_currency(sign)), "")
            readings = {cell: r for cell, r in readings.items() if r.unit in ("", "%", unit)}
            decimal = decimal or self._decimal_mark(name, readings)
            alike = (r for r in readings.values() if (r.unit == "%") == (unit == "%"))
            sizes = np.append(
                sizes, [r.under(decimal) / (100 if unit == "%" else 1) for r in alike]
            )
        sizes = np.abs(sizes[np.isfinite(sizes)])
        whole = not decimal and not (sizes % 1).any() and unit != "%"
        decimal = decimal or self._table_mark or ("" if whole else ".")
        magnitude = float(np.quantile(sizes, 0.9, method="higher")) if len(sizes) else 1.0
        return ColumnFormat("number", decimal, unit, magnitude, whole)

    def _decimal_mark(self, name: str, readings: dict[str, Reading]) -> str:
        """The mark for cells such as 1,234: from the column, the other columns, or custom."""
        marks = Counter(reading.mark for reading in readings.values() if reading.mark)
        ambiguous = [cell for cell, reading in readings.items() if reading.ambiguous]
        for mark, count in marks.most_common(1):
            if not ambiguous or count >= _MAJORITY * marks.total():
                return mark
        if not ambiguous:
            return ""
        cell, reading = ambiguous[0], readings[ambiguous[0]]
        if not marks and len({"," in cell for cell in ambiguous}) == 1:
            if mark := self._table_mark or _customary_mark(ambiguous, readings):
                return mark
            if self.table.point_is_usual and "," not in cell:
                return "."
            if self.table.point_is_usual and len(ambiguous) >= _MANY_AMBIGUOUS:
                problem = f"is read as {reading.point:g}. If not so, use {option('decimal', ',')}"
                self.notes.append(describe_cell(self.table, name, cell, problem))
                return "."
        raise ambiguous_number(cell, reading)

    @cached_property
    def _witnesses(self) -> list[list[str]]:
        heads = (column.cells[:_WITNESSES] for column in self.summary.columns.values())
        return [split_stored(cells)[2] for cells in heads]

    @cached_property
    def _table_mark(self) -> str:
        """The decimal mark of the table's columns of numbers, if they agree."""
        marks = set()
        for texts in self._witnesses:
            marked = [read_number(cell) for cell in texts if "." in cell or "," in cell]
            if 2 * marked.count(None) < len(marked):
                marks |= {reading.mark for reading in marked if reading and reading.mark}
        return marks.pop() if len(marks) == 1 else ""

    @cached_property
    def _table_order(self) -> str:
        """The order of day and month in the table's columns of dates, if they agree."""
        dates = (split_date(cell) for texts in self._witnesses for cell in texts)
        orders = {parts.order for parts in dates if parts and parts.order}
        return orders.pop() if len(orders) == 1 else ""

    def _date_format(self, name: str, cells: Cells) -> ColumnFormat:
        dates = {cell: parts for cell in cell_texts(cells) if (parts := split_date(cell))}
        offsets = Counter(p.utc_offset for p in dates.values() if p.utc_offset is not None)
        settled = ColumnFormat(
            "date",
            first_year=first_year_for([parts.year for parts in dates.values()]),
            utc_offset=max(sorted(offsets), key=offsets.__getitem__, default=0),
            seconds=True,
        )
        # A date in the less usual order is refused when the column is read.
        orders = Counter(parts.order for parts in dates.values() if parts.order)
        if self.table.date_order:
            order = DATE_ORDERS[self.table.date_order]
        else:
            order = max(orders, key=orders.__getitem__, default="") or self._table_order
        if not order and (cell := next((c for c, p in dates.items() if p.ambiguous), None)):
            order = _likelier_order(dates, settled)
            other = option("date_order", "mdy" if order == DAY_FIRST else "dmy")
            problem = f"is read with the {order}, which no date confirms. If not so, use {other}"
            self.notes.append(describe_cell(self.table, name, cell, problem))
        return replace(settled, date_order=order)


def _plain_numbers(texts: list[str]) -> tuple[str, Array] | None:
    """The decimal mark and the values, if `float` reads every cell and the mark is proven."""
    typed = "".join(texts)
    mark = "," if "," in typed else "." if "." in typed else ""
    if (values := read_plain(texts, mark)) is None:
        return None
    readings = (read_number(cell) for cell in texts if mark in cell)
    return (mark, values) if not mark or any(r and r.mark for r in readings) else None


def _customary_mark(ambiguous: list[str], readings: dict[str, Reading]) -> str:
    """The decimal mark of a column in which every mark is followed by three digits."""
    cell, unit = ambiguous[0].strip(), readings[ambiguous[0]].unit
    unmarked = sum(0 < r.point == r.comma < 1000 for r in readings.values())
    # With three fixed decimals no number would lack the mark, so it groups thousands.
    if unmarked >= 3 and len(ambiguous) >= (
        _MANY_AMBIGUOUS if "," in cell else _VERY_MANY_AMBIGUOUS
    ):
        return "." if "," in cell else ","
    if not is_currency(unit):
        return ""
    # Money has three decimals only in small prices, such as that of fuel, with its own mark.
    mark, other = (",", ".") if "," in cell else (".", ",")
    if unit in _POINT_CURRENCIES:
        return "."
    usual = "." if cell.rstrip(")-")[-1].isdigit() and unit not in ("r$", "kr") else ","
    small = all(abs(readings[each].under(mark)) < 10 for each in ambiguous)
    return mark if small and mark == usual else other


def _likelier_order(dates: dict[str, DateParts], settled: ColumnFormat) -> str:
    """Monthly data falls on the first. Otherwise the dates are likelier to lie close together."""
    slashed = {cell: parts for cell, parts in dates.items() if parts.slashed}
    if len({parts.year for parts in slashed.values()}) > 1:
        if all(parts.day == 1 for parts in slashed.values()):
            return DAY_FIRST
        if all(parts.month == 1 for parts in slashed.values()):
            return MONTH_FIRST

    def span(order: str) -> float:
        reader = DateReader(order, settled.first_year, settled.utc_offset, settled.seconds)
        days = [reader.days(cell, parts) for cell, parts in slashed.items()]
        return max(filter(math.isfinite, days), default=0) - min(days)

    return min(DAY_FIRST, MONTH_FIRST, key=span)


def _has_minutes_first(cells: list[str]) -> bool:
    """Whether 45:10 stands beside 1:02:03, as race times and playing times do."""
    short = [cell.strip().partition(":")[0] for cell in cells if cell.count(":") == 1]
    minutes = all(first.isdecimal() and int(first) < 60 for first in short)
    return bool(short) and minutes and any(cell.count(":") == 2 for cell in cells)
