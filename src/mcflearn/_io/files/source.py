"""The one way to read: paths in, batches out, whatever the format."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from mcflearn._io.files import records
from mcflearn._io.files.delimited import is_table, read_delimited
from mcflearn._io.files.errors import InputError, listed
from mcflearn._io.files.folders import is_image, list_files, read_folder
from mcflearn._io.files.header import HEAD_ROWS
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.parquet import read_parquet
from mcflearn._io.files.streams import Line, find_encoding, look_ahead, open_stream, read_lines
from mcflearn._io.files.table import Origin, Table, concatenate, name_key
from mcflearn._io.files.workbook import read_workbook

_BINARY_READERS = {"xlsx": read_workbook, "parquet": read_parquet}
_TEXT_READERS = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": records.read_jsonl,
    "svmlight": records.read_svmlight,
    "fasttext": records.read_fasttext,
    "lines": records.read_plain,
}
_SUFFIXES = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".svm": "svmlight",
    ".svmlight": "svmlight",
    ".libsvm": "svmlight",
}
_SIGNATURES = {b"PK\x03\x04": "xlsx", b"PAR1\x15": "parquet"}
_OLD_OR_LOCKED_WORKBOOK = b"\xd0\xcf\x11\xe0"


class Source:
    """Files to be read in order. Make one with `open_source`.

    Attributes
    ----------
    paths : list of Path, with None for standard input
    layouts : list of Layout
        What the latest pass found in each file that it has reached.
    """

    def __init__(self, paths: Sequence[Path | None], options: ReadOptions) -> None:
        self.paths, self.options = list(paths), options
        self.layouts: list[Layout] = []

    @property
    def repeatable(self) -> bool:
        """Whether there can be a second pass, as there cannot over a pipe."""
        return all(path and (path.is_file() or path.is_dir()) for path in self.paths)

    def batches(self, rows: int = 10_000) -> Iterator[Table]:
        """Yield every row once, in order, in tables of at most `rows` rows and a few megabytes.

        A batch comes from one file. A file with a header and no rows gives one empty batch.
        """
        if self.layouts and not self.repeatable:
            raise InputError("A pipe can be read only once. Save the data as a file.")
        self.layouts = []
        for path in self.paths:
            layout = Layout("standard input" if path is None else str(path))
            self.layouts.append(layout)
            for table in _read(path, layout, self.options, rows):
                layout.rows += len(table)
                yield replace(table, decimal=self.options.decimal)

    def read(self) -> Table:
        """All the rows as one table. A column that a file lacks is noted in its layout."""
        tables = list(self.batches())
        if not tables:
            return Table({}, np.zeros(0, int), (Origin(0, self.layouts[0].name),))
        whole = concatenate(tables)
        keys: dict[str, set[str]] = {}
        for table in tables:
            keys.setdefault(table.name, set()).update(map(name_key, table.columns))
        for layout in self.layouts:
            if layout.rows and (
                absent := [
                    name for name in whole.columns if name_key(name) not in keys[layout.name]
                ]
            ):
                layout.notes.append(f"no column {listed(absent)} (read as empty)")
        return whole


def open_source(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    options: ReadOptions | None = None,
) -> Source:
    """Name what is to be read. Nothing is opened before `Source.batches` or `Source.read`.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders, or ``"-"`` for standard input. A name is taken as a glob pattern only if
        nothing has that very name.
    options : ReadOptions, optional

    Examples
    --------
    >>> path = getfixture("tmp_path") / "sales.csv"
    >>> _ = path.write_text("Sales\\n\\nid;label\\n007;won\\n")
    >>> source = open_source(path)
    >>> source.read().columns
    {'id': ['007'], 'label': ['won']}
    >>> print(source.layouts[0])  # doctest: +ELLIPSIS
    /...: 1 row, csv, utf-8, semicolon-separated, header on line 3, 1 row above it skipped
    """
    names = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not names:
        raise InputError("Name at least one file, or - for standard input.")
    found = [path for name in names for path in _expand(os.fspath(name))]
    return Source(found, options or ReadOptions())


def _expand(name: str) -> Sequence[Path | None]:
    if name == "-":
        return [None]
    matches = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
    if not matches:
        raise InputError(f"No such file or folder: {name}")
    return [part for match in matches for part in _parts(Path(match))]


def _parts(path: Path) -> list[Path]:
    """A flat folder of tables, as Spark and Dask write, stands for those tables."""
    if not path.is_dir():
        return [path]
    files = [file for file in list_files(path) if not file.name.startswith("_")]
    tables = all(file.parent == path and format_by_name(file) for file in files)
    return files if files and tables else [path]


def format_by_name(path: Path | None) -> str | None:
    return _SUFFIXES.get(Path(path.name.lower().removesuffix(".gz")).suffix) if path else None


def _format_by_content(head: Sequence[Line], options: ReadOptions) -> str:
    texts = [text for line in head if (text := line.text.strip())]
    if 2 * sum(bool(records.FASTTEXT_LABEL.search(text)) for text in texts) > len(texts) or (
        texts and texts[0].startswith("__label__")
    ):
        return "fasttext"
    with suppress(ValueError, RecursionError, IndexError):
        records.json_cells(texts[0])
        return "jsonl"
    if options.separator or options.header_row is not None:
        return "csv"
    if options.text_column:
        return "csv" if is_table(head, options) else "lines"
    data = [text for text in (text.partition("#")[0] for text in texts) if text][:5]
    if any(":" in text for text in data) and all(map(records.SVMLIGHT_ROW.fullmatch, data)):
        return "svmlight"
    return "csv"


def _read(path: Path | None, layout: Layout, options: ReadOptions, size: int) -> Iterator[Table]:
    if path and (path.is_dir() or is_image(path)):
        yield from read_folder(path, layout, options, size)
        return
    if options.text_column:
        options = replace(options, expected=(*options.expected, options.text_column))
    with open_stream(path, layout.name) as stream:
        if stream.head.startswith(_OLD_OR_LOCKED_WORKBOOK):
            raise InputError(
                f"{layout.name} is an xls or encrypted workbook. Save it as plain xlsx."
            )
        signed = next((kind for s, kind in _SIGNATURES.items() if stream.head.startswith(s)), None)
        layout.format = options.format or signed or format_by_name(path) or ""
        if layout.format in _BINARY_READERS:
            yield from _BINARY_READERS[layout.format](stream, layout, options, size)
            return
        layout.encoding = options.encoding or find_encoding(stream)
        with closing(read_lines(stream, layout.encoding)) as lines:
            head = look_ahead(lines, HEAD_ROWS)
            if head and "\0" in head[0].text.strip().rstrip("\0"):
                raise InputError(
                    f"{layout.name}, line 1 is not {layout.encoding} text. Name the encoding with "
                    "--encoding (such as utf-16-le), or the format with --format."
                )
            layout.format = layout.format or _format_by_content(head, options)
            yield from _TEXT_READERS[layout.format](chain(head, lines), layout, options, size)
