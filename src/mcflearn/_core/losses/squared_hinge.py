"""``E[max(0, 1 - y z)^2] / 2`` for a normal score: exact under Gaussian noise."""

import math

import numpy as np
from scipy.special import ndtr

from mcflearn._core.losses.base import Curvature, MomentLoss, RowTerms
from mcflearn._types import Array

# This many standard deviations from the margin, the noise no longer reaches across it.
REACH = 8.5
# Avoids dividing by zero where a row has no noise. Its square is still a normal float32.
SMALLEST_VARIANCE = 1e-18
# Abramowitz and Stegun 26.2.17, for the normal distribution's tail to 8e-8.
TAIL_SCALE = 0.2316419
TAIL_SERIES = 0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429


class SquaredHinge(MomentLoss):
    """``((a^2 + v) Phi(u) + a sqrt(v) phi(u)) / 2``; ``a = 1 - y mean``, ``u = a / sqrt(v)``."""

    kind = "approximation"
    log_odds_per_score = 2.0

    def best_constant(self, share: Array) -> Array:
        return 2 * share - 1

    def terms(self, mean: Array, variance: Array | None, target: Array) -> RowTerms:
        a = 1 - target * mean
        if variance is None:
            shortfall = np.maximum(a, 0)
            return RowTerms(shortfall**2 / 2, -target * shortfall, Curvature(np.sign(shortfall)))
        variance = np.maximum(variance, SMALLEST_VARIANCE)
        deviation = np.sqrt(variance)
        u = np.clip(a / deviation, -REACH, REACH)
        density = np.exp(u * u / -2)
        density *= np.abs(u) < REACH
        density /= math.sqrt(2 * math.pi)
        inside = _normal_cdf(u, density)
        shortfall = a * inside + deviation * density
        curvature = Curvature(
            inside, None, target * density / (-2 * deviation), u * density / (-4 * variance)
        )
        value = (a * shortfall + variance * inside) / 2
        return RowTerms(value, -target * shortfall, curvature, inside / 2)


def _normal_cdf(u: Array, density: Array) -> Array:
    if u.dtype == np.float64:
        return ndtr(u) * (u > -REACH)
    # This series is as accurate as float32, and several times as fast as ndtr.
    t = 1 / (1 + TAIL_SCALE * np.abs(u))
    tail = TAIL_SERIES[-1] * t
    for coefficient in TAIL_SERIES[-2::-1]:
        tail += coefficient
        tail *= t
    tail *= density
    return np.abs((u > 0) - tail)
