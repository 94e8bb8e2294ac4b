"""Numbers that tell equal rows of a matrix from unequal ones."""

import numpy as np
from scipy import sparse

from mcflearn._types import Array, Matrix

# Rows are hashed in batches of about this many values, which stay in cache.
BATCH_VALUES = 1 << 17


def mix(numbers: Array) -> Array:
    """Scramble integers into 64 bits, by the multipliers of the SplitMix64 generator."""
    mixed = numbers.astype(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        mixed *= np.uint64(factor)
        mixed ^= mixed >> np.uint64(32)
    return mixed


def hash_rows(X: Matrix) -> Array:
    """A hash of each row's values, the same for dense and CSR rows of any dtype.

    It is the rows' product with a fixed random vector, in integers modulo 2**64, so that neither
    rounding nor the order of the sum matters.
    """
    factors = mix(np.arange(1, X.shape[1] + 1)) | np.uint64(1)
    step = max(1, BATCH_VALUES * X.shape[0] // max(1, X.size))
    hashes = np.empty(X.shape[0], np.uint64)
    for start in range(0, X.shape[0], step):
        batch = X[start : start + step]
        if sparse.issparse(batch):
            bits = type(batch)((_bits(batch.data), batch.indices, batch.indptr), batch.shape)
        else:
            bits = _bits(batch)
        hashes[start : start + step] = bits @ factors
    return hashes


def _bits(values: Array) -> Array:
    """Zero for 0 and -0. Whole numbers end in zero bits, so the high half is folded in."""
    floats = np.add(values, 0.0, dtype=np.float64)
    floats[np.isnan(floats)] = np.nan  # NaN has many bit patterns
    bits = floats.view(np.uint64)
    return bits ^ (bits >> np.uint64(37))
