"""What the caller says about a file, and what the reader found."""

import io
from dataclasses import dataclass, field, replace

from mcflearn._io.files.errors import InputError, counted, option, printable, shown
from mcflearn._io.files.table import Table

FORMATS = ("csv", "tsv", "xlsx", "parquet", "json", "jsonl", "svmlight", "fasttext", "lines")
SEPARATOR_NAMES = {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space"}
_SEPARATORS = {name: mark for mark, name in SEPARATOR_NAMES.items()} | {"\\t": "\t"}


@dataclass(frozen=True)
class ReadOptions:
    """How to read. Whatever is None is worked out from each file.

    Parameters
    ----------
    format : one of `FORMATS`
    encoding : str
        Any text encoding that Python knows.
    separator : str
        One character, or tab, comma, semicolon, bar or space.
    header_row : int
        The line that holds the column names, from 1. With 0 there is none, and the columns are
        called ``column1``, ``column2`` and so on.
    quote : str
        One character, or ``"none"``.
    decimal : {".", ","}
    date_order : {"dmy", "mdy"}
        Whether the day or the month comes first in dates such as 01/02/2024.
    sheet : str
        A sheet's name, or its position from 1.
    expected : tuple of str
        Column names that mark the header: the target for training, the model's columns later.
    text_column : str
        For a model that reads one text: its column. The text of formats without column names gets
        this name, and a file that shows no sign of another format is read as one text a line.
    keep_empty_rows : bool
        Keep rows of bare separators, so that each gets a prediction.
    absent_as_empty : bool
        Read a column that a file lacks as empty cells.
    live : bool
        End a batch whenever the sender of a pipe pauses, so that it need not wait for an answer.
    partition_keys : tuple of str
        The columns whose values are in the names of folders, as in ``year=2024``.

    Examples
    --------
    >>> ReadOptions(separator="semicolon").separator
    ';'
    """

    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None
    quote: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None
    expected: tuple[str, ...] = ("label",)
    text_column: str | None = None
    keep_empty_rows: bool = False
    absent_as_empty: bool = False
    live: bool = False
    partition_keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.separator in _SEPARATORS:
            object.__setattr__(self, "separator", _SEPARATORS[self.separator])
        separator, quote = self.separator, self.quote
        checks = {
            "format": (self.format in FORMATS, "one of " + ", ".join(FORMATS)),
            "encoding": (_is_encoding(self.encoding), "a text encoding such as utf-8 or cp1252"),
            "separator": (_is_mark(separator, '"'), "one character or tab"),
            "header_row": ((self.header_row or 0) >= 0, "a line number, or 0 for no header"),
            "quote": (
                quote == "none" or _is_mark(quote, "".join(SEPARATOR_NAMES) + (separator or "")),
                "none or one character that is not a separator",
            ),
            "decimal": (self.decimal in (".", ","), "'.' or ','"),
            "date_order": (self.date_order in ("dmy", "mdy"), "dmy or mdy"),
        }
        for name, (valid, allowed) in checks.items():
            if (value := getattr(self, name)) is not None and not valid:
                raise InputError(f"{option(name)} must be {allowed}, not {value!r}.")

    def applied_to(self, table: Table) -> Table:
        """The table with the options that concern what its cells mean."""
        return replace(
            table,
            decimal=self.decimal or table.decimal,
            date_order=self.date_order or table.date_order,
            optional_columns=self.absent_as_empty or table.optional_columns,
        )


def _is_mark(text: str | None, taken: str) -> bool:
    return text is not None and len(text) == 1 and text not in "\r\n" + taken


def _is_encoding(name: str | None) -> bool:
    try:
        io.TextIOWrapper(io.BytesIO(), name or "utf-8")
    except (LookupError, ValueError):
        return False
    return True


@dataclass
class Layout:
    """What was read from one file. It fills in as the rows are read; `str` gives one line."""

    name: str
    format: str = ""
    encoding: str | None = None
    separator: str | None = None
    quote: str | None = None
    sheet: str | None = None
    header_line: int | None = None
    title_rows: int = 0
    blank_rows: int = 0
    repeated_headers: int = 0
    multiline_rows: int = 0
    rows: int = 0
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        separator = self.separator and SEPARATOR_NAMES.get(self.separator, repr(self.separator))
        parts = [
            counted(self.rows, "row"),
            self.format,
            self.encoding,
            separator and f"{separator}-separated",
            self.quote == "none" and "quotes read as text",
            self.sheet and f"sheet {shown(self.sheet)}",
            self.header_line and f"header on line {self.header_line}",
            self.title_rows and f"{counted(self.title_rows, 'row')} above it skipped",
            self.blank_rows and f"{counted(self.blank_rows, 'blank row')} skipped",
            self.repeated_headers
            and f"{counted(self.repeated_headers, 'repeat')} of the header skipped",
            self.multiline_rows and f"{counted(self.multiline_rows, 'row')} with line breaks",
            *self.notes,
        ]
        return printable(f"{self.name}: " + ", ".join(str(part) for part in parts if part))
