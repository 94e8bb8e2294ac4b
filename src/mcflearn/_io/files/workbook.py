"""Excel workbooks, streamed by openpyxl."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from mcflearn._io.files.errors import (
    MAX_SHEET_ROWS,
    MAX_WORKBOOK_BYTES,
    InputError,
    listed,
    option,
    shown,
)
from mcflearn._io.files.header import HEAD_ROWS, named_header, split_header
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.streams import Stream, on_disk
from mcflearn._io.files.table import Origin, Row, Table, as_cells, cell_text, tables_of

if TYPE_CHECKING:
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet as Sheet

_ZERO_PADDED = re.compile("00+")
# XML cannot hold control characters, so Excel writes _x000D_, and openpyxl leaves it so.
_ESCAPE = re.compile(r"_x00([01][0-9A-F]|20|5F)_", re.IGNORECASE)


class _Number(str):
    """The text of a numeric cell, which passes for a string until the header has been found."""

    __slots__ = ()


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """openpyxl warns of styles that it skips, and raises any kind of error on a damaged file."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} is not a readable xlsx workbook: {error}.") from error


def _text(cell: "ReadOnlyCell") -> str:
    value = cell.value
    # An id such as 000001 is stored as 1 with a format.
    if type(value) is int and _ZERO_PADDED.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if type(value) in (int, float):
        return _Number(cell_text(value))
    if isinstance(value, str) and "_x" in value:
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), value).replace("\r\n", "\n")
    return cell_text(value)


def _value(text: str) -> int | float | str | None:
    if isinstance(text, _Number):
        return int(text) if text.lstrip("-").isdigit() else float(text)
    return text or None


def _texts(cells: Iterable["ReadOnlyCell"]) -> list[str]:
    """A row up to its last value, since cells that only have a style can run far to the right."""
    texts = list(map(_text, cells))
    while texts and not texts[-1].strip():
        texts.pop()
    return texts


def _rows(sheet: "Sheet", name: str) -> Iterator[Row]:
    sheet.reset_dimensions()  # the declared size can be wrong, and rows past it would be lost
    with closing(sheet.iter_rows()) as stored:
        numbered = enumerate(stored, 1)
        while True:
            with _reading(name):
                rows = [Row(n, _texts(cells)) for n, cells in islice(numbered, HEAD_ROWS)]
            if not rows:
                return
            if rows[-1].line > MAX_SHEET_ROWS:
                raise InputError(f"{name}: more than {MAX_SHEET_ROWS:,} rows, which is the limit.")
            yield from rows


def _find_sheet(sheets: list["Sheet"], name: str, options: ReadOptions) -> "Sheet":
    titles = [sheet.title for sheet in sheets]
    if options.sheet is not None:
        wanted = str(options.sheet).strip().casefold()
        for keys in ([t.strip().casefold() for t in titles], range(1, len(titles) + 1)):
            for key, sheet in zip(keys, sheets, strict=True):
                if str(key) == wanted:
                    return sheet
        raise InputError(
            f"{name} has no sheet {shown(wanted)}. {option('sheet')} takes {listed(titles)}."
        )
    heads = {
        sheet: [row for row in islice(_rows(sheet, name), HEAD_ROWS) if row.cells]
        for sheet in sheets
        if sheet.sheet_state == "visible"
    }
    used = [sheet for sheet, head in heads.items() if head]
    fitting = [sheet for sheet in used if named_header(heads[sheet], options.expected)] or used
    if len(fitting) > 1 or not sheets:
        raise InputError(
            f"{name} has the sheets {listed(titles)}. Choose one with {option('sheet')}."
        )
    return (fitting or sheets)[0]


def read_workbook(
    stream: Stream, layout: Layout, options: ReadOptions, size: int
) -> Iterator[Table]:
    import openpyxl

    with on_disk(stream) as path, path.open("rb") as file:
        with _reading(layout.name):
            # zipfile unpacks no more than the declared size.
            if (
                sum(part.file_size for part in zipfile.ZipFile(file).infolist())
                > MAX_WORKBOOK_BYTES
            ):
                raise InputError(
                    f"{layout.name} unpacks to more than the limit of {MAX_WORKBOOK_BYTES:,} "
                    "bytes. Save it as CSV."
                )
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            sheet = _find_sheet(book.worksheets, layout.name, options)
            layout.sheet = sheet.title
            names, rows = split_header(_rows(sheet, layout.name), layout, options, ragged=True)
            for table in tables_of(names, rows, size, Origin(0, layout.name, "row")):
                values = {name: list(map(_value, table.strings(name))) for name in names}
                yield replace(table, columns={k: as_cells(v) for k, v in values.items()})
