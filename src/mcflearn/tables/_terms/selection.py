"""Chooses curves and pairs from training rows.

Lines and categories come first. Then, in rounds, every other shape and every pair is screened on
the residuals, and the promising ones join the model, whose evidence scales them or drops them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np

from mcflearn._types import Array, Matrix
from mcflearn.tables._terms.basis import Axis, Indicators, Pair, Terms
from mcflearn.tables._terms.evidence import EvidenceModel, Group, gain
from mcflearn.tables._terms.priors import MOST_DENSE_LEVELS, Shape, prior_of, uncorrelated
from mcflearn.tables._terms.variables import Variable

Features: TypeAlias = Literal["straight", "curves", "pairs"]

# Bounds on the work, which grows as outputs x features^2 x (rows + features).
MOST_ROWS, MOST_OUTPUTS, MOST_FEATURES, MOST_VARIABLES, MOST_PAIRED = 30_000, 8, 1200, 300, 48
# The rest were compared on the development tables of docs/tables.md.
ROUNDS, PAIRS_PER_ROUND, MOST_PAIR_FEATURES = 3, 6, 48
# The log evidence that a shape must promise. A pair must promise more the more pairs there are.
LEAST_GAIN: dict[Shape, float] = {"line": 1, "levels": 1, "smooth": 0.3, "rough": 1, "spikes": 1}
PAIR_GAIN_PER_LOG_COUNT = 0.6
# A feature is left out if the rows could determine less than this share of its weight.
LEAST_SIGNAL = 0.04
FIRST_VARIANCE = 0.05
# Beyond the training range a curve stays level, which is safer than a line. Lines go on where the
# fit is exact to this share of the variance, or where they cancel each other, as those of a
# spectrum do: their variances then add up to more than this, for numbers and for log odds.
EXACT_FIT, CANCELLING, CANCELLING_LOGITS = 0.005, 10.0, 200.0


@dataclass(frozen=True)
class _CurveKey:
    prior: int
    shape: Shape
    table: Array = field(compare=False)


@dataclass(frozen=True)
class _PairKey:
    first: int
    second: int
    left: tuple[int, ...] = field(default=(), compare=False)
    right: tuple[int, ...] = field(default=(), compare=False)


def select_terms(
    variables: Sequence[Variable],
    values: Array,
    fixed: Array,
    target: Array,
    weight: Array,
    for_classes: bool,
) -> dict[Features, Terms]:
    """The terms of a straight model, of one with curves, and of one with pairs as well.

    ``values`` is (n_rows, n_variables), and ``fixed`` has features that will stand beside the
    terms. ``target`` holds class numbers, tags or one column of numbers. The features suit a
    penalty of 1, for rows whose weights are as given.
    """
    coded = _class_indicators(target, weight) if for_classes else _standard_scores(target, weight)
    if len(values) > (most := int(MOST_ROWS / np.sqrt(coded.shape[1]))):
        rows = np.sort(np.random.default_rng(0).choice(len(values), most, replace=False))
        values, fixed, coded, weight = values[rows], fixed[rows], coded[rows], weight[rows]
    # Weights say how rows compare. The evidence is that of their effective number.
    unit = weight.sum() / (weight @ weight)
    selection = _Selection(variables, values, coded, weight * unit, for_classes)
    selection.add_lines(fixed)
    straight = selection.terms(unit)
    selection.add_curves()
    curves = selection.terms(unit)
    for _ in range(ROUNDS):
        if not selection.add_pairs():
            break
    return {"straight": straight, "curves": curves, "pairs": selection.terms(unit)}


class _Selection:
    def __init__(
        self,
        variables: Sequence[Variable],
        values: Array,
        target: Array,
        weight: Array,
        for_classes: bool,
    ) -> None:
        self._model = EvidenceModel(target, weight, for_classes)
        self._most_features = int(MOST_FEATURES / target.shape[1] ** 0.3)
        chosen = _most_related(variables, values, self._model.derivatives()[0])
        priors = (prior_of(i, variables[i], values[:, i], weight) for i in chosen)
        self._priors = [prior for prior in priors if prior is not None]
        self._variables, self._for_classes = variables, for_classes
        self._tried: set[_CurveKey | _PairKey] = set()

    def add_lines(self, fixed: Array) -> None:
        if fixed.size:
            self._model.add([(Group(None, FIRST_VARIANCE), fixed)], 3)
        first = [
            (_CurveKey(i, shape, table), FIRST_VARIANCE)
            for i, prior in enumerate(self._priors)
            for shape, table in prior.shapes.items()
            if shape in ("line", "levels")
        ]
        if sum(key.table.shape[1] for key, _ in first) > self._most_features // 2:
            slopes, curvatures = self._derivatives()
            first.sort(key=lambda each: -self._screen(each[0], slopes, curvatures)[0])
        self._add(first, self._most_features * 2 // 3, newton_steps=3)

    def add_curves(self) -> None:
        self._add(self._promising_curves(), self._most_features * 5 // 6)

    def add_pairs(self) -> bool:
        pairs = list(self._promising_pairs())
        return self._add([*pairs, *self._promising_curves()], self._most_features)

    def terms(self, unit: float) -> Terms:
        """The model's groups as features whose weights have variance 1, in units of the noise."""
        model, scale = self._model, unit / self._model.noise
        information = model.derivatives()[1].sum(axis=0).max() * model.noise / unit
        tables: list[list[Array]] = [[np.zeros((len(p.knots), 0))] for p in self._priors]
        pairs, indicators = [], []
        for group in model.groups:
            key, deviation = group.key, float(np.sqrt(group.variance * scale))
            if isinstance(key, _PairKey):
                left, right = (
                    tuple(np.take(side, group.kept).tolist()) for side in (key.left, key.right)
                )
                means = deviation * group.means[group.kept]
                pairs.append(Pair(key.first, key.second, left, right, deviation, means))
            if not isinstance(key, _CurveKey):
                continue
            prior = self._priors[key.prior]
            if key.shape == "levels" and len(prior.knots) > MOST_DENSE_LEVELS:
                height = float(np.ptp(prior.shapes["levels"][:, 0]))
                indicators.append(Indicators(prior.variable, prior.shares, deviation * height))
            else:
                tables[key.prior].append(deviation * key.table[:, group.kept])

        paired = {index for pair in pairs for index in (pair.first, pair.second)}
        axes: list[Axis] = []
        places, goes_on = {}, self._lines_go_on()
        for index, prior in enumerate(self._priors):
            curve, least = np.hstack(tables[index]), LEAST_SIGNAL / information
            if self._variables[prior.variable].levels:  # each level keeps its own feature
                curve = curve[:, prior.shares @ curve**2 > least]
            else:
                curve = uncorrelated(curve, prior.shares, least)
            if curve.shape[1] or index in paired:
                factors = prior.factors if index in paired else prior.factors[:, :0]
                places[index] = len(axes)
                variable, seen = self._variables[prior.variable], np.flatnonzero(prior.shares)
                is_whole = goes_on or variable.levels or variable.period or variable.kind == "date"
                kept = slice(None) if is_whole or len(seen) < 2 else slice(seen[0], seen[-1] + 1)
                parts = (part[kept] for part in (prior.knots, prior.shares, curve, factors))
                axes.append(Axis(prior.variable, *parts))
        pairs = [replace(p, first=places[p.first], second=places[p.second]) for p in pairs]
        return Terms(tuple(axes), tuple(pairs), tuple(indicators))

    def _lines_go_on(self) -> bool:
        total = sum(group.spread for group in self._model.groups if group.pool == "line")
        if self._for_classes:
            return total > CANCELLING_LOGITS
        return total > CANCELLING or self._model.noise < EXACT_FIT

    def _add(
        self,
        proposals: Sequence[tuple[_CurveKey | _PairKey, float]],
        most_features: int,
        newton_steps: int = 2,
    ) -> bool:
        """Add those that there is room for, in order, each at a first guess of its variance."""
        groups, room = [], most_features - self._model.n_features
        for key, variance in proposals:
            if (size := len(key.left) if isinstance(key, _PairKey) else key.table.shape[1]) > room:
                continue
            room -= size
            self._tried.add(key)
            if isinstance(key, _PairKey):
                first, second = self._priors[key.first], self._priors[key.second]
                features = first.at_rows(first.factors[:, key.left])
                features *= second.at_rows(second.factors[:, key.right])
                groups.append((Group(key, variance), features))
            else:
                pool = key.shape if key.shape in ("line", "levels") else ""
                features = self._priors[key.prior].at_rows(key.table)
                groups.append((Group(key, variance, pool), features))
        if groups:
            self._model.add(groups, newton_steps)
        return bool(groups)

    def _derivatives(self) -> tuple[Array, Array]:
        """The curvature is averaged with the squared slope, which estimates the same thing.

        Then a few rows with large residuals cannot make a term look promising by themselves.
        """
        slopes, curvatures = self._model.derivatives()
        return slopes, (curvatures + slopes**2) / 2

    def _promising_curves(self) -> list[tuple[_CurveKey, float]]:
        slopes, curvatures = self._derivatives()
        information = self._model.derivatives()[1].sum(axis=0).max()
        found = []
        for index, prior in enumerate(self._priors):
            for shape, table in prior.shapes.items():
                if (key := _CurveKey(index, shape, table)) in self._tried:
                    continue
                promised, variance = self._screen(key, slopes, curvatures)
                if promised > LEAST_GAIN[shape]:
                    # The variance may yet grow, so weak features get the benefit of the doubt.
                    signal = 4 * variance * information * (prior.shares @ table**2)
                    useful = signal >= min(LEAST_SIGNAL, signal.max())
                    found.append((promised, replace(key, table=table[:, useful]), variance))
        return [(key, variance) for _, key, variance in sorted(found, key=lambda f: -f[0])]

    def _screen(self, key: _CurveKey, slopes: Array, curvatures: Array) -> tuple[float, float]:
        prior = self._priors[key.prior]
        table = prior.beyond_line.get(key.shape, key.table)
        return gain(table.T @ (prior.hats @ slopes), np.square(table).T @ (prior.hats @ curvatures))

    def _promising_pairs(self) -> Iterator[tuple[_PairKey, float]]:
        """Two matrix products screen all pairs at once."""
        chosen = self._strongest(MOST_PAIRED)
        if len(chosen) < 2:
            return
        priors = [self._priors[index] for index in chosen]
        factors = np.hstack([p.at_rows(p.factors.astype(np.float32)) for p in priors])
        ends = np.cumsum([0] + [prior.factors.shape[1] for prior in priors])
        spans = dict(zip(chosen, map(slice, ends, ends[1:]), strict=True))
        slopes, curvatures = self._derivatives()
        first = _weighted_products(factors, slopes)
        second = _weighted_products(factors**2, curvatures)
        found = [
            (*gain(first[:, spans[a], spans[b]], second[:, spans[a], spans[b]]), a, b)
            for a, b in combinations(chosen, 2)
            if _PairKey(a, b) not in self._tried and not self._is_own_marker(a, b)
        ]
        least = PAIR_GAIN_PER_LOG_COUNT * np.log(len(found) + 2)
        sizes, information = np.square(factors).mean(axis=0), curvatures.sum(axis=0).mean()
        for promised, variance, a, b in sorted(found, reverse=True)[:PAIRS_PER_ROUND]:
            if promised > least:
                signal = variance * information * np.outer(sizes[spans[a]], sizes[spans[b]])
                count = np.clip((signal > LEAST_SIGNAL).sum(), 2, MOST_PAIR_FEATURES)
                left, right = np.unravel_index(np.argsort(-signal.ravel())[:count], signal.shape)
                yield _PairKey(a, b, tuple(left.tolist()), tuple(right.tolist())), variance

    def _is_own_marker(self, *priors: int) -> bool:
        """A number has no values where it is empty, so that pair would only repeat its curve."""
        first, second = (self._variables[self._priors[index].variable] for index in priors)
        shared = set(first.columns) & set(second.columns)
        return bool(shared) and "empty" in (first.kind, second.kind)

    def _strongest(self, count: int) -> list[int]:
        spreads = np.zeros(len(self._priors))
        for group in self._model.groups:
            if isinstance(group.key, _CurveKey):
                spreads[group.key.prior] += group.spread
        return np.sort(np.argsort(-spreads, kind="stable")[:count]).tolist()


