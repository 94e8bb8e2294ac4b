"""Scores straight from strings, for a predictor that reads one text and nothing else.

Going through a table and a sparse matrix takes ten times as long as scoring a sentence does.
"""

from collections.abc import Callable
from weakref import WeakKeyDictionary

from mcflearn._types import Array, Matrix
from mcflearn.linear_model._blocks import Block
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._scoring import as_dense
from mcflearn.text._block import TextBlock
from mcflearn.text._encoder.block import EncoderBlock
from mcflearn.text._tokens.scoring import TextScorer

# From texts and n_jobs to one block's part of their scores.
BlockScorer = Callable[[list[str], int | None], Array]

# Kept beside each predictor and not on it, so that they are neither pickled nor saved.
_scorers: WeakKeyDictionary[Predictor, list[BlockScorer]] = WeakKeyDictionary()


def score_texts(predictor: Predictor, texts: list[str], n_jobs: int | None) -> Array:
    """Return (n_texts, n_outputs) scores. See `Predictor.is_text_model`."""
    if (scorers := _scorers.get(predictor)) is None:
        weights = predictor.coef.T
        scorers = [_scorer(block, weights[span]) for block, span in predictor.features.spans()]
        _scorers[predictor] = scorers
    scores = predictor.intercept
    for scorer in scorers:
        scores = scores + scorer(texts, n_jobs)
    return scores


def _scorer(block: Block, weights: Matrix) -> BlockScorer:
    if isinstance(block, TextBlock):
        return TextScorer(block.vocabulary, weights)
    assert isinstance(block, EncoderBlock)
    wide = as_dense(weights).astype(float)
    return lambda texts, n_jobs: block.transform(texts, n_jobs) @ wide
