"""Corrupts a fold's held-out rows as test rows will be."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from mcflearn._core.fitting.data import Data
from mcflearn._types import Array
from mcflearn.noise._base import Noise
from mcflearn.noise._corrupt import MatrixNoise

# A noise, and the levels at which test rows will suffer it.
TestCorruption = tuple[str | Noise, list[float]]

# A small fold is corrupted several times over, up to about this many rows, which gives an error
# to within a point.
ENOUGH_CORRUPTED = 2_000
MOST_COPIES = 10
# Corruption that fills zeros makes sparse rows dense; a fold keeps to 160 MB of them.
MAX_DENSE_VALUES = 20_000_000


def corrupt_held_out(
    data: Data, test: TestCorruption, rng: np.random.Generator
) -> tuple[Array, Data]:
    """Corrupted copies of the rows, and which row each copies. The levels get equal shares."""
    noise, levels = test
    rows = rng.permutation(data.n_rows)
    n_copies = min(MOST_COPIES, math.ceil(ENOUGH_CORRUPTED / len(rows))) * len(levels)
    per_level = max(min(len(rows) * n_copies, 5 * ENOUGH_CORRUPTED), len(rows)) // len(levels)
    if sparse.issparse(data.X) and MatrixNoise(data.X[:2], noise, levels[-1]).changes_zeros:
        per_level = min(per_level, max(50, MAX_DENSE_VALUES // data.X.shape[1] // len(levels)))
    shares = np.resize(rows, (len(levels), max(1, per_level)))
    parts = [
        MatrixNoise(data.X[rows], noise, level).draw(rng)
        for rows, level in zip(shares, levels, strict=True)
    ]
    if all(map(sparse.issparse, parts)):
        X = sparse.vstack(parts, format="csr")
    else:
        X = np.vstack([part.toarray() if sparse.issparse(part) else part for part in parts])
    return shares.ravel(), replace(data.take(shares.ravel()), X=X)
