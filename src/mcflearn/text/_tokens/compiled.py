"""A vocabulary as hash tables, for the compiled path. Importing this loads Numba.

Each known word's character n-grams are looked up once, when the tables are built. The kernels split
ASCII text themselves. Whatever else a text holds is first split by ``split_chunks``.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from scipy import sparse

from mcflearn._core.linalg.kernels import ngrams as kernels
from mcflearn._core.linalg.kernels import words as word_kernels
from mcflearn._core.linalg.kernels.compiling import is_cached
from mcflearn._core.linalg.workers import Workers
from mcflearn._types import Array, Matrix
from mcflearn.text._tokens.corpus import Corpus
from mcflearn.text._tokens.counting import stack_rows
from mcflearn.text._tokens.ngrams import Ngrams
from mcflearn.text._tokens.sequences import Sequences, bounds_of, spans
from mcflearn.text._tokens.splitting import split_chunks
from mcflearn.text._tokens.weighting import sublinear

if TYPE_CHECKING:
    from mcflearn.text._tokens.vocabulary import Vocabulary

Result = TypeVar("Result")
# Columns, values, and each row's bounds among them. The first two may have spare room at the end.
Rows = tuple[Array, Array, Array]

# Characters or tokens given to a thread at a time, so that their n-grams stay in its cache.
BATCH_CHARACTERS = 1 << 15
BATCH_TOKENS = 1 << 14
# Dense weights multiply three or four times as fast as pruned ones, so up to 128 MB are unpacked.
MOST_DENSE_WEIGHTS = 1 << 25
_TEXT_END, _PADDING = b" %c " % word_kernels.END_OF_TEXT, b" " * 8
_NO_NGRAMS = Ngrams(0, (), 1)
_NO_VALUES = np.zeros(0, dtype=np.float32)
# What small counts become, by weighting.
_FACTORS = {
    "counts": _NO_VALUES,
    "presence": np.ones(2, dtype=np.float32),
    "tfidf": sublinear(np.arange(64).clip(1)),
}


def _byte_grades() -> Array:
    """Ask the general rules whether each ASCII character, doubled, makes 0, 1 or 2 tokens."""
    by_tokens = word_kernels.GAP, word_kernels.LETTER, word_kernels.PUNCTUATION
    grades = np.full(256, word_kernels.BEYOND_ASCII, dtype=np.uint8)
    for byte in range(128):
        grades[byte] = by_tokens[len(split_chunks([chr(byte).replace("\n", " ") * 2])) - 1]
    grades[word_kernels.END_OF_TEXT] = word_kernels.PUNCTUATION
    return grades


_GRADES = _byte_grades()


class CompiledVocabulary:
    """Gives the same results as the vocabulary's own methods. Threads may share one."""

    def __init__(self, vocabulary: "Vocabulary") -> None:
        words, characters = vocabulary.words, vocabulary.characters
        word_ngrams = _NO_NGRAMS if words is None else words.ngrams
        character_ngrams = _NO_NGRAMS if characters is None else characters.ngrams
        lines = ("" if words is None else words.lines).encode("utf-8", "surrogatepass") + _PADDING
        starts = np.append(0, np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n")) + 1)
        lexicon = np.zeros((_table_size(len(starts)), 2), dtype=np.uint64)
        word_kernels.fill_lexicon(lexicon, lines, starts)
        self._lexicon = _GRADES, lexicon, lines, starts

        # Word nodes, prefixes included, are followed by the columns of character n-grams.
        n_word_nodes = sum(word_ngrams.sizes)
        longest = len(character_ngrams.sizes)
        self._speller = (
            _trie(character_ngrams, _NO_VALUES if characters is None else characters.alphabet),
            min(character_ngrams.shortest, longest + 1),
            longest,
            n_word_nodes - (sum(character_ngrams.sizes) - character_ngrams.n_columns),
        )
        word_spans = np.column_stack([starts[:-1], starts[1:] - 1])
        spelled = word_kernels.spell_words(lines, word_spans, *self._speller)
        marks_ends = words is not None and words.marks_ends
        self._counter = _trie(word_ngrams, _NO_VALUES), len(word_ngrams.sizes), marks_ends, *spelled
        self._n_nodes = n_word_nodes + character_ngrams.n_columns
        self._spare_tallies: list[Array] = []

        self.n_features = vocabulary.n_features
        first_column, weighting = n_word_nodes - word_ngrams.n_columns, vocabulary.weighting
        idf = vocabulary.idf.astype(np.float32) if weighting == "tfidf" else _NO_VALUES
        normalize = bool(vocabulary.normalize)
        self._weighted = first_column, _FACTORS[weighting], idf, word_ngrams.n_columns, normalize
        self._counted = first_column, _NO_VALUES, _NO_VALUES, word_ngrams.n_columns, False
        # Compile the last step now, during the fit, and not at the model's first prediction.
        CompiledScorer(self, np.zeros((self.n_features, 0))).scores([], 1)

    def count(self, corpus: Corpus, n_jobs: int | None) -> Matrix:
        data = _as_bytes([" ".join(corpus.words)])
        symbols, _, unknown_spans = word_kernels.read_words(data, 1, *self._lexicon)
        unknown = word_kernels.spell_words(data, unknown_spans, *self._speller)
        texts = corpus.texts

        def count_batch(start: int, stop: int) -> Matrix:
            bounds = texts.bounds[start : stop + 1]
            tokens = symbols.take(texts.symbols[bounds[0] : bounds[-1]])
            tally = self._take_tally()
            rows = kernels.count_nodes(
                tokens, bounds - bounds[0], *unknown, tally, True, *self._counter
            )
            self._spare_tallies.append(tally)
            kernels.weigh_nodes(*rows, *self._counted)
            return self._matrix(rows)

        return stack_rows(_in_batches(count_batch, texts.bounds, BATCH_TOKENS, n_jobs))

    def transform(self, texts: list[str], n_jobs: int | None) -> Matrix:
        def transform_batch(start: int, stop: int) -> Matrix:
            return self._matrix(self.rows(texts[start:stop], sort=True))

        return stack_rows(_in_batches(transform_batch, _bounds(texts), BATCH_CHARACTERS, n_jobs))

    def rows(self, texts: list[str], sort: bool) -> Rows:
        """Return the weighted n-grams of some texts."""
        if not all(map(str.isascii, texts)):
            texts = _presplit(texts)
        tally, data = self._take_tally(), _as_bytes(texts).lower()
        rows = kernels.read_rows(
            data,
            len(texts),
            self._lexicon,
            self._speller,
            self._counter,
            self._weighted,
            tally,
            sort,
        )
        self._spare_tallies.append(tally)
        return rows

    def _take_tally(self) -> Array:
        """Clearing a tally would take longer than reading a text, so they come back clean."""
        try:
            return self._spare_tallies.pop()
        except IndexError:
            return np.zeros(self._n_nodes, dtype=np.int32)

    def _matrix(self, rows: Rows) -> Matrix:
        columns, values, ends = rows
        parts = values[: ends[-1]].copy(), columns[: ends[-1]].copy(), ends
        return sparse.csr_matrix(parts, shape=(len(ends) - 1, self.n_features))


class CompiledScorer:
    """Multiplies a compiled vocabulary's rows by weights of shape (n_features, n_outputs)."""

    def __init__(self, vocabulary: CompiledVocabulary, weights: Matrix) -> None:
        self._vocabulary, self._n_outputs = vocabulary, weights.shape[1]
        if weights.shape[0] != vocabulary.n_features:  # kernels do not check their indices
            raise ValueError(
                f"{vocabulary.n_features} n-grams cannot take {weights.shape} weights."
            )
        if sparse.issparse(weights) and weights.shape[0] * self._n_outputs <= MOST_DENSE_WEIGHTS:
            weights = weights.astype(np.float32).toarray(order="C")
        if sparse.issparse(weights):
            weights, self._multiply = weights.tocsr(), kernels.times_sparse
            parts = (
                (weights.data, np.float32),
                (weights.indices, np.int32),
                (weights.indptr, np.int64),
            )
            self._weights = [_uniform(*part) for part in parts]
        else:
            self._multiply, self._weights = kernels.times_dense, [_uniform(weights, np.float32)]

    def scores(self, texts: list[str], n_jobs: int | None) -> Array:
        scores = np.zeros((len(texts), self._n_outputs), dtype=np.float32)

        def score_batch(start: int, stop: int) -> None:
            rows = self._vocabulary.rows(texts[start:stop], sort=False)
            self._multiply(*rows, *self._weights, scores[start:stop])

        if len(texts) == 1:
            score_batch(0, 1)
        else:
            _in_batches(score_batch, _bounds(texts), BATCH_CHARACTERS, n_jobs)
        return scores


def is_compiled() -> bool:
    """Return whether an earlier process has left the kernels on disk."""
    return is_cached(kernels.read_rows)


def character_frequencies(texts: Sequences, in_words: Matrix) -> Array:
    """Return how many texts hold each column, given the columns that each of their words holds."""
    words = in_words.indices.astype(np.int32), in_words.indptr.astype(np.int64)
    return kernels.count_holders(texts.symbols, texts.bounds, *words, in_words.shape[1])


def _table_size(n_entries: int) -> int:
    """Return a power of two that leaves the table at most half full."""
    return 1 << (2 * n_entries).bit_length()


def _trie(ngrams: Ngrams, alphabet: Array) -> Array:
    n_entries = len(alphabet) + sum(ngrams.sizes[1:])
    trie = np.full((_table_size(n_entries), 3), -1, dtype=np.int32)
    word_kernels.fill_trie(
        trie, np.full(len(alphabet), word_kernels.ROOT), alphabet.astype(np.int64), 0
    )
    firsts = bounds_of(ngrams.sizes).tolist()
    for level, keys in enumerate(ngrams.keys):
        prefixes, symbols = np.divmod(keys, ngrams.n_symbols + 1)
        word_kernels.fill_trie(trie, prefixes + firsts[level], symbols, firsts[level + 1])
    return trie


def _uniform(array: Array, dtype: type) -> Array:
    """Return a read-only, C-ordered view, so that one compiled signature serves every caller."""
    view: Array = np.ascontiguousarray(array, dtype).view()
    view.setflags(write=False)
    return view


def _bounds(texts: list[str]) -> Array:
    return bounds_of(list(map(len, texts)))


def _in_batches(
    function: Callable[[int, int], Result], bounds: Array, size: int, n_jobs: int | None
) -> list[Result]:
    batches = list(spans(bounds, size))
    if len(batches) == 1:
        return [function(*batches[0])]
    with Workers(n_jobs) as workers:
        return workers.map(lambda batch: function(*batch), batches)


def _as_bytes(texts: list[str]) -> bytes:
    """Return what ``read_words`` takes, from texts that ``_presplit`` would leave as they are."""
    return _TEXT_END.join([*map(str.encode, texts), _PADDING])


def _presplit(texts: list[str]) -> list[str]:
    """Replace each run between spaces that is not all ASCII by its tokens, with spaces between."""
    pieces = {
        row: text.replace("\n", " ").split(" ")
        for row, text in enumerate(texts)
        if not text.isascii()
    }
    chunks = list({piece for row in pieces.values() for piece in row if not piece.isascii()})
    tokens = dict(zip(chunks, " ".join(split_chunks(chunks)).split("\n"), strict=False))
    texts = list(texts)
    for row, parts in pieces.items():
        texts[row] = " ".join(map(tokens.get, parts, parts))
    return texts
