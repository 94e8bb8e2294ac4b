"""From the words of texts to rows of n-grams and their scores. ``words.py`` describes the tables.

Nearly every step reads a large table at random, so loops first ask for what they will need.
"""

import numpy as np
from numpy import int64, uint32, uint64

from mcflearn._core.linalg.kernels.bits import lowest_bit, will_read
from mcflearn._core.linalg.kernels.compiling import inlined, kernel
from mcflearn._core.linalg.kernels.words import read_words, spell_words, trie_hash, trie_slot
from mcflearn._types import Array

FLOATS_PER_CACHE_LINE = 16
ROWS_AHEAD = 16  # of weights, fetched before their turn


@kernel
def read_rows(
    data: bytes,
    n_texts: int,
    lexicon: tuple[Array, Array, bytes, Array],
    speller: tuple[Array, int, int, int],
    counter: tuple[Array, int, bool, Array, Array],
    weighting: tuple[int, Array, Array, int, bool],
    tally: Array,
    sort: bool,
) -> tuple[Array, Array, Array]:
    """All the steps in one call, since calling each costs as much as running it on a sentence."""
    tokens, bounds, spans = read_words(data, n_texts, *lexicon)
    unknown, unknown_bounds = spell_words(data, spans, *speller)
    nodes, values, ends = count_nodes(
        tokens, bounds, unknown, unknown_bounds, tally, sort, *counter
    )
    weigh_nodes(nodes, values, ends, *weighting)
    return nodes, values, ends


