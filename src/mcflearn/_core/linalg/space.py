"""Arithmetic on the weight-sized arrays of one solve."""

from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.typing import DTypeLike

from mcflearn._core.linalg.kernels import vectors
from mcflearn._core.linalg.kernels.compiling import Kernel
from mcflearn._core.linalg.panels import aligned_array, lanes_of
from mcflearn._core.linalg.workers import Workers
from mcflearn._types import Array

# Below this size a sweep is over before another thread has woken.
THREADED_VALUES = 400_000


class WeightSpace:
    """Arrays of one shape, whose columns are separate problems or, if ``coupled``, one.

    Sums come back, and step lengths go in, as one float64 for each problem. Coupled columns are
    the classes of a multinomial model: the best weights add up to zero over the first ``n_used``
    columns, and the search keeps to such arrays.
    """

    def __init__(
        self,
        n_rows: int,
        width: int,
        n_used: int,
        coupled: bool,
        dtype: DTypeLike,
        workers: Workers,
    ) -> None:
        self.n_rows, self.width, self.coupled = n_rows, width, coupled
        self.dtype = np.dtype(dtype)
        self.epsilon = float(np.spacing(np.ones((), dtype)))
        self.n_used = n_used
        self._used = (np.arange(width) < n_used).astype(dtype)[None]
        self._lanes = lanes_of(self._used)
        self._workers = workers
        n_spans = workers.idle if n_rows * width >= THREADED_VALUES else 1
        self._spans = [
            slice(n_rows * i // n_spans, n_rows * (i + 1) // n_spans) for i in range(n_spans)
        ]

    def empty(self) -> Array:
        return aligned_array(self.n_rows, self.width, self.dtype, zeroed=False)

    def zeros(self) -> Array:
        return aligned_array(self.n_rows, self.width, self.dtype)

    def dot(self, a: Array, b: Array, weights: Array) -> Array:
        return self._sweep_and_sum(vectors.weighted_dot, [a, b, weights])

    def add_diagonal_and_outer(
        self, out: Array, diagonal: Array, x: Array, column: Array, row: Array
    ) -> Array:
        """out += diagonal * x + outer(column, row). Returns out . x."""
        arrays = [out, diagonal, x, column]
        return self._sweep_and_sum(vectors.add_diagonal_and_outer, arrays, row[None].copy())

    def add_product(self, out: Array, x: Array, factors: Array) -> None:
        """out += x * factors, which may be one column."""
        self._sweep(vectors.add_product, [out, x, factors])

    def dot_rows(self, a: Array, b: Array) -> Array:
        out = np.empty((self.n_rows, 1), self.dtype)
        self._sweep(vectors.dot_rows, [a, b, out])
        return out

    def inverse(self, diagonal: Array, column: Array, row: Array) -> Array:
        """1 / (diagonal + outer(column, row))."""
        out = self.empty()
        self._sweep(vectors.invert_diagonal, [diagonal, column, out], row.astype(self.dtype)[None])
        return out

    def advance(self, x: Array, r: Array, p: Array, q: Array, inverse: Array, a: Array) -> Array:
        """x += a * p; r -= a * q. Returns r . (inverse * r)."""
        return self._sweep_and_sum(vectors.advance, [x, r, p, q, inverse], self._per_lane(a))

    def moved(self, x: Array, direction: Array, length: Array) -> Array:
        out = self.empty()
        self._sweep(vectors.scaled_sum, [x, direction, out], self._per_lane(length))
        return out

    def redirect(self, p: Array, r: Array, inverse: Array, b: Array) -> None:
        """p = inverse * r + b * p."""
        self._sweep(vectors.redirect, [r, inverse, p], self._per_lane(b))
        self.center(p)

    def center(self, x: Array) -> None:
        if self.coupled:
            self._sweep(vectors.center_rows, [x], self._used)

    def _per_lane(self, numbers: Array) -> Array:
        out = np.empty((1, len(self._lanes)), self.dtype)
        out[0] = numbers
        return out

    def _sweep(self, kernel: Kernel, arrays: list[Array], *small: Array) -> None:
        self._by_span(lambda parts: kernel(*parts, *small, self._lanes), arrays)

    def _sweep_and_sum(self, kernel: Kernel, arrays: list[Array], *small: Array) -> Array:
        def run(parts: list[Array]) -> Array:
            total = np.empty((1, len(self._lanes)))
            kernel(*parts, *small, total, self._lanes)
            return total[0]

        total = reduce(np.add, self._by_span(run, arrays))
        return total.sum(keepdims=True) if self.coupled else total

    def _by_span(self, run: Callable[[list[Array]], Array], arrays: list[Array]) -> list[Array]:
        if len(self._spans) == 1:
            return [run(arrays)]
        return self._workers.map(run, [[array[span] for array in arrays] for span in self._spans])
