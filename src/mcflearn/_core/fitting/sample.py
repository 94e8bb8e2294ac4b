"""Scores on a sample of the training rows, from which single numbers are learned after a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcflearn._core.fitting.design import Design
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.matrices import DenseRows
from mcflearn._core.linalg.rows import Rows
from mcflearn._core.linalg.tables import new_table, padded_width
from mcflearn._core.losses import CumulantLoss
from mcflearn._core.objectives.base import Point
from mcflearn._types import Array

# Enough to know a scale or a variance to a few per cent.
SAMPLE_ROWS = 4000


@dataclass(frozen=True)
class Scored:
    scores: Array  # (n_rows, n_outputs)
    target: Array
    weight: Array

    @classmethod
    def joined(cls, parts: Sequence["Scored"]) -> "Scored":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def score_sample(training: TrainingSet, weights: Array, intercept: Array) -> Scored:
    n_features, n_outputs = weights.shape
    width = n_outputs if training.columns.dense else padded_width(n_outputs)
    table = new_table(n_features + 1, width, np.float64)
    table[:-1, :n_outputs], table[-1, :n_outputs] = weights, intercept
    (parts,) = training.blocks.sum(_score, table, n_outputs, _rates(training))
    return Scored.joined(parts)


def left_out_shift(design: Design, point: Point, unit_weights: Array) -> Array:
    """How each sampled row's scores would change if one copy of it were left out of training.

    One Newton step with a diagonal Hessian gives ``slope * sum_d x_d^2 / H_dd``.
    """
    rates = _rates(design.training)
    positions, slopes = map(np.concatenate, point.blocks.sum(_slopes, rates))
    inverse = point.inverse_diagonal(_data_share(design))
    (leverages,) = design.training.blocks.sum(
        _leverage, inverse, design.centre, unit_weights, rates
    )
    return slopes[np.argsort(positions)] * np.concatenate(leverages)


def _data_share(design: Design) -> float:
    """How much of the data's part of the diagonal resists a change made for one row.

    Little does, since other features can make up for the change in the other rows. And K'' is
    smaller at the fitted weights than on the way back to zero, the more so the stronger the noise.
    Both constants were set against true cross-validated scores of review and sentence data.
    """
    return 0.15 + 0.055 * design.noise_odds * isinstance(design.config.loss.form, CumulantLoss)


def _rates(training: TrainingSet) -> Array:
    """Each class's chance of being sampled, higher for rare ones. Regression has one for all."""
    rate = min(1, SAMPLE_ROWS / training.columns.n_rows)
    if training.class_rows is None:
        return np.array([rate])
    quota = SAMPLE_ROWS / 4 / np.count_nonzero(training.class_rows)
    return np.clip(quota / np.maximum(training.class_rows, 1), rate, 1)


def _sampled(position: Array, rate: Any) -> Array:
    """The same rows however they are cut into blocks, and no fixed stride for labels to match."""
    turns = position * 0.6180339887498949
    return np.flatnonzero(turns - np.floor(turns) < rate)


def _row_rates(rows: Rows, rates: Array) -> Array:
    return rates[rows.target] if rows.target.ndim == 1 else np.full(len(rows.target), rates[0])


def _score(rows: Rows, table: Array, n_outputs: int, rates: Array) -> tuple[list[Scored]]:
    chances = _row_rates(rows, rates)
    chosen = _sampled(rows.position, chances)
    scores = rows.X.take(chosen).times(table)[:, :n_outputs]
    return ([Scored(scores, rows.target[chosen], rows.weight[chosen] / chances[chosen])],)


def _slopes(block: Any, rates: Array) -> tuple[list[Array], list[Array]]:
    parts = [(p, slope, _sampled(p, rates[label])) for p, label, slope in block.slopes()]
    return [p[chosen] for p, _, chosen in parts], [s[chosen] for _, s, chosen in parts]


def _leverage(
    rows: Rows, inverse: Array, centre: Array, unit_weights: Array, rates: Array
) -> tuple[list[Array]]:
    rows = rows.copied(_sampled(rows.position, rates[rows.target])) if rates.min() < 1 else rows
    if isinstance(rows.X, DenseRows):
        leverage = rows.X.mapped(lambda x, _: (x - centre[:, None]) ** 2, inverse.dtype).times(
            inverse
        )
    else:
        doubled = (2 * centre).astype(inverse.dtype)
        squares = rows.X.mapped(lambda x, at: x * (x - doubled.take(at)), inverse.dtype)
        leverage = squares.times(inverse) + (centre**2).astype(inverse.dtype) @ inverse[:-1]
    return ([leverage * np.minimum(rows.weight, unit_weights[rows.target])[:, None]],)
