"""Runs task graphs on the current cluster, or else on threads, and counts the round trips."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from typing import Any, NamedTuple, TypeAlias, TypeVar
from uuid import uuid4

import dask
import dask.threaded
from dask.base import get_scheduler
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import DataNode, Task, TaskRef
from distributed import Client

from mcflearn._dask.pickled import Pickled
from mcflearn._dask.spilling import SpillStore

# A task holds a block several times over: its rows, their means and variances, their curvature.
BLOCKS_PER_MEMORY_LIMIT = 32
# Larger blocks would save nothing, as the cost of a task is then already lost in its work.
MAX_BLOCK_BYTES = 256 << 20

T = TypeVar("T")
# What a task can be given to get a stored `Pickled`: itself, a reference, or a task that loads it.
Stored: TypeAlias = Pickled | TaskRef | Task
Key: TypeAlias = tuple[str, int, int]

# Dask's settings belong to the whole process, and two threads could restore them out of turn.
_settings_lock = threading.Lock()


class Capacity(NamedTuple):
    homes: list[str | None]  # each thread's worker; None without a cluster
    block_bytes: int


@dataclass
class Graph:
    """The tasks of one round trip, with the worker that each is meant for."""

    token: str
    number: int
    tasks: dict[Key, Task | DataNode] = field(default_factory=dict)
    homes: dict[Key, str | None] = field(default_factory=dict)

    def add(
        self, kind: str, home: str | None, function: Callable[..., object], *inputs: object
    ) -> TaskRef:
        key = self._key(kind, home)
        self.tasks[key] = Task(key, function, *inputs)
        return TaskRef(key)

    def share(self, value: object, home: str | None) -> TaskRef:
        """A value that workers fetch once each. Unlike a scattered one, it outlives them."""
        key = self._key("arguments", home)
        self.tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def _key(self, kind: str, home: str | None) -> Key:
        # The scheduler keeps statistics under the first part for good, so rounds share it.
        key = f"mcflearn-{kind}-{self.token}", self.number, len(self.tasks)
        self.homes[key] = home
        return key


def current_client() -> Client | None:
    """The client on which ``compute`` would run, or None."""
    return getattr(get_scheduler(), "__self__", None)


def check_workers(client: Client) -> None:
    """A worker that cannot import a task's function shuts down, and the fit would wait for ever."""
    for address, found in client.run(partial(version, "mcflearn"), on_error="return").items():
        # One that cannot be reached is being lost, which a fit survives.
        if found != version("mcflearn") and not isinstance(found, OSError):
            raise ImportError(
                f"The Dask worker at {address} has {found if isinstance(found, str) else 'no'} "
                f"mcflearn. Install version {version('mcflearn')} on the scheduler and each worker."
            )


def run_each(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """On the cluster, or else in turn: jobs that parse hold the interpreter's lock."""
    if (client := current_client()) is not None:
        check_workers(client)
    tasks = [dask.delayed(job, name=f"mcflearn-job-{uuid4().hex}")() for job in jobs]
    return list(dask.compute(*tasks, scheduler=client or "synchronous"))


class Runner:
    """Kept values are futures on a cluster, and otherwise in ``store``. Either can feed a task."""

    def __init__(self, n_threads: int) -> None:
        self._client, self.store = current_client(), SpillStore()
        if self._client is not None:
            check_workers(self._client)
        self._n_threads = n_threads
        self._token, self._n_graphs = uuid4().hex, 0
        self.traffic = dict.fromkeys(["rounds", "bytes_sent", "bytes_received", "held_out_rows"], 0)

    def capacity(self) -> Capacity:
        workers = {} if self._client is None else self._client.scheduler_info(-1)["workers"]
        if not workers:
            share = self.store.limit // self._n_threads // BLOCKS_PER_MEMORY_LIMIT
            return Capacity([None] * self._n_threads, min(MAX_BLOCK_BYTES, share))
        limits = [
            worker["memory_limit"] // worker["nthreads"] // BLOCKS_PER_MEMORY_LIMIT
            for worker in workers.values()
            if worker["memory_limit"]
        ]
        homes = [
            address for address in sorted(workers) for _ in range(workers[address]["nthreads"])
        ]
        return Capacity(homes, min([MAX_BLOCK_BYTES, *limits]))

    def graph(self) -> Graph:
        self._n_graphs += 1
        return Graph(self._token, self._n_graphs)

    def run(
        self,
        graph: Graph,
        keep: Sequence[TaskRef],
        fetch: Sequence[TaskRef],
        arrays: Sequence[Any] = (),
    ) -> tuple[list[Stored], list[Any]]:
        """Return what is kept and what is fetched. ``arrays`` are those whose chunks are read."""
        if self._client is None:
            keep = [graph.add("keep", None, self.store.put, pickled) for pickled in keep]
        keys = [reference.key for reference in (*keep, *fetch)]
        # Left to itself, Dask moves a block to any worker with a shorter queue. The restrictions
        # are loose, so the tasks of a lost worker run elsewhere.
        placement = {"workers": graph.homes.get, "allow_other_workers": True}
        layer = MaterializedLayer(graph.tasks, annotations=placement)
        whole = HighLevelGraph.from_collections(f"mcflearn-{graph.token}", layer, arrays)
        self.traffic["rounds"] += bool(fetch)
        if self._client is None:
            results = list(dask.threaded.get(whole, keys, num_workers=self._n_threads))
            return results[: len(keep)], results[len(keep) :]
        # Weights ride in the graph on purpose, however wide the model.
        quiet = {"distributed.admin.large-graph-warning-threshold": 1 << 62}
        with _settings_lock, dask.config.set(quiet):
            futures = self._client.get(whole, keys, sync=False)
        try:
            return futures[: len(keep)], self._client.gather(futures[len(keep) :])
        except BaseException:
            self._client.cancel(futures)
            raise
