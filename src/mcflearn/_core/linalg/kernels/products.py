"""Products of chosen CSR rows with coefficients that have a column for each output.

The matrix has an unstored last column of ones, so the coefficients' last row is the intercept.
``values=None`` stands for a matrix of ones and zeros. Positions are unsigned, which spares Numba
its test for negative indices.
"""

from numpy import uint64

from mcflearn._core.linalg.kernels import arithmetic  # noqa: F401 (operators on panels)
from mcflearn._core.linalg.kernels.compiling import kernel
from mcflearn._core.linalg.kernels.lanes import (
    Lanes,
    add_up,
    count_panels,
    load,
    prefetch,
    store,
    value_at,
    zeros,
)
from mcflearn._types import Array

# About as many float32 values as a core's own cache holds, and how many non-zeros to fetch ahead.
CACHED_VALUES, LOOK_AHEAD = 200_000, 48


@kernel
def gather(
    indptr: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    coef: Array,
    out: Array,
    lanes: Lanes,
) -> None:
    """out = X[rows] @ coef."""
    for i in range(len(rows)):
        start, stop = uint64(indptr[rows[i]]), uint64(indptr[rows[i] + 1])
        for k in range(count_panels(coef, lanes)):
            # Four sums, so that an addition does not wait for the one before it.
            a = load(coef, len(coef) - 1, k, lanes)
            b = c = d = zeros(coef, lanes)
            j = start
            while j + uint64(4) <= stop:
                j1, j2, j3 = j + uint64(1), j + uint64(2), j + uint64(3)
                a = a + value_at(values, j, coef) * load(coef, indices[j], k, lanes)
                b = b + value_at(values, j1, coef) * load(coef, indices[j1], k, lanes)
                c = c + value_at(values, j2, coef) * load(coef, indices[j2], k, lanes)
                d = d + value_at(values, j3, coef) * load(coef, indices[j3], k, lanes)
                j += uint64(4)
            while j < stop:
                a = a + value_at(values, j, coef) * load(coef, indices[j], k, lanes)
                j += uint64(1)
            store(out, i, k, (a + b) + (c + d))


@kernel
def scatter(
    indptr: Array,
    indices: Array,
    values: Array | None,
    rows: Array,
    weights: Array,
    out: Array,
    lanes: Lanes,
) -> None:
    """out += X[rows].T @ weights."""
    # Stores that miss the cache wait in line, so a large result is fetched ahead.
    is_large, last = len(lanes) > 4 and out.size > CACHED_VALUES, uint64(len(indices) - 1)
    for k in range(count_panels(out, lanes)):
        total = zeros(out, lanes)
        for i in range(len(rows)):
            weight = load(weights, i, k, lanes)
            total = total + weight
            for j in range(uint64(indptr[rows[i]]), uint64(indptr[rows[i] + 1])):
                if is_large:
                    prefetch(out, indices[min(j + uint64(LOOK_AHEAD), last)], k, lanes)
                column = indices[j]
                store(
                    out, column, k, load(out, column, k, lanes) + value_at(values, j, out) * weight
                )
        store(out, len(out) - 1, k, load(out, len(out) - 1, k, lanes) + total)


@kernel
def spread(
    features: Array, factors: Array, coef: Array, base: int | None, out: Array, lanes: Lanes
) -> None:
    """out = factors * coef[features], less the column ``base`` of ``coef`` if one is given.

    ``factors`` has a row for each feature listed, or one row for all.
    """
    step = uint64(len(factors) > 1)
    for i in range(uint64(len(features))):
        feature = features[i]
        for k in range(count_panels(coef, lanes)):
            entry = load(coef, feature, k, lanes)
            if base is not None:
                entry = entry - coef[feature, base]
            store(out, i, k, load(factors, i * step, k, lanes) * entry)


@kernel
def collect(
    features: Array, factors: Array, sums: Array, base: int | None, out: Array, lanes: Lanes
) -> None:
    """The transpose of ``spread``, added to ``out``."""
    step = uint64(len(factors) > 1)
    for i in range(uint64(len(features))):
        feature, total = features[i], zeros(out, lanes)
        for k in range(count_panels(out, lanes)):
            term = load(factors, i * step, k, lanes) * load(sums, i, k, lanes)
            store(out, feature, k, load(out, feature, k, lanes) + term)
            total = total + term
        if base is not None:
            out[feature, base] -= add_up(total)
