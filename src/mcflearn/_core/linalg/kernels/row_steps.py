"""One row's step of dual coordinate descent, in float32 panels.

Each loss is written as ``l(a, v)``. ``a`` is the row's *shortfall*: ``1 - y mean`` for the squared
hinge, ``y - mean`` for the quadratic loss, ``-y mean`` for the Gaussian form of the logistic loss,
and the exponent A for a loss on cumulants. ``v`` is the variance of the corrupted score. The row's
dual variables are ``beta = dl/da`` and ``pi = 2 dl/dv``, each times its weight.

The formulas are those of ``_core.losses``, and a test holds the two together.
"""

import math

from mcflearn._core.linalg.kernels.arithmetic import any_lane, exp, filled, log, sqrt, where
from mcflearn._core.linalg.kernels.compiling import inlined
from mcflearn._core.linalg.kernels.lanes import Floats

SQUARED_HINGE, LOGISTIC, QUADRATIC, EXPONENTIAL = range(4)

# So many standard deviations inside the margin, a row's duals are under 1e-6 and count as zero.
HINGE_REACH = 5.0
# Keeps exponentials, and their squares, clear of overflow and of slow subnormal numbers.
LARGEST_EXPONENT = 30.0
# Abramowitz and Stegun 26.2.17, for the normal distribution's tail to 8e-8.
TAIL_SCALE = 0.2316419
TAIL_1, TAIL_2, TAIL_3, TAIL_4, TAIL_5 = (
    0.319381530, -0.356563782, 1.781477937, -1.821255978, 1.330274429,
)  # fmt: skip
NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)
TINY = 1e-12
# A row's Newton search ends at a step this small beside the loss's own scale. The error is then
# about its square.
SMALL_STEP, MAX_ROW_STEPS = 0.25, 20


@inlined
def _derivatives(loss: int, a: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """The first two in ``a``. ``scale`` is the distance over which the curvature changes."""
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
    loss: int, a: Floats, v: Floats, scale: Floats, slope: Floats, curvature: Floats
) -> tuple[Floats, Floats]:
    if loss == EXPONENTIAL:
        return slope, filled(0, a)
    if loss == LOGISTIC:
        u = a / scale
        softplus = max(u, 0) - log(max(slope, 1 - slope))
        return scale * softplus, max(softplus - u * slope, 0) * (math.pi / 8) / scale
    return 0.5 * (a * slope + v * curvature), curvature


@inlined
def visit(
    loss: int,
    a: Floats,
    v: Floats,
    leverage: Floats,
    drift: Floats,
    weight: Floats,
    old: tuple[Floats, Floats, Floats],
    solve: bool,
) -> tuple[Floats, Floats, Floats, tuple[Floats, Floats, Floats]]:
    """Return the row's weighted loss and curvature, its part of the duality gap, and its new state.

    A state is a shortfall, and the ``beta`` and ``pi`` that belong to it. The new shortfall solves
    ``u = a + drift - leverage * (beta(u) - old beta)``. Without ``solve`` it is ``a``.
    """
    old_a, old_beta, old_pi = old
    if loss == SQUARED_HINGE:
        scale = sqrt(max(v, TINY))
    elif loss == LOGISTIC:
        scale = sqrt(1 + math.pi / 8 * v)
    else:
        scale = filled(1, v)
    slope, curvature = _derivatives(loss, a, scale)
    value, pi = _value_and_pi(loss, a, v, scale, slope, curvature)
    value, beta, pi, own = weight * value, weight * slope, weight * pi, weight * curvature
    # The Bregman divergence between the old and the present shortfall, by the trapezium rule.
    # The second argument of max takes over when it is the variance that has moved.
    change = abs(beta - old_beta)
    steepest = weight * (0.25 if loss == LOGISTIC else 1.0) if loss != EXPONENTIAL else beta
    gap = change * max(abs(a - old_a), change / max(max(steepest, old_beta), TINY))
    gap += (pi - old_pi) * (pi - old_pi) * v / max(max(pi, old_pi), TINY)
    if not solve:
        return value, own, 0.5 * gap, (a, beta, pi)

    # Newton's method converges where beta is all convex or all concave, so the logistic loss
    # keeps to the side of zero on which the root lies.
    goal, stiffness = a + drift + leverage * old_beta, leverage * weight
    lowest, highest = filled(-math.inf, a), filled(math.inf, a)
    if loss == LOGISTIC:
        is_negative = goal < 0.5 * stiffness
        lowest, highest = where(is_negative, lowest, 0), where(is_negative, 0, highest)
    u, step = a, a
    for _ in range(MAX_ROW_STEPS):
        step = (goal - u - stiffness * slope) / (1 + stiffness * curvature)
        if not any_lane(SMALL_STEP * scale < abs(step)):
            break
        if loss == EXPONENTIAL:
            step = min(step, 2)
        u, step = max(min(u + step, highest), lowest), filled(0, a)
        slope, curvature = _derivatives(loss, u, scale)
    new_pi = _value_and_pi(loss, u, v, scale, slope, curvature)[1]
    slope += curvature * step
    if loss != QUADRATIC:
        slope = max(slope, 0)
    return value, own, 0.5 * gap, (u + step, weight * slope, weight * new_pi)
