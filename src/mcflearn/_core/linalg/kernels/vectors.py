"""Fused sweeps over arrays the size of the weights, each in place of several NumPy passes.

Per-lane numbers come and go as (1, width) arrays. Sums are kept in float64.
"""

from mcflearn._core.linalg.kernels import arithmetic  # noqa: F401 (operators on panels)
from mcflearn._core.linalg.kernels.compiling import kernel, summing_kernel
from mcflearn._core.linalg.kernels.lanes import (
    Lanes,
    add_up,
    count_panels,
    load,
    store,
    widen,
    zeros,
)
from mcflearn._types import Array


@summing_kernel
def weighted_dot(a: Array, b: Array, weights: Array, total: Array, lanes: Lanes) -> None:
    """total = sum(a * b * weights)."""
    running = zeros(total, lanes)
    for i in range(len(a)):
        for k in range(count_panels(a, lanes)):
            term = load(a, i, k, lanes) * load(weights, i, k, lanes)
            running = running + widen(term * load(b, i, k, lanes))
    store(total, 0, 0, running)


@summing_kernel
def add_diagonal_and_outer(
    out: Array, diagonal: Array, x: Array, column: Array, row: Array, total: Array, lanes: Lanes
) -> None:
    """out += diagonal * x + outer(column, row); total = sum(out * x)."""
    running = zeros(total, lanes)
    for i in range(len(out)):
        for k in range(count_panels(out, lanes)):
            entry = load(x, i, k, lanes)
            result = load(out, i, k, lanes) + load(diagonal, i, k, lanes) * entry
            result = result + column[i] * load(row, 0, k, lanes)
            store(out, i, k, result)
            running = running + widen(result * entry)
    store(total, 0, 0, running)


@kernel
def add_product(out: Array, x: Array, factors: Array, lanes: Lanes) -> None:
    """out += x * factors, where ``factors`` is an array like x or one column."""
    for i in range(len(out)):
        for k in range(count_panels(out, lanes)):
            if len(lanes) > 1 and factors.shape[1] == 1:
                term = load(x, i, k, lanes) * factors[i, 0]
            else:
                term = load(x, i, k, lanes) * load(factors, i, k, lanes)
            store(out, i, k, load(out, i, k, lanes) + term)


@kernel
def dot_rows(a: Array, b: Array, out: Array, lanes: Lanes) -> None:
    """out = (a * b).sum(axis=1), as a column."""
    for i in range(len(a)):
        running = zeros(a, lanes)
        for k in range(count_panels(a, lanes)):
            running = running + load(a, i, k, lanes) * load(b, i, k, lanes)
        out[i, 0] = add_up(running)


@kernel
def invert_diagonal(diagonal: Array, column: Array, out: Array, row: Array, lanes: Lanes) -> None:
    """out = 1 / (diagonal + outer(column, row))."""
    one = out.dtype.type(1)
    for i in range(len(out)):
        for k in range(count_panels(out, lanes)):
            entry = load(diagonal, i, k, lanes) + column[i] * load(row, 0, k, lanes)
            store(out, i, k, one / entry)


@summing_kernel
def advance(
    x: Array, r: Array, p: Array, q: Array, inverse: Array, a: Array, total: Array, lanes: Lanes
) -> None:
    """x += a * p; r -= a * q; total = sum(r * inverse * r)."""
    length, running = load(a, 0, 0, lanes), zeros(total, lanes)
    for i in range(len(x)):
        for k in range(count_panels(x, lanes)):
            store(x, i, k, load(x, i, k, lanes) + length * load(p, i, k, lanes))
            residual = load(r, i, k, lanes) - length * load(q, i, k, lanes)
            store(r, i, k, residual)
            running = running + widen(residual * load(inverse, i, k, lanes) * residual)
    store(total, 0, 0, running)


@kernel
def scaled_sum(x: Array, y: Array, out: Array, b: Array, lanes: Lanes) -> None:
    """out = x + b * y."""
    factor = load(b, 0, 0, lanes)
    for i in range(len(x)):
        for k in range(count_panels(x, lanes)):
            store(out, i, k, load(x, i, k, lanes) + factor * load(y, i, k, lanes))


@kernel
def redirect(r: Array, inverse: Array, p: Array, b: Array, lanes: Lanes) -> None:
    """p = inverse * r + b * p."""
    factor = load(b, 0, 0, lanes)
    for i in range(len(p)):
        for k in range(count_panels(p, lanes)):
            scaled = load(inverse, i, k, lanes) * load(r, i, k, lanes)
            store(p, i, k, scaled + factor * load(p, i, k, lanes))


@kernel
def center_rows(x: Array, used: Array, lanes: Lanes) -> None:
    """Subtract from each row its mean over the columns where ``used`` is 1, and zero the others."""
    share = x.dtype.type(1 / used.sum())
    for i in range(len(x)):
        running = zeros(x, lanes)
        for k in range(count_panels(x, lanes)):
            running = running + load(x, i, k, lanes) * load(used, 0, k, lanes)
        mean = add_up(running) * share
        for k in range(count_panels(x, lanes)):
            store(x, i, k, (load(x, i, k, lanes) - mean) * load(used, 0, k, lanes))
