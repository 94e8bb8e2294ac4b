"""Learns how far the values that remain in a row can speak for the absent ones.

Let ``a_d`` be the standard deviation of feature d's term in the score, as a share of their sum, T
the variance of the score, and U what that would be if the features were independent. If all pairs
of terms are about equally correlated and a share ``s`` of ``a`` is lost, the best linear guess at
the whole centred score is the part that remains, divided by ``1 - s (1 - U / T) / (1 - |a|^2)``.
"""

from dataclasses import replace

import numpy as np

from mcflearn._core.fitting.sample import Scored
from mcflearn._core.linalg.column_stats import ColumnStats
from mcflearn._types import Array
from mcflearn.linear_model._scoring import MissingRule

# Keeps the stretch finite for a row that has lost nearly everything.
MOST = 0.99


def learn_missing_rule(columns: ColumnStats, weights: Array, sample: Scored) -> MissingRule:
    importance = np.sqrt(np.einsum("dk,dk->d", weights, weights) * columns.variance)
    independent = importance @ importance
    if not 0 < independent < np.inf:
        return MissingRule(columns.mean, np.zeros(len(columns)), 0.0, 0.0)
    importance /= importance.sum()
    share = sample.weight / sample.weight.sum()
    ratio = (share @ (sample.scores - share @ sample.scores) ** 2).sum() / independent
    # Independent columns look correlated in a sample, and a fit seeks those directions out. Only
    # what lies beyond the Marchenko-Pastur limit of such chance ratios is believed.
    explained = (1 + np.sqrt(columns.n_occupied / columns.total_weight)) ** 2
    pairs = 1 - importance @ importance
    # Terms that cancel each other would call for shrinking, which is wrong when both are lost.
    redundancy = (1 - explained / ratio) / pairs if ratio > explained and pairs > 1e-9 else 0
    usual_share = importance @ columns.absent
    return MissingRule(
        columns.mean, importance, float(min(redundancy, MOST)), float(min(usual_share, MOST))
    )


def variants(rule: MissingRule, for_classes: bool) -> list[MissingRule]:
    """The rule, then others for a search to try on held-out rows with NaN.

    No stretch suits features that are lost in groups. A full one can suit a classifier, since the
    best guess at a score leans towards the mean row, and so towards the classes that it resembles.
    """
    return [rule, replace(rule, redundancy=0.0), replace(rule, redundancy=MOST)][: 2 + for_classes]
