"""Objectives whose loss needs ``A = t_b + sum_d K(t_d; x_d)``.

Here ``t`` is ``-y`` times the weights or, if multinomial, the weights less the true class's. With
J and C the first and second derivatives of K, the Hessian is ``J' loss'' J + loss' C``. Both are
kept for a Newton step, so that its products need no ``exp``.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from mcflearn._core.linalg.kernels import products
from mcflearn._core.linalg.matrices import SparseRows
from mcflearn._core.linalg.panels import aligned_array, aligned_like, lanes_of, row_sums
from mcflearn._core.linalg.rows import Blocks
from mcflearn._core.losses.base import CumulantLoss, Curvature
from mcflearn._core.objectives.base import (
    SPARSE_SUBSET,
    UNDAMPED,
    Damping,
    Objective,
    ObjectiveSpec,
    Outputs,
    Point,
    inexact_curvature,
    total,
)
from mcflearn._core.objectives.compiled_noise import cgf
from mcflearn._core.objectives.label_tables import LabelTable
from mcflearn._types import Array
from mcflearn.noise._corruption import Corruption


class CumulantObjective(Objective):
    def __init__(
        self, spec: ObjectiveSpec, blocks: Blocks, loss: CumulantLoss, corruption: Corruption
    ) -> None:
        super().__init__(spec)
        self._blocks = blocks.map(_Block.of, loss, corruption, spec.outputs, spec.exact_hessian)

    def at(self, weights: Array, damping: Damping = UNDAMPED) -> Point:
        spec = self.spec
        with self._for_stored_rows(weights):
            blocks, (value, curvature, gradient, diagonal) = self._blocks.map_and_sum(
                _Block.evaluate, weights, damping
            )
        self._complete(gradient, spec.penalty, weights)
        # Differences from a column's zero can leave rounding error below zero.
        np.maximum(diagonal, 0, out=diagonal)
        diagonal += spec.penalty
        # C couples the classes of a multinomial model, so there the blocks apply it themselves.
        product = partial(
            self._hessian_product, blocks, spec.penalty if self.space.coupled else diagonal
        )
        value += self._penalty_value(weights)
        return Point(spec, weights, value, gradient, diagonal, curvature, product, blocks)

    def _hessian_product(
        self, blocks: Blocks, diagonal: Array, direction: Array
    ) -> tuple[Array, Array]:
        with self._for_stored_rows(direction):
            (product,) = blocks.sum(_EvaluatedBlock.multiply, direction)
        return product, self._complete(product, diagonal, direction)


@dataclass(frozen=True)
class _ToArguments:
    """The linear map from weights to ``t``, for the entries of one label's table."""

    features: Array
    signs: Array  # one row; 0 wherever t is not needed
    base: int | None  # the column that is subtracted

    @classmethod
    def of(cls, table: LabelTable, outputs: Outputs, dtype: DTypeLike) -> "_ToArguments":
        own = outputs.numbers[None] == table.label
        if outputs.multinomial:
            signs = ((outputs.numbers >= 0) & ~own).astype(dtype)
            return cls(table.features, signs, int(own.argmax()))
        return cls(table.features, np.where(own, -1, 1).astype(dtype), None)

    def spread(self, factors: Array, coef: Array) -> Array:
        out = aligned_array(len(self.features), coef.shape[1], coef.dtype, zeroed=False)
        products.spread(self.features, factors, coef, self.base, out, lanes_of(out))
        return out

    def collect(self, factors: Array, sums: Array, out: Array) -> None:
        products.collect(self.features, factors, sums, self.base, out, lanes_of(out))


@dataclass(frozen=True)
class _EvaluatedTable:
    table: LabelTable
    to_t: _ToArguments
    places: SparseRows  # the rows that count in the Hessian
    curvature: Curvature
    first: Array  # J, with the signs of ``to_t``
    second: Array | None  # loss' C, if it is not diagonal
    row_gradient: Array  # loss' of every row, unweighted
    total_gradient: Array


