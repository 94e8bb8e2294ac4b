"""Objectives whose loss needs ``A = t_b + sum_d K(t_d; x_d)``.

Here ``t`` is ``-y`` times the weights or, if multinomial, the weights less the true class's. With
J and C the first and second derivatives of K, the Hessian is ``J' loss'' J + loss' C``. Both are
kept for a Newton step, so that its products need no ``exp``.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mcflearn._core.linalg.kernels import coins, products
from mcflearn._core.linalg.matrices import SparseRows
from mcflearn._core.linalg.rows import Blocks
from mcflearn._core.linalg.tables import lanes_of, new_table, row_sums, table_like
from mcflearn._core.losses.base import CumulantLoss, Curvature
from mcflearn._core.objectives.base import (
    UNDAMPED,
    Damping,
    Objective,
    ObjectiveSpec,
    Outputs,
    Point,
    inexact_curvature,
    total,
)
from mcflearn._core.objectives.label_tables import LabelTable
from mcflearn._types import Array
from mcflearn.noise import Blankout, Deletion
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
            (product,) = blocks.sum(_CurvedBlock.multiply, direction)
        return product, self._complete(product, diagonal, direction)


@dataclass(frozen=True)
class _Tilt:
    """The linear map from weights to ``t``, for the entries of one label's table."""

    features: Array
    n_aligned: int
    signs: Array  # one row, or one for each entry; 0 wherever t is not needed
    base: int | None  # the column that is subtracted

    @classmethod
    def of(cls, table: LabelTable, outputs: Outputs, dtype: Any) -> "_Tilt":
        own = outputs.numbers[None] == table.label
        if outputs.multinomial:
            signs = ((outputs.numbers >= 0) & ~own).astype(dtype)
            return cls(table.features, table.n_aligned, signs, int(own.argmax()))
        signs = np.where(own, -1, 1).astype(dtype)
        if table.n_aligned:
            # K may overflow at a pair that never occurs, so t stays 0 there.
            signs = signs * table.amounts
            signs[table.n_aligned :] = np.where(own, -1, 1)
        return cls(table.features, table.n_aligned, signs, None)

    def spread(self, factors: Array, table: Array) -> Array:
        out = new_table(len(self.features), table.shape[1], table.dtype, zeroed=False)
        products.spread(
            self.features, self.n_aligned, factors, table, self.base, out, lanes_of(out)
        )
        return out

    def collect(self, factors: Array, sums: Array, out: Array) -> None:
        products.collect(
            self.features, self.n_aligned, factors, sums, self.base, out, lanes_of(out)
        )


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
            table, tilt, places = curved.table, curved.tilt, curved.places
            if out.shape[1] == 1 and table.zeros is None:
                # The steps below in one call, so that threads seldom wait for each other's turn.
                products.sandwich(
                    *(places.indptr, places.indices, places.values, places.rows),
                    *(tilt.features, tilt.n_aligned, curved.slopes, curved.curvature.diagonal),
                    *(direction, out, lanes_of(out)),
                )
                continue
            change = table.row_sums(places, tilt.spread(curved.slopes, direction))
            sums = table.entry_sums(places, curved.curvature.times(change))
            tilt.collect(curved.slopes, sums, out)
            if curved.bends is not None:
                sums = tilt.spread(curved.bends, direction)
                tilt.collect(tilt.signs, sums, out)
            if self.corruption.covariances:
                tilt = _Tilt(table.features[table.zeros], 0, tilt.signs[-1:], tilt.base)
                t = tilt.spread(tilt.signs, direction)
                sums = self.corruption.covariance_times(t)
                sums -= self.corruption.covariance_diagonal[:, None] * t
                tilt.collect(tilt.signs, sums * curved.total_slope, out)
        return (out,)

    def score_gradients(self) -> list[tuple[Array, int, Array]]:
        """Rows' positions and labels, and the loss's derivatives in their scores."""
        result = []
        for curved in self.tables:
            slope = curved.row_slope * curved.tilt.signs[-1]
            if curved.tilt.base is not None:
                slope[:, curved.tilt.base] = -slope.sum(axis=1)
            result.append((curved.table.position, curved.table.label, slope))
        return result


@dataclass(frozen=True)
class _Block:
    tables: list[tuple[LabelTable, _Tilt]]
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
        tilted = [(table, _Tilt.of(table, outputs, table.amounts.dtype)) for table in tables]
        return cls(tilted, loss, corruption, outputs, exact)

    def evaluate(self, weights: Array, damping: Damping) -> tuple[_CurvedBlock, tuple[Any, ...]]:
        gradient, diagonal = table_like(weights, zeroed=True), table_like(weights, zeroed=True)
        parts = [
            self._add_table(*pair, weights, damping, gradient, diagonal) for pair in self.tables
        ]
        tables, values, curvatures = zip(*parts, strict=True)
        curved = _CurvedBlock(list(tables), self.corruption)
        return curved, (sum(values), sum(curvatures), gradient, diagonal)

    def _add_table(
        self,
        table: LabelTable,
        tilt: _Tilt,
        weights: Array,
        damping: Damping,
        gradient: Array,
        diagonal: Array,
    ) -> tuple[_CurvedTable, Array, Array]:
        values, slopes, bends = self._cumulants(table, tilt.spread(tilt.signs, weights))
        exponent = self.outputs.silence_padding(table.row_sums(table.places, values))
        unweighted = self.loss.terms(exponent).restrained(damping.misfit)
        terms = unweighted.weighted(table.weight)
        sums = table.entry_sums(table.places, terms.slope)
        slopes *= tilt.signs
        tilt.collect(slopes, sums, gradient)
        if tilt.base is None:
            tilt.collect(bends, sums, diagonal)
        else:
            bends *= sums
            bends *= tilt.signs
            # The base column of t is always 0, so its place can hold that class's diagonal.
            bends[:, tilt.base] = row_sums(bends)[:, 0]
            replace(tilt, base=None).collect(np.ones_like(tilt.signs), bends, diagonal)

        places, curvature = table.places, terms.curvature
        own = curvature.own()
        totals = total(own)
        if not self.exact:
            curvature, rows = inexact_curvature(curvature, own, totals, damping.overall, 0.7)
            places = places if rows is None else places.take(rows)
        curved = _CurvedTable(
            *(table, tilt, places, curvature, slopes, None if tilt.base is None else bends),
            *(unweighted.slope, sums[table.intercept].copy()),
        )
        return curved, total(terms.value), totals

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
            pull = corruption.covariance_times(t[zeros])
            parts[0][zeros] += t[zeros] * pull / 2
            parts[1][zeros] += pull
            parts[2][zeros] += corruption.covariance_diagonal[:, None]
        return parts


def cgf(corruption: Corruption, t: Array, x: Array, columns: Array) -> list[Array]:
    """``corruption.cgf``, by the compiled formula where that applies."""
    q = corruption.uniform_level
    kind = None if q is None else type(corruption.noises[0])
    if q is None or kind not in (Blankout, Deletion) or t.shape[1] > 1 or t.dtype != np.float32:
        return corruption.cgf(t, x, columns)
    parts = [np.empty_like(t) for _ in range(3)]
    scale = 1 / (1 - q) if kind is Blankout else 1.0
    coins.dropping_cgf(t.ravel(), x.ravel(), scale, q, *(part.ravel() for part in parts))
    return parts
