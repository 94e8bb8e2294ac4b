"""From a path or standard input to bytes, and from bytes to numbered lines."""

import codecs
import gzip
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from mcflearn._io.files.errors import MAX_LINE, InputError

_HEAD_BYTES = 2**16
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # by preference; with more, short files get garbled
_UNDECODED = re.compile("[\udc80-\udcff]")


class Line(NamedTuple):
    number: int
    text: str  # with "\n" for any line end


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto1(buffer)


class Stream(NamedTuple):
    """An open file's unpacked bytes. `path` is None if it can be read only once."""

    name: str
    path: Path | None
    gzipped: bool
    head: bytes
    data: BinaryIO


@contextmanager
def open_stream(path: Path | None, name: str) -> Iterator[Stream]:
    """Open a file, or standard input for None, and unpack it if it is gzipped."""
    try:
        with ExitStack() as stack:
            data: Any = sys.stdin.buffer if path is None else stack.enter_context(path.open("rb"))
            head = data.read(_HEAD_BYTES)
            if gzipped := head.startswith(b"\x1f\x8b"):
                data = stack.enter_context(gzip.open(io.BufferedReader(_Rejoined(head, data))))
                head = data.read(_HEAD_BYTES)
            data = io.BufferedReader(_Rejoined(head, data), _HEAD_BYTES)
            yield Stream(name, path if path and path.is_file() else None, gzipped, head, data)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {reason}.") from error


@contextmanager
def on_disk(stream: Stream, copy: bool = False) -> Iterator[Path]:
    """An absolute path to the bytes, for the formats that are read from their end."""
    if stream.path and not stream.gzipped and not copy:
        yield stream.path.resolve()
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input").resolve()
        with path.open("wb") as file:
            shutil.copyfileobj(stream.data, file)
        yield path


def _sample(stream: Stream) -> bytes:
    """The first bytes that can tell encodings apart, ending on a whole character."""
    block = stream.head
    if len(block) < _HEAD_BYTES:
        return block
    if block.isascii() and stream.path:
        with open_stream(stream.path, stream.name) as again:
            blocks = iter(partial(again.data.read, _HEAD_BYTES), b"")
            block = next((block for block in blocks if not block.isascii()), b"")
            block += again.data.read(_HEAD_BYTES)
            if not again.data.read(1):
                return block
    # Neither UTF-8 nor UTF-16 has a character that spans such a place.
    ends = range(len(block) - 2, 0, -2)
    return block[: next((i for i in ends if block[i] < 128 and block[i - 1] >> 2 != 0x36), 0)]


def find_encoding(stream: Stream) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(
        _sample(stream), cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    fitting = {name for match in matches for name in match.could_be_from_charset}
    # If none fits, reading as UTF-8 stops at the line to blame.
    return codecs.lookup(next((name for name in _ENCODINGS if name in fitting), "utf_8")).name


def read_lines(stream: Stream, encoding: str) -> Generator[Line, None, None]:
    number = 0
    undecodable = f"is not {encoding} text. Name the encoding with --encoding."
    with io.TextIOWrapper(stream.data, encoding, errors="surrogateescape") as file:
        try:
            for number, text in enumerate(iter(partial(file.readline, MAX_LINE + 1), ""), 1):
                if len(text) > MAX_LINE:
                    raise InputError(
                        f"{stream.name}, line {number}: longer than {MAX_LINE:,} characters, "
                        "which is the limit."
                    )
                if not text.isascii() and _UNDECODED.search(text):
                    raise InputError(f"{stream.name}, line {number} {undecodable}")
                yield Line(number, text.removeprefix("\ufeff"))
        except UnicodeError as error:
            raise InputError(f"{stream.name}, from line {number + 1} on, {undecodable}") from error


def look_ahead(lines: Iterator[Line], count: int) -> list[Line]:
    """Take up to `count` lines, and fewer if they are long."""
    taken: list[Line] = []
    characters = 0
    for line in lines:
        taken.append(line)
        characters += len(line.text)
        if len(taken) >= count or (characters > 2**20 and len(taken) > 2):
            break
    return taken
