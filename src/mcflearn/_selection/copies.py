"""Finds the rows that are copies of each other, which must share a fold.

A model that has trained on one copy is not tested by another. But coarse rows, such as those of a
table with two categories, repeat by chance, and new rows will repeat them too. Holding out all the
rows of a category would test on something that never happens, so such rows are not copies.
"""

import numpy as np
from scipy import sparse

from mcflearn._core.fitting.data import RowSource
from mcflearn._types import Array, Matrix
from mcflearn._utils.hashing import mix

# With fewer distinct rows than this, five folds could not hold two each.
FEWEST_DISTINCT = 10
# Rows that occur this often on average are recurring patterns: merged files and oversampling
# seldom make so many copies.
MOST_COPIES = 20
# A repeat is put down to chance if independent columns would give this many rows like it.
CHANCE_REPEATS = 0.1
# Enough rows to tell how common each column's values are.
SAMPLE_ROWS = 5_000


def find_copies(data: RowSource) -> Array | None:
    """For each row, the first row with the same features; None if there are no copies."""
    # A row without weight is as if absent, so it is given a number of its own.
    hashes = np.where(data.labels().weight > 0, data.hashes(), mix(np.arange(data.n_rows)))
    _, first, places, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    if not max(FEWEST_DISTINCT, data.n_rows // MOST_COPIES + 1) <= len(first) < data.n_rows:
        return None
    rows, sample = data.fetch(sample_rows(data.n_rows))
    repeated = counts[places[rows]] > 1
    if repeated.any() and repeats_by_chance(sample.X, repeated, data.n_rows):
        return None
    return first[places]


def sample_rows(n_rows: int) -> Array:
    return np.linspace(0, n_rows - 1, min(n_rows, SAMPLE_ROWS)).astype(np.intp)


def repeats_by_chance(sample: Matrix, judged: Array, n_rows: int) -> bool:
    """Whether most ``judged`` rows of a sample would recur among ``n_rows`` of independent columns.

    A row's probability is the product of its values' shares in their columns. Zeros are left out,
    so that a category counts once, however many columns encode it.
    """
    cells = sparse.coo_matrix(sample)
    cells.eliminate_zeros()
    # One number for each pair of column and value. Only those of the judged rows are looked up.
    keys = mix(cells.data.astype(np.float64).view(np.uint64)) + cells.col.astype(np.uint64)
    ordered, wanted = np.sort(keys), judged[cells.row]
    distinct, places = np.unique(keys[wanted], return_inverse=True)
    counts = ordered.searchsorted(distinct, "right") - ordered.searchsorted(distinct)
    log_shares = np.log(counts[places] / sample.shape[0])
    log_p = np.bincount(cells.row[wanted], log_shares, sample.shape[0])
    return bool(np.mean(log_p[judged] + np.log(n_rows) >= np.log(CHANCE_REPEATS)) > 0.5)
