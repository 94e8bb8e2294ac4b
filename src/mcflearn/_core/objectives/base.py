"""What the two kinds of objective share, and what a solver sees of them.

Weights are an array with a row for each feature and a last row for the intercept. That row holds
the score of the *mean* row of the data rather than of the zero row, which keeps columns with an
offset from making the problem ill-conditioned.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from mcflearn._core.linalg.rows import Blocks
from mcflearn._core.linalg.space import WeightSpace
from mcflearn._core.losses.base import Curvature
from mcflearn._core.losses.multinomial import IMPOSSIBLE
from mcflearn._types import Array, Matrix

# Rows below this share of the mean curvature are left out of an inexact Hessian.
NEGLIGIBLE_CURVATURE = 0.01
# That pays if under this share of the rows is left. Dense rows have to be copied.
SPARSE_SUBSET, DENSE_SUBSET = 0.7, 0.3
# Keeps a summed curvature of zero from being divided by, for each unit of weight.
LEAST_CURVATURE = 1e-20


@dataclass(frozen=True)
class Damping:
    """Curvature that an inexact Hessian adds, so that a step does not overshoot."""

    overall: float = 0.0  # each row gets this share of the mean curvature
    misfit: float = 0.0  # and a row that is wholly wrong, under a loss that saturates, this much


UNDAMPED = Damping()


@dataclass(frozen=True)
class Outputs:
    """The classes or targets that one solve covers, padded to the kernels' width."""

    numbers: Array  # (width,); padding repeats an output, or is -1 if multinomial
    multinomial: bool

    def targets(self, target: Matrix, dtype: DTypeLike) -> Array:
        """Numbers as they are; classes and tags as +1 and -1, or as 1 and 0 if multinomial."""
        if sparse.issparse(target):
            return 2 * target[:, self.numbers].astype(dtype).toarray() - 1
        if target.ndim == 2:
            return np.ascontiguousarray(target[:, self.numbers], dtype=dtype)
        matches = (target[:, None] == self.numbers).astype(dtype)
        return matches if self.multinomial else 2 * matches - 1

    def silence_padding(self, scores: Array) -> Array:
        if self.numbers[-1] < 0:
            scores[:, np.argmin(self.numbers) :] = IMPOSSIBLE
        return scores


@dataclass(frozen=True)
class ObjectiveSpec:
    """Everything about an objective that does not lie in the blocks."""

    space: WeightSpace
    outputs: Outputs
    penalty: Array  # like the weights; its last row is 0
    offset: Array  # (n_features + 1,) what centres each stored row; the last entry is 0
    spread: Array  # (n_features + 1,) the centred columns' mean squares
    fit_intercept: bool
    total_weight: float
    exact_hessian: bool
    is_tall: bool  # rows outnumber features


@dataclass(frozen=True)
class Point:
    """An objective and its derivatives at some weights."""

    spec: ObjectiveSpec
    weights: Array
    value: Array  # one for each problem
    gradient: Array
    diagonal: Array  # the part of the Hessian's diagonal that the noise and the penalty give
    curvature: Array  # (width,) the rows' summed second derivatives in each score
    hessian_product: Callable[[Array], tuple[Array, Array]]  # p -> (H p, p . H p)
    blocks: Blocks  # of EvaluatedBlock
    hessian: Callable[[], Array] | None = None  # where the whole matrix costs less than products

    def inverse_diagonal(self, data_share: float, intercept_share: float = 1.0) -> Array:
        """The inverse of the Hessian's diagonal, counting only a share of the data's part.

        The data's part is estimated from the columns' spread, which costs no pass over the rows.
        """
        spec = self.spec
        inverse = spec.space.inverse(self.diagonal, spec.spread, data_share * self._curvature)
        inverse[-1] = spec.fit_intercept / (intercept_share * self._curvature)
        return inverse

    def gain_over_constant(self) -> Array:
        """Roughly how much lower the objective is here than with all features' weights at zero."""
        space, features = self.spec.space, self.weights[:-1]
        from_data = self._curvature * np.einsum(
            "d,dk,dk->k", self.spec.spread[:-1], features, features
        )
        from_data = from_data.sum(keepdims=True) if space.coupled else from_data
        return (space.dot(self.weights, self.weights, self.diagonal) + from_data) / 2

    @cached_property
    def _curvature(self) -> Array:
        least = LEAST_CURVATURE * self.spec.total_weight
        padding = self.spec.outputs.numbers < 0
        return np.where(padding, self.spec.total_weight, np.maximum(self.curvature, least))


class EvaluatedBlock(Protocol):
    def score_gradients(self) -> list[tuple[Array, Matrix, Array]]:
        """For each group of rows: positions, labels, and unweighted derivatives in the scores."""


class Objective(ABC):
    is_quadratic = False

    def __init__(self, spec: ObjectiveSpec) -> None:
        self.spec, self.space = spec, spec.space

    @abstractmethod
    def at(self, weights: Array, damping: Damping = UNDAMPED) -> Point: ...

    @contextmanager
    def _for_stored_rows(self, coef: Array) -> Iterator[None]:
        """Turn the last row into the intercept for rows as they are stored, without a copy."""
        kept = coef[-1].copy()
        coef[-1] += self.spec.offset @ coef
        try:
            yield
        finally:
            coef[-1] = kept

    def _complete(self, from_rows: Array, diagonal: Array, coef: Array) -> Array:
        """Centre the blocks' sum and add ``diagonal * coef``, in place. Returns its product."""
        return self.space.add_diagonal_and_outer(
            from_rows, diagonal, coef, self.spec.offset, from_rows[-1]
        )

    def _penalty_value(self, weights: Array) -> Array:
        return self.space.dot(weights, weights, self.spec.penalty) / 2


def total(values: Array) -> Array:
    """Column sums in float64."""
    return np.ones(len(values)) @ values


def inexact_curvature(
    curvature: Curvature, own: Array, totals: Array, damping: float, worth: float
) -> tuple[Curvature, Array | None]:
    """The curvature to search with, and the rows that it is for; None is all of them.

    Undamped, it keeps the rows that carry nearly all of it, if they are under a ``worth`` of all.
    """
    if damping:
        return curvature.damped(damping * totals / len(own)), None
    if curvature.outer is not None:
        totals = np.full_like(totals, totals.sum())
    relative = own @ (len(own) / np.maximum(totals, LEAST_CURVATURE)).astype(own.dtype)
    rows = np.flatnonzero(relative > NEGLIGIBLE_CURVATURE)
    return (curvature.take(rows), rows) if len(rows) < worth * len(own) else (curvature, None)


def row_weights(weight: Array, dtype: DTypeLike) -> Array | None:
    """As a column, or None if they would change nothing."""
    return None if (weight == 1).all() else weight.astype(dtype)[:, None]
