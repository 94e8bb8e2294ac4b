"""Training rows in blocks, and the three things that a fit ever asks of a set of blocks."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Protocol, Self

import numpy as np

from mcflearn._core.linalg.matrices import RowMatrix, split_matrix
from mcflearn._core.linalg.workers import Workers
from mcflearn._types import Array, Matrix


@dataclass(frozen=True)
class Rows:
    X: RowMatrix
    target: Matrix  # (n_rows,) class numbers, (n_rows, n_targets) floats, or a 0/1 CSR of tags
    weight: Array  # (n_rows,) float64, positive
    position: Array  # (n_rows,) row numbers in the whole data set

    def copied(self, rows: Array) -> "Rows":
        return Rows(self.X.copied(rows), self.target[rows], self.weight[rows], self.position[rows])

    def halves(self) -> list["Rows"]:
        """Of sparse rows, as views."""
        return _labelled(self.X.as_sparse().split(2), self.target, self.weight, self.position)

    def with_matrix(self, X: RowMatrix) -> Self:
        return replace(self, X=X)


class Blocks(Protocol):
    """Objects that stay where they are, in this process or on a cluster.

    Functions are called as ``function(block, *arguments)``. What they give to be added up is a
    tuple of arrays, lists, or other things that support ``+``. The caller may change an argument
    once the call has returned.
    """

    @property
    def workers(self) -> Workers:
        """The threads of this process, for work that is not done on blocks."""

    def map(self, function: Callable[..., Any], *arguments: Any) -> "Blocks":
        """New blocks, one from each of these."""

    def sum(self, function: Callable[..., tuple[Any, ...]], *arguments: Any) -> tuple[Any, ...]:
        """The blocks' results, added up in order."""

    def map_and_sum(
        self, function: Callable[..., tuple[Any, tuple[Any, ...]]], *arguments: Any
    ) -> tuple["Blocks", tuple[Any, ...]]:
        """Both at once, for a function that returns a new block and a result."""


@dataclass(frozen=True)
class LocalBlocks:
    """Blocks in this process, one for each thread."""

    blocks: Sequence[Any]
    workers: Workers

    def map(self, function: Callable[..., Any], *arguments: Any) -> "LocalBlocks":
        results = self.workers.map(lambda block: function(block, *arguments), self.blocks)
        return LocalBlocks(results, self.workers)

    def sum(self, function: Callable[..., tuple[Any, ...]], *arguments: Any) -> tuple[Any, ...]:
        return reduce(_add_in_place, self.map(function, *arguments).blocks)

    def map_and_sum(
        self, function: Callable[..., tuple[Any, tuple[Any, ...]]], *arguments: Any
    ) -> tuple["LocalBlocks", tuple[Any, ...]]:
        blocks, results = zip(*self.map(function, *arguments).blocks, strict=True)
        return LocalBlocks(blocks, self.workers), reduce(_add_in_place, results)

    def divided(self, divide: Callable[[Any], list[Any]]) -> "LocalBlocks":
        """A lone block in parts, if there is a thread for each part."""
        if len(self.blocks) > 1 or len(parts := divide(self.blocks[0])) > self.workers.idle:
            return self
        return LocalBlocks(parts, self.workers)


def _add_in_place(total: tuple[Any, ...], part: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(operator.iadd, total, part))


def split_rows(
    X: Matrix, target: Matrix, weight: Array, n_blocks: int = 1, first_position: int = 0
) -> list[Rows]:
    """Cut data into blocks. Rows of weight zero are left out, as if they had never been there."""
    position = np.arange(first_position, first_position + len(weight))
    if not weight.all():
        kept = np.flatnonzero(weight)
        X, target, weight, position = X[kept], target[kept], weight[kept], position[kept]
    if len(weight) == 0:
        return []
    return _labelled(split_matrix(X, min(n_blocks, len(weight))), target, weight, position)


def _labelled(
    parts: list[tuple[slice, RowMatrix]], target: Matrix, weight: Array, position: Array
) -> list[Rows]:
    return [Rows(X, target[span], weight[span], position[span]) for span, X in parts]
