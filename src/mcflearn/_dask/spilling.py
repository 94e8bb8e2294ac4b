"""Where values stay when there is no cluster: in memory while there is room, and then on disk.

Dask's threaded scheduler never spills, and distributed's ``SpillBuffer`` evicts the value used
longest ago, so that every pass over the rows writes them all again. A value here is written once,
and mapped for each task that reads it.
"""

import os
import tempfile
import weakref

import dask
import psutil
from dask.task_spec import Task
from dask.utils import parse_bytes
from distributed.system import MEMORY_LIMIT

from mcflearn._dask.pickled import Pickled

LIMIT_SETTING = "mcflearn.memory-limit"
# The rest of the limit is for running tasks, held-out rows and the solver's weights.
STORED_SHARE = 0.4
# A file for each tiny value would cost more than it saves.
SMALLEST_FILE = 64 << 10


def memory_limit() -> int:
    """Of this process: the setting, or else what the machine or its container allows."""
    return parse_bytes(dask.config.get(LIMIT_SETTING, MEMORY_LIMIT))


class SpillStore:
    def __init__(self) -> None:
        self.limit = memory_limit()
        self._folder = dask.config.get("temporary-directory", None)
        self._has_files = False

    def put(self, pickled: Pickled) -> Pickled | Task:
        """Return what to give a task that needs the value."""
        in_use = psutil.Process().memory_info().rss
        if pickled.nbytes < SMALLEST_FILE or in_use + pickled.nbytes <= STORED_SHARE * self.limit:
            if self._has_files:
                pickled.copy_buffers()  # a view of a mapped file would keep all of it in memory
            return pickled
        self._has_files = True
        return Task(None, _SpillFile(pickled, self._folder).load)


class _SpillFile:
    def __init__(self, pickled: Pickled, folder: str | None) -> None:
        descriptor, self._path = tempfile.mkstemp(prefix="mcflearn-", dir=folder)
        weakref.finalize(self, os.remove, self._path)
        with open(descriptor, "wb") as file:
            self._index = pickled.write(file)

    def load(self) -> Pickled:
        return Pickled.mapped(self._path, self._index)
