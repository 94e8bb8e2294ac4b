import numpy as np

from mcflearn._types import Array
from mcflearn.noise._base import DroppingNoise, Level


class Subsampling(DroppingNoise):
    """Each of the ``x`` occurrences is dropped with probability q, and the rest left as they are.

    This is the noise for counts at a lower depth: a shorter text, or shallower sequencing. The
    formulas carry over to fractions, but no such distribution exists for them: ``sample`` keeps or
    drops a fractional part as one piece.
    """

    non_negative = True
    linear = True

    def mean(self, x: Array, level: Level) -> Array:
        return (1 - level) * x

    def variance(self, x: Array, level: Level) -> Array:
        return level * (1 - level) * x

    def cgf(self, t: Array, x: Array, level: Level) -> tuple[Array, Array, Array]:
        value, slope, curvature = self.coin_cgf(t, level)
        return x * value, x * slope, x * curvature

    def sample(self, x: Array, level: Level, rng: np.random.Generator) -> Array:
        fraction, whole = np.modf(x)
        kept = rng.binomial(whole.astype(np.int64), 1 - level)
        return kept + fraction * (rng.random(x.shape) >= level)
