"""The fitted n-grams: word columns first, then character columns."""

import sys
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import count, repeat
from typing import TYPE_CHECKING

import numpy as np

from mcflearn._types import Array, Matrix
from mcflearn._utils.schema import (
    Part,
    Schema,
    all_below,
    either,
    floats,
    one_of,
    optional,
    positions,
    require,
)
from mcflearn.text._tokens.corpus import Corpus, tokenize
from mcflearn.text._tokens.counting import (
    count_symbols,
    stack_columns,
    stack_rows,
    with_sorted_columns,
)
from mcflearn.text._tokens.inputs import Texts, check_texts
from mcflearn.text._tokens.ngrams import Ngrams, find
from mcflearn.text._tokens.sequences import (
    Sequences,
    bounds_of,
    code_points,
    padded_characters,
    spans,
)
from mcflearn.text._tokens.splitting import without_added_spaces
from mcflearn.text._tokens.warming import warmth
from mcflearn.text._tokens.weighting import WEIGHTINGS, reweight

if TYPE_CHECKING:
    from mcflearn.text._tokens.compiled import CompiledVocabulary

# What names call the ends of a text. No token looks like them.
TEXT_START, TEXT_END = "<s>", "</s>"
# The kernels reserve room for an n-gram of every length at every position.
LONGEST_COMPILED_NGRAM = 16
# Characters tokenised at a time. A larger batch meets each distinct word less often.
BATCH_CHARACTERS = 1 << 25


@dataclass(frozen=True, eq=False, repr=False)
class WordNgrams(Part):
    """N-grams of tokens. ``lines`` holds the tokens in sorted order, a newline after each.

    If the first token is empty, it stands for both ends of a text, so that n-grams can tell a first
    or last word from the others. It is never counted alone.
    """

    lines: str
    ngrams: Ngrams

    schema = Schema(lines=str, ngrams=Ngrams)

    def check(self) -> None:
        require(self.ngrams.n_symbols == self.lines.count("\n"), "n-grams")

    @property
    def marks_ends(self) -> bool:
        return self.lines.startswith("\n")

    @cached_property
    def _index(self) -> "_LineIndex":
        return _LineIndex(self.lines, self.ngrams.n_symbols)

    def __getstate__(self) -> dict[str, object]:
        return {"lines": self.lines, "ngrams": self.ngrams}

    def knows(self, tokens: list[str]) -> Array:
        """Return whether each token is among the fitted ones."""
        return self._index.find(tokens) >= 0

    def count_blocks(self, corpus: Corpus) -> Iterator[Matrix]:
        symbols = self._index.find(corpus.words)
        for block in corpus.texts.blocks():
            texts = block.renamed(symbols)
            counts = self.ngrams.count(texts.between(0) if self.marks_ends else texts)
            if self.marks_ends and self.ngrams.shortest == 1:
                counts.data[counts.indices == 0] = 0
                counts.eliminate_zeros()
            yield counts

    def names(self, columns: Array) -> Array:
        names = np.empty(len(columns), dtype=object)
        for mask, symbols in self.ngrams.spell(columns):
            tokens = self._index.words(symbols)
            tokens[tokens[:, 0] == "", 0] = TEXT_START
            tokens[tokens[:, -1] == "", -1] = TEXT_END
            names[mask] = [" ".join(ngram) for ngram in tokens.tolist()]
        return names


