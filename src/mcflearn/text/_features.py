"""Which n-grams a text model reads. The rules were chosen on the development sets of text.md."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mcflearn._io.files.errors import InputError
from mcflearn._types import Matrix
from mcflearn.text._tokens import Corpus, Vocabulary, inverse_document_frequency, learn_vocabulary
from mcflearn.text._tokens.weighting import TEXT_IDF_POWER

# A text of a sentence or two needs every clue. From this many tokens on average, one length of
# character n-gram does as well as five, and n-grams seen in a single text add nothing.
LONG_TEXT_TOKENS = 50
# Those n-grams are most of the vocabulary, which grows with the tokens, and every output has a
# weight for each. So they also go once the tokens times the outputs pass this.
MOST_TOKENS_FOR_RARE_NGRAMS = 4_000_000
# Five lengths of character n-gram make a fit four times as slow, which is minutes from here on.
MOST_TOKENS_FOR_ALL_LENGTHS = 500_000_000
# Word 3-grams carry negation and tone. Tasks with more outputs are about topics, where they
# double the vocabulary for no gain.
MOST_OUTPUTS_FOR_TRIGRAMS = 10
# The solver's table for 16 outputs takes 128 bytes for each n-gram, in each thread.
MOST_NGRAMS, MOST_NGRAMS_FOR_ONE_OUTPUT = 1_000_000, 10_000_000
CHARACTER_LENGTH = 4


@dataclass(frozen=True)
class TrainingNgrams:
    """The n-grams of all the training texts, from which each fold takes those that it has seen."""

    vocabulary: Vocabulary
    min_df: int

    @classmethod
    def learn(cls, corpus: Corpus, n_outputs: int, most: int | None = None) -> Self:
        """``most`` is a limit on the n-grams beside the usual one."""
        n_tokens = len(corpus.texts.symbols)
        if not n_tokens:
            raise InputError(f"None of the {len(corpus)} texts holds a word to learn from.")
        is_long = n_tokens >= LONG_TEXT_TOKENS * len(corpus)
        min_df = 2 if is_long or n_tokens * n_outputs > MOST_TOKENS_FOR_RARE_NGRAMS else 1
        is_large = n_tokens * n_outputs > MOST_TOKENS_FOR_ALL_LENGTHS
        usual = max(MOST_NGRAMS, MOST_NGRAMS_FOR_ONE_OUTPUT // n_outputs)
        vocabulary = learn_vocabulary(
            corpus,
            word_ngrams=(1, 3 if n_outputs <= MOST_OUTPUTS_FOR_TRIGRAMS else 2),
            char_ngrams=_few_lengths(corpus) if is_long or is_large else (1, 5),
            min_df=min_df,
            max_features=min(usual, most or usual),
            weighting="tfidf",
            rare_words=True,
            mark_ends=True,
        )
        return cls(replace(vocabulary, idf=vocabulary.idf**TEXT_IDF_POWER), min_df)

    def seen_in(self, counts: Matrix) -> Vocabulary:
        """The same columns, weighted as if only the texts with these counts had been read."""
        assert self.vocabulary.words is not None
        least = np.full(self.vocabulary.n_features, self.min_df)
        least[: self.vocabulary.words.ngrams.n_symbols] = 1
        idf = inverse_document_frequency(counts, min_df=least)
        return replace(self.vocabulary, idf=idf**TEXT_IDF_POWER)


def _few_lengths(corpus: Corpus) -> tuple[int, int]:
    """4-grams, unless the average character is in a shorter word, as in Korean and Chinese."""
    lengths = np.array([len(word) for word in corpus.words])
    characters = lengths * np.bincount(corpus.texts.symbols, minlength=len(lengths))
    # One long link must not outweigh many short words.
    typical = np.average(np.minimum(lengths, 2 * CHARACTER_LENGTH), weights=characters)
    return (2, 3) if typical < CHARACTER_LENGTH else (CHARACTER_LENGTH, CHARACTER_LENGTH)
