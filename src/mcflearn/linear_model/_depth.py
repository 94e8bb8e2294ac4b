"""Lets one model serve rows of counts at any depth, such as shorter texts or shallower samples."""

from dataclasses import dataclass

import numpy as np

from mcflearn._core.density.mixture import fill_with
from mcflearn._types import Array, Matrix
from mcflearn._utils.link import Link
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Schema, finite, floats, require
from mcflearn.linear_model._marginalizer import Marginalizer
from mcflearn.linear_model._scoring import (
    MissingModel,
    linear_scores,
    row_of_each_value,
    with_values,
)


@dataclass(frozen=True, eq=False)
class Depth(MissingModel):
    """Each row is scaled to the training rows' mean total, and trusted by the total that it had.

    The weights suit a deep row. A shallow one is mostly sampling noise, which naive Bayes models
    exactly, and an empty one has only the prior. With ``t`` the row's total,

        trust = t / (t + half_total)
        score = prior + trust * gain * (score of the scaled row - prior)
                + (1 - trust) * row @ log_rates.T / (1 + t / saturation)

    Attributes
    ----------
    means : ndarray of shape (n_features,)
        The mean training row.
    prior : ndarray of shape (n_outputs,)
        The scores of the class shares, or the mean target.
    log_rates : ndarray of shape (n_outputs, n_features)
        Naive Bayes's weights, in units of the scores. They are 0 for regression.
    gain, half_total, saturation : float
        Noise shrinks the weights to suit a shallow row, which ``gain`` undoes for a deep one.
        ``saturation`` tempers naive Bayes, since a row's counts are not independent.
    gaps : Marginalizer
        For NaN in the scaled rows.
    """

    means: Array
    prior: Array
    log_rates: Array
    gain: float
    half_total: float
    saturation: float
    gaps: Marginalizer

    schema = Schema(
        means=floats(1),
        prior=floats(1),
        log_rates=floats(2),
        gain=finite,
        half_total=finite,
        saturation=finite,
        gaps=Marginalizer,
    )
    scores_every_row = True

    def check(self) -> None:
        require(self.half_total > 0 and self.saturation > 0 and self.means.min() >= 0, "depth")
        require(self.log_rates.shape == (len(self.prior), self.n_features), "depth")
        require(self.gaps.n_features == self.n_features, "depth")

    def check_classes(self, n_classes: int) -> None:
        require(len(self.prior) == (1 if n_classes == 2 else n_classes), "depth")
        self.gaps.check_classes(n_classes)

    @property
    def n_features(self) -> int:
        return len(self.means)

    def scores(self, X: Matrix, coef: Matrix, intercept: Array, link: Link | None) -> Array:
        # Infinity becomes NaN, which the caller reports.
        with np.errstate(invalid="ignore"):
            deep, totals = scaled(X, self.means)
            scores = linear_scores(deep, coef, intercept, self.gaps, link)
            return self.blend(scores, present(X) @ self.log_rates.T, totals)

    def blend(self, scores: Array, evidence: Array, totals: Array) -> Array:
        """The formula above, given ``row @ log_rates.T`` as ``evidence``."""
        t = totals[:, None]
        trust, guess = t / (t + self.half_total), evidence / (1 + t / self.saturation)
        return self.prior + trust * self.gain * (scores - self.prior) + (1 - trust) * guess

    def fill(self, X: Matrix) -> Matrix:
        return self.gaps.fill(scaled(X, self.means)[0])

    def spreads(self, coef: Matrix) -> Array:
        return self.gaps.spreads(coef)

    def onnx(self, graph: Graph, x: str, coef: Array, intercept: Array) -> str:
        totals = graph("ReduceSum", graph("Abs", x), [1])
        shares = graph("Div", x, graph("Where", graph("Greater", totals, 0.0), totals, 1.0))
        scores = self.gaps.onnx(graph, shares, coef * self.means.sum(), intercept)
        tempering = graph("Add", graph("Div", totals, float(self.saturation)), 1.0)
        guess = graph("Div", graph("MatMul", x, self.log_rates.T), tempering)
        deep = graph("Mul", graph("Sub", scores, self.prior), float(self.gain))
        trust = graph("Div", totals, graph("Add", totals, float(self.half_total)))
        blend = graph("Add", guess, graph("Mul", graph("Sub", deep, guess), trust))
        return graph("Add", blend, self.prior)


def present(X: Matrix) -> Matrix:
    """X with 0 for NaN."""
    return fill_with(X, np.zeros(X.shape[1]))[0]


def scaled(X: Matrix, means: Array) -> tuple[Matrix, Array]:
    """The rows at the mean row's total, over the columns that each has, and their own totals."""
    counts, absent = fill_with(X, np.zeros(len(means)))
    totals = abs(counts) @ np.ones(len(means))
    factors = np.maximum(means.sum() - absent @ means, 0) / np.where(totals > 0, totals, 1)
    if isinstance(X, np.ndarray):
        return X * factors[:, None], totals
    return with_values(X, X.data * factors[row_of_each_value(X)]), totals
