"""The feature block of a pretrained encoder's vector."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from mcflearn._io.files.table import Table
from mcflearn._types import Array, Matrix
from mcflearn._utils.schema import Schema, finite, floats, require, tuple_of
from mcflearn.linear_model._blocks import Block, Contribution, Encoded
from mcflearn.text._block import damaged_texts_of, texts_of
from mcflearn.text._encoder.model import SentenceEncoder

if TYPE_CHECKING:
    from mcflearn.noise._damage import Damage

ITEM = "(encoder)"
# If the texts are all alike, rounding errors must not be scaled up into features.
LEAST_RADIUS = 0.05


@dataclass(frozen=True, eq=False)
class EncoderBlock(Block):
    """The vector of one column, or of several read as one text.

    It is measured from the training texts' mean, in units of their typical distance from it. So any
    encoder has the scale of the n-grams, and a blank text, which is 0, counts as an average one.
    """

    columns: tuple[str, ...]
    encoder: SentenceEncoder
    mean: Array  # (n_features,)
    radius: float

    schema = Schema(columns=tuple_of(str), encoder=SentenceEncoder, mean=floats(1), radius=finite)

    @classmethod
    def learn(cls, columns: tuple[str, ...], encoder: SentenceEncoder, vectors: Array) -> Self:
        """Measure the training texts, given as the result of `SentenceEncoder.vectors`."""
        filled = vectors[vectors.any(axis=1)]
        mean = filled.sum(axis=0, dtype=np.float64) / max(1, len(filled))
        # The vectors have unit length, so this is their mean squared distance from the mean.
        radius = math.sqrt(max(1 - mean @ mean, LEAST_RADIUS**2))
        return cls(columns, encoder, mean.astype(np.float32), radius)

    def check(self) -> None:
        require(self.columns, "column names")
        require(len(self.mean) == self.encoder.width and self.radius > 0, "encoder")

    @property
    def n_features(self) -> int:
        return self.encoder.width

    @property
    def reads_text(self) -> bool:
        return True

    def names(self, features: Array) -> Array:
        return np.full(len(features), ITEM, dtype=object)

    def standardize(self, vectors: Array) -> Array:
        """Return the features of the result of `SentenceEncoder.vectors`."""
        return (vectors - self.mean) * (
            vectors.any(axis=1, keepdims=True) / np.float32(self.radius)
        )

    def transform(
        self, texts: list[str], n_jobs: int | None = None, verbose: bool | None = None
    ) -> Array:
        return self.standardize(self.encoder.vectors(texts, n_jobs, verbose))

    def encode(self, table: Table) -> Encoded:
        vectors = self.encoder.vectors(texts_of(table, self.columns))
        return Encoded(self.standardize(vectors), np.count_nonzero(vectors, axis=1) > 0)

    def corrupt(self, table: Table, X: Matrix, damage: "Damage") -> Matrix:
        return self.transform(damaged_texts_of(table, self.columns, damage))

    def contributions(self, table: Table, X: Matrix, amounts: Matrix) -> list[list[Contribution]]:
        """One item, since a single coordinate means nothing to a reader."""
        totals = amounts @ np.ones(self.n_features)
        return [[Contribution(ITEM, total)] for total in totals.tolist()]

    def effects(self, weights: Array, spreads: Array | None) -> Array:
        """One item, on the first feature: the deviation of the score, if none were correlated."""
        effects = np.zeros_like(weights)
        effects[:, 0] = np.sqrt(np.mean(weights**2, axis=1))
        return effects
