"""One fit: a configuration and training data in, weights out."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from mcflearn._core.fitting.config import FitConfig
from mcflearn._core.fitting.plan import Plan, Solver, choose_plan
from mcflearn._core.fitting.problem import Problem
from mcflearn._core.fitting.stages import Fit, run_stage
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.solvers.newton import Status
from mcflearn._types import Array

__all__ = ["Fit", "fit", "fit_chunks"]

# What coordinate descent leaves lies in flat directions, where Newton underestimates the gap.
HARD_MARGIN = 10

Kept = TypeVar("Kept")


def fit(
    training: TrainingSet,
    config: FitConfig,
    start: Fit | None = None,
    unit_weights: Array | None = None,
) -> Fit:
    """Minimise the configuration's objective. Every class must have some weight.

    ``unit_weights`` asks for ``left_out_shift``, and gives the weight of one row of each class.
    """
    weights = np.empty((len(training.columns), training.n_outputs))

    def keep(outputs: slice, part: Fit) -> Fit:
        weights[:, outputs] = part.weights
        return replace(part, weights=weights)

    parts = fit_chunks(training, config, keep, start, unit_weights)
    shifts = [part.left_out_shift for part in parts if part.left_out_shift is not None]
    return Fit(
        weights,
        np.concatenate([part.intercept for part in parts], dtype=np.float64),
        max(part.status for part in parts),
        max(1, *(part.n_steps for part in parts)),
        sum(part.n_products for part in parts),
        np.hstack(shifts) if shifts else None,
    )


def fit_chunks(
    training: TrainingSet,
    config: FitConfig,
    keep: Callable[[slice, Fit], Kept],
    start: Fit | None = None,
    unit_weights: Array | None = None,
) -> list[Kept]:
    """Fit a few outputs at a time, so that no array needs to have a column for each.

    ``keep(outputs, fit)`` gets each slice of outputs with its weights, in float32 or float64, and
    may be called from several threads at once. Its results come back in the outputs' order. A
    multinomial loss, and a direct solve, have only one chunk.
    """
    columns: Array | slice = slice(None)
    n_columns = len(training.columns)
    # Correlated noise can give an empty column some use, so its columns stay as they are.
    if not config.noise.corruption.covariances and training.rearranged is not None:
        columns, narrow = training.rearranged
        training, config = narrow, _for_columns(training, config, columns)

    def solve(outputs: slice) -> Kept:
        own = start and Fit(start.weights[:, outputs][columns], start.intercept[outputs])
        part = _follow(plan, problem, outputs, own, unit_weights)
        if training.kind == "tags":
            part = _with_constant_tags(training, config, outputs, part)
        if not isinstance(columns, slice):
            weights = np.zeros((n_columns, part.weights.shape[1]), part.weights.dtype)
            weights[columns] = part.weights
            part = replace(part, weights=weights)
        return keep(outputs, part)

    # Trial steps may overflow; a solver sees the infinity and steps back.
    with np.errstate(all="ignore"):
        problem = Problem.of(training, config)
        plan = choose_plan(problem)
        if plan.side_by_side:
            return training.blocks.workers.map(solve, plan.chunks)
        return list(map(solve, plan.chunks))


def _follow(
    plan: Plan, problem: Problem, outputs: slice, start: Fit | None, unit_weights: Array | None
) -> Fit:
    max_iter, n_steps, n_products, margin = problem.config.max_iter, 0, 0, 1
    for stage in plan.stages:
        stage = replace(
            stage, tol=stage.tol / margin, max_iter=min(stage.max_iter, max_iter - n_steps)
        )
        result = run_stage(problem, stage, outputs, start, unit_weights)
        if result.status != Status.ABANDONED:
            start, margin = (
                result,
                HARD_MARGIN if stage.solver is Solver.COORDINATE_DESCENT else margin,
            )
        n_steps, n_products = n_steps + result.n_steps, n_products + result.n_products
        if result.status == Status.CONVERGED or n_steps >= max_iter:
            break
    if result.status == Status.CONVERGED and plan.polish is not None:
        polished = run_stage(problem, plan.polish, outputs, result, unit_weights)
        result = replace(polished, status=Status.CONVERGED)
    return replace(result, n_steps=n_steps, n_products=n_products)


def _with_constant_tags(training: TrainingSet, config: FitConfig, outputs: slice, part: Fit) -> Fit:
    """A tag on no row, or on all, has no one best fit. It gets the odds of half an exception."""
    assert training.class_weights is not None
    shares = training.class_weights[outputs] / training.columns.total_weight
    sides = (shares > 1 - 1e-12).astype(int) - (shares == 0)
    if not sides.any() or not config.fit_intercept:
        return part
    score = np.log1p(2 * training.columns.n_rows) / config.loss.form.log_odds_per_score
    intercept = np.where(sides, sides * score, part.intercept)
    return replace(part, weights=part.weights * (sides == 0), intercept=intercept)


def _for_columns(training: TrainingSet, config: FitConfig, columns: Array) -> FitConfig:
    corruption = config.noise.corruption
    corruption = training.cached("rearranged", corruption, partial(corruption.take, columns))
    config = replace(config, noise=replace(config.noise, corruption=corruption))
    factor = config.penalty_factor
    if callable(factor):
        return replace(config, penalty_factor=lambda outputs: factor(outputs)[..., columns])
    return config if factor is None else replace(config, penalty_factor=factor[..., columns])
