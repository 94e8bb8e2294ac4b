"""Turns the scores of tags into probabilities, by Platt's method with tags sharing evidence.

Each tag has a slope and a shift. Both follow a trend in the logarithm of the tag's rows, since the
penalty flattens the scores of rare tags most, and a prior keeps each tag near that trend. So a tag
with three rows borrows its curve from tags as rare, and one with a thousand has its own. All tags
share the bends of `TagLink`.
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
from mcflearn._utils.tags.link import KNOTS, TagLink

# The deviations of normal priors on a log slope and on a shift in log odds. Those of the shared
# values and of their trends settle tiny samples, and are soon outweighed. Those of each tag's own
# were chosen on held-out training rows of the sets of docs/tags.md; twice as much did worse.
SHARED_DEVIATIONS, TREND_DEVIATIONS, OWN_DEVIATIONS = (0.5, 0.5), (0.1, 0.1), (0.07, 0.15)
# Of the logarithm of the factor by which the link steepens at a knot.
BEND_DEVIATION = 0.3
# A tag that was absent from a fold's training rows says nothing of the curves. So the likelihood
# allows for this share of answers that no score could foresee.
SURPRISES = 1e-6
MOST_STEPS, LOG_SLOPE_LIMIT = 40, 8.0


@dataclass(frozen=True, eq=False, kw_only=True)
class TagCalibration(Calibration):
    """The link and the rule apply to ``stretch * scores + shift``."""

    link: TagLink
    stretch: Array  # (n_tags,)
    rule: TagRule

    def shifted(self, scores: Array) -> Array:
        return self.stretch * scores + self.shift

    def unshifted(self, scores: Array) -> Array:
        return (scores - self.shift) / self.stretch

    def in_log_odds(self, held_out: OutOfFold) -> OutOfFold:
        return replace(held_out, scores=self.link.log_odds(self.shifted(held_out.scores)))

    def choose(self, scores: Array) -> Array:
        return self.rule.classes(self.shifted(scores), self.link)


def calibrate_tags(held_out: OutOfFold, scale: float, sizes: Array) -> TagCalibration:
    """``scale`` is a score's worth in log odds by its loss, and ``sizes`` the tags' weights."""
    logs = np.log(sizes + sizes[sizes > 0].min(initial=sizes.max() or 1.0))
    trend = logs - np.average(logs, weights=np.exp(logs))
    stretch, shift, link = _fit_curves(held_out, scale, trend)
    log_odds = link.log_odds(stretch * held_out.scores + shift)
    rule = choose_tag_rule(replace(held_out, scores=log_odds))
    return TagCalibration(link=link, shift=shift, stretch=stretch, rule=rule)


def shared_link(left_out: Scored | None, link: TagLink) -> TagLink:
    """One multiplier for all tags, from a plain fit's estimates of leave-one-out scores."""
    if left_out is None:
        return link
    rows = OutOfFold(np.arange(len(left_out.weight)), **vars(left_out))
    pairs = Pairs.of(rows).as_two_classes(rows)
    return TagLink(scale=calibrate(pairs, Link("sigmoid", link.scale), approximate=True).link.scale)


def _fit_curves(held_out: OutOfFold, scale: float, trend: Array) -> tuple[Array, Array, TagLink]:
    pairs, n_tags = Pairs.of(held_out), len(trend)
    flat, tags = pairs.as_two_classes(held_out), pairs.tags
    scores, has_tag = scale * flat.scores[:, 0].astype(np.float64), flat.target == 1
    # The curves turn about the score of a typical positive, so that slope and shift hardly mix.
    pivot = float(np.median(scores[has_tag])) if has_tag.any() else 0.0
    scores, signs = scores - pivot, np.where(has_tag, 1.0, -1.0)
    # The optimiser moves in units of about a standard error. A point has the bends, then the log
    # slopes and then the shifts, each as a shared value, a trend and every tag's own.
    own = np.c_[SHARED_DEVIATIONS, TREND_DEVIATIONS, np.outer(OWN_DEVIATIONS, np.ones(n_tags))]
    deviation = np.r_[[BEND_DEVIATION] * len(KNOTS), own.ravel()]
    positives = np.bincount(tags, flat.weight * has_tag, n_tags)
    evidence = np.r_[positives.sum(), positives @ trend**2, positives]
    unit = (deviation**-2 + np.r_[[positives.sum()] * len(KNOTS), evidence, evidence] / 2) ** -0.5

    def curves(point: Array) -> tuple[Array, Array, Array]:
        """Each tag's slope and shift, and the link's slopes."""
        table = point[len(KNOTS) :].reshape(2, -1)
        logs, shifts = table[:, :1] + table[:, 1:2] * trend + table[:, 2:]
        slopes, bends = (
            np.exp(each.clip(-LOG_SLOPE_LIMIT, LOG_SLOPE_LIMIT))
            for each in (logs, point[: len(KNOTS)].cumsum())
        )
        return slopes, shifts + pivot, bends

    def cost(steps: Array) -> tuple[float, Array]:
        point = unit * steps
        slopes, shifts, bends = curves(point)
        straight = slopes[tags] * scores + shifts[tags]
        below = np.minimum(straight - np.array(KNOTS)[:, None], 0)
        increases = np.diff(bends, prepend=1)
        right = TagLink().probabilities(signs * (straight + increases @ below))
        errors = flat.weight * signs * right * (right - 1) / (right + SURPRISES)
        # A bend multiplies the slope of its own stretch of the link and of all those below.
        by_bend = (-np.diff(below @ errors, append=0) * bends)[::-1].cumsum()[::-1]
        errors *= 1 + increases @ (below < 0)
        by_tag = np.array([np.bincount(tags, each, n_tags) for each in (errors * scores, errors)])
        by_tag[0] *= slopes
        gradient = np.r_[by_bend, np.c_[by_tag.sum(axis=1), by_tag @ trend, by_tag].ravel()]
        total = np.square(point / deviation).sum() / 2 - flat.weight @ np.log(right + SURPRISES)
        return total, unit * (gradient + point / deviation**2)

    options = {"maxiter": MOST_STEPS, "ftol": 1e-6}
    best = minimize(cost, np.zeros(len(unit)), jac=True, method="L-BFGS-B", options=options)
    slopes, shifts, bends = curves(unit * best.x)
    return scale * slopes, shifts - slopes * pivot, TagLink(slopes=tuple(bends.tolist()))
