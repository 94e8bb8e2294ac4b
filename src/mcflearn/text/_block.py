"""The feature block of word and character n-grams."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mcflearn._io.files import Table
from mcflearn._types import Array, Matrix
from mcflearn._utils.schema import Schema, require, tuple_of
from mcflearn.linear_model._blocks import Block, Contribution, Encoded
from mcflearn.text._known_words import have_known_word
from mcflearn.text._tokens.explaining import contributions
from mcflearn.text._tokens.vocabulary import Vocabulary
from mcflearn.text._tokens.weighting import TEXT_IDF_POWER

if TYPE_CHECKING:
    from mcflearn.noise._damage import Damage


@dataclass(frozen=True, eq=False)
class TextBlock(Block):
    """The n-grams of one column, or of several read as one text."""

    columns: tuple[str, ...]
    vocabulary: Vocabulary

    schema = Schema(columns=tuple_of(str), vocabulary=Vocabulary)

    def check(self) -> None:
        require(self.columns, "column names")

    @property
    def n_features(self) -> int:
        return self.vocabulary.n_features

    @property
    def reads_text(self) -> bool:
        return True

    def names(self, features: Array) -> Array:
        return self.vocabulary.phrases(features)

    def encode(self, table: Table) -> Encoded:
        X = self.vocabulary.transform(texts_of(table, self.columns))
        return Encoded(X, X.indptr[1:] > X.indptr[:-1])

    def has_known_word(self, table: Table) -> Array:
        return have_known_word(texts_of(table, self.columns), self.vocabulary)

    def corrupt(self, table: Table, X: Matrix, damage: "Damage") -> Matrix:
        return self.vocabulary.transform(damaged_texts_of(table, self.columns, damage))

    def contributions(self, table: Table, X: Matrix, amounts: Matrix) -> list[list[Contribution]]:
        """By word and phrase. Character n-grams count towards the words that hold them."""
        found = []
        for row, text in enumerate(texts_of(table, self.columns)):
            # A step may have rescaled the features, so the weights are read off the amounts.
            weights, own = np.zeros(self.n_features), X[row]
            weights[own.indices] = amounts[row].toarray()[0, own.indices] / own.data
            found.append([Contribution(*p) for p in contributions(self.vocabulary, weights, text)])
        return found

    def effects(self, weights: Array, spreads: Array | None) -> Array:
        """Beside words, character n-grams are left out: no one could read them."""
        effects = weights * (self.spreads_from_idf() if spreads is None else spreads)
        if self.vocabulary.words is not None:
            effects[:, self.vocabulary.blocks[1]] = 0
        return effects

    def share_of_texts(self) -> Array:
        """The share of a `TextClassifier`'s training texts that had each n-gram, from its idf."""
        return np.exp(1 - np.abs(self.vocabulary.idf.astype(float)) ** (1 / TEXT_IDF_POWER))

    def spreads_from_idf(self) -> Array:
        """Standard deviations, as if all the texts were equally long."""
        share, idf = self.share_of_texts(), self.vocabulary.idf
        words = self.vocabulary.blocks[self.vocabulary.words is None]
        row_length = np.sqrt(share[words] @ idf[words] ** 2) or 1
        return idf * np.sqrt(np.maximum(share * (1 - share), 0)) / row_length


def texts_of(table: Table, columns: tuple[str, ...]) -> list[str]:
    return _joined(map(table.strings, columns))


def damaged_texts_of(table: Table, columns: tuple[str, ...], damage: "Damage") -> list[str]:
    return _joined(damage.texts(name, table.strings(name)) for name in columns)


def _joined(columns: Iterable[list[str]]) -> list[str]:
    return ["\n".join(cells) for cells in zip(*columns, strict=True)]
