"""Where the command line's work runs: on a scheduler's cluster, or here within a memory limit."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from mcflearn._io.files.errors import InputError, shown
from mcflearn._utils.extras import import_extra

if TYPE_CHECKING:
    from distributed import Client

DASK_LOGGERS = ("distributed", "distributed.client", "tornado.application")
CONNECT_SECONDS = 3
WORKER_SECONDS = 20
# Python and the libraries take half of this before any row is read.
LEAST_MEMORY = 700_000_000


def place(address: str | None, size: str | None) -> AbstractContextManager[None]:
    return _within_memory(size or "") if address is None else _on_cluster(address)


@contextmanager
def _on_cluster(address: str) -> Iterator[None]:
    """Connect, and wait for a first worker."""
    distributed, dask = import_extra("distributed", "dask"), import_extra("dask", "dask")
    try:
        # Given an empty address, Dask would start a cluster of its own.
        distributed.comm.get_address_host_port(address)
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {shown(address)}. Start one with `dask scheduler`, and "
            "give its address in the form tcp://HOST:8786."
        ) from error
    with _without_dask_logs(), client, dask.config.set(scheduler=client.get):
        try:
            _wait_for_a_worker(client, address)
            yield
        except distributed.KilledWorker as error:
            raise InputError(
                f"Workers died {error.allowed_failures + 1} times on the same task, most likely "
                f"for want of memory. The last was {error.last_worker.address}. See its log, and "
                "give each worker more memory or fewer threads."
            ) from error
        except Exception as error:
            # Dask reports a lost scheduler in many ways, depending on what was waiting for it.
            lost = CancelledError, distributed.comm.CommClosedError
            if client.status == "running" and not isinstance(error, lost):
                raise
            raise InputError(
                f"Lost the Dask scheduler at {shown(address)}, and no model was saved. Start it "
                "again, and repeat the command."
            ) from error


def _wait_for_a_worker(client: "Client", address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError as error:
        raise InputError(
            f"The scheduler at {shown(address)} has no workers. Start one with "
            "`dask worker ADDRESS`."
        ) from error


@contextmanager
def _without_dask_logs() -> Iterator[None]:
    """A client that loses its scheduler logs a traceback for each attempt to reach it."""
    loggers = [logging.getLogger(name) for name in DASK_LOGGERS]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@contextmanager
def _within_memory(size: str) -> Iterator[None]:
    """Threads of this process, which open no port."""
    import_extra("distributed", "dask")
    import dask
    from dask.utils import parse_bytes

    from mcflearn._dask.spilling import LIMIT_SETTING

    try:
        limit = parse_bytes(size)
    except (ValueError, OverflowError):
        limit = 0
    if limit < LEAST_MEMORY:
        raise InputError(
            f"--memory-limit must be a size of at least {LEAST_MEMORY // 10**6}MB, such as 4GB; "
            f"got {shown(size)}."
        )
    with dask.config.set({"scheduler": "threads", LIMIT_SETTING: limit}):
        yield
