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
SAMPLED_WEIGHTS = 200_000


def prune(weights: Matrix, spreads: Array, n_kept: int) -> Matrix:
    """Keep about ``n_kept`` of the (n_features, n_outputs) weights, as a CSR matrix.

    Those stay that add most to the variance of the scores: ``spreads`` has each feature's root
    mean square.
    """
    if sparse.issparse(weights):
        sizes = np.abs(weights.data) * spreads.repeat(np.diff(weights.indptr))
    else:
        sizes = (np.abs(weights) * spreads[:, None]).ravel()
    sample = sizes[np.random.default_rng(0).integers(len(sizes), size=SAMPLED_WEIGHTS)]
    cut = np.quantile(sample, 1 - n_kept / len(sizes)) if n_kept < len(sizes) else 0
    kept = np.flatnonzero(sizes > cut)
    if sparse.issparse(weights):
        parts = weights.data[kept], weights.indices[kept], kept.searchsorted(weights.indptr)
    else:
        starts = np.arange(len(weights) + 1) * weights.shape[1]
        parts = weights.ravel()[kept], kept % weights.shape[1], kept.searchsorted(starts)
    return sparse.csr_matrix(parts, weights.shape)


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
        scores = product(held_out, prune(weights, spreads, n_kept)) + intercept
        chosen = (scores + calibration.shift).argmax(axis=1)
        if (whole.max(axis=1) - whole[rows, chosen]).mean() <= MOST_ADDED_ERROR:
            return n_kept
        n_kept = n_kept * 3 // 2
    return None


def product(X: Matrix, weights: Matrix) -> Array:
    """Dense scores, from dense or sparse weights."""
    scores = X @ weights
    return scores.toarray() if sparse.issparse(scores) else scores
