"""CSV and TSV: choosing the separator and the meaning of quotes for Python's `csv` to split by."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from mcflearn._io.files.errors import MAX_LINE, InputError, advice, option
from mcflearn._io.files.header import HEAD_ROWS, filled, named_header, split_header
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.streams import Line, look_ahead, without_pauses
from mcflearn._io.files.table import PAUSE, Origin, Row, Table, tables_of

if TYPE_CHECKING:
    from _csv import Reader

_CANDIDATES = "\t,;|"
_NO_SEPARATOR = "\udfff"  # for a single column; decoded text holds no lone surrogate
_EXCEL_HINT = re.compile(r'"?sep=([^"\n])"?\n')
_QUOTE_LINES = 1000


def _reader(texts: Iterable[str], separator: str, quote: str, strict: bool = True) -> "Reader":
    # The limit is shared by the whole process, so it is only ever raised.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    return csv.reader(
        texts,
        delimiter=separator,
        quotechar=None if quote == "none" else quote,
        quoting=csv.QUOTE_NONE if quote == "none" else csv.QUOTE_MINIMAL,
        skipinitialspace=True,
        strict=strict,
    )


def _trial(head: Sequence[Line], separator: str, quote: str) -> list[Row]:
    reader = _reader((line.text for line in head), separator, quote, strict=False)
    try:
        return [Row(reader.line_num, cells) for cells in reader if filled(cells)]
    except csv.Error:
        return []


def _fit(rows: Sequence[Row], options: ReadOptions) -> tuple[bool, float, int]:
    """How well rows make a table: expected names, then the share and number of even rows."""
    header = named_header(rows, options.expected)
    widths = [len(row.cells) for row in rows if not header or row.line >= header.line]
    usual = Counter(width for width in widths if width > 1).most_common(1)
    if not usual or (header and len(header.cells) == 1):
        return False, 0.0, 0
    width = widths[0] if header else usual[0][0]
    even = widths.count(width)
    # A lone wide row under narrow ones is a text with a comma, not a header under titles.
    if even == 1 and widths[0] != width:
        return False, 0.0, 0
    return header is not None, even / (len(widths) - widths.index(width)), even


def _fits(head: Sequence[Line], options: ReadOptions) -> dict[str, tuple[bool, float, int]]:
    quotes = [options.quote] if options.quote else ['"', "none"]
    return {
        mark: max(_fit(_trial(head, mark, quote), options) for quote in quotes)
        for mark in _CANDIDATES
    }


def is_table(head: Sequence[Line], options: ReadOptions) -> bool:
    """Whether lines that could be plain texts have an expected column, or even rows of cells."""
    if named_header(_trial(head[:1], _NO_SEPARATOR, '"'), options.expected):
        return True
    for mark, (named, even, rows) in _fits(head, options).items():
        if named and even >= 0.9 and (rows > 1 or len(head) == 1):
            return True
        # Prose has a space after its commas, and not the same number in every line.
        if even == 1 and rows > 1 and re.search(rf"[{mark}]\S", head[0].text):
            return True
    return False


def _find_separator(head: Sequence[Line], layout: Layout, options: ReadOptions) -> str:
    fits = _fits(head, options)
    best = max(fits.values())
    marks = [mark for mark, fit in fits.items() if fit == best]
    first = _trial(head, marks[0], options.quote or '"')[:1]
    if not best[0] and (not first or len(first[0].cells) == 1):
        whole_lines = _trial(head, _NO_SEPARATOR, options.quote or '"')
        if best[1] < 0.9 or named_header(whole_lines, options.expected):
            return _NO_SEPARATOR
    if len(marks) > 1 and "\t" not in marks and best[2]:
        raise InputError(
            f"{layout.name}, line {head[0].number}: both {marks[0]!r} and {marks[1]!r} could "
            f"separate the columns. Choose with {option('separator')}."
        )
    return marks[0]


def _find_quote(window: Sequence[Line], separator: str, width: int, name: str) -> str:
    """Whether quotes enclose cells or are plain text, from the first lines that hold any."""
    texts = [line.text for line in window]
    reader = _reader(texts, separator, '"')

    def whole_rows(texts: Sequence[str]) -> bool:
        return all(text.count(separator) == width - 1 for text in texts if text.strip())

    start, proven, doubtful = 0, False, None
    try:
        for cells in reader:
            lines = texts[start : reader.line_num]
            typed = "".join(lines)
            # A program that quotes cells would have doubled this quote.
            if separator == "\t" and typed.count('"') < 2 * sum(
                cell.count('"') + 1 for cell in cells if '"' in cell
            ):
                return "none"
            # Two stray quotes make one valid row out of several. Prose has a space after a comma.
            prose = separator != "\t" and any(separator + " " in text for text in lines[1:])
            if len(lines) > 1 and width > 1 and whole_rows(lines) and not prose:
                doubtful = doubtful or window[start].number
            elif '"' in typed and not whole_rows(lines):
                proven = True
            start = reader.line_num
    except csv.Error:
        # A quote still open at the end of the window may close just after it.
        open_at_end = reader.line_num == len(texts) and not whole_rows(texts[start:])
        # With commas, quotes are text only if the very first is a stray and no row needs any.
        if not open_at_end and (separator == "\t" or (not start and whole_rows(texts))):
            return "none"
    if doubtful and (separator == "\t" or not proven):
        as_one = advice(python="quote='\"'", command="--quote '\"'")
        raise InputError(
            f"{name}, line {doubtful}: a quote joins lines that could each be a row. Use "
            f"{option('quote', 'none')} if they are rows, or {as_one} if they are one."
        )
    return '"'


def _is_cut_short(window: Sequence[Line], separator: str, width: int) -> bool:
    """Whether the lines end inside a quoted cell. A whole TSV row's quote may be a stray."""
    if separator == "\t" and window[0].text.count(separator) == width - 1:
        return False
    # A further line comes out as a row of its own, unless a quote is open.
    *_, last = _reader([*(line.text for line in window), "\n"], separator, '"', strict=False)
    return bool(last)