@kernel
def count_nodes(
    tokens: Array,
    bounds: Array,
    unknown: Array,
    unknown_bounds: Array,
    tally: Array,
    sort: bool,
    trie: Array,
    longest: int,
    marks_ends: bool,
    spelled: Array,
    spelled_bounds: Array,
) -> tuple[Array, Array, Array]:
    """Return each text's distinct nodes, their counts, and the texts' bounds among them.

    With ``marks_ends``, word 0 stands before and after a text. ``spelled`` and ``unknown`` are from
    ``spell_words``, for the lexicon and for unknown words. ``tally`` has a zero for each node, and
    is left so. A text's word nodes come before its character nodes, even without ``sort``.
    """
    room = (len(tokens) + 2 * len(bounds)) * longest
    for word in tokens:
        if word >= 0:
            room += spelled_bounds[word + 1] - spelled_bounds[word]
        else:
            room += unknown_bounds[-word] - unknown_bounds[-word - 1]
    room = min(room, len(tally) * len(bounds) + 1)
    nodes, counts = np.empty(room, np.int32), np.empty(room, np.float32)
    symbols, prefixes = np.empty(len(tokens) + 2, np.int64), np.empty(len(tokens) + 2, np.int64)
    ends = np.empty(len(bounds), np.int64)
    bits = np.zeros(len(tally) // 64 + 1 if sort else 0, np.uint64)
    summary = np.zeros(len(bits) // 64 + 1, np.uint64)
    ends[0] = end = 0
    for text in range(len(bounds) - 1):
        first, margin = end, int64(marks_ends & (bounds[text + 1] > bounds[text]))
        symbols[0], prefixes[0], length = 0, 0, margin
        for entry in range(bounds[text], bounds[text + 1]):
            word = tokens[entry]
            symbols[length], prefixes[length] = word, word
            length += 1
            if word >= 0:
                end = _add(word, 1, tally, nodes, end)
                will_read(spelled, spelled_bounds[word])
                will_read(spelled, spelled_bounds[word + 1] - 1)
        symbols[length] = 0
        length, end_of_words = length + margin, end

        for last in range(1, longest):
            for place in range(length - last):
                slot = trie_hash(prefixes[place], symbols[place + last], len(trie))
                will_read(trie, 3 * int64(slot))
            for place in range(length - last):
                node = trie[trie_slot(trie, prefixes[place], symbols[place + last]), 2]
                prefixes[place] = node
                if node >= 0:
                    end = _add(node, 1, tally, nodes, end)

        for entry in range(first, end_of_words):
            word = nodes[entry]
            times = tally[word]
            for place in range(spelled_bounds[word], spelled_bounds[word + 1]):
                end = _add(spelled[uint64(place)], times, tally, nodes, end)
        for entry in range(bounds[text], bounds[text + 1]):
            word = tokens[entry]
            if word < 0:
                for place in range(unknown_bounds[-word - 1], unknown_bounds[-word]):
                    end = _add(unknown[uint64(place)], 1, tally, nodes, end)
        if sort:
            _sort(nodes, first, end, bits, summary)
        for entry in range(first, end):
            at = uint32(nodes[uint64(entry)])
            counts[uint64(entry)], tally[at] = tally[at], 0
        ends[text + 1] = end
    return nodes[:end], counts[:end], ends


@inlined
def _add(node: int, times: int, tally: Array, nodes: Array, end: int) -> int:
    """Count a node, and list it if it is new. A branch here would be mispredicted too often."""
    before = tally[uint32(node)]
    tally[uint32(node)] = before + times
    nodes[uint64(end)] = node
    return end + (before == 0)


@inlined
def _sort(nodes: Array, first: int, end: int, bits: Array, summary: Array) -> None:
    """Sort distinct numbers by setting a bit for each. ``summary`` marks the words of ``bits``."""
    one, six, low = uint64(1), uint64(6), uint64(63)
    for entry in range(first, end):
        node = uint64(nodes[uint64(entry)])
        bits[node >> six] |= one << (node & low)
        summary[node >> six >> six] |= one << (node >> six & low)
    for group in range(len(summary)):
        words, summary[group] = summary[group], 0
        while words:
            word = uint64(group) << six | lowest_bit(words)
            words &= words - one
            marks, bits[word] = bits[word], 0
            while marks:
                nodes[uint64(first)] = word << six | lowest_bit(marks)
                marks &= marks - one
                first += 1


@kernel
def weigh_nodes(
    nodes: Array,
    values: Array,
    ends: Array,
    first_column: int,
    factors: Array,
    idf: Array,
    first_character: int,
    normalize: bool,
) -> None:
    """Turn the result of ``count_nodes`` into a CSR matrix in place. ``ends[-1]`` is its size.

    Nodes below ``first_column`` are only prefixes, and go. A count ``c`` becomes ``factors[c]``,
    or the last factor for a larger one. With an ``idf`` the factors are ``1 + log(c)``, for every
    ``c``, and multiply it. With no factors, counts stay as they are.
    """
    start = end = 0
    for text in range(len(ends) - 1):
        first, squares, word_squares, word_end = end, 0.0, 0.0, end
        for entry in range(start, ends[text + 1]):
            column, value = nodes[uint64(entry)] - first_column, values[uint64(entry)]
            if column < 0:
                continue
            if value < len(factors):
                value = factors[uint32(value)]
            elif len(factors):
                value = np.float32(1 + np.log(np.float64(value))) if len(idf) else factors[-1]
            if len(idf):
                value *= idf[uint64(column)]
            nodes[uint64(end)], values[uint64(end)] = column, value
            end += value != 0
            if column < first_character:
                word_squares, word_end = word_squares + np.float64(value) * value, end
            else:
                squares += np.float64(value) * value
        if normalize:
            for low, high, total in ((first, word_end, word_squares), (word_end, end, squares)):
                scale = np.float32(1 / np.sqrt(total))
                for entry in range(low, high):
                    values[uint64(entry)] *= scale
        start, ends[text + 1] = ends[text + 1], end


@kernel
def times_dense(columns: Array, values: Array, ends: Array, weights: Array, out: Array) -> None:
    """Write the product of a CSR matrix and ``weights`` to ``out``, summed in float64."""
    n_outputs = out.shape[1]
    sums = np.zeros(n_outputs, np.float64)
    for text in range(len(out)):
        last = ends[text + 1] - 1
        # Four rows of weights at a time share the set-up of the short loop over outputs.
        for entry in range(ends[text], last + 1, 4):
            for ahead in range(entry + ROWS_AHEAD, min(entry + ROWS_AHEAD + 4, ends[-1])):
                row = int64(columns[uint64(ahead)]) * n_outputs
                for output in range(0, n_outputs, FLOATS_PER_CACHE_LINE):
                    will_read(weights, row + output)
                will_read(weights, row + n_outputs - 1)
            i, x = _entry(columns, values, entry, last)
            j, y = _entry(columns, values, entry + 1, last)
            k, z = _entry(columns, values, entry + 2, last)
            m, w = _entry(columns, values, entry + 3, last)
            for output in range(n_outputs):
                pair = x * weights[i, output] + y * weights[j, output]
                sums[output] += pair + (z * weights[k, output] + w * weights[m, output])
        for output in range(n_outputs):
            out[text, output], sums[output] = sums[output], 0


@inlined
def _entry(columns: Array, values: Array, entry: int, last: int) -> tuple[uint32, float]:
    """Return a column and its value, which is 0 past the ``last`` entry of the row."""
    at = uint64(min(entry, last))
    return uint32(columns[at]), np.float64(values[at]) * (entry <= last)


@kernel
def times_sparse(
    columns: Array, values: Array, ends: Array, data: Array, outputs: Array, rows: Array, out: Array
) -> None:
    """The same, for weights that are the CSR matrix (data, outputs, rows)."""
    sums = np.zeros(out.shape[1], np.float64)
    for text in range(len(out)):
        for entry in range(uint64(ends[text]), uint64(ends[text + 1])):
            column, value = uint64(columns[entry]), np.float64(values[entry])
            for place in range(uint64(rows[column]), uint64(rows[column + uint64(1)])):
                sums[uint32(outputs[place])] += value * data[place]
        for output in range(len(sums)):
            out[text, output], sums[output] = sums[output], 0


@kernel
def count_holders(
    tokens: Array, bounds: Array, spelled: Array, spelled_bounds: Array, n_columns: int
) -> Array:
    """Return how many texts hold each column, given the columns that each word holds."""
    holders = np.zeros((n_columns, 2), np.int32)  # the count, and the last holder plus one
    last_user = np.zeros(len(spelled_bounds), np.int32)
    for text in range(1, len(bounds)):
        for entry in range(bounds[text - 1], bounds[text]):
            word = tokens[entry]
            if last_user[word] != text:
                last_user[word] = text
                for place in range(spelled_bounds[word], spelled_bounds[word + 1]):
                    column = uint32(spelled[uint64(place)])
                    holders[column, 0] += holders[column, 1] != text
                    holders[column, 1] = text
    return holders[:, 0]
