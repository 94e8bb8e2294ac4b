"""How every kernel is compiled."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import event


def _compile(function: Callable[..., Any], liberties: set[str]) -> Any:
    """Compile on first use, and keep the result on disk if there is anywhere to keep it."""
    # No parallel=True, which aborts after a fork or under other threads, and no blanket fastmath,
    # which removes checks for NaN and infinity.
    options: dict[str, Any] = {"nogil": True, "fastmath": liberties, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return numba.njit(**options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Sums keep their order, or LLVM would use gather instructions, which are slower than loads."""
    return _compile(function, {"contract"})


def summing_kernel(function: Callable[..., Any]) -> Any:
    """For sums over consecutive values, which vectorise only if they may be reordered."""
    return _compile(function, {"contract", "reassoc"})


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
