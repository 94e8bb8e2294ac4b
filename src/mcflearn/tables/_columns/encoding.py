"""The fitted encoding of every column but texts and images."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple

import numpy as np

from mcflearn._io.files.errors import counted, printable, shown
from mcflearn._io.files.table import Table
from mcflearn._types import Array, Matrix
from mcflearn.tables._columns.cells import MISSING_NUMBER, TRUTH, level_keys
from mcflearn.tables._columns.dates import read_dates
from mcflearn.tables._columns.numbers import Numbers, describe_strays, read_numbers
from mcflearn.tables._columns.outliers import fences
from mcflearn.tables._columns.roles import SCALAR_ROLES, Roles

_MOST_DENSE_LEVELS = 256
_RARE_LEVELS_KEPT_UP_TO = 50
_FEW_LEVELS = 20
_ANSWERS = TRUTH | {"1": 1.0, "0": 0.0}


@dataclass(frozen=True)
class Scalar:
    """A column that becomes one standardised feature, and how training data spelled it.

    A value below ``low`` or above ``high`` is read as empty.
    """

    name: str
    role: str
    mean: float = 0.0
    scale: float = 1.0
    decimal: str = ""
    unit: str | None = None
    date_order: str = ""
    low: float = -np.inf
    high: float = np.inf


@dataclass(frozen=True)
class Category:
    """A column that becomes one indicator for each level, in the spelling of `level_key`."""

    name: str
    levels: tuple[str, ...]


class Group(NamedTuple):
    """The output columns that one input column gives. `kind` is "number" or "category"."""

    name: str
    kind: str
    columns: range


class Encoded(NamedTuple):
    """A batch's features, whether each row has any that is known, and remarks for the user."""

    matrix: Matrix
    known: Array
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Encoding:
    """Standardised numbers, with NaN where empty, and then one-hot categories.

    An empty or unseen category is all zeros. Make one with `fit_encoding`.
    """

    scalars: tuple[Scalar, ...]
    categories: tuple[Category, ...]

    @property
    def input_columns(self) -> list[str]:
        return list(dict.fromkeys(group.name for group in self.groups))

    @property
    def feature_names(self) -> list[str]:
        levels = [f"{column.name}={level}" for column in self.categories for level in column.levels]
        return [column.name for column in self.scalars] + levels

    @property
    def groups(self) -> list[Group]:
        groups = [Group(c.name, "number", range(i, i + 1)) for i, c in enumerate(self.scalars)]
        start = len(groups)
        for column in self.categories:
            groups.append(Group(column.name, "category", range(start, start + len(column.levels))))
            start += len(column.levels)
        return groups

    def numbers(self, table: Table) -> tuple[Array, list[str]]:
        """The standardised scalars, and a note for each column with cells that were not used."""
        numbers, notes = np.empty((len(table), len(self.scalars))), []
        for index, column in enumerate(self.scalars):
            read = read_scalar(table, column)[0]
            with np.errstate(over="ignore"):
                values = read.values / column.scale - column.mean / column.scale
            far = np.isinf(values) | (read.values < column.low) | (read.values > column.high)
            numbers[:, index] = np.where(far, np.nan, values)
            kind = "number" if column.role == "code" else column.role
            for described in (
                describe_strays(table, column.name, read.strays, f"not a {kind} like the others"),
                describe_strays(table, column.name, np.flatnonzero(far), "far from the others"),
            ):
                if described:
                    notes.append(printable(f"{described}; read as empty."))
        return numbers, notes

    @property
    def empties_outliers(self) -> bool:
        return any(np.isfinite([scalar.low, scalar.high]).any() for scalar in self.scalars)

    def transform(self, table: Table) -> Encoded:
        """Encode a batch, finding columns by name. An absent column is an `InputError`.

        The matrix is float64: CSR with stored NaN if there are more than 256 levels, or else dense.
        """
        numbers, notes = self.numbers(table)
        hot = np.empty((len(table), len(self.categories)), np.intp)
        width, numeric = 0, {column.name for column in self.scalars}
        for index, category in enumerate(self.categories):
            positions = {level: width + i for i, level in enumerate(category.levels)}
            keys = _category_keys(table, category.name)
            hot[:, index] = list(map(positions.get, keys, repeat(-1)))
            # A code is a number as well, and among many levels new ones are to be expected.
            if category.name not in numeric and 0 < len(positions) <= _FEW_LEVELS:
                notes += _describe_unseen(table, category.name, keys, hot[:, index])
            width += len(positions)
        present = hot >= 0
        known = present.sum(axis=1) + np.isfinite(numbers).sum(axis=1) > 0
        cells = np.nonzero(present)[0], hot[present]

        if width > _MOST_DENSE_LEVELS:
            from scipy.sparse import csr_matrix, hstack

            levels = csr_matrix((np.ones(len(cells[0])), cells), (len(table), width))
            return Encoded(hstack([csr_matrix(numbers), levels], "csr"), known, tuple(notes))
        levels = np.zeros((len(table), width))
        levels[cells] = 1
        return Encoded(np.hstack([numbers, levels]), known, tuple(notes))


