"""From a path or standard input to bytes, and from bytes to numbered lines."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from mcflearn._io.files import pipes
from mcflearn._io.files.errors import MAX_LINE, InputError, listed, option
from mcflearn._io.files.options import Layout
from mcflearn._io.files.table import PAUSE

_HEAD_BYTES = 2**16
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # by preference; with more, short files get garbled
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UNDECODED = re.compile("[\udc80-\udcff]")
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    rb"\x1f\x8b": lambda file: gzip.GzipFile(fileobj=file),
    rb"BZh[1-9](?:1AY&SY|\x17rE8P)": bz2.BZ2File,
    rb"\xfd7zXZ\0": lzma.LZMAFile,
}
_ZIP = b"PK\x03\x04"
# A zip file that holds one of these is a document, a workbook or an array, and not an archive.
_DOCUMENT_PARTS = re.compile(r"\[Content_Types\]\.xml|mimetype|.*\.npy")


class Line(NamedTuple):
    number: int
    text: str  # with "\n" for any line end


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: io.BufferedIOBase) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        # readinto1 might keep more bytes in a buffer, where a pipe's `select` would miss them.
        chunk = self._head.read(len(buffer)) or self._rest.read1(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)


class Stream(NamedTuple):
    """An open file's unpacked bytes. `path` is None if it can be read only once."""

    name: str
    path: Path | None
    packed: bool
    head: bytes
    data: "io.BufferedReader[_Rejoined]"
    member: str = ""  # the name of the file in a zip archive
    pipe: int | None = None  # the descriptor, if lines are to be taken as they arrive
    paused: bool = False  # whether the head is short because the sender waits


@contextmanager
def open_stream(path: Path | None, name: str, live: bool = False) -> Iterator[Stream]:
    """Open a file, or standard input for None, and unpack gzip, bzip2, xz or zip."""

    def peek(file: object, packed: bool) -> Stream:
        assert isinstance(file, io.BufferedIOBase)
        pipe = pipes.descriptor_of_pipe(file) if live and not packed else None
        if pipe is None:
            head, paused = file.read(_HEAD_BYTES), False
        else:
            head, paused = pipes.read_head(file, pipe, _HEAD_BYTES)
        data = io.BufferedReader(_Rejoined(head, file), _HEAD_BYTES)
        kept = path if path and path.is_file() else None
        return Stream(name, kept, packed, head, data, pipe=pipe, paused=paused)

    try:
        with ExitStack() as stack:
            stream = peek(stack.enter_context(path.open("rb")) if path else sys.stdin.buffer, False)
            for signature, unpack in _COMPRESSIONS.items():
                if re.match(signature, stream.head):
                    stream = peek(stack.enter_context(unpack(stream.data)), True)
            if stream.head.startswith(_ZIP):
                copy = stack.enter_context(on_disk(stream))
                archive = stack.enter_context(zipfile.ZipFile(copy))
                member = _only_member(archive, name)
                file = stack.enter_context(archive.open(member) if member else copy.open("rb"))
                stream = peek(file, stream.packed or bool(member))._replace(member=member)
            yield stream
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name}: {reason}.") from error


def _only_member(archive: zipfile.ZipFile, name: str) -> str:
    """The one file in an archive, or "" if the zip file is a document."""
    if any(map(_DOCUMENT_PARTS.fullmatch, archive.namelist())):
        return ""
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        names = listed([member.filename for member in members]) or "no file"
        raise InputError(f"{name} is a zip archive of {names}. Unpack it, and name the files.")
    try:
        archive.open(members[0]).close()
    except (RuntimeError, UnicodeError) as error:  # a password, or an unknown compression
        raise InputError(f"Cannot unpack {name}: {error}.") from error
    return members[0].filename


@contextmanager
def on_disk(stream: Stream) -> Iterator[Path]:
    """An absolute path to the bytes, for the formats that are read from their end."""
    if stream.path and not stream.packed:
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
    if stream.paused and b"\0" not in block:
        return block[: block.rindex(b"\n")]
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
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if stream.head.startswith(mark):
            return encoding
    sample = _sample(stream)
    text = sample.decode("utf-8", "replace")
    # Other encodings seldom make a UTF-8 character by chance, so a few bad bytes among many good
    # characters are damage, and reading stops at the line to blame.
    bad = text.count("\ufffd")
    if "\0" not in text and len(text) - len(text.encode("ascii", "ignore")) >= 2 * bad:
        return "utf-8"
    from charset_normalizer import from_bytes

    matches = from_bytes(
        sample, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    fitting = {name for match in matches for name in match.could_be_from_charset}
    # If none fits, reading as UTF-8 stops at the line to blame.
    return codecs.lookup(next((name for name in _ENCODINGS if name in fitting), "utf_8")).name


def _undecodable(encoding: str) -> str:
    return f"is not {encoding} text. Correct it, or name the encoding with {option('encoding')}."


def read_blocks(stream: Stream, encoding: str) -> Generator[str, None, None]:
    """The text in pieces that take no notice of lines."""
    with io.TextIOWrapper(stream.data, encoding) as file:
        try:
            yield file.read(_HEAD_BYTES).removeprefix("\ufeff")
            yield from iter(partial(file.read, _HEAD_BYTES), "")
        except UnicodeError as error:
            raise InputError(f"{stream.name} {_undecodable(encoding)}") from error


def read_lines(stream: Stream, encoding: str) -> Generator[Line, None, None]:
    number = 0
    undecodable = _undecodable(encoding)
    with io.TextIOWrapper(stream.data, encoding, errors="surrogateescape") as file:
        if stream.pipe is None:
            texts = iter(partial(file.readline, MAX_LINE + 1), "")
        else:
            texts = pipes.arriving_lines(stream.data, stream.pipe, encoding, stream.paused)
        try:
            for text in texts:
                if not text:
                    yield Line(PAUSE, "")
                    continue
                number += 1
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


def not_blank(lines: Iterator[Line], layout: Layout) -> Iterator[Line]:
    for line in lines:
        if line.text.strip() or line.number == PAUSE:
            yield line
        else:
            layout.blank_rows += 1


def without_pauses(lines: list[Line]) -> list[Line]:
    return [line for line in lines if line.number != PAUSE]


def look_ahead(lines: Iterator[Line], count: int) -> list[Line]:
    """Take up to `count` lines, and fewer if they are long or end with a pause."""
    taken: list[Line] = []
    characters = 0
    for line in lines:
        taken.append(line)
        characters += len(line.text)
        if len(taken) >= count or line.number == PAUSE or (characters > 2**20 and len(taken) > 2):
            break
    return taken
