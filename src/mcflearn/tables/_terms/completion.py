"""Completes rows with gaps, so that curves and pairs can be averaged over what was not seen."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from mcflearn._core.density.mixture import Density
from mcflearn._types import Array
from mcflearn._utils.schema import Part, Schema, floats, integer, require, tuple_of

if TYPE_CHECKING:
    from mcflearn._core.density.selection import Effort

# The normal scores at which a column's quantiles are kept.
_SCORES = np.linspace(-3, 3, 101)
# A column is far from normal past this skewness, or if one value has this share of its rows.
# Milder columns stay as they are, since ranks would blur exact linear relations between them.
_MOST_SKEW, _MOST_TIES = 1.5, 0.2


@dataclass(frozen=True, eq=False)
class Completer(Part):
    """A density of the amounts, in which skewed ones are replaced by their ranks' normal scores.

    Without that, an amount that is mostly 0 would be drawn where training had no rows.
    """

    density: Density
    bounds: Array  # (2, n_amounts) beyond which a value says no more about the others
    ranked: tuple[int, ...]
    quantiles: Array  # (len(ranked), len(_SCORES))
    # Amounts that stay empty where the variable in ``markers`` is 1, since such rows are unlike
    # those that have them.
    apart: tuple[int, ...] = ()
    markers: tuple[int, ...] = ()

    schema = Schema(
        density=Density,
        bounds=floats(2),
        ranked=tuple_of(integer),
        quantiles=floats(2),
        apart=tuple_of(integer),
        markers=tuple_of(integer),
    )

    def check(self) -> None:
        require(self.bounds.shape == (2, self.density.means.shape[1]), "density")
        require(len(self.markers) == len(self.apart), "density")
        require(self.quantiles.shape == (len(self.ranked), len(_SCORES)), "density")
        require(all(0 <= column < self.n_amounts for column in self.ranked + self.apart), "density")

    @classmethod
    def fit(cls, amounts: Array, weight: Array, effort: "Effort", classes: Array | None) -> Self:
        """Learn from (n_rows, n_amounts) values with NaN."""
        from mcflearn._core.density.fitting import fit_density

        bounds, quantiles = np.zeros((2, amounts.shape[1])), {}
        shares = [math.erfc(-score / math.sqrt(2)) / 2 for score in _SCORES]
        for index, column in enumerate(amounts.T):
            if len(values := column[~np.isnan(column)]) and (span := np.ptp(values)):
                bounds[:, index] = values.min() - span, values.max() + span
                centred = (values - values.mean()) / span
                skew = abs(np.mean(centred**3)) / np.mean(centred**2) ** 1.5
                ties = np.unique(values, return_counts=True)[1].max() / len(values)
                if skew > _MOST_SKEW or ties > _MOST_TIES:
                    quantiles[index] = np.quantile(values, shares, method="nearest")
        ranked, table = tuple(quantiles), np.reshape([*quantiles.values()], (-1, len(_SCORES)))
        scores = _normalized(amounts, bounds, ranked, table)
        return cls(fit_density(scores, weight, effort, classes), bounds, ranked, table)

    @property
    def n_amounts(self) -> int:
        return self.bounds.shape[1]

    def completions(self, values: Array, count: int) -> Array:
        """(n_rows, count, n_variables) equally likely copies of rows, with their amounts filled.

        ``count`` is even, and at most the density's number of draws. The copies come in opposite
        pairs, which the components share in proportion to their probability.
        """
        amounts = values[:, : self.n_amounts]
        scores = _normalized(amounts, self.bounds, self.ranked, self.quantiles)
        drawn = np.zeros((len(values), count, self.n_amounts))
        taken, places = np.zeros(len(values)), np.tile((np.arange(0, count, 2) + 1) / count, 2)
        for rows, shares, draws in self.density.draws(scores):
            first = np.arange(count // 2)
            draws = draws[:, np.r_[first, first + draws.shape[1] // 2]]
            drawn[rows] = np.where((places >= taken[rows, None])[:, :, None], draws, drawn[rows])
            taken[rows] += shares
        absent = np.isnan(amounts)
        absent[:, self.apart] &= values[:, self.markers] != 1
        for column, quantiles in zip(self.ranked, self.quantiles, strict=True):
            if (rows := np.flatnonzero(absent[:, column])).size:
                drawn[rows, :, column] = np.interp(drawn[rows, :, column], _SCORES, quantiles)
        copies = np.repeat(values[:, None], count, axis=1)
        np.copyto(copies[:, :, : self.n_amounts], drawn, where=absent[:, None])
        return copies


def _normalized(amounts: Array, bounds: Array, ranked: tuple[int, ...], quantiles: Array) -> Array:
    scores, weights = amounts.clip(*bounds), np.exp(-(_SCORES**2) / 2)
    for column, values in zip(ranked, quantiles, strict=True):
        # A repeated value spans a range of scores, and gets their mean under the normal density.
        distinct, runs = np.unique(values, return_inverse=True)
        means = np.bincount(runs, weights * _SCORES) / np.bincount(runs, weights)
        known = ~np.isnan(scores[:, column])
        scores[known, column] = np.interp(scores[known, column], distinct, means)
    return scores
