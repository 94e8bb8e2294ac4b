"""A sparse product whose result does not depend on the order of its terms."""

import numpy as np

from mcflearn._types import Array, Matrix


def rounded_product(rows: Matrix, weights: Matrix) -> Array:
    """Multiply CSR rows by dense or CSR float32 weights in float64, and round once to float32.

    The compiled text path does the same, so a text gets one score by every route.
    """
    # Only the weights in use are converted, which for one row is far fewer than all.
    is_used = np.zeros(rows.shape[1], dtype=bool)
    is_used[rows.indices] = True
    used = is_used.nonzero()[0]
    places = np.empty(rows.shape[1], dtype=np.int32)
    places[used] = np.arange(len(used))
    parts = rows.data.astype(np.float64), places[rows.indices], rows.indptr
    product = type(rows)(parts, (rows.shape[0], len(used))) @ weights[used].astype(np.float32)
    return (product if isinstance(product, np.ndarray) else product.toarray()).astype(np.float32)
