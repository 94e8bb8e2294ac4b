"""The rows that a text search fits: texts in memory, or features stored on Dask."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from mcflearn._core.fitting.data import Data, RowSource
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.folds import Split
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._features import FeatureMap
from mcflearn.noise._damage import drop_words
from mcflearn.text._block import TextBlock
from mcflearn.text._encoder.block import EncoderBlock
from mcflearn.text._features import TrainingNgrams
from mcflearn.text._settings import TextOptions
from mcflearn.text._tokens.corpus import Corpus, tokenize

# What the predictor calls its one column.
COLUMNS = ("text",)


class TextRows(ABC):
    """Learns the features from some texts.

    Attributes
    ----------
    data : RowSource
        All the rows, with features that tell them apart.
    n_values : int
        About how many values their features have.
    """

    data: RowSource
    n_values: int

    def __init__(
        self,
        texts: Sequence[str],
        n_outputs: int,
        options: TextOptions,
        workers: Workers,
        most_ngrams: int | None = None,
    ) -> None:
        self._corpus: Corpus = tokenize(texts)
        self._ngrams = TrainingNgrams.learn(self._corpus, n_outputs, most_ngrams)
        self.vocabulary = self._ngrams.vocabulary
        self._encoder_block, self._encoded = None, np.empty((len(texts), 0), np.float32)
        if (encoder := options.encoder) is not None:
            vectors = encoder.vectors(texts, workers.count, options.verbose)
            self._encoder_block = EncoderBlock.learn(COLUMNS, encoder, vectors)
            self._encoded = self._encoder_block.standardize(vectors)
        blocks = TextBlock(COLUMNS, self.vocabulary), self._encoder_block
        self.features = FeatureMap(tuple(block for block in blocks if block is not None))

    @abstractmethod
    def fold(self, split: Split, rng: np.random.Generator) -> tuple[RowSource, Array, Data]:
        """The training rows, and the held-out rows' numbers and data, with their features."""

    @abstractmethod
    def all_rows(self) -> RowSource:
        """With their features. This is the last call, and may overwrite ``data``."""


class TextsInMemory(TextRows):
    """Each text is counted once, and each fold weights the counts by its own training texts."""

    data: Data

    def __init__(
        self,
        texts: Sequence[str],
        labels: Data,
        n_outputs: int,
        options: TextOptions,
        workers: Workers,
    ) -> None:
        super().__init__(texts, n_outputs, options, workers)
        self._texts, self._lost_shares, self._workers = texts, options.lost_shares, workers
        self.data = replace(labels, X=self.vocabulary.count(self._corpus, workers.count))
        self.n_values = self.data.X.nnz + self._encoded.size

    def fold(self, split: Split, rng: np.random.Generator) -> tuple[RowSource, Array, Data]:
        training, held_out = self.data.take(split.train), self.data.take(split.test)
        vocabulary, encoded = self._ngrams.seen_in(training.X), self._encoded[split.test]
        if self._lost_shares:
            shares = rng.permutation(np.resize(self._lost_shares, len(split.test)))
            pairs = zip(split.test.tolist(), shares.tolist(), strict=True)
            left = [drop_words(self._texts[i], share, rng) for i, share in pairs]
            X = vocabulary.transform(left)
            if self._encoder_block is not None:
                encoded = self._encoder_block.transform(left, self._workers.idle, verbose=False)
        else:
            X = vocabulary.weigh(held_out.X, copy=False)
        fitted = _beside(vocabulary.weigh(training.X, copy=False), self._encoded[split.train])
        return replace(training, X=fitted), split.test, replace(held_out, X=_beside(X, encoded))

    def all_rows(self) -> RowSource:
        X = self.vocabulary.weigh(self.data.X, copy=False)
        return replace(self.data, X=_beside(X, self._encoded))


class StoredTexts(TextRows):
    """More texts than fit in memory. The n-grams and their idf come from a sample of them.

    ``load`` gives all the rows with those features. Held-out texts cannot lose words.
    """

    def __init__(
        self,
        sample: Sequence[str],
        load: Callable[[FeatureMap], RowSource],
        n_outputs: int,
        options: TextOptions,
        workers: Workers,
        most_ngrams: int,
    ) -> None:
        super().__init__(sample, n_outputs, options, workers, most_ngrams)
        self.data = load(self.features)
        sampled_values = self.vocabulary.count(self._corpus).nnz + self._encoded.size
        self.n_values = sampled_values * self.data.n_rows // len(sample)

    def fold(self, split: Split, rng: np.random.Generator) -> tuple[RowSource, Array, Data]:
        return self.data.take(split.train), *self.data.fetch(split.test)

    def all_rows(self) -> RowSource:
        return self.data


def _beside(ngrams: Matrix, encoded: Array) -> Matrix:
    """The n-grams' columns, then the encoder's if there are any."""
    return (
        sparse.hstack([ngrams, sparse.csr_matrix(encoded)], "csr") if encoded.shape[1] else ngrams
    )
