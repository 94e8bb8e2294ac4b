import numpy as np

from mcflearn._types import Array
from mcflearn.noise._base import Level, Noise


class Laplace(Noise):
    """Laplace noise of scale l is added to every value, zeros included."""

    linear = True

    def variance(self, x: Array, level: Level) -> Array:
        return np.zeros_like(x) + 2 * level**2

    def cgf(self, t: Array, x: Array, level: Level) -> tuple[Array, Array, Array]:
        # The expectation exists for |t| < 1 / l only; at the edge and beyond, K is infinite.
        used = np.minimum((level * t) ** 2, 1)
        with np.errstate(divide="ignore"):
            steepness = 2 * level**2 / (1 - used)
            return t * x - np.log1p(-used), x + steepness * t, steepness * (1 + used) / (1 - used)

    def sample(self, x: Array, level: Level, rng: np.random.Generator) -> Array:
        return x + level * rng.laplace(size=x.shape)
