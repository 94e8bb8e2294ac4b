"""Dataframes as tables, through narwhals."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeGuard

import numpy as np

from mcflearn._io.files.errors import InputError, check_width
from mcflearn._io.files.table import Cells, Origin, Table, as_cells, unique_names


def as_table(frame: object) -> Table:
    """Make a table of a dataframe, a dict of columns, a dict that is one row, or a list of those.

    Messages count its rows from 0. A categorical column keeps that role.

    Examples
    --------
    >>> as_table({"age": [31.0, None], "town": ["Oslo", None]}).strings("age")
    ['31', '']
    """
    if isinstance(frame, Table):
        return frame
    items = _named_columns(frame)
    check_width(len(items), "the dataframe")
    columns, roles = {}, {}
    for name, (_, column) in zip(unique_names([str(key) for key, _ in items]), items, strict=True):
        if not _is_column(column):
            raise InputError(f"Column {name!r} is a single value, but others hold several rows.")
        columns[name], role = _read_column(name, column)
        if role:
            roles[name] = role
    lengths = {len(cells) for cells in columns.values()}
    if len(lengths) != 1:
        raise InputError(f"Expected columns of one length, not of lengths {sorted(lengths)}.")
    origin = Origin(0, "the dataframe", "row")
    return Table(columns, np.arange(lengths.pop()), (origin,), roles=roles)


def stored_values(frame: object, position: int) -> list[object]:
    """One column's values, in the types that they have in what `as_table` was given."""
    column = _named_columns(frame)[position][1]
    assert _is_column(column)
    if isinstance(column, Mapping):
        return list(column.values())
    return column.to_list() if hasattr(column, "to_list") else list(column)


def _is_column(value: object) -> TypeGuard[Iterable[object]]:
    scalar = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not scalar


def _named_columns(frame: object) -> list[tuple[object, object]]:
    if isinstance(frame, Mapping) and frame and not any(map(_is_column, frame.values())):
        frame = [frame]
    if isinstance(frame, Sequence) and frame and all(isinstance(row, Mapping) for row in frame):
        keys = dict.fromkeys(key for row in frame for key in row)
        return [(key, [row.get(key) for row in frame]) for key in keys]
    if isinstance(frame, Mapping):
        return list(frame.items())
    # pandas allows repeated names, which narwhals refuses, and takes long to make each series.
    if (pandas := sys.modules.get("pandas")) and isinstance(frame, pandas.DataFrame):
        dtypes = set(frame.dtypes.tolist())
        if len(dtypes) == 1 and isinstance(only := dtypes.pop(), np.dtype) and only.kind in "iuf":
            return list(zip(frame.columns.tolist(), frame.to_numpy().T, strict=True))
        return list(frame.items())
    import narwhals as nw

    wrapped = nw.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(wrapped, nw.DataFrame):
        raise InputError(
            "Expected a pandas, polars or Arrow dataframe or a dict of columns, "
            f"not {type(frame).__name__}."
        )
    return [(series.name, series) for series in wrapped.iter_columns()]


def _read_column(name: str, column: Iterable[object]) -> tuple[Cells, str | None]:
    """A column's cells, and the role that its type settles, if any."""
    if isinstance(column, np.ndarray) and hasattr(column, "mask"):
        column = column.tolist()
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, np.dtype) and dtype.kind in "iufmM":
        if (values := np.asarray(column)).ndim != 1:
            raise InputError(f"Column {name!r} must have one value a row, not {values.shape[1:]}.")
        return values, None
    if isinstance(column, Mapping):  # from an index to the values, as DataFrame.to_dict gives
        column = list(column.values())
    if isinstance(column, list | tuple | range | np.ndarray):
        return as_cells(list(column)), None
    import narwhals as nw

    series = nw.from_native(column, series_only=True, pass_through=True)
    if not isinstance(series, nw.Series):
        return as_cells(list(column)), None
    kind = series.dtype
    naive = isinstance(kind, nw.Datetime) and kind.time_zone is None
    # Integers with gaps would come as floats, which round long ids.
    whole = kind.is_integer() and kind not in (nw.Int128, nw.UInt128) and not series.null_count()
    if (kind.is_float() or whole or naive or kind == nw.Duration) and (
        array := series.to_numpy()
    ).dtype != object:
        return array, None
    cells = as_cells(series.to_list())
    if kind in (nw.Categorical, nw.Enum):
        return cells, "category"
    return cells, "ignored" if kind.is_nested() or kind == nw.Binary else None
