"""One Newton step, by preconditioned conjugate gradients.

Each iteration lowers the quadratic model of the objective. The Hessian is at least the diagonal
that the noise and the penalty give it, so the residual also bounds how much further the model can
fall. That bound is what lets the solver stop at a stated gap.
"""

from dataclasses import dataclass

import numpy as np

from mcflearn._core.objectives.base import Point
from mcflearn._types import Array

# Shares of the data's part of the diagonal that count: for the features, and for the intercept.
# With few rows, the features' part comes from a few directions, which the search soon deals with.
# The rows with curvature lie away from the mean row, so features can undo much of an intercept.
WIDE_SHARES, TALL_SHARES = (0.03, 1.0), (0.3, 0.1)
# With no noise and no penalty nothing bounds the Hessian from below; this much is assumed.
BOUND_SHARES = 3e-6, 0.05
# For one step. In float32, rounding has usually spoiled the search by the lower number.
MAX_PRODUCTS, MAX_INEXACT_PRODUCTS = 500, 120
# A residual or a curvature within so many units of the last place is rounding error.
ROUNDING_ULPS = 10


@dataclass(frozen=True)
class Step:
    direction: Array
    decrease: Array  # of the model, for each problem
    remaining: Array  # a bound on any further decrease; infinite if it was not worth computing
    n_products: int


def newton_step(point: Point, allowed: Array, forcing: Array, active: Array) -> Step:
    """Iterate until each active problem is shown to be within ``allowed``, or has a good step.

    A step is good once its latest gain, times the number of iterations, is under ``forcing``
    times its whole gain (Nash's rule).
    """
    space = point.spec.space
    epsilon = space.epsilon
    inverse = point.inverse_diagonal(*TALL_SHARES if point.spec.is_tall else WIDE_SHARES)
    bounding = None
    step, direction, residual = space.zeros(), space.zeros(), np.negative(point.gradient)
    # Rounding leaves parts that no step could remove, and chasing those makes the search diverge.
    space.center(residual)
    norm = space.dot(residual, residual, inverse)
    smallest_norm = (ROUNDING_ULPS * epsilon) ** 2 * norm
    decrease, ratio, length_squared = np.zeros((3, len(norm)))
    good = np.zeros(len(norm), bool)
    running = active & (norm > 0)
    most = MAX_PRODUCTS if point.spec.exact_hessian else MAX_INEXACT_PRODUCTS
    for n_products in range(most + 1):
        remaining = np.full(len(norm), np.inf)
        if (norm <= 2 * allowed)[active].any():
            if bounding is None:
                bounding = point.inverse_diagonal(*BOUND_SHARES)
            remaining = space.dot(residual, residual, bounding) / 2
        is_worth_taking = (decrease > allowed / 2) & (good | (remaining <= allowed / 2))
        running &= ~is_worth_taking & (decrease + remaining > allowed) & (norm > smallest_norm)
        if not running.any() or n_products == most:
            break

        space.redirect(direction, residual, inverse, ratio)
        length_squared = norm + ratio**2 * length_squared
        product, curvature = point.hessian_product(direction)
        space.center(product)
        # Along a flat direction, take a long step and leave the rest to the line search.
        flat = ROUNDING_ULPS * epsilon * length_squared
        # Problems that have their step go on improving it for free while others need more.
        moving = active & (norm > smallest_norm) & (running | (curvature > flat))
        running &= curvature > flat
        length = np.where(moving, norm / np.fmax(curvature, flat), 0)
        gain = length * norm / 2
        decrease = decrease + gain
        good = (n_products + 1) * gain <= forcing * decrease
        previous, norm = norm, space.advance(step, residual, direction, product, inverse, length)
        ratio = np.where(moving, norm / previous, 0)
        smallest_norm = np.where(curvature > flat, smallest_norm, np.inf)
    return Step(step, decrease, remaining, n_products)
