"""``E[(z - y)^2] / 2 = ((mean - y)^2 + variance) / 2``."""

import numpy as np

from mcflearn._core.losses.base import Curvature, MomentLoss, RowTerms
from mcflearn._types import Array


class Quadratic(MomentLoss):
    kind = "exact"
    is_quadratic = True
    # The score estimates 2p - 1, which is half the log odds near p = 1/2.
    log_odds_per_score = 2.0

    def best_constant(self, share: Array) -> Array:
        return 2 * share - 1

    def terms(self, mean: Array, variance: Array | None, target: Array) -> RowTerms:
        residual, ones = mean - target, np.ones_like(mean)
        if variance is None:
            return RowTerms(residual**2 / 2, residual, Curvature(ones))
        flat = np.zeros_like(mean)
        curvature = Curvature(ones, cross=flat, variance=flat)
        return RowTerms((residual**2 + variance) / 2, residual, curvature, ones / 2)
