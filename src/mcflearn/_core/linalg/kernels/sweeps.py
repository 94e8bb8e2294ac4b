"""Passes of dual coordinate descent over the rows of a CSR matrix, in float32.

The weights are ``z / D``. ``table`` holds z and D side by side, a row for each feature, and each
row of data has added its share to both. ``state`` has a row for each row of data, whose panels
are named below, and ``common`` a row for each number that an output keeps.

A pass visits ``order``, adds the objective and the duality gap to ``totals`` as it finds them,
and changes nothing unless it is to ``solve``.
"""

import numpy as np
from numpy import float32

from mcflearn._core.linalg.kernels.arithmetic import any_lane, exp, filled, log, where
from mcflearn._core.linalg.kernels.compiling import inlined, kernel
from mcflearn._core.linalg.kernels.lanes import Floats, Lanes, load, prefetch, store, widen, zeros
from mcflearn._core.linalg.kernels.row_steps import LARGEST_EXPONENT, QUADRATIC, TINY, visit
from mcflearn._core.linalg.kernels.runs import (
    RUN,
    add_pairs,
    fetch,
    first_lane,
    gather_pairs,
    lanes_between,
    load_run,
    store_run,
    total,
)
from mcflearn._types import Array

TARGET, WEIGHT, SHORTFALL, BETA, PI = STATE = range(5)
# The intercept moves by INTERCEPT_STEP times each change in IMBALANCE, which is the sum of y beta.
# A row whose gap is under NEGLIGIBLE in every lane is left as it is.
INTERCEPT, IMBALANCE, INTERCEPT_STEP, VARIANCE_SCALE, NEGLIGIBLE = COMMON = range(5)
# LEVERAGE is the sum of the rows' sum_d x_d^2 / D_d, each times its curvature.
# NORM is sum_d D_d w_d^2, for losses on moments only.
OBJECTIVE, GAP, CURVATURE, LEVERAGE, NORM = TOTALS = range(5)
# How K depends on the value x, for a step size s: log(q + (1 - q) exp(t s x)), or x times
# log(q + (1 - q) exp(t s)), or x (exp(t s) - 1) / s.
DROPPED_WHOLE, DROPPED_BY_UNIT, REDRAWN = range(3)

# The table's rows are fetched so many non-zeros ahead.
LOOK_AHEAD = 24
# The first cache lines of a row are fetched during the row before. The processor does the rest.
LINE, FETCHED_VALUES = 16, 96


@kernel
def shuffle(order: Array, seed: int) -> None:
    """Fisher and Yates, with Knuth's 64-bit linear congruential generator."""
    random = np.uint64(seed)
    for i in range(len(order) - 1, 0, -1):
        random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        other = ((random >> np.uint64(32)) * np.uint64(i + 1)) >> np.uint64(32)
        order[i], order[other] = order[other], order[i]


@inlined
def _fetch_row(indptr: Array, indices: Array, values: Array, order: Array, i: int) -> None:
    row = order[min(i + 1, len(order) - 1)]
    start = indptr[row]
    for j in range(start, min(indptr[row + 1] + LINE - 1, start + FETCHED_VALUES), LINE):
        fetch(indices, j)
        fetch(values, j)


@inlined
def _shortfall(loss: int, target: Floats, score: Floats, margin: float) -> tuple[Floats, Floats]:
    """And the sign with which the score lessens it."""
    if loss == QUADRATIC:
        return target - score, filled(1, score)
    return margin - target * score, target


