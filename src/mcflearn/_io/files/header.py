"""Finding the header among the first rows of a sheet or a delimited file."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

from mcflearn._io.files.errors import InputError, check_width, counted, listed, option
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.table import PAUSE, Row, in_batches, name_key, unique_names

HEAD_ROWS = 100
_MOST_TITLE_ROWS = 30
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,]*\s*")


def filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _numbers(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if _NUMBER.fullmatch(cell))


def named_header(rows: Sequence[Row], expected: Sequence[str]) -> Row | None:
    """The first of the rows that hold the most expected names, if any holds one."""
    keys = set(map(name_key, expected))
    rows = rows[:_MOST_TITLE_ROWS]
    counts = [len(keys.intersection(map(name_key, row.cells))) for row in rows]
    return rows[counts.index(max(counts))] if any(counts) else None


def _find_header(rows: Sequence[Row], name: str, options: ReadOptions) -> Row:
    used = len({i for row in rows for i, cell in enumerate(row.cells) if cell.strip()})
    # A title fills at most half of the columns. A dataframe's index has no name, yet counts.
    wide = (row for row in rows if 2 * (filled(row.cells[1:]) + 1) > used)
    first = next(wide, rows[0])
    named = named_header(rows, options.expected)
    # Among numbers and below a likely header, an expected name is more likely a value.
    if named and (named.line <= first.line or _numbers(named.cells) <= _numbers(first.cells)):
        return named
    counts_columns = first.cells[:2] == ["0", "1"] and first.cells[2:3] in ([], ["2"])
    if 2 * _numbers(first.cells) >= filled(first.cells) and not counts_columns:
        raise InputError(
            f"{name}, line {first.line}: {listed(first.cells, 3)} look like values, not column "
            f"names. Give the header's line with {option('header_row')}, or 0 if there is none."
        )
    return first


def split_header(
    rows: Iterator[Row], layout: Layout, options: ReadOptions, *, ragged: bool = False
) -> tuple[list[str], Iterator[Row]]:
    """Return the column names, and the rows below them, each of that width.

    With `ragged`, as in a sheet, a row may leave out the empty cells at its end.
    """
    header = None
    if options.header_row:
        for row in rows:
            if row.line >= options.header_row:
                header = row
                break
            layout.title_rows += bool(filled(row.cells))
        if header is None or header.line != options.header_row or not filled(header.cells):
            raise InputError(
                f"{layout.name}, line {options.header_row}: no column names here. "
                f"Check {option('header_row')}."
            )
    else:
        first = next((row for row in rows if filled(row.cells)), None)
        if first is None:
            raise InputError(f"{layout.name} is empty.")
        rows = chain([first], rows)
    head = next(in_batches(rows, HEAD_ROWS), [])
    if options.header_row is None:
        header = _find_header([row for row in head if filled(row.cells)], layout.name, options)
        layout.title_rows = sum(bool(filled(row.cells)) for row in head if row.line < header.line)
        head = [row for row in head if row.line > header.line or row.line == PAUSE]

    cells = header.cells if header else [""] * len(head[0].cells)
    if ragged:
        cells = cells + [""] * (max((len(row.cells) for row in head), default=0) - len(cells))
    check_width(len(cells), layout.name)
    layout.header_line = header.line if header else None
    # The empty names after a trailing separator may have no cells below them.
    fewest = max((i for i, cell in enumerate(cells, 1) if cell.strip()), default=len(cells))
    rows = chain(head, rows)
    if header and filled(header.cells) > 1:
        rows = _without_repeats(rows, header, layout)
    body = _body(rows, 0 if ragged else fewest, len(cells), layout, options)
    return unique_names(cells), body


def _without_repeats(rows: Iterator[Row], header: Row, layout: Layout) -> Iterator[Row]:
    """Files joined end to end, as by `cat`, each bring their header."""
    for row in rows:
        if row.cells == header.cells and _numbers(row.cells) < filled(row.cells):
            layout.repeated_headers += 1
        else:
            yield row


def _body(
    rows: Iterator[Row], fewest: int, width: int, layout: Layout, options: ReadOptions
) -> Iterator[Row]:
    gap: range = range(0)  # blank lines since the last row
    for row in rows:
        line, cells = row
        if line != PAUSE and not any(map(str.strip, cells)):
            if not (len(cells) == width and (options.keep_empty_rows or cells == [""])):
                gap = range(line - len(gap), line + 1)
                continue
        elif line != PAUSE and (len(cells) < fewest or filled(cells[width:])):
            check = f"Check {option('separator')} and {option('quote')}"
            fix = "Name that column" if layout.sheet else check
            raise InputError(
                f"{layout.name}, line {line}: {counted(len(cells), 'cell')} where the table has "
                f"{counted(width, 'column')}. {fix}, or give the header's line with "
                f"{option('header_row')}."
            )
        # In a single column, a blank line between rows is how an empty cell is saved.
        if width == 1 or (layout.sheet and options.keep_empty_rows):
            yield from (Row(blank, [""] * width) for blank in gap)
        else:
            layout.blank_rows += len(gap)
        gap = range(0)
        yield row if len(cells) == width else Row(line, (cells + [""] * width)[:width])
    layout.blank_rows += len(gap)
