"""The shapes that a variable's effect may take.

A shape is a table of functions at the variable's knots, with a total variance of 1. Independent
weights of one variance on those functions make a Gaussian process: cosines whose amplitudes fall
as 1/k give a random walk, and as 1/k^2 a smooth curve. The constants were compared on the
development tables of docs/tables.md, where nearby values moved the mean loss by under 1%.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from mcflearn._types import Array
from mcflearn.tables._terms.basis import interpolate, locate
from mcflearn.tables._terms.variables import Variable

# "levels" are a category's. "spikes" are effects of single values, such as a holiday's.
Shape: TypeAlias = Literal["line", "levels", "smooth", "rough", "spikes"]

MOST_KNOTS = 128
# The number of cosines, and the power of k by which their amplitudes fall.
SMOOTH, ROUGH, IN_PAIRS = (8, 2.0), (40, 1.0), (6, 1.25)
# A category with more levels gets sparse indicators, whose variance is judged by its commonest.
MOST_DENSE_LEVELS, LEVELS_JUDGED = 256, 128
LEVELS_IN_PAIRS = 12
# Products magnify far values, so in a pair a line stops at this share of the rows from each end.
PAIR_TAIL = 0.02


@dataclass(frozen=True, eq=False)
class Prior:
    """A variable's knots, its shapes, and where the training rows lie among the knots."""

    variable: int
    knots: Array
    shares: Array
    shapes: dict[Shape, Array]
    factors: Array  # for pairs; uncorrelated
    place: tuple[Array, Array]

    def at_rows(self, table: Array) -> Array:
        return interpolate(table, self.place)

    @cached_property
    def beyond_line(self) -> dict[Shape, Array]:
        """What the curved shapes add to the line, as uncorrelated functions."""
        line = self.shapes.get("line", self.factors[:, :0])
        return {
            shape: uncorrelated(table - line @ (line.T * self.shares @ table), self.shares, 1e-12)
            for shape, table in self.shapes.items()
            if shape in ("smooth", "rough")
        }

    @cached_property
    def hats(self) -> sparse.csr_array:
        """(n_knots, n_rows): how much each row counts at each knot."""
        return _hats(self.place, len(self.knots))


def prior_of(index: int, variable: Variable, values: Array, weight: Array) -> Prior | None:
    """None for a variable that does not vary."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 2 or not variable.has_terms:
        return None
    if variable.levels:
        knots, spacing = np.arange(float(len(variable.levels))), None
    else:
        knots, spacing = _knots(distinct, counts, variable)
    place = locate(knots, values)
    shares = _hats(place, len(knots)) @ weight
    shares /= shares.sum()
    if spacing is None:
        shapes, factors = _of_levels(shares)
        if variable.kind == "empty":  # left out unless the rows show that it matters
            shapes = {"spikes": shapes["levels"]}
    else:
        shapes, factors = _of_number(variable, knots, spacing, shares, len(distinct))
    shapes = {shape: _standardized(table, shares) for shape, table in shapes.items()}
    factors = uncorrelated(_standardized(factors, shares), shares, least=1e-4)
    return Prior(index, knots, shares, shapes, factors, place)


def uncorrelated(table: Array, weight: Array, least: float) -> Array:
    """The same prior from orthogonal functions, largest first, without those below ``least``."""
    sizes, rotation = np.linalg.eigh(table.T @ (weight[:, None] * table))
    return table @ rotation[:, sizes > least][:, ::-1]


def _knots(distinct: Array, counts: Array, variable: Variable) -> tuple[Array, Array]:
    """Knots, and their places from 0 to 1 on the scale on which curves are smooth.

    That scale is mostly the rows' ranks, which undoes skew. It leaves some room for values that
    are rare or far apart.
    """
    scales = np.array([counts.cumsum() - counts / 2, np.arange(len(distinct)), distinct / 2])
    scales -= scales[:, :1]
    spacing = [0.5, 0.25, 0.25] @ (scales / scales[:, -1:])
    if len(distinct) > max(MOST_KNOTS, variable.period):
        kept = np.unique(np.r_[spacing.searchsorted(np.linspace(0, 1, MOST_KNOTS)[:-1]), -1])
        kept = np.unique(kept % len(distinct))
        distinct, spacing = distinct[kept], spacing[kept]
    if variable.period:
        ends = np.array([0.0, variable.period])
        knots = np.union1d(distinct, ends)
        return knots, knots / variable.period
    # Out to the variable's limits the line goes on, and the other shapes stay level.
    knots = np.union1d(distinct, [end for end in variable.limits if np.isfinite(end)])
    return knots, np.interp(knots, distinct, spacing)


def _of_number(
    variable: Variable, knots: Array, spacing: Array, shares: Array, n_distinct: int
) -> tuple[dict[Shape, Array], Array]:
    def waves(count: int, decay: float) -> Array:
        k = np.arange(1, min(count, n_distinct - 1) + 1)
        if not variable.period:
            return np.cos(np.pi * spacing[:, None] * k) * k**-decay
        cycles = (k + 1) // 2
        return np.cos(np.pi * (2 * spacing[:, None] * cycles - k % 2 / 2)) * cycles**-decay

    shapes: dict[Shape, Array] = {}
    line = knots[:, None] / np.abs(knots).max()
    if variable.period:
        factors = waves(2 * IN_PAIRS[0], IN_PAIRS[1])
    else:
        shapes["line"], factors = line, _standardized(waves(*IN_PAIRS), shares)
        low, high = line[shares.cumsum().searchsorted([PAIR_TAIL, 1 - PAIR_TAIL]), 0]
        if low < high:
            factors = np.c_[factors, _standardized(line.clip(low, high), shares)]
    if n_distinct > 2 or variable.period:
        shapes["smooth"] = waves(*SMOOTH)
    if n_distinct > SMOOTH[0]:
        shapes["rough"] = waves(*ROUGH)
    if 3 < n_distinct <= 2 * len(knots):
        seen = np.flatnonzero(shares)
        nearest = np.arange(len(knots)).clip(seen[0], seen[-1])
        shapes["spikes"] = np.eye(len(knots))[:, seen][slice(None) if variable.period else nearest]
    return shapes, factors


def _of_levels(shares: Array) -> tuple[dict[Shape, Array], Array]:
    commonest = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    judged = commonest[:LEVELS_JUDGED] if len(shares) > MOST_DENSE_LEVELS else commonest
    indicators = (np.arange(len(shares))[:, None] == judged).astype(np.float64)
    # Of two levels, one says it all.
    return {"levels": indicators[:, 1:] if len(judged) == 2 else indicators}, indicators[
        :, :LEVELS_IN_PAIRS
    ]


def _standardized(table: Array, shares: Array) -> Array:
    centred = table - shares @ table
    return centred / (np.sqrt(shares @ np.square(centred).sum(axis=1)) or 1.0)


def _hats(place: tuple[Array, Array], n_knots: int) -> sparse.csr_array:
    before, way = place
    parts = np.nan_to_num(np.c_[1 - way, way]).ravel(), np.c_[before, before + 1].ravel()
    return sparse.csr_array((*parts, 2 * np.arange(len(way) + 1)), (len(way), n_knots)).T
