"""Noise-trained scores are underconfident on clean rows. One multiplier corrects that.

A positive multiplier cannot change which class wins.
"""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.optimize import minimize_scalar

from mcflearn._core.fitting.config import ChosenLoss
from mcflearn._core.fitting.sample import Scored
from mcflearn._types import Array
from mcflearn.linear_model._scoring import Link

# The multiplier lies within this many doublings of the unadjusted one.
MAX_DOUBLINGS = 12
# The loss, in rows, of a multiplier one doubling away. It settles tiny or separable samples.
PRIOR = 0.02


def unadjusted_link(loss: ChosenLoss) -> Link:
    scale = loss.form.log_odds_per_score
    if loss.multi_class is None:
        return Link("sigmoid", scale)
    return Link("softmax" if loss.multi_class == "multinomial" else "ovr", scale)


def calibrated_link(loss: ChosenLoss, held_out: Scored, by_log_loss: bool) -> Link:
    """The log loss is for true held-out scores; outliers among approximate ones mislead it."""
    link = Link("sigmoid" if loss.multi_class is None else "softmax", loss.form.log_odds_per_score)
    measure = log_losses if by_log_loss else _mostly_brier
    # Weights that add up to less than the number of rows are shares, not counts.
    weight = held_out.weight / min(1, held_out.weight.mean())

    @cache
    def cost(doublings: float) -> float:
        trial = Link(link.kind, link.scale * 2.0**doublings)
        return float(weight @ measure(trial, held_out)) + PRIOR * doublings**2

    # The cost is flat far out, so walk downhill to a bracket before searching inside it.
    best = 0
    while abs(best) < MAX_DOUBLINGS and (lower := min(best, best + 1, best - 1, key=cost)) != best:
        best = lower
    found = minimize_scalar(cost, bounds=(best - 1, best + 1), options={"xatol": 0.02})
    return replace(link, scale=float(link.scale * 2.0 ** min(found.x, best, key=cost)))


def brier_scores(link: Link, scored: Scored) -> Array:
    """Each row's squared error, summed over the classes."""
    errors = link.probabilities(scored.scores)
    errors[np.arange(len(errors)), scored.target] -= 1
    return np.vecdot(errors, errors)


def log_losses(link: Link, scored: Scored) -> Array:
    """Capped, since a row whose class was absent from training says nothing about the scale."""
    log_p = link.log_probabilities(scored.scores)[np.arange(len(scored.target)), scored.target]
    return np.minimum(-log_p, 30)


def _mostly_brier(link: Link, scored: Scored) -> Array:
    """The Brier score is nearly blind to a rare class's rate, so a little log loss watches that."""
    return brier_scores(link, scored) + log_losses(link, scored) / 20
