"""Texts as integers, so that their strings are read only once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from mcflearn._tokens.counting import count_symbols, stack_rows
from mcflearn._tokens.inputs import check_texts
from mcflearn._tokens.sequences import Sequences, bounds_of
from mcflearn._tokens.splitting import split_chunks
from mcflearn._types import Array, Matrix


@dataclass(frozen=True, eq=False)
class Corpus:
    """The distinct tokens of some texts, and each text as positions in that list."""

    words: list[str]
    texts: Sequences

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Array) -> "Corpus":
        """Return some of the texts, by position or by mask. ``words`` stays whole."""
        return Corpus(self.words, self.texts.take(rows))

    def word_counts(self) -> Matrix:
        """Return how often each text holds each of ``words``."""
        return stack_rows([count_symbols(block, len(self.words)) for block in self.texts.blocks()])


def tokenize(texts: Any) -> Corpus:
    """Split texts into tokens.

    The regular expression is the slow step, so it sees only the distinct chunks between white
    space: about one in twenty on a large corpus.
    """
    chunk_ids: dict[str, int] = defaultdict(count().__next__)
    chunks: list[int] = []
    ends = [0]
    for text in check_texts(texts):
        chunks += map(chunk_ids.__getitem__, text.split())
        ends.append(len(chunks))
    words, chunk_words = _words_of(list(chunk_ids))

    symbols, lengths = [], []
    for block in Sequences(_integers(chunks, len(chunks)), np.array(ends)).blocks():
        tokens = chunk_words.take(block.symbols)
        symbols.append(tokens.symbols)
        lengths.append(Sequences(tokens.symbols, tokens.bounds[block.bounds]).lengths)
    return Corpus(words, Sequences(np.concatenate(symbols), bounds_of(np.concatenate(lengths))))


def _words_of(chunks: list[str]) -> tuple[list[str], Sequences]:
    word_ids = defaultdict(count().__next__, {"\n": -1})
    tokens = split_chunks(chunks)
    ids = _integers(map(word_ids.__getitem__, tokens), len(tokens))
    bounds = np.zeros(len(chunks) + 1, dtype=np.int64)
    bounds[1:] = (ids < 0).nonzero()[0] - np.arange(len(chunks))
    return list(word_ids)[1:], Sequences(ids[ids >= 0], bounds)


def _integers(values: Iterable[int], length: int) -> Array:
    return np.fromiter(values, dtype=np.int32, count=length)
