"""How every kernel is compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import event

# No parallel=True, which aborts after a fork or under other threads, and no blanket fastmath,
# which removes checks for NaN and infinity.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"contract", "reassoc"},
    "error_model": "numpy",
}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, and keep the result on disk if there is anywhere to keep it."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return numba.njit(**_OPTIONS)(function)


@contextmanager
def on_first_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call back once if a kernel has to be compiled, rather than loaded from the cache."""
    pending = [callback]

    class Listener(event.Listener):
        def on_start(self, event: Any) -> None:
            if pending:
                pending.pop()()

        def on_end(self, event: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
