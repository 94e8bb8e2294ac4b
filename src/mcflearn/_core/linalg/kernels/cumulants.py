"""``K(t; x) = log E[exp(t * corrupted x)]`` for the built-in noises on counts, in float32."""

from typing import NamedTuple

import numpy as np

from mcflearn._core.linalg.kernels.arithmetic import exp, filled, log
from mcflearn._core.linalg.kernels.compiling import inlined, kernel
from mcflearn._core.linalg.kernels.lanes import Floats
from mcflearn._core.linalg.kernels.row_steps import LARGEST_EXPONENT
from mcflearn._core.linalg.kernels.runs import RUN, load_run, store_run
from mcflearn._types import Array

# How K depends on the value x, for a step size s: log(q + (1 - q) exp(t s x)), or x times
# log(q + (1 - q) exp(t s)), or x (exp(t s) - 1) / s.
DROPPED_WHOLE, DROPPED_BY_UNIT, REDRAWN = range(3)
# Keeps the secant (K'(t) - K'(0)) / t clear of 0 / 0.
SECANT_GUARD = 1e-3
# From this exponent on, a dropping noise's K is a straight line to within rounding.
STRAIGHT_FROM = 60.0


class Cumulants(NamedTuple):
    family: int
    q: np.float32
    size: np.float32  # s
    secant_weight: np.float32  # 1 or 0; see ``parabola``


@inlined
def parabola(noise: Cumulants, t: Floats, x: Floats) -> tuple[Floats, Floats, Floats]:
    """K, K' and the larger of K'' and the weighted secant of K' from t = 0.

    K'' fades in the tails, where a step that relied on it would overshoot.
    """
    step, count = filled(noise.size, x), x
    if noise.family == DROPPED_WHOLE:
        step, count = step * x, filled(1, x)
    exponent = step * t
    capped = min(exponent, LARGEST_EXPONENT if noise.family == REDRAWN else STRAIGHT_FROM)
    growth = exp(max(capped, -LARGEST_EXPONENT))
    per_distance = noise.secant_weight / (abs(exponent) + SECANT_GUARD)
    if noise.family == REDRAWN:
        curvature = max(growth, abs(growth - 1) * per_distance)
        return x * (growth - 1) * (1 / noise.size), x * growth, step * x * curvature
    keep = np.float32(1) - noise.q
    mixture = noise.q + keep * growth
    inverse = 1 / mixture
    kept = keep * growth * inverse
    curvature = max(kept * (noise.q * inverse), abs(kept - keep) * per_distance)
    value = log(mixture) + (exponent - capped)
    return count * value, count * step * kept, count * step * step * curvature


@kernel
def evaluate(
    noise: Cumulants, t: Array, x: Array, value: Array, first: Array, second: Array
) -> None:
    """``parabola`` for flat arrays of at least ``RUN`` values. NumPy would take fourteen passes."""
    for start in range(0, len(t), RUN):
        at = min(start, len(t) - RUN)
        results = parabola(noise, load_run(t, at), load_run(x, at))
        store_run(value, at, results[0])
        store_run(first, at, results[1])
        store_run(second, at, results[2])
