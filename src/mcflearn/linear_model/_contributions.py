"""Splits each row's score among its columns, words or features."""

from collections import defaultdict

import numpy as np

from mcflearn._io.files import Table
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._blocks import Contribution
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._scoring import as_dense, row_of_each_value, with_values

INTERCEPT, DENOISED, EMPTY_CELLS = "(intercept)", "(denoised features)", "(empty cells)"
# What it takes to bring a number within the target's bounds.
BOUND = "(bound)"
# Amounts below these shares of the terms' total size are rounding. Text features are float32.
FLOAT32_ROUNDING, FLOAT64_ROUNDING = 1e-6, 1e-14


def explain_rows(
    predictor: Predictor, table: Table, positions: Array | None = None
) -> list[list[Contribution]]:
    """For each row, amounts that add up to a score: the largest first, and the intercept last.

    ``positions`` gives the class, tag or output that each row's positive amounts speak for. None
    is the predicted class, the likeliest tag, or else the first output.
    """
    features, table = predictor.features, predictor.inputs_of(table)
    parts = [block.encode(table) for block in features.blocks]
    encoded = features.combine(parts)
    X, scores = encoded.matrix, predictor.scores_of(encoded)
    bounded = predictor.choose(scores) if predictor.kind == "number" else scores
    if positions is None:
        is_class = predictor.kind == "classes"
        positions = predictor.choose(scores) if is_class else np.zeros(len(table), int)
        positions = scores.argmax(axis=1) if predictor.kind == "tags" else positions
    outputs, signs = positions, np.ones(len(table))
    if predictor.kind == "classes" and predictor.n_outputs == 1:
        outputs, signs = np.zeros_like(positions), 2.0 * positions - 1
    filled = X if predictor.missing is None else predictor.missing.fill(X)
    amounts = _terms(filled, predictor.coef, outputs)

    totals: list[dict[str, float]] = [defaultdict(float) for _ in range(len(table))]
    for (block, span), part in zip(features.spans(), parts, strict=True):
        prefix = features.prefix(block)
        found = block.contributions(table, part.matrix, amounts[:, span])
        for total, items in zip(totals, found, strict=True):
            for name, amount in items:
                total[prefix + name] += amount
    appended = amounts[:, features.n_inputs :]
    appended = appended @ np.ones(appended.shape[1])

    explained = []
    for row, (total, output, sign) in enumerate(zip(totals, outputs, signs.tolist(), strict=True)):
        intercept = float(predictor.intercept[output])
        total[DENOISED] = float(appended[row])
        # Empty cells also change how far the others are trusted, which belongs to no one column.
        rest = float(scores[row, output]) - intercept - sum(total.values())
        size = sum(map(abs, [intercept, *total.values()]))
        if (predictor.missing or encoded.deviations) and abs(rest) > FLOAT32_ROUNDING * size:
            total[EMPTY_CELLS] = rest
        total[BOUND] = float(bounded[row, output] - scores[row, output])
        ranked = [item for item in total.items() if abs(item[1]) > FLOAT64_ROUNDING * size]
        ranked.sort(key=lambda item: -abs(item[1]))
        explained.append([Contribution(n, sign * a) for n, a in [*ranked, (INTERCEPT, intercept)]])
    return explained


def _terms(X: Matrix, coef: Matrix, outputs: Array) -> Matrix:
    """Each feature times its weight in the row's own output."""
    if isinstance(X, np.ndarray):
        return X * as_dense(coef[outputs])
    if not X.nnz:
        return X
    weights = np.asarray(coef[outputs[row_of_each_value(X)], X.indices], np.float64).ravel()
    return with_values(X, X.data * weights)
