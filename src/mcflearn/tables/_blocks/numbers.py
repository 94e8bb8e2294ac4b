"""The feature block of numbers, dates and yes/no answers: one standardised feature for each."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from mcflearn._io.files.errors import printable
from mcflearn._io.files.table import Table
from mcflearn._types import Array
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Part, Schema, finite, number, require, tuple_of
from mcflearn.linear_model._blocks import CellBlock, Encoded
from mcflearn.linear_model._shapes import Scale, Shape
from mcflearn.tables._columns.formats import ColumnFormat, describe_strays
from mcflearn.tables._columns.outliers import isolated
from mcflearn.tables._columns.times import DAY

if TYPE_CHECKING:
    from mcflearn.tables._columns.roles import Roles

YEAR = 365.25
# A line goes on beyond the training range by this share of that range, and then stays level. A
# date's goes less far, and only if two years have shown that its trend is not a season.
REACH, DATE_REACH, YEARS_FOR_TREND = 1.0, 0.5, 2
_QUANTILES = np.linspace(0, 1, 17)


@dataclass(frozen=True)
class NumberColumn(Part):
    """How a column is read and standardised.

    Attributes
    ----------
    low, high : float
        Models of format 1 read a value outside these as empty.
    limits : (float, float)
        A value beyond one of these counts as that limit.
    outliers : tuple of float
        Values that training took for slips or for codes such as -999. They are read as empty.
    quantiles : tuple of float
        Evenly spaced ones of the training values, from the least to the greatest.
    """

    name: str
    role: str = "number"
    mean: float = 0.0
    scale: float = 1.0
    format: ColumnFormat = field(default_factory=ColumnFormat)
    low: float = -np.inf
    high: float = np.inf
    limits: tuple[float, float] = (-np.inf, np.inf)
    outliers: tuple[float, ...] = ()
    quantiles: tuple[float, ...] = ()

    schema = Schema(
        name=str,
        role=str,
        mean=finite,
        scale=finite,
        format=ColumnFormat,
        low=number,
        high=number,
        limits=tuple_of(number),
        outliers=tuple_of(finite),
        quantiles=tuple_of(finite),
    )

    def check(self) -> None:
        require(self.scale > 0 and self.low <= self.high, "scales")
        require(len(self.limits) == 2 and self.limits[0] <= self.limits[1], "limits")

    @property
    def span(self) -> float:
        return self.quantiles[-1] - self.quantiles[0] if self.quantiles else 0.0

    def fitted(self, table: Table, drop_outliers: bool, is_count: bool = False) -> Self:
        """Counts have no limits, since a rare feature's range says little about its next value."""
        values = self.format.read(table, self.name).values
        outliers = isolated(values) if drop_outliers and not is_count else ()
        values = np.sort(values[~np.isnan(values) & ~np.isin(values, outliers)])
        if not values.any():
            return replace(self, outliers=outliers)
        size = np.abs(values).max()  # squares of 1e200 would overflow
        mean, scale = (values / size).mean() * size, (values / size).std() * size
        quantiles = values[np.round(_QUANTILES * (len(values) - 1)).astype(np.intp)].tolist()
        span, reach = quantiles[-1] - quantiles[0], REACH
        if self.format.kind == "date":
            reach = DATE_REACH if span >= YEARS_FOR_TREND * YEAR else 0.0
        margin = np.inf if is_count or not span else reach * span
        return replace(
            self,
            mean=float(mean),
            scale=float(scale or size),
            limits=(quantiles[0] - margin, quantiles[-1] + margin),
            outliers=outliers,
            quantiles=tuple(quantiles),
        )

    def values(self, table: Table) -> tuple[Array, list[str]]:
        """The values in their own units, with NaN where empty, and warnings about odd cells."""
        read, kind = self.format.read(table, self.name), self.format.kind
        values, notes = read.values, list(read.notes)

        def note(rows: Array, fault: str, outcome: str) -> None:
            notes.append(printable(f"{describe_strays(table, self.name, rows, fault)}; {outcome}."))

        if len(read.strays):
            note(read.strays, f"not a {kind} like the others", "read as empty")
        if self.outliers or self.low > -np.inf or self.high < np.inf:
            is_odd = np.isin(values, self.outliers) | (values < self.low) | (values > self.high)
            if is_odd.any():
                note(np.flatnonzero(is_odd), "far from the others", "read as empty")
                values = np.where(is_odd, np.nan, values)
        # Later dates are what a model is for.
        slack = max(self.span, YEAR) if kind == "date" else 0
        is_far = (values < self.limits[0] - slack) | (values > self.limits[1] + slack)
        if is_far.any():
            seen = "" if kind != "number" else " of {:.6g} to {:.6g}".format(*self._range)
            fault = f"far outside the training range{seen}"
            note(np.flatnonzero(is_far), fault, "its effect is capped, and may be wrong")
        return values, notes

    def standardized(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            scores = values.clip(*self.limits) / self.scale - self.mean / self.scale
        return np.where(np.isinf(scores), np.nan, scores)

    def shape(self, weights: Array) -> Shape:
        points, counts = np.unique(self.quantiles, return_counts=True)
        scale = Scale(self.name, self.format.kind, points, counts / counts.sum())
        return Shape((scale,), np.outer(self.standardized(points), weights))

    def onnx(self, graph: Graph) -> str:
        """The nodes of `values`."""
        is_date = self.format.kind == "date"
        x = graph.dates(self.name) if is_date else graph.columns([self.name])
        if offset := self.format.utc_offset:
            # In whole milliseconds, so that rounding cannot move midnight to the day before.
            moment = graph("Round", graph("Mul", x, 1000.0 * DAY))
            x = graph("Div", graph("Add", moment, 60_000.0 * offset), 1000.0 * DAY)
        for outlier in np.array(self.outliers, np.float64 if is_date else graph.dtype).tolist():
            x = graph("Where", graph("Equal", x, outlier), np.nan, x)
        if self.low > -np.inf or self.high < np.inf:
            is_odd = graph("Or", graph("Less", x, self.low), graph("Greater", x, self.high))
            x = graph("Where", is_odd, np.nan, x)
        return x

    @property
    def _range(self) -> tuple[float, float]:
        return (self.quantiles[0], self.quantiles[-1]) if self.quantiles else self.limits


@dataclass(frozen=True, eq=False)
class NumberBlock(CellBlock):
    """Standardised numbers, with NaN where a cell is empty."""

    numbers: tuple[NumberColumn, ...]

    schema = Schema(numbers=tuple_of(NumberColumn))

    @classmethod
    def fit(cls, table: Table, roles: "Roles", drop_outliers: bool = False) -> Self:
        """Learn means and scales from training rows, or from a sample of them.

        With ``drop_outliers``, outliers are read as empty, so as not to flatten their column.
        """
        columns = (NumberColumn(n, roles.columns[n], format=f) for n, f in roles.formats.items())
        counts = set(roles.counts)
        return cls(tuple(c.fitted(table, drop_outliers, c.name in counts) for c in columns))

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
        return any(column.outliers for column in self.numbers)

    def names(self, features: Array) -> Array:
        return np.array(self.columns, dtype=object)[features]

    def encode(self, table: Table) -> Encoded:
        X, notes = np.empty((len(table), len(self.numbers))), []
        for index, column in enumerate(self.numbers):
            values, remarks = column.values(table)
            X[:, index] = column.standardized(values)
            notes += remarks
        return Encoded(X, np.isfinite(X).sum(axis=1) > 0, tuple(notes))

    def when_lost(self, as_zero: bool) -> Array:
        """A date has no zero, so a lost one is always empty."""
        lost = [0.0 if as_zero and c.role != "date" else np.nan for c in self.numbers]
        return np.array(
            [c.standardized(np.array(x)) for c, x in zip(self.numbers, lost, strict=True)]
        )

    def shapes(self, coef: Array) -> list[Shape]:
        pairs = zip(self.numbers, coef.T, strict=True)
        return [column.shape(weights) for column, weights in pairs if column.quantiles]

    def onnx(self, graph: Graph) -> str:
        low, high, mean, scale = np.array([(*c.limits, c.mean, c.scale) for c in self.numbers]).T
        x = graph("Concat", *[column.onnx(graph) for column in self.numbers], axis=1)
        return graph("Div", graph("Sub", graph.clip(x, low, high), mean), scale)
