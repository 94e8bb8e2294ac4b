"""Parquet, through pyarrow, which restores the types that a dataframe had when it was saved."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from mcflearn._io.files.errors import InputError, check_width
from mcflearn._io.files.frames import as_table
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.streams import Stream, on_disk
from mcflearn._io.files.table import BATCH_CHARACTERS, Origin, Table, unique_names

if TYPE_CHECKING:
    import pyarrow

_BYTES_PER_CELL = 8


def read_parquet(
    stream: Stream, layout: Layout, options: ReadOptions, size: int
) -> Iterator[Table]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        # Given a path, pyarrow could take it for the address of a remote store.
        with on_disk(stream) as path, path.open("rb") as opened, pq.ParquetFile(opened) as file:
            names, stored = unique_names(file.schema_arrow.names), file.metadata
            check_width(len(names), layout.name)
            groups = map(stored.row_group, range(stored.num_row_groups))
            row_bytes = sum(group.total_byte_size for group in groups) // max(1, stored.num_rows)
            row_bytes += _BYTES_PER_CELL * len(names) + 1
            size = max(1, min(size, BATCH_CHARACTERS // row_bytes))
            batches = file.iter_batches(size, use_threads=False)
            done = 0
            for batch in batches if stored.num_rows else [None]:
                columns = map(_column, batch.columns) if batch else [[]] * len(names)
                table = as_table(dict(zip(names, columns, strict=True)))
                origin = Origin(0, layout.name, "row")
                yield replace(table, lines=table.lines + done + 1, origins=(origin,))
                done += len(table)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{layout.name} is not a readable Parquet file: {reason}") from error


def _column(array: "pyarrow.Array") -> object:
    """Numbers and times straight from Arrow's buffers, since `to_numpy` would load pandas."""
    import pyarrow as pa

    kind = array.type
    if pa.types.is_duration(kind) or (pa.types.is_timestamp(kind) and kind.tz is None):
        dtype, gap = f"{'m' if pa.types.is_duration(kind) else 'M'}8[{kind.unit}]", "NaT"
    elif pa.types.is_floating(kind):
        dtype, gap = f"f{kind.byte_width}", "nan"
    elif pa.types.is_integer(kind) and not array.null_count:
        dtype, gap = f"{'i' if pa.types.is_signed_integer(kind) else 'u'}{kind.byte_width}", "0"
    else:
        return pa.chunked_array([array])
    validity, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, dtype, rows.stop)[rows].copy()
    if array.null_count:
        valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows]
        values[valid == 0] = np.array(gap).astype(dtype)
    return values
