"""Objectives whose loss needs each corrupted score's mean and variance.

With M and V the means and variances of the corrupted features, these are ``M w + b`` and
``V w^2``, so everything comes down to products with two fixed matrices.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from mcflearn._core.linalg.matrices import DenseRows, RowMatrix, SparseRows, WithSharedRow
from mcflearn._core.linalg.panels import aligned_like, column_sums
from mcflearn._core.linalg.rows import Blocks, Rows
from mcflearn._core.losses.base import Curvature, MomentLoss
from mcflearn._core.objectives.base import (
    DENSE_SUBSET,
    SPARSE_SUBSET,
    UNDAMPED,
    Damping,
    Objective,
    ObjectiveSpec,
    Outputs,
    Point,
    inexact_curvature,
    row_weights,
    total,
)
from mcflearn._types import Array
from mcflearn.noise._corruption import Corruption


@dataclass(frozen=True)
class MomentRows:
    mean: RowMatrix  # less ``origin``
    variance: RowMatrix | WithSharedRow | None
    target: Array
    weight: Array | None
    position: Array
    coded_target: Array | None = None  # for the outputs of one solve


def moment_rows(
    rows: Rows, corruption: Corruption, origin: Array, is_quadratic: bool, dtype: DTypeLike
) -> MomentRows:
    """``origin`` is subtracted from the means. For sparse rows it must be the mean at zero."""
    X, variance = rows.X, None
    if isinstance(X, DenseRows) or origin.any():
        mean = X.mapped(lambda x, at: (corruption.mean(x, at).T - origin[at]).T, dtype)
    elif corruption.is_biased or X.values.dtype != dtype:
        mean = X.mapped(corruption.mean, dtype)
    else:
        mean = X
    if not is_quadratic and not corruption.is_clean:
        variance = _variances(X, corruption, dtype)
    elif corruption.covariances:
        # The variances are in the penalty, but correlated noise needs a channel for its own term.
        variance = SparseRows.empty(len(X), X.n_columns, dtype)
    return MomentRows(mean, variance, rows.target, row_weights(rows.weight, dtype), rows.position)


def _variances(X: RowMatrix, corruption: Corruption, dtype: DTypeLike) -> RowMatrix | WithSharedRow:
    if corruption.at_zero is None and corruption.noises:
        return X.mapped(corruption.variance, dtype)
    if isinstance(X, DenseRows) and not corruption.is_additive:
        return X.mapped(corruption.variance, dtype)
    shared = np.zeros(X.n_columns, dtype)
    if corruption.at_zero is not None:
        shared[:] = corruption.at_zero[1]
    if corruption.is_additive or isinstance(X, DenseRows):
        return WithSharedRow(SparseRows.empty(len(X), X.n_columns, dtype), shared)
    return WithSharedRow(
        X.mapped(lambda x, at: corruption.variance(x, at) - shared[at], dtype), shared
    )


def summed_variances(rows: Rows, corruption: Corruption) -> tuple[Array]:
    """``sum_n weight_n V_nd``, which is all that the quadratic loss needs of V."""
    variances = _variances(rows.X, corruption, np.float64)
    return (variances.transpose_times(rows.weight[:, None].copy())[:-1, 0],)


class MomentObjective(Objective):
    def __init__(
        self,
        spec: ObjectiveSpec,
        blocks: Blocks,
        loss: MomentLoss,
        corruption: Corruption | None,
        is_mild: bool,
        whole_hessian: bool,
    ) -> None:
        """``corruption`` is None where the blocks have no variances. If it ``is_mild``, the
        Hessian keeps only its diagonal part. ``whole_hessian`` is for one output and dense rows."""
        super().__init__(spec)
        self.is_quadratic = loss.is_quadratic
        self._blocks = blocks.map(_with_targets, spec.outputs, self.space.dtype)
        self._loss, self._corruption, self._is_mild = loss, corruption, is_mild
        self._whole_hessian = whole_hessian
        # For weights that add up to zero over K classes, the mean over pairs of (w_k - w_l)^2 is
        # this factor times the sum of their squares.
        self._pairs = 2 / (self.space.n_used - 1) if self.space.coupled else 1

    def at(self, weights: Array, damping: Damping = UNDAMPED) -> Point:
        spec, corruption = self.spec, self._corruption
        squares = None if corruption is None else self._paired(weights, weights)
        with self._for_stored_rows(weights):
            blocks, (value, curvature, gradient, *noisy) = self._blocks.map_and_sum(
                _evaluate,
                self._loss,
                spec.outputs,
                spec.exact_hessian,
                damping,
                weights,
                squares,
            )
        diagonal, shared_gradient = spec.penalty, None
        if corruption is not None:
            # The variance's gradient acts as a penalty of its own on each weight.
            noise_penalty = noisy[0]
            noise_penalty *= 2 * self._pairs
            shared_gradient, noise_penalty[-1] = noise_penalty[-1].copy(), 0
            diagonal = np.add(noise_penalty, spec.penalty, out=aligned_like(weights))
        self._complete(gradient, diagonal, weights)
        product = partial(self._hessian_product, blocks, weights, diagonal, shared_gradient)
        if corruption is not None and corruption.covariances:
            gradient += shared_gradient * corruption.covariance_times(weights)
        value += self._penalty_value(weights)
        hessian = partial(self._hessian, blocks, weights, diagonal) if self._whole_hessian else None
        return Point(spec, weights, value, gradient, diagonal, curvature, product, blocks, hessian)

    def _hessian(self, blocks: Blocks, weights: Array, diagonal: Array) -> Array:
        varies = self._corruption is not None and not self._is_mild
        (matrix,) = blocks.sum(_outer_products, 2 * weights[:-1, 0] if varies else None)
        return matrix + np.diag(diagonal[:, 0])

    def _hessian_product(
        self,
        blocks: Blocks,
        weights: Array,
        diagonal: Array,
        shared_gradient: Array | None,
        direction: Array,
    ) -> tuple[Array, Array]:
        corruption = None if self._is_mild else self._corruption
        half_change = None if corruption is None else self._paired(weights, direction)
        with self._for_stored_rows(direction):
            product, *noisy = blocks.sum(_multiply, direction, half_change, 2 * self._pairs)
        if corruption is not None:
            from_variance = noisy[0]
            if corruption.covariances:
                product += from_variance[-1] * corruption.covariance_times(weights)
                product += shared_gradient * corruption.covariance_times(direction)
            from_variance[-1] = 0
            self.space.add_product(product, weights, from_variance)
        return product, self._complete(product, diagonal, direction)

    def _paired(self, a: Array, b: Array) -> Array:
        """The array whose product with V is the covariance of the scores by ``a`` and ``b``."""
        assert self._corruption is not None
        if self.space.coupled:
            products = self.space.dot_rows(a, b) * self._pairs
        else:
            products = np.multiply(a, b, out=aligned_like(a))
        products[-1] = 0
        if self._corruption.covariances:
            shared = column_sums(a * self._corruption.covariance_times(b))
            products[-1] = shared.sum() * self._pairs if self.space.coupled else shared
        return products


@dataclass(frozen=True)
class _EvaluatedRows:
    """A block at some weights: what a Hessian product needs."""

    mean: RowMatrix
    variance: RowMatrix | WithSharedRow | None
    curvature: Curvature
    gradient: Array  # of every row, unweighted
    position: Array
    label: Array

    def score_gradients(self) -> list[tuple[Array, Array, Array]]:
        return [(self.position, self.label, self.gradient)]


def _with_targets(block: MomentRows, outputs: Outputs, dtype: DTypeLike) -> MomentRows:
    return replace(block, coded_target=outputs.targets(block.target, dtype))


def _evaluate(
    block: MomentRows,
    loss: MomentLoss,
    outputs: Outputs,
    exact: bool,
    damping: Damping,
    weights: Array,
    squares: Array | None,
) -> tuple[_EvaluatedRows, tuple[Array, ...]]:
    M, V = block.mean, block.variance
    assert block.coded_target is not None
    scores = outputs.silence_padding(M.times(weights))
    variances = None if V is None or squares is None else V.times(squares)
    unweighted = loss.terms(scores, variances, block.coded_target).damped_where_wrong(
        damping.misfit
    )
    terms = unweighted.weighted(block.weight)
    curvature = terms.curvature
    own = curvature.own()
    totals = total(own)
    sums = (total(terms.value), totals, M.transpose_times(terms.gradient))
    in_variance = terms.variance_gradient
    noisy = () if V is None or in_variance is None else (V.transpose_times(in_variance),)
    worth = DENSE_SUBSET if isinstance(M, DenseRows) else SPARSE_SUBSET
    if not exact:
        curvature, rows = inexact_curvature(curvature, own, totals, damping.overall, worth)
        if rows is not None:
            M, V = M.take(rows), None if V is None else V.take(rows)
    return _EvaluatedRows(
        M, V, curvature, unweighted.gradient, block.position, block.target
    ), sums + noisy


def _multiply(
    block: _EvaluatedRows, direction: Array, half_change: Array | None, factor: float
) -> tuple[Array, ...]:
    change = block.mean.times(direction)
    if half_change is None or block.variance is None:
        return (block.mean.transpose_times(block.curvature.times(change)),)
    gradient, variance_gradient = block.curvature.times_both(
        change, 2 * block.variance.times(half_change)
    )
    return block.mean.transpose_times(gradient), block.variance.transpose_times(
        factor * variance_gradient
    )


def _outer_products(block: _EvaluatedRows, doubled_weights: Array | None) -> tuple[Array]:
    """``_multiply`` for every unit direction at once. Dense rows are stored centred."""
    size = block.mean.n_columns + 1
    matrix = np.zeros((size, size))
    for tile, means in block.mean.dense_tiles():
        curvature = block.curvature.take(np.arange(tile.start, tile.start + len(means)))
        changes = np.ones((len(means), size), means.dtype)
        changes[:, :-1] = means
        if doubled_weights is None:
            matrix += changes.T @ curvature.times(changes)
            continue
        assert isinstance(block.variance, DenseRows)
        variance_changes = np.zeros_like(changes)
        variance_changes[:, :-1] = block.variance.values[tile] * doubled_weights
        gradients, variance_gradients = curvature.times_both(changes, variance_changes)
        matrix += changes.T @ gradients + variance_changes.T @ variance_gradients
    return (matrix,)
