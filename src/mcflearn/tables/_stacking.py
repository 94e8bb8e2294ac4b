"""A text model's scores as columns beside a table's own, folded back into one linear model.

One search over both would have to give words and measurements the same noise and penalty.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from mcflearn._types import Array, Matrix
from mcflearn.linear_model._marginalizer import Marginalizer
from mcflearn.linear_model._predictor import Predictor

# Stacking repeats the text's search for each fold, too often to do inside nested cross-validation.
FEWEST_TO_STACK = 1000
# But only a stack can put an encoder beside other columns, and few rows are where it helps most.
FEWEST_TO_STACK_AN_ENCODER = 50
# Every fold needs some rows of every class, for its scores to mean the same.
RAREST_TO_STACK = 10
# Beside standardised columns, scores this large are hardly shrunk by the penalty.
SCORE_SPREAD = 4.0


def beside(columns: Matrix, scores: Array) -> Matrix:
    if sparse.issparse(columns):
        return sparse.hstack([columns, sparse.csr_matrix(scores)], format="csr")
    return np.hstack([columns, scores])


def folded(outer: Predictor, text: Predictor, counts: Matrix, unit: float) -> Predictor:
    """``outer`` reads its own features and then ``text``'s scores divided by ``unit``.

    ``counts`` is the text's training matrix, from which the rule for NaN is extended.
    """
    n_own, missing = outer.features.n_inputs, outer.missing
    mixing = outer.coef[:, n_own:] / unit
    weights = mixing @ text.coef
    means = np.asarray(counts.mean(axis=0), dtype=np.float64).ravel()
    variances = np.maximum(np.asarray(counts.power(2).mean(axis=0)).ravel() - means**2, 0)
    return replace(
        outer,
        features=replace(outer.features, blocks=outer.features.blocks + text.features.blocks),
        coef=np.hstack([outer.coef[:, :n_own], weights]),
        intercept=outer.intercept + mixing @ text.intercept,
        missing=missing.beside(n_own, means, variances)
        if isinstance(missing, Marginalizer)
        else None,
    )
