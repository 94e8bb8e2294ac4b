"""Which solver fits a problem, in what precision, and how many outputs at a time.

Every such choice is made by ``choose_plan``. A new solver is a member of ``Solver``, a rule here
and a function in ``stages.py``.
"""

import math
from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import DTypeLike

from mcflearn._core.duals.base import KERNEL_LOSSES
from mcflearn._core.fitting.problem import Problem
from mcflearn._core.fitting.training import SMALL_VALUES
from mcflearn._core.linalg.panels import PANEL_WIDTHS
from mcflearn._core.linalg.rows import LocalBlocks
from mcflearn._core.losses import CumulantLoss
from mcflearn._core.objectives.compiled_noise import compiled_noise
from mcflearn._core.solvers.coordinate_descent import MAX_PASSES, PASSES_PER_STEP
from mcflearn._core.solvers.newton import FULL_PRECISION

# The widest quadratic problem whose Gram matrix is ever formed, 134 MB for each thread, and the
# widest that is sent over a cluster's network, 8 MB.
MAX_GRAM_COLUMNS, MAX_SENT_GRAM_COLUMNS = 4096, 1024
# Costs in multiply-adds of a matrix product, from timings on two cores: making a value dense, a
# whole iterative fit for each stored value, and that fit's fixed cost.
DENSE_VALUE_COST, ITERATIVE_VALUE_COST, ITERATIVE_FIXED_COST = 100, 800, 1e8
# The most that forming and factoring a whole Hessian may cost at each Newton step.
HESSIAN_MULTIPLICATIONS = 4e6
# Up to so many rows and features, a fit is finished to full precision. That costs a millisecond,
# and makes equivalent toy problems agree to the last digits.
TINY, FINISHING_STEPS = 100, 12
# A problem that float32 has not solved in so many steps is too ill-conditioned for it.
FLOAT32_STEPS = 30
# What coordinate descent may spend. With ten rows to a column, Newton's method needs few steps.
DESCENT_STEPS, TALL_DESCENT_STEPS, TALL = MAX_PASSES // PASSES_PER_STEP, 3, 10
# It may take a third of max_iter, if that leaves Newton's method enough to finish.
FEWEST_STEPS_TO_SHARE = 20
# What float32 can resolve: a gap, the range of weights and of the columns' moments, a penalty for
# each unit of weight, and a column's distance from its centre in standard deviations.
FLOAT32_TOL, FLOAT32_RANGE, FLOAT32_PENALTIES, FLOAT32_OFFSET = 1e-5, 1e6, (1e-8, 1e20), 31.7
# Below this tol, least squares needs so many digits that conjugate gradients get there first.
LOOSE_LEAST_SQUARES = 5e-3
# With fewer non-zeros to a column, sweeps over the weights cost more than those over the rows.
SHORT_COLUMN = 100
# See _safe_tolerance. Both come from trials against fits at full precision.
FEW_ROWS, HARMLESS_OUTLIER = 1000, 30


class Solver(Enum):
    DIRECT = "the normal equations"
    COORDINATE_DESCENT = "dual coordinate descent"
    NEWTON = "Newton's method with conjugate gradients"
    WHOLE_NEWTON = "Newton's method with the whole Hessian"


@dataclass(frozen=True)
class Stage:
    solver: Solver
    dtype: DTypeLike
    tol: float
    max_iter: int


@dataclass(frozen=True)
class Plan:
    stages: list[Stage]  # each starts where the last one ended, until one converges
    polish: Stage | None  # what follows convergence, if anything
    chunks: list[slice]  # the outputs of each solve
    side_by_side: bool  # whether threads take whole chunks, rather than share out the rows


