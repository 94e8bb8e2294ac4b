"""The feature block of numbers, dates and yes/no answers: one standardised feature for each."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from mcflearn._io.files.errors import printable
from mcflearn._io.files.table import Table
from mcflearn._types import Array
from mcflearn._utils.onnx_graph import Graph, not_numeric
from mcflearn._utils.schema import Part, Schema, finite, number, require, tuple_of
from mcflearn.linear_model._blocks import CellBlock, Encoded
from mcflearn.tables._columns.formats import ColumnFormat, describe_strays
from mcflearn.tables._columns.outliers import fences
from mcflearn.tables._columns.roles import Roles


@dataclass(frozen=True)
class NumberColumn(Part):
    """How a column is read and standardised. A value outside ``low`` to ``high`` is empty."""

    name: str
    role: str = "number"
    mean: float = 0.0
    scale: float = 1.0
    format: ColumnFormat = field(default_factory=ColumnFormat)
    low: float = -np.inf
    high: float = np.inf

    schema = Schema(
        name=str,
        role=str,
        mean=finite,
        scale=finite,
        format=ColumnFormat,
        low=number,
        high=number,
    )

    def check(self) -> None:
        require(self.scale > 0 and self.low <= self.high, "scales")

    def fitted(self, table: Table, drop_outliers: bool) -> Self:
        read = self.format.read(table, self.name)
        low, high = fences(read.values) if drop_outliers else (-np.inf, np.inf)
        column = replace(self, low=low, high=high)
        values = read.values[(read.values >= low) & (read.values <= high)]
        if not values.any():
            return column
        size = np.abs(values).max()  # squares of 1e200 would overflow
        mean, scale = (values / size).mean() * size, (values / size).std() * size
        return replace(column, mean=float(mean), scale=float(scale or size))

    def standardized(self, table: Table) -> tuple[Array, list[str]]:
        """The values, with NaN where empty, and warnings about the cells that were not used."""
        read = self.format.read(table, self.name)
        with np.errstate(over="ignore"):
            values = read.values / self.scale - self.mean / self.scale
        far = np.isinf(values) | (read.values < self.low) | (read.values > self.high)
        kind = self.format.kind
        unused = (
            describe_strays(table, self.name, read.strays, f"not a {kind} like the others"),
            describe_strays(table, self.name, np.flatnonzero(far), "far from the others"),
        )
        notes = [printable(f"{cells}; read as empty.") for cells in unused if cells]
        return np.where(far, np.nan, values), [*read.notes, *notes]


@dataclass(frozen=True, eq=False)
class NumberBlock(CellBlock):
    """Standardised numbers, with NaN where a cell is empty."""

    numbers: tuple[NumberColumn, ...]

    schema = Schema(numbers=tuple_of(NumberColumn))

    @classmethod
    def fit(cls, table: Table, roles: Roles, drop_outliers: bool = False) -> Self:
        """Learn means and scales from training rows, or from a sample of them.

        With ``drop_outliers``, outliers are read as empty, so as not to flatten their column.
        """
        columns = (NumberColumn(n, roles.columns[n], format=f) for n, f in roles.formats.items())
        return cls(tuple(column.fitted(table, drop_outliers) for column in columns))

    @classmethod
    def plain(cls, names: Iterable[str]) -> Self:
        """Columns that are read as they stand."""
        return cls(tuple(map(NumberColumn, names)))

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.numbers)

    @property
    def n_features(self) -> int:
        return len(self.numbers)

    @property
    def sources(self) -> Array:
        return np.arange(len(self.numbers))

    @property
    def empties_outliers(self) -> bool:
        return any(np.isfinite([column.low, column.high]).any() for column in self.numbers)

    def names(self, features: Array) -> Array:
        return np.array(self.columns, dtype=object)[features]

    def encode(self, table: Table) -> Encoded:
        X, notes = np.empty((len(table), len(self.numbers))), []
        for index, column in enumerate(self.numbers):
            X[:, index], unused = column.standardized(table)
            notes += unused
        return Encoded(X, np.isfinite(X).any(axis=1), tuple(notes))

    def when_lost(self, as_zero: bool) -> Array:
        """A date has no zero, so a lost one is always empty."""
        return np.array(
            [-c.mean / c.scale if as_zero and c.role != "date" else np.nan for c in self.numbers]
        )

    def onnx(self, graph: Graph) -> str:
        if dates := [column.name for column in self.numbers if column.role in ("date", "time")]:
            raise not_numeric(dates[0])
        low, high, mean, scale = np.array(
            [(c.low, c.high, c.mean, c.scale) for c in self.numbers], np.float64
        ).T
        x = graph.columns(self.columns)
        far = graph("Or", graph("Less", x, low), graph("Greater", x, high))
        return graph("Div", graph("Sub", graph("Where", far, np.nan, x), mean), scale)
