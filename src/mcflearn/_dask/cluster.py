"""Where the command line's work runs: on a scheduler's cluster, or here within a memory limit."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from mcflearn._io.files.errors import InputError, shown
from mcflearn._utils.extras import import_extra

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
    with client, dask.config.set(scheduler=client.get):
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler at {shown(address)} has no workers. Start one with "
                "`dask worker ADDRESS`."
            ) from error
        yield


@contextmanager
def _within_memory(size: str) -> Iterator[None]:
    """Threads of this process, which open no port."""
    import_extra("distributed", "dask")
    import dask
    from dask.utils import parse_bytes

    from mcflearn._dask.shelf import LIMIT_SETTING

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