def _category_keys(table: Table, name: str) -> list[str]:
    """A full stop after a word makes no other category of it."""
    return [key.rstrip(".") or key for key in level_keys(table.strings(name))]


def _describe_unseen(table: Table, name: str, keys: list[str], places: Array) -> list[str]:
    if not (rows := [row for row in np.flatnonzero(places < 0).tolist() if keys[row]]):
        return []
    return [
        printable(
            f"{table.where(rows[0])}: {shown(table.strings(name)[rows[0]])} is not a category that "
            f"{shown(name)} had in training ({counted(len(rows), 'such cell')}); read as empty."
        )
    ]


def read_scalar(table: Table, column: Scalar) -> tuple[Numbers, str]:
    """A column's values before scaling, and for dates the order of day and month."""
    if column.role == "date":
        return read_dates(table, column.name, column.date_order)
    if column.role == "yes/no":
        keys = level_keys(table.strings(column.name))
        strays = np.flatnonzero([key not in _ANSWERS and key not in MISSING_NUMBER for key in keys])
        return Numbers(np.array([_ANSWERS.get(key, np.nan) for key in keys]), strays), ""
    return read_numbers(table, column.name, column.decimal, column.unit), ""


def _fit_scalar(table: Table, column: Scalar, fenced: bool) -> Scalar:
    read, order = read_scalar(table, column)
    column = replace(column, decimal=read.decimal, unit=read.unit, date_order=order)
    if fenced:
        low, high = fences(read.values)
        column = replace(column, low=low, high=high)
    values = read.values[(read.values >= column.low) & (read.values <= column.high)]
    if not values.any():
        return column
    size = np.abs(values).max()  # squares of 1e200 would overflow
    mean, scale = (values / size).mean() * size, (values / size).std() * size
    return replace(column, mean=float(mean), scale=float(scale or size))


def _fit_category(table: Table, name: str) -> Category:
    counts = Counter(filter(None, _category_keys(table, name)))
    # Among many levels, one seen once only lets the model memorise its row.
    least = 1 if len(counts) <= _RARE_LEVELS_KEPT_UP_TO else 2
    return Category(name, tuple(sorted(key for key, count in counts.items() if count >= least)))


def fit_encoding(table: Table, roles: Roles, fenced: bool = False) -> Encoding:
    """Learn means, scales and levels from training rows, or from a sample of them.

    With ``fenced``, outliers are read as empty, so that they do not flatten their column.

    Examples
    --------
    >>> from mcflearn.tables._columns import find_roles
    >>> from mcflearn._io.files import as_table
    >>> table = as_table({"town": ["Oslo", "Rome", "oslo"], "age": [20, 40, None]})
    >>> fit_encoding(table, find_roles(table)).feature_names
    ['age', 'town=oslo', 'town=rome']
    """
    scalars = [Scalar(name, roles.columns[name]) for name in roles.of(*SCALAR_ROLES)]
    return Encoding(
        tuple(_fit_scalar(table, column, fenced) for column in scalars),
        tuple(_fit_category(table, name) for name in roles.of("category", "code")),
    )
