"""Batches of work on threads, with results that do not depend on how many threads there are."""

import threading
from collections.abc import Callable
from typing import Protocol, TypeVar, cast

from mcflearn._core.linalg.workers import Workers

T = TypeVar("T")


class BatchMapper(Protocol):
    """`map_batches`, with its workers and progress bar given."""

    def __call__(self, function: Callable[[range], T], total: int, size: int) -> list[T]: ...


def map_batches(
    workers: Workers,
    advance: Callable[[float], None],
    function: Callable[[range], T],
    total: int,
    size: int,
) -> list[T]:
    """Call ``function`` on consecutive ranges of ``size``, advancing by 1 over all of them."""
    failed, drawing = threading.Event(), threading.Lock()

    def run(batch: range) -> T | None:
        # After a bad image or an interrupt, the other threads must not work through the rest.
        if failed.is_set():
            return None
        try:
            result = function(batch)
            with drawing:
                advance(len(batch) / total)
        except BaseException:
            failed.set()
            raise
        return result

    starts = range(0, total, size)
    batches = [range(start, min(start + size, total)) for start in starts]
    return cast(list[T], workers.map(run, batches))  # a batch is skipped only after an error
