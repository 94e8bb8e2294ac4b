"""Passes of dual coordinate descent over the rows of a CSR matrix, in float32.

The weights are ``z / D``. ``sums`` holds z and D side by side, a row for each feature, and each row
of data has added its share to both. A pass reads each row in ``order``, lets ``row_steps.visit``
choose its new duals, and adds the changes to ``sums``. ``row_gaps`` gets each row's share of the
allowed gap.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from mcflearn._core.linalg.kernels.arithmetic import filled, where
from mcflearn._core.linalg.kernels.bits import will_read
from mcflearn._core.linalg.kernels.compiling import inlined, kernel
from mcflearn._core.linalg.kernels.cumulants import Cumulants, parabola
from mcflearn._core.linalg.kernels.lanes import Floats, Lanes, load, prefetch, store, zeros
from mcflearn._core.linalg.kernels.row_steps import (
    BETA,
    N_STATES,
    TARGET,
    TINY,
    Pass,
    Reading,
    visit,
)
from mcflearn._core.linalg.kernels.runs import (
    RUN,
    add_pairs,
    gather_pairs,
    lanes_between,
    load_run,
    store_run,
    total,
)
from mcflearn._types import Array

# The rows of ``sums`` are fetched so many non-zeros ahead.
LOOK_AHEAD = 24
# A row is fetched during the row before: so many values at once, and the rest as that one is read.
VALUES_PER_LINE, FETCHED_VALUES = 16, 32
ONE_OUTPUT = (0,)


class KernelRows(NamedTuple):
    """A CSR matrix with at least ``RUN`` non-zeros, and the noise on it.

    A non-zero's variance is ``b * (linear + square * b)``, for b its entry in ``bases``. That
    covers the built-in noises without a second array of values.
    """

    indptr: Array
    indices: Array
    values: Array  # their means, for a loss on moments
    weights: Array
    bases: Array
    linear: np.float32
    square: np.float32


@kernel
def shuffle(order: Array, seed: int) -> None:
    """Fisher and Yates, with Knuth's 64-bit linear congruential generator."""
    random = uint64(seed)
    for i in range(len(order) - 1, 0, -1):
        random = random * uint64(6364136223846793005) + uint64(1442695040888963407)
        other = ((random >> uint64(32)) * uint64(i + 1)) >> uint64(32)
        order[i], order[other] = order[other], order[i]


@kernel
def fill_sums(penalty: Array, sums: Array) -> None:
    """z = 0 and D = penalty. Lanes past the penalty's columns get its last."""
    width, last = sums.shape[1] // 2, penalty.shape[1] - 1
    for d in range(len(sums)):
        for k in range(width):
            sums[d, k], sums[d, width + k] = 0, penalty[d, min(k, last)]


@inlined
def fetch_next_row(X: KernelRows, order: Array, i: int) -> int:
    """Returns where it starts."""
    row = order[min(i + 1, len(order) - 1)]
    start = X.indptr[row]
    for j in range(start, start + FETCHED_VALUES, VALUES_PER_LINE):
        will_read(X.indices, j)
        will_read(X.values, j)
    return start


@inlined
def variance_of(X: KernelRows, base: Floats) -> Floats:
    return base * (X.linear + X.square * base)


@inlined
def _run_at(X: KernelRows, j: int, stop: int) -> tuple[int, Floats]:
    """Where to load the run that starts at j, and the mask of its lanes that come before ``stop``.

    A run may reach into other rows, but not past the end of the arrays.
    """
    at = min(j, len(X.indices) - RUN)
    return at, lanes_between(j - at, stop - at)


@kernel
def sweep_outputs(
    X: KernelRows,
    run: Pass,
    order: Array,
    sums: Array,
    state: Array,
    common: Array,
    totals: Array,
    row_gaps: Array,
    lanes: Lanes,
) -> None:
    """For a loss on moments, with an output in each lane."""
    indices, zero, last = X.indices, zeros(sums, lanes), uint64(len(X.indices) - 1)
    for i in range(len(order)):
        row = order[i]
        start, stop = uint64(X.indptr[row]), uint64(X.indptr[row + 1])
        following = uint64(fetch_next_row(X, order, i))
        score = v = leverage = shrinkage = zero
        for j in range(start, stop):
            ahead = j + uint64(LOOK_AHEAD)
            ahead = min(ahead if ahead < stop else ahead - stop + following, last)
            prefetch(sums, indices[ahead], 0, lanes)
            prefetch(sums, indices[ahead], 1, lanes)
            x, inverse = X.values[j], 1 / load(sums, indices[j], 1, lanes)
            w = load(sums, indices[j], 0, lanes) * inverse
            weighted = variance_of(X, X.bases[j]) * w
            score += x * w
            v += weighted * w
            leverage += x * (x * inverse)
            shrinkage += weighted * (x * inverse)
        found = Reading(X.weights[row], score, leverage, v, shrinkage, zero, zero, zero, zero)
        moved, z_step, d_step, row_gaps[row] = visit(run, state, common, totals, row, found, lanes)
        for j in range(start, stop if moved else start):
            column, variance = indices[j], variance_of(X, X.bases[j])
            store(sums, column, 0, load(sums, column, 0, lanes) + X.values[j] * z_step)
            store(sums, column, 1, load(sums, column, 1, lanes) + variance * d_step)


