"""The text classifier's columns: which n-grams, how they are weighted, and how penalised."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from mcflearn._core.fitting.data import Data
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._scoring import with_values
from mcflearn.text._tokens import Corpus, Vocabulary, inverse_document_frequency, learn_vocabulary
from mcflearn.text._tokens.sequences import Sequences, bounds_of
from mcflearn.text._tokens.weighting import TEXT_IDF_POWER

# Up to this many tokens times outputs, the n-grams seen in just one text are worth their room.
# Long texts have enough other evidence much sooner.
SMALL_CORPUS, SMALL_CORPUS_OF_LONG_TEXTS = 200_000, 50_000
LONG_TEXT_TOKENS = 30
# Every class has a weight for every n-gram. Word 3-grams did not repay that on topics.
MOST_CLASSES_FOR_TRIGRAMS = 5
MOST_WEIGHTS = 20_000_000
FEWEST_COLUMNS = 20_000
# Mean lengths below which texts are names or queries, and words are written in syllables.
SHORT_TEXT_TOKENS = 6
SHORT_WORD_CHARACTERS = 3.5
# The share of each weight's prior variance that owes nothing to naive Bayes.
UNIFORM_SHARE = 0.3
SMOOTHING = 2.0


@dataclass(frozen=True)
class Features:
    """The n-grams of all the training texts, from which each fold takes those that it has seen."""

    corpus: Corpus
    vocabulary: Vocabulary
    min_df: int

    @classmethod
    def learn(cls, corpus: Corpus, n_classes: int) -> Self:
        n_outputs = 1 if n_classes == 2 else n_classes
        n_tokens = len(corpus.texts.symbols)
        if not n_tokens:
            raise ValueError(f"None of the {len(corpus)} texts holds a word to learn from.")
        small = SMALL_CORPUS_OF_LONG_TEXTS if has_long_texts(corpus) else SMALL_CORPUS
        min_df = 1 if n_tokens * n_outputs <= small else 2
        vocabulary = learn_vocabulary(
            corpus,
            word_ngrams=(1, 3 if n_classes <= MOST_CLASSES_FOR_TRIGRAMS else 2),
            char_ngrams=_character_lengths(corpus),
            min_df=min_df,
            max_features=max(FEWEST_COLUMNS, MOST_WEIGHTS // n_outputs),
            weighting="tfidf",
            rare_words=True,
        )
        return cls(corpus, replace(vocabulary, idf=vocabulary.idf**TEXT_IDF_POWER), min_df)

    def seen_in(self, counts: Matrix) -> Vocabulary:
        """The same columns, weighted as if only the texts with these counts had been read."""
        assert self.vocabulary.words is not None
        least = np.full(self.vocabulary.n_features, self.min_df)
        least[: self.vocabulary.words.ngrams.n_symbols] = 1
        idf = inverse_document_frequency(counts, min_df=least)
        return replace(self.vocabulary, idf=idf**TEXT_IDF_POWER)

    def counts_after_loss(self, rows: Array, levels: Array, rng: np.random.Generator) -> Matrix:
        """Count the n-grams of some texts, each of which loses its own share of its words."""
        texts = self.corpus.texts.take(rows)
        owners = texts.row_of_each_symbol()
        kept = rng.random(len(owners)) >= levels[owners]
        bounds = bounds_of(np.bincount(owners[kept], minlength=len(rows)))
        left = Sequences(texts.symbols[kept], bounds)
        return self.vocabulary.count(Corpus(self.corpus.words, left))


def has_long_texts(corpus: Corpus) -> bool:
    return len(corpus.texts.symbols) >= LONG_TEXT_TOKENS * len(corpus)


def _character_lengths(corpus: Corpus) -> tuple[int, int]:
    """In running text, 4-grams alone do as well as 2- to 5-grams, with a quarter of the values."""
    if len(corpus.texts.symbols) < SHORT_TEXT_TOKENS * len(corpus):
        return 2, 5
    lengths = np.array([len(word) for word in corpus.words])
    uses = np.bincount(corpus.texts.symbols, minlength=len(lengths)) * (lengths > 1)
    return (2, 3) if uses @ lengths < SHORT_WORD_CHARACTERS * uses.sum() else (4, 4)


def without_characters(vocabulary: Vocabulary) -> Vocabulary:
    return replace(vocabulary, characters=None, idf=vocabulary.idf[vocabulary.blocks[0]])


def naive_bayes_penalty(data: Data) -> Array:
    """Penalty factors, (n_outputs, n_features), that are low for n-grams which mark a class.

    A weight's prior variance grows with the squared log ratio between the n-gram's frequency in
    its class and in the others. Over the stored values, the variances average 1.
    """
    assert data.classes is not None
    n_rows, n_classes = len(data.target), len(data.classes)
    weight = (data.sample_weight / data.sample_weight.mean()).astype(np.float32)
    members = sparse.csr_matrix((weight, (data.target, np.arange(n_rows))), (n_classes, n_rows))
    inside = (members @ with_values(data.X, np.ones_like(data.X.data))).toarray()
    overall = inside.sum(axis=0)
    if n_classes == 2:
        inside = inside[1:]
    total = max(overall.sum(), 1e-30)
    share = np.clip(inside.sum(axis=1, keepdims=True) / total, 1e-6, 1 - 1e-6)
    # Both sides are scaled to the whole corpus, so that smoothing favours neither.
    outside = np.maximum(overall - inside, 0) / (1 - share) + SMOOTHING
    variance = np.log((inside / share + SMOOTHING) / outside) ** 2
    variance *= (1 - UNIFORM_SHARE) / np.maximum(variance @ overall / total, 1e-6)[:, None]
    return 1 / (variance + UNIFORM_SHARE)
