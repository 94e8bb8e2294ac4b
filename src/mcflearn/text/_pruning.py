"""Drops the weights that matter least. With many classes, nearly all of them hardly do."""

import numpy as np
from scipy import sparse

from mcflearn._selection.calibration import Calibration
from mcflearn._types import Array, Matrix

# A model is pruned if it has more weights than take 8 MB, down to as many as take that with
# their positions.
MOST_UNPRUNED, FEWEST_KEPT = 2_000_000, 1_200_000
# More are kept until pruning adds at most this to the expected error on held-out texts.
MOST_ADDED_ERROR = 0.001
# The cut is placed by a sample of the weights, to within about 1%.
SAMPLED_WEIGHTS = 100_000


def prune(weights: Matrix, spreads: Array, n_kept: int) -> Matrix:
    """Keep about ``n_kept`` of the (n_features, n_outputs) weights, as a CSR matrix.

    Those stay that add most to the variance of the scores: ``spreads`` has each feature's root
    mean square.
    """
    is_sparse, n_outputs = sparse.issparse(weights), weights.shape[1]
    values = weights.data if is_sparse else weights.ravel()
    starts = weights.indptr if is_sparse else np.arange(weights.shape[0] + 1) * n_outputs
    cut = 0.0
    if n_kept < len(values):
        drawn = np.sort(np.random.default_rng(0).integers(len(values), size=SAMPLED_WEIGHTS))
        sizes = np.abs(values[drawn]) * spreads[starts.searchsorted(drawn, "right") - 1]
        cut = np.quantile(sizes, 1 - n_kept / len(values))
    least = np.divide(cut, spreads, out=np.full_like(spreads, np.inf), where=spreads > 0)
    if is_sparse:
        kept = np.flatnonzero(np.abs(values) > least.repeat(np.diff(starts)))
    else:
        kept = np.flatnonzero(np.abs(weights) > least[:, None])
    outputs = weights.indices[kept] if is_sparse else kept % n_outputs
    return sparse.csr_matrix((values[kept], outputs, kept.searchsorted(starts)), weights.shape)


def count_needed(
    weights: Matrix, intercept: Array, spreads: Array, held_out: Matrix, calibration: Calibration
) -> int | None:
    """How many weights a fold's model needs, or None if pruning would save no room.

    The cost of a changed prediction is what the whole model's probabilities say that it loses.
    That is far steadier than counting the few held-out labels that it gets right or wrong.
    """
    whole = calibration.probabilities(product(held_out, weights) + intercept)
    n_kept, rows = FEWEST_KEPT, np.arange(len(whole))
    while n_kept < weights.size * (1 if sparse.issparse(weights) else FEWEST_KEPT / MOST_UNPRUNED):
        pruned = prune(weights, spreads, n_kept)
        # A product of two sparse matrices is several times as slow.
        scores = product(held_out, pruned if sparse.issparse(weights) else pruned.toarray())
        chosen = (scores + intercept + calibration.shift).argmax(axis=1)
        if (whole.max(axis=1) - whole[rows, chosen]).mean() <= MOST_ADDED_ERROR:
            return n_kept
        n_kept = n_kept * 3 // 2
    return None


def product(X: Matrix, weights: Matrix) -> Array:
    """Dense scores, from dense or sparse weights."""
    scores = X @ weights
    return scores.toarray() if sparse.issparse(scores) else scores