def choose_plan(problem: Problem) -> Plan:
    config, columns = problem.config, problem.training.columns
    tol = _safe_tolerance(problem)
    if _suits_direct_solve(problem):
        everything = slice(0, problem.training.n_outputs)
        return Plan([Stage(Solver.DIRECT, np.float64, tol, 1)], None, [everything], False)

    newton = Solver.WHOLE_NEWTON if _suits_whole_hessian(problem) else Solver.NEWTON
    stages = [Stage(newton, np.float64, tol, config.max_iter)]
    if _suits_float32(problem):
        if tol >= FLOAT32_TOL and problem.largest_offset <= FLOAT32_OFFSET:
            stages.insert(0, Stage(newton, np.float32, tol, FLOAT32_STEPS))
        if _suits_coordinate_descent(problem):
            steps = TALL_DESCENT_STEPS if columns.n_rows > TALL * len(columns) else DESCENT_STEPS
            steps = min(steps, config.max_iter // 3)
            stages.insert(0, Stage(Solver.COORDINATE_DESCENT, np.float32, config.tol, steps))
    polish = None
    if max(columns.n_rows, len(columns)) <= TINY and tol > FULL_PRECISION:
        polish = Stage(newton, np.float64, FULL_PRECISION, FINISHING_STEPS)
    return Plan(stages, polish, *_chunks(problem, stages[0].solver))


def _safe_tolerance(problem: Problem) -> float:
    """The user's ``tol``, tightened where Newton's estimate of the gap is known to be too low.

    An outlier that is classified correctly has a small loss but a large curvature. That curvature
    shortens the steps in its column, and so the estimated gap, by up to the square of the outlier's
    size. One column matters less the more there are. With few rows, a single row can change the
    curvature a lot, and further steps are cheap.
    """
    config, columns = problem.config, problem.training.columns
    if config.loss.form.is_quadratic:
        return config.tol
    harmless = HARMLESS_OUTLIER * math.sqrt(max(1, columns.n_occupied / 10))
    tol = config.tol / (10 if columns.n_rows <= FEW_ROWS else 1)
    return tol * min(1, harmless / columns.outlier_ratio) ** 2


def _suits_direct_solve(problem: Problem) -> bool:
    """Least squares with one penalty for all outputs, if that is about as fast as iterating."""
    training, factor = problem.training, problem.config.penalty_factor
    n_rows, n_columns = training.columns.n_rows, len(training.columns)
    if not problem.config.loss.form.is_quadratic or callable(factor):
        return False
    if factor is not None and factor.ndim == 2:
        return False
    if n_columns > MAX_GRAM_COLUMNS or n_columns * training.n_outputs > MAX_GRAM_COLUMNS**2:
        return False
    # On a cluster each iteration is a round trip, and the direct solve needs one.
    if not isinstance(training.blocks, LocalBlocks) and n_columns <= MAX_SENT_GRAM_COLUMNS:
        return True
    direct: float = n_columns**2 * (n_rows + n_columns) + DENSE_VALUE_COST * n_rows * n_columns
    direct /= problem.config.n_fits  # which share the Gram matrix
    values = (training.columns.n_stored + n_columns) * (1 + training.n_outputs / 4)
    return direct <= ITERATIVE_VALUE_COST * values + ITERATIVE_FIXED_COST


def _suits_coordinate_descent(problem: Problem) -> bool:
    """Sparse rows in memory whose zeros stay zeros, so that a row's step touches little."""
    training, config = problem.training, problem.config
    loss, corruption = config.loss.form, config.noise.corruption
    if isinstance(loss, CumulantLoss) and (loss.multinomial or compiled_noise(corruption) is None):
        return False
    return (
        type(loss) in KERNEL_LOSSES
        and isinstance(training.blocks, LocalBlocks)
        and not training.columns.dense
        and corruption.at_zero is None
        and not corruption.covariances
        and (not loss.is_quadratic or config.tol >= LOOSE_LEAST_SQUARES)
        and config.max_iter >= FEWEST_STEPS_TO_SHARE
    )


def _suits_whole_hessian(problem: Problem) -> bool:
    """It pays on a small table, where a product is mostly Python's overhead."""
    columns, corruption = problem.training.columns, problem.config.noise.corruption
    has_dense_variances = not corruption.is_additive and not corruption.covariances
    return (
        problem.training.n_outputs == 1
        and columns.dense
        and (columns.n_rows + len(columns)) * len(columns) ** 2 <= HESSIAN_MULTIPLICATIONS
        and (corruption.is_clean or has_dense_variances)
        and not problem.config.loss.form.is_quadratic
    )


def _suits_float32(problem: Problem) -> bool:
    """Single precision halves the bytes to move, and is enough for well-scaled problems."""
    config, columns = problem.config, problem.training.columns
    mean_weight = columns.total_weight / columns.n_rows
    factor = config.penalty_factor
    factor = np.ones(1) if factor is None or callable(factor) else factor
    return bool(
        columns.n_stored > SMALL_VALUES
        and config.tol >= FLOAT32_TOL
        and 1 / FLOAT32_RANGE <= mean_weight <= FLOAT32_RANGE
        and config.alpha * factor.min() / mean_weight >= FLOAT32_PENALTIES[0]
        and config.alpha * factor.max() <= FLOAT32_PENALTIES[1]
        and max(problem.spread.max(), columns.mean.max(), -columns.mean.min()) <= FLOAT32_RANGE
    )


def _chunks(problem: Problem, solver: Solver) -> tuple[list[slice], bool]:
    """Group the outputs into solves, and say whether each thread should take whole solves.

    Coordinate descent cannot share out rows. Newton's method can, but whole solves are better
    where the weights are large beside the data.
    """
    training, loss = problem.training, problem.config.loss.form
    n_outputs, columns, threads = training.n_outputs, training.columns, training.blocks.workers.idle
    is_local = isinstance(training.blocks, LocalBlocks)
    if loss.multinomial:
        return [slice(0, n_outputs)], False
    # A loss on cumulants keeps numbers for each non-zero in coordinate descent, and groups the
    # rows by label in Newton's method, so there it takes outputs one by one.
    if isinstance(loss, CumulantLoss) and (
        solver is Solver.COORDINATE_DESCENT or training.kind == "tags"
    ):
        return [slice(k, k + 1) for k in range(n_outputs)], n_outputs > 1 and is_local
    widest = PANEL_WIDTHS[0]
    narrowest = PANEL_WIDTHS[-1]
    side_by_side = is_local and (
        n_outputs >= widest * threads
        or (n_outputs >= narrowest * threads and columns.n_stored < SHORT_COLUMN * len(columns))
        or (n_outputs > narrowest and solver is Solver.COORDINATE_DESCENT)
    )
    n_chunks = math.ceil(n_outputs / widest)
    if side_by_side:
        # A chunk that does not fill the narrowest panel takes as long as one that does.
        n_chunks = max(
            n_chunks, min(math.ceil(n_chunks / threads) * threads, -(-n_outputs // narrowest))
        )
    edges = [-(-n_outputs * i // n_chunks) for i in range(n_chunks + 1)]
    return list(map(slice, edges, edges[1:])), side_by_side
