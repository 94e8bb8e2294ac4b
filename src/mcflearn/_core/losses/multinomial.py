"""The logistic loss for all classes at once. With two classes each form is its binary one."""

import numpy as np

from mcflearn._core.losses.base import (
    SMALLEST_EXPONENT,
    CumulantLoss,
    Curvature,
    MomentLoss,
    RowTerms,
)
from mcflearn._core.losses.logistic import softening
from mcflearn._types import Array

# The score of the columns that pad the classes, which therefore get no probability.
IMPOSSIBLE = -1e12


class JensenMultinomial(CumulantLoss):
    """``log sum_k exp(A_k)``, with ``A_k = log E[exp(z_k - z_y)]``."""

    kind = "bound"
    saturates = True
    multinomial = True

    def terms(self, exponent: Array) -> RowTerms:
        log_total, _, p = _softmax(exponent)
        return RowTerms(log_total, p, Curvature(p, p))


class GaussianMultinomial(MomentLoss):
    """``c logsumexp(mean / c) - mean_y``, where the variance is that of a typical ``z_k - z_l``."""

    kind = "approximation"
    saturates = True
    multinomial = True

    def terms(self, mean: Array, variance: Array | None, target: Array) -> RowTerms:
        # Scores relative to the true class's keep a small loss from cancelling away.
        relative = mean - np.vecdot(mean, target)[:, None]
        if variance is None:
            log_total, _, p = _softmax(relative)
            return RowTerms(log_total, p - target, Curvature(p, p))
        c, dc = softening(variance)
        log_total, log_p, p = _softmax(relative / c)
        entropy = -np.vecdot(p, log_p)[:, None]
        log_p += entropy
        mixed = p * log_p
        spread = np.vecdot(mixed, log_p)[:, None]
        curvature = Curvature(
            p / c, p / np.sqrt(c), mixed * (-dc / c), (spread - entropy) / c * dc**2
        )
        return RowTerms(c * log_total, p - target, curvature, entropy * dc)


def _softmax(z: Array) -> tuple[Array, Array, Array]:
    """Each row's logsumexp, log probabilities and probabilities."""
    top = np.take_along_axis(z, z.argmax(axis=1)[:, None], axis=1)
    shifted = np.maximum(z - top, SMALLEST_EXPONENT)
    p = np.exp(shifted)
    total = p @ np.ones((z.shape[1], 1), z.dtype)
    p /= total
    log_total = np.log(total)
    shifted -= log_total
    return top + log_total, shifted, p
