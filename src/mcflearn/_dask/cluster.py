"""Clients for the command line: of a scheduler that runs already, or of workers started here."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mcflearn._files.errors import InputError, shown
from mcflearn._imports import import_extra

CONNECT_SECONDS = 3
WORKER_SECONDS = 20
LOOPBACK = "127.0.0.1"


@contextmanager
def remote_client(address: str) -> Iterator[Any]:
    """Connect, and wait for a first worker."""
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {shown(address)}. Start one with `dask scheduler`, and "
            "give its address in the form tcp://HOST:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler at {shown(address)} has no workers. Start one with "
                "`dask worker ADDRESS`."
            ) from error
        yield client


@contextmanager
def local_client(n_workers: int, memory_limit: int) -> Iterator[Any]:
    """One-thread worker processes on loopback, each with this many bytes, and no web pages."""
    distributed = import_extra("distributed", "dask")
    settings = {
        # The first threshold counts stored data alone. A worker's libraries take some 300 MB more.
        "distributed.worker.memory.target": 0.3,
        "distributed.worker.memory.spill": 0.65,
        # A worker that stops for memory that it cannot spill would never go on.
        "distributed.worker.memory.pause": False,
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    with (
        import_extra("dask", "dask").config.set(settings),
        tempfile.TemporaryDirectory(prefix="mcflearn-") as scratch,
        distributed.LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host=LOOPBACK,
            dashboard_address=None,
            # Even without a dashboard, the scheduler would take port 8787 or warn that it cannot.
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            local_directory=scratch,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
