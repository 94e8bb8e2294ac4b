import numpy as np

from mcflearn._types import Array
from mcflearn.noise._base import DroppingNoise, Level
from mcflearn.noise._deletion import Deletion


class Blankout(DroppingNoise):
    """A value becomes 0 with probability q, and otherwise ``x / (1 - q)``: dropout."""

    def variance(self, x: Array, level: Level) -> Array:
        return level / (1 - level) * np.square(x)

    def cgf(self, t: Array, x: Array, level: Level) -> tuple[Array, Array, Array]:
        return Deletion().cgf(t, x / (1 - level), level)

    def sample(self, x: Array, level: Level, rng: np.random.Generator) -> Array:
        return Deletion().sample(x / (1 - level), level, rng)


class CenteredBlankout(Blankout):
    """Blankout towards the column's mean rather than towards 0.

    This is the noise for values that will be known to be absent, and for columns whose zero means
    nothing.
    """

    centered = True
