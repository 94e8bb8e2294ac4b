"""Noises laid over the columns of one data set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mcflearn._types import Array
from mcflearn.noise import NOISES
from mcflearn.noise._base import Level, Noise
from mcflearn.noise._gaussian import Gaussian
from mcflearn.noise._laplace import Laplace

CLEAN = -1


@dataclass(frozen=True, eq=False)
class Corruption:
    """Which noise each column gets, and at what level.

    The methods mirror those of a noise. ``columns`` says which column each entry along the first
    axis of ``x`` lies in. The intercept may ride along as one column past the last; what comes
    back for it means nothing.
    """

    noises: tuple[Noise, ...]
    owner: Array  # (n_columns,) positions in ``noises``, or CLEAN
    level: Array  # (n_columns,)
    means: Array  # (n_columns,) what centred noises act about
    covariances: tuple[tuple[Array, Array], ...] = ()  # (columns, matrix) of correlated noise

    @classmethod
    def of(cls, groups: Sequence[tuple[Noise, Level, Any]], means: Array) -> "Corruption":
        """From checked (noise, level, columns) groups that do not overlap."""
        owner, levels = np.full(len(means), CLEAN, np.int32), np.zeros(len(means))
        noises: list[Noise] = []
        covariances = []
        for noise, level, columns in groups:
            levels[columns] = level
            if isinstance(noise, Gaussian) and noise.covariance is not None:
                columns = np.arange(len(means))[columns]
                sigma = levels[columns]
                matrix = noise.checked_covariance(len(columns)) * np.outer(sigma, sigma)
                covariances += [(columns, matrix)] if matrix.any() else []
            elif levels[columns].any():
                owner[columns] = np.where(np.asarray(level) > 0, len(noises), CLEAN)
                noises.append(noise)
        return cls(tuple(noises), owner, levels, means, tuple(covariances))

    def take(self, columns: Array) -> "Corruption":
        """The same for some of the columns. Not for correlated noise."""
        return replace(
            self, owner=self.owner[columns], level=self.level[columns], means=self.means[columns]
        )

    @property
    def is_clean(self) -> bool:
        return not self.noises and not self.covariances

    @property
    def is_biased(self) -> bool:
        return any(type(noise).mean is not Noise.mean for noise in self.noises)

    @property
    def is_additive(self) -> bool:
        """Whether the noise is the same whatever the value."""
        return all(type(noise) in (Gaussian, Laplace) for noise in self.noises)

    @property
    def has_quadratic_variance(self) -> bool:
        """True of the built-in noises, and not known of others."""
        return all(type(noise) in NOISES.values() for noise in self.noises)

    @cached_property
    def linear(self) -> Array:
        """Whether each column's K is a straight line in x."""
        return np.array([noise.linear for noise in self.noises] + [True]).take(self.owner)

    @cached_property
    def at_zero(self) -> tuple[Array, Array] | None:
        """Each column's mean and variance at x = 0, or None where zeros stay zeros."""
        alike = self.uniform_level is not None and not self.noises[0].centered
        columns = np.arange(1 if alike else len(self.level))
        x = np.zeros(len(columns))
        mean, variance = self.mean(x, columns), self.variance(x, columns)
        if not mean.any() and not variance.any():
            return None
        return np.resize(mean, len(self.level)), np.resize(variance, len(self.level))

    @cached_property
    def noisy_zeros(self) -> Array:
        """The columns in which a zero does not stay zero. Correlated noise needs them all."""
        if self.covariances:
            return np.arange(len(self.level))
        return np.flatnonzero([] if self.at_zero is None else np.any(self.at_zero, axis=0))

    def mean(self, x: Array, columns: Array) -> Array:
        if not self.is_biased:
            return x
        out = x.copy()
        for noise, where, values, level, centre in self._parts(x, columns):
            out[where] = noise.mean(values, level) + centre
        return out

    def variance(self, x: Array, columns: Array) -> Array:
        out = np.zeros_like(x)
        for noise, where, values, level, _ in self._parts(x, columns):
            out[where] = noise.variance(values, level)
        return out

    def mean_variance(self, mean: Array, variance: Array, columns: Array) -> Array:
        """``variance`` averaged over columns with these moments; exact if it is quadratic in x."""
        deviation = np.sqrt(variance)
        above, below = (self.variance(x, columns) for x in (mean + deviation, mean - deviation))
        return (above + below) / 2

    def sample(self, x: Array, columns: Array, rng: np.random.Generator) -> Array:
        out = x.copy()
        for noise, where, values, level, centre in self._parts(x, columns):
            out[where] = noise.sample(values, level, rng) + centre
        return out

    def cgf(self, t: Array, x: Array, columns: Array) -> list[Array]:
        """For t of shape (n_entries, width) and x of shape (n_entries, 1). Results are new."""
        if self.uniform_level is None:
            results = [t * x, np.broadcast_to(x, t.shape).copy(), np.zeros_like(t)]
        for noise, where, values, level, centre in self._parts(x, columns):
            value, slope, curvature = noise.cgf(t[where], values, level)
            if noise.centered:
                value, slope = value + t[where] * centre, slope + centre
            if self.uniform_level is not None:
                return _separate((value, slope, curvature), t)
            for result, part in zip(results, (value, slope, curvature), strict=True):
                result[where] = part
        return results

    def covariance_times(self, table: Array) -> Array:
        out = np.zeros_like(table)
        for columns, matrix in self.covariances:
            out[columns] = matrix @ table[columns]
        return out

    @cached_property
    def covariance_diagonal(self) -> Array:
        out = np.zeros(len(self.level))
        for columns, matrix in self.covariances:
            out[columns] = np.diag(matrix)
        return out

    @cached_property
    def uniform_level(self) -> float | None:
        """The level, if one noise at one level covers everything. That case needs no look-ups."""
        same = len(self.noises) == 1 and not self.owner.any() and np.ptp(self.level) == 0
        return float(self.level[0]) if same else None

    def _parts(self, x: Array, columns: Array) -> Iterator[tuple[Noise, Any, Array, Level, Any]]:
        """Yield each noise with its entries, their centred values, levels and centres."""
        shape = (-1,) + (1,) * (x.ndim - 1)
        owners = self.owner.take(columns, mode="clip") if self.uniform_level is None else None
        for index, noise in enumerate(self.noises):
            where: Any = slice(None) if owners is None else np.flatnonzero(owners == index)
            level: Level = self.uniform_level
            if level is None:
                level = self.level.take(columns[where], mode="clip").astype(x.dtype).reshape(shape)
            if noise.centered:
                centre = self.means.take(columns[where], mode="clip").astype(x.dtype).reshape(shape)
                yield noise, where, x[where] - centre, level, centre
            else:
                yield noise, where, x[where], level, 0


def _separate(results: Sequence[Any], like: Array) -> list[Array]:
    """A noise's results as arrays like ``like``, each safe to write to."""
    arrays: list[Array] = []
    for result in map(np.asarray, results):
        fits = result.shape == like.shape and result.dtype == like.dtype and result.flags.carray
        if not fits or result.base is not None or any(result is other for other in arrays):
            result = np.array(np.broadcast_to(result, like.shape), dtype=like.dtype, order="C")
        arrays.append(result)
    return arrays
