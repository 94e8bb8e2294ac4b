"""Products of chosen CSR rows with a table that has a column for each output.

The matrix has an unstored last column of ones, so a table's last row is the intercept.
``values=None`` stands for a matrix of ones and zeros. Positions are unsigned, which spares Numba
its test for negative indices.
"""

from typing import Any

import numpy as np
from numpy import uint64

from mcflearn._core.linalg.kernels import arithmetic  # noqa: F401 (operators on panels)
from mcflearn._core.linalg.kernels.compiling import kernel
from mcflearn._core.linalg.kernels.lanes import (
    add_up,
    count_panels,
    load,
    prefetch,
    store,
    value_at,
    zeros,
)
from mcflearn._types import Array


@kernel
def gather(
    indptr: Array, indices: Array, values: Any, rows: Array, table: Array, out: Array, lanes: Any
) -> None:
    """out = X[rows] @ table."""
    for i in range(len(rows)):
        start, stop = uint64(indptr[rows[i]]), uint64(indptr[rows[i] + 1])
        for k in range(count_panels(table, lanes)):
            # Four sums, so that an addition does not wait for the one before it.
            a = load(table, len(table) - 1, k, lanes)
            b = c = d = zeros(table, lanes)
            j = start
            while j + uint64(4) <= stop:
                j1, j2, j3 = j + uint64(1), j + uint64(2), j + uint64(3)
                a = a + value_at(values, j, table) * load(table, indices[j], k, lanes)
                b = b + value_at(values, j1, table) * load(table, indices[j1], k, lanes)
                c = c + value_at(values, j2, table) * load(table, indices[j2], k, lanes)
                d = d + value_at(values, j3, table) * load(table, indices[j3], k, lanes)
                j += uint64(4)
            while j < stop:
                a = a + value_at(values, j, table) * load(table, indices[j], k, lanes)
                j += uint64(1)
            store(out, i, k, (a + b) + (c + d))


@kernel
def scatter(
    indptr: Array, indices: Array, values: Any, rows: Array, weights: Array, out: Array, lanes: Any
) -> None:
    """out += X[rows].T @ weights."""
    # Stores that miss the cache wait in line, so a large table is fetched some entries ahead.
    is_large, last = len(lanes) > 4 and out.size > 200_000, uint64(len(indices) - 1)
    for k in range(count_panels(out, lanes)):
        total = zeros(out, lanes)
        for i in range(len(rows)):
            weight = load(weights, i, k, lanes)
            total = total + weight
            for j in range(uint64(indptr[rows[i]]), uint64(indptr[rows[i] + 1])):
                if is_large:
                    prefetch(out, indices[min(j + uint64(48), last)], k, lanes)
                column = indices[j]
                store(
                    out, column, k, load(out, column, k, lanes) + value_at(values, j, out) * weight
                )
        store(out, len(out) - 1, k, load(out, len(out) - 1, k, lanes) + total)


@kernel
def spread(
    features: Array, n_aligned: int, factors: Array, table: Array, base: Any, out: Array, lanes: Any
) -> None:
    """out = factors * table[features], less the table's column ``base`` if one is given.

    ``factors`` has a row for each feature listed, or one row for all. The first ``n_aligned``
    features are 0, 1, 2 and so on, so that their loop needs no look-ups.
    """
    step = int(len(factors) > 1)
    n_aligned = n_aligned if step and base is None else 0
    for i in range(n_aligned):
        for k in range(count_panels(table, lanes)):
            store(out, i, k, load(factors, i, k, lanes) * load(table, i, k, lanes))
    for i in range(uint64(n_aligned), uint64(len(features))):
        feature = features[i]
        for k in range(count_panels(table, lanes)):
            entry = load(table, feature, k, lanes)
            if base is not None:
                entry = entry - table[feature, base]
            store(out, i, k, load(factors, i if step else uint64(0), k, lanes) * entry)


@kernel
def collect(
    features: Array, n_aligned: int, factors: Array, sums: Array, base: Any, out: Array, lanes: Any
) -> None:
    """The transpose of ``spread``, added to ``out``."""
    step = int(len(factors) > 1)
    n_aligned = n_aligned if step and base is None else 0
    for i in range(n_aligned):
        for k in range(count_panels(out, lanes)):
            term = load(factors, i, k, lanes) * load(sums, i, k, lanes)
            store(out, i, k, load(out, i, k, lanes) + term)
    for i in range(uint64(n_aligned), uint64(len(features))):
        feature, total = features[i], zeros(out, lanes)
        for k in range(count_panels(out, lanes)):
            term = load(factors, i if step else uint64(0), k, lanes) * load(sums, i, k, lanes)
            store(out, feature, k, load(out, feature, k, lanes) + term)
            total = total + term
        if base is not None:
            out[feature, base] -= add_up(total)


@kernel
def sandwich(
    indptr: Array,
    indices: Array,
    values: Any,
    rows: Array,
    features: Array,
    n_aligned: int,
    factors: Array,
    diagonal: Array,
    table: Array,
    out: Array,
    lanes: Any,
) -> None:
    """``spread``, ``gather``, a scale for each row, ``scatter`` and ``collect``, for one column."""
    entries, sums = np.empty_like(factors), np.zeros_like(factors)
    scores = np.empty_like(diagonal)
    spread(features, n_aligned, factors, table, None, entries, lanes)
    # A few rows at a time, so that their indices are read from memory once.
    for start in range(0, len(rows), 32):
        some = rows[start : start + 32]
        gather(indptr, indices, values, some, entries, scores, lanes)
        for i in range(len(some)):
            scores[i, 0] *= diagonal[start + i, 0]
        scatter(indptr, indices, values, some, scores, sums, lanes)
    collect(features, n_aligned, factors, sums, None, out, lanes)
