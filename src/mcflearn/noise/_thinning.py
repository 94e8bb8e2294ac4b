import numpy as np

from mcflearn._types import Array
from mcflearn.noise._base import DroppingNoise, Level


class Thinning(DroppingNoise):
    """Each of the ``x`` occurrences is dropped with probability q, and the rest scaled up.

    The formulas carry over to fractions, but no such distribution exists for them: ``sample``
    keeps or drops a fractional part as one piece.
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
        fraction, whole = np.modf(x)
        kept = rng.binomial(whole.astype(np.int64), 1 - level)
        return (kept + fraction * (rng.random(x.shape) >= level)) / (1 - level)