@dataclass(frozen=True, eq=False, repr=False)
class CharacterNgrams(Part):
    """N-grams of the characters within a token. ``alphabet`` holds sorted code points."""

    alphabet: Array
    ngrams: Ngrams

    schema = Schema(alphabet=positions, ngrams=Ngrams)

    def check(self) -> None:
        require(all_below(self.alphabet, sys.maxunicode + 1), "alphabet")
        require(self.ngrams.n_symbols == len(self.alphabet), "n-grams")

    def count_in_words(self, words: list[str]) -> Matrix:
        """Return how often each word holds each n-gram."""
        return stack_rows(
            [
                self.ngrams.count(Sequences(find(self.alphabet, block.symbols), block.bounds))
                for block in padded_characters(words).blocks()
            ]
        )

    def count_blocks(self, corpus: Corpus) -> Iterator[Matrix]:
        in_words = self.count_in_words(corpus.words)
        for block in corpus.texts.blocks():
            yield with_sorted_columns(count_symbols(block, len(corpus.words)) @ in_words)

    def names(self, columns: Array) -> Array:
        names = np.empty(len(columns), dtype=object)
        for mask, symbols in self.ngrams.spell(columns):
            points = self.alphabet[symbols].tolist()
            names[mask] = [f"chars[{''.join(map(chr, ngram))}]" for ngram in points]
        return names


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary(Part):
    """The columns of a text matrix, and how their values are weighted.

    Either kind of n-gram may be None. To keep the columns under another weighting, use
    ``dataclasses.replace``: ``idf`` is always there.
    """

    words: WordNgrams | None
    characters: CharacterNgrams | None
    idf: Array
    weighting: str
    normalize: bool

    schema = Schema(
        words=optional(WordNgrams),
        characters=optional(CharacterNgrams),
        idf=floats(1),
        weighting=one_of(*WEIGHTINGS),
        normalize=either(bool, np.bool_),
    )

    def check(self) -> None:
        n_columns = sum(kind.ngrams.n_columns for kind in self._kinds)
        require(self._kinds and n_columns == len(self.idf), "vocabulary")

    def __getstate__(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in self.schema.fields}

    def __repr__(self) -> str:
        return f"<Vocabulary of {self.n_features:,} n-grams>"

    @property
    def n_features(self) -> int:
        return len(self.idf)

    @property
    def blocks(self) -> tuple[slice, slice]:
        """The columns of word n-grams and those of character n-grams. Either may be empty."""
        n_words = 0 if self.words is None else self.words.ngrams.n_columns
        return slice(0, n_words), slice(n_words, self.n_features)

    def transform(self, texts: Texts, n_jobs: int | None = 1) -> Matrix:
        """Return the weighted matrix of some texts, one row for each."""
        texts = check_texts(texts)
        if warmth.repays(sum(map(len, texts))) and self.compiled:
            return self.compiled.transform(texts, n_jobs)
        return stack_rows(list(self.transform_blocks(texts)))

    def count(self, corpus: Corpus, n_jobs: int | None = 1) -> Matrix:
        """Return the raw counts in any corpus, one row for each text."""
        if warmth.repays(corpus.n_characters) and self.compiled:
            return self.compiled.count(corpus, n_jobs)
        return stack_rows(list(self._count_blocks(corpus)))

    def weigh(self, counts: Matrix, *, copy: bool = True) -> Matrix:
        """Turn the result of ``count`` into that of ``transform``."""
        blocks = self.blocks if self.normalize else ()
        return reweight(counts, self.weighting, self.idf, blocks, copy=copy)

    def feature_names(self, columns: Array | slice | None = None) -> Array:
        """Return the names of all columns or of some: ``not good``, ``chars[ goo]``."""
        chosen = np.arange(self.n_features)
        if columns is not None:
            chosen = chosen[columns]
        names = np.empty(len(chosen), dtype=object)
        for kind, block in zip((self.words, self.characters), self.blocks, strict=True):
            if kind is not None:
                mask = (chosen >= block.start) & (chosen < block.stop)
                names[mask] = kind.names(chosen[mask] - block.start)
        return names

    def phrases(self, columns: Array) -> Array:
        """Return names for people to read: no spaces are added to Chinese, Japanese or Thai."""
        names = self.feature_names(columns)
        is_word = columns < self.blocks[0].stop
        names[is_word] = [without_added_spaces(name) for name in names[is_word]]
        return names

    @property
    def _kinds(self) -> list[WordNgrams | CharacterNgrams]:
        return [kind for kind in (self.words, self.characters) if kind is not None]

    @cached_property
    def compiled(self) -> "CompiledVocabulary | None":
        """The tables of the compiled path, if it can serve. Asking for them loads Numba."""
        if any(len(kind.ngrams.sizes) > LONGEST_COMPILED_NGRAM for kind in self._kinds):
            return None
        from mcflearn.text._tokens.compiled import CompiledVocabulary

        return CompiledVocabulary(self)

    def transform_blocks(self, texts: list[str]) -> Iterator[Matrix]:
        """Yield the rows of ``transform`` a few at a time, by the NumPy path."""
        for start, stop in spans(bounds_of(list(map(len, texts))), BATCH_CHARACTERS):
            for counts in self._count_blocks(tokenize(texts[start:stop])):
                yield self.weigh(counts, copy=False)

    def _count_blocks(self, corpus: Corpus) -> Iterator[Matrix]:
        for parts in zip(*(kind.count_blocks(corpus) for kind in self._kinds), strict=True):
            yield stack_columns(list(parts))


class _LineIndex:
    """Finds words among sorted lines: by bisection, until a dict would have paid for itself."""

    # One bisection takes about as long as entering this many words in a dict.
    BISECTION_COST = 30

    def __init__(self, lines: str, n_lines: int) -> None:
        self.lines, self.n_lines = lines, n_lines
        self.n_searches = 0

    def find(self, words: list[str]) -> Array:
        self.n_searches += len(words)
        if self.n_searches * self.BISECTION_COST < self.n_lines:
            positions = map(self._bisect, words)
        else:
            positions = map(self._positions.get, words, repeat(-1))
        return np.fromiter(positions, dtype=np.int32, count=len(words))

    def words(self, positions: Array) -> Array:
        """Return the word at each position, in an array of the same shape."""
        distinct, inverse = np.unique(positions, return_inverse=True)
        words = np.array(list(map(self._line, distinct.tolist())), dtype=object)
        return words[inverse].reshape(positions.shape)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.lines.split("\n")[:-1], count()))

    @cached_property
    def _starts(self) -> Array:
        return np.append(0, np.flatnonzero(code_points(self.lines) == ord("\n")) + 1)

    def _line(self, position: int) -> str:
        return self.lines[self._starts.item(position) : self._starts.item(position + 1) - 1]

    def _bisect(self, word: str) -> int:
        position = bisect_left(range(self.n_lines), word, key=self._line)
        return position if position < self.n_lines and self._line(position) == word else -1
