"""Checks and converts a ``y`` of tags: a collection for each row, or a 0/1 matrix."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import NamedTuple, cast

import numpy as np
from scipy import sparse

from mcflearn._io.files.errors import MAX_CLASSES, InputError
from mcflearn._types import Array, Matrix, Rows
from mcflearn._utils.tags.format import DTYPES, Container, TagFormat
from mcflearn._utils.validation import check_labels, check_length, check_structure

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)
_ZEROS, _ONES = ("0", "0.0", "False"), ("1", "1.0", "True")


class Tagged(NamedTuple):
    tags: Array
    matrix: Matrix  # boolean CSR, (n_rows, n_tags)
    format: TagFormat


def holds_tags(y: Rows) -> bool:
    """Whether ``y`` gives tags. One column of labels is not tags, however it is nested.

    Examples
    --------
    >>> [holds_tags(y) for y in (["a", "b"], [["a"], []], np.eye(2), np.ones((2, 1)))]
    [False, True, True, False]
    """
    if sparse.issparse(y):
        return True
    shape: tuple[int, ...] = getattr(y, "shape", ())
    if len(shape) == 2:
        return bool(shape[1] > 1)
    is_typed = getattr(getattr(y, "dtype", None), "kind", "O") != "O"
    if is_typed or isinstance(y, str) or not isinstance(y, Iterable):
        return False
    rows = _rows(y)
    if not any(issubclass(kind, _COLLECTIONS) for kind in set(map(type, rows))):
        return False
    return not isinstance(y, list | tuple) or _width_in_numbers(rows) != 1


def check_tags(y: Rows, n_rows: int) -> Tagged:
    """The tags of a matrix are its columns' names or numbers. Those of lists are sorted."""
    tagged = read_tags(y)
    check_length("y", range(tagged.matrix.shape[0]), n_rows)
    check_tag_count(len(tagged.tags), tagged.matrix.nnz, "y")
    return tagged


def check_tag_count(n_tags: int, n_given: float, what: str) -> None:
    if not n_given:
        raise InputError(f"{what} gives no row a tag, so there is nothing to learn.")
    if n_tags > MAX_CLASSES:
        raise InputError(f"{what} has {n_tags:,} tags, past the limit of {MAX_CLASSES:,}.")


def check_no_class_weight(class_weight: object) -> None:
    if class_weight is not None:
        raise InputError(
            "Class weights are for one class a row. With tags, thresholds serve the rare ones."
        )


def read_tags(y: Rows, lists_are_tags: bool = False) -> Tagged:
    """`check_tags` for any rows, such as those to score, which may have no tag at all.

    As in scikit-learn, nested lists of 0 and 1 that are all of one length are a matrix, unless
    ``lists_are_tags``.
    """
    if sparse.issparse(y):
        check_structure(y, trust_columns=False)
        container: Container = "csr_array" if isinstance(y, sparse.sparray) else "csr_matrix"
        return _of_matrix(y, container)
    if hasattr(y, "columns"):
        import narwhals as nw

        frame = nw.from_native(y, eager_only=True)
        container = cast("Container", frame.implementation.value)
        values = np.column_stack([series.to_numpy() for series in frame.iter_columns()])
        return _of_matrix(values, container)._replace(tags=_column_names(frame.columns))
    if len(getattr(y, "shape", ())) == 2:
        return _of_matrix(np.asarray(y), "array")
    rows = _rows(y)
    if (
        not lists_are_tags
        and _width_in_numbers(rows) > 1
        and np.isin(values := np.array(rows), (0, 1)).all()
    ):
        return _of_matrix(values, "array")
    return _of_lists(rows)


def tag_matrix(places: Sequence[Collection[int]] | Array, n_tags: int) -> Matrix:
    """From each row's positions among the tags, in which repeats count once."""
    ends = np.cumsum([0, *map(len, places)])
    columns = np.fromiter(chain.from_iterable(places), np.int32, ends[-1])
    return _boolean(columns, ends, n_tags)


def _boolean(columns: Array, ends: Array, n_tags: int) -> Matrix:
    shape = len(ends) - 1, n_tags
    matrix = sparse.csr_matrix((np.ones(len(columns), bool), columns, ends), shape)
    matrix.sum_duplicates()
    return matrix


def _rows(y: Rows) -> Sequence[object]:
    for method in ("to_list", "to_pylist"):
        if hasattr(y, method):
            return cast("Sequence[object]", getattr(y, method)())
    return y if isinstance(y, list | tuple) else list(y)


def _width_in_numbers(rows: Sequence[object]) -> int:
    """The length that all the rows have if they are sequences of numbers, or else 0."""
    if not all(isinstance(row, list | tuple | np.ndarray) for row in rows):
        return 0
    listed = cast("Sequence[Sequence[object]]", rows)
    if len(widths := set(map(len, listed))) != 1:
        return 0
    kinds = set(map(type, chain.from_iterable(listed)))
    are_numbers = all(issubclass(kind, int | float | np.number | np.bool_) for kind in kinds)
    return widths.pop() if are_numbers else 0


def _of_lists(rows: Sequence[object]) -> Tagged:
    for number, row in enumerate(rows):
        if not isinstance(row, _COLLECTIONS):
            raise ValueError(
                f"y holds lists of tags, but row {number} is {row!r}. Give every row a list, and "
                "an empty one if it has no tag."
            )
    listed = cast("Sequence[Collection[object]]", rows)
    flat = list(chain.from_iterable(listed))
    if any(issubclass(kind, _COLLECTIONS) for kind in set(map(type, flat))):
        raise ValueError("y has a list within a row's list. A tag must be a string or a number.")
    tags, columns = check_labels(flat, len(flat))
    return Tagged(
        tags, _boolean(columns, np.cumsum([0, *map(len, listed)]), len(tags)), TagFormat()
    )


def _of_matrix(y: Matrix, container: Container) -> Tagged:
    if y.ndim != 2:
        raise ValueError(f"A matrix of tags must have two dimensions, but y has shape {y.shape}.")
    if sparse.issparse(y):
        y = sparse.csr_matrix(y, copy=True)
        y.sum_duplicates()
    values = y.data if sparse.issparse(y) else y
    if values.dtype.kind == "O":  # whose missing values may refuse to be compared
        is_flag = np.isin(values.astype(str), (*_ZEROS, *_ONES))
    else:
        is_flag = (values == 0) | (values == 1)
    if not is_flag.all():
        raise ValueError(
            f"y has shape {y.shape}, so it must be a 0/1 matrix of tags, but it holds "
            f"{values[~is_flag].tolist()[0]!r}. For one label a row, y should be a 1d array."
        )
    is_set = np.isin(y.astype(str), _ONES) if y.dtype.kind == "O" else y.astype(bool)
    matrix = sparse.csr_matrix(is_set)
    matrix.eliminate_zeros()
    dtype = y.dtype.name if y.dtype.name in DTYPES else "int64"
    return Tagged(np.arange(y.shape[1]), matrix, TagFormat(container, dtype))


def _column_names(names: Sequence[object]) -> Array:
    is_numbered = all(isinstance(name, int | np.integer) for name in names)
    return np.array(names if is_numbered else list(map(str, names)))
