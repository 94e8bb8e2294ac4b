"""Learns from unlabelled texts, by training again on those that the model labels most surely.

The words that occur beside known ones then get weights too. That carries a model to another
domain, and it stays one linear model whose size follows its vocabulary.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mcflearn._core.fitting.data import Data
from mcflearn._core.linalg.workers import Workers
from mcflearn._io.files import as_table
from mcflearn._types import Array
from mcflearn.linear_model._predictor import Predictor
from mcflearn.text._folds import MOST_HELD_OUT_SCORES, FoldPlan
from mcflearn.text._rows import COLUMNS
from mcflearn.text._search import TunedText, tune_text
from mcflearn.text._settings import TextOptions

# In each round, the share of each predicted class that is believed. The second round gained
# a further point in most trials between kinds of product review.
BELIEVED_SHARES = (0.5, 0.8)
# Guessed labels are weighted to the labelled rows' class shares, so that a bias towards one class
# does not feed on itself. But a few guesses must not stand in for a whole class.
LARGEST_WEIGHT = 3.0
# Unlabelled rows are sampled down to so many for each labelled one, but not below the second.
ROWS_FOR_EACH_LABEL, ROWS_ALWAYS_USED = 10, 2_000


def self_train(
    tuned: TunedText,
    texts: Sequence[str],
    labels: Data,
    unlabelled: Sequence[str],
    options: TextOptions,
    rng: np.random.Generator,
    workers: Workers,
    folds: FoldPlan,
) -> TunedText:
    """Refit the winner of a search of classes. Its error stays that of the search.

    The guesses have seen every label, so a new held-out error would be too low.
    """
    most = max(ROWS_ALWAYS_USED, ROWS_FOR_EACH_LABEL * len(texts))
    pool = [unlabelled[row] for row in np.sort(rng.permutation(len(unlabelled))[:most])]
    setting, latest = tuned.setting, tuned
    fixed = replace(
        options, members=setting.members, shares=setting.shares, stacking=setting.stacking
    )
    shares = np.bincount(labels.target, labels.sample_weight) / labels.sample_weight.sum()
    for believed in BELIEVED_SHARES:
        rows, classes = _surest(latest.predictor, pool, believed)
        if not len(rows):
            break
        weight = shares[classes] * len(rows) / np.bincount(classes)[classes]
        weight = np.minimum(weight, LARGEST_WEIGHT) * labels.sample_weight.mean()
        both = replace(
            labels,
            X=np.empty((len(texts) + len(rows), 0)),
            target=np.r_[labels.target, classes],
            sample_weight=np.r_[labels.sample_weight, weight],
        )
        more = [*texts, *(pool[row] for row in rows)]
        latest = tune_text(more, both, fixed, rng, workers, replace(folds, n_labelled=len(texts)))
    return replace(tuned, predictor=latest.predictor, out_of_fold=latest.out_of_fold)


def _surest(predictor: Predictor, texts: list[str], share: float) -> tuple[Array, Array]:
    """The rows and classes of that share of each predicted class, among texts with known words."""
    classes, sureness = np.zeros(len(texts), np.intp), np.zeros(len(texts))
    step = MOST_HELD_OUT_SCORES // predictor.n_outputs
    for start in range(0, len(texts), step):
        batch = slice(start, start + step)
        scores, known, _ = predictor.predict(as_table({COLUMNS[0]: texts[batch]}))
        probabilities = predictor.probabilities(scores)
        classes[batch], sureness[batch] = probabilities.argmax(1), probabilities.max(1) * known
    order = np.lexsort((-sureness, classes))
    order = order[sureness[order] > 0]
    ordered = classes[order]
    rank = np.arange(len(order)) - ordered.searchsorted(ordered)
    rows = order[rank + 1 <= share * np.bincount(ordered)[ordered]]
    return rows, classes[rows]
