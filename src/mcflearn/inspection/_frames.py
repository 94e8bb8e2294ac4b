"""Writes changed columns back into the kind of table that the user gave."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import narwhals as nw
import numpy as np

from mcflearn._types import Array, Rows


class Emptied(NamedTuple):
    """A column that keeps its type, and is null in the rows that a mask marks."""

    rows: Array


NewColumn: TypeAlias = Array | list[str | None] | Emptied


def column_names(X: Rows) -> list[Hashable]:
    if isinstance(X, Sequence):
        return list(dict.fromkeys(name for row in X for name in row))
    return list(X if isinstance(X, Mapping) else getattr(X, "column_names", X.columns))


def holds_booleans(X: Rows, at: int) -> bool:
    """Whether the column at this position has True or False as values, and not as words."""
    name = column_names(X)[at]
    if isinstance(X, Sequence | Mapping):
        cells = [row.get(name) for row in X] if isinstance(X, Sequence) else np.ravel(X[name])
    else:
        cells = (
            X.iloc[:, at]
            if hasattr(X, "iloc")
            else nw.from_native(X, eager_only=True)[:, at].to_list()
        )
    return any(isinstance(cell, bool | np.bool_) for cell in cells)


def with_columns(X: Rows, changes: Mapping[int, NewColumn]) -> Rows:
    """A copy of X with new columns at some positions."""
    names = column_names(X)
    if isinstance(X, Sequence):
        columns = with_columns({name: [row.get(name) for row in X] for name in names}, changes)
        return [dict(zip(names, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    if isinstance(X, Mapping):
        if not any(np.iterable(cell) and not isinstance(cell, str) for cell in X.values()):
            return with_columns([X], changes)[0]
        return dict(X) | {names[at]: _for_dict(X[names[at]], new) for at, new in changes.items()}
    if hasattr(X, "iloc"):  # pandas allows repeated names, which narwhals refuses
        columns = {at: _for_pandas(X.iloc[:, at], changes.get(at)) for at in range(len(names))}
        return type(X)(columns).set_axis(X.index).set_axis(X.columns, axis=1)
    frame = nw.from_native(X, eager_only=True)
    return frame.with_columns(
        _for_frame(frame[:, at], new) for at, new in changes.items()
    ).to_native()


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
