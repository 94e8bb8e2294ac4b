"""The features that matter most, over all the training rows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from mcflearn._types import Array
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._scoring import as_dense

# Effects are dense, so those of a model with many classes are made about this many at a time.
BATCH_VALUES = 1 << 22


class Effect(NamedTuple):
    """How far a feature typically moves a score, as a share of the strongest feature's."""

    feature: str
    amount: float


def strongest(predictor: Predictor, count: int) -> dict[str, list[Effect]]:
    """For each class, the features whose weight times standard deviation is largest."""
    sides = _effects(predictor)
    titles = predictor.labels or [f"prediction_{k + 1}" for k in range(predictor.n_outputs)]
    # A low measurement is evidence for a class, but each class lacks countless words.
    signed = not predictor.features.text_columns
    if predictor.n_outputs == 1 and predictor.kind != "tags":
        # An effect that has only a size, such as an encoder's, then shows on both sides.
        sides = chain(_effects(replace(predictor, coef=-predictor.coef)), sides)
        titles, signed = predictor.labels or ["lower", "higher"], False
    tops, amounts = [], []
    for side in sides:
        size = np.abs(side) if signed else side
        top = np.argpartition(-size, min(count, len(size)) - 1)[:count]
        top = top[np.lexsort((top, -size[top]))]
        tops.append(top[size[top] > 0])
        amounts.append(side[tops[-1]])
    largest = np.abs(np.concatenate(amounts)).max(initial=0)
    names = iter(predictor.features.names(np.concatenate(tops)))
    return {
        title: [Effect(next(names), amount) for amount in (some / largest).tolist()]
        for title, some in zip(titles, amounts, strict=True)
    }


def _effects(predictor: Predictor) -> Iterator[Array]:
    """For each output, the effects of the blocks' features. Appended ones have no name."""
    coef, missing = predictor.coef, predictor.missing
    spreads = None if missing is None else missing.spreads(coef)
    step = max(1, BATCH_VALUES // coef.shape[1])
    for start in range(0, predictor.n_outputs, step):
        weights = as_dense(coef[start : start + step])
        yield from np.hstack(
            [
                block.effects(weights[:, span], None if spreads is None else spreads[span])
                for block, span in predictor.features.spans()
            ]
        )
