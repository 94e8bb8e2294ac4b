import numpy as np

from mcflearn._types import Array
from mcflearn.noise._base import Level, Noise


class Poisson(Noise):
    """A count is drawn again, as ``s * Poisson(x / s)``. Level 1 is the plain Poisson draw."""

    non_negative = True
    linear = True

    def variance(self, x: Array, level: Level) -> Array:
        return level * x

    def cgf(self, t: Array, x: Array, level: Level) -> tuple[Array, Array, Array]:
        exponent = level * t
        slope = x * np.exp(exponent)
        return x / level * np.expm1(exponent), slope, level * slope

    def sample(self, x: Array, level: Level, rng: np.random.Generator) -> Array:
        return level * rng.poisson(x / level)
