"""``E[log(1 + exp(-y z))]`` has no closed form, so it is bounded or approximated."""

import numpy as np

from mcflearn._core.losses.base import (
    SMALLEST_EXPONENT,
    CumulantLoss,
    Curvature,
    MomentLoss,
    RowTerms,
)
from mcflearn._types import Array


class JensenLogistic(CumulantLoss):
    """``log(1 + exp(A))``, by moving the expectation inside the logarithm."""

    kind = "bound"
    saturates = True

    def terms(self, exponent: Array) -> RowTerms:
        value, slope, curvature = _softplus(exponent)
        return RowTerms(value, slope, Curvature(curvature))


class GaussianLogistic(MomentLoss):
    """``c log(1 + exp(-y mean / c))``, with ``c = sqrt(1 + pi variance / 8)``."""

    kind = "approximation"
    saturates = True

    def terms(self, mean: Array, variance: Array | None, target: Array) -> RowTerms:
        sign = -target
        if variance is None:
            value, wrong, bend = _softplus(sign * mean)
            return RowTerms(value, sign * wrong, Curvature(bend))
        c, dc = softening(variance)
        z = sign * mean / c
        value, wrong, bend = _softplus(z)
        bend /= c
        entropy = value - z * wrong
        pull = bend * z
        curvature = Curvature(bend, None, target * pull * dc, (pull * z - entropy / c) * dc**2)
        return RowTerms(c * value, sign * wrong, curvature, entropy * dc)


def softening(variance: Array) -> tuple[Array, Array]:
    """``c`` and its derivative in the variance."""
    c = np.sqrt(1 + np.pi / 8 * np.maximum(variance, 0))
    return c, np.pi / 16 / c


def _softplus(z: Array) -> tuple[Array, Array, Array]:
    """``log(1 + exp(z))`` and two derivatives, accurate in both tails."""
    small = np.exp(np.maximum(-np.abs(z), SMALLEST_EXPONENT))
    larger_share = 1 / (1 + small)
    slope = np.maximum(small, z > 0) * larger_share
    return np.maximum(z, 0) + np.log1p(small), slope, small * larger_share**2
