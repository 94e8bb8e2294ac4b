"""A set of n-grams over integer symbols, as a trie of sorted arrays.

An n-gram is its first n - 1 symbols and one more, so it is stored as one integer: the position of
that prefix among the (n - 1)-grams, times ``n_symbols + 1``, plus the last symbol. Finding it takes
a binary search, with no strings and no hashing. The ``+ 1`` keeps a key that ends in the
unknown symbol, -1, from equalling any other. Words and characters use the same code.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from mcflearn._types import Array, Matrix
from mcflearn._utils.schema import Part, Schema, all_below, integer, positions, require, tuple_of
from mcflearn.text._tokens.counting import count_cells, run_bounds
from mcflearn.text._tokens.sequences import Sequences, bounds_of


@dataclass(frozen=True, eq=False)
class Ngrams(Part):
    """``keys[0]`` holds the 2-grams, ``keys[1]`` the 3-grams; every symbol is a 1-gram.

    Those of ``shortest`` symbols or more are columns, shorter ones first. The rest are prefixes.
    """

    n_symbols: int
    keys: tuple[Array, ...]
    shortest: int

    schema = Schema(n_symbols=integer, keys=tuple_of(positions), shortest=integer)

    def check(self) -> None:
        require(self.shortest >= 1, "n-grams")
        base = self.n_symbols + 1
        for keys, n_prefixes in zip(self.keys, self.sizes, strict=False):
            require(keys.dtype == np.int64 and all_below(keys, n_prefixes * base), "n-grams")
            require((keys % base < self.n_symbols).all(), "n-grams")

    @property
    def sizes(self) -> list[int]:
        """The number of n-grams of each length, from 1."""
        return [self.n_symbols, *map(len, self.keys)]

    @property
    def n_columns(self) -> int:
        return sum(self.sizes[self.shortest - 1 :])

    def occurrences(self, sequences: Sequences) -> Iterator[tuple[Array, Array]]:
        """Yield, for each length from 1, the row and the n-gram of every occurrence."""
        cursor = _Cursor(sequences, self.n_symbols)
        yield cursor.rows, cursor.ngrams
        for keys in self.keys:
            cursor.advance(keys)
            yield cursor.rows, cursor.ngrams

    def count(self, sequences: Sequences) -> Matrix:
        """Return how often each row holds each column's n-gram."""
        rows, columns, offset = [], [], 0
        levels = list(zip(self.sizes, self.occurrences(sequences), strict=True))
        for size, (level_rows, ngrams) in levels[self.shortest - 1 :]:
            rows.append(level_rows)
            columns.append(ngrams + offset)
            offset += size
        if not rows:
            rows = columns = [np.zeros(0, dtype=np.int64)]
        return count_cells(np.concatenate(rows), np.concatenate(columns), (len(sequences), offset))

    def keep(self, columns: Array) -> tuple["Ngrams", Array]:
        """Return the n-grams that a mask of columns marks, and a mask of the symbols they use.

        Where an n-gram's prefix or symbols are columns too, the mask must mark them as well.
        """
        used = np.append(np.zeros(sum(self.sizes) - len(columns), dtype=bool), columns)
        masks = np.split(used, bounds_of(self.sizes)[1:-1])
        parts = {}
        for level in reversed(range(len(self.keys))):
            parts[level] = np.divmod(self.keys[level][masks[level + 1]], self.n_symbols + 1)
            prefixes, last = parts[level]
            masks[level][prefixes] = masks[0][last] = True
        positions = [mask.cumsum() - 1 for mask in masks]
        n_symbols = int(masks[0].sum())
        keys = tuple(
            positions[level][prefixes] * (n_symbols + 1) + positions[0][last]
            for level, (prefixes, last) in reversed(parts.items())
        )
        return Ngrams(n_symbols, keys, self.shortest), masks[0]

    def spell(self, columns: Array) -> Iterator[tuple[Array, Array]]:
        """Yield, for each length, a mask of ``columns`` and those n-grams' symbols, one a row."""
        bounds = bounds_of(self.sizes[self.shortest - 1 :])
        for place, length in enumerate(range(self.shortest, len(self.sizes) + 1)):
            mask = (columns >= bounds[place]) & (columns < bounds[place + 1])
            ngrams = columns[mask] - bounds[place]
            symbols = np.empty((len(ngrams), length), dtype=np.int64)
            for level in range(length - 1, 0, -1):
                keys = self.keys[level - 1][ngrams]
                ngrams, symbols[:, level] = np.divmod(keys, self.n_symbols + 1)
            symbols[:, 0] = ngrams
            yield mask, symbols


