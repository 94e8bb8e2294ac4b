"""Batches of work on threads, with results that do not depend on how many threads there are."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import TypeVar

from threadpoolctl import threadpool_limits

Result = TypeVar("Result")


def thread_count(n_jobs: int | None) -> int:
    """Read ``n_jobs`` as scikit-learn does: None is one thread, -1 all cores, -2 all but one."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be None or an integer other than 0, got {n_jobs!r}.")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return n_jobs if n_jobs > 0 else max(1, (cores or 1) + 1 + n_jobs)


def map_batches(
    function: Callable[[range], Result],
    total: int,
    size: int,
    n_threads: int,
    advance: Callable[[float], None],
) -> list[Result]:
    """Call ``function`` on consecutive ranges of ``size``, advancing by 1 over all of them."""
    batches = [range(start, min(start + size, total)) for start in range(0, total, size)]
    results = []
    with threadpool_limits(1, "blas"):
        pool = ThreadPoolExecutor(n_threads)
        try:
            for batch, result in zip(batches, pool.map(function, batches), strict=True):
                results.append(result)
                advance(len(batch) / total)
        finally:
            # After an error or an interrupt, do not work through the rest first.
            pool.shutdown(cancel_futures=True)
    return results
