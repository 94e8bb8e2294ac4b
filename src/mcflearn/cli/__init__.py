"""The ``mcflearn`` command. Each verb is a module, imported only once it has been chosen."""

import atexit
import gc
import os
import signal
import sys
import threading
import traceback
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from mcflearn.cli.arguments import UsageError, parse
from mcflearn.cli.terminal import say, warn

FAILED, MISUSED = 1, 2
INTERNAL_ERROR = 70  # EX_SOFTWARE of sysexits.h
# As a shell reports a process that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141
# Python's 700 makes it search the libraries' objects again and again while they are imported.
ALLOCATIONS_PER_COLLECTION = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Without ``argv``, it is the process's own."""
    if argv is None:
        gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
        atexit.register(gc.freeze)  # or Python searches every module for garbage as it exits
    for name, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        if getattr(sys, name) is None:  # closed by whoever started us
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), _unwinding_on_termination():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            _run(*parse(sys.argv[1:] if argv is None else argv))
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        return PIPE_CLOSED
    except Exception as error:
        status = _report(error)
        try:
            sys.stdout.flush()
        except OSError:
            _abandon_output()
        return status
    return 0


def _run(command: str, arguments: Namespace) -> None:
    from mcflearn._io.files.errors import command_wording  # --help does without NumPy

    with command_wording():
        import_module(f"{__name__}.{command}").run(arguments)


def _report(error: Exception) -> int:
    """Tell a user's mistake in one line and our own with its traceback. Return the exit status."""
    from mcflearn._io.files.errors import InputError

    if isinstance(error, InputError | UsageError | OSError | ImportError | MemoryError):
        say(f"mcflearn: {_describe(error)}")
        return MISUSED if isinstance(error, UsageError) else FAILED
    for line in "".join(traceback.format_exception(error)).splitlines():
        say(line)
    say("mcflearn: internal error. This is a bug in mcflearn; please report the lines above.")
    return INTERNAL_ERROR


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows or columns."
    return " ".join(str(error).splitlines())


def _abandon_output() -> None:
    """Python flushes once more as it exits, and would report that this fails too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """SIGTERM then removes a half-written file, as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
