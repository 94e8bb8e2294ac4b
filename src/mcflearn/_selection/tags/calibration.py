"""Turns the scores of tags into log odds, by Platt's method with the tags sharing their evidence.

Each tag has a slope and a shift. Both follow a trend in the logarithm of the tag's rows, since the
penalty flattens the scores of rare tags most, and a prior keeps each tag near that trend. So a tag
with three rows borrows its curve from tags as rare, and one with a thousand has its own.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from mcflearn._core.fitting.sample import Scored
from mcflearn._selection.calibration import Calibration, calibrate
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.tags.pairs import Pairs
from mcflearn._selection.tags.rule import TagRule
from mcflearn._selection.tags.thresholds import choose_tag_rule
from mcflearn._types import Array
from mcflearn._utils.link import Link
from mcflearn._utils.tags.link import TagLink

# The deviations of normal priors on a log slope and on a shift in log odds. Those of the shared
# values and of their trends settle tiny samples, and are soon outweighed. Those of each tag's own
# were chosen on held-out training rows of the sets of docs/tags.md; half of them did as well.
SHARED_DEVIATIONS, TREND_DEVIATIONS, OWN_DEVIATIONS = (0.5, 0.5), (0.1, 0.1), (0.15, 0.3)
# A tag that was absent from a fold's training rows says nothing of the curves. So the likelihood
# allows for this share of answers that no score could foresee.
SURPRISES = 1e-6
MOST_STEPS, LOG_SLOPE_LIMIT = 30, 8.0


@dataclass(frozen=True, eq=False, kw_only=True)
class TagCalibration(Calibration):
    """Log odds are ``stretch * scores + shift``, and ``rule`` decides by them."""

    stretch: Array  # (n_tags,)
    rule: TagRule

    def shifted(self, scores: Array) -> Array:
        return self.stretch * scores + self.shift

    def unshifted(self, log_odds: Array) -> Array:
        return (log_odds - self.shift) / self.stretch

    def choose(self, scores: Array) -> Array:
        return self.rule.classes(self.shifted(scores), self.link)


def calibrate_tags(held_out: OutOfFold, scale: float, sizes: Array) -> TagCalibration:
    """``scale`` is a score's worth in log odds by its loss, and ``sizes`` the tags' weights."""
    logs = np.log(sizes + sizes[sizes > 0].min(initial=sizes.max() or 1.0))
    slopes, shift = _fit_curves(held_out, scale, logs - np.average(logs, weights=np.exp(logs)))
    rule = choose_tag_rule(replace(held_out, scores=slopes * held_out.scores + shift))
    return TagCalibration(TagLink(), shift, stretch=slopes, rule=rule)


def shared_link(left_out: Scored | None, link: TagLink) -> TagLink:
    """One multiplier for all tags, from a plain fit's estimates of leave-one-out scores."""
    if left_out is None:
        return link
    rows = OutOfFold(np.arange(len(left_out.weight)), **vars(left_out))
    pairs = Pairs.of(rows).as_two_classes(rows)
    return TagLink(scale=calibrate(pairs, Link("sigmoid", link.scale), approximate=True).link.scale)


def _fit_curves(held_out: OutOfFold, scale: float, trend: Array) -> tuple[Array, Array]:
    pairs, n_tags = Pairs.of(held_out), len(trend)
    flat, tags = pairs.as_two_classes(held_out), pairs.tags
    scores, has_tag = scale * flat.scores[:, 0].astype(np.float64), flat.target == 1
    # The curves turn about the score of a typical positive, so that slope and shift hardly mix.
    pivot = float(np.median(scores[has_tag])) if has_tag.any() else 0.0
    scores, signs = scores - pivot, np.where(has_tag, 1.0, -1.0)
    # A point has a row for log slopes and one for shifts: shared, trend, and then each tag's own.
    deviation = np.c_[SHARED_DEVIATIONS, TREND_DEVIATIONS, np.outer(OWN_DEVIATIONS, [1] * n_tags)]
    # The optimiser moves in units of about a standard error.
    positives = np.bincount(tags, flat.weight * has_tag, n_tags)
    unit = (deviation**-2 + np.r_[positives.sum(), positives @ trend**2, positives] / 2) ** -0.5

    def curves(point: Array) -> tuple[Array, Array]:
        logs, shifts = point[:, :1] + point[:, 1:2] * trend + point[:, 2:]
        return np.exp(logs.clip(-LOG_SLOPE_LIMIT, LOG_SLOPE_LIMIT)), shifts + pivot

    def cost(steps: Array) -> tuple[float, Array]:
        point = unit * steps.reshape(unit.shape)
        slopes, shifts = curves(point)
        right = TagLink().probabilities(signs * (slopes[tags] * scores + shifts[tags]))
        errors = flat.weight * signs * right * (right - 1) / (right + SURPRISES)
        own = np.array([np.bincount(tags, each, n_tags) for each in (errors * scores, errors)])
        own[0] *= slopes
        gradient = np.c_[own.sum(axis=1), own @ trend, own] + point / deviation**2
        total = np.square(point / deviation).sum() / 2 - flat.weight @ np.log(right + SURPRISES)
        return total, (unit * gradient).ravel()

    options = {"maxiter": MOST_STEPS, "ftol": 1e-6}
    best = minimize(cost, np.zeros(unit.size), jac=True, method="L-BFGS-B", options=options)
    slopes, shifts = curves(unit * best.x.reshape(unit.shape))
    return scale * slopes, shifts - slopes * pivot
