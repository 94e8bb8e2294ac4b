"""The one way to read: paths in, batches out, whatever the format."""

import glob
import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from mcflearn._io.files import json_records, records
from mcflearn._io.files.delimited import is_table, read_delimited
from mcflearn._io.files.detection import format_by_name, format_by_signature
from mcflearn._io.files.errors import InputError, listed, option
from mcflearn._io.files.folders import is_image, list_files, read_folder
from mcflearn._io.files.header import HEAD_ROWS
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.parquet import read_parquet
from mcflearn._io.files.streams import (
    Line,
    Stream,
    find_encoding,
    look_ahead,
    open_stream,
    read_blocks,
    read_lines,
    without_pauses,
)
from mcflearn._io.files.table import Origin, Table, concatenate, name_key
from mcflearn._io.files.workbook import read_workbook

_BINARY_READERS = {"xlsx": read_workbook, "parquet": read_parquet}
_TEXT_READERS = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "jsonl": json_records.read_json_lines,
    "svmlight": records.read_svmlight,
    "fasttext": records.read_fasttext,
    "lines": records.read_plain,
}
# An array of objects, or an object that is spread over lines.
_JSON_START = re.compile(r'\ufeff?\s*(?:\[\s*\{\s*"|\{[ \t\r]*\n\s*")')
_PARTITION = re.compile(r"([^=]+)=(.*)")
_EMPTY_PARTITION = "__HIVE_DEFAULT_PARTITION__"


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
                yield self.options.applied_to(_with_partitions(table, path, self.options))

    def read(self) -> Table:
        """All the rows as one table. A column that a file lacks is noted in its layout."""
        tables = list(self.batches())
        if not tables:
            return Table({}, np.zeros(0, int), (Origin(0, self.layouts[0].name),))
        whole = concatenate(tables)
        keys: dict[str, set[str]] = {}
        for table in tables:
            keys.setdefault(table.name, set()).update(map(name_key, table.columns))
        self.note_absent(list(whole.columns), keys)
        return whole

    def note_absent(self, names: Sequence[str], keys: Mapping[str, Container[str]]) -> None:
        """Note which of these columns each file lacks, given the `name_key` of its own."""
        for layout in self.layouts:
            absent = [name for name in names if name_key(name) not in keys.get(layout.name, ())]
            if layout.rows and absent:
                layout.notes.append(f"no column {listed(absent)} (read as empty)")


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
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "sales.csv").write_text("Sales\\n\\nid;label\\n007;won\\n")
    ...     open_source(folder).read().columns
    {'id': ['007'], 'label': ['won']}
    """
    names = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not names:
        raise InputError("Name at least one file, or - for standard input.")
    found = [path for name in names for path in _expand(os.fspath(name))]
    files = [part for path in found for part in _parts(path)]
    keys = _partition_keys([path for path in found if path], [file for file in files if file])
    return Source(files, replace(options or ReadOptions(), partition_keys=keys))


def _expand(name: str) -> Sequence[Path | None]:
    if name == "-":
        return [None]
    matches = [name] if os.path.exists(name) else sorted(glob.glob(name, recursive=True))
    if not matches:
        raise InputError(f"No such file or folder: {name}")
    return list(map(Path, matches))


def _parts(path: Path | None) -> Sequence[Path | None]:
    """A folder of tables, as Spark and Dask write, stands for those tables.

    Other subfolders than partitions are classes, unless they hold Parquet.
    """
    if path is None or not path.is_dir():
        return [path]
    if (path / "_delta_log").is_dir():
        raise InputError(f"{path} is a Delta Lake table, which may hold old rows. Export it first.")
    files = []
    for file in list_files(path):
        *folders, name = file.relative_to(path).parts
        if not any(part.startswith("_") and "=" not in part for part in (*folders, name)):
            kind, partitioned = format_by_name(file), all(map(_PARTITION.fullmatch, folders))
            if not (kind == "parquet" or (partitioned and (kind or (folders and not file.suffix)))):
                return [path]
            files.append(file)
    return files or [path]


def _partition_keys(named: Sequence[Path], files: Sequence[Path]) -> tuple[str, ...]:
    """The keys of the folders such as ``year=2024`` below the one that holds all that was named."""
    if not named:
        return ()
    shared = zip(*(path.absolute().parts for path in named), strict=False)
    depth = next((i for i, parts in enumerate(shared) if len(set(parts)) > 1), None)
    depth = depth or min(len(path.absolute().parts) for path in named)
    folders = (part for file in files for part in file.absolute().parts[depth:-1])
    return tuple(dict.fromkeys(m[1] for part in folders if (m := _PARTITION.fullmatch(part))))


def _with_partitions(table: Table, path: Path | None, options: ReadOptions) -> Table:
    if path is None or not options.partition_keys:
        return table
    columns = dict(table.columns)
    for folder in reversed(path.absolute().parts[:-1]):
        key, _, value = folder.partition("=")
        if "=" in folder and key in options.partition_keys:
            cell = "" if value == _EMPTY_PARTITION else unquote(value)
            columns.setdefault(unquote(key), [cell] * len(table))
    return replace(table, columns=columns)


def _format_by_content(head: Sequence[Line], options: ReadOptions) -> str:
    texts = [text for line in head if (text := line.text.strip())]
    if 2 * sum(bool(records.FASTTEXT_LABEL.search(text)) for text in texts) > len(texts) or (
        texts and texts[0].startswith("__label__")
    ):
        return "fasttext"
    if texts and json_records.is_object(texts[0]):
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
    with open_stream(path, layout.name, options.live) as stream:
        # Whoever names a text format knows better than the first bytes.
        trusted = options.format in _TEXT_READERS
        signed = None if trusted else format_by_signature(stream.head, layout.name)
        named = format_by_name(Path(stream.member) if stream.member else path)
        layout.format = options.format or signed or named or ""
        if layout.format in _BINARY_READERS:
            yield from _BINARY_READERS[layout.format](stream, layout, options, size)
        else:
            yield from _read_text(stream, layout, options, size)


def _read_text(stream: Stream, layout: Layout, options: ReadOptions, size: int) -> Iterator[Table]:
    layout.encoding = options.encoding or find_encoding(stream)
    if layout.format in ("", "json", "jsonl"):
        start = stream.head.decode(layout.encoding, "ignore")
        if _JSON_START.match(start) or (layout.format == "json" and start.lstrip()[:1] == "["):
            layout.format = "json"
            with closing(read_blocks(stream, layout.encoding)) as blocks:
                yield from json_records.read_json_array(blocks, layout, options, size)
            return
        layout.format = layout.format and "jsonl"
    with closing(read_lines(stream, layout.encoding)) as lines:
        head = look_ahead(lines, HEAD_ROWS)
        if head and "\0" in head[0].text.strip().rstrip("\0"):
            raise InputError(
                f"{layout.name}, line 1 is not {layout.encoding} text. Name the encoding, as with "
                f"{option('encoding', 'utf-16-le')}, or the format with {option('format')}."
            )
        layout.format = layout.format or _format_by_content(without_pauses(head), options)
        yield from _TEXT_READERS[layout.format](chain(head, lines), layout, options, size)
