"""Parquet, through a DuckDB connection that can reach one file and nothing else."""

import os
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from mcflearn._io.files.errors import InputError, check_width
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.streams import Stream, on_disk
from mcflearn._io.files.table import Origin, Row, Table, tables_of, unique_names

# DuckDB expands these in any path, and takes only paths that are valid Unicode.
_PATTERN_MARKS = set("*?[{\\") - {os.sep}
_FROM_FILE = "FROM read_parquet(?, hive_partitioning = false)"
_NESTED_OR_BINARY = re.compile(r"^(STRUCT|MAP|BLOB)|\]$")


def connect(path: Path) -> Any:
    import duckdb

    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "preserve_insertion_order": True,
            "temp_directory": "",
            "threads": 1,
        }
    )
    connection.execute("SET allowed_paths = [?]", [str(path)])
    connection.execute(
        "SET enable_progress_bar = false; SET TimeZone = 'UTC'; "
        "SET enable_external_access = false; SET lock_configuration = true"
    )
    return connection


def read_parquet(
    stream: Stream, layout: Layout, options: ReadOptions, size: int
) -> Iterator[Table]:
    import duckdb

    resolved = str(stream.path.resolve()) if stream.path else ""
    plain = resolved.isprintable() and _PATTERN_MARKS.isdisjoint(resolved)
    try:
        with on_disk(stream, copy=not plain) as path, connect(path) as connection:
            described = connection.execute(
                f"DESCRIBE SELECT * {_FROM_FILE}", [str(path)]
            ).fetchall()
            check_width(len(described), layout.name)
            names = unique_names([column[0] for column in described])
            types = zip(names, (column[1] for column in described), strict=True)
            roles = {name: "ignored" for name, kind in types if _NESTED_OR_BINARY.search(kind)}
            connection.execute(
                f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') {_FROM_FILE}", [str(path)]
            )
            fetched = chain.from_iterable(iter(lambda: connection.fetchmany(256), []))
            rows = (Row(number, cells) for number, cells in enumerate(fetched, 1))
            yield from tables_of(names, rows, size, Origin(0, layout.name, "row"), roles=roles)
    except (duckdb.Error, UnicodeError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{layout.name} is not a readable Parquet file: {reason}") from error
