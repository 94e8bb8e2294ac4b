"""One text's score, split among its words and phrases."""

import numpy as np

from mcflearn._types import Array
from mcflearn.text._tokens.corpus import tokenize
from mcflearn.text._tokens.vocabulary import Vocabulary


def contributions(vocabulary: Vocabulary, weights: Array, text: str) -> list[tuple[str, float]]:
    """Return (word or phrase, amount) pairs, largest first, for one output's ``weights``.

    The amounts add up to the text's score less the intercept. A character n-gram's amount is
    shared among the words that hold it, so a word unseen in training can have one too.
    """
    if not isinstance(text, str):
        raise ValueError(f"text must be one string, not {type(text).__name__}.")
    corpus = tokenize([text])
    counts = vocabulary.count(corpus)
    row = vocabulary.weigh(counts)
    amounts = row.data.astype(np.float64) * weights[row.indices]
    first_character = vocabulary.blocks[1].start
    is_word = row.indices < first_character
    names = vocabulary.feature_names(row.indices[is_word]).tolist()
    totals = dict(zip(names, amounts[is_word].tolist(), strict=True))
    if vocabulary.characters is not None:
        columns = row.indices[~is_word]
        each = amounts[~is_word] / counts.data[counts.indices.searchsorted(columns)]
        in_words = vocabulary.characters.count_in_words(corpus.words)[:, columns - first_character]
        folded = (in_words @ each) * corpus.word_counts().toarray()[0]
        for word, amount in zip(corpus.words, folded.tolist(), strict=True):
            totals[word] = totals.get(word, 0.0) + amount
    return sorted((item for item in totals.items() if item[1]), key=lambda item: -abs(item[1]))
