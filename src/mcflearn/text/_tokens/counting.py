"""Count matrices: float32 CSR, with sorted columns and none twice in a row."""

import numpy as np
from scipy import sparse

from mcflearn._types import Array, Matrix
from mcflearn.text._tokens.sequences import Sequences


def run_bounds(ordered: Array) -> Array:
    """Return where each run of equal values begins, followed by where the last ends."""
    is_bound = np.ones(len(ordered) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_bound[1:-1])
    return is_bound.nonzero()[0]


def count_cells(rows: Array, columns: Array, shape: tuple[int, int]) -> Matrix:
    """Return how often each pair of row and column occurs."""
    # One sort of packed pairs is several times as fast as SciPy's sum_duplicates.
    shift = shape[1].bit_length()
    kind = np.dtype(np.int32 if shape[0] << shift < 2**31 else np.int64)
    cells: Array = rows.astype(kind)
    cells <<= shift
    cells |= columns
    cells.sort()
    runs = run_bounds(cells)
    cells = cells[runs[:-1]]
    counts = (runs[1:] - runs[:-1]).astype(np.float32)
    indptr = cells.searchsorted(np.arange(shape[0] + 1, dtype=kind) << shift)
    return sparse.csr_matrix((counts, cells & ((1 << shift) - 1), indptr), shape=shape)


def count_symbols(sequences: Sequences, n_symbols: int) -> Matrix:
    """Return how often each row holds each symbol, of which none may be unknown."""
    shape = (len(sequences), n_symbols)
    return count_cells(sequences.row_of_each_symbol(), sequences.symbols, shape)


def with_sorted_columns(matrix: Matrix) -> Matrix:
    """Sort each row's columns. Transposing twice is a counting sort, best unless nearly empty."""
    if matrix.nnz > matrix.shape[1]:
        return matrix.tocsc().tocsr()
    matrix.sort_indices()
    return matrix


def stack_rows(parts: list[Matrix]) -> Matrix:
    return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")


def stack_columns(parts: list[Matrix]) -> Matrix:
    return parts[0] if len(parts) == 1 else sparse.hstack(parts, format="csr")
