"""The container: a zip with ``model.json`` and a member for each array or long string."""

import json
import os
import struct
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

from mcflearn import __version__
from mcflearn._io.files.errors import InputError
from mcflearn._io.models.records import UnknownNameError

FORMAT = 2
DOCUMENT = "model.json"
MAX_BYTES = 2**31
LIMIT_VARIABLE = "MCFLEARN_MAX_MODEL_BYTES"
# Parsed JSON can take this many times the memory of its text, and counts so against the limit.
JSON_GROWTH = 64
_CHUNK = 1 << 20
# What zipfile, json and NumPy raise on bytes that are not what they should be.
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
)


class ModelFileError(InputError):
    """A file that cannot be read as a model."""


def size_limit() -> int:
    text = os.environ.get(LIMIT_VARIABLE) or str(MAX_BYTES)
    if not text.isdecimal():
        raise ModelFileError(f"{LIMIT_VARIABLE} must be a number of bytes, not {text!r}.")
    return int(text)


def write_archive(file: BinaryIO, model: object, members: Sequence[memoryview]) -> None:
    head = {"format": "mcflearn", "version": FORMAT, "written_by": __version__, "model": model}
    document = memoryview(json.dumps(head, allow_nan=False, separators=(",", ":")).encode())
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in [
            (DOCUMENT, document),
            *((f"data/{i}", m) for i, m in enumerate(members)),
        ]:
            # ZipInfo has a fixed date, so that one model always gives the same bytes.
            info = zipfile.ZipInfo(name)
            info.external_attr = 0o644 << 16
            archive.writestr(info, data, _compression(data), compresslevel=1)
        size = _unpacked_size(archive)
    if size > size_limit():
        warnings.warn(f"To load a model this large, set {LIMIT_VARIABLE}={size}.", stacklevel=3)


def _compression(data: memoryview) -> int:
    """Weights hardly shrink, and trying would take most of the time of saving and loading."""
    sample = b"".join(
        data[start : start + 4096] for start in range(0, len(data), len(data) // 8 + 1)
    )
    shrinks = len(zlib.compress(sample, 1)) < 0.8 * len(sample)
    return zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED


def _unpacked_size(archive: zipfile.ZipFile) -> int:
    return sum(
        info.file_size * (JSON_GROWTH if info.filename == DOCUMENT else 1)
        for info in archive.infolist()
    )


class Archive:
    def __init__(self, members: zipfile.ZipFile, name: str) -> None:
        self._members, self.name = members, name
        self._limit = size_limit()
        self._size = 0
        if DOCUMENT not in members.namelist():
            raise _foreign(name)
        self.reserve(_unpacked_size(members))
        head = json.loads(self.read(DOCUMENT))
        if not isinstance(head, dict) or head.get("format") != "mcflearn":
            raise _foreign(name)
        if head["version"] > FORMAT:
            raise UnknownNameError(f"is in format {head['version']}")
        self.version, self.model = head["version"], head["model"]

    def reserve(self, n_bytes: int) -> None:
        self._size += n_bytes
        if self._size > self._limit:
            raise ModelFileError(
                f"{self.name} unpacks to {self._size:,} bytes or more, past the limit of "
                f"{self._limit:,}. If you trust the file, raise {LIMIT_VARIABLE}."
            )

    def read(self, name: str) -> bytearray:
        """Memory grows with the bytes that are there, whatever size the file declares."""
        info = self._members.getinfo(name)
        # zipfile does not bound the output of its other methods.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} has an unknown compression")
        data = bytearray()
        with self._members.open(info) as member:
            while chunk := member.read(_CHUNK):
                data += chunk
        return data


@contextmanager
def open_archive(path: str | os.PathLike[str]) -> Iterator[Archive]:
    """Whatever goes wrong with the content while it is open becomes a `ModelFileError`."""
    name = os.fspath(path)
    with open(name, "rb") as file:
        if not file.seekable():
            raise ModelFileError(f"{name} is a pipe, but a model must be a file.")
        # The first member's name follows a header of 30 bytes.
        start = file.read(30 + len(DOCUMENT))
        if not start.startswith(b"PK\x03\x04"):
            raise _foreign(name) if start else ModelFileError(f"{name} is empty.")
        try:
            if not zipfile.is_zipfile(file) and not DOCUMENT.encode().startswith(start[30:]):
                raise _foreign(name)
            with zipfile.ZipFile(file) as members:
                yield Archive(members, name)
        except ModelFileError:
            raise
        except UnknownNameError as error:
            raise ModelFileError(
                f"{name} {error}, which mcflearn {__version__} does not know. "
                "A newer mcflearn probably wrote it: upgrade to read it."
            ) from None
        except _DAMAGE as error:
            raise ModelFileError(
                f"{name} is truncated or damaged ({str(error)[:200].rstrip('.')}). "
                "Copy or train it again."
            ) from error


def _foreign(name: str) -> ModelFileError:
    return ModelFileError(
        f"{name} is not an mcflearn model. Make one with `mcflearn train` or mcflearn.save."
    )
