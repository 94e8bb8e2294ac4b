"""Rows with a share of their input lost: cells emptied, words dropped, counts zeroed."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from mcflearn._io.files import Table
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._scoring import with_values
from mcflearn.tables._blocks import ColumnsBlock, TextBlock, texts_of


def damaged_scores(
    predictor: Predictor, table: Table, shares: Sequence[float], rng: np.random.Generator
) -> Iterator[Array]:
    """The scores of the rows, once for each share."""
    blocks = predictor.features.blocks
    table = predictor.inputs_of(table)
    whole = [block.encode(table).matrix for block in blocks]
    for share in shares:
        parts = []
        for block, X in zip(blocks, whole, strict=True):
            if share and isinstance(block, TextBlock):
                texts = [drop_words(text, share, rng) for text in texts_of(table, block.columns)]
                X = block.vocabulary.transform(texts)
            elif share and isinstance(block, ColumnsBlock):
                X = _lose_cells(block, X, share, predictor.lost_as_zero, rng)
            elif share and isinstance(X, np.ndarray):
                lost = 0 if predictor.lost_as_zero else np.nan
                X = np.where(rng.random(X.shape) < share, lost, X)
            elif share:
                X = with_values(X, np.where(rng.random(X.nnz) < share, 0, X.data))
            parts.append(X)
        yield predictor.scores(predictor.features.join(parts))


def drop_words(text: str, share: float, rng: np.random.Generator) -> str:
    from mcflearn.text._tokens import tokenize

    words = text.split()
    if not text.isascii():  # some scripts have no spaces
        corpus = tokenize([text])
        words = [corpus.words[symbol] for symbol in corpus.texts.symbols]
    return " ".join(compress(words, rng.random(len(words)) >= share))


def _lose_cells(
    block: ColumnsBlock, X: Matrix, share: float, as_zero: bool, rng: np.random.Generator
) -> Matrix:
    """All the features of one cell go together."""
    scalars, groups = block.encoding.scalars, block.encoding.groups
    places = {name: place for place, name in enumerate(block.columns)}
    cell = np.repeat([places[g.name] for g in groups], [len(g.columns) for g in groups])
    lost = rng.random((X.shape[0], len(places))) < share
    empty = np.zeros(len(cell))
    empty[: len(scalars)] = [-s.mean / s.scale if as_zero else np.nan for s in scalars]
    if isinstance(X, np.ndarray):
        return np.where(lost[:, cell], empty, X)
    rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
    return with_values(X, np.where(lost[rows, cell[X.indices]], empty[X.indices], X.data))
