"""The features that matter most, overall or for one text."""

from typing import NamedTuple

import numpy as np

from mcflearn._io.files import InputError, Table
from mcflearn._io.files.table import Origin
from mcflearn._types import Array
from mcflearn.linear_model._features import Rescale
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._scoring import best_classes
from mcflearn.tables._blocks import TextBlock
from mcflearn.text._tokens.weighting import TEXT_IDF_POWER


class Reason(NamedTuple):
    feature: str
    amount: float


def strongest(predictor: Predictor, count: int) -> dict[str, list[Reason]]:
    """For each class, the features whose weight times spread is largest; the first of all is 1."""
    spreads = _spreads(predictor)
    effects = predictor.coef * spreads
    effects /= np.abs(effects).max() or 1
    if len(effects) == 1:
        titles = predictor.labels or ["lower", "higher"]
        sides, signed = np.r_[-effects, effects], False
    else:
        titles = predictor.labels or [f"prediction_{k + 1}" for k in range(len(effects))]
        # A low measurement is evidence for a class, but each class lacks countless words.
        sides, signed = effects, not _text_blocks(predictor)
    found = {}
    for title, side in zip(titles, sides, strict=True):
        size = np.abs(side) if signed else side
        top = np.argpartition(-size, min(count, len(size)) - 1)[:count]
        top = top[np.lexsort((top, -size[top]))]
        top = top[size[top] > 0]
        found[title] = list(map(Reason, predictor.features.names(top), side[top].tolist()))
    return found


def _text_blocks(predictor: Predictor) -> list[TextBlock]:
    return [block for block in predictor.features.blocks if isinstance(block, TextBlock)]


def _spreads(predictor: Predictor) -> Array:
    """Standard deviations up to one factor, and 0 for features that no one could read."""
    blocks = predictor.features.blocks
    if predictor.missing is not None:
        squares = np.einsum("kd,kd->d", predictor.coef, predictor.coef)
        spreads = np.sqrt(predictor.missing.importance / np.where(squares > 0, squares, np.inf))
    else:
        # A TextClassifier keeps no variances, but its idf tells what share of texts had an n-gram.
        idf = _text_blocks(predictor)[0].vocabulary.idf.astype(float)
        share = np.exp(1 - np.abs(idf) ** (1 / TEXT_IDF_POWER))
        spreads = idf * np.sqrt(np.maximum(share * (1 - share), 0))
    start = 0
    for block in blocks:
        if isinstance(block, TextBlock) and block.vocabulary.words is not None:
            spreads[start:][block.vocabulary.blocks[1]] = 0
        start += block.n_features
    spreads[start:] = 0
    return spreads


def reasons_for(predictor: Predictor, text: str) -> tuple[Array, list[Reason]]:
    """A text's (1, n_outputs) scores, and amounts that add up to the predicted class's score.

    The largest come first, and the intercept last. Any other columns count as empty.
    """
    if not (blocks := _text_blocks(predictor)):
        raise InputError("This model reads no text. Leave TEXT out to see its strongest features.")
    features = predictor.features
    origin = Origin(0, "the text")
    table = Table({blocks[0].columns[0]: [text]}, np.ones(1, int), (origin,), optional_columns=True)
    scores = predictor.predict(table).scores
    best = 0 if predictor.classes is None else int(best_classes(scores)[0])
    output = best if scores.shape[1] > 1 else 0
    sign = -1 if predictor.classes is not None and scores.shape[1] == 1 and best == 0 else 1
    weights = sign * predictor.coef[output]
    if all(isinstance(step, Rescale) for step in features.steps):
        from mcflearn.text._tokens import contributions

        for step in features.steps:
            weights = weights * step.factors
        start = sum(b.n_features for b in features.blocks[: features.blocks.index(blocks[0])])
        pairs = contributions(blocks[0].vocabulary, weights[start:], text)
        found = [Reason(*pair) for pair in pairs]
    else:
        row = features.encode(table).matrix
        amounts = np.nan_to_num(row.data) * weights[row.indices]
        direct = row.indices < features.n_inputs
        found = list(map(Reason, features.names(row.indices[direct]), amounts[direct].tolist()))
        found.append(Reason("(denoised features)", float(amounts[~direct].sum())))
        found = sorted((r for r in found if r.amount), key=lambda reason: -abs(reason.amount))
    rest = sign * float(scores[0, output]) - sum(reason.amount for reason in found)
    return scores, [*found, Reason("(intercept)", rest)]
