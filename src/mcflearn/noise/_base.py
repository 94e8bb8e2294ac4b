"""What a noise must be able to say about itself."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np

from mcflearn._types import Array

# One number, or an array that broadcasts against the values.
Level: TypeAlias = Any


class Noise(ABC):
    """A random change to one value, applied to every value independently.

    Every method works elementwise on arrays that broadcast against each other, and must leave them
    unchanged. Level 0 means no noise, and never reaches these methods. A noise may corrupt zeros;
    sparse input stays sparse all the same.

    Attributes
    ----------
    default_level : float
        The level that ``noise_level=None`` stands for.
    level_limit : float
        Levels lie in ``[0, level_limit)``.
    non_negative : bool
        Whether the noise is defined for ``x >= 0`` only.
    centered : bool
        Whether the noise acts on ``x - m``, with the column's mean ``m`` added back afterwards.
    linear : bool
        Whether ``cgf`` is a straight line in ``x``. Saying so makes fits faster.

    Examples
    --------
    Each value is multiplied by a normal variable with mean 1:

    >>> from mcflearn import MCFClassifier
    >>> from mcflearn.noise import Noise
    >>> class Gain(Noise):
    ...     def variance(self, x, level):
    ...         return (level * x) ** 2
    ...     def cgf(self, t, x, level):
    ...         v = self.variance(x, level)
    ...         return t * x + v * t**2 / 2, x + v * t, v
    ...     def sample(self, x, level, rng):
    ...         return x * rng.normal(1, level, x.shape)
    >>> MCFClassifier(noise=Gain()).fit([[1, 0], [0, 2]], ["a", "b"]).predict([[0, 1]]).tolist()
    ['b']
    """

    default_level: float = 1.0
    level_limit: float = np.inf
    non_negative: bool = False
    centered: bool = False
    linear: bool = False

    def mean(self, x: Array, level: Level) -> Array:
        """The mean of the corrupted value: ``x`` itself, unless the noise is biased."""
        return x

    @abstractmethod
    def variance(self, x: Array, level: Level) -> Array:
        """The variance of the corrupted value."""

    @abstractmethod
    def cgf(self, t: Array, x: Array, level: Level) -> tuple[Array, Array, Array]:
        """``K = log E[exp(t * corrupted x)]`` and its first two derivatives in ``t``.

        ``K`` is infinite wherever the expectation does not exist.
        """

    @abstractmethod
    def sample(self, x: Array, level: Level, rng: np.random.Generator) -> Array:
        """One corrupted copy of ``x``."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class DroppingNoise(Noise):
    """A noise whose level is the probability that something is dropped."""

    default_level = 0.5
    level_limit = 1.0

    @staticmethod
    def coin_cgf(t: Array, level: Level) -> tuple[Array, Array, Array]:
        """``cgf`` for a coin that shows 0 with probability ``level``, and otherwise 1."""
        # Beyond the cap K is a straight line to within rounding, and exp would overflow float32.
        capped = np.minimum(t, 60)
        kept = np.exp(capped)
        kept *= 1 - level
        total = kept + level
        value = np.log(total)
        value += np.subtract(t, capped, out=capped)
        kept /= total
        np.divide(level, total, out=total)
        total *= kept
        return value, kept, total
