"""Small symmetric linear systems, solved outright."""

import numpy as np
from scipy import linalg

from mcflearn._core.objectives.base import Point
from mcflearn._core.solvers.conjugate_gradient import Step
from mcflearn._types import Array

# With a unit diagonal, a pivot or eigenvalue below this is rounding error.
SINGULAR = 1e-13


def solve_symmetric(matrix: Array, right: Array) -> Array:
    """Solve a positive semi-definite system. Duplicated columns share their weight equally."""
    solution = _by_cholesky(matrix, right, SINGULAR)
    if solution is not None:
        return solution
    scale = _unit_diagonal_scale(matrix)
    return scale * (linalg.pinvh(matrix * scale * scale.T, rtol=SINGULAR) @ (right * scale))


def direct_step(point: Point) -> Step | None:
    """The exact Newton step, if the point offers its Hessian and that is far from singular."""
    if point.hessian is None:
        return None
    free = slice(None if point.spec.fit_intercept else -1)
    gradient, direction = point.gradient[free], point.spec.space.zeros()
    rounding = max(SINGULAR, float(np.finfo(direction.dtype).eps))
    solution = _by_cholesky(point.hessian()[free, free], -gradient, rounding)
    if solution is None:
        return None
    direction[free] = solution
    return Step(direction, -gradient[:, 0] @ solution / 2, np.zeros(1), 1)


def _by_cholesky(matrix: Array, right: Array, singular: float) -> Array | None:
    scale = _unit_diagonal_scale(matrix)
    factor, failed = linalg.lapack.dpotrf(matrix * scale * scale.T, lower=True)
    if failed or not np.diag(factor).min() ** 2 > singular * len(matrix):
        return None
    return scale * linalg.lapack.dpotrs(factor, right * scale, lower=True)[0]


def _unit_diagonal_scale(matrix: Array) -> Array:
    diagonal = np.diag(matrix)
    return np.where(diagonal > 0, diagonal, 1)[:, None] ** -0.5
