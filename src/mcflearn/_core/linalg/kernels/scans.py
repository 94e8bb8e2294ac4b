"""Single passes over the input: checking and summing it, and changing how it is stored."""

import numpy as np

from mcflearn._core.linalg.kernels.compiling import kernel
from mcflearn._types import Array

# Curvatures hold fourth powers of the values, which must stay finite in float64.
LARGEST_VALUE = 1e60

# Fibonacci hashing: 2^64 over the golden ratio, of whose product the top 20 bits are kept.
FIBONACCI_MULTIPLIER, HASH_SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(44)

WHOLE, FRACTIONAL, REPEATED_INDEX, BAD_INDEX, TOO_LARGE = range(5)


@kernel
def sum_sparse(
    indptr: Array,
    indices: Array,
    values: Array,
    weights: Array,
    sums: Array,
    absent: Array,
    negative: Array,
) -> tuple[int, float]:
    """Add each column's weighted values and squares to ``sums``.

    Returns what was found, and the size of the largest value. The third column of ``sums`` holds
    the last row seen, which finds repeated indices without needing sorted ones. ``absent`` gets
    the weight of NaN entries.
    """
    fractional, largest = False, 0.0
    for row in range(len(weights)):
        weight, stamp = weights[row], row + 1.0
        for j in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column, x = indices[j], np.float64(values[j])
            if column >= len(sums):
                return BAD_INDEX, largest
            if sums[column, 2] == stamp:
                return REPEATED_INDEX, largest
            sums[column, 2] = stamp
            if not 0 <= x <= largest:
                if np.isnan(x):
                    absent[column] += weight
                    continue
                largest = max(largest, float(abs(x)))
                negative[column] |= x < 0
            fractional |= x != np.rint(x)
            sums[column, 0] += weight * x
            sums[column, 1] += weight * x * x
    return TOO_LARGE if largest > LARGEST_VALUE else FRACTIONAL if fractional else WHOLE, largest


@kernel
def sum_dense(
    X: Array,
    weights: Array,
    origin: Array,
    first: Array,
    second: Array,
    absent: Array,
    lowest: Array,
    highest: Array,
) -> tuple[int, int]:
    """The same for ``X - origin``, without branches. Also returns the number of non-zeros."""
    n_stored = n_fractional = n_large = np.int64(0)
    for row in range(len(X)):
        weight = weights[row]
        for column in range(X.shape[1]):
            x = np.float64(X[row, column])
            hole = np.isnan(x)
            shifted = 0.0 if hole else x - origin[column]
            first[column] += weight * shifted
            second[column] += weight * shifted * shifted
            absent[column] += weight if hole else 0.0
            lowest[column] = x if x < lowest[column] else lowest[column]
            highest[column] = x if x > highest[column] else highest[column]
            n_stored += x != 0
            n_fractional += abs(x - np.rint(x)) > 0
            n_large += abs(x) > LARGEST_VALUE
    return TOO_LARGE if n_large else FRACTIONAL if n_fractional else WHOLE, int(n_stored)


@kernel
def compress(X: Array, indptr: Array, indices: Array, values: Array) -> None:
    """Store a dense matrix's non-zeros as CSR. The outputs have one place to spare."""
    count = np.uint64(0)
    for row in range(len(X)):
        for column in range(X.shape[1]):
            indices[count], values[count] = column, X[row, column]
            count += np.uint64(X[row, column] != 0)
        indptr[row + 1] = count


@kernel
def look_up(table: Array, indices: Array, out: Array) -> None:
    """``out = table[indices]``, without NumPy's 64-bit copy of the indices."""
    for j in range(len(indices)):
        out[j] = table[indices[j]]


@kernel
def tabulate(
    indptr: Array,
    indices: Array,
    values: Array,
    rows: Array,
    linear: Array | None,
    n_columns: int,
    waiting: Array,
    slots: Array,
    positions: Array,
    multipliers: Array | None,
    features: Array,
    amounts: Array,
) -> tuple[int, int]:
    """List the distinct (feature, amount) pairs of ``rows``, and each non-zero's place in the list.

    Place d is kept for (d, 1), the commonest pair; its amount stays 0 unless it occurs. Columns
    marked ``linear`` have only that pair, and their values go to ``multipliers``. Other pairs wait
    until the row's end, and are then looked up in ``slots``, a hash table in which a collision
    only lists a pair twice. Stops before a row that might overfill the list, and returns the
    numbers of rows and places done. ``waiting`` is as long as the longest row.
    """
    one, mask = np.uint64(1), np.uint64(len(slots) - 1)
    first = count = np.uint64(n_columns)
    written, spare = np.uint64(0), np.uint64(len(amounts) - 1)
    for i in range(len(rows)):
        start, stop = np.uint64(indptr[rows[i]]), np.uint64(indptr[rows[i] + 1])
        if count + (stop - start) > spare:
            return i, int(count)
        n_waiting = np.uint64(0)
        for j in range(stop - start):
            column, value = indices[start + j], values[start + j]
            plain = value == 1
            if linear is not None:
                plain |= linear[column]
                if multipliers is not None:
                    multipliers[written + j] = value if linear[column] else 1
            positions[written + j] = column
            amounts[np.uint64(column) if plain else spare] = 1
            waiting[n_waiting] = j
            n_waiting += np.uint64(not plain)
        for k in range(n_waiting):
            at = np.uint64(waiting[k])
            column, amount = indices[start + at], amounts.dtype.type(values[start + at])
            key = np.uint64(np.float32(amount).view(np.uint32)) << np.uint64(8) ^ np.uint64(column)
            slot = (key * FIBONACCI_MULTIPLIER >> HASH_SHIFT) & mask
            place = np.uint64(slots[slot])
            if not (
                first <= place < count and features[place] == column and amounts[place] == amount
            ):
                features[count], amounts[count], slots[slot] = column, amount, count
                place = count
                count += one
            positions[written + at] = place
        written += stop - start
    return len(rows), int(count)
