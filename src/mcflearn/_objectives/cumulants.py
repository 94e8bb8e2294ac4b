"""Objectives whose loss needs ``A = t_b + sum_d K(t_d; x_d)``.

Here ``t`` is ``-y`` times the weights or, if multinomial, the weights less the true class's. With
J and C the first and second derivatives of K, the Hessian is ``J' loss'' J + loss' C``. Both are
kept for a Newton step, so that its products need no ``exp``.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mcflearn._blocks.matrices import SparseRows
from mcflearn._blocks.rows import Blocks
from mcflearn._blocks.tables import lanes_of, new_table, row_sums, table_like
from mcflearn._kernels import products
from mcflearn._losses.base import CumulantLoss, Curvature
from mcflearn._objectives.base import Objective, Outputs, Point, Setting, significant_rows, total
from mcflearn._objectives.label_tables import LabelTable
from mcflearn._types import Array
from mcflearn.noise._corruption import Corruption


class CumulantObjective(Objective):
    def __init__(
        self, setting: Setting, blocks: Blocks, loss: CumulantLoss, corruption: Corruption
    ) -> None:
        super().__init__(setting)
        self._blocks = blocks.map(_Block, loss, corruption, setting.outputs, setting.exact_hessian)

    def at(self, weights: Array) -> Point:
        setting = self.setting
        with self._for_stored_rows(weights):
            blocks, (value, curvature, gradient, diagonal) = self._blocks.map_and_sum(
                _Block.evaluate, weights
            )
        self._complete(gradient, setting.penalty, weights)
        # Differences from a column's zero can leave rounding error below zero.
        np.maximum(diagonal, 0, out=diagonal)
        diagonal += setting.penalty
        # C couples the classes of a multinomial model, so there the blocks apply it themselves.
        product = partial(
            self._hessian_product, blocks, setting.penalty if self.space.coupled else diagonal
        )
        value += self._penalty_value(weights)
        return Point(setting, weights, value, gradient, diagonal, curvature, product, blocks)

    def _hessian_product(
        self, blocks: Blocks, diagonal: Array, direction: Array
    ) -> tuple[Array, Array]:
        with self._for_stored_rows(direction):
            (product,) = blocks.sum(_CurvedBlock.multiply, direction)
        return product, self._complete(product, diagonal, direction)


@dataclass(frozen=True)
class _Tilt:
    """The linear map from weights to ``t`` for the rows of one label."""

    signs: Array  # (1, width); 0 in the columns where t is always 0
    base: int | None  # the column that is subtracted

    @classmethod
    def of(cls, label: int, outputs: Outputs, dtype: Any) -> "_Tilt":
        own = outputs.numbers[None] == label
        if outputs.multinomial:
            return cls(((outputs.numbers >= 0) & ~own).astype(dtype), int(own.argmax()))
        return cls(np.where(own, -1, 1).astype(dtype), None)

    def spread(self, features: Array, factors: Array, table: Array) -> Array:
        out = new_table(len(features), table.shape[1], table.dtype, zeroed=False)
        products.spread(features, factors, table, self.base, out, lanes_of(out))
        return out

    def collect(self, features: Array, factors: Array, sums: Array, out: Array) -> None:
        products.collect(features, factors, sums, self.base, out, lanes_of(out))


@dataclass(frozen=True)
class _CurvedTable:
    table: LabelTable
    tilt: _Tilt
    places: SparseRows  # the rows that count in the Hessian
    curvature: Curvature
    slopes: Array  # J, with the tilt's signs
    bends: Array | None  # loss' C, if it is not diagonal
    row_slope: Array  # loss' of every row, unweighted
    total_slope: Array


@dataclass(frozen=True)
class _CurvedBlock:
    tables: list[_CurvedTable]
    corruption: Corruption

    def multiply(self, direction: Array) -> tuple[Array]:
        out = table_like(direction, zeroed=True)
        for curved in self.tables:
            table, tilt = curved.table, curved.tilt
            change = table.row_sums(
                curved.places, tilt.spread(table.features, curved.slopes, direction)
            )
            sums = table.entry_sums(curved.places, curved.curvature.times(change))
            tilt.collect(table.features, curved.slopes, sums, out)
            if curved.bends is not None:
                sums = tilt.spread(table.features, curved.bends, direction)
                tilt.collect(table.features, tilt.signs, sums, out)
            if self.corruption.covariances:
                columns = table.features[table.zeros]
                t = tilt.spread(columns, tilt.signs, direction)
                sums = self.corruption.covariance_times(t)
                sums -= self.corruption.covariance_diagonal[:, None] * t
                tilt.collect(columns, tilt.signs, sums * curved.total_slope, out)
        return (out,)

    def slopes(self) -> list[tuple[Array, Array]]:
        """Rows' positions, and the loss's derivatives in their scores."""
        result = []
        for curved in self.tables:
            slope = curved.row_slope * curved.tilt.signs
            if curved.tilt.base is not None:
                slope[:, curved.tilt.base] = -slope.sum(axis=1)
            result.append((curved.table.position, slope))
        return result


@dataclass(frozen=True)
class _Block:
    tables: list[LabelTable]
    loss: CumulantLoss
    corruption: Corruption
    outputs: Outputs
    exact: bool

    def evaluate(self, weights: Array) -> tuple[_CurvedBlock, tuple[Any, ...]]:
        gradient, diagonal = table_like(weights, zeroed=True), table_like(weights, zeroed=True)
        parts = [self._add_table(table, weights, gradient, diagonal) for table in self.tables]
        tables, values, curvatures = zip(*parts, strict=True)
        curved = _CurvedBlock(list(tables), self.corruption)
        return curved, (sum(values), sum(curvatures), gradient, diagonal)

    def _add_table(
        self, table: LabelTable, weights: Array, gradient: Array, diagonal: Array
    ) -> tuple[_CurvedTable, Array, Array]:
        tilt, features = _Tilt.of(table.label, self.outputs, weights.dtype), table.features
        values, slopes, bends = self._cumulants(table, tilt.spread(features, tilt.signs, weights))
        exponent = self.outputs.silence_padding(table.row_sums(table.places, values))
        unweighted = self.loss.terms(exponent)
        terms = unweighted.weighted(table.weight)
        sums = table.entry_sums(table.places, terms.slope)
        slopes *= tilt.signs
        tilt.collect(features, slopes, sums, gradient)
        if tilt.base is None:
            tilt.collect(features, bends, sums, diagonal)
        else:
            bends *= sums
            bends *= tilt.signs
            # The base column of t is always 0, so its place can hold that class's diagonal.
            bends[:, tilt.base] = row_sums(bends)[:, 0]
            _Tilt(tilt.signs, None).collect(features, np.ones_like(tilt.signs), bends, diagonal)

        places, curvature = table.places, terms.curvature
        own = curvature.own()
        totals = total(own)
        if not self.exact and (rows := significant_rows(curvature, own, totals, 0.9)) is not None:
            places, curvature = places.take(rows), curvature.take(rows)
        curved = _CurvedTable(
            *(table, tilt, places, curvature, slopes, None if tilt.base is None else bends),
            *(unweighted.slope, sums[table.intercept].copy()),
        )
        return curved, total(terms.value), totals

    def _cumulants(self, table: LabelTable, t: Array) -> list[Array]:
        """K, J and C for each entry."""
        corruption, stored, zeros = self.corruption, slice(table.intercept), table.zeros
        parts = corruption.cgf(t, table.amounts, table.features)
        for part, at_intercept in zip(parts, (t[table.intercept], 1, 0), strict=True):
            part[table.intercept] = at_intercept
            if zeros is not None:
                part[stored] -= part[zeros].take(table.features[stored], axis=0)
        if corruption.covariances:
            pull = corruption.covariance_times(t[zeros])
            parts[0][zeros] += t[zeros] * pull / 2
            parts[1][zeros] += pull
            parts[2][zeros] += corruption.covariance_diagonal[:, None]
        return parts