def _weighted_products(columns: Array, weights: Array) -> Array:
    """``columns' diag(w) columns`` for each column w of ``weights``, in the columns' precision."""
    sizes = np.abs(weights).max(axis=0).clip(1e-300)
    scaled = (weights / sizes).astype(columns.dtype)
    return np.array([columns.T @ (columns * w[:, None]) for w in scaled.T]) * sizes[:, None, None]


def _most_related(variables: Sequence[Variable], values: Array, slopes: Array) -> list[int]:
    """Of too many variables, those whose bins differ most in their mean residual."""
    if len(variables) <= MOST_VARIABLES:
        return list(range(len(variables)))
    scores, unit = [], slopes / np.sqrt(np.square(slopes).mean(axis=0)).clip(1e-300)
    for variable, column in zip(variables, values.T, strict=True):
        column = np.nan_to_num(column, nan=-1 if variable.levels else np.inf)
        edges = np.sort(column)[np.arange(1, 4) * len(column) // 4]
        bins = column.astype(np.intp) + 1 if variable.levels else edges.searchsorted(column)
        counts = np.bincount(bins)
        chi_square = sum(np.bincount(bins, each) ** 2 @ (1 / counts.clip(1)) for each in unit.T)
        degrees = max(np.count_nonzero(counts) - 1, 1) * unit.shape[1]
        scores.append((chi_square - degrees) / np.sqrt(degrees))
    return np.sort(np.argsort(scores)[-MOST_VARIABLES:]).tolist()


def _class_indicators(target: Matrix, weight: Array) -> Array:
    """Among many classes, the commonest stand for themselves, and the others as one."""
    if target.ndim == 2:  # tags, of which those that split the rows most evenly tell most
        imbalance = np.abs(weight @ target / weight.sum() - 0.5)
        return target[:, np.argsort(imbalance, kind="stable")[:MOST_OUTPUTS]].toarray()
    totals = np.bincount(target, weight)
    ranks = np.argsort(np.argsort(-totals, kind="stable"))[target].clip(max=MOST_OUTPUTS - 1)
    indicators = np.eye(max(ranks.max() + 1, 2))[ranks]
    return indicators[:, 1:] if indicators.shape[1] == 2 else indicators


def _standard_scores(target: Array, weight: Array) -> Array:
    centred = target / (np.abs(target).max() or 1.0)
    centred -= weight @ centred / weight.sum()
    return centred / (np.sqrt(weight @ centred[:, 0] ** 2 / weight.sum()) or 1.0)
