"""Noise-trained scores are underconfident on clean rows. One multiplier corrects that.

A positive multiplier cannot change which class wins.
"""

from dataclasses import replace

import numpy as np

from mcflearn._fitting.recipe import ChosenLoss
from mcflearn._fitting.sample import Scored
from mcflearn._scoring import Link
from mcflearn._types import Array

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
    """Walk downhill in doublings, then take the lowest point of a parabola through three.

    The Brier score is for approximate scores, whose outliers would mislead the log loss.
    """
    link = Link("sigmoid" if loss.multi_class is None else "softmax", loss.form.log_odds_per_score)
    measure = log_losses if by_log_loss else brier_scores
    # Weights that add up to less than the number of rows are shares, not counts.
    weight = held_out.weight / min(1, held_out.weight.mean())
    seen: dict[int, float] = {}

    def cost(doublings: int) -> float:
        if doublings not in seen:
            trial = replace(link, scale=link.scale * 2.0**doublings)
            seen[doublings] = float(weight @ measure(trial, held_out)) + PRIOR * doublings**2
        return seen[doublings]

    best = 1
    while abs(best) < MAX_DOUBLINGS and (lower := min(best, best + 1, best - 1, key=cost)) != best:
        best = lower
    below, here, above = cost(best - 1), cost(best), cost(best + 1)
    bend = below - 2 * here + above
    fraction = np.clip((below - above) / (2 * bend), -1, 1) if bend > 0 else 0
    return replace(link, scale=float(link.scale * 2.0 ** (best + fraction)))


def brier_scores(link: Link, scored: Scored) -> Array:
    """Each row's squared error, summed over the classes."""
    errors = link.probabilities(scored.scores)
    errors[np.arange(len(errors)), scored.target] -= 1
    return np.vecdot(errors, errors)


def log_losses(link: Link, scored: Scored) -> Array:
    """Capped, since a row whose class was absent from training says nothing about the scale."""
    log_p = link.log_probabilities(scored.scores)[np.arange(len(scored.target)), scored.target]
    return np.minimum(-log_p, 30)
