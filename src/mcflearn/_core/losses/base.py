"""The two kinds of loss, and what they return. Arrays are (n_rows, width) unless stated."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mcflearn._types import Array

# exp(-60) is nothing beside 1, and stopping there keeps float32 clear of slow subnormal numbers.
SMALLEST_EXPONENT = -60
# A tag may have no rows, or all of them, and its log odds must stay finite.
RAREST_SHARE = 1e-15


@dataclass(frozen=True)
class Curvature:
    """Each row's second derivatives: ``diag(diagonal) - outer outer'`` in the scores."""

    diagonal: Array
    outer: Array | None = None
    cross: Array | None = None  # in a score and the variance
    variance: Array | None = None  # in the variance alone; one column if the outputs share it

    def take(self, rows: Array) -> "Curvature":
        parts = {name: part.take(rows, 0) for name, part in vars(self).items() if part is not None}
        return Curvature(**parts)

    def weighted(self, weight: Array) -> "Curvature":
        return Curvature(
            self.diagonal * weight,
            None if self.outer is None else self.outer * np.sqrt(weight),
            None if self.cross is None else self.cross * weight,
            None if self.variance is None else self.variance * weight,
        )

    def damped(self, extra: Array) -> "Curvature":
        return replace(self, diagonal=self.diagonal + extra.astype(self.diagonal.dtype))

    def own(self) -> Array:
        """Each score's second derivative."""
        return self.diagonal if self.outer is None else self.diagonal - self.outer**2

    def times(self, change: Array) -> Array:
        """The change in the gradients for a change in the scores."""
        result = self.diagonal * change
        if self.outer is not None:
            result -= self.outer * np.vecdot(self.outer, change)[:, None]
        return result

    def times_both(self, change: Array, variance_change: Array) -> tuple[Array, Array]:
        """The same when the variance changes too."""
        assert self.cross is not None
        assert self.variance is not None
        coupling = (
            self.cross * change if self.outer is None else np.vecdot(self.cross, change)[:, None]
        )
        return (
            self.times(change) + self.cross * variance_change,
            coupling + self.variance * variance_change,
        )


@dataclass(frozen=True)
class RowTerms:
    value: Array  # one column if the outputs share a loss
    gradient: Array
    curvature: Curvature
    variance_gradient: Array | None = None

    def damped_where_wrong(self, strength: float) -> "RowTerms":
        """With more curvature in rows that a logistic loss misclassifies, up to ``strength``."""
        if not strength:
            return self
        misfit = np.maximum(np.abs(self.gradient) - 0.5, 0)
        return replace(self, curvature=self.curvature.damped(4 * strength * misfit * misfit))

    def weighted(self, weight: Array | None) -> "RowTerms":
        if weight is None:
            return self
        return RowTerms(
            self.value * weight,
            self.gradient * weight,
            self.curvature.weighted(weight),
            None if self.variance_gradient is None else self.variance_gradient * weight,
        )


class Loss(ABC):
    kind: Literal["exact", "bound", "approximation"]
    # Whether all classes share one loss. Otherwise each output is a problem of its own.
    multinomial = False
    is_quadratic = False
    # Whether the gradient levels off at 1, which leaves a badly wrong row with no curvature.
    saturates = False
    # What turns a score trained without noise into log odds.
    log_odds_per_score = 1.0

    def best_constant(self, share: Array) -> Array:
        """The score of least loss for outputs that are positive in this share of the rows."""
        share = share.clip(RAREST_SHARE, 1 - RAREST_SHARE)
        log_odds = np.log(share) - (0 if self.multinomial else np.log1p(-share))
        return log_odds / self.log_odds_per_score


class MomentLoss(Loss):
    """A loss that needs the corrupted score's mean and variance."""

    @abstractmethod
    def terms(self, mean: Array, variance: Array | None, target: Array) -> RowTerms:
        """``variance=None`` is no noise. Classes are +1 and -1, or 1 and 0 if multinomial."""


class CumulantLoss(Loss):
    """A loss that needs ``A = log E[exp(-margin)]``, which is a sum of K over the features."""

    @abstractmethod
    def terms(self, exponent: Array) -> RowTerms: ...
