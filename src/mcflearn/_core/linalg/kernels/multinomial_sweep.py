"""A pass of dual coordinate descent for the multinomial loss's Gaussian form, in float32.

A row's duals are its probabilities p, and one ``pi``: all classes share the variance, so each
feature has one D beside a z for each class. The row adds ``weight * (is own class - p)`` times its
values to z. The other arrays are those of ``sweeps.py``, with a column for each class.
"""

import math

import numpy as np
from numpy import float32, uint64

from mcflearn._core.linalg.kernels.arithmetic import any_lane, exp, filled, log, where
from mcflearn._core.linalg.kernels.compiling import inlined, kernel
from mcflearn._core.linalg.kernels.lanes import (
    Lanes,
    add_up,
    count_panels,
    largest,
    load,
    prefetch,
    store,
    widen,
    zeros,
)
from mcflearn._core.linalg.kernels.row_steps import (
    CURVATURE,
    GAP,
    GAP_SCALE,
    IMBALANCE,
    INTERCEPT,
    INTERCEPT_STEP,
    LARGEST_EXPONENT,
    LEVERAGE,
    LOSS,
    MAX_ROW_STEPS,
    NORM,
    OVER_RELAXATION,
    PENALTY,
    SMALL_STEP,
    TINY,
    Pass,
)
from mcflearn._core.linalg.kernels.sweeps import KernelRows, fetch_next_row, variance_of
from mcflearn._types import Array

# The rows of ``work``. Logits are scores over the loss's scale c.
N_WORK_ROWS = 5
LOGIT, PROBABILITY, GOAL, STIFFNESS, STEP = range(N_WORK_ROWS)
# A logit may rise by this much in one Newton step, since its probability grows exponentially.
LARGEST_RISE = 2.0


@inlined
def _softmax(work: Array, lanes: Lanes) -> tuple[float, float]:
    """Set the probabilities from the logits. Returns the logits' logsumexp, and the entropy."""
    top = load(work, LOGIT, 0, lanes)
    for k in range(1, count_panels(work, lanes)):
        top = max(top, load(work, LOGIT, k, lanes))
    highest = largest(top)
    total = moment = zeros(work, lanes)
    for k in range(count_panels(work, lanes)):
        logit = max(load(work, LOGIT, k, lanes) - highest, -LARGEST_EXPONENT)
        odds = where(logit > -LARGEST_EXPONENT, exp(logit), 0)
        store(work, PROBABILITY, k, odds)
        total += odds
        moment += odds * logit
    inverse = float32(1) / add_up(total)
    for k in range(count_panels(work, lanes)):
        store(work, PROBABILITY, k, load(work, PROBABILITY, k, lanes) * inverse)
    log_total = largest(log(filled(add_up(total), top)))
    return highest + log_total, log_total - add_up(moment) * inverse


@inlined
def _newton_step(work: Array, lanes: Lanes) -> bool:
    """For ``logit + stiffness * p = goal``, whose Jacobian is diagonal but for one outer product.

    Sets the step, less its mean under p, and returns whether it is large.
    """
    above = below = zeros(work, lanes)
    for k in range(count_panels(work, lanes)):
        p = load(work, PROBABILITY, k, lanes)
        force = load(work, STIFFNESS, k, lanes) * p
        share = 1 / (1 + force)
        step = (load(work, GOAL, k, lanes) - load(work, LOGIT, k, lanes) - force) * share
        store(work, STEP, k, step)
        above += p * step
        below += p * share
    mean, is_large = add_up(above) / add_up(below), False
    for k in range(count_panels(work, lanes)):
        force = load(work, STIFFNESS, k, lanes) * load(work, PROBABILITY, k, lanes)
        step = load(work, STEP, k, lanes) - mean / (1 + force)
        store(work, STEP, k, step)
        is_large |= any_lane(abs(step) > SMALL_STEP)
    return is_large


