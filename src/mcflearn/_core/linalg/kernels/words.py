"""From the bytes of texts to words and their character n-grams, for ``text/_tokens/compiled.py``.

Both are found in hash tables with linear probing, whose sizes are powers of two:

- A *lexicon* has a row of (first eight bytes, number + 1) for each word, and zeros elsewhere.
  Word ``i`` is ``lines[starts[i]:starts[i + 1] - 1]``.
- A *trie* has a row of (parent node, last symbol, node) for each n-gram, and -1 elsewhere.
  A symbol is its own node, and longer n-grams follow in the order of their columns.

Bytes are read eight at a time, so every ``data`` and ``lines`` ends with eight spaces.
"""

import numpy as np
from numpy import int64, uint64

from mcflearn._core.linalg.kernels.bits import eight_bytes, will_read
from mcflearn._core.linalg.kernels.compiling import inlined, kernel
from mcflearn._types import Array

# A byte's grade. Two neighbours are in one token if their grades add up to JOINED or more.
GAP, PUNCTUATION, LETTER, BEYOND_ASCII, JOINED = range(5)
APOSTROPHE, SPACE = ord("'"), ord(" ")
END_OF_TEXT = 0xFF  # never part of UTF-8; it has the grade of punctuation
ROOT = -1  # the parent under which a trie of characters lists the symbol of each code point
# 2^64 over the golden ratio, Knuth's multiplier for hashing. The product's high bits mix best.
GOLDEN = uint64(0x9E3779B97F4A7C15)


@inlined
def _piece(data: bytes, start: int, stop: int) -> uint64:
    """Return ``data[start:stop]``, or its first eight bytes, as an integer."""
    kept = uint64(4 * min(stop - start, 8))  # shifted twice, as a shift by 64 is undefined
    return eight_bytes(data, start) & ~(~uint64(0) << kept << kept)


@inlined
def _word_hash(data: bytes, start: int, stop: int) -> uint64:
    code = _piece(data, start, stop) * GOLDEN
    while stop - start > 8:
        start += 8
        code = ((code ^ code >> uint64(32)) + _piece(data, start, stop)) * GOLDEN
    return (code ^ code >> uint64(32)) * GOLDEN >> uint64(32)


@kernel
def fill_lexicon(lexicon: Array, lines: bytes, starts: Array) -> None:
    mask = uint64(len(lexicon) - 1)
    for word in range(len(starts) - 1):
        start, stop = starts[word], starts[word + 1] - 1
        slot = _word_hash(lines, start, stop) & mask
        while lexicon[slot, 1]:
            slot = (slot + uint64(1)) & mask
        lexicon[slot, 0], lexicon[slot, 1] = _piece(lines, start, stop), word + 1


@inlined
def trie_hash(parent: int, symbol: int, n_slots: int) -> uint64:
    return (uint64(parent) * GOLDEN + uint64(symbol)) * GOLDEN >> uint64(32) & uint64(n_slots - 1)


@inlined
def trie_slot(trie: Array, parent: int, symbol: int) -> uint64:
    """Return the row that holds this n-gram, or the empty one where it belongs."""
    slot = trie_hash(parent, symbol, len(trie))
    while (trie[slot, 2] >= 0) & ((trie[slot, 0] != parent) | (trie[slot, 1] != symbol)):
        slot = (slot + uint64(1)) & uint64(len(trie) - 1)
    return slot


@kernel
def fill_trie(trie: Array, parents: Array, symbols: Array, first_node: int) -> None:
    for i in range(len(parents)):
        slot = trie_slot(trie, parents[i], symbols[i])
        trie[slot, 0], trie[slot, 1], trie[slot, 2] = parents[i], symbols[i], first_node + i


