"""Losing a share of the input: values of a matrix, cells of a table and words of a text."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import regex

from mcflearn._io.files.table import name_key
from mcflearn._types import Array, Matrix
from mcflearn.noise._corrupt import MatrixNoise

# In scripts without spaces, a character with its marks stands for a word, as it does for a token.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Ideographic}\p{Line_Break=SA}"
_WORD = regex.compile(rf"(?:[{_UNSPACED}]\p{{M}}*|[^\s{_UNSPACED}]+)\s*")


@dataclass(frozen=True)
class Damage:
    """One random loss of a share of the input.

    What a column loses depends only on the seed and the column's name, so every feature that comes
    from a cell is lost with it. Under one seed, what is lost at one share is lost at all higher
    ones. ``as_zero`` says that a lost number reads 0, and is not marked as empty. ``groups`` gives
    the group of each column that is lost together with others.
    """

    share: float
    seed: int
    as_zero: bool = False
    groups: Mapping[str, str] = field(default_factory=dict)

    def cells(self, column: str, n_rows: int) -> Array:
        """Which rows lose their cell in this column."""
        return self._generator(self.groups.get(column, column)).random(n_rows) < self.share

    def texts(self, column: str, texts: Sequence[str]) -> list[str]:
        """Texts lose words, unless their column is in a group: then they go whole with it."""
        if column in self.groups:
            lost = self.cells(column, len(texts))
            return ["" if gone else text for text, gone in zip(texts, lost, strict=True)]
        rng = self._generator(column)
        return [drop_words(text, self.share, rng) for text in texts]

    def values(self, X: Matrix) -> Matrix:
        """A matrix loses values one by one. A sparse one holds counts, whose loss leaves 0."""
        noise = "missing" if isinstance(X, np.ndarray) and not self.as_zero else "deletion"
        return MatrixNoise(X, noise, self.share).draw(self._generator(""))

    def _generator(self, name: str) -> np.random.Generator:
        key = zlib.crc32(name_key(name).encode(errors="surrogatepass"))
        return np.random.default_rng([self.seed, key])


def drop_words(text: str, share: float, rng: np.random.Generator) -> str:
    if text.isascii():
        words = text.split()
        return " ".join(compress(words, rng.random(len(words)) >= share))
    words = _WORD.findall(text)
    kept = rng.random(len(words)) >= share
    return " ".join("".join(w if k else " " for w, k in zip(words, kept, strict=True)).split())
