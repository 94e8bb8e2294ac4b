"""Choosing a vocabulary's n-grams by the number of texts that hold them."""

from dataclasses import dataclass
from itertools import compress
from numbers import Integral

import numpy as np

from mcflearn._types import Array, Matrix
from mcflearn.text._tokens.corpus import Corpus
from mcflearn.text._tokens.counting import count_symbols
from mcflearn.text._tokens.ngrams import Ngrams, learn_ngrams
from mcflearn.text._tokens.sequences import Sequences, code_points, padded_characters
from mcflearn.text._tokens.vocabulary import CharacterNgrams, Vocabulary, WordNgrams
from mcflearn.text._tokens.warming import warmth
from mcflearn.text._tokens.weighting import check_weighting, smoothed_idf


@dataclass(frozen=True)
class _Candidates:
    """N-grams, the words or characters they are made of, and the texts holding each column."""

    symbols: list[str]
    ngrams: Ngrams
    frequency: Array

    def keep(self, columns: Array) -> "_Candidates":
        ngrams, used = self.ngrams.keep(columns)
        return _Candidates(list(compress(self.symbols, used)), ngrams, self.frequency[columns])


def learn_vocabulary(
    corpus: Corpus,
    *,
    word_ngrams: tuple[int, int] | None = (1, 2),
    char_ngrams: tuple[int, int] | None = None,
    min_df: int = 1,
    max_features: int | None = None,
    weighting: str = "counts",
    normalize: bool | str = "auto",
    rare_words: bool = False,
    mark_ends: bool = False,
) -> Vocabulary:
    """Return the vocabulary of a corpus, which may have no columns.

    ``mcflearn.text.TextVectorizer`` describes the settings, apart from ``rare_words``, which
    exempts single words from ``min_df``, and ``mark_ends``, which lets word n-grams reach past the
    first and last words of a text.
    """
    _check_settings(word_ngrams, char_ngrams, min_df, max_features, weighting, normalize)
    kinds = {}
    if word_ngrams is not None:
        kinds["words"] = _word_candidates(corpus, word_ngrams, min_df, rare_words, mark_ends)
    if char_ngrams is not None:
        kinds["characters"] = _character_candidates(corpus, char_ngrams)
    kinds = _most_frequent(kinds, min_df, max_features, rare_words)

    words = characters = None
    if found := kinds.get("words"):
        words = WordNgrams("\n".join([*found.symbols, ""]), found.ngrams)
    if found := kinds.get("characters"):
        characters = CharacterNgrams(code_points("".join(found.symbols)).copy(), found.ngrams)
    idf = smoothed_idf(_column_frequencies(kinds), len(corpus))
    unit_length = weighting == "tfidf" if normalize == "auto" else bool(normalize)
    return Vocabulary(words, characters, idf, weighting, unit_length)


def _word_candidates(
    corpus: Corpus, lengths: tuple[int, int], min_df: int, rare_words: bool, mark_ends: bool
) -> _Candidates:
    if mark_ends:
        corpus = Corpus([*corpus.words, ""], corpus.texts.between(len(corpus.words)))
    frequency = np.bincount(corpus.word_counts().indices, minlength=len(corpus.words))
    # No n-gram is in more texts than its words are, so rare words can go at once.
    least = 1 if rare_words else min_df
    kept = sorted(np.flatnonzero(frequency >= least).tolist(), key=corpus.words.__getitem__)
    symbols = np.full(len(corpus.words), -1, dtype=np.int32)
    symbols[kept] = np.arange(len(kept))
    ngrams, longer = learn_ngrams(corpus.texts.renamed(symbols), len(kept), lengths, min_df)
    columns = np.concatenate([frequency[:0], *[frequency[kept], *longer][lengths[0] - 1 :]])
    return _Candidates([corpus.words[word] for word in kept], ngrams, columns)


def _character_candidates(corpus: Corpus, lengths: tuple[int, int]) -> _Candidates:
    padded = padded_characters(corpus.words)
    alphabet, symbols = np.unique(padded.symbols, return_inverse=True)
    ngrams, _ = learn_ngrams(Sequences(symbols, padded.bounds), len(alphabet), lengths, 1)
    in_words = CharacterNgrams(alphabet, ngrams).count_in_words(corpus.words)
    return _Candidates(
        list(map(chr, alphabet.tolist())), ngrams, _character_frequencies(corpus, in_words)
    )


def _character_frequencies(corpus: Corpus, in_words: Matrix) -> Array:
    """Return how many texts hold each column, given the columns that each word holds."""
    if warmth.repays(corpus.n_characters):
        from mcflearn.text._tokens.compiled import character_frequencies

        return character_frequencies(corpus.texts, in_words)
    frequency = np.zeros(in_words.shape[1], dtype=np.int64)
    for block in corpus.texts.blocks():
        np.add.at(frequency, (count_symbols(block, len(corpus.words)) @ in_words).indices, 1)
    return frequency


def _column_frequencies(kinds: dict[str, _Candidates]) -> Array:
    return np.concatenate([kind.frequency for kind in kinds.values()])


def _most_frequent(
    kinds: dict[str, _Candidates], min_df: int, max_features: int | None, rare_words: bool
) -> dict[str, _Candidates]:
    frequency = _column_frequencies(kinds)
    chosen = frequency >= min_df
    if rare_words and "words" in kinds:
        # Longer word n-grams have met min_df already.
        chosen[: kinds["words"].ngrams.n_columns] = True
    if max_features is not None:
        # Ties go to the earlier column, so an n-gram is never chosen ahead of its own parts.
        chosen[np.argsort(-frequency, kind="stable")[max_features:]] = False
    kept = {}
    for name, kind in kinds.items():
        columns, chosen = np.split(chosen, [kind.ngrams.n_columns])
        kept[name] = kind.keep(columns)
    return kept


def _is_positive_integer(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= 1


def _check_settings(
    word_ngrams: object,
    char_ngrams: object,
    min_df: object,
    max_features: object,
    weighting: str,
    normalize: object,
) -> None:
    for name, lengths in (("word_ngrams", word_ngrams), ("char_ngrams", char_ngrams)):
        if lengths is not None and not (
            isinstance(lengths, tuple | list)
            and len(lengths) == 2
            and all(map(_is_positive_integer, lengths))
            and lengths[0] <= lengths[1]
        ):
            raise ValueError(
                f"{name} must be None or whole numbers (shortest, longest) with "
                f"1 <= shortest <= longest, not {lengths!r}."
            )
    if word_ngrams is None and char_ngrams is None:
        raise ValueError(
            "word_ngrams and char_ngrams are both None; give a range for at least one."
        )
    if not _is_positive_integer(min_df):
        raise ValueError(f"min_df must be a whole number of texts, 1 or more, not {min_df!r}.")
    if max_features is not None and not _is_positive_integer(max_features):
        raise ValueError(
            f"max_features must be None or a whole number, 1 or more, not {max_features!r}."
        )
    check_weighting(weighting)
    if not (isinstance(normalize, bool | np.bool_) or normalize == "auto"):
        raise ValueError(f"normalize must be True, False or 'auto', not {normalize!r}.")
