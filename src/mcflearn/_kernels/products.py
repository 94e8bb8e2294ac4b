"""Products of chosen CSR rows with a table that has a column for each output.

The matrix has an unstored last column of ones, so a table's last row is the intercept.
``values=None`` stands for a matrix of ones and zeros.
"""

from typing import Any

from mcflearn._kernels.compiling import kernel
from mcflearn._kernels.lanes import add_up, count_panels, load, store, value_at, zeros
from mcflearn._types import Array


@kernel
def gather(
    indptr: Array, indices: Array, values: Any, rows: Array, table: Array, out: Array, lanes: Any
) -> None:
    """out = X[rows] @ table."""
    for i in range(len(rows)):
        start, stop = indptr[rows[i]], indptr[rows[i] + 1]
        columns = indices[start:stop]
        whole = len(columns) // 4
        for k in range(count_panels(table, lanes)):
            # Four sums, so that an addition does not wait for the one before it.
            a = load(table, len(table) - 1, k, lanes)
            b = c = d = zeros(table, lanes)
            for j in range(0, 4 * whole, 4):
                a = a + value_at(values, start + j, table) * load(table, columns[j], k, lanes)
                b = b + value_at(values, start + j + 1, table) * load(
                    table, columns[j + 1], k, lanes
                )
                c = c + value_at(values, start + j + 2, table) * load(
                    table, columns[j + 2], k, lanes
                )
                d = d + value_at(values, start + j + 3, table) * load(
                    table, columns[j + 3], k, lanes
                )
            for j in range(4 * whole, len(columns)):
                a = a + value_at(values, start + j, table) * load(table, columns[j], k, lanes)
            store(out, i, k, (a + b) + (c + d))


@kernel
def scatter(
    indptr: Array, indices: Array, values: Any, rows: Array, weights: Array, out: Array, lanes: Any
) -> None:
    """out += X[rows].T @ weights."""
    last = len(out) - 1
    for i in range(len(rows)):
        start, stop = indptr[rows[i]], indptr[rows[i] + 1]
        columns = indices[start:stop]
        for k in range(count_panels(out, lanes)):
            weight = load(weights, i, k, lanes)
            store(out, last, k, load(out, last, k, lanes) + weight)
            for j in range(len(columns)):
                term = value_at(values, start + j, out) * weight
                store(out, columns[j], k, load(out, columns[j], k, lanes) + term)


@kernel
def spread(
    features: Array, factors: Array, table: Array, base: Any, out: Array, lanes: Any
) -> None:
    """out = factors * table[features], less the table's column ``base`` if one is given.

    ``factors`` has a row for each feature listed, or one row for all.
    """
    step = int(len(factors) > 1)
    for i in range(len(features)):
        for k in range(count_panels(table, lanes)):
            entry = load(table, features[i], k, lanes)
            if base is not None:
                entry = entry - table[features[i], base]
            store(out, i, k, load(factors, i * step, k, lanes) * entry)


@kernel
def collect(
    features: Array, factors: Array, sums: Array, base: Any, out: Array, lanes: Any
) -> None:
    """The transpose of ``spread``, added to ``out``."""
    step = int(len(factors) > 1)
    for i in range(len(features)):
        total = zeros(out, lanes)
        for k in range(count_panels(out, lanes)):
            term = load(factors, i * step, k, lanes) * load(sums, i, k, lanes)
            store(out, features[i], k, load(out, features[i], k, lanes) + term)
            total = total + term
        if base is not None:
            out[features[i], base] -= add_up(total)
