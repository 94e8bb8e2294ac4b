"""Fits the map from scores to probabilities, on rows that the model has not seen.

Scores trained under noise are underconfident on clean rows. One positive multiplier corrects
that, and cannot change which class wins.

Noise also shrinks the evidence in a row but not the intercepts, so that with skewed labels the
common classes win too often. A second number, the lean, shifts the scores along the log class
shares to undo that.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from mcflearn._core.fitting.config import ChosenLoss
from mcflearn._core.fitting.sample import Scored
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._types import Array
from mcflearn._utils.link import Link

# Normal priors on (log multiplier, lean), as means and deviations, settle tiny or separable
# samples. The multiplier's alone costs a fiftieth of a row at one doubling. The pair's was set on
# text, where the noise is strong and the multiplier is near 2.
MULTIPLIER_PRIOR = np.array([[0.0, 0.0], [5 * np.log(2), 1.0]])
LEAN_PRIOR = np.array([[0.7, 0.0], [1.0, 0.3]])
LOG_MULTIPLIER_LIMIT, LEAN_LIMIT = 12 * np.log(2), 2.0
# A row whose class was absent from training says nothing about the scale, so its loss is capped.
LARGEST_LOG_LOSS = 30
# The Brier score is nearly blind to a rare class's rate, so this much log loss is added to it.
LOG_LOSS_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Calibration:
    link: Link
    shift: Array | float = 0.0  # (n_outputs,), added to the intercepts

    def shifted(self, scores: Array) -> Array:
        """The scores as the calibrated model gives them."""
        return scores + self.shift

    def unshifted(self, scores: Array) -> Array:
        return scores - self.shift

    def probabilities(self, scores: Array) -> Array:
        return self.link.probabilities(self.shifted(scores))


def unadjusted_link(loss: ChosenLoss) -> Link:
    """The link that the loss itself implies."""
    scale = loss.form.log_odds_per_score
    if loss.multi_class is None:
        return Link("sigmoid", scale)
    return Link("softmax" if loss.multi_class == "multinomial" else "ovr", scale)


def calibrate(
    held_out: OutOfFold | Scored | None,
    link: Link,
    class_sizes: Array | None = None,
    approximate: bool = False,
) -> Calibration:
    """Minimise the log loss, starting from the unadjusted ``link``.

    Parameters
    ----------
    held_out
        None gives the prior's mean.
    class_sizes
        Each class's number of rows. Give them to fit the lean too.
    approximate
        Whether the scores only estimate held-out ones. Their outliers would mislead the log loss,
        so the Brier score is minimised instead.
    """
    binary = link.kind == "sigmoid"
    mean, deviation = MULTIPLIER_PRIOR if class_sizes is None else LEAN_PRIOR
    direction = np.zeros(1)
    if class_sizes is not None:
        logs = np.log1p(class_sizes)
        direction = (np.diff(logs) if binary else logs - logs.mean()) / link.scale

    def calibration_at(point: Array) -> Calibration:
        scaled = Link("sigmoid" if binary else "softmax", float(link.scale * np.exp(point[0])))
        return Calibration(scaled, 0.0 if class_sizes is None else point[1] * direction)

    if held_out is None:
        return calibration_at(mean)
    # Weights that add up to less than the number of rows are shares, not counts.
    weight = held_out.weight / min(1, held_out.weight.mean())

    def log_cost(point: Array) -> tuple[float, Array]:
        """In logarithms, since on separable rows the cost falls exponentially."""
        trial = calibration_at(point)
        scores = held_out.scores + trial.shift
        losses, slopes = _losses(trial.link.log_probabilities(scores), held_out.target, approximate)
        slopes = slopes[:, -scores.shape[1] :]
        gradient = np.array(
            [weight @ np.vecdot(slopes, scores), np.sum(weight @ slopes * direction)]
        )
        distance = (point - mean) / deviation
        cost = weight @ losses + distance @ distance / 2 + 1e-3
        return np.log(cost), (gradient * trial.link.scale + distance / deviation) / cost

    bounds = [(-LOG_MULTIPLIER_LIMIT, LOG_MULTIPLIER_LIMIT), (-LEAN_LIMIT, LEAN_LIMIT)]
    options = {"gtol": 1e-4, "ftol": 1e-9}
    best = minimize(log_cost, mean, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return calibration_at(best.x)


def _losses(log_p: Array, target: Array, mostly_brier: bool) -> tuple[Array, Array]:
    """Each row's loss, and its gradient with respect to the logits."""
    truth = np.arange(len(target)), target
    errors = np.exp(log_p)
    errors[truth] -= 1
    losses = np.minimum(-log_p[truth], LARGEST_LOG_LOSS)
    slopes = errors * (losses < LARGEST_LOG_LOSS)[:, None]
    if not mostly_brier:
        return losses, slopes
    p = np.exp(log_p)
    brier_slopes = 2 * p * (errors - np.vecdot(p, errors)[:, None])
    return np.vecdot(
        errors, errors
    ) + LOG_LOSS_SHARE * losses, brier_slopes + LOG_LOSS_SHARE * slopes
