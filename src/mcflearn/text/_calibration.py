"""Two numbers fitted to held-out scores: a multiplier, and a lean towards rare or common classes.

Noise shrinks the evidence in a text but not the intercepts, so that with skewed labels the common
classes win too often. No multiplier can undo that; a shift along the log class shares does.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from mcflearn._core.fitting.sample import Scored
from mcflearn._types import Array
from mcflearn.linear_model._scoring import Link

# A normal prior on (log multiplier, lean), for scores in log odds. It settles tiny samples.
PRIOR_MEAN = np.array([0.7, 0.0])
PRIOR_DEVIATION = np.array([1.0, 0.3])
BOUNDS = [(-6, 8), (-2, 2)]


@dataclass(frozen=True)
class Calibration:
    link: Link
    shift: Array  # (n_outputs,), added to the intercepts

    def shifted(self, scored: Scored) -> Scored:
        return replace(scored, scores=scored.scores + self.shift)


def calibrate(held_out: Scored | None, class_sizes: Array, log_odds: float) -> Calibration:
    """Minimise the log loss. ``log_odds`` is what one unit of score is worth before this."""
    binary = len(class_sizes) == 2
    direction = np.log1p(class_sizes)
    direction = np.diff(direction) if binary else direction - direction.mean()

    def calibration_at(point: Array) -> Calibration:
        link = Link("sigmoid" if binary else "softmax", float(log_odds * np.exp(point[0])))
        return Calibration(link, point[1] / log_odds * direction)

    if held_out is None:
        return calibration_at(PRIOR_MEAN)
    truth = np.arange(len(held_out.target)), held_out.target
    weight = held_out.weight / held_out.weight.mean()

    def cost(point: Array) -> tuple[float, Array]:
        trial = calibration_at(point)
        scores = held_out.scores + trial.shift
        log_p = trial.link.log_probabilities(scores)
        slopes = np.exp(log_p)
        slopes[truth] -= 1
        slopes = slopes[:, -len(direction) :] * trial.link.scale
        gradient = [weight @ np.vecdot(slopes, scores), weight @ slopes @ direction / log_odds]
        distance = (point - PRIOR_MEAN) / PRIOR_DEVIATION
        value = distance @ distance / 2 - weight @ log_p[truth]
        return value / len(weight), (gradient + distance / PRIOR_DEVIATION) / len(weight)

    best = minimize(cost, PRIOR_MEAN, jac=True, method="L-BFGS-B", bounds=BOUNDS, tol=1e-5)
    return calibration_at(best.x)
