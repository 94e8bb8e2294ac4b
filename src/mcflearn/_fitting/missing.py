"""Learns how far the values that remain in a row can speak for the absent ones.

Let ``a_d`` be the standard deviation of feature d's term in the score, as a share of their sum, T
the variance of the score, and U what that would be if the features were independent. If all pairs
of terms are about equally correlated and a share ``s`` of ``a`` is lost, the best linear guess at
the whole centred score is the part that remains, divided by ``1 - s (1 - U / T) / (1 - |a|^2)``.
"""

from dataclasses import replace

import numpy as np

from mcflearn._blocks.survey import Columns
from mcflearn._fitting.sample import Scored
from mcflearn._scoring import MissingRule
from mcflearn._types import Array

# Keeps the stretch finite for a row that has lost nearly everything.
MOST = 0.99


def learn_missing_rule(columns: Columns, weights: Array, sample: Scored) -> MissingRule:
    importance = np.sqrt(np.einsum("dk,dk->d", weights, weights) * columns.variance)
    independent = importance @ importance
    if not 0 < independent < np.inf:
        return MissingRule(columns.mean, np.zeros(len(columns)), 0.0, 0.0)
    importance /= importance.sum()
    share = sample.weight / sample.weight.sum()
    ratio = (share @ (sample.scores - share @ sample.scores) ** 2).sum() / independent
    # Independent columns look correlated in a sample, and a fit seeks those directions out. Only
    # what lies outside the Marchenko-Pastur range of such chance ratios is believed.
    chance = np.sqrt(columns.n_occupied / columns.total_weight)
    explained = np.clip(ratio, max(0, 1 - chance) ** 2, (1 + chance) ** 2)
    pairs = 1 - importance @ importance
    redundancy = (1 - explained / ratio) / pairs if ratio > 0 and pairs > 1e-9 else 0
    usual_share = importance @ columns.absent
    return MissingRule(
        columns.mean, importance, float(min(redundancy, MOST)), float(min(usual_share, MOST))
    )


def stretched_fully(rule: MissingRule) -> MissingRule:
    """A bolder rule, for a search to try on held-out rows.

    The best guess at a score leans towards the mean row, and so towards whichever classes that row
    resembles. Where features are redundant, a classifier can do better without the lean.
    """
    return replace(rule, redundancy=MOST) if rule.redundancy > 0.5 else rule