def _split(lines: Iterator[Line], separator: str, quote: str, layout: Layout) -> Iterator[Row]:
    start = end = characters = 0

    def texts() -> Iterator[str]:
        nonlocal start, end, characters
        for end, text in lines:
            start = start or end
            characters += len(text)
            if characters > MAX_LINE:
                raise csv.Error(f"a row longer than the limit of {MAX_LINE:,} characters")
            yield text

    try:
        for cells in _reader(texts(), separator, quote):
            layout.multiline_rows += end > start
            yield Row(start, cells)
            start = characters = 0
    except csv.Error as error:
        raise InputError(
            f"{layout.name}, line {start}: a quoted cell does not end properly ({error}). "
            f"If quotes are plain text here, use {option('quote', 'none')}."
        ) from error


def _rows(
    lines: Iterator[Line], separator: str, layout: Layout, options: ReadOptions
) -> Iterator[Row]:
    """Split lines, leaving the meaning of quotes open until the first one is met."""
    if options.quote is None:
        window: list[Line] = []

        def before_quotes() -> Iterator[Line]:
            for line in lines:
                if '"' in line.text:
                    window.extend([line, *look_ahead(lines, _QUOTE_LINES)])
                    return
                yield line

        width = 0
        for row in _split(before_quotes(), separator, "none", layout):
            width = len(row.cells) if filled(row.cells[:1]) else max(width, len(row.cells))
            yield row
        if not window:
            return
        width = width or window[0].text.count(separator) + 1
        while window[-1].number == PAUSE and _is_cut_short(window, separator, width):
            if not (more := look_ahead(lines, _QUOTE_LINES)):
                break
            window += more
        layout.quote = _find_quote(without_pauses(window), separator, width, layout.name)
        lines = chain(window, lines)
    else:
        layout.quote = options.quote
    yield from _split(lines, separator, layout.quote, layout)


def read_delimited(
    lines: Iterator[Line], layout: Layout, options: ReadOptions, size: int
) -> Iterator[Table]:
    if options.header_row:
        # Titles are not split, so that nothing in them can get in the way.
        for line in lines:
            if line.number == options.header_row:
                lines = chain([line], lines)
                break
            layout.title_rows += bool(line.text.strip())
    head = look_ahead(lines, HEAD_ROWS)
    separator = options.separator or ("\t" if options.format == "tsv" else None)
    if head and (hint := _EXCEL_HINT.fullmatch(head[0].text)):
        separator, head = separator or hint[1], head[1:]
    separator = separator or _find_separator(without_pauses(head) or head, layout, options)
    layout.separator = None if separator == _NO_SEPARATOR else separator
    layout.format = "tsv" if separator == "\t" else "csv"
    rows = _rows(chain(head, lines), separator, layout, options)
    names, rows = split_header(rows, layout, options)
    yield from tables_of(names, rows, size, Origin(0, layout.name), point_is_usual=separator != ";")
