"""A small symmetric linear system, solved outright."""

import numpy as np
from scipy import linalg

from mcflearn._types import Array

# With a unit diagonal, a pivot or eigenvalue below this is rounding error.
SINGULAR = 1e-13


def solve_symmetric(matrix: Array, right: Array) -> Array:
    """Solve a positive semi-definite system. Duplicated columns share their weight equally."""
    diagonal = np.diag(matrix)
    scale = np.where(diagonal > 0, diagonal, 1)[:, None] ** -0.5
    matrix, right = matrix * scale * scale.T, right * scale
    factor, failed = linalg.lapack.dpotrf(matrix, lower=True)
    if not failed and np.diag(factor).min() ** 2 > SINGULAR * len(matrix):
        return scale * linalg.lapack.dpotrs(factor, right, lower=True)[0]
    return scale * (linalg.pinvh(matrix, rtol=SINGULAR) @ right)
