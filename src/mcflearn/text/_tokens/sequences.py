"""Rows of integers of unequal length: the words of texts, or the characters of words."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcflearn._types import Array

# Symbols handled at a time, so that the working arrays stay small and in cache.
BLOCK_SYMBOLS = 1 << 17


@dataclass(frozen=True, eq=False)
class Sequences:
    """Row ``i`` is ``symbols[bounds[i]:bounds[i + 1]]``. The symbol -1 is an unknown one."""

    symbols: Array
    bounds: Array

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def lengths(self) -> Array:
        return self.bounds[1:] - self.bounds[:-1]

    def row_of_each_symbol(self) -> Array:
        return np.arange(len(self)).repeat(self.lengths)

    def take(self, rows: Array) -> "Sequences":
        """Return the given rows, in the given order."""
        starts = self.bounds[:-1][rows]
        lengths = self.bounds[1:][rows] - starts
        bounds = bounds_of(lengths)
        positions = (starts - bounds[:-1]).repeat(lengths)
        positions += np.arange(bounds[-1])
        return Sequences(self.symbols[positions], bounds)

    def renamed(self, new_symbols: Array) -> "Sequences":
        """Replace each symbol ``s``, none of them unknown, by ``new_symbols[s]``."""
        return Sequences(new_symbols.take(self.symbols), self.bounds)

    def between(self, symbol: int) -> "Sequences":
        """Put a symbol before and after each row that is not empty."""
        filled = self.lengths > 0
        edges = np.column_stack([self.bounds[:-1], self.bounds[1:]])[filled].ravel()
        return Sequences(
            np.insert(self.symbols, edges, symbol), bounds_of(self.lengths + 2 * filled)
        )

    def blocks(self) -> Iterator["Sequences"]:
        """Yield runs of whole rows: at least one, even if there are no rows."""
        for start, stop in spans(self.bounds, BLOCK_SYMBOLS):
            bounds = self.bounds[start : stop + 1]
            yield Sequences(self.symbols[bounds[0] : bounds[-1]], bounds - bounds[0])


def bounds_of(lengths: Array | list[int]) -> Array:
    """Return where rows of these lengths begin, followed by where the last ends."""
    bounds = np.zeros(len(lengths) + 1, dtype=np.int64)
    np.add.accumulate(np.asarray(lengths, dtype=np.int64), out=bounds[1:])
    return bounds


def spans(bounds: Array, size: int) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of runs of rows, each closed by the row that fills ``size``."""
    start, n_rows = 0, len(bounds) - 1
    while (stop := int(bounds.searchsorted(int(bounds[start]) + size))) < n_rows:
        yield start, stop
        start = stop
    yield start, n_rows


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le"), dtype="<u4")


def padded_characters(words: list[str]) -> Sequences:
    """Return the code points of each word, between two spaces that mark its edges."""
    bounds = bounds_of(np.fromiter(map(len, words), np.int64, len(words)) + 2)
    return Sequences(code_points(f" {'  '.join(words)} ")[: bounds[-1]], bounds)
