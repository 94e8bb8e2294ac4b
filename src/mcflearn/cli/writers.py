"""Rows out, as CSV, TSV, JSON Lines or a workbook. Users' text stays text in each."""

import gzip
import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias, cast

from mcflearn._io.files.errors import MAX_SHEET_ROWS, InputError, shown
from mcflearn._io.files.writing import replacing
from mcflearn._types import Array
from mcflearn.cli.terminal import visible

# The user's strings, or our numbers.
Column: TypeAlias = list[str] | Array
Write: TypeAlias = Callable[[Sequence[Column]], None]

MAX_SHEET_COLUMNS, MAX_SHEET_CELL = 2**14, 2**15 - 1
_SIGN = re.compile(r"[=+\-@＝＋－＠]")
_FORMULA = re.compile(r'[\s\0"]*+' + _SIGN.pattern)
_INERT = re.compile(r"\s*+[+-]?+(?:(?:\d[\d.,]*+|[.,]\d++)(?:[eE][+-]?+\d++)?+%?+|[+-]*+)\s*+")
# Where the list separator is a semicolon, a spreadsheet ignores our quotes and starts cells there.
_PIECE = re.compile(r"(?:^[\r\n]*+|(?<=[;\r\n]))[^;\r\n]++")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]|^\s|\s$')


class Joined(str):
    """Several strings in one cell. JSON writes them as a list."""

    parts: list[str]

    def __new__(cls, parts: list[str], mark: str) -> "Joined":
        cell = super().__new__(cls, mark.join(parts))
        cell.parts = parts
        return cell


def escape_formula(cell: str) -> str:
    """Put an apostrophe before what a spreadsheet would run.

    Examples
    --------
    >>> [escape_formula(cell) for cell in ["=1+1", "+1", "-2.5e3", "-", "@home", "a-b"]]
    ["'=1+1", '+1', '-2.5e3', '-', "'@home", 'a-b']
    """
    return _PIECE.sub(_escape_piece, cell) if _SIGN.search(cell) else cell


def _escape_piece(match: re.Match[str]) -> str:
    piece = match[0]
    return f"'{piece}" if _FORMULA.match(piece) and not _INERT.fullmatch(piece) else piece


def writable_suffix(path: str) -> str:
    suffix = Path(path.lower().removesuffix(".gz")).suffix
    if suffix in (".parquet", ".xls", ".ods"):
        raise InputError(f"Cannot write {suffix}. Name a .csv, .tsv, .jsonl or .xlsx file.")
    return suffix


@contextmanager
def open_writer(path: str | None, names: list[str], raw: bool) -> Iterator[Write]:
    """The format follows the file's name. None is CSV on standard output."""
    name = (path or "").lower()
    suffix = writable_suffix(name)
    with ExitStack() as stack:
        file: BinaryIO = sys.stdout.buffer if path is None else stack.enter_context(replacing(path))
        if name.endswith(".gz"):
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0)))
        if suffix == ".xlsx":
            yield stack.enter_context(_workbook(file, names))
        elif suffix in (".jsonl", ".ndjson", ".json"):
            yield _json_lines(file, names)
        else:
            write = _delimited(file, names, "\t" if suffix in (".tsv", ".tab") else ",", raw)
            yield write
            write([])


def _rows(columns: Sequence[Column]) -> Iterator[tuple[str | float, ...]]:
    return zip(*(c if isinstance(c, list) else c.tolist() for c in columns), strict=True)


def _delimited(file: BinaryIO, names: list[str], separator: str, raw: bool) -> Write:
    at_terminal = file.isatty()

    def field(cell: str) -> str:
        cell = cell if raw else escape_formula(cell)
        cell = visible(cell) if at_terminal else cell
        return '"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell

    def fields(column: Column) -> Iterator[str]:
        if not isinstance(column, list):
            return map(repr, column.tolist())
        return map({cell: field(cell) for cell in set(column)}.__getitem__, column)

    # The header waits for the first batch, so that a mistake in that leaves no output at all.
    pending = [separator.join(map(field, names))]

    def write(columns: Sequence[Column]) -> None:
        lines = [*pending, *map(separator.join, zip(*map(fields, columns), strict=True)), ""]
        pending.clear()
        file.write("\n".join(lines).encode(errors="backslashreplace"))
        file.flush()

    return write


def _json_lines(file: BinaryIO, names: list[str]) -> Write:
    def write(columns: Sequence[Column]) -> None:
        rows = ([c.parts if isinstance(c, Joined) else c for c in row] for row in _rows(columns))
        lines = (json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows)
        file.write("".join(lines).encode())
        file.flush()

    return write


@contextmanager
def _workbook(file: BinaryIO, names: list[str]) -> Iterator[Write]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    if len(names) > MAX_SHEET_COLUMNS:
        raise InputError(f"A sheet holds {MAX_SHEET_COLUMNS:,} columns. Use --top, or write CSV.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")
    n_rows = 0

    def cell(value: str | float) -> object:
        if not isinstance(value, str):
            return value
        # XML has no way to hold most control characters.
        text = re.sub(r"[^\t\n]+", lambda run: visible(run[0]), str(value))
        if len(text) > MAX_SHEET_CELL:
            raise InputError(f"{shown(value)} is too long for a workbook's cell. Write CSV.")
        made = WriteOnlyCell(sheet, text)
        made.data_type = "s"  # or openpyxl would take "=1+1" for a formula
        return made

    def write(columns: Sequence[Column]) -> None:
        nonlocal n_rows
        for row in _rows(columns):
            if (n_rows := n_rows + 1) > MAX_SHEET_ROWS:
                raise InputError(f"A sheet holds {MAX_SHEET_ROWS:,} rows. Write CSV.")
            sheet.append([cell(value) for value in row])

    try:
        write([[name] for name in names])
        yield write
    except BaseException:
        sheet.close()  # or its unfinished XML is reported as Python exits
        raise
    book.save(file)
