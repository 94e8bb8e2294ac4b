import numpy as np

from mcflearn._types import Array
from mcflearn.noise._base import DroppingNoise, Level


class Deletion(DroppingNoise):
    """A value becomes 0 with probability q, and is otherwise left as it is.

    This is the noise for features that will be zeroed without notice at prediction time.
    """

    def mean(self, x: Array, level: Level) -> Array:
        return (1 - level) * x

    def variance(self, x: Array, level: Level) -> Array:
        return level * (1 - level) * np.square(x)

    def cgf(self, t: Array, x: Array, level: Level) -> tuple[Array, Array, Array]:
        value, slope, curvature = self.coin_cgf(t * x, level)
        slope *= x
        curvature *= x * x
        return value, slope, curvature

    def sample(self, x: Array, level: Level, rng: np.random.Generator) -> Array:
        return np.where(rng.random(x.shape) < level, 0, x)
