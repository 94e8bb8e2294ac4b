import numpy as np

from mcflearn._types import Array
from mcflearn.noise._base import DroppingNoise, Level
from mcflearn.noise._subsampling import Subsampling


class Thinning(DroppingNoise):
    """Subsampling, with the occurrences that remain scaled up by ``1 / (1 - q)``.

    It regularises a model for counts at the training rows' own depth.
    """

    non_negative = True
    linear = True

    def variance(self, x: Array, level: Level) -> Array:
        return level / (1 - level) * x

    def cgf(self, t: Array, x: Array, level: Level) -> tuple[Array, Array, Array]:
        keep = 1 - level
        value, slope, curvature = self.coin_cgf(t / keep, level)
        return x * value, x / keep * slope, x / keep**2 * curvature

    def sample(self, x: Array, level: Level, rng: np.random.Generator) -> Array:
        return Subsampling().sample(x, level, rng) / (1 - level)