@dataclass(frozen=True)
class _EvaluatedBlock:
    tables: list[_EvaluatedTable]
    corruption: Corruption

    def multiply(self, direction: Array) -> tuple[Array]:
        out = aligned_like(direction, zeroed=True)
        for evaluated in self.tables:
            table, to_t, places = evaluated.table, evaluated.to_t, evaluated.places
            change = table.row_sums(places, to_t.spread(evaluated.first, direction))
            sums = table.entry_sums(places, evaluated.curvature.times(change))
            to_t.collect(evaluated.first, sums, out)
            if evaluated.second is not None:
                sums = to_t.spread(evaluated.second, direction)
                to_t.collect(to_t.signs, sums, out)
            if self.corruption.covariances:
                to_t = _ToArguments(table.features[table.zeros], to_t.signs, to_t.base)
                t = to_t.spread(to_t.signs, direction)
                sums = self.corruption.covariance_times(t)
                sums -= self.corruption.covariance_diagonal[:, None] * t
                to_t.collect(to_t.signs, sums * evaluated.total_gradient, out)
        return (out,)

    def score_gradients(self) -> list[tuple[Array, int, Array]]:
        """Rows' positions and labels, and the loss's derivatives in their scores."""
        result = []
        for evaluated in self.tables:
            gradient = evaluated.row_gradient * evaluated.to_t.signs
            if evaluated.to_t.base is not None:
                gradient[:, evaluated.to_t.base] = -gradient.sum(axis=1)
            result.append((evaluated.table.position, evaluated.table.label, gradient))
        return result


@dataclass(frozen=True)
class _Block:
    tables: list[tuple[LabelTable, _ToArguments]]
    loss: CumulantLoss
    corruption: Corruption
    outputs: Outputs
    exact: bool

    @classmethod
    def of(
        cls,
        tables: list[LabelTable],
        loss: CumulantLoss,
        corruption: Corruption,
        outputs: Outputs,
        exact: bool,
    ) -> "_Block":
        mapped = [(table, _ToArguments.of(table, outputs, table.amounts.dtype)) for table in tables]
        return cls(mapped, loss, corruption, outputs, exact)

    def evaluate(
        self, weights: Array, damping: Damping
    ) -> tuple[_EvaluatedBlock, tuple[Array, ...]]:
        gradient, diagonal = aligned_like(weights, zeroed=True), aligned_like(weights, zeroed=True)
        parts = [
            self._add_table(*pair, weights, damping, gradient, diagonal) for pair in self.tables
        ]
        tables, values, curvatures = zip(*parts, strict=True)
        evaluated = _EvaluatedBlock(list(tables), self.corruption)
        return evaluated, (np.sum(values, axis=0), np.sum(curvatures, axis=0), gradient, diagonal)

    def _add_table(
        self,
        table: LabelTable,
        to_t: _ToArguments,
        weights: Array,
        damping: Damping,
        gradient: Array,
        diagonal: Array,
    ) -> tuple[_EvaluatedTable, Array, Array]:
        values, first, second = self._cumulants(table, to_t.spread(to_t.signs, weights))
        exponent = self.outputs.silence_padding(table.row_sums(table.places, values))
        unweighted = self.loss.terms(exponent).damped_where_wrong(damping.misfit)
        terms = unweighted.weighted(table.weight)
        sums = table.entry_sums(table.places, terms.gradient)
        first *= to_t.signs
        to_t.collect(first, sums, gradient)
        if to_t.base is None:
            to_t.collect(second, sums, diagonal)
        else:
            second *= sums
            second *= to_t.signs
            # The base column of t is always 0, so its place can hold that class's diagonal.
            second[:, to_t.base] = row_sums(second)[:, 0]
            replace(to_t, base=None).collect(np.ones_like(to_t.signs), second, diagonal)

        places, curvature = table.places, terms.curvature
        own = curvature.own()
        totals = total(own)
        if not self.exact:
            curvature, rows = inexact_curvature(
                curvature, own, totals, damping.overall, SPARSE_SUBSET
            )
            places = places if rows is None else places.take(rows)
        evaluated = _EvaluatedTable(
            table,
            to_t,
            places,
            curvature,
            first,
            second=None if to_t.base is None else second,
            row_gradient=unweighted.gradient,
            total_gradient=sums[table.intercept].copy(),
        )
        return evaluated, total(terms.value), totals

    def _cumulants(self, table: LabelTable, t: Array) -> list[Array]:
        """K, J and C for each entry."""
        corruption, zeros = self.corruption, table.zeros
        parts = cgf(corruption, t, table.amounts, table.features)
        for part, at_intercept in zip(parts, (t[table.intercept], 1, 0), strict=True):
            part[table.intercept] = at_intercept
            if zeros is not None:
                pairs, their_zeros = table.own_zeros
                part[pairs] -= part.take(their_zeros, axis=0)
        if corruption.covariances:
            shift = corruption.covariance_times(t[zeros])
            parts[0][zeros] += t[zeros] * shift / 2
            parts[1][zeros] += shift
            parts[2][zeros] += corruption.covariance_diagonal[:, None]
        return parts
