"""``E[exp(-y z)] = exp(A)``."""

import numpy as np

from mcflearn._core.losses.base import SMALLEST_EXPONENT, CumulantLoss, Curvature, RowTerms
from mcflearn._types import Array


class Exponential(CumulantLoss):
    kind = "exact"
    log_odds_per_score = 2.0

    def terms(self, exponent: Array) -> RowTerms:
        value = np.exp(np.maximum(exponent, SMALLEST_EXPONENT))
        return RowTerms(value, value, Curvature(value))
