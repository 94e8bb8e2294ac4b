"""Which texts have a word that a model knows. Any string has some of its character n-grams."""

import unicodedata

import numpy as np

from mcflearn._types import Array
from mcflearn.text._tokens.corpus import Corpus, tokenize
from mcflearn.text._tokens.vocabulary import Vocabulary


def have_known_word(texts: list[str], vocabulary: Vocabulary) -> Array:
    if vocabulary.words is None:
        return np.ones(len(texts), bool)
    # Most texts start with a known word, which spares them the tokeniser.
    found = vocabulary.words.knows(list(map(_first_plain_word, texts)))
    if len(rest := np.flatnonzero(~found)):
        corpus = tokenize([texts[row] for row in rest.tolist()])
        found[rest] = _have_any(corpus, vocabulary.words.knows(corpus.words))
    return found


def _first_plain_word(text: str) -> str:
    """ASCII letters and digits between spaces are always one token. A space is never one."""
    plain = (word for word in text.split(maxsplit=3)[:3] if word.isascii() and word.isalnum())
    return next(plain, " ").lower()


def share_a_word(texts: list[str]) -> Array:
    """The same for training texts, each against a vocabulary of the others."""
    corpus = tokenize(texts)
    n_texts = np.bincount(corpus.word_counts().indices, minlength=len(corpus.words))
    return _have_any(corpus, n_texts > 1)


def _have_any(corpus: Corpus, is_known: Array) -> Array:
    is_word = np.fromiter(map(_is_word, corpus.words), bool, len(corpus.words))
    so_far = np.append(0, (is_known & is_word)[corpus.texts.symbols].cumsum())
    return np.diff(so_far[corpus.texts.bounds]) > 0


def _is_word(token: str) -> bool:
    """Emoji count, and punctuation does not."""
    return any(map(str.isalnum, token)) or unicodedata.category(token[0]) == "So"
