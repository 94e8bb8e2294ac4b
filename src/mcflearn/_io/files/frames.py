"""Dataframes as tables, without importing pandas or polars."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mcflearn._io.files.errors import InputError, check_width
from mcflearn._io.files.table import Cells, Origin, Table, cell_text, unique_names


def as_table(frame: Any) -> Table:
    """Make a table of a pandas or polars dataframe, or of a dict of columns.

    Messages count its rows from 0. A categorical column keeps that role.

    Examples
    --------
    >>> as_table({"age": [31.0, None], "town": ["Oslo", None]}).strings("age")
    ['31', '']
    """
    if isinstance(frame, Table):
        return frame
    if hasattr(frame, "get_columns"):
        items = [(series.name, series) for series in frame.get_columns()]
    elif isinstance(frame, Mapping) or hasattr(frame, "iterrows"):
        items = list(frame.items())
    else:
        raise InputError(
            "Expected a pandas or polars dataframe or a dict of columns, "
            f"not {type(frame).__name__}."
        )
    check_width(len(items), "the dataframe")
    names = unique_names([str(name) for name, _ in items])
    columns, roles = {}, {}
    for name, (_, series) in zip(names, items, strict=True):
        dtype = str(getattr(series, "dtype", "")).lower()
        columns[name] = _cells(series, dtype)
        if dtype.startswith(("categor", "enum")):
            roles[name] = "category"
    lengths = {len(cells) for cells in columns.values()}
    if len(lengths) != 1:
        raise InputError(f"Expected columns of one length, not of lengths {sorted(lengths)}.")
    origin = Origin(0, "the dataframe", "row")
    return Table(columns, np.arange(lengths.pop()), (origin,), roles=roles)


def _cells(series: Any, dtype: str) -> Cells:
    if dtype.startswith(("timedelta", "duration")):
        return np.asarray(series) / np.timedelta64(1, "D")
    if dtype.startswith(("int", "uint", "float")):
        values = np.asarray(series)
        # Integers with gaps come as floats, which would round long ids.
        if values.dtype.kind == dtype[0]:
            return values
    return [cell_text(value) for value in series]
