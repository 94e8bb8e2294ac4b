"""Reading a pipe as its lines arrive, so that each can be answered before the next is sent."""

import codecs
import io
import os
import select
import stat
from collections.abc import Iterator

from mcflearn._io.files.errors import MAX_LINE

CHUNK_BYTES = 2**16
# Where more input is likely, it is given this many seconds to come. That is many of the system's
# time slices, and less than a process takes to start.
PATIENCE = 0.05


def descriptor_of_pipe(file: io.BufferedIOBase) -> int | None:
    """The descriptor of a pipe, socket or terminal. None for anything else."""
    try:
        descriptor = file.fileno()
    except io.UnsupportedOperation:
        return None
    return None if stat.S_ISREG(os.fstat(descriptor).st_mode) else descriptor


def read_head(file: io.BufferedIOBase, descriptor: int, size: int) -> tuple[bytes, bool]:
    """Up to ``size`` bytes, and whether the sender has paused, after at least one whole line."""
    head = b""
    while len(head) < size and (chunk := file.read1(size - len(head))):
        head += chunk
        if len(head) < size and b"\n" in head and _is_idle(descriptor, PATIENCE):
            return head, True
    return head, False


def arriving_lines(
    data: io.BufferedIOBase, descriptor: int, encoding: str, has_paused: bool
) -> Iterator[str]:
    """Yield lines as a text file would, and an empty string whenever the sender pauses."""
    characters = codecs.getincrementaldecoder(encoding)("surrogateescape")
    decoder, rest = io.IncrementalNewlineDecoder(characters, translate=True), ""
    while chunk := data.read1(CHUNK_BYTES):
        *lines, last = decoder.decode(chunk).split("\n")
        if lines:
            lines[0], rest = rest + lines[0], ""
            yield from (line + "\n" for line in lines)
        if len(rest := rest + last) > MAX_LINE:
            break
        # Half a line goes on, and a blank one is often the end of a file.
        expects_more = not has_paused or rest or not (lines and lines[-1])
        if _is_idle(descriptor, PATIENCE if expects_more else 0):
            has_paused = True
            yield ""
    else:
        rest += decoder.decode(b"", final=True)
    yield from io.StringIO(rest)


def _is_idle(descriptor: int, seconds: float) -> bool:
    """Windows cannot ask this of a pipe, so there every read counts as the last for now."""
    return os.name == "nt" or not select.select([descriptor], [], [], seconds)[0]
