"""Truncated Newton with a backtracking line search, for several problems side by side.

The tolerance is the relative gap ``(F - F*) / F*``, estimated from the Newton model, so it does
not depend on where the search started or on the scale of the features.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from mcflearn._core.objectives.base import Damping, Objective, Point
from mcflearn._core.solvers.conjugate_gradient import Step, newton_step
from mcflearn._core.solvers.direct import direct_step
from mcflearn._types import Array

# At this tolerance or below, the search goes on until rounding stops it.
FULL_PRECISION = 1e-10
# Separable data has F* = 0, and no relative gap. A gain in the mean loss below this counts as none.
NO_GAIN = 1e-13
# At most this share of what the weights can gain over none is left to gain.
LEFT_OF_GAIN = 0.01
# At the default tol, least-squares weights are then within 0.3% of Ridge's.
WEIGHT_ERROR_PER_TOL = 3
# The margin on the estimated gap grows after so many steps, up to a limit. Both come from trials
# against fits at full precision, on nearly separable data.
TRUSTED_STEPS, LARGEST_MARGIN = 10, 30
# What a fit to full precision aims at, so that only rounding stops it.
UNREACHABLE_GAP = 1e-22
# Conjugate gradients stop earlier while the last step still gained much (Nash and Sofer's 0.5).
LARGEST_FORCING, FORCING_SCALE = 0.5, 10
# The textbook line search: the share of the promised decrease that a step must give, and the
# range by which a failed step shrinks.
ARMIJO, BACKTRACKING, MAX_BACKTRACKS = 1e-4, (0.1, 0.5), 60
# The objective's rounding error: in units of its last place, and for each unit of weight. A line
# search that fails on a gain under ROUNDED_GAIN of the objective has converged, not stalled.
ROUNDING_ULPS, ROUNDING_FLOOR, ROUNDED_GAIN = 16, 1e-15, 1e-8
LEAST_DAMPING = 0.02
# At zero weights, the rows of a rare class have a large gradient and almost no curvature.
COLD_START = Damping(misfit=0.3)
# A step overshoots when it misclassifies rows whose curvature was near zero before it.
AFTER_OVERSHOOT = Damping(overall=0.2)


class Status(IntEnum):
    """From best to worst."""

    CONVERGED = 0
    OUT_OF_ITERATIONS = 1
    STALLED = 2
    ABANDONED = 3  # the weights are of no use; only a stage that another follows ends so


@dataclass(frozen=True)
class Solution:
    point: Point
    status: Status
    n_steps: int
    n_products: int


def minimize(
    objective: Objective, point: Point, tol: float, max_iter: int, damping: Damping
) -> Solution:
    """Search from a point where the objective is finite, which was evaluated with ``damping``."""
    no_gain = NO_GAIN * objective.spec.total_weight
    active = np.ones(len(point.value), bool)
    gap = decrease = np.full(len(active), np.inf)
    status, n_products = Status.CONVERGED, 0
    for n_steps in range(max_iter + 1):
        scale = np.maximum(point.value, no_gain)
        # In an exponential tail the true gap is twice the model's. A search that takes many steps
        # is one that the model describes badly, so it is trusted less and less.
        margin = 2 * min(max(1, n_steps / TRUSTED_STEPS) ** 3, LARGEST_MARGIN)
        enough = np.maximum(max(tol / margin, FULL_PRECISION / 2) * scale, no_gain)
        aim = enough if tol > FULL_PRECISION else UNREACHABLE_GAP * scale
        if objective.is_quadratic:
            if n_steps:
                norm = objective.space.dot(point.weights, point.weights, point.diagonal)
                floor = np.maximum(FULL_PRECISION * scale, no_gain)
                aim = np.minimum(aim, np.maximum(least_squares_gap(norm, tol), floor))
            # The first value may be far above the minimum, so that step aims lower.
            forcing, allowed = np.zeros(len(aim)), aim / 4 if n_steps == 0 else aim
        else:
            forcing, allowed = (
                np.minimum(LARGEST_FORCING, FORCING_SCALE * np.sqrt(decrease / scale)),
                aim,
            )
        previous_gap, exact_step = gap, direct_step(point)
        while True:
            step = exact_step or newton_step(point, allowed, forcing, active)
            n_products += step.n_products
            gap, decrease = step.decrease + step.remaining, step.decrease
            unfinished = _needs_more_digits(point, gap, active & (gap <= aim))
            if not unfinished.any():
                break
            aim = allowed = np.where(unfinished, gap / 16, allowed)
        levelled_off = (tol <= FULL_PRECISION) & (gap <= enough) & (gap > previous_gap / 10)
        active &= ~((gap <= aim) | levelled_off)
        if not active.any():
            break
        if n_steps == max_iter:
            status = max(status, Status.OUT_OF_ITERATIONS)
            break

        weights, value = point.weights, point.value
        del point  # its Hessian is as large as the next one's
        point, stuck, damping = _line_search(objective, weights, value, step, active, damping)
        # A gain this small can be lost in the rounding of the value itself.
        if (stuck & ~((decrease > 0) & (decrease <= ROUNDED_GAIN * scale))).any():
            status = Status.STALLED
        active &= ~stuck
    return Solution(point, status, n_steps, n_products)


def least_squares_gap(norm: Array, tol: float) -> Array:
    """The gap that leaves least-squares weights accurate too, given ``norm = w'Dw``.

    Correlated columns can trade weight almost for free. But the Hessian is at least its diagonal
    part D, so a gap of ``e^2 w'Dw / 2`` bounds the weights' relative error by e, in D's norm.
    """
    return (WEIGHT_ERROR_PER_TOL * tol) ** 2 * norm / 2


def _needs_more_digits(point: Point, gap: Array, close: Array) -> Array:
    """Which problems are close to F*, but not beside the weights' gain over a constant.

    With a weak signal or a strong penalty, even zero weights are within any usual gap.
    """
    close = close & (gap > FULL_PRECISION * point.value) & (gap > NO_GAIN * point.spec.total_weight)
    return close & (gap > LEFT_OF_GAIN * point.gain_over_constant()) if close.any() else close


def _line_search(
    objective: Objective, weights: Array, value: Array, step: Step, active: Array, damping: Damping
) -> tuple[Point, Array, Damping]:
    """Return the new point, which of the active problems could not move, and the new damping."""
    damping = Damping(_faded(damping.overall), _faded(damping.misfit))
    space = objective.space
    epsilon = space.epsilon
    rounding = ROUNDING_ULPS * epsilon * value + ROUNDING_FLOOR * objective.spec.total_weight
    usable = active & np.isfinite(step.decrease) & (step.decrease > 0)
    if (active & ~usable).any():
        np.nan_to_num(step.direction, copy=False, posinf=0, neginf=0)
    length = usable.astype(np.float64)
    for n_backtracks in range(MAX_BACKTRACKS + 1):
        point = objective.at(space.moved(weights, step.direction, length), damping)
        promised = 2 * length * step.decrease
        # Overflow, and leaving a noise's domain, give infinity or NaN, and fail this test too.
        failed = (length > 0) & ~(point.value <= value - ARMIJO * promised + rounding)
        if not failed.any():
            break
        damping = AFTER_OVERSHOOT
        # The lowest point of the parabola through what is known, within limits.
        shrink = np.fmin(
            np.fmax(promised / 2 / (point.value - value + promised), BACKTRACKING[0]),
            BACKTRACKING[1],
        )
        hopeless = (promised < rounding) | (n_backtracks == MAX_BACKTRACKS - 1)
        length = np.where(failed, np.where(hopeless, 0, shrink * length), length)
    return point, active & (length == 0), damping


def _faded(damping: float) -> float:
    """Damping halves with each good step, and then stops."""
    return damping / 2 if damping > LEAST_DAMPING else 0.0