@kernel
def sweep_outputs(
    indptr: Array,
    indices: Array,
    means: Array,
    bases: Array,
    linear: float,
    square: float,
    loss: int,
    margin: float,
    order: Array,
    solve: bool,
    table: Array,
    state: Array,
    common: Array,
    totals: Array,
    row_gaps: Array,
    lanes: Lanes,
) -> None:
    """For a loss on moments, with an output in each lane.

    A non-zero's variance is ``b * (linear + square * b)``, for b its entry in ``bases``.
    """
    intercept, imbalance = load(common, INTERCEPT, 0, lanes), load(common, IMBALANCE, 0, lanes)
    intercept_step = load(common, INTERCEPT_STEP, 0, lanes)
    variance_scale = load(common, VARIANCE_SCALE, 0, lanes)
    negligible = load(common, NEGLIGIBLE, 0, lanes)
    objective = gap = curvatures = leverages = norm = zeros(totals, lanes)
    last = np.uint64(len(indices) - 1)
    for i in range(len(order)):
        row = order[i]
        start, stop = np.uint64(indptr[row]), np.uint64(indptr[row + 1])
        _fetch_row(indptr, indices, means, order, i)
        score = v = leverage = zeros(table, lanes)
        following = np.uint64(indptr[order[min(i + 1, len(order) - 1)]])
        for j in range(start, stop):
            ahead = j + np.uint64(LOOK_AHEAD)
            ahead = min(ahead if ahead < stop else ahead - stop + following, last)
            prefetch(table, indices[ahead], 0, lanes)
            prefetch(table, indices[ahead], 1, lanes)
            x, base = means[j], bases[j]
            inverse = 1 / load(table, indices[j], 1, lanes)
            w = load(table, indices[j], 0, lanes) * inverse
            score += x * w
            v += (base * (linear + square * base) * w) * w
            leverage += x * x * inverse
        v *= variance_scale
        a, sign = _shortfall(loss, load(state, row, TARGET, lanes), score + intercept, margin)
        beta, pi = load(state, row, BETA, lanes), load(state, row, PI, lanes)
        value, own, row_gap, new = visit(
            loss,
            a,
            v,
            leverage + intercept_step,
            zeros(table, lanes),
            load(state, row, WEIGHT, lanes),
            (load(state, row, SHORTFALL, lanes), beta, pi),
            solve,
        )
        # Summed over the rows, the second term is the penalty, since D w = z.
        objective += widen(value + 0.5 * (sign * beta * score - pi * v))
        gap += widen(row_gap)
        norm += widen(sign * beta * score)
        curvatures += widen(own)
        leverages += widen(own * leverage)
        row_gaps[row] = any_lane(negligible < row_gap)
        if not solve or not any_lane(negligible < row_gap):
            continue
        store(state, row, SHORTFALL, new[0])
        store(state, row, BETA, new[1])
        store(state, row, PI, new[2])
        z_step, d_step = sign * (new[1] - beta), variance_scale * (new[2] - pi)
        imbalance += z_step
        intercept += intercept_step * z_step
        for j in range(start, stop):
            column, base = indices[j], bases[j]
            store(table, column, 0, load(table, column, 0, lanes) + means[j] * z_step)
            variance = base * (linear + square * base)
            store(table, column, 1, load(table, column, 1, lanes) + variance * d_step)
    store(common, INTERCEPT, 0, intercept)
    store(common, IMBALANCE, 0, imbalance)
    store(totals, OBJECTIVE, 0, objective)
    store(totals, GAP, 0, gap)
    store(totals, NORM, 0, norm)
    store(totals, CURVATURE, 0, curvatures)
    store(totals, LEVERAGE, 0, leverages)


@kernel
def sweep_output(
    indptr: Array,
    indices: Array,
    means: Array,
    bases: Array,
    linear: float,
    square: float,
    loss: int,
    margin: float,
    order: Array,
    solve: bool,
    table: Array,
    state: Array,
    common: Array,
    totals: Array,
    row_gaps: Array,
) -> None:
    """The same for one output, with consecutive non-zeros in the lanes."""
    zero = filled(0, load_run(means, 0))
    intercept, imbalance = common[INTERCEPT, 0], common[IMBALANCE, 0]
    intercept_step, variance_scale = common[INTERCEPT_STEP, 0], common[VARIANCE_SCALE, 0]
    linear, square = linear * variance_scale, square * variance_scale
    objective = gap = curvatures = leverages = norm = 0.0
    last = len(indices) - RUN
    for i in range(len(order)):
        row = order[i]
        start, stop = indptr[row], indptr[row + 1]
        _fetch_row(indptr, indices, means, order, i)
        score = v = leverage = zero
        for j in range(start, stop, RUN):
            # A run may reach into other rows, whose lanes are masked, but not past the array.
            at = min(j, last)
            inside = lanes_between(j - at, stop - at)
            x, base = where(inside, load_run(means, at), 0), where(inside, load_run(bases, at), 0)
            z, d = gather_pairs(table, indices, at)
            inverse = 1 / d
            w = z * inverse
            score += x * w
            v += (base * (linear + square * base) * w) * w
            leverage += x * x * inverse
        score, v, leverage = total(score), total(v), total(leverage)
        a, sign = _shortfall(loss, filled(state[row, TARGET], v), score + intercept, margin)
        beta, pi = filled(state[row, BETA], v), filled(state[row, PI], v)
        value, own, row_gap, new = visit(
            loss,
            a,
            v,
            leverage + intercept_step,
            zero,
            filled(state[row, WEIGHT], v),
            (filled(state[row, SHORTFALL], v), beta, pi),
            solve,
        )
        objective += first_lane(value + 0.5 * (sign * beta * score - pi * v))
        gap += first_lane(row_gap)
        norm += first_lane(sign * beta * score)
        row_gaps[row] = first_lane(row_gap)
        curvatures += first_lane(own)
        leverages += first_lane(own * leverage)
        if not solve or first_lane(row_gap) <= common[NEGLIGIBLE, 0]:
            continue
        state[row, SHORTFALL], state[row, BETA] = first_lane(new[0]), first_lane(new[1])
        state[row, PI] = first_lane(new[2])
        z_step, d_step = sign * (new[1] - beta), new[2] - pi
        imbalance += first_lane(z_step)
        intercept += intercept_step * first_lane(z_step)
        for j in range(start, stop, RUN):
            at = min(j, last)
            inside = lanes_between(j - at, stop - at)
            x, base = where(inside, load_run(means, at), 0), where(inside, load_run(bases, at), 0)
            add_pairs(table, indices, at, x * z_step, base * (linear + square * base) * d_step)
    common[INTERCEPT, 0], common[IMBALANCE, 0] = intercept, imbalance
    totals[OBJECTIVE, 0], totals[GAP, 0] = objective, gap
    totals[CURVATURE, 0], totals[LEVERAGE, 0] = curvatures, leverages
    totals[NORM, 0] = norm