@kernel
def sweep_classes(
    X: KernelRows,
    run: Pass,
    order: Array,
    labels: Array,
    pairs: float,
    z: Array,
    diagonal: Array,
    probabilities: Array,
    pis: Array,
    common: Array,
    totals: Array,
    row_gaps: Array,
    work: Array,
    scratch: Array,
    lanes: Lanes,
) -> None:
    """``pairs`` turns the sum of the classes' variances into that of a typical difference.

    The two rows of ``scratch`` are as long as any row of data.
    """
    indices, n_panels, zero = X.indices, count_panels(z, lanes), zeros(z, lanes)
    means, variances = scratch[0], scratch[1]
    for i in range(len(order)):
        row = order[i]
        start, stop = uint64(X.indptr[row]), uint64(X.indptr[row + 1])
        label, weight, old_pi = labels[row], X.weights[row], pis[row]
        fetch_next_row(X, order, i)
        leverage = float32(0)
        for k in range(n_panels):
            prefetch(probabilities, row, k, lanes)
        for j in range(start, stop):
            for k in range(n_panels):
                prefetch(z, indices[j], k, lanes)
            inverse = float32(1) / diagonal[indices[j]]
            means[j - start] = X.values[j] * inverse
            variances[j - start] = variance_of(X, X.bases[j]) * inverse * inverse
            leverage += X.values[j] * X.values[j] * inverse
        squares = expected = zero
        for k in range(n_panels):
            score = zero
            for j in range(start, stop):
                sums = load(z, indices[j], k, lanes)
                score += means[j - start] * sums
                squares += variances[j - start] * sums * sums
            store(work, LOGIT, k, score)
            expected += load(probabilities, row, k, lanes) * score
        v, norm = add_up(squares), weight * (work[LOGIT, label] - add_up(expected))
        scale = np.sqrt(float32(1) + float32(math.pi / 8) * pairs * v)
        for k in range(n_panels):
            score = load(work, LOGIT, k, lanes) + load(common, INTERCEPT, k, lanes)
            store(work, LOGIT, k, score * (float32(1) / scale))
        log_total, entropy = _softmax(work, lanes)
        pi_per_entropy = weight * pairs * float32(math.pi / 8) / scale

        # The row's part of the duality gap is the divergence of its old probabilities from these.
        divergence = zero
        for k in range(n_panels):
            old, p = load(probabilities, row, k, lanes), load(work, PROBABILITY, k, lanes)
            logit = load(work, LOGIT, k, lanes)
            divergence += old * (log(max(old, TINY)) - (logit - log_total) - 1) + p
            curvature = weight / scale * p * (1 - p)
            store(totals, CURVATURE, k, load(totals, CURVATURE, k, lanes) + widen(curvature))
            store(
                totals, LEVERAGE, k, load(totals, LEVERAGE, k, lanes) + widen(curvature * leverage)
            )
            own = leverage + load(common, INTERCEPT_STEP, k, lanes)
            stiffness = own * (weight / scale * float32(1 / OVER_RELAXATION))
            store(work, STIFFNESS, k, stiffness)
            store(work, GOAL, k, logit + stiffness * old)
        pi = pi_per_entropy * entropy
        gap = weight * scale * abs(add_up(divergence))
        gap += (pi - old_pi) * (pi - old_pi) * v / max(2 * pi, 2 * old_pi, TINY * weight)
        totals[LOSS, 0] += weight * scale * (log_total - work[LOGIT, label])
        totals[PENALTY, 0] += norm - old_pi * v
        totals[NORM, 0] += norm
        totals[GAP, 0] += gap
        row_gaps[row] = gap * common[GAP_SCALE, 0]
        if not run.solve or row_gaps[row] < run.negligible:
            continue

        n_steps = 0
        while _newton_step(work, lanes) and n_steps < MAX_ROW_STEPS:
            for k in range(n_panels):
                # While p is under 1 / stiffness the equation is nearly linear, so no limit applies.
                logit, step = load(work, LOGIT, k, lanes), load(work, STEP, k, lanes)
                free = log_total - log(max(load(work, STIFFNESS, k, lanes), 1)) - logit
                store(work, LOGIT, k, logit + min(step, max(free, 0) + LARGEST_RISE))
            log_total, entropy = _softmax(work, lanes)
            n_steps += 1
        total = zero
        for k in range(n_panels):
            p = load(work, PROBABILITY, k, lanes) * max(1 + load(work, STEP, k, lanes), 0)
            store(work, PROBABILITY, k, p)
            total += p
        inverse = float32(1) / add_up(total)
        pi_step = run.pi_rate * (pi_per_entropy * entropy - old_pi)
        pis[row] = old_pi + pi_step
        for j in range(start, stop):
            diagonal[indices[j]] += pi_step * variance_of(X, X.bases[j])
        for k in range(n_panels):
            p = load(work, PROBABILITY, k, lanes) * inverse
            z_step = weight * (load(probabilities, row, k, lanes) - p)
            store(probabilities, row, k, p)
            store(common, IMBALANCE, k, load(common, IMBALANCE, k, lanes) + z_step)
            moved = load(common, INTERCEPT_STEP, k, lanes) * z_step
            store(common, INTERCEPT, k, load(common, INTERCEPT, k, lanes) + moved)
            for j in range(start, stop):
                store(z, indices[j], k, load(z, indices[j], k, lanes) + X.values[j] * z_step)