@kernel
def read_words(
    data: bytes, n_texts: int, grades: Array, lexicon: Array, lines: bytes, starts: Array
) -> tuple[Array, Array, Array]:
    """Return the tokens of texts, each text's bounds among them, and the spans of unknown words.

    A token is its word's number, or ``-1 - i`` for the i-th unknown word. ``data`` has an
    END_OF_TEXT between spaces after each text.
    """
    spans = np.empty((len(data), 2), np.int64)
    n_spans, before, grade = uint64(0), GAP, grades[data[0]]
    # Word lengths defeat branch prediction, so this loop always writes, and then may step on.
    for place in range(len(data) - 1):
        after = grades[data[uint64(place + 1)]]
        if data[uint64(place)] == APOSTROPHE and min(before, after) >= LETTER:
            grade = LETTER
        is_cut = before + grade < JOINED
        spans[n_spans, 1] = place
        n_spans += uint64(is_cut & (before != GAP))
        spans[n_spans, uint64(not is_cut)] = place
        before, grade = grade, after

    mask = uint64(len(lexicon) - 1)
    tokens = np.empty(n_spans, np.int32)
    for token in range(n_spans):
        slot = _word_hash(data, spans[token, 0], spans[token, 1]) & mask
        will_read(lexicon, 2 * int64(slot))
        tokens[token] = slot

    bounds = np.empty(n_texts + 1, np.int64)
    bounds[0] = text = n_tokens = n_unknown = 0
    for token in range(n_spans):
        start, stop, slot = spans[token, 0], spans[token, 1], uint64(tokens[token])
        head = _piece(data, start, stop)
        if head == END_OF_TEXT:
            text += 1
            bounds[text] = n_tokens
            continue
        while lexicon[slot, 1]:
            word = int64(lexicon[slot, 1]) - 1
            if lexicon[slot, 0] == head:
                if stop - start < 8:  # no word holds a zero byte, so the lengths agree too
                    break
                shift, place = starts[word] - start, start + 8
                if starts[word + 1] - 1 == stop + shift:
                    while place < stop and data[place] == lines[place + shift]:
                        place += 1
                    if place == stop:
                        break
            slot = (slot + uint64(1)) & mask
        word = int64(lexicon[slot, 1]) - 1
        if word < 0:
            spans[n_unknown, 0], spans[n_unknown, 1] = start, stop
            n_unknown += 1
            word = int64(-n_unknown)
        tokens[n_tokens] = word
        n_tokens += 1
    return tokens[:n_tokens], bounds, spans[:n_unknown]


@kernel
def spell_words(
    data: bytes, spans: Array, trie: Array, shortest: int, longest: int, offset: int
) -> tuple[Array, Array]:
    """Return ``offset`` plus the node of each character n-gram in some words, and their bounds."""
    total = widest = 0
    for word in range(len(spans)):
        width = spans[word, 1] - spans[word, 0] + 2
        total, widest = total + width, max(widest, width)
    nodes = np.empty(total * longest, np.int32)
    bounds = np.empty(len(spans) + 1, np.int64)
    symbols, prefixes = np.empty(widest, np.int64), np.empty(widest, np.int64)
    bounds[0] = n_nodes = 0
    for word in range(len(spans)):
        symbols[0], length = SPACE, 1
        for place in range(spans[word, 0], spans[word, 1]):
            byte = int64(data[place])
            if byte >> 6 == 2:  # UTF-8 continues a code point with six more bits
                symbols[length - 1] = symbols[length - 1] << 6 | byte & 63
            else:
                symbols[length] = byte & (127 if byte < 128 else 31 if byte < 224 else 15)
                length += 1
        symbols[length] = SPACE
        length += 1
        for place in range(length):
            symbols[place] = prefixes[place] = trie[trie_slot(trie, ROOT, symbols[place]), 2]
        for size in range(1, longest + 1):
            for place in range(length - size + 1):
                node = prefixes[place]
                if size > 1 and node >= 0:
                    node = trie[trie_slot(trie, node, symbols[place + size - 1]), 2]
                prefixes[place], nodes[n_nodes] = node, node + offset
                n_nodes += (node >= 0) & (size >= shortest)
        bounds[word + 1] = n_nodes
    return nodes[:n_nodes], bounds