@kernel
def sweep_cumulants(
    indptr: Array,
    indices: Array,
    values: Array,
    family: int,
    q: float,
    size: float,
    floor: float,
    shares: Array,
    parabolas: Array,
    loss: int,
    order: Array,
    solve: bool,
    table: Array,
    state: Array,
    common: Array,
    totals: Array,
    row_gaps: Array,
) -> None:
    """For a loss on cumulants and one output."""
    zero = filled(0, load_run(values, 0))
    intercept, imbalance = common[INTERCEPT, 0], common[IMBALANCE, 0]
    intercept_step = common[INTERCEPT_STEP, 0]
    z_shares, d_shares = shares[0], shares[1]
    z_units, d_units = parabolas[0], parabolas[1]
    keep = float32(1) - q
    objective = gap = curvatures = leverages = 0.0
    last = len(indices) - RUN
    for i in range(len(order)):
        row = order[i]
        start, stop = indptr[row], indptr[row + 1]
        _fetch_row(indptr, indices, values, order, i)
        _fetch_row(indptr, z_shares, d_shares, order, i)
        y, beta = state[row, TARGET], state[row, BETA]
        a = leverage = drift = penalty = stale = zero
        for j in range(start, stop, RUN):
            at = min(j, last)
            inside = lanes_between(j - at, stop - at)
            x = where(inside, load_run(values, at), 0)
            z, d = gather_pairs(table, indices, at)
            inverse = 1 / d
            w = z * inverse
            step, count = (
                (x * size, filled(1, x)) if family == DROPPED_WHOLE else (filled(size, x), x)
            )
            exponent = step * w * -y
            capped = min(exponent, LARGEST_EXPONENT)
            growth = exp(max(capped, -LARGEST_EXPONENT))
            if family == REDRAWN:
                a += x * (growth - 1) * (1 / size)
                slope = x * growth
                curvature = size * max(slope, floor * x)
            else:
                mixture = q + keep * growth
                kept = keep * growth / mixture
                a += count * (log(mixture) + (exponent - capped))
                slope = count * step * kept
                curvature = count * step * step * max(kept * (1 - kept), floor * q * keep)
            d_share = load_run(d_shares, at)
            force = where(inside, y * (load_run(z_shares, at) - d_share * w), 0)
            error = force - beta * slope
            leverage += slope * slope * inverse
            drift += slope * inverse * error
            penalty += force * w
            if not solve:
                stale += error * error / max(d_share, TINY)
            store_run(z_units, j - start, y * slope + curvature * w)
            store_run(d_units, j - start, curvature)
        value, own, row_gap, new = visit(
            loss,
            total(a) - y * intercept,
            zero,
            total(leverage) + intercept_step,
            total(drift),
            filled(state[row, WEIGHT], a),
            (filled(state[row, SHORTFALL], a), filled(beta, a), zero),
            solve,
        )
        objective += first_lane(value + 0.5 * y * total(penalty))
        gap += first_lane(row_gap + 0.5 * total(stale))
        row_gaps[row] = first_lane(row_gap + 0.5 * total(stale))
        curvatures += first_lane(own)
        leverages += first_lane(own * total(leverage))
        if not solve or first_lane(row_gap) <= common[NEGLIGIBLE, 0]:
            continue
        new_beta = first_lane(new[1])
        state[row, SHORTFALL], state[row, BETA] = first_lane(new[0]), new_beta
        imbalance += y * (new_beta - beta)
        intercept += intercept_step * y * (new_beta - beta)
        for j in range(start, stop, RUN):
            at = min(j, last)
            inside = lanes_between(j - at, stop - at)
            z_old, d_old = load_run(z_shares, at), load_run(d_shares, at)
            z_new = where(inside, new_beta * load_run(z_units, j - start), z_old)
            d_new = where(inside, new_beta * load_run(d_units, j - start), d_old)
            store_run(z_shares, at, z_new)
            store_run(d_shares, at, d_new)
            add_pairs(table, indices, at, z_new - z_old, d_new - d_old)
    common[INTERCEPT, 0], common[IMBALANCE, 0] = intercept, imbalance
    totals[OBJECTIVE, 0], totals[GAP, 0] = objective, gap
    totals[CURVATURE, 0], totals[LEVERAGE, 0] = curvatures, leverages
