"""A rough first split of texts, done on their bytes so that no string is made for each word.

Texts are cut only where no token could continue: at ASCII white space, control characters and
punctuation. The full rules then run on the distinct chunks, which are far fewer.
"""

import string
from collections import defaultdict
from itertools import count

import numpy as np

from mcflearn._types import Array
from mcflearn.text._tokens.sequences import Sequences, bounds_of, spans

# Characters split at a time, so that the working arrays stay in cache.
BLOCK_CHARACTERS = 1 << 18
# 2^64 over the golden ratio: Knuth's multiplier for hashing.
HASH_MULTIPLIER = 0x9E3779B97F4A7C15

# Two bytes stay together if their grades add up to 4 or more. So letters (2) join letters, and
# bytes outside ASCII (3), which may be an accent or a keycap, also join punctuation (1).
_GRADE_OF = (
    dict.fromkeys(string.punctuation.encode(), 1)
    | dict.fromkeys(f"{string.ascii_letters}{string.digits}_'".encode(), 2)
    | dict.fromkeys(range(128, 256), 3)
)
_GRADES = bytes(_GRADE_OF.get(byte, 0) for byte in range(256))

# A chunk of up to 16 bytes is its own key, as two integers. Masks clear the bytes past its end.
_KEY_BYTES = 16
_HEAD_MASKS = np.array([(1 << 8 * min(n, 8)) - 1 for n in range(_KEY_BYTES + 1)], dtype=np.uint64)
_TAIL_MASKS = np.append(np.zeros(8, dtype=np.uint64), _HEAD_MASKS[:9])


def find_chunks(texts: list[str]) -> tuple[list[str], Sequences]:
    """Return the distinct chunks, and each text as positions in that list."""
    long_chunks: dict[bytes, int] = defaultdict(count().__next__)
    heads, tails, blocks, lengths = [], [], [], []
    for start, stop in spans(bounds_of([len(text) for text in texts]), BLOCK_CHARACTERS):
        head, tail, n_chunks = _keys(texts[start:stop], long_chunks)
        head, tail, positions = _distinct(head, tail)
        heads.append(head)
        tails.append(tail)
        blocks.append(positions)
        lengths.append(n_chunks)
    if len(blocks) > 1:
        head, tail, merged = _distinct(np.concatenate(heads), np.concatenate(tails))
        offsets = bounds_of([len(part) for part in heads])
        positions = np.concatenate(
            [merged[offset:].take(block) for offset, block in zip(offsets, blocks, strict=False)]
        )

    keys = np.empty((len(head), 2), dtype="<u8")
    keys[:, 0], keys[:, 1] = head, tail
    chunks = keys.view(f"S{_KEY_BYTES}").ravel().tolist()
    by_number = list(long_chunks)
    for place in (head == 0).nonzero()[0].tolist():
        chunks[place] = by_number[tail[place]]
    decoded = b"\n".join([*chunks, b""]).decode("utf-8", "surrogatepass").split("\n")[:-1]
    return decoded, Sequences(positions, bounds_of(np.concatenate(lengths)))


def _keys(texts: list[str], long_chunks: dict[bytes, int]) -> tuple[Array, Array, Array]:
    """Return the two halves of every chunk's key, and the number of chunks in each text."""
    encoded = [text.encode("utf-8", "surrogatepass") for text in texts]
    data = b" ".join([b"", *encoded, b" " * _KEY_BYTES]).lower()
    grades = np.frombuffer(data.translate(_GRADES), dtype=np.uint8)
    cuts, solid = grades[:-1] + grades[1:] < 4, grades > 0
    starts = (cuts & solid[1:]).nonzero()[0] + 1
    sizes = (cuts & solid[:-1]).nonzero()[0] + 1 - starts

    eight_bytes_at = np.ndarray(len(data) - 7, dtype="<u8", buffer=data, strides=(1,))
    head = eight_bytes_at[starts] & _HEAD_MASKS.take(sizes, mode="clip")
    tail = eight_bytes_at[8:][starts] & _TAIL_MASKS.take(sizes, mode="clip")
    # Longer chunks are numbered instead. No other has a head of 0, since NUL is a gap.
    long = (sizes > _KEY_BYTES).nonzero()[0]
    places = zip(starts[long].tolist(), sizes[long].tolist(), strict=True)
    head[long], tail[long] = 0, [long_chunks[data[start : start + size]] for start, size in places]

    bounds = starts.searchsorted(bounds_of([len(text) + 1 for text in encoded]))
    return head, tail, bounds[1:] - bounds[:-1]


def _distinct(head: Array, tail: Array) -> tuple[Array, Array, Array]:
    """Return the distinct keys, and each key's position among them, faster than a sort can."""
    representatives = _representatives(head, tail, HASH_MULTIPLIER)
    distinct = (representatives == np.arange(len(head))).nonzero()[0]
    positions = np.empty(len(head), dtype=np.int32)
    positions[distinct] = np.arange(len(distinct))
    return head.take(distinct), tail.take(distinct), positions.take(representatives)


def _representatives(head: Array, tail: Array, multiplier: int) -> Array:
    """Return for each key the place of one equal key, the same place for all that are equal.

    Keys compete for the slots of a hash table. Those that lose theirs to a different key try
    again with another hash, so the result is exact.
    """
    bits = len(head).bit_length() + 1
    slots = tail * np.uint64(multiplier)
    slots ^= slots >> np.uint64(32)
    slots += head
    slots *= np.uint64(multiplier)
    slots = (slots >> np.uint64(64 - bits)).view(np.int64)
    table = np.empty(1 << bits, dtype=np.intp)
    table[slots] = np.arange(len(head))
    representatives = table.take(slots)
    lost = ((head.take(representatives) != head) | (tail.take(representatives) != tail)).nonzero()[
        0
    ]
    if len(lost):
        representatives[lost] = lost[
            _representatives(head[lost], tail[lost], multiplier**3 % 2**64)
        ]
    return representatives
