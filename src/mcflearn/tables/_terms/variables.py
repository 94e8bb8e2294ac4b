"""What curves and pairs are functions of: numbers, parts of dates, gaps and categories."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from mcflearn._io.files import Table
from mcflearn._types import Array, Matrix
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Part, Schema, finite, integer, one_of, require, tuple_of
from mcflearn.linear_model._blocks import Block, Encoded
from mcflearn.tables._blocks.categories import Category
from mcflearn.tables._blocks.numbers import YEAR, NumberColumn
from mcflearn.tables._columns.levels import EMPTY

if TYPE_CHECKING:
    from mcflearn.noise._damage import Damage

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# Days from 1970 to its first Monday, and to 1 March 1972, which begins a cycle of leap years.
_MONDAY, _MARCH, _LEAP_CYCLE = 4.0, 790.0, 1461.0
# Absence may mean something if this share of a column's cells is empty, within these counts. What
# a few odd rows teach would be applied to every row that later loses the cell by chance.
_EMPTY_SHARE, _EMPTY_COUNTS = 0.01, (20, 200)
# Patterns of gaps are kept as the bits of an integer, if at most this share of rows has a new one.
_PATTERN_BITS, _MOST_NEW_PATTERNS = 53, 0.01
# The differences between the first few dates are variables; all of them would be too many.
_MOST_DATES_COMPARED = 6


class Variable(NamedTuple):
    """``kind`` is a `ColumnFormat`'s, a `Derived`'s or "category"."""

    name: str
    kind: str
    columns: tuple[str, ...]
    levels: tuple[str, ...] = ()  # if its values are codes
    limits: tuple[float, float] = (-np.inf, np.inf)
    period: int = 0  # if it runs in a circle
    has_terms: bool = True


@dataclass(frozen=True)
class Derived(Part):
    """A function of one or, for a difference, two columns of numbers, which it holds by position.

    The day of the year counts as in a leap year, so that a holiday keeps its number.
    """

    kind: str
    sources: tuple[int, ...]

    schema = Schema(
        kind=one_of("difference", "day of year", "weekday", "hour", "empty"),
        sources=tuple_of(integer),
    )

    def check(self) -> None:
        require(len(self.sources) == 1 + (self.kind == "difference"), "variables")

    def variable(self, numbers: tuple[NumberColumn, ...]) -> Variable:
        columns = tuple(numbers[source].name for source in self.sources)
        if self.kind == "difference":
            return Variable(f"{columns[1]} - {columns[0]}", self.kind, columns)
        levels = {"weekday": WEEKDAYS, "empty": ("no", "yes")}.get(self.kind, ())
        period = {"day of year": 366, "hour": 24}.get(self.kind, 0)
        return Variable(f"{columns[0]} ({self.kind})", self.kind, columns, levels, period=period)

    def of(self, numbers: Array) -> Array:
        x = numbers[:, self.sources[0]]
        if self.kind == "difference":
            return numbers[:, self.sources[1]] - x
        if self.kind == "empty":
            return np.isnan(x).astype(np.float64)
        day = np.floor(x)
        if self.kind == "hour":
            return 24 * (x - day)
        if self.kind == "weekday":
            return (day - _MONDAY) % 7
        in_cycle = (day - _MARCH) % _LEAP_CYCLE
        return (in_cycle - 365 * np.minimum(in_cycle // 365, 3) + 60) % 366

    def onnx(self, graph: Graph, numbers: list[str]) -> str:
        def modulo(x: str, period: float) -> str:
            return graph("Sub", x, graph("Mul", graph("Floor", graph("Div", x, period)), period))

        x = numbers[self.sources[0]]
        if self.kind == "difference":
            return graph("Sub", numbers[self.sources[1]], x)
        if self.kind == "empty":
            return graph.cast(graph("IsNaN", x), np.float64)
        day = graph("Floor", x)
        if self.kind == "hour":
            return graph("Mul", graph("Sub", x, day), 24.0)
        if self.kind == "weekday":
            return modulo(graph("Sub", day, _MONDAY), 7.0)
        in_cycle = modulo(graph("Sub", day, _MARCH), _LEAP_CYCLE)
        years = graph("Min", graph("Floor", graph("Div", in_cycle, 365.0)), 3.0)
        return modulo(graph("Add", graph("Sub", in_cycle, graph("Mul", years, 365.0)), 60.0), 366.0)


@dataclass(frozen=True, eq=False)
class VariableBlock(Block):
    """The numbers in their own units, then what is derived from them, then categories' codes.

    NaN stands for what is unknown. In the categories named by ``marked``, empty is the last level.
    ``empty_shares`` says how often each marked number, and then category, was empty in training.
    In a row that has lost many cells a gap is more likely an accident, and its mark is unknown.
    So it is where training had only a few ``patterns`` of empty numbers, and the row has another.
    """

    numbers: tuple[NumberColumn, ...]
    derived: tuple[Derived, ...]
    categories: tuple[Category, ...]
    marked: tuple[str, ...] = ()
    empty_shares: tuple[float, ...] = ()
    patterns: tuple[int, ...] = ()

    schema = Schema(
        numbers=tuple_of(NumberColumn),
        derived=tuple_of(Derived),
        categories=tuple_of(Category),
        marked=tuple_of(str),
        empty_shares=tuple_of(finite),
        patterns=tuple_of(integer),
    )

    def check(self) -> None:
        sources = [source for each in self.derived for source in each.sources]
        require(all(0 <= source < len(self.numbers) for source in sources), "variables")
        require(len(self.empty_shares) == len(self._marks), "variables")

    @classmethod
    def fit(
        cls,
        table: Table,
        numbers: tuple[NumberColumn, ...],
        categories: tuple[Category, ...],
        mark_gaps: bool,
    ) -> Self:
        """Without ``mark_gaps``, a cell's being empty is taken to say nothing."""
        categories = tuple(c for c in categories if c.levels and not c.is_code)
        counts, patterns = [], np.zeros(len(table), np.int64)
        derived, fewest = [], np.clip(_EMPTY_SHARE * len(table), *_EMPTY_COUNTS)
        for kind in ("date", "time"):
            alike = [i for i, column in enumerate(numbers) if column.format.kind == kind]
            pairs = combinations(alike[:_MOST_DATES_COMPARED], 2)
            derived += [Derived("difference", pair) for pair in pairs]
        for index, column in enumerate(numbers):
            values = column.values(table)[0]
            patterns |= np.isnan(values) << index if index < _PATTERN_BITS else 0
            if column.format.kind == "date":
                parts = {
                    "day of year": column.span > YEAR / 2,
                    "weekday": column.span > 7,
                    "hour": column.span > 1 and bool((values % 1 > 0).any()),
                }
                derived += [Derived(kind, (index,)) for kind, wanted in parts.items() if wanted]
            if mark_gaps and np.isnan(values).sum() >= fewest:
                derived.append(Derived("empty", (index,)))
                counts.append(np.isnan(values).sum())
        empties = {c.name: (c.read(table)[0] == EMPTY).sum() for c in categories if mark_gaps}
        marked = tuple(name for name, count in empties.items() if count >= fewest)
        counts += [empties[name] for name in marked]
        shares = tuple(float(count / len(table)) for count in counts)
        seen, sizes = np.unique(patterns, return_counts=True)
        # The share of patterns seen once is about the chance that an ordinary row has a new one.
        is_closed = bool(counts) and (sizes == 1).sum() <= _MOST_NEW_PATTERNS * len(table)
        usual = tuple(seen.tolist()) if is_closed else ()
        return cls(numbers, tuple(derived), categories, marked, shares, usual)

    @cached_property
    def variables(self) -> list[Variable]:
        variables = []
        for column in self.numbers:
            # Until a year has passed, seasons and trend are the same thing. From half a year on,
            # it is taken for seasons, which say more about the months to come.
            is_seasons = column.format.kind == "date" and YEAR / 2 < column.span < 13 / 12 * YEAR
            variable = Variable(column.name, column.format.kind, (column.name,))
            variables.append(variable._replace(limits=column.limits, has_terms=not is_seasons))
        variables += [each.variable(self.numbers) for each in self.derived]
        for category in self.categories:
            levels = category.levels + ("(empty)",) * (category.name in self.marked)
            variables.append(Variable(category.name, "category", (category.name,), levels))
        return variables

    @cached_property
    def n_amounts(self) -> int:
        """How many variables, from the first, are amounts that a density can describe."""
        return len(self.numbers) + sum(each.kind == "difference" for each in self.derived)

    @property
    def marked_amounts(self) -> tuple[int, ...]:
        """The positions of the numbers that have a variable for being empty."""
        return tuple(each.sources[0] for each in self.derived if each.kind == "empty")

    @property
    def markers(self) -> tuple[int, ...]:
        """The positions of those variables."""
        derived = enumerate(self.derived, len(self.numbers))
        return tuple(index for index, each in derived if each.kind == "empty")

    @cached_property
    def usually_present(self) -> Array:
        """The numbers whose absence shows that a row is damaged, if that matters to any mark."""
        return np.setdiff1d(np.arange(len(self.numbers) if self._marks else 0), self.marked_amounts)

    @cached_property
    def columns(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*(c.name for c in self.numbers), *(c.name for c in self.categories))

    @property
    def n_features(self) -> int:
        return len(self.variables)

    def names(self, features: Array) -> Array:
        return np.array([variable.name for variable in self.variables], dtype=object)[features]

    def encode(self, table: Table) -> Encoded:
        X, notes = np.empty((len(table), self.n_features), order="F"), []
        for index, column in enumerate(self.numbers):
            X[:, index], remarks = column.values(table)
            notes += remarks
        known = ~np.isnan(X[:, : len(self.numbers)]).all(axis=1)
        for index, category in enumerate(self.categories, self.n_features - len(self.categories)):
            places, remarks = category.read(table)
            X[:, index] = np.where(places >= 0, places, np.nan)
            X[places == EMPTY, index] = self._empty_code(category)
            known |= places >= 0
            notes += remarks
        return Encoded(self.with_derived(X), np.asarray(known), tuple(notes))

    def corrupt(self, table: Table, X: Matrix, damage: "Damage") -> Matrix:
        X = X.copy()
        for index, column in enumerate(self.numbers):
            is_zero = damage.as_zero and column.format.kind != "date"
            X[damage.cells(column.name, len(X)), index] = 0 if is_zero else np.nan
        for index, category in enumerate(self.categories, self.n_features - len(self.categories)):
            X[damage.cells(category.name, len(X)), index] = self._empty_code(category)
        return self.with_derived(X)

    def onnx_variables(self, graph: Graph) -> list[str]:
        """A node of shape (n_rows, 1) for each variable."""
        numbers = [column.onnx(graph) for column in self.numbers]
        codes = [c.onnx_codes(graph, self._empty_code(c)) for c in self.categories]
        return numbers + [each.onnx(graph, numbers) for each in self.derived] + codes

    def _empty_code(self, category: Category) -> float:
        return float(len(category.levels)) if category.name in self.marked else np.nan

    def with_derived(self, X: Array) -> Array:
        for index, each in enumerate(self.derived, len(self.numbers)):
            X[:, index] = each.of(X)
        if len(self.usually_present):
            # One other gap may be natural too. Further ones give the rate at which cells were lost.
            lost = np.isnan(X[:, self.usually_present]).sum(axis=1)
            rate = (lost - 1) / len(self.usually_present)
            for (index, code), share in zip(self._marks, self.empty_shares, strict=True):
                X[((1 - share) * rate > share) & (X[:, index] == code), index] = np.nan
        if self.patterns:
            absent = np.isnan(X[:, : min(len(self.numbers), _PATTERN_BITS)])
            bits = absent @ (1 << np.arange(absent.shape[1]))
            is_new = (bits > 0) & ~np.isin(bits, self.patterns)
            for index, code in self._marks:
                X[is_new & (X[:, index] == code), index] = np.nan
        return X

    @cached_property
    def _marks(self) -> list[tuple[int, float]]:
        """Each variable that can say "empty", and its value when it does."""
        derived = enumerate(self.derived, len(self.numbers))
        categories = enumerate(self.categories, self.n_features - len(self.categories))
        return [(index, 1.0) for index, each in derived if each.kind == "empty"] + [
            (index, self._empty_code(c)) for index, c in categories if c.name in self.marked
        ]
