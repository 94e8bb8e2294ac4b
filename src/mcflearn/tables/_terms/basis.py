"""From variables to the features of curves and pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from mcflearn._types import Array, Matrix
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Part, Schema, finite, floats, integer, require, tuple_of


def locate(knots: Array, values: Array) -> tuple[Array, Array]:
    """The knot before each value, and the way from there to the next one, from 0 to 1 or NaN."""
    position = np.interp(values, knots, np.arange(len(knots), dtype=np.float64))
    before = np.fmin(position, len(knots) - 2).astype(np.intp)
    return before, position - before


def interpolate(table: Array, place: tuple[Array, Array]) -> Array:
    """Rows of ``table`` at the places that `locate` gave. NaN gives zeros, which are the means."""
    before, way = place
    rows = table.take(before, axis=0)
    if way.any():
        rows += (table[1:] - table[:-1]).take(before, axis=0) * way[:, None].astype(table.dtype)
        rows[np.isnan(way)] = 0
    return rows


@dataclass(frozen=True, eq=False)
class Axis(Part):
    """Functions of one variable, straight between its knots and constant beyond them.

    A category's knots are the codes of its levels. Each function has mean 0 in training.
    """

    variable: int
    knots: Array  # (n_knots,)
    shares: Array  # (n_knots,) of the training rows
    curve: Array  # (n_knots, n) the features of the variable alone
    factors: Array  # (n_knots, n) what pairs multiply

    schema = Schema(
        variable=integer, knots=floats(1), shares=floats(1), curve=floats(2), factors=floats(2)
    )

    def check(self) -> None:
        sizes = {len(self.knots), len(self.shares), len(self.curve), len(self.factors)}
        require(len(sizes) == 1 and len(self.knots) > 1, "curves")
        require((self.knots[1:] > self.knots[:-1]).all() and self.variable >= 0, "knots")

    def onnx(self, graph: Graph, x: str, table: Array) -> str:
        """`interpolate`, as a sum of ramps."""
        ramps = graph("Div", graph("Sub", x, self.knots[:-1]), np.diff(self.knots))
        steps = graph("MatMul", graph("Clip", ramps, 0.0, 1.0), np.diff(table, axis=0))
        return graph("Where", graph("IsNaN", x), 0.0, graph("Add", steps, table[0]))


@dataclass(frozen=True, eq=False)
class Pair(Part):
    """Features that are products of two axes' factors, less their means in training."""

    first: int
    second: int
    left: tuple[int, ...]  # for each feature, its factor of the first axis
    right: tuple[int, ...]
    scale: float
    means: Array

    schema = Schema(
        first=integer,
        second=integer,
        left=tuple_of(integer),
        right=tuple_of(integer),
        scale=finite,
        means=floats(1),
    )

    def check(self) -> None:
        require(len(self.left) == len(self.right) == len(self.means) > 0, "pairs")
        require(min(self.first, self.second, *self.left, *self.right) >= 0, "pairs")

    def features(self, first: Array, second: Array) -> Array:
        products = first.take(self.left, axis=-1) * second.take(self.right, axis=-1)
        return products * self.scale - self.means


@dataclass(frozen=True, eq=False)
class Indicators(Part):
    """One sparse feature for each level of a category that has too many for an axis."""

    variable: int
    shares: Array  # (n_levels,) of the training rows
    scale: float

    schema = Schema(variable=integer, shares=floats(1), scale=finite)

    def check(self) -> None:
        require(self.variable >= 0 and self.n_levels > 0, "categories")

    @property
    def n_levels(self) -> int:
        return len(self.shares)

    def features(self, codes: Array) -> Matrix:
        from scipy import sparse

        known = ~np.isnan(codes)
        parts = np.full(known.sum(), self.scale), codes[known].astype(np.int32)
        return sparse.csr_matrix((*parts, np.r_[0, known.cumsum()]), (len(codes), self.n_levels))


Term: TypeAlias = Axis | Pair | Indicators


@dataclass(frozen=True, eq=False)
class Terms(Part):
    """The features of the curves, then of the pairs, then of any large categories.

    Each is scaled by its weight's prior deviation, so that one penalty suits them all.
    """

    axes: tuple[Axis, ...]
    pairs: tuple[Pair, ...] = ()
    indicators: tuple[Indicators, ...] = ()

    schema = Schema(axes=tuple_of(Axis), pairs=tuple_of(Pair), indicators=tuple_of(Indicators))

    def check(self) -> None:
        for pair in self.pairs:
            for axis, factors in ((pair.first, pair.left), (pair.second, pair.right)):
                require(axis < len(self.axes), "pairs")
                require(max(factors) < self.axes[axis].factors.shape[1], "pairs")

    @cached_property
    def spans(self) -> list[tuple[Term, tuple[int, ...], slice]]:
        """Each term, with its variables and the positions of its features."""
        spans, start = [], 0
        for term, variables, size in self._sizes():
            spans.append((term, variables, slice(start, start := start + size)))
        return spans

    @property
    def n_features(self) -> int:
        return self.spans[-1][2].stop if self.spans else 0

    @cached_property
    def n_dense(self) -> int:
        return self.n_features - sum(each.n_levels for each in self.indicators)

    def dense(self, values: Array) -> Array:
        """The features of the curves and pairs, from (n_rows, n_variables) values."""
        parts, factors = [np.zeros((len(values), 0))], []
        for axis, table in zip(self.axes, self._tables, strict=True):
            both = interpolate(table, locate(axis.knots, values[:, axis.variable]))
            parts.append(both[:, : axis.curve.shape[1]])
            factors.append(both[:, axis.curve.shape[1] :])
        parts += [pair.features(factors[pair.first], factors[pair.second]) for pair in self.pairs]
        return np.concatenate(parts, axis=1)

    def with_indicators(self, dense: Array, values: Array) -> Matrix:
        if not self.indicators:
            return dense
        from scipy import sparse

        levels = [each.features(values[:, each.variable]) for each in self.indicators]
        return sparse.hstack([sparse.csr_matrix(dense), *levels], "csr", dense.dtype)

    def onnx(self, graph: Graph, variables: list[str]) -> str:
        """``variables`` names a node of shape (n_rows, 1) for each."""
        parts = [
            a.onnx(graph, variables[a.variable], a.curve) for a in self.axes if a.curve.shape[1]
        ]
        factors = [
            a.onnx(graph, variables[a.variable], a.factors) if a.factors.shape[1] else ""
            for a in self.axes
        ]
        for pair in self.pairs:
            left = graph("Gather", factors[pair.first], pair.left, axis=1)
            right = graph("Gather", factors[pair.second], pair.right, axis=1)
            products = graph("Mul", graph("Mul", left, right), float(pair.scale))
            parts.append(graph("Sub", products, pair.means))
        for each in self.indicators:
            hot = graph("Equal", variables[each.variable], np.arange(float(each.n_levels)))
            parts.append(graph("Mul", graph.cast(hot, np.float64), float(each.scale)))
        return graph("Concat", *parts, axis=1)

    @cached_property
    def _tables(self) -> list[Array]:
        return [np.hstack([axis.curve, axis.factors]) for axis in self.axes]

    def _sizes(self) -> Iterator[tuple[Term, tuple[int, ...], int]]:
        for axis in self.axes:
            yield axis, (axis.variable,), axis.curve.shape[1]
        for pair in self.pairs:
            variables = self.axes[pair.first].variable, self.axes[pair.second].variable
            yield pair, variables, len(pair.left)
        for each in self.indicators:
            yield each, (each.variable,), each.n_levels
