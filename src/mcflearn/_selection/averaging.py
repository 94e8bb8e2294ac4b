"""Combines linear models by their out-of-fold scores, in ways that leave one linear model.

`find_shares` weights an average of models. `fit_stack` then corrects the average's scores by a
second linear model. One-vs-rest fits need that, since none of them knows that four stars lie
between three and five, or that two topics are easily confused.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.calibration import Calibration
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.tags.pairs import Pairs
from mcflearn._types import Array

# The deviations of normal priors, chosen on the development sets of docs/text.md, where half or
# twice as much changed the error by under 0.5%. First, of a share about an equal one:
SHARE_DEVIATION = 0.3
# Of an output's shift in log odds, of its own multiplier, and of the length of the vector that
# says what it takes from all outputs. Numbers are in standard deviations instead of log odds.
SHIFT_DEVIATION, SCALE_DEVIATION, MIXING_DEVIATION = 0.3, 0.07, 0.35
# The stack gives each row the scores of a fit to the other rows, in this many parts.
N_PARTS = 4
# Enough for the last step to gain well under a thousandth of the loss.
SHARE_STEPS, STACK_STEPS = 20, 15


@dataclass(frozen=True)
class Stack:
    """Scores become ``scores @ mixing + shift``."""

    mixing: Array  # (n_outputs, n_outputs)
    shift: Array  # (n_outputs,)
    out_of_fold: OutOfFold  # the corrected scores, by stacks that have not seen those rows


def find_shares(models: Sequence[OutOfFold], class_sizes: Array | None) -> Array:
    """The weights, adding up to 1, under which models of the same rows have the least loss.

    The average is free to be scaled and, as in `calibrate`, to lean along the log class sizes.
    """
    if models[0].kind == "tags":
        total = sum((model.scores for model in models[1:]), start=models[0].scores)
        pairs = Pairs.of(replace(models[0], scores=total))
        models = [pairs.as_two_classes(model) for model in models]
    rows, n_models = models[0], len(models)
    scores = np.stack([model.scores for model in models])
    lean = np.ones(scores.shape[2], np.float32)
    if class_sizes is None:
        mean, scale = _mean_and_deviation(rows)
        scores, rows = (scores - mean) / scale, replace(rows, target=(rows.target - mean) / scale)
    elif len(lean) > 1:
        lean *= np.log1p(class_sizes) - np.log1p(class_sizes).mean()
    flat = scores.reshape(n_models, -1).astype(np.float32, copy=False)

    def cost(point: Array) -> tuple[float, Array]:
        """A point is the shares before they are normalised, a log multiplier, and the lean."""
        parts, multiplier = point[:n_models], np.exp(point[-2])
        average = (multiplier * parts).astype(np.float32) @ flat
        shifted = average.reshape(scores.shape[1:]) + np.float32(point[-1]) * lean
        loss, slopes = _loss(shifted, rows)
        by_part = multiplier * (flat @ slopes.ravel())
        gradient = np.r_[by_part, by_part @ parts, slopes.sum(axis=0) @ lean]
        distance = (point - start) / deviation
        return (loss + distance @ distance / 2) / size, (gradient + distance / deviation) / size

    # Margins of 1 are worth log odds of about 4.
    start = np.r_[np.full(n_models, 1 / n_models), 0 if class_sizes is None else np.log(4), 0]
    deviation, size = np.r_[np.full(n_models, SHARE_DEVIATION), 1, 1], len(rows.rows)
    bounds = [(1e-6, np.inf)] * n_models + [(-10, 10), (-np.inf, np.inf)]
    options = {"maxiter": SHARE_STEPS, "ftol": 1e-6}
    parts = minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return parts[:n_models] / parts[:n_models].sum()


def fit_stack(held_out: OutOfFold, calibration: Calibration | None, workers: Workers) -> Stack:
    """Fit a correction that is shrunk towards none. It includes the calibration's shift."""
    centre = np.average(held_out.scores, axis=0, weights=held_out.weight)
    origin: Array | float
    unit: Array | float
    shift: Array | float
    if calibration is None:
        origin, unit = _mean_and_deviation(held_out)
        rows, shift = replace(held_out, target=(held_out.target - origin) / unit), 0.0
    else:
        rows, origin, unit, shift = held_out, 0.0, 1 / calibration.link.scale, calibration.shift
    inputs = ((held_out.scores - centre) / unit).astype(np.float32)
    offset = ((centre + shift - origin) / unit).astype(np.float32)
    rows, part_of = replace(rows, scores=inputs), np.arange(len(inputs)) % N_PARTS
    if rows.target.ndim == 1:
        # A part with more than its share of a class would be scored by stacks biased against it.
        part_of[np.argsort(rows.target, kind="stable")] = part_of.copy()
    fits = workers.map(lambda k: _fit_mixing(rows.take(part_of != k), offset), range(N_PARTS))
    scores = np.empty_like(held_out.scores)
    for k, (mixing, bias) in enumerate(fits):
        scores[part_of == k] = (inputs[part_of == k] @ mixing + bias) * unit + origin
    mixing, bias = (np.mean(each, axis=0) for each in zip(*fits, strict=True))
    mixing = mixing * (unit / np.reshape(unit, (-1, 1)))
    return Stack(mixing, bias * unit + origin - centre @ mixing, replace(held_out, scores=scores))


