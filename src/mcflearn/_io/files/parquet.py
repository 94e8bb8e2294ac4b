"""Parquet, through pyarrow, which restores the types that a dataframe had when it was saved."""

from collections.abc import Iterator
from dataclasses import replace

from mcflearn._io.files.errors import InputError, check_width
from mcflearn._io.files.frames import as_table
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.streams import Stream, on_disk
from mcflearn._io.files.table import BATCH_CHARACTERS, Origin, Table, unique_names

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
                rows = pa.Table.from_batches([batch] if batch else [], file.schema_arrow)
                table = as_table(rows.rename_columns(names))
                origin = Origin(0, layout.name, "row")
                yield replace(table, lines=table.lines + done + 1, origins=(origin,))
                done += len(table)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{layout.name} is not a readable Parquet file: {reason}") from error
