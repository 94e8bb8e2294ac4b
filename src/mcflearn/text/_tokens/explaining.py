"""One text's score, split among its words and phrases."""

from collections import defaultdict

import numpy as np

from mcflearn._types import Array
from mcflearn.text._tokens.corpus import tokenize
from mcflearn.text._tokens.splitting import is_unspaced, token_spans, without_added_spaces
from mcflearn.text._tokens.vocabulary import TEXT_END, TEXT_START, Vocabulary


def contributions(vocabulary: Vocabulary, weights: Array, text: str) -> list[tuple[str, float]]:
    """Return (word or phrase, amount) pairs, largest first, for one output's ``weights``.

    The amounts add up to the text's score less the intercept. A character n-gram's amount is
    shared among the words that hold it, so a word unseen in training can have one too. Scripts
    without spaces between words are quoted as they were written.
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
    totals: dict[str, float] = defaultdict(float)
    for name, amount in zip(names, amounts[is_word].tolist(), strict=True):
        totals[name.removeprefix(f"{TEXT_START} ").removesuffix(f" {TEXT_END}")] += amount
    if vocabulary.characters is not None:
        columns = row.indices[~is_word]
        each = amounts[~is_word] / counts.data[counts.indices.searchsorted(columns)]
        in_words = vocabulary.characters.count_in_words(corpus.words)[:, columns - first_character]
        folded = (in_words @ each) * corpus.word_counts().toarray()[0]
        for word, amount in zip(corpus.words, folded.tolist(), strict=True):
            totals[word] += amount
    quotes = _quotes(text, list(totals))
    parts = [(quotes.get(name, name), amount) for name, amount in totals.items() if amount]
    return sorted(parts, key=lambda part: -abs(part[1]))


def _quotes(text: str, phrases: list[str]) -> dict[str, str]:
    """Map the phrases that hold a script without spaces to their first occurrence in the text."""
    quotes = {phrase: without_added_spaces(phrase) for phrase in phrases if is_unspaced(phrase)}
    spans = token_spans(text) if quotes else []
    tokens = [token for token, _, _ in spans]
    for length in {phrase.count(" ") + 1 for phrase in quotes}:
        for first in reversed(range(len(spans) - length + 1)):
            if (phrase := " ".join(tokens[first : first + length])) in quotes:
                quotes[phrase] = text[spans[first][1] : spans[first + length - 1][2]]
    return quotes
