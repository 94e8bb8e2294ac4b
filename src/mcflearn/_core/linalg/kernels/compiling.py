"""How every kernel is compiled, and kept on disk."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import resources
from typing import Any, TypeAlias

import numba
from numba.core import caching, event
from numba.core.base import BaseContext
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.typing import Signature

# Numba accepts other types than the annotations name, such as a panel for a number.
Kernel: TypeAlias = Callable[..., Any]

# No parallel=True, which aborts after a fork or under other threads, and no blanket fastmath,
# which removes checks for NaN and infinity.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _KernelCache(caching.FunctionCache):
    """Numba's disk cache, with three changes.

    Numba stamps a kernel with its own file, but kernels include code from their neighbours, so
    here the stamp covers the package. A damaged or unwritable cache only costs a compilation. And
    loading starts only Numba's runtime, not its compiler, which takes longer than a small fit.
    """

    def __init__(self, function: Kernel) -> None:
        super().__init__(function)
        self._cache_file = caching.IndexDataCacheFile(
            self.cache_path, self._impl.filename_base, _package_stamp()
        )

    def load_overload(self, sig: Signature, target_context: BaseContext) -> CompileResult | None:
        try:
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise nearly anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Signature, data: CompileResult) -> None:
        with suppress(Exception):  # saving reads the index too
            super().save_overload(sig, data)


@cache
def _package_stamp() -> bytes:
    files = sorted(resources.files(__package__).iterdir(), key=lambda file: file.name)
    sources = (file.read_bytes() for file in files if file.name.endswith(".py"))
    return hashlib.sha256(b"".join(sources)).digest()


def _compile(function: Kernel, fastmath: set[str]) -> Kernel:
    """Compile on first use, and keep the result on disk if there is anywhere to keep it."""
    dispatcher = numba.njit(fastmath=fastmath, **OPTIONS)(function)
    with suppress(RuntimeError):  # neither the package nor the user's cache folder is writable
        dispatcher._cache = _KernelCache(function)
    return dispatcher


def kernel(function: Kernel) -> Kernel:
    """Sums keep their order, or LLVM would use gather instructions, which are slower than loads."""
    return _compile(function, {"contract"})


def summing_kernel(function: Kernel) -> Kernel:
    """For sums over consecutive values, which vectorise only if they may be reordered."""
    return _compile(function, {"contract", "reassoc"})


def inlined(function: Kernel) -> Kernel:
    """For a part of a kernel. It cannot be called from Python, and is cached with its callers."""
    options: dict[str, Any] = {"forceinline": True, "no_cpython_wrapper": True, "_nrt": False}
    return numba.njit(fastmath={"contract"}, **OPTIONS, **options)(function)


def is_cached(compiled: Kernel) -> bool:
    """Whether a kernel's machine code is on disk, so that its first call need not compile it."""
    with suppress(Exception):  # there may be no cache, or a damaged one
        return bool(vars(compiled)["_cache"]._cache_file._load_index())
    return False


@contextmanager
def on_first_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call back once if a kernel has to be compiled, rather than loaded from the cache."""
    pending = [callback]

    class Listener(event.Listener):
        def on_start(self, event: event.Event) -> None:
            if pending:
                pending.pop()()

        def on_end(self, event: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
