"""The feature block of categories: one indicator for each level."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Self

import numpy as np

from mcflearn._io.files.errors import InputError, counted, printable, shown
from mcflearn._io.files.table import Table
from mcflearn._types import Array
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Part, Schema, finite, require, tuple_of
from mcflearn.linear_model._blocks import CellBlock, Encoded
from mcflearn.linear_model._shapes import Scale, Shape
from mcflearn.tables._columns.levels import EMPTY, UNSEEN, count_levels, find_levels

if TYPE_CHECKING:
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
    """A column's levels, in the spelling of `levels_of`. A code is read as a number as well.

    ``shares`` are the levels' of the training rows that had one. ``spellings`` are the other ways
    in which training wrote a level or an empty cell, which ONNX cannot work out for itself.
    """

    name: str
    levels: tuple[str, ...]
    is_code: bool = False
    shares: tuple[float, ...] = ()
    spellings: tuple[str, ...] = ()

    schema = Schema(
        name=str,
        levels=tuple_of(str),
        is_code=bool,
        shares=tuple_of(finite),
        spellings=tuple_of(str),
    )

    def check(self) -> None:
        require(len(set(self.levels)) == len(self.levels), "categories")
        require(len(self.shares) in (0, len(self.levels)), "categories")

    @classmethod
    def fit(cls, table: Table, name: str, is_code: bool = False) -> Self:
        cells = table.strings(name)
        counts = count_levels(cells)
        least = 1 if len(counts) <= _RARE_LEVELS_KEPT_UP_TO else 2
        places = {key: i for i, key in enumerate(sorted(k for k in counts if counts[k] >= least))}
        sizes = np.array([counts[level] for level in places])
        others = sorted(set(cells) - places.keys())
        spellings = compress(others, find_levels(others, places) != UNSEEN)
        return cls(
            name, tuple(places), is_code, tuple((sizes / sizes.sum()).tolist()), tuple(spellings)
        )

    def read(self, table: Table) -> tuple[Array, list[str]]:
        """Each cell's position in ``levels``, or `EMPTY` or `UNSEEN`, and any warning."""
        cells = table.strings(self.name)
        places = find_levels(cells, self._places)
        rows = np.flatnonzero(places == UNSEEN)
        if self.is_code or not 0 < len(self.levels) <= _FEW_LEVELS or not len(rows):
            return places, []
        note = (
            f"{table.where(rows[0])}: {shown(cells[rows[0]])} is not a category "
            f"that {shown(self.name)} had in training ({counted(len(rows), 'such cell')}); "
            "read as empty."
        )
        return places, [printable(note)]

    def shape(self, weights: Array) -> Shape:
        codes, shares = np.arange(len(self.levels)), np.array(self.shares)
        return Shape((Scale(self.name, "category", codes, shares, self.levels),), weights)

    def onnx_codes(self, graph: Graph, empty: float = np.nan) -> str:
        """The nodes of `read`, with NaN for an unseen level. Numbers come from ``X``."""
        try:
            numbers = np.array(self.levels, dtype=np.float64).astype(graph.dtype)
        except ValueError:
            variants = (case(level) for level in self.levels for case in (str.upper, str.title))
            cells = sorted({"", *self.levels, *self.spellings, *variants})
            places = find_levels(cells, self._places)
            codes = np.select([places >= 0, places == EMPTY], [places, empty], np.nan)
            return graph.words(self.name, dict(zip(cells, codes.tolist(), strict=True)))
        if len(set(numbers)) < len(numbers):
            raise InputError(
                f"float32 cannot tell apart the codes in {shown(self.name)}. Use --double."
            )
        x = graph.columns([self.name])
        matches = graph.cast(graph("Equal", x, numbers), np.float64)
        code = graph(
            "Sub", graph("MatMul", matches, np.arange(1.0, len(numbers) + 1)[:, None]), 1.0
        )
        unknown = graph("Where", graph("IsNaN", x), empty, np.nan)
        return graph("Where", graph("Less", code, 0.0), unknown, code)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}


@dataclass(frozen=True, eq=False)
class CategoryBlock(CellBlock):
    """One-hot categories. An empty or unseen one is all zeros."""

    categories: tuple[Category, ...]

    schema = Schema(categories=tuple_of(Category))

    @classmethod
    def fit(cls, table: Table, roles: "Roles") -> Self:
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
        return Encoded(X, present.sum(axis=1) > 0, tuple(notes))

    def when_lost(self, as_zero: bool) -> Array:
        return np.zeros(self.n_features)

    def centres(self, coef: Array, kept: Collection[str]) -> tuple[Array, Array]:
        """Each category's mean weight at each of its features, and those means' sum.

        Moved to the intercept, they make an empty or unseen level count as the average one, and
        not as whatever the few training rows without a level were. Those in ``kept`` stay.
        """
        parts = np.split(coef, self._sizes.cumsum()[:-1], axis=1)
        means = [
            part @ np.array(c.shares) * (c.name not in kept)
            for c, part in zip(self.categories, parts, strict=True)
        ]
        return np.transpose(means).repeat(self._sizes, axis=1), np.sum(means, axis=0)

    def shapes(self, coef: Array) -> list[Shape]:
        parts = np.split(coef.T, self._sizes.cumsum()[:-1])
        return [c.shape(part) for c, part in zip(self.categories, parts, strict=True) if c.shares]

    def gap_variances(self, table: Table, coef: Array) -> Array:
        parts = np.split(coef.T, self._sizes.cumsum()[:-1])
        variances = np.zeros(len(table))
        for category, part in zip(self.categories, parts, strict=True):
            if category.shares:
                variances[category.read(table)[0] < 0] += category.shape(part).size ** 2
        return variances

    def onnx(self, graph: Graph) -> str:
        hot = [
            graph("Equal", category.onnx_codes(graph), np.arange(float(len(category.levels))))
            for category in self.categories
            if category.levels
        ]
        return graph.cast(graph("Concat", *hot, axis=1), np.float64)

    @cached_property
    def _sizes(self) -> Array:
        return np.array([len(category.levels) for category in self.categories], np.intp)
