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
        value, gradient, curvature = _softplus(exponent)
        return RowTerms(value, gradient, Curvature(curvature))


class GaussianLogistic(MomentLoss):
    """``c log(1 + exp(-y mean / c))``, with ``c = sqrt(1 + pi variance / 8)``."""

    kind = "approximation"
    saturates = True

    def terms(self, mean: Array, variance: Array | None, target: Array) -> RowTerms:
        sign = -target
        if variance is None:
            value, p_wrong, second = _softplus(sign * mean)
            return RowTerms(value, sign * p_wrong, Curvature(second))
        c, dc = softening(variance)
        z = sign * mean / c
        value, p_wrong, second = _softplus(z)
        second /= c
        entropy = value - z * p_wrong
        mixed = second * z
        curvature = Curvature(second, None, target * mixed * dc, (mixed * z - entropy / c) * dc**2)
        return RowTerms(c * value, sign * p_wrong, curvature, entropy * dc)


def softening(variance: Array) -> tuple[Array, Array]:
    """``c`` and its derivative in the variance."""
    c = np.sqrt(1 + np.pi / 8 * np.maximum(variance, 0))
    return c, np.pi / 16 / c


def _softplus(z: Array) -> tuple[Array, Array, Array]:
    """``log(1 + exp(z))`` and two derivatives, accurate in both tails."""
    small = np.exp(np.maximum(-np.abs(z), SMALLEST_EXPONENT))
    larger_share = 1 / (1 + small)
    gradient = np.maximum(small, z > 0) * larger_share
    return np.maximum(z, 0) + np.log1p(small), gradient, small * larger_share**2