@kernel
def sweep_output(
    X: KernelRows,
    run: Pass,
    order: Array,
    sums: Array,
    state: Array,
    common: Array,
    totals: Array,
    row_gaps: Array,
) -> None:
    """The same for one output, with consecutive non-zeros in the lanes."""
    zero = filled(0, load_run(X.values, 0))
    for i in range(len(order)):
        row = order[i]
        start, stop = X.indptr[row], X.indptr[row + 1]
        ahead = fetch_next_row(X, order, i) + FETCHED_VALUES - start
        score = v = leverage = shrinkage = zero
        for j in range(start, stop, RUN):
            at, inside = _run_at(X, j, stop)
            will_read(X.indices, j + ahead)
            will_read(X.values, j + ahead)
            z, d = gather_pairs(sums, X.indices, at)
            x, inverse = load_run(X.values, at), where(inside, 1 / d, 0)
            w = z * inverse
            weighted = variance_of(X, load_run(X.bases, at)) * w
            score += x * w
            v += weighted * w
            leverage += x * (x * inverse)
            shrinkage += weighted * (x * inverse)
        score, v, leverage, shrinkage = total(score), total(v), total(leverage), total(shrinkage)
        found = Reading(X.weights[row], score, leverage, v, shrinkage, zero, zero, zero, zero)
        moved, z_step, d_step, row_gaps[row] = visit(
            run, state, common, totals, row, found, ONE_OUTPUT
        )
        for j in range(start, stop if moved else start, RUN):
            at, inside = _run_at(X, j, stop)
            z_change = where(inside, load_run(X.values, at) * z_step, 0)
            d_change = where(inside, variance_of(X, load_run(X.bases, at)) * d_step, 0)
            add_pairs(sums, X.indices, at, z_change, d_change)


@kernel
def sweep_cumulants(
    X: KernelRows,
    run: Pass,
    order: Array,
    sums: Array,
    state: Array,
    common: Array,
    totals: Array,
    row_gaps: Array,
    noise: Cumulants,
    shares: Array,
    scratch: Array,
) -> None:
    """For a loss on cumulants and one output.

    A row adds beta times a parabola for each of its K's. The two rows of ``shares`` keep what each
    non-zero has added to z and to D. Those of ``scratch`` are a run longer than any row of data.
    """
    zero = filled(0, load_run(X.values, 0))
    z_shares, d_shares, z_units, d_units = shares[0], shares[1], scratch[0], scratch[1]
    for i in range(len(order)):
        row = order[i]
        start, stop = X.indptr[row], X.indptr[row + 1]
        following = fetch_next_row(X, order, i)
        for j in range(following, following + FETCHED_VALUES, VALUES_PER_LINE):
            will_read(z_shares, j)
            will_read(d_shares, j)
        y, beta = state[N_STATES * row + TARGET, 0], state[N_STATES * row + BETA, 0]
        # A loop of its own lets the loads of several runs overlap.
        for j in range(start, stop, RUN):
            at, inside = _run_at(X, j, stop)
            z, d = gather_pairs(sums, X.indices, at)
            inverse = where(inside, 1 / d, 0)
            store_run(z_units, j - start, z * inverse)
            store_run(d_units, j - start, inverse)
        exponent = leverage = drift = staleness = norm = penalty = zero
        for j in range(start, stop, RUN):
            at, inside = _run_at(X, j, stop)
            w, inverse = load_run(z_units, j - start), load_run(d_units, j - start)
            ahead = j - start + following + FETCHED_VALUES
            will_read(X.indices, ahead)
            will_read(X.values, ahead)
            will_read(z_shares, ahead)
            will_read(d_shares, ahead)
            x = where(inside, load_run(X.values, at), 0)
            value, derivative, curvature = parabola(noise, -y * w, x)
            z_share, d_share = load_run(z_shares, at), load_run(d_shares, at)
            force = where(inside, z_share - d_share * w, 0)
            error = y * force - beta * derivative
            exponent += value
            leverage += derivative * (derivative * inverse)
            drift += error * (derivative * inverse)
            norm += z_share * w
            penalty += force * w
            if not run.solve:
                staleness += error * error / max(d_share, TINY * X.weights[row])
            store_run(z_units, j - start, y * derivative + curvature * w)
            store_run(d_units, j - start, curvature)
        found = Reading(
            X.weights[row],
            -y * total(exponent),
            total(leverage),
            zero,
            zero,
            total(drift),
            total(staleness),
            total(norm),
            total(penalty),
        )
        moved, _, _, row_gaps[row] = visit(run, state, common, totals, row, found, ONE_OUTPUT)
        beta = state[N_STATES * row + BETA, 0]
        for j in range(start, stop if moved else start, RUN):
            at, inside = _run_at(X, j, stop)
            z_old, d_old = load_run(z_shares, at), load_run(d_shares, at)
            z_new = where(inside, beta * load_run(z_units, j - start), z_old)
            d_new = where(inside, beta * load_run(d_units, j - start), d_old)
            store_run(z_shares, at, z_new)
            store_run(d_shares, at, d_new)
            add_pairs(sums, X.indices, at, z_new - z_old, d_new - d_old)
