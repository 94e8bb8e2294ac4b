"""Scores on a sample of the training rows, from which single numbers are learned after a fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mcflearn._core.duals.base import Dual
from mcflearn._core.fitting.problem import Problem
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.matrices import DenseRows
from mcflearn._core.linalg.panels import aligned_array, padded_width
from mcflearn._core.linalg.rows import Rows
from mcflearn._core.losses import CumulantLoss
from mcflearn._core.objectives.base import EvaluatedBlock, Point
from mcflearn._types import Array, Matrix

# Enough to know a scale or a variance to a few per cent.
SAMPLE_ROWS = 4000
# With thousands of outputs the sample shrinks to this many scores, 32 MB, but no further than this.
SAMPLE_SCORES, FEWEST_SAMPLE_ROWS = 4_000_000, 400
# Each class is sampled as if this share of the sample were divided equally among them, at least.
RARE_CLASS_SHARE = 0.25
# See _data_share. Both were set against true cross-validated scores of review and sentence data.
DATA_SHARE, DATA_SHARE_PER_ODDS = 0.15, 0.055
# Its multiples spread more evenly over [0, 1) than any other number's.
GOLDEN_RATIO = 0.6180339887498949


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
    coef = aligned_array(n_features + 1, width, np.float64)
    coef[:-1, :n_outputs], coef[-1, :n_outputs] = weights, intercept
    (parts,) = training.blocks.sum(_score, coef, n_outputs, _rates(training))
    return Scored.joined(parts)


def left_out_shift(problem: Problem, point: Point, unit_weights: Array) -> Array:
    """How each sampled row's scores would change if one copy of it were left out of training.

    One Newton step with a diagonal Hessian gives ``gradient * sum_d x_d^2 / H_dd``.
    """
    rates = _rates(problem.training)
    positions, gradients = map(np.concatenate, point.blocks.sum(_score_gradients, rates))
    inverse = point.inverse_diagonal(_data_share(problem))
    return gradients[np.argsort(positions)] * _leverages(problem, inverse, unit_weights)


def dual_left_out_shift(problem: Problem, dual: Dual, unit_weights: Array) -> Array:
    """The same after coordinate descent, which is of no further use."""
    rows, used = dual.rows, slice(dual.n_outputs)
    chosen = _sampled(rows.position, _by_class(_rates(problem.training), rows.target))
    gradients = dual.score_gradients(chosen)
    curvature = dual.totals.curvature.astype(np.float32)
    from_data = np.outer(problem.spread.astype(np.float32), _data_share(problem) * curvature)
    inverse = aligned_array(len(problem.spread) + 1, padded_width(dual.n_outputs), np.float32)
    inverse[:-1, used] = 1 / (dual.hessian_diagonal() + from_data)
    inverse[-1, used] = problem.config.fit_intercept / curvature
    return gradients * _leverages(problem, inverse, unit_weights)[:, used]


def _leverages(problem: Problem, inverse: Array, unit_weights: Array) -> Array:
    training = problem.training
    (parts,) = training.blocks.sum(
        _leverage, inverse, problem.centre, unit_weights, _rates(training)
    )
    return np.concatenate(parts)


def _data_share(problem: Problem) -> float:
    """How much of the data's part of the diagonal resists a change made for one row.

    On wide data little does, since other features can make up for the change in the other rows.
    They cannot where rows outnumber features. And K'' is smaller at the fitted weights than on the
    way back to zero, the more so the stronger the noise.
    """
    columns = problem.training.columns
    odds = problem.noise_odds if isinstance(problem.config.loss.form, CumulantLoss) else 0
    least = DATA_SHARE + DATA_SHARE_PER_ODDS * odds
    return max(least, 1 - 2 * columns.n_occupied / columns.total_weight)


def _rates(training: TrainingSet) -> Array:
    """Each class's chance of being sampled, higher for rare ones. Other targets have one rate."""
    n_sampled = min(SAMPLE_ROWS, max(FEWEST_SAMPLE_ROWS, SAMPLE_SCORES // training.n_outputs))
    rate = min(1, n_sampled / training.columns.n_rows)
    if training.class_rows is None:
        return np.array([rate])
    quota = RARE_CLASS_SHARE * n_sampled / np.count_nonzero(training.class_rows)
    return np.clip(quota / np.maximum(training.class_rows, 1), rate, 1)


def _sampled(position: Array, rate: Array) -> Array:
    """The same rows however they are cut into blocks, and no fixed stride for labels to match."""
    turns = position * GOLDEN_RATIO
    return np.flatnonzero(turns - np.floor(turns) < rate)


def _by_class(values: Array, target: Matrix) -> Array:
    """Each row's class's value. Where one value serves all, the target need not be classes."""
    return values[target] if len(values) > 1 else values


def _score(rows: Rows, coef: Array, n_outputs: int, rates: Array) -> tuple[list[Scored]]:
    chances = _by_class(rates, rows.target)
    chosen = _sampled(rows.position, chances)
    scores, target = rows.X.take(chosen).times(coef)[:, :n_outputs], rows.target[chosen]
    target = target.toarray() if sparse.issparse(target) else target
    return ([Scored(scores, target, (rows.weight / chances)[chosen])],)


def _score_gradients(block: EvaluatedBlock, rates: Array) -> tuple[list[Array], list[Array]]:
    positions, gradients = [], []
    for position, label, gradient in block.score_gradients():
        chosen = _sampled(position, _by_class(rates, label))
        positions.append(position[chosen])
        gradients.append(gradient[chosen])
    return positions, gradients


def _leverage(
    rows: Rows, inverse: Array, centre: Array, unit_weights: Array, rates: Array
) -> tuple[list[Array]]:
    if rates.min() < 1:
        rows = rows.copied(_sampled(rows.position, _by_class(rates, rows.target)))
    if isinstance(rows.X, DenseRows):
        squares = rows.X.mapped(lambda x, _: (x - centre[:, None]) ** 2, inverse.dtype)
        leverage = squares.times(inverse)
    else:
        doubled = (2 * centre).astype(inverse.dtype)
        stored = rows.X.mapped(lambda x, at: x * (x - doubled.take(at)), inverse.dtype)
        leverage = stored.times(inverse) + (centre**2).astype(inverse.dtype) @ inverse[:-1]
    return ([leverage * np.minimum(rows.weight, _by_class(unit_weights, rows.target))[:, None]],)
