"""One fit: a configuration and training data in, weights out."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mcflearn._core.fitting.config import FitConfig
from mcflearn._core.fitting.design import Design, build_design
from mcflearn._core.fitting.sample import left_out_shift
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.rows import LocalBlocks
from mcflearn._core.linalg.tables import PANEL_WIDTHS, padded_width, table_like
from mcflearn._core.objectives.base import UNDAMPED, Damping, Objective, Outputs, Point
from mcflearn._core.objectives.normal_equations import normal_equations
from mcflearn._core.solvers.direct import solve_symmetric
from mcflearn._core.solvers.newton import COLD_START, FULL_PRECISION, Status, minimize
from mcflearn._types import Array

# The widest quadratic problem whose Gram matrix is ever formed: 134 MB for each thread.
MAX_GRAM_COLUMNS = 4096
# A mean loss that zero weights beat under every loss, with thousands of classes too.
WORST_START = 10
FEW_ROWS = 1000
# Up to so many rows and features, a fit is finished to full precision. That costs a millisecond,
# and makes equivalent toy problems agree to the last digits.
TINY, FINISHING_STEPS = 100, 12
# A problem that float32 has not solved in so many steps is too ill-conditioned for it.
FLOAT32_STEPS = 30


@dataclass(frozen=True)
class Fit:
    weights: Array  # (n_features, n_outputs)
    intercept: Array  # (n_outputs,)
    status: Status = Status.CONVERGED
    n_steps: int = 1
    n_products: int = 0
    # How the sampled rows' scores would change if each were left out of training.
    left_out_shift: Any = None


def fit(
    training: TrainingSet,
    config: FitConfig,
    start: Fit | None = None,
    unit_weights: Array | None = None,
) -> Fit:
    """Minimise the configuration's objective. Every class must have some weight.

    ``unit_weights`` asks for ``left_out_shift``, and gives the weight of one row of each class.
    """
    # Correlated noise can give an empty column some use, so its columns stay as they are.
    if not config.noise.corruption.covariances and training.rearranged is not None:
        return _fit_rearranged(training, config, start, unit_weights)
    config = replace(config, tol=_safe_tolerance(training, config))
    with np.errstate(all="ignore"):
        if _suits_direct_solve(training, config):
            start = _solve_directly(build_design(training, config, 1, precise=True))
            if unit_weights is None:
                return start
            return _iterate(training, config, start, unit_weights, precise=True)
        result = _iterate(training, config, start, unit_weights, precise=False)
        is_tiny = max(training.columns.n_rows, len(training.columns)) <= TINY
        if not is_tiny or result.status != Status.CONVERGED or config.tol <= FULL_PRECISION:
            return result
        finish = replace(config, tol=FULL_PRECISION, max_iter=FINISHING_STEPS)
        finished = _iterate(training, finish, result, unit_weights, precise=True)
        return replace(finished, status=result.status, n_steps=result.n_steps)


def _safe_tolerance(training: TrainingSet, config: FitConfig) -> float:
    """Tighter where an outlier could hide what a column has left to gain.

    A far-out row that is already classified well has little loss but huge curvature. The Newton
    model takes it for a wall, and gains per step dip by up to the square of the outlier's size
    before the wall gives way. The more columns there are, the less any one of them can hide.
    Also tighter with few rows, where one row's kink bends the objective, and steps are cheap.
    """
    if config.loss.form.is_quadratic:
        return config.tol
    harmless = 30 * math.sqrt(max(1, training.columns.n_occupied / 10))
    tol = config.tol / (10 if training.columns.n_rows <= FEW_ROWS else 1)
    return tol * min(1, harmless / training.columns.outlier_ratio) ** 2


def _fit_rearranged(
    training: TrainingSet, config: FitConfig, start: Fit | None, unit_weights: Array | None
) -> Fit:
    assert training.rearranged is not None
    kept, narrow = training.rearranged
    corruption = config.noise.corruption
    corruption = training.cached("rearranged", corruption, partial(corruption.take, kept))
    factor = None if config.penalty_factor is None else config.penalty_factor[..., kept]
    config = replace(
        config, noise=replace(config.noise, corruption=corruption), penalty_factor=factor
    )
    result = fit(
        narrow, config, start and replace(start, weights=start.weights[kept]), unit_weights
    )
    weights = np.zeros((len(training.columns), training.n_outputs))
    weights[kept] = result.weights
    return replace(result, weights=weights)


def _suits_direct_solve(training: TrainingSet, config: FitConfig) -> bool:
    columns = training.columns
    per_output = config.penalty_factor is not None and config.penalty_factor.ndim == 2
    if not config.loss.form.is_quadratic or per_output:
        return False
    # Costs in multiply-adds of a matrix product, which run some 20 times as fast as a sweep's.
    direct = len(columns) ** 2 * (columns.n_rows + len(columns)) + 100 * columns.n_rows * len(
        columns
    )
    iterative = 400 * (columns.n_stored + len(columns)) * (1 + training.n_outputs / 4) + 2e7
    # On a cluster each iteration is a round trip, and the direct solve needs one.
    few_rounds = not isinstance(training.blocks, LocalBlocks) and len(columns) <= 1024
    return few_rounds or (len(columns) <= MAX_GRAM_COLUMNS and direct <= iterative)


def _solve_directly(design: Design) -> Fit:
    training, config = design.training, design.config
    corruption, outputs = config.noise.corruption, Outputs(output_numbers(training), False)
    # Noise that keeps the means leaves these sums alone, so a whole search needs them once.
    gram, moments = training.cached(
        "gram",
        (corruption if corruption.is_biased else None, config.fit_intercept),
        lambda: training.blocks.sum(normal_equations, corruption, outputs, design.centre),
    )
    # Targets are centred, but without an intercept their mean has to be fitted too.
    gram, moments = gram.copy(), moments - np.outer(gram[-1], _fixed_intercept(design))
    features = np.arange(len(design.centre))
    gram[features, features] += design.penalty[:, 0]
    for columns, matrix in corruption.covariances:
        gram[np.ix_(columns, columns)] += training.columns.total_weight * matrix
    if config.fit_intercept:
        table = solve_symmetric(gram, moments)
    else:
        table = np.vstack([solve_symmetric(gram[:-1, :-1], moments[:-1]), _fixed_intercept(design)])
    return _from_table(design, table)


def _iterate(
    training: TrainingSet,
    config: FitConfig,
    start: Fit | None,
    unit_weights: Array | None,
    precise: bool,
) -> Fit:
    chunks, side_by_side = _plan_chunks(training, config)
    design = build_design(training, config, padded_width(len(chunks[0])), precise)
    design.blocks()  # built by all threads, before each takes solves of its own
    table = np.empty((len(design.centre) + 1, training.n_outputs))
    numbers = output_numbers(training)
    max_iter = (
        config.max_iter if design.dtype == np.float64 else min(config.max_iter, FLOAT32_STEPS)
    )
    # In float64 the Hessian stays exact.
    needs_restraint = start is None and config.loss.form.saturates and design.dtype != np.float64
    damping = COLD_START if needs_restraint else UNDAMPED

    def solve(chunk: range) -> tuple[Status, int, int, Any]:
        outputs = slice(chunk.start, chunk.stop)
        objective = design.objective(numbers[outputs])
        solution = minimize(
            objective,
            _first_point(design, objective, outputs, start, damping),
            config.tol,
            max_iter,
            damping,
        )
        table[:, outputs] = solution.point.weights[:, : len(chunk)]
        shift = None
        if unit_weights is not None:
            shift = left_out_shift(design, solution.point, unit_weights)[:, : len(chunk)]
        return solution.status, solution.n_steps, solution.n_products, shift

    results = training.blocks.workers.map(solve, chunks) if side_by_side else map(solve, chunks)
    statuses, steps, products, shifts = zip(*results, strict=True)
    result = replace(
        _from_table(design, table),
        status=max(statuses),
        n_steps=max(1, *steps),
        n_products=sum(products),
        left_out_shift=None if unit_weights is None else np.hstack(shifts),
    )
    steps_left = config.max_iter - result.n_steps
    if result.status == Status.CONVERGED or design.dtype == np.float64 or not steps_left:
        return result
    rest = _iterate(
        training, replace(config, max_iter=steps_left), result, unit_weights, precise=True
    )
    return replace(
        rest, n_steps=result.n_steps + rest.n_steps, n_products=result.n_products + rest.n_products
    )


def _plan_chunks(training: TrainingSet, config: FitConfig) -> tuple[list[range], bool]:
    """Group the outputs into solves, and say whether each thread should take whole solves.

    That beats sharing out rows when the weight tables are large beside the data.
    """
    n_outputs, columns, threads = training.n_outputs, training.columns, training.blocks.workers.idle
    if config.loss.form.multinomial:
        return [range(n_outputs)], False
    widest = PANEL_WIDTHS[0]
    side_by_side = isinstance(training.blocks, LocalBlocks) and (
        n_outputs >= widest * threads
        or (n_outputs >= 4 * threads and columns.n_stored < 100 * len(columns))
    )
    n_chunks = math.ceil(n_outputs / widest)
    if side_by_side:
        n_chunks = math.ceil(n_chunks / threads) * threads
    edges = [-(-n_outputs * i // n_chunks) for i in range(n_chunks + 1)]
    return list(map(range, edges, edges[1:])), side_by_side


def _first_point(
    design: Design, objective: Objective, outputs: slice, start: Fit | None, damping: Damping
) -> Point:
    training, space = design.training, objective.space
    table = space.zeros()
    used = slice(outputs.stop - outputs.start)
    table[-1, used] = _fixed_intercept(design)[outputs]
    if design.config.fit_intercept and training.class_weights is not None:
        shares = training.class_weights[output_numbers(training)] / training.class_weights.sum()
        table[-1, used] = design.config.loss.form.best_constant(shares.clip(1e-15, 1 - 1e-15))[
            outputs
        ]
    tables = [table]
    if start is not None:
        scale = np.broadcast_to(training.target_scale, training.n_outputs)[outputs]
        warm = table_like(table)
        warm[:] = table
        warm[:-1, used] = start.weights[:, outputs] / scale
        if design.config.fit_intercept:
            centred = (start.intercept - training.target_mean)[outputs] / scale
            warm[-1, used] = centred + design.centre @ warm[:-1, used]
        tables.insert(0, warm)
    for table in tables:
        if not space.coupled:
            table[:, used.stop :] = table[:, np.arange(used.stop, space.width) % used.stop]
        space.center(table)
        point = objective.at(table, damping)
        # Weights for another noise can overflow under this one, or be far worse than none.
        if (point.value < WORST_START * training.columns.total_weight).all():
            break
    return point


def output_numbers(training: TrainingSet) -> Array:
    """Two classes have one output, which scores the second."""
    binary = training.class_weights is not None and training.n_outputs == 1
    return np.arange(training.n_outputs) + binary


def _fixed_intercept(design: Design) -> Array:
    """The solver's intercept for a model that has none, given that targets are standardised."""
    training = design.training
    shift = 0 if design.config.fit_intercept else -training.target_mean / training.target_scale
    return np.zeros(training.n_outputs) + shift


def _from_table(design: Design, table: Array) -> Fit:
    training = design.training
    if training.class_weights is None:
        table *= training.target_scale
    intercept = table[-1] - design.centre @ table[:-1] + training.target_mean
    return Fit(table[:-1], intercept if design.config.fit_intercept else np.zeros_like(intercept))
