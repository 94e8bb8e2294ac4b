"""From a matrix to scores. NumPy alone, so that predicting starts quickly."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from mcflearn._core.density.mixture import fill_with
from mcflearn._types import Array, Matrix
from mcflearn._utils.link import Link
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Part, Schema, finite, floats, require

# Rows with holes are filled in batches of this many values, to keep the copies in cache.
BATCH_VALUES = 1 << 18


class MissingModel(Part, ABC):
    """How rows with NaN are scored. ``coef`` always has the shape (n_outputs, n_features)."""

    # Whether rows without NaN may be incomplete too, as counts at a low depth are.
    scores_every_row: ClassVar[bool] = False

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    def check_classes(self, n_classes: int) -> None:
        """Raise a ValueError unless it suits a model with this many classes."""

    @abstractmethod
    def scores(self, X: Matrix, coef: Matrix, intercept: Array, link: Link | None) -> Array:
        """The (n_rows, n_outputs) scores of rows that each have some NaN."""

    @abstractmethod
    def fill(self, X: Matrix) -> Matrix:
        """X with each NaN at its expected value."""

    def variances(self, X: Matrix, coef: Matrix) -> Array:
        """The (n_rows, n_outputs) variances of the scores over each row's gaps, where known."""
        return np.zeros((X.shape[0], coef.shape[0]))

    @abstractmethod
    def spreads(self, coef: Matrix) -> Array:
        """Each feature's standard deviation in training, up to one common factor."""

    @abstractmethod
    def onnx(self, graph: Graph, x: str, coef: Array, intercept: Array) -> str:
        """Add the nodes that score rows, and return their output's name. They may give NaN."""


@dataclass(frozen=True)
class MissingRule(MissingModel):
    """The rule of format 1 models: means for the absent values, and more weight on the others.

    An absent value counts as its column's mean. Where features repeat each other's evidence, the
    values that remain also speak for the absent ones, so the row's distance from the mean row is
    multiplied by ``1 / (1 - redundancy * lost)``. Here ``lost`` is the share of ``importance``
    that is absent, counted from the share that training rows lacked on average.
    """

    means: Array  # (n_features,)
    importance: Array  # (n_features,) standard deviations of the score's terms, as shares
    redundancy: float  # below 1; 0 for independent features
    usual_share: float  # below 1

    schema = Schema(means=floats(1), importance=floats(1), redundancy=finite, usual_share=finite)

    def check(self) -> None:
        require(len(self.means) == len(self.importance), "rule for NaN")
        require(self.redundancy < 1 and 0 <= self.usual_share < 1, "rule for NaN")

    @property
    def n_features(self) -> int:
        return len(self.means)

    def stretch(self, absent_share: Array) -> Array:
        lost = np.clip((absent_share - self.usual_share) / (1 - self.usual_share), 0, 1)
        return 1 / (1 - self.redundancy * lost)

    def scores(self, X: Matrix, coef: Matrix, intercept: Array, link: Link | None) -> Array:
        centre, scores = coef @ self.means, np.empty((X.shape[0], coef.shape[0]))
        values_per_row = X.shape[1] if isinstance(X, np.ndarray) else X.nnz // X.shape[0] + 1
        step = max(1, BATCH_VALUES // values_per_row)
        for start in range(0, X.shape[0], step):
            filled, absent = fill_with(X[start : start + step], self.means)
            stretch = self.stretch(absent @ self.importance)[:, None]
            scores[start : start + step] = centre + stretch * (_product(filled, coef) - centre)
        return scores + intercept

    def fill(self, X: Matrix) -> Matrix:
        return fill_with(X, self.means)[0]

    def spreads(self, coef: Matrix) -> Array:
        norms = column_norms(coef)
        return self.importance / np.where(norms > 0, norms, np.inf)

    def onnx(self, graph: Graph, x: str, coef: Array, intercept: Array) -> str:
        absent = graph("IsNaN", x)
        centred = graph("Where", absent, 0.0, graph("Sub", x, self.means))
        share = graph("MatMul", graph.cast(absent, np.float64), self.importance[:, None])
        lost = graph("Div", graph("Sub", share, float(self.usual_share)), 1.0 - self.usual_share)
        lost = graph("Mul", graph("Clip", lost, 0.0, 1.0), float(self.redundancy))
        stretched = graph("Div", graph("MatMul", centred, coef.T), graph("Sub", 1.0, lost))
        return graph("Add", stretched, coef @ self.means.astype(np.float64) + intercept)


def linear_scores(
    X: Matrix,
    coef: Matrix,
    intercept: Array,
    missing: MissingModel | None,
    link: Link | None = None,
) -> Array:
    """Score dense or CSR rows with (n_outputs, n_features) weights, as (n_rows, n_outputs)."""
    if missing is not None and missing.scores_every_row:
        return missing.scores(X, coef, intercept, link)
    scores = _product(X, coef) + intercept
    if missing is not None and len(holed := _rows_with_nan(X, coef, scores)):
        rows = X if len(holed) == len(scores) else X[holed]
        scores[holed] = missing.scores(rows, coef, intercept, link)
    return scores


def with_values(X: Matrix, values: Array) -> Matrix:
    """A CSR matrix that shares X's pattern."""
    return type(X)((values, X.indices, X.indptr), shape=X.shape)


def row_of_each_value(X: Matrix) -> Array:
    """For the stored values of a CSR matrix."""
    return np.arange(X.shape[0]).repeat(np.diff(X.indptr))


def as_dense(X: Matrix) -> Array:
    return X if isinstance(X, np.ndarray) else X.toarray()


def column_norms(coef: Matrix) -> Array:
    if isinstance(coef, np.ndarray):
        return np.sqrt(np.einsum("kd,kd->d", coef, coef))
    return np.sqrt(np.ones(coef.shape[0]) @ coef.power(2))


def _rows_with_nan(X: Matrix, coef: Matrix, scores: Array) -> Array:
    # With dense weights NaN spreads to every score, which saves a second pass over X.
    marked = scores[:, 0] if isinstance(coef, np.ndarray) else X @ np.zeros(X.shape[1])
    return np.flatnonzero(np.isnan(marked))


def _product(X: Matrix, coef: Matrix) -> Array:
    if not isinstance(X, np.ndarray):
        return as_dense(X @ coef.T)
    with np.errstate(invalid="ignore", over="ignore"):
        if X.dtype == np.float64:
            return X @ coef.T
        # Summing in float32 would lose columns with a large offset.
        scores = np.empty((len(X), coef.shape[0]))
        step = max(1, BATCH_VALUES // X.shape[1])
        for start in range(0, len(X), step):
            scores[start : start + step] = X[start : start + step].astype(np.float64) @ coef.T
        return scores
