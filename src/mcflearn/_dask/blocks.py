"""Blocks that stay on Dask's workers.

``map`` costs no round trip: it is noted, and done by whichever task next needs the block. Every
round starts from stored blocks and its own arguments, so the graph that Dask keeps for recomputing
a lost worker's blocks is as deep after a thousand rounds as after one.
"""

import operator
import os
import socket
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np
from dask.task_spec import List, TaskRef

from mcflearn._core.linalg.workers import Workers
from mcflearn._dask.pickled import Pickled
from mcflearn._dask.runner import Graph, Runner, Stored

# How many partial sums one task adds up, and so holds at once.
FAN_IN = 4
# Arguments this small, or for only a few blocks, go inside each task. That saves a hop.
INLINE_BYTES = 32 << 10

# A task, with the worker that it is meant for.
_Placed = tuple[TaskRef, str | None]


@dataclass
class DaskBlocks:
    """The `Blocks` protocol. A block that is None has no rows, and no function sees it."""

    runner: Runner
    homes: Sequence[str | None]
    stored: Sequence[tuple[Stored, ...]]  # for each block, its parents' pickles and then its own
    workers: Workers
    pending: tuple[Pickled, ...] = ()  # of (function, arguments)

    def map(self, function: Callable[..., Any], *arguments: object) -> "DaskBlocks":
        return replace(self, pending=(*self.pending, Pickled.snapshot((function, arguments))))

    def sum(self, function: Callable[..., tuple[Any, ...]], *arguments: object) -> tuple[Any, ...]:
        graph = self.runner.graph()
        steps = self._send(graph, self.map(function, *arguments).pending)
        parts = [
            graph.add("sum", home, _partial_sum, steps, List(*pickles))
            for home, pickles in zip(self.homes, self.stored, strict=True)
        ]
        return run_sum(self.runner, graph, parts, self.homes)[1]

    def map_and_sum(
        self, function: Callable[..., tuple[Any, tuple[Any, ...]]], *arguments: object
    ) -> tuple["DaskBlocks", tuple[Any, ...]]:
        """Also stores these blocks, since a solver asks again and the new blocks refer to them."""
        graph = self.runner.graph()
        pending = self._send(graph, self.pending)
        step = self._send(graph, [Pickled.snapshot((function, arguments))])
        settled, made, parts = [], [], []
        for home, pickles in zip(self.homes, self.stored, strict=True):
            if self.pending:
                pickles = (graph.add("prepare", home, _settle, pending, List(*pickles)),)
                settled.append(pickles[0])
            both = graph.add("evaluate", home, _block_and_partial_sum, step, List(*pickles))
            made.append(graph.add("block", home, operator.itemgetter(0), both))
            parts.append(graph.add("part", home, operator.itemgetter(1), both))
        kept, total = run_sum(self.runner, graph, parts, self.homes, keep=made + settled)
        if self.pending:
            self.stored, self.pending = [(pickled,) for pickled in kept[len(made) :]], ()
        stored = [(*parents, own) for parents, own in zip(self.stored, kept, strict=False)]
        return replace(self, stored=stored), total

    def _send(self, graph: Graph, steps: Sequence[Pickled]) -> tuple[Pickled, ...] | TaskRef:
        size = sum(step.nbytes for step in steps)
        if size <= INLINE_BYTES or len(self.homes) <= FAN_IN:
            self.runner.traffic["bytes_sent"] += size * len(self.homes)
            return tuple(steps)
        self.runner.traffic["bytes_sent"] += size * len(set(self.homes))
        return graph.share(tuple(steps), self.homes[0])


class PartialSum:
    """A partial sum, which knows how many bytes have passed between processes to make it."""

    def __init__(self, values: tuple[Any, ...] | None, moved: int = 0) -> None:
        self.pickled, self.moved, self.origin = Pickled(values), moved, _this_process()

    def __sizeof__(self) -> int:
        return self.pickled.nbytes


def run_sum(
    runner: Runner,
    graph: Graph,
    parts: Sequence[TaskRef],
    homes: Sequence[str | None],
    keep: Sequence[TaskRef] = (),
) -> tuple[list[Stored], tuple[Any, ...]]:
    """Add up tasks' partial sums in order: within each worker, then across them, and last here."""

    def merged(level: list[_Placed], most: int) -> list[_Placed]:
        while len(level) > most:
            groups = [level[start : start + FAN_IN] for start in range(0, len(level), FAN_IN)]
            level = [
                (graph.add("add", rest[0][1], _add_up, *(p for p, _ in rest)), rest[0][1])
                if len(rest) > 1
                else rest[0]
                for rest in groups
            ]
        return level

    runs = groupby(zip(parts, homes, strict=True), operator.itemgetter(1))
    tops = merged([merged(list(run), 1)[0] for _, run in runs], FAN_IN)
    kept, sums = runner.run(graph, keep, [top for top, _ in tops])
    total = _add_up(*sums)
    runner.traffic["bytes_received"] += total.moved
    return kept, total.pickled.load()


def _add_up(*sums: PartialSum) -> PartialSum:
    here = _this_process()
    moved = sum(s.moved + s.pickled.nbytes * (s.origin != here) for s in sums)
    parts = [part for each in sums if (part := each.pickled.load()) is not None]
    total = parts[0] if parts else None
    with np.errstate(all="ignore"):
        for count, part in enumerate(parts[1:]):
            # Dask may hand the same inputs to a task again, so only our own total is changed.
            total = tuple(map(operator.iadd if count else operator.add, total or (), part))
    return PartialSum(total, moved)


def _this_process() -> tuple[str, int]:
    return socket.gethostname(), os.getpid()


def _apply(steps: Sequence[Pickled], pickles: Sequence[Pickled]) -> Any:
    block = pickles[-1].load(pickles)
    # Trial steps may overflow; the solver sees the infinity and steps back.
    with np.errstate(all="ignore"):
        for step in steps:
            function, arguments = step.load()
            block = None if block is None else function(block, *arguments)
    return block


def _settle(steps: Sequence[Pickled], pickles: Sequence[Pickled]) -> Pickled:
    return Pickled(_apply(steps, pickles))


def _partial_sum(steps: Sequence[Pickled], pickles: Sequence[Pickled]) -> PartialSum:
    return PartialSum(_apply(steps, pickles))


def _block_and_partial_sum(
    steps: Sequence[Pickled], pickles: Sequence[Pickled]
) -> tuple[Pickled, PartialSum]:
    block, values = _apply(steps, pickles) or (None, None)
    return Pickled(block, pickles), PartialSum(values)
