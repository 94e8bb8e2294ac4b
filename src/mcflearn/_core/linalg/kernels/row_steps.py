"""One row's step of dual coordinate descent, in float32 panels.

Each loss is written as ``l(a, v)``. ``a`` is the row's *shortfall*: ``1 - y mean`` for the squared
hinge, ``y - mean`` for the quadratic loss, ``-y mean`` for the Gaussian form of the logistic loss,
and the exponent A for a loss on cumulants. ``v`` is the variance of the corrupted score. The row's
dual variables are ``beta = dl/da`` and ``pi = 2 dl/dv``, each times its weight.

The formulas are those of ``_core.losses``, and a test holds the two together.
"""

import math
from typing import NamedTuple

import numpy as np

from mcflearn._core.linalg.kernels.arithmetic import any_lane, exp, filled, log, sqrt, where
from mcflearn._core.linalg.kernels.compiling import inlined
from mcflearn._core.linalg.kernels.lanes import Floats, Lanes, add_up, load, store, widen
from mcflearn._core.linalg.kernels.runs import per_output
from mcflearn._types import Array

SQUARED_HINGE, LOGISTIC, QUADRATIC, EXPONENTIAL = range(4)
# Each row of data has these rows in ``state``. SHORTFALL is the one that BETA belongs to.
N_STATES = 4
TARGET, SHORTFALL, BETA, PI = range(N_STATES)
# The rows of ``common``. The intercept moves by INTERCEPT_STEP times each change in IMBALANCE,
# which is the sum of y beta. GAP_SCALE turns a gap into a share of the one allowed.
INTERCEPT, IMBALANCE, INTERCEPT_STEP, GAP_SCALE = COMMON = range(4)
# The rows of ``totals``. PENALTY is twice the penalty, NORM is w'Dw, and each row's LEVERAGE is
# weighted by its curvature.
LOSS, PENALTY, NORM, GAP, CURVATURE, LEVERAGE = TOTALS = range(6)

# So many standard deviations inside the margin, a row's duals are under 1e-6 and count as zero.
HINGE_REACH = 5.0
# Keeps exponentials, and their squares, clear of overflow and of slow subnormal numbers.
LARGEST_EXPONENT = 30.0
# As in losses/squared_hinge.py. Kernels import nothing that their cache's stamp does not cover.
TAIL_SCALE = 0.2316419
TAIL_SERIES = 0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429
TAIL_1, TAIL_2, TAIL_3, TAIL_4, TAIL_5 = TAIL_SERIES
NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)
TINY = 1e-12
# A row's Newton search ends at a step this small beside the loss's own scale. The error is then
# about its square.
SMALL_STEP, MAX_ROW_STEPS = 0.4, 20
# Steps go a little past the row's optimum, as in successive over-relaxation. Of 0.8 to 1.5, this
# took the fewest passes on review, sentence and topic data.
OVER_RELAXATION = 1.18


class Pass(NamedTuple):
    loss: int
    on_moments: bool
    solve: bool  # otherwise the pass only measures
    pi_rate: np.float32  # how much of the way each pi goes to its new value
    negligible: np.float32  # a row with less than this share of the allowed gap is left alone


class Reading(NamedTuple):
    """Sums over a row's non-zeros. A loss on moments and one on cumulants each leave some at 0."""

    weight: np.float32
    score: Floats  # without the intercept; -y times the sum of K, for a loss on cumulants
    leverage: Floats  # how far the shortfall falls for each unit of beta
    variance: Floats
    shrinkage: Floats  # how far the score falls for each unit of pi
    drift: Floats  # how far the shortfall moves when the row's parabolas are renewed
    staleness: Floats  # twice the gap that the old parabolas leave
    norm: Floats
    penalty: Floats


