"""Dual coordinate descent: visit the rows in random order, and settle each one's dual variables.

At the optimum the weights are ``z / D``, where each row adds to z in proportion to its loss's
slope, and to D, the penalty, in proportion to the noise that it feels. ``objectives/duals.py``
keeps those sums. This file decides the order of the rows, and when to stop.

Convergence under noise is observed, not proved. So a fit ends only once a pass that changes
nothing has measured a small duality gap, and one that is too slow is left for another solver.
"""

from collections.abc import Callable

import numpy as np

from mcflearn._core.linalg.kernels.sweeps import shuffle
from mcflearn._core.objectives.duals import Dual, Totals
from mcflearn._core.solvers.newton import LEFT_OF_GAIN, NO_GAIN, least_squares_gap
from mcflearn._types import Array

# A pass costs about one Hessian product, and Newton's method seldom needs more than this many.
MAX_PASSES = 40
# The rate of convergence is judged over so many passes, since a single one can be unlucky.
RATE_PASSES = 4
# The fastest that the gap was seen to fall in one pass, on text.
BEST_RATE = 0.15
# A gap below this share of the objective is lost in float32's rounding.
RESOLUTION = 1e-6
# Rows are left alone while their gaps could add up to no more than this share of what is allowed.
NEGLIGIBLE_SHARE = 0.1


def descend(
    dual: Dual, tol: float, max_passes: int = MAX_PASSES, between: Callable[[], None] = lambda: None
) -> tuple[bool, int]:
    """Return whether every output reached the relative gap ``tol``, and the number of passes.

    The order of the rows is the same in every call. ``between`` is called before each pass.
    """
    in_turn = np.arange(dual.n_rows, dtype=np.uint32)
    order, history = in_turn.copy(), [np.inf]
    for n_passes in range(1, max_passes + 1):
        between()
        shuffle(order, n_passes)
        totals = dual.sweep(order, solve=True)
        allowed = _allowed_gap(dual, totals, tol)
        # This gap was summed as the pass went, so it is about one pass out of date.
        excess = float(np.max(totals.gap / allowed))
        if not np.isfinite(excess):
            break
        if excess * min(max(excess / history[-1], BEST_RATE), 1) <= 1:
            totals = dual.sweep(in_turn, solve=False)
            if (totals.gap <= _allowed_gap(dual, totals, tol)).all():
                return True, n_passes
        history.append(excess)
        if n_passes >= 2 * RATE_PASSES:
            rate = (excess / history[-1 - RATE_PASSES]) ** (1 / RATE_PASSES)
            if excess * min(rate, 1) ** (max_passes - n_passes) > 1:
                break
        dual.prepare_pass(totals, NEGLIGIBLE_SHARE * allowed / dual.n_rows)
    return False, n_passes


def _allowed_gap(dual: Dual, totals: Totals, tol: float) -> Array:
    """As in Newton's method, the gap must also be small beside what the weights have gained."""
    gained = np.abs(dual.constant_objective - totals.objective)
    allowed = np.minimum(tol * totals.objective, LEFT_OF_GAIN * gained)
    if dual.loss.is_quadratic:
        allowed = np.minimum(allowed, least_squares_gap(totals.norm, tol))
    return np.maximum(allowed, RESOLUTION * totals.objective + NO_GAIN * dual.total_weight)