def learn_ngrams(
    sequences: Sequences, n_symbols: int, lengths: tuple[int, int], min_rows: int
) -> tuple[Ngrams, list[Array]]:
    """Return the n-grams found in ``min_rows`` rows, and for 2-grams and up, in how many."""
    cursors: Iterable[_Cursor] = (_Cursor(block, n_symbols) for block in sequences.blocks())
    if lengths[1] > 2:
        cursors = list(cursors)
    levels: list[Array] = []
    frequencies = []
    for _ in range(lengths[1] - 1):
        parts = []
        for cursor in cursors:
            if levels:
                cursor.advance(levels[-1])
            parts.append(_once_for_each_row(*cursor.extensions()))
        keys = np.concatenate(parts)
        keys.sort()
        runs = run_bounds(keys)
        keys, frequency = keys[runs[:-1]], np.diff(runs)
        levels.append(keys[frequency >= min_rows])
        frequencies.append(frequency[frequency >= min_rows])
        if not len(levels[-1]):
            break
    return Ngrams(n_symbols, tuple(levels), lengths[0]), frequencies


class _Cursor:
    """All occurrences of the known n-grams of one length, moving on to the next length."""

    def __init__(self, sequences: Sequences, n_symbols: int) -> None:
        rows = sequences.row_of_each_symbol()
        # An unknown symbol after each row stops n-grams from running into the next.
        places = np.arange(len(rows)) + rows
        self.symbols = np.full(len(rows) + len(sequences), -1, dtype=np.int32)
        self.symbols[places] = sequences.symbols
        known = sequences.symbols >= 0
        self.rows, self.ends = rows[known], places[known]
        self.ngrams = sequences.symbols[known].astype(np.int64)
        self.base = n_symbols + 1

    def extensions(self) -> tuple[Array, Array]:
        """Return the row and the key of each occurrence that a known symbol follows."""
        following = self.symbols[1:][self.ends]
        known = following >= 0
        return self.rows[known], self.ngrams[known] * self.base + following[known]

    def advance(self, keys: Array) -> None:
        ngrams = find(keys, self.ngrams * self.base + self.symbols[1:][self.ends])
        found = (ngrams >= 0).nonzero()[0]
        self.rows, self.ends, self.ngrams = self.rows[found], self.ends[found] + 1, ngrams[found]


def find(keys: Array, wanted: Array) -> Array:
    """Return the position in sorted ``keys`` of each wanted value, or -1."""
    positions = np.full(len(wanted), -1)
    if len(keys):
        # Searches in ascending order run three times as fast, since they reuse cached keys.
        order = wanted.argsort()
        wanted = wanted[order]
        nearest = keys.searchsorted(wanted)
        positions[order] = np.where(keys.take(nearest, mode="clip") == wanted, nearest, -1)
    return positions


def _once_for_each_row(rows: Array, keys: Array) -> Array:
    """Return the keys, without those that their row has already given."""
    shift = int(rows.max(initial=0)).bit_length()
    if int(keys.max(initial=0)) << shift >= 2**63:
        # The keys are too large to pack into one integer with the row. Their ranks always fit.
        distinct, ranks = np.unique(keys, return_inverse=True)
        return distinct[_once_for_each_row(rows, ranks)]
    cells = keys << shift
    cells |= rows
    cells.sort()
    return cells[run_bounds(cells)[:-1]] >> shift
