"""Runs one stage of a plan on some outputs: from a start, through a solver, to weights."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mcflearn._core.fitting.plan import Solver, Stage
from mcflearn._core.fitting.problem import Problem
from mcflearn._core.fitting.sample import dual_left_out_shift, left_out_shift
from mcflearn._core.linalg.panels import aligned_like
from mcflearn._core.objectives.base import UNDAMPED, Damping, Objective, Outputs, Point
from mcflearn._core.objectives.normal_equations import normal_equations
from mcflearn._core.solvers.coordinate_descent import PASSES_PER_STEP, descend
from mcflearn._core.solvers.direct import solve_symmetric
from mcflearn._core.solvers.newton import COLD_START, Status, minimize
from mcflearn._types import Array

# A mean loss that zero weights beat under every loss, with thousands of classes too.
WORST_START = 10
# The relative gap below which an unfinished descent is a better start than zero weights.
USEFUL_GAP = 0.2


@dataclass(frozen=True)
class Fit:
    weights: Array  # (n_features, n_outputs)
    intercept: Array  # (n_outputs,)
    status: Status = Status.CONVERGED
    n_steps: int = 1  # Newton steps; ten passes of coordinate descent count as one
    n_products: int = 0  # passes over the rows: Hessian products, and those of coordinate descent
    # How the sampled rows' scores would change if each were left out of training.
    left_out_shift: Array | None = None


def run_stage(
    problem: Problem, stage: Stage, outputs: slice, start: Fit | None, unit_weights: Array | None
) -> Fit:
    """``start`` and the result hold the given outputs only."""
    if stage.solver is Solver.COORDINATE_DESCENT:
        return _by_coordinate_descent(problem, stage, outputs, unit_weights)
    if stage.solver is Solver.DIRECT:
        start = _directly(problem, outputs)
        if unit_weights is None:
            return start
    return _by_newton(problem, stage, outputs, start, unit_weights)


def _by_coordinate_descent(
    problem: Problem, stage: Stage, outputs: slice, unit_weights: Array | None
) -> Fit:
    dual = problem.dual(outputs)
    workers = problem.training.blocks.workers
    converged, n_passes = descend(
        dual, stage.tol, stage.max_iter * PASSES_PER_STEP, workers.check_open
    )
    status = Status.CONVERGED if converged else Status.OUT_OF_ITERATIONS
    # Weights that are far from the optimum would only mislead the next solver.
    if not converged and not (dual.totals.gap < USEFUL_GAP * dual.totals.objective).all():
        status = Status.ABANDONED
    weights, intercept, shift = dual.weights(), dual.intercept(), None
    if converged and unit_weights is not None:
        shift = dual_left_out_shift(problem, dual, unit_weights)
    if problem.training.kind == "number":
        mean, scale = _target_units(problem, outputs)
        weights, intercept = (
            weights * scale,
            (intercept * scale + mean) * problem.config.fit_intercept,
        )
    return Fit(weights, intercept, status, math.ceil(n_passes / PASSES_PER_STEP), n_passes, shift)


def _directly(problem: Problem, outputs: slice) -> Fit:
    training, config = problem.training, problem.config
    corruption, coding = config.noise.corruption, Outputs(training.output_numbers, False)
    # Noise that keeps the means leaves these sums alone, so a whole search needs them once.
    gram, moments = training.cached(
        "gram",
        (corruption if corruption.is_biased else None, config.fit_intercept),
        lambda: training.blocks.sum(normal_equations, corruption, coding, problem.centre),
    )
    # Targets are centred, but without an intercept their mean has to be fitted too.
    fixed = problem.fixed_intercept(outputs)
    gram, moments = gram.copy(), moments - np.outer(gram[-1], fixed)
    features = np.arange(len(problem.centre))
    gram[features, features] += problem.fixed_diagonal(outputs)[:, 0]
    for columns, matrix in corruption.covariances:
        gram[np.ix_(columns, columns)] += training.columns.total_weight * matrix
    if config.fit_intercept:
        coef = solve_symmetric(gram, moments)
    else:
        coef = np.vstack([solve_symmetric(gram[:-1, :-1], moments[:-1]), fixed])
    return _in_users_units(problem, outputs, coef)


def _by_newton(
    problem: Problem, stage: Stage, outputs: slice, start: Fit | None, unit_weights: Array | None
) -> Fit:
    # Only float32 has an inexact Hessian, which damping needs.
    is_damped = start is None and problem.config.loss.form.saturates and stage.dtype == np.float32
    damping = COLD_START if is_damped else UNDAMPED
    objective = problem.objective(outputs, stage.dtype, stage.solver is Solver.WHOLE_NEWTON)
    point = _first_point(problem, objective, outputs, start, damping)
    solution = minimize(objective, point, stage.tol, stage.max_iter, damping)
    used, shift = slice(objective.space.n_used), None
    if unit_weights is not None:
        shift = left_out_shift(problem, solution.point, unit_weights)[:, used]
    return replace(
        _in_users_units(problem, outputs, solution.point.weights[:, used].astype(np.float64)),
        status=solution.status,
        n_steps=solution.n_steps,
        n_products=solution.n_products,
        left_out_shift=shift,
    )


def _first_point(
    problem: Problem, objective: Objective, outputs: slice, start: Fit | None, damping: Damping
) -> Point:
    training, config, space = problem.training, problem.config, objective.space
    cold, n_used = space.zeros(), space.n_used
    cold[-1, :n_used] = problem.fixed_intercept(outputs)
    if config.fit_intercept and training.class_weights is not None:
        totals = training.class_weights[training.output_numbers[outputs]]
        cold[-1, :n_used] = config.loss.form.best_constant(totals / training.columns.total_weight)
    candidates = [cold]
    if start is not None:
        mean, scale = _target_units(problem, outputs)
        warm = aligned_like(cold)
        warm[:] = cold
        warm[:-1, :n_used] = start.weights / scale
        if config.fit_intercept:
            at_centre = problem.centre @ warm[:-1, :n_used]
            warm[-1, :n_used] = (start.intercept - mean) / scale + at_centre
        candidates.insert(0, warm)
    for coef in candidates:
        if not space.coupled:
            coef[:, n_used:] = coef[:, np.arange(n_used, space.width) % n_used]
        space.center(coef)
        point = objective.at(coef, damping)
        # Weights for another noise can overflow under this one, or be far worse than none.
        if (point.value < WORST_START * training.columns.total_weight).all():
            break
    return point


def _target_units(problem: Problem, outputs: slice) -> tuple[Array, Array]:
    """The mean and scale by which regression targets were standardised; otherwise 0 and 1."""
    training = problem.training
    zeros = np.zeros(training.n_outputs)
    return (zeros + training.target_mean)[outputs], (zeros + training.target_scale)[outputs]


def _in_users_units(problem: Problem, outputs: slice, coef: Array) -> Fit:
    """From a solver's coefficients, whose last row is the standardised score of the centre."""
    mean, scale = _target_units(problem, outputs)
    if problem.training.kind == "number":
        coef *= scale
    intercept = coef[-1] - problem.centre @ coef[:-1] + mean
    return Fit(coef[:-1], intercept if problem.config.fit_intercept else np.zeros_like(intercept))
