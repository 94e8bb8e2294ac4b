"""Dual coordinate descent: visit the rows in random order, and settle each one's dual variables.

At the optimum the weights are ``z / D``, where each row adds to z in proportion to its loss's
slope, and to D, the penalty, in proportion to the noise that it feels. ``_core.duals``
keeps those sums. This file decides the order of the rows, and when to stop.

Convergence under noise is observed, not proved. So a fit ends only once a pass that changes
nothing has measured a small duality gap, and one that is too slow is left for another solver.
"""

from collections.abc import Callable

import numpy as np

from mcflearn._core.duals.base import Dual, Totals
from mcflearn._core.linalg.kernels.sweeps import shuffle
from mcflearn._core.solvers.newton import LEFT_OF_GAIN, NO_GAIN, least_squares_gap
from mcflearn._types import Array

# On text, a fit by Newton's method takes as long as 40 to 150 passes, and more where passes
# converge slowly. So many passes count as one of ``max_iter``'s steps.
MAX_PASSES, PASSES_PER_STEP = 200, 10
# The rate of convergence is not judged before this pass: on long rows, the first ones gain little.
TRIAL_PASSES = 16
# The fastest that the gap was seen to fall in one pass, on text.
BEST_RATE = 0.12
# From this tol on, no check follows a third or later pass whose own estimate leaves half to spare.
ROUGH_TOL = 0.05
# A gap below this share of the objective is lost in float32's rounding.
RESOLUTION = 1e-6
# Rows are left alone while their gaps could add up to no more than this share of what is allowed.
NEGLIGIBLE_SHARE = 0.1
# Rows whose gap was under this share of the mean are not even read, except in every fourth pass.
SHRINKING_SHARE, FULL_PASS_EVERY = 1e-3, 4
# A fit that is still going after so many passes may be oscillating, so pi then moves less far.
PI_RATES = {4: 0.7, 24: 0.5}
# See _allowed_gap. From trials against exact fits, with penalties down to 1e-4 and uneven weights.
NOISELESS_RATIO, TRUSTED_NOISE_RATIO, LARGEST_NOISE_MARGIN = 1.01, 1.5, 10
TRUSTED_PASSES, LARGEST_SLOW_MARGIN = 6, 100


def descend(
    dual: Dual, tol: float, max_passes: int = MAX_PASSES, between: Callable[[], None] = lambda: None
) -> tuple[bool, int]:
    """Return whether every output reached the relative gap ``tol``, and the number of passes.

    The order of the rows is the same in every call. ``between`` is called before each pass.
    """
    dual.prepare_first_pass()
    every_row = np.arange(dual.n_rows, dtype=np.uint32)
    order, gaps, pi_rate, last_full = every_row.copy(), [np.full(1, np.inf)], 1.0, 0
    for n_passes in range(1, max_passes + 1):
        between()
        shuffle(order, n_passes)
        found = dual.sweep(order, True, pi_rate, NEGLIGIBLE_SHARE / dual.n_rows * (n_passes > 1))
        if not np.isfinite(found.objective + found.gap).all():
            break
        if len(order) == dual.n_rows:
            totals, last_full = found, n_passes
            allowed = _allowed_gap(dual, totals, tol, n_passes)
        # This gap was summed as the pass went, so it is about one pass out of date.
        expected = found.gap * np.clip(found.gap / gaps[-1], BEST_RATE, 1)
        if (expected <= allowed).all():
            if tol >= ROUGH_TOL and last_full == n_passes > 2 and (2 * expected <= allowed).all():
                return True, n_passes
            totals, last_full = dual.sweep(every_row, solve=False), n_passes
            allowed = _allowed_gap(dual, totals, tol, n_passes)
            if (totals.gap <= allowed).all() and dual.diagonal().min() > 0:
                return True, n_passes
            found = totals
        gaps.append(np.maximum(found.gap, RESOLUTION * allowed))
        if n_passes >= min(TRIAL_PASSES, max_passes // 5) and _is_too_slow(
            gaps, allowed, max_passes
        ):
            break

        pi_rate = PI_RATES.get(n_passes, pi_rate)
        order = every_row.copy()
        if n_passes > 1 and n_passes - last_full < FULL_PASS_EVERY - 1:
            active = every_row[dual.row_gaps >= SHRINKING_SHARE * dual.row_gaps.mean()]
            order = active if len(active) < 0.8 * dual.n_rows else order
        dual.prepare_pass(totals, allowed)
    return False, n_passes


def _allowed_gap(dual: Dual, totals: Totals, tol: float, n_passes: int) -> Array:
    """As in Newton's method, the gap must also be small beside what the weights have gained.

    The measured gap takes all of D for curvature. That is so of the penalty's part, but scaling a
    row's weights together changes its noise less than D implies. So the gap is trusted less where
    the noise's part of D dwarfs the penalty's, and where slow progress points to such a direction.
    """
    objective = np.abs(totals.objective)
    allowed = np.minimum(
        tol * objective, max(tol, LEFT_OF_GAIN) * np.abs(dual.constant_objective - objective)
    )
    if dual.loss.is_quadratic:
        allowed = np.minimum(allowed, least_squares_gap(totals.norm, tol))
    else:
        ratio = np.abs(totals.norm) / (np.abs(totals.penalty) + NO_GAIN * dual.total_weight)
        for_noise = np.minimum(np.sqrt(ratio / TRUSTED_NOISE_RATIO), LARGEST_NOISE_MARGIN)
        for_slowness = min((n_passes / TRUSTED_PASSES) ** 2, LARGEST_SLOW_MARGIN)
        allowed /= np.where(ratio > NOISELESS_RATIO, np.maximum(for_noise, for_slowness), 1).clip(1)
    return np.maximum(allowed, RESOLUTION * objective + NO_GAIN * dual.total_weight)


def _is_too_slow(gaps: list[Array], allowed: Array, max_passes: int) -> bool:
    """Whether the rate of the later half of the passes would miss the goal."""
    n_passes = len(gaps) - 1
    span = n_passes // 2
    now, before = (np.min(gaps[end - 2 : end + 1], axis=0) for end in (n_passes, n_passes - span))
    rate = np.minimum(now / before, 1) ** (1 / span)
    return bool((now * rate ** (max_passes - n_passes) > allowed).any())
