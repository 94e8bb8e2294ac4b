"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any

import numba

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
