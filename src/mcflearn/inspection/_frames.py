"""Writes changed columns back into the kind of table that the user gave."""

from collections.abc import Hashable, Mapping, Sequence
from numbers import Real
from typing import NamedTuple, TypeAlias

import narwhals as nw
import numpy as np

from mcflearn._io.files.table import cell_text
from mcflearn._types import Array, Rows


class Emptied(NamedTuple):
    """A column that keeps its type, and is null in the rows that a mask marks."""

    rows: Array


NewColumn: TypeAlias = Array | list[str | None] | Emptied


def column_names(X: Rows) -> list[Hashable]:
    if isinstance(X, Sequence):
        return list(dict.fromkeys(name for row in X for name in row))
    return list(X if isinstance(X, Mapping) else getattr(X, "column_names", X.columns))


def numbers_in(X: Rows, at: int) -> Array | None:
    """The column at this position as floats, if its values are numbers or booleans, or are null."""
    name = column_names(X)[at]
    if isinstance(X, Sequence):
        cells = [row.get(name) for row in X]
    elif isinstance(X, Mapping):
        cells = X[name] if _is_column(X[name]) else [X[name]]
    else:
        cells = X.iloc[:, at] if hasattr(X, "iloc") else nw.from_native(X, eager_only=True)[:, at]
    values = []
    for cell in cells:
        if not isinstance(cell, Real | np.bool_):
            if isinstance(cell, str) or cell_text(cell):
                return None
            cell = np.nan
        values.append(cell)
    return np.array(values, np.float64)


def with_columns(X: Rows, changes: Mapping[int, NewColumn]) -> Rows:
    """A copy of X with new columns at some positions."""
    names = column_names(X)
    if isinstance(X, Sequence):
        columns = with_columns({name: [row.get(name) for row in X] for name in names}, changes)
        return [dict(zip(names, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if isinstance(X, Mapping):
        if not any(map(_is_column, X.values())):
            return with_columns([X], changes)[0]
        return dict(X) | {names[at]: _for_dict(X[names[at]], new) for at, new in changes.items()}
    if hasattr(X, "iloc"):  # pandas allows repeated names, which narwhals refuses
        columns = {at: _for_pandas(X.iloc[:, at], changes.get(at)) for at in range(len(names))}
        return type(X)(columns).set_axis(X.index).set_axis(X.columns, axis=1)
    frame = nw.from_native(X, eager_only=True)
    return frame.with_columns(
        _for_frame(frame[:, at], new) for at, new in changes.items()
    ).to_native()


def _is_column(value: object) -> bool:
    return np.iterable(value) and not isinstance(value, str)


def _for_dict(old: Rows, new: NewColumn) -> Rows:
    if isinstance(new, Emptied):
        return [None if lost else cell for cell, lost in zip(old, new.rows, strict=True)]
    return new


def _for_pandas(old: Rows, new: NewColumn | None) -> Rows:
    if new is None:
        return old.array
    if isinstance(new, Emptied):
        return old.mask(new.rows).array
    return new if isinstance(new, np.ndarray) else [np.nan if c is None else c for c in new]


def _for_frame(old: nw.Series, new: NewColumn) -> nw.Series:
    if isinstance(new, Emptied):
        return old.scatter(np.flatnonzero(new.rows).tolist(), None) if new.rows.any() else old
    dtype = None if isinstance(new, np.ndarray) else nw.String
    return nw.new_series(old.name, new, dtype, backend=old.implementation)
