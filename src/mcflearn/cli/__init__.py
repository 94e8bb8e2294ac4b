"""The ``mcflearn`` command. Each verb is a module, imported only once it has been chosen."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from mcflearn._io.files.errors import command_wording
from mcflearn.cli.arguments import UsageError, parse
from mcflearn.cli.terminal import say, warn

FAILED, MISUSED = 1, 2
# As a shell reports a process that SIGINT or SIGPIPE ended.
INTERRUPTED, PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    for name, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        if getattr(sys, name) is None:  # closed by whoever started us
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), _unwinding_on_termination(), command_wording():
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            command, arguments = parse(sys.argv[1:] if argv is None else argv)
            import_module(f"{__name__}.{command}").run(arguments)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        _abandon_output()
        return PIPE_CLOSED
    except (ValueError, OSError, ImportError, MemoryError) as error:
        say(f"mcflearn: {_describe(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            _abandon_output()
        return MISUSED if isinstance(error, UsageError) else FAILED
    return 0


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