@inlined
def _derivatives(loss: int, a: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """The first two in ``a``."""
    if loss == QUADRATIC:
        return a, filled(1, a)
    u = a / scale
    if loss == SQUARED_HINGE:
        distance = min(abs(u), HINGE_REACH)
        density = where(distance < HINGE_REACH, NORMAL_PEAK * exp(-0.5 * distance * distance), 0)
        t = 1 / (1 + TAIL_SCALE * distance)
        tail = density * t * (TAIL_1 + t * (TAIL_2 + t * (TAIL_3 + t * (TAIL_4 + t * TAIL_5))))
        inside = where(u < 0, tail, 1 - tail)
        return max(a * inside + scale * density, 0), inside
    odds = exp(max(min(u, LARGEST_EXPONENT), -LARGEST_EXPONENT))
    if loss == EXPONENTIAL:
        return odds, odds
    right = 1 / (1 + odds)
    return odds * right, odds * right * right / scale


@inlined
def _value_and_pi(
    loss: int, a: Floats, v: Floats, scale: Floats, gradient: Floats, curvature: Floats
) -> tuple[Floats, Floats]:
    if loss == EXPONENTIAL:
        return gradient, filled(0, a)
    if loss == LOGISTIC:
        u = a / scale
        softplus = max(u, 0) - log(max(gradient, 1 - gradient))
        return scale * softplus, max(softplus - u * gradient, 0) * (math.pi / 8) / scale
    return 0.5 * (a * gradient + v * curvature), curvature


@inlined
def _scale(loss: int, v: Floats) -> Floats:
    """The distance in ``a`` over which the loss's curvature changes."""
    if loss == SQUARED_HINGE:
        return sqrt(max(v, TINY))
    return sqrt(1 + math.pi / 8 * v) if loss == LOGISTIC else filled(1, v)


@inlined
def _solve(
    loss: int,
    goal: Floats,
    stiffness: Floats,
    scale: Floats,
    u: Floats,
    gradient: Floats,
    curvature: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Solve ``u + stiffness * gradient(u) = goal`` by Newton's method, from the given point.

    Returns the last point with its two derivatives, and the small step that is left to take.
    """
    # Newton's method converges where the gradient is all convex or all concave, so the logistic
    # loss keeps to the side of zero on which the root lies.
    lowest, highest = filled(-math.inf, u), filled(math.inf, u)
    if loss == LOGISTIC:
        is_negative = goal < 0.5 * stiffness
        lowest, highest = where(is_negative, lowest, 0), where(is_negative, 0, highest)
    if loss == EXPONENTIAL:
        # The root lies below this. From far above it, each step would come down by only 1.
        highest = max(log(max(abs(goal), 1) / max(stiffness, TINY)), 0)
    step = (goal - u - stiffness * gradient) / (1 + stiffness * curvature)
    for _ in range(MAX_ROW_STEPS):
        if not any_lane(SMALL_STEP * scale < abs(step)):
            break
        u = max(min(u + step, highest), lowest)
        gradient, curvature = _derivatives(loss, u, scale)
        step = (goal - u - stiffness * gradient) / (1 + stiffness * curvature)
    return u, gradient, curvature, step


@inlined
def _add(totals: Array, which: int, amount: Floats, lanes: Lanes) -> None:
    store(totals, which, 0, load(totals, which, 0, lanes) + widen(per_output(amount, lanes)))


@inlined
def visit(
    run: Pass, state: Array, common: Array, totals: Array, row: int, found: Reading, lanes: Lanes
) -> tuple[bool, Floats, Floats, float]:
    """Add a row to the totals and, if the pass is to solve, give it new duals.

    Returns whether they changed, the changes in ``y * beta`` and in ``pi``, and the row's gap.
    """
    loss, score, v = run.loss, found.score, found.variance
    first = N_STATES * np.int64(row)
    target = filled(load(state, first + TARGET, 0, lanes), v)
    old_a = filled(load(state, first + SHORTFALL, 0, lanes), v)
    old_beta = filled(load(state, first + BETA, 0, lanes), v)
    old_pi = filled(load(state, first + PI, 0, lanes), v)
    intercept = filled(load(common, INTERCEPT, 0, lanes), v)
    sign = filled(1, v) if loss == QUADRATIC else target
    margin = target if loss == QUADRATIC else filled(1 if loss == SQUARED_HINGE else 0, v)
    a, scale, weight = margin - sign * (score + intercept), _scale(loss, v), found.weight
    gradient, curvature = _derivatives(loss, a, scale)
    value, pi = _value_and_pi(loss, a, v, scale, gradient, curvature)

    # The row's part of the duality gap is the loss's Bregman divergence between its old and its
    # present shortfall, here by the trapezium rule. If it is the variance that has moved, the
    # change in beta stands for a distance; and pi's own error is bounded by Cauchy and Schwarz.
    beta_error, pi_error = abs(weight * gradient - old_beta), weight * pi - old_pi
    steepest = max(max(old_beta, weight * gradient), weight)
    gap = beta_error * max(abs(a - old_a), beta_error / steepest)
    gap += pi_error * pi_error * v / max(max(weight * pi, old_pi), TINY * weight)
    gap = 0.5 * (gap + found.staleness)
    # Summed over the rows, these are w'Dw and the penalty's part of it, since D w = z.
    norm = sign * old_beta * score if run.on_moments else found.norm
    penalty = norm - old_pi * v if run.on_moments else found.penalty
    _add(totals, LOSS, weight * value, lanes)
    _add(totals, PENALTY, penalty, lanes)
    _add(totals, NORM, norm, lanes)
    _add(totals, GAP, gap, lanes)
    _add(totals, CURVATURE, weight * curvature, lanes)
    _add(totals, LEVERAGE, weight * curvature * found.leverage, lanes)
    share = add_up(per_output(gap, lanes) * load(common, GAP_SCALE, 0, lanes))
    if not run.solve or share < run.negligible:
        return False, v, v, share

    intercept_step = filled(load(common, INTERCEPT_STEP, 0, lanes), v)
    leverage = (found.leverage + intercept_step) * (1 / OVER_RELAXATION)
    goal, stiffness = a + found.drift + leverage * old_beta, leverage * weight
    u, gradient, curvature, step = _solve(loss, goal, stiffness, scale, a, gradient, curvature)
    pi = weight * _value_and_pi(loss, u, v, scale, gradient, curvature)[1]
    pi_step = run.pi_rate * (pi - old_pi)
    if run.on_moments:
        # A larger pi shrinks the row's weights. Unless beta makes up for it, counts oscillate.
        step += sign * found.shrinkage * pi_step / (1 + stiffness * curvature)
    beta = weight * (gradient + curvature * step)
    if loss != QUADRATIC:
        beta = max(beta, 0)
    z_step = sign * (beta - old_beta)
    store(state, first + SHORTFALL, 0, per_output(u + step, lanes))
    store(state, first + BETA, 0, per_output(beta, lanes))
    store(state, first + PI, 0, per_output(old_pi + pi_step, lanes))
    store(common, INTERCEPT, 0, per_output(intercept + intercept_step * z_step, lanes))
    store(common, IMBALANCE, 0, load(common, IMBALANCE, 0, lanes) + per_output(z_step, lanes))
    return True, z_step, pi_step, share
