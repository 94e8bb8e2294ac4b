"""From rows to scores and probabilities. NumPy alone, so that predicting starts quickly."""

from dataclasses import dataclass

import numpy as np

from mcflearn._types import Array, Matrix
from mcflearn._utils.link import Link, best_classes  # noqa: F401

# Rows with holes are filled in batches of this many values, to keep the copies in cache.
BATCH_VALUES = 1 << 18


@dataclass(frozen=True)
class MissingRule:
    """How a row with NaN is scored.

    An absent value counts as its column's mean. Where features repeat each other's evidence, the
    values that remain also speak for the absent ones, so the row's distance from the mean row is
    multiplied by ``1 / (1 - redundancy * lost)``. Here ``lost`` is the share of ``importance``
    that is absent, counted from the share that training rows lacked on average.
    """

    means: Array  # (n_features,)
    importance: Array  # (n_features,), adds up to 1 or is all 0
    redundancy: float  # below 1; 0 for independent features
    usual_share: float  # below 1

    def stretch(self, absent_share: Array) -> Array:
        lost = np.clip((absent_share - self.usual_share) / (1 - self.usual_share), 0, 1)
        return 1 / (1 - self.redundancy * lost)


def linear_scores(X: Matrix, coef: Array, intercept: Array, missing: MissingRule) -> Array:
    """Score dense or CSR rows with (n_outputs, n_features) weights, as (n_rows, n_outputs)."""
    scores = _product(X, coef)
    # NaN spreads to the score, which finds the rows with holes without a second pass over X.
    holed = np.flatnonzero(np.isnan(scores[:, 0]))
    if len(holed):
        centre = coef @ missing.means
        values_per_row = X.shape[1] if isinstance(X, np.ndarray) else X.nnz // X.shape[0] + 1
        step = max(1, BATCH_VALUES // values_per_row)
        for start in range(0, len(holed), step):
            rows = holed[start : start + step]
            filled, absent = fill_missing(X[rows], missing.means)
            stretch = missing.stretch(absent @ missing.importance)[:, None]
            scores[rows] = centre + stretch * (_product(filled, coef) - centre)
    return scores + intercept


def fill_missing(X: Matrix, means: Array) -> tuple[Matrix, Matrix]:
    """Return X with each NaN at its column's mean, and a matrix that marks where they were."""
    if isinstance(X, np.ndarray):
        absent = np.isnan(X)
        return np.where(absent, means, X), absent
    absent = np.isnan(X.data)
    filled = np.where(absent, means[X.indices], X.data)
    return with_values(X, filled), with_values(X, absent)


def with_values(X: Matrix, values: Array) -> Matrix:
    """A CSR matrix that shares X's pattern."""
    return type(X)((values, X.indices, X.indptr), shape=X.shape)


def _product(X: Matrix, coef: Array) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        if not isinstance(X, np.ndarray) or X.dtype == np.float64:
            return X @ coef.T
        # Summing in float32 would lose columns with a large offset.
        scores = np.empty((len(X), len(coef)))
        step = max(1, BATCH_VALUES // X.shape[1])
        for start in range(0, len(X), step):
            scores[start : start + step] = X[start : start + step].astype(np.float64) @ coef.T
        return scores
