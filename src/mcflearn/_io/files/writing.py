"""Writing a file so that a failed or killed run leaves the old one whole."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of ``path`` once it is complete and on disk.

    A link is followed, and a device or a pipe is written directly.
    """
    with _naming(path):
        if _is_stream(path):
            with open(path, "wb") as file:
                yield file
            return
        target, draft = _paths(path)
        try:
            with open(draft, "xb") as file:
                with suppress(FileNotFoundError):
                    draft.chmod(stat.S_IMODE(target.stat().st_mode))
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what `replacing` would raise at its start."""
    if not _is_stream(path):
        with _naming(path):
            draft = _paths(path)[1]
            draft.touch(exist_ok=False)
            draft.unlink()


def _is_stream(path: str | os.PathLike[str]) -> bool:
    if os.path.abspath(path).startswith(("/dev/std", "/dev/fd/")):  # these may link to a file
        return True
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _paths(path: str | os.PathLike[str]) -> tuple[Path, Path]:
    target = Path(os.path.realpath(path))
    if target.is_dir() or os.fspath(path).endswith(os.sep):
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    if target.exists() and not os.access(target, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES))
    return target, target.with_name(f".mcflearn-{os.urandom(8).hex()}.part")


@contextmanager
def _naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Errors name the file that was asked for, and not the draft."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or ".mcflearn-" in str(error.filename)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
