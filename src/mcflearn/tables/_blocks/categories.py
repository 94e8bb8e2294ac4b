"""The feature block of categories: one indicator for each level."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mcflearn._io.files.errors import InputError, counted, printable, shown
from mcflearn._io.files.table import Table
from mcflearn._types import Array
from mcflearn._utils.onnx_graph import Graph, not_numeric
from mcflearn._utils.schema import Part, Schema, require, tuple_of
from mcflearn.linear_model._blocks import CellBlock, Encoded
from mcflearn.tables._columns.levels import EMPTY, UNSEEN, count_levels, find_levels
from mcflearn.tables._columns.roles import Roles

# The three limits are judgements, and were not tuned on data.
# Past this many levels in all, the indicators are mostly zeros, and are kept sparse.
_MOST_DENSE_LEVELS = 256
# Among more levels than this, one that is seen once only lets the model memorise its row.
_RARE_LEVELS_KEPT_UP_TO = 50
# Among more levels than this, new ones are to be expected, and get no warning.
_FEW_LEVELS = 20


@dataclass(frozen=True)
class Category(Part):
    """A column's levels, in the spelling of `levels_of`. A code is read as a number as well."""

    name: str
    levels: tuple[str, ...]
    is_code: bool = False

    schema = Schema(name=str, levels=tuple_of(str), is_code=bool)

    def check(self) -> None:
        require(len(set(self.levels)) == len(self.levels), "categories")

    @classmethod
    def fit(cls, table: Table, name: str, is_code: bool = False) -> Self:
        counts = count_levels(table.strings(name))
        least = 1 if len(counts) <= _RARE_LEVELS_KEPT_UP_TO else 2
        return cls(name, tuple(sorted(key for key, n in counts.items() if n >= least)), is_code)

    def read(self, table: Table) -> tuple[Array, list[str]]:
        """Each cell's position in ``levels`` or -1, and any warning about unseen levels."""
        cells = table.strings(self.name)
        places = find_levels(cells, self._places)
        rows = np.flatnonzero(places == UNSEEN)
        places[rows] = EMPTY
        if self.is_code or not 0 < len(self.levels) <= _FEW_LEVELS or not len(rows):
            return places, []
        note = (
            f"{table.where(rows[0])}: {shown(cells[rows[0]])} is not a category "
            f"that {shown(self.name)} had in training ({counted(len(rows), 'such cell')}); "
            "read as empty."
        )
        return places, [printable(note)]

    def onnx(self, graph: Graph) -> str:
        """The indicators."""
        try:
            levels = np.array(self.levels, dtype=np.float64).astype(graph.dtype)
        except ValueError:
            raise not_numeric(self.name) from None
        if len(set(levels)) < len(levels):
            raise InputError(
                f"float32 cannot tell apart the codes in {shown(self.name)}. Use --double."
            )
        return graph.cast(graph("Equal", graph.columns([self.name]), levels), np.float64)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}


@dataclass(frozen=True, eq=False)
class CategoryBlock(CellBlock):
    """One-hot categories. An empty or unseen one is all zeros."""

    categories: tuple[Category, ...]

    schema = Schema(categories=tuple_of(Category))

    @classmethod
    def fit(cls, table: Table, roles: Roles) -> Self:
        """Learn the levels from training rows, or from a sample of them."""
        names = roles.of("category", "code")
        return cls(tuple(Category.fit(table, n, roles.columns[n] == "code") for n in names))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(category.name for category in self.categories)

    @property
    def n_features(self) -> int:
        return int(self._sizes.sum())

    @property
    def sources(self) -> Array:
        return np.arange(len(self.categories)).repeat(self._sizes)

    def names(self, features: Array) -> Array:
        names = [f"{column.name}={level}" for column in self.categories for level in column.levels]
        return np.array(names, dtype=object)[features]

    def encode(self, table: Table) -> Encoded:
        places, notes = np.empty((len(table), len(self.categories)), np.intp), []
        for index, category in enumerate(self.categories):
            places[:, index], unseen = category.read(table)
            notes += unseen
        present = places >= 0
        cells = np.nonzero(present)[0], (places + self._sizes.cumsum() - self._sizes)[present]
        shape = len(table), self.n_features
        if self.n_features > _MOST_DENSE_LEVELS:
            from scipy import sparse

            X = sparse.csr_matrix((np.ones(len(cells[0])), cells), shape)
        else:
            X = np.zeros(shape)
            X[cells] = 1
        return Encoded(X, present.any(axis=1), tuple(notes))

    def when_lost(self, as_zero: bool) -> Array:
        return np.zeros(self.n_features)

    def onnx(self, graph: Graph) -> str:
        return graph("Concat", *[c.onnx(graph) for c in self.categories if c.levels], axis=1)

    @cached_property
    def _sizes(self) -> Array:
        return np.array([len(category.levels) for category in self.categories], np.intp)
