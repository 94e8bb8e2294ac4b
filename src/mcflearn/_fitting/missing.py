"""Learns how far the values that remain in a row can speak for the absent ones.

Let T be the variance of the score, and U what it would be if the features were independent. If a
share ``s`` of them is lost at random, the best linear guess at the whole centred score is the part
that remains, divided by ``1 - s (1 - U / T)``.
"""

import numpy as np

from mcflearn._blocks.survey import Columns
from mcflearn._fitting.sample import Scored
from mcflearn._scoring import MissingRule
from mcflearn._types import Array


def learn_missing_rule(columns: Columns, weights: Array, sample: Scored) -> MissingRule:
    importance = np.einsum("dk,dk->d", weights, weights) * columns.variance
    independent = importance.sum()
    if not 0 < independent < np.inf:
        return MissingRule(columns.mean, np.zeros(len(columns)), 0.0, 0.0)
    importance /= independent
    share = sample.weight / sample.weight.sum()
    ratio = (share @ (sample.scores - share @ sample.scores) ** 2).sum() / independent
    # Independent columns look correlated in a sample, and a fit seeks those directions out. Only
    # what lies outside the Marchenko-Pastur range of such chance ratios is believed.
    chance = np.sqrt(columns.n_occupied / columns.total_weight)
    ratio /= np.clip(ratio, max(0, 1 - chance) ** 2, (1 + chance) ** 2) or 1
    usual_share = min(float(importance @ columns.absent), 0.999)
    return MissingRule(
        columns.mean, importance, float(1 - 1 / ratio) if ratio else 0.0, usual_share
    )
