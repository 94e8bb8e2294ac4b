"""Threads that live for one fit."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from numbers import Integral
from typing import Any, Self, TypeVar

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from mcflearn._utils.environment import thread_limit

Item = TypeVar("Item")
Result = TypeVar("Result")


def count_threads(n_jobs: int | None) -> int:
    """None is every core that the process may use, -1 the same, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0, got {n_jobs!r}.")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    cores, limit = _count_cores(), thread_limit()
    cores = cores if limit is None else min(cores, limit)
    return max(1, cores + 1 + (n_jobs or -1))


_count_cores = cache(cpu_count)


class Workers:
    """A pool in which the calling thread works too. Calls made from inside a task run in turn."""

    def __init__(self, n_jobs: int | None) -> None:
        self.count = count_threads(n_jobs)
        self._pool: ThreadPoolExecutor | None = None
        self._busy = self._closed = False

    def __enter__(self) -> Self:
        self._blas_limit = ExitStack()
        self._blas_limit.enter_context(_blas.limited())
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed = True
        try:
            if self._pool is not None:
                self._pool.shutdown()
        finally:
            self._blas_limit.close()

    @property
    def idle(self) -> int:
        """How many threads a call to ``map`` would get now."""
        return 1 if self._busy else self.count

    def check_open(self) -> None:
        """A long task calls this or ``map`` often, which is how Ctrl-C reaches other threads."""
        if self._closed:
            raise CancelledError

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        self.check_open()
        results: list[Any] = [None] * len(items)
        unclaimed = iter(range(len(items)))

        def work() -> None:
            # Trial steps may overflow; the solver sees the infinity and steps back.
            with np.errstate(all="ignore"):
                for index in unclaimed:
                    results[index] = function(items[index])

        n_helpers = min(self.idle, len(items)) - 1
        if n_helpers < 1:
            work()
            return results
        self._pool = self._pool or ThreadPoolExecutor(self.count - 1, "mcflearn")
        self._busy = True
        helpers = [self._pool.submit(work) for _ in range(n_helpers)]
        work()
        for helper in helpers:
            # One that has not woken yet would find nothing left to do.
            if not helper.cancel():
                helper.result()
        self._busy = False
        return results


class _SingleThreadedBlas:
    """Holds BLAS to one thread while any fit runs: its threads would fight ours for the cores.

    OpenBLAS without OpenMP has one limit for the process, so overlapping fits share it, and the
    last to end lifts it. Other libraries may have one for each thread, which each fit sets itself.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @contextmanager
    def limited(self) -> Iterator[None]:
        shared, others = _blas_libraries()
        with self._lock:
            if self._holders == 0:
                self._limit = shared.limit(limits=1)
                # threadpoolctl ignores all threads but the one that last set OpenBLAS's limit,
                # until that thread leaves a `with` block. An empty one frees it for the others.
                with shared.limit(limits=None):
                    pass
            self._holders += 1
            # Skipping those already at 1 keeps a fit from "restoring" another fit's limit.
            many = [lib["filepath"] for lib in others.info() if (lib["num_threads"] or 0) > 1]
            own = others.select(filepath=many).limit(limits=1)
        try:
            with own:
                yield
        finally:
            with self._lock:
                self._holders -= 1
                if self._holders == 0:
                    with self._limit:  # leaving the block restores the limit, and frees it
                        pass


@cache
def _blas_libraries() -> tuple[ThreadpoolController, ThreadpoolController]:
    """The loaded BLAS libraries with one limit for the process, and the rest."""
    blas = ThreadpoolController().select(user_api="blas")
    shared: list[str] = []
    others: list[str] = []
    for lib in blas.info():
        is_shared = lib["internal_api"] == "openblas" and lib["threading_layer"] != "openmp"
        (shared if is_shared else others).append(lib["filepath"])
    return blas.select(filepath=shared), blas.select(filepath=others)


_blas = _SingleThreadedBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas.reset)
