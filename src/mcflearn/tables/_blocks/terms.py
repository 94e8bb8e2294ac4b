"""The feature block of curves and pairs of columns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np

from mcflearn._io.files import Table
from mcflearn._types import Array, Matrix
from mcflearn._utils.link import Link
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Schema, finite, floats, optional, require
from mcflearn.linear_model._blocks import Block, Contribution, Encoded, sum_by_column
from mcflearn.linear_model._shapes import Scale, Shape
from mcflearn.tables._terms.basis import Axis, Pair, Term, Terms
from mcflearn.tables._terms.completion import Completer
from mcflearn.tables._terms.variables import VariableBlock

if TYPE_CHECKING:
    from mcflearn.noise._damage import Damage

# A row with gaps is averaged over this many completions.
COMPLETIONS = 32
# Rows are expanded in batches of about this many values, which stay in cache.
BATCH_VALUES = 1 << 19
# Steps of iterative proportional fitting, for the class shares.
SHIFT_STEPS = 50

# Some rows' positions, and an array of shape (n_rows, n_completions, width).
Draws: TypeAlias = Iterator[tuple[Array, Array]]


@dataclass(frozen=True, eq=False)
class TermsBlock(Block):
    """A row with gaps gets the mean of its features over what the gaps could have held.

    Those averages only approximate the training rows. So a classifier's row that has no amounts
    gets ``empty_shift`` added to its log odds, which takes it to the class shares. Other rows get
    a share of that: their scores' variance over such a row's, ``empty_variance``.
    """

    inputs: VariableBlock
    terms: Terms
    completer: Completer | None  # None only for rows without gaps, in a search
    empty_shift: Array | None = None  # (n_outputs,)
    empty_variance: float = 1.0

    schema = Schema(
        inputs=VariableBlock,
        terms=Terms,
        completer=optional(Completer),
        empty_shift=optional(floats(1)),
        empty_variance=finite,
    )

    def check(self) -> None:
        variables = self.inputs.variables
        for term, used, span in self.terms.spans:
            require(max(used) < len(variables), "variables")
            if not isinstance(term, Pair) and (levels := variables[used[0]].levels):
                size = len(term.knots) if isinstance(term, Axis) else span.stop - span.start
                require(size == len(levels), "categories")
        n_amounts = self.inputs.n_amounts
        require(self.completer is None or self.completer.n_amounts == n_amounts, "density")
        markers = self.completer.markers if self.completer else ()
        require(set(markers) <= set(self.inputs.markers), "density")
        require(self.empty_variance > 0, "variances")

    @property
    def columns(self) -> tuple[str, ...]:
        return self.inputs.columns

    @property
    def n_features(self) -> int:
        return self.terms.n_features

    @property
    def empties_outliers(self) -> bool:
        return any(column.outliers for column in self.inputs.numbers)

    def names(self, features: Array) -> Array:
        names = []
        for term, used, span in self.terms.spans:
            name = " & ".join(self.inputs.variables[index].name for index in used)
            if len(codes := self._levels(term)):
                names += [f"{name}={self.inputs.variables[used[0]].levels[code]}" for code in codes]
            else:
                names += [f"{name} [{k + 1}]" if k else name for k in range(span.stop - span.start)]
        return np.array(names, dtype=object)[features]

    def encode(self, table: Table) -> Encoded:
        return self._encoded(self.inputs.encode(table))

    def damaged(self, table: Table, whole: Encoded, damage: "Damage") -> Encoded:
        return self._encoded(self.inputs.damaged(table, self.inputs.encode(table), damage))

    def dense(self, values: Array, count: int = COMPLETIONS, dtype: type = np.float64) -> Array:
        """Curves and pairs of rows of variables, with gaps averaged over ``count`` completions."""
        return self._mean_features(values, self._completed(values, count), dtype)

    def has_gaps(self, values: Array) -> Array:
        """Whether each row lacks an amount that some term reads."""
        return np.asarray(np.isnan(values[:, self._amounts_read]).any(axis=1))

    def deviations(self, values: Array, coef: Array) -> Draws:
        """Yield rows with gaps, and how their completions' scores differ from their mean."""
        return self._deviations(values, partial(self._completed, values), coef)

    def with_shares(
        self, values: Array, scores: Array, coef: Array, link: Link, shares: Array
    ) -> Self:
        """Learn ``empty_shift`` from the scores of rows whose amounts have been emptied.

        The result is for weights that have the link's scale folded in.
        """
        if not (found := [deviations for _, deviations in self.deviations(values, coef)]):
            return self
        deviations, shift = np.concatenate(found), np.zeros((1, len(coef)))
        draws = (scores[:, None] + deviations).reshape(-1, len(coef))
        for _ in range(SHIFT_STEPS):
            gaps = np.log(
                (shares + 1e-12) / (link.probabilities(draws + shift).mean(axis=0) + 1e-12)
            )
            shift += link.scores_of(gaps[None], gaps.max(keepdims=True)[None] / link.scale)
        variance = max(float(np.mean((link.scale * deviations) ** 2)), 1e-12)
        return replace(self, empty_shift=link.scale * shift[0], empty_variance=variance)

    @cached_property
    def memberships(self) -> Matrix:
        """(n_features, n_columns), sparse: 1 where a feature depends on a column."""
        from scipy import sparse

        places = {name: place for place, name in enumerate(self.columns)}
        matrix = sparse.lil_matrix((self.n_features, len(places)))
        for _, used, span in self.terms.spans:
            for name in {name for index in used for name in self.inputs.variables[index].columns}:
                matrix[span, places[name]] = 1
        return matrix.tocsr()

    def contributions(self, table: Table, X: Matrix, amounts: Matrix) -> list[list[Contribution]]:
        """The columns of a pair share its part equally."""
        shares = self.memberships.multiply(1 / self.memberships.sum(axis=1))
        return sum_by_column(amounts, shares, self.columns)

    def effects(self, weights: Array, spreads: Array | None) -> Array:
        """A curve's or pair's standard deviation stands at its first feature, and falls or rises.

        Each level of a category has its own.
        """
        effects = np.zeros_like(weights)
        for term, _, span, shape in self._shapes(weights):
            scale, effect = shape.scales[0], shape.effect
            if len(codes := self._levels(term)):
                seen = scale.values.searchsorted(codes)
                effects[:, span] = effect[seen].T * np.sqrt(scale.shares / (1 - scale.shares))[seen]
                continue
            sizes = [Shape(shape.scales, output).size for output in np.moveaxis(effect, -1, 0)]
            ranks = scale.shares.cumsum() - scale.shares / 2 - 0.5
            falls = effect.ndim == 2 and (scale.shares * ranks) @ effect < 0
            effects[:, span.start] = np.where(falls, -1, 1) * sizes
        return effects

    def shapes(self, coef: Array) -> list[Shape]:
        return [shape for *_, shape in self._shapes(coef)]

    def gap_variances(self, table: Table, coef: Array) -> Array:
        """Unknown variables that are not completed are taken to be independent of the rest."""
        values, variances = self.inputs.encode(table).matrix, np.zeros(len(table))
        for rows, deviations in self.deviations(values, coef):
            variances[rows] = np.square(deviations).mean(axis=(1, 2))
        unknown = np.isnan(values)
        if self.completer is not None:
            completed = np.delete(np.arange(self.inputs.n_amounts), list(self.completer.apart))
            unknown[:, completed] = False
        if unknown.any():
            for _, used, _, shape in self._shapes(coef):
                variances[unknown[:, used].any(axis=1)] += shape.size**2
        return variances

    def onnx(self, graph: Graph) -> str:
        """A row with gaps gives NaN, since the graph has no density to average over."""
        variables = self.inputs.onnx_variables(graph)
        features = self.terms.onnx(graph, variables)
        # Any number's gap can change what the other gaps are taken to mean.
        deciding = np.arange(len(self.inputs.numbers) if self.inputs.empty_shares else 0)
        if not len(needed := np.union1d(self._amounts_read, deciding)):
            return features
        amounts = graph("Concat", *[variables[index] for index in needed], axis=1)
        gaps = graph("ReduceSum", graph.cast(graph("IsNaN", amounts), np.float64), [1])
        return graph("Where", graph("Greater", gaps, 0.0), np.nan, features)

    @cached_property
    def _amounts_read(self) -> Array:
        used = np.array([axis.variable for axis in self.terms.axes], np.intp)
        return used[used < self.inputs.n_amounts]

    def _encoded(self, inputs: Encoded) -> Encoded:
        values = inputs.matrix
        completed: Callable[[], Iterable[tuple[Array, Array]]] = partial(self._completed, values)
        # A few rows' completions are kept for their probabilities. Many would fill the memory.
        if len(batches := self._batches(np.flatnonzero(self.has_gaps(values)), COMPLETIONS)) == 1:
            completed = partial(iter, list(completed()))
        X = self.terms.with_indicators(self._mean_features(values, completed()), values)
        deviations = partial(self._deviations, values, completed) if batches else None
        return Encoded(X, inputs.known, inputs.notes, deviations)

    def _mean_features(
        self, values: Array, completed: Iterable[tuple[Array, Array]], dtype: type = np.float64
    ) -> Array:
        X: Array = np.empty((len(values), self.terms.n_dense), dtype)
        for rows in self._batches(np.flatnonzero(~self.has_gaps(values)), 1):
            X[rows] = self.terms.dense(values[rows])
        for rows, features in completed:
            X[rows] = features.mean(axis=1)
        return X

    def _deviations(
        self, values: Array, completed: Callable[[], Iterable[tuple[Array, Array]]], coef: Array
    ) -> Draws:
        for rows, features in completed():
            scores = features @ coef[:, : self.terms.n_dense].T
            scores -= scores.mean(axis=1, keepdims=True)
            if self.empty_shift is not None:
                lost = np.mean(scores**2, axis=(1, 2), keepdims=True) / self.empty_variance
                # Training has seen rows with a telling gap, so those need no correction.
                lost[(values[rows][:, self.inputs.markers] == 1).any(axis=1)] = 0
                scores += np.minimum(lost, 1) * self.empty_shift
            yield rows, scores

    def _completed(self, values: Array, count: int = COMPLETIONS) -> Draws:
        """Yield the rows with gaps, and their completions' (n_rows, count, n_dense) features."""
        for batch in self._batches(np.flatnonzero(self.has_gaps(values)), count):
            copies = values[batch, None]
            if self.completer is not None:
                copies = self.completer.completions(values[batch], count)
            features = self.terms.dense(copies.reshape(-1, values.shape[1]))
            yield batch, features.reshape(*copies.shape[:2], -1)

    def _batches(self, rows: Array, count: int) -> list[Array]:
        step = max(1, BATCH_VALUES // (count * max(self.terms.n_dense, self.inputs.n_features)))
        return [rows[start : start + step] for start in range(0, len(rows), step)]

    def _shapes(self, coef: Array) -> Iterator[tuple[Term, tuple[int, ...], slice, Shape]]:
        for term, used, span in self.terms.spans:
            weights = coef[:, span].T
            if isinstance(term, Pair):
                axes = self.terms.axes[term.first], self.terms.axes[term.second]
                first, second = (axis.factors[_seen(axis)] for axis in axes)
                effect = term.features(first[:, None], second[None]) @ weights
                yield term, used, span, Shape(tuple(map(self._scale, axes)), effect)
            elif not isinstance(term, Axis):
                name, _, _, levels = self.inputs.variables[used[0]][:4]
                scale = Scale(name, "category", np.arange(len(levels)), term.shares, levels)
                yield term, used, span, Shape((scale,), term.scale * weights)
            elif len(weights):
                effect = term.curve[_seen(term)] @ weights
                yield term, used, span, Shape((self._scale(term),), effect)

    def _levels(self, term: Term) -> Array:
        """The code of each feature's level, if the term is a category's."""
        if isinstance(term, Pair) or not self.inputs.variables[term.variable].levels:
            return np.zeros(0, np.intp)
        return term.curve.argmax(axis=0) if isinstance(term, Axis) else np.arange(term.n_levels)

    def _scale(self, axis: Axis) -> Scale:
        variable, seen = self.inputs.variables[axis.variable], _seen(axis)
        levels = tuple(variable.levels[index] for index in seen) if variable.levels else ()
        return Scale(variable.name, variable.kind, axis.knots[seen], axis.shares[seen], levels)


def _seen(axis: Axis) -> Array:
    """The knots that training rows reached."""
    return np.flatnonzero(axis.shares)
