"""From counts to presence or tf-idf, cheaply enough to repeat for every fold."""

from collections.abc import Sequence

import numpy as np

from mcflearn._types import Array, Matrix
from mcflearn.text._tokens.sequences import spans

WEIGHTINGS = ("counts", "presence", "tfidf")
# TextClassifier stores its idf raised to this power: its naive Bayes penalty already favours
# telling n-grams, so rarity counts for less than usual.
TEXT_IDF_POWER = 0.5
# Values weighted at a time, so that the working arrays stay in cache.
_BLOCK_VALUES = 1 << 18


def check_weighting(weighting: str) -> None:
    if not isinstance(weighting, str) or weighting not in WEIGHTINGS:
        raise ValueError(f"weighting must be one of {WEIGHTINGS}, not {weighting!r}.")


def smoothed_idf(frequency: Array, n_texts: int) -> Array:
    return (1 + np.log((1 + n_texts) / (1 + frequency))).astype(np.float32)


def sublinear(counts: Array) -> Array:
    """Return ``1 + log(counts)``, rounded once from float64 so that every platform agrees."""
    return (1 + np.log(counts, dtype=np.float64)).astype(np.float32)


def inverse_document_frequency(
    counts: Matrix, rows: Array | None = None, min_df: int | Array = 0
) -> Array:
    """Return ``1 + log((1 + n) / (1 + df))`` for each column, from all rows or only ``rows``.

    Columns found in fewer than ``min_df`` of those rows get 0, and ``reweight`` leaves them empty.
    A fold then has the values that a vocabulary learned from its own rows would give.
    """
    chosen = counts if rows is None else counts[rows]
    frequency = np.zeros(counts.shape[1], dtype=np.int64)
    np.add.at(frequency, chosen.indices, 1)
    return smoothed_idf(frequency, chosen.shape[0]) * (frequency >= min_df)


def reweight(
    counts: Matrix,
    weighting: str,
    idf: Array | None = None,
    blocks: Sequence[slice] = (),
    *,
    copy: bool = True,
) -> Matrix:
    """Return a count matrix as counts, presence, or ``(1 + log(count)) * idf``.

    Only tf-idf uses ``idf``. ``blocks`` are adjoining runs of columns that cover the matrix, as in
    ``Vocabulary.blocks``; if given, every row is scaled to unit length within each.
    """
    check_weighting(weighting)
    matrix = counts.copy() if copy else counts
    if weighting == "presence":
        matrix.data[:] = 1
    if weighting == "tfidf" and idf is None:
        idf = inverse_document_frequency(counts)
    has_zeros = False
    for start, stop in spans(matrix.indptr, _BLOCK_VALUES):
        bounds = matrix.indptr[start : stop + 1]
        values, columns = (
            matrix.data[bounds[0] : bounds[-1]],
            matrix.indices[bounds[0] : bounds[-1]],
        )
        if weighting == "tfidf" and idf is not None:
            repeated = (values != 1).nonzero()[0]
            values[repeated] = sublinear(values[repeated])
            values *= idf.take(columns)
            has_zeros |= not values.all()
        if blocks and len(values):
            _normalize(values, columns, bounds - bounds[0], blocks)
    if has_zeros:
        matrix.eliminate_zeros()
    return matrix


def _normalize(values: Array, columns: Array, bounds: Array, blocks: Sequence[slice]) -> None:
    # Columns are sorted, so one row's values in one block lie together.
    is_bound = np.zeros(len(values) + 1, dtype=bool)
    is_bound[bounds] = True
    for block in blocks[1:]:
        beyond = columns >= block.start
        is_bound[1:-1] |= beyond[1:] != beyond[:-1]
    runs = is_bound.nonzero()[0]
    # In float64 the order of the sum is lost in the final rounding, so the compiled path agrees.
    norms = np.sqrt(np.add.reduceat(np.square(values, dtype=np.float64), runs[:-1]))
    norms[norms == 0] = 1
    values *= (1 / norms).astype(values.dtype).repeat(runs[1:] - runs[:-1])
