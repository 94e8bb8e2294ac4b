"""Texts as integers, so that their strings are read only once."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import numpy as np

from mcflearn._types import Array, Matrix
from mcflearn.text._tokens.chunks import find_chunks
from mcflearn.text._tokens.counting import count_symbols, stack_rows
from mcflearn.text._tokens.inputs import Texts, check_texts
from mcflearn.text._tokens.sequences import Sequences, bounds_of
from mcflearn.text._tokens.splitting import split_chunks

CHARACTERS_PER_TOKEN = 5  # in English, with the space


@dataclass(frozen=True, eq=False)
class Corpus:
    """The distinct tokens of some texts, and each text as positions in that list."""

    words: list[str]
    texts: Sequences

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def n_characters(self) -> int:
        """The texts' length in all, roughly."""
        return CHARACTERS_PER_TOKEN * len(self.texts.symbols)

    def take(self, rows: Array) -> "Corpus":
        """Return some of the texts, by position or by mask. ``words`` stays whole."""
        return Corpus(self.words, self.texts.take(rows))

    def word_counts(self) -> Matrix:
        """Return how often each text holds each of ``words``."""
        return stack_rows([count_symbols(block, len(self.words)) for block in self.texts.blocks()])


def tokenize(texts: Texts) -> Corpus:
    """Split texts into tokens."""
    chunks, texts_as_chunks = find_chunks(check_texts(texts))
    words, chunk_words = _words_of(chunks)
    symbols, lengths = [], []
    for block in texts_as_chunks.blocks():
        tokens = chunk_words.take(block.symbols)
        symbols.append(tokens.symbols)
        lengths.append(Sequences(tokens.symbols, tokens.bounds[block.bounds]).lengths)
    return Corpus(words, Sequences(np.concatenate(symbols), bounds_of(np.concatenate(lengths))))


def _words_of(chunks: list[str]) -> tuple[list[str], Sequences]:
    word_ids = defaultdict(count().__next__, {"\n": -1})
    tokens = split_chunks(chunks)
    ids = np.fromiter(map(word_ids.__getitem__, tokens), dtype=np.int32, count=len(tokens))
    bounds = np.zeros(len(chunks) + 1, dtype=np.int64)
    bounds[1:] = (ids < 0).nonzero()[0] - np.arange(len(chunks))
    return list(word_ids)[1:], Sequences(ids[ids >= 0], bounds)
