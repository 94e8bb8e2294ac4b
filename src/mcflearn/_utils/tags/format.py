"""The form in which training got its tags. Predictions come back in it, and truth is read by it."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias, get_args

import numpy as np

from mcflearn._types import Array, Rows
from mcflearn._utils.schema import Part, Schema, one_of, optional, require, tuple_of

Container: TypeAlias = Literal[
    "lists", "array", "csr_matrix", "csr_array", "pandas", "polars", "pyarrow"
]
DTYPES = ("bool", "float32", "float64", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)))


@dataclass(frozen=True)
class TagFormat(Part):
    """How tags were given.

    Attributes
    ----------
    container : str
        "lists", or the type of a 0/1 matrix, or the library of a dataframe.
    dtype : str
        Of that matrix or dataframe.
    separator : str or None
        What parts the tags within a table's cell.
    columns : tuple of str
        The table's columns that hold the tags, if there are several.
    are_flags : bool
        Whether each of those columns is one tag, marked yes or no. Otherwise they hold names.
    """

    container: Container = "lists"
    dtype: str = "int64"
    separator: str | None = None
    columns: tuple[str, ...] = ()
    are_flags: bool = False

    schema = Schema(
        container=one_of(*get_args(Container)),
        dtype=one_of(*DTYPES),
        separator=optional(str),
        columns=tuple_of(str),
        are_flags=bool,
    )

    def check(self) -> None:
        require(self.separator != "", "separator of tags")

    def restore(self, chosen: Array, tags: Array) -> Rows:
        """A boolean (n_rows, n_tags) array, in this form."""
        if self.container == "lists":
            return tag_lists(chosen, tags)
        if self.container in ("csr_matrix", "csr_array"):
            from scipy import sparse

            return getattr(sparse, self.container)(chosen, dtype=self.dtype)
        matrix = chosen.astype(self.dtype)
        if self.container == "array":
            return matrix
        import narwhals as nw

        columns = dict(zip(tags.tolist(), matrix.T, strict=True))

        return nw.from_dict(columns, backend=self.container).to_native()


def with_index_of(X: Rows, tags: Rows) -> Rows:
    """pandas joins by index, so predictions in a pandas frame take that of any pandas input."""
    return tags.set_axis(X.index) if hasattr(X, "iloc") and hasattr(tags, "iloc") else tags


def tag_lists(chosen: Array, tags: Array, scores: Array | None = None) -> list[list[object]]:
    """Each row's tags, in the order of ``tags``, or with the highest of ``scores`` first.

    Examples
    --------
    >>> tag_lists(np.array([[True, True], [False, False]]), np.array(["bread", "rye"]))
    [['bread', 'rye'], []]
    """
    rows, places = np.nonzero(chosen)
    if scores is not None:
        places = places[np.lexsort((-scores[rows, places], rows))]
    names, ends = tags[places].tolist(), rows.searchsorted(np.arange(len(chosen) + 1)).tolist()
    return [names[start:stop] for start, stop in pairwise(ends)]
