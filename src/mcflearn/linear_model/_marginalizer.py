"""Scores a row with NaN by averaging over what its absent values could have been."""

from collections.abc import Callable
from dataclasses import dataclass, fields

import numpy as np

from mcflearn._core.density.mixture import (
    DRAW_PAIRS,
    Density,
    Integrand,
    fill_with,
    normal_deviates,
)
from mcflearn._types import Array, Matrix
from mcflearn._utils.link import Link
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Schema, all_below, floats, optional, positions, require
from mcflearn.linear_model._scoring import MissingModel, as_dense

TINY = np.finfo(np.float64).tiny
# Real errors have heavier tails than normal ones, so most are smaller than their variance implies.
# Probabilities are averaged over this share of a component's spread. On held-out training rows of
# digits, breast cancer and landsat, 1 was underconfident and 0.7 overconfident.
SPREAD = 0.85


@dataclass(frozen=True, eq=False)
class Marginalizer(MissingModel):
    """A density of the training rows, over which predictions are averaged.

    A regressor gives the expected score. A classifier averages its probabilities, and gives the
    scores that its link turns into those.

    Attributes
    ----------
    means, column_variances : ndarray of shape (n_features,)
    columns : ndarray
        The features that ``density`` describes: all of them, unless the data is wide. The others
        are taken to be independent.
    density : Density
    class_shares : ndarray of shape (n_classes,) or None
        The probabilities of a row that has nothing.
    """

    means: Array
    column_variances: Array
    columns: Array
    density: Density
    class_shares: Array | None = None

    schema = Schema(
        means=floats(1),
        column_variances=floats(1),
        columns=positions,
        density=Density,
        class_shares=optional(floats(1)),
    )

    def check(self) -> None:
        require(self.column_variances.shape == self.means.shape, "variances")
        require((self.column_variances >= 0).all(), "variances")
        require(len(self.columns) == len(self.density.floor), "density")
        require(all_below(self.columns, len(self.means)), "density")
        require(self.class_shares is None or (self.class_shares >= 0).all(), "class shares")

    def check_classes(self, n_classes: int) -> None:
        require(self.class_shares is None or len(self.class_shares) == n_classes, "class shares")

    def __getstate__(self) -> dict[str, object]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def n_features(self) -> int:
        return len(self.means)

    def fill(self, X: Matrix) -> Matrix:
        if self.density.is_independent:
            return fill_with(X, self.means)[0]
        if len(self.columns) == self.n_features:
            return self.density.fill(X)
        filled, inner = fill_with(X, self.means)[0], X[:, self.columns]
        if isinstance(X, np.ndarray):
            filled[:, self.columns] = self.density.fill(inner)
            return filled
        change = self.density.fill(inner) - fill_with(inner, self.means[self.columns])[0]
        return filled + type(X)((change.data, self.columns[change.indices], change.indptr), X.shape)

    def scores(self, X: Matrix, coef: Matrix, intercept: Array, link: Link | None) -> Array:
        coef = as_dense(coef)
        # Infinity becomes NaN, which the caller reports.
        with np.errstate(invalid="ignore", over="ignore"):
            if link is None:
                return self.fill(X) @ coef.T + intercept
            scores, variances, p = self.averages(X, coef, intercept, link.probabilities)
            log_p = np.log(np.maximum(p, TINY))
            if self.class_shares is not None:
                all_variance, log_empty = self._empty_row(coef, intercept, link)
                log_p += toward_shares(variances, all_variance, log_empty, self.class_shares)
            return link.scores_of(log_p, scores)

    def variances(self, X: Matrix, coef: Matrix) -> Array:
        return self.averages(X, as_dense(coef), np.zeros(coef.shape[0]), lambda s: s[:, :0])[1]

    def averages(
        self, X: Matrix, coef: Array, intercept: Array, function: Callable[[Array], Array]
    ) -> tuple[Array, Array, Array]:
        """The scores' means and variances over each row's gaps, and the mean of a function."""
        centre, n_outputs = coef @ self.means, len(coef)

        def terms(_: Array, scores: Array) -> Array:
            draws = scores.reshape(-1, 2 * DRAW_PAIRS, n_outputs)
            typical = SPREAD * draws + (1 - SPREAD) * draws.mean(axis=1, keepdims=True)
            values = function(typical.reshape(-1, n_outputs) + intercept)
            return np.hstack([scores, (scores - centre) ** 2, values])

        means, squares, rest = np.hsplit(self._expect(X, terms, coef), [n_outputs, 2 * n_outputs])
        return means + intercept, np.maximum(squares - (means - centre) ** 2, 0), rest

    def spreads(self, coef: Matrix) -> Array:
        return np.sqrt(self.column_variances)

    def onnx(self, graph: Graph, x: str, coef: Array, intercept: Array) -> str:
        """ONNX has no linear solver, so a row with NaN gets NaN."""
        return graph("Add", graph("MatMul", x, coef.T), intercept)

    def beside(self, n_kept: int, means: Array, variances: Array) -> "Marginalizer":
        """For the first ``n_kept`` features, followed by independent ones with these moments."""
        kept = np.flatnonzero(self.columns < n_kept)
        means = np.append(self.means[:n_kept], means)
        variances = np.append(self.column_variances[:n_kept], variances)
        if not len(kept):
            return independent(means, variances, self.class_shares)
        density = self.density.take(kept)
        return Marginalizer(means, variances, self.columns[kept], density, self.class_shares)

    def _expect(self, X: Matrix, function: Integrand, coef: Array) -> Array:
        if len(self.columns) == self.n_features:
            return self.density.expect(X, function, coef)
        outer = np.array(coef.T, np.float64, order="C")
        outer[self.columns] = 0
        filled, absent = fill_with(X, self.means)
        means = filled @ outer
        deviations = np.sqrt(absent @ (outer**2 * self.column_variances[:, None]))
        # A seed that no component uses.
        deviates = normal_deviates(len(self.density.shares), len(coef))

        def with_the_rest(rows: Array, scores: Array) -> Array:
            spread = deviations[rows] * np.resize(deviates, scores.shape)
            return function(rows, scores + means[rows] + spread)

        return self.density.expect(X[:, self.columns], with_the_rest, coef[:, self.columns])

    def _empty_row(self, coef: Array, intercept: Array, link: Link) -> tuple[Array, Array]:
        """The variances and log probabilities of a row that has nothing. The last are kept."""
        weights = np.column_stack([coef, intercept])
        kept = vars(self).get("_kept")
        if kept is None or kept[0] != link or not np.array_equal(kept[1], weights):
            empty = np.full((1, self.n_features), np.nan)
            _, variances, p = self.averages(empty, coef, intercept, link.probabilities)
            kept = vars(self)["_kept"] = link, weights, (variances, np.log(np.maximum(p, TINY)))
        return kept[2]


def independent(means: Array, variances: Array, class_shares: Array | None) -> Marginalizer:
    """Plain means and variances. One column stands in the density, which cannot be empty."""
    first = Density.independent(means[:1], variances[:1])
    return Marginalizer(means, variances, np.arange(1), first, class_shares)


def toward_shares(variances: Array, all_variances: Array, log_empty: Array, shares: Array) -> Array:
    """What to add to log probabilities, so that a row with nothing gets exactly the class shares.

    The density only approximates the rows, so such a row's average, ``log_empty``, is a little off.
    Each row is corrected by the share of the scores' variance that its gaps leave open.
    """
    lost = np.minimum(variances.sum(axis=1, keepdims=True) / max(all_variances.sum(), TINY), 1)
    return lost * (np.log(np.maximum(shares, TINY)) - log_empty)