def _fit_mixing(rows: OutOfFold, offset: Array) -> tuple[Array, Array]:
    n_outputs = len(offset)
    identity = np.eye(n_outputs, dtype=np.float32)
    if len(rows.rows) < 2:
        return identity, offset
    deviation = np.sqrt(MIXING_DEVIATION**2 / n_outputs + SCALE_DEVIATION**2 * identity)

    def unpacked(point: Array) -> tuple[Array, Array]:
        table = point.astype(np.float32).reshape(-1, n_outputs)
        return identity + deviation * table[:-1], offset + SHIFT_DEVIATION * table[-1]

    def cost(point: Array) -> tuple[float, Array]:
        mixing, bias = unpacked(point)
        loss, slopes = _loss(rows.scores @ mixing + bias, rows)
        gradient = [deviation * (rows.scores.T @ slopes), SHIFT_DEVIATION * slopes.sum(axis=0)]
        return loss + point @ point / 2, np.vstack(gradient).ravel() + point

    start, options = np.zeros((n_outputs + 1) * n_outputs), {"maxiter": STACK_STEPS, "ftol": 1e-5}
    return unpacked(minimize(cost, start, jac=True, method="L-BFGS-B", options=options).x)


def _loss(scores: Array, rows: OutOfFold) -> tuple[float, Array]:
    """The negative log likelihood of the rows' targets, and its gradient in the scores."""
    weight = (rows.weight / rows.weight.mean()).astype(np.float32)
    if rows.target.ndim == 2:
        # Normal errors, whose variance is fitted too.
        errors = scores - rows.target.astype(np.float32)
        variance = weight @ errors**2 / len(weight) + 1e-6
        return len(weight) * float(np.log(variance).sum()) / 2, weight[:, None] * errors / variance
    logits = scores if scores.shape[1] > 1 else np.hstack([np.zeros_like(scores), scores])
    logits = logits - logits.max(axis=1, keepdims=True)
    truth = np.arange(len(logits)), rows.target
    slopes = np.exp(logits)
    totals = slopes @ np.ones(slopes.shape[1], np.float32)
    slopes *= (weight / totals)[:, None]
    slopes[truth] -= weight
    losses = (np.log(totals) - logits[truth]).astype(np.float64)
    return float(weight @ losses), slopes[:, -scores.shape[1] :]


def _mean_and_deviation(rows: OutOfFold) -> tuple[Array, Array]:
    deviation = rows.target.std(axis=0)
    return rows.target.mean(axis=0), np.where(deviation > 0, deviation, 1)
