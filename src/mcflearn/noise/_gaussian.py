import numpy as np
from numpy.typing import ArrayLike

from mcflearn._types import Array
from mcflearn.noise._base import Level, Noise


class Gaussian(Noise):
    """Normal noise of standard deviation sigma is added to every value, zeros included.

    Parameters
    ----------
    covariance : array-like of shape (n_columns, n_columns), optional
        Makes the noise correlated: ``sigma * N(0, covariance)`` is added to the columns that the
        noise covers.
    """

    linear = True

    def __init__(self, covariance: ArrayLike | None = None) -> None:
        self.covariance = covariance

    def variance(self, x: Array, level: Level) -> Array:
        return np.zeros_like(x) + level**2

    def cgf(self, t: Array, x: Array, level: Level) -> tuple[Array, Array, Array]:
        variance = self.variance(t, level)
        return t * (x + variance * t / 2), x + variance * t, variance

    def sample(self, x: Array, level: Level, rng: np.random.Generator) -> Array:
        return x + level * rng.standard_normal(x.shape)

    def checked_covariance(self, n_columns: int) -> Array:
        matrix = np.asarray(self.covariance, dtype=np.float64)
        if matrix.shape != (n_columns, n_columns):
            raise ValueError(
                f"covariance has shape {matrix.shape}, but the noise covers {n_columns} columns, "
                f"so it must have shape {(n_columns, n_columns)}."
            )
        slack = 1e-6 * np.abs(matrix).max(initial=0)
        if not np.isfinite(slack) or np.abs(matrix - matrix.T).max(initial=0) > slack:
            raise ValueError("covariance must be finite and symmetric.")
        if (lowest := np.linalg.eigvalsh(matrix).min(initial=0)) < -slack:
            raise ValueError(
                f"covariance has the eigenvalue {lowest:.3g}; it must be positive semi-definite."
            )
        return (matrix + matrix.T) / 2

    def __repr__(self) -> str:
        if self.covariance is None:
            return super().__repr__()
        return f"Gaussian(covariance=<array of shape {np.shape(self.covariance)}>)"
