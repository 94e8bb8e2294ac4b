"""Objectives in the form that dual coordinate descent works on: sparse rows, in float32.

Setting the gradient to zero gives, for a loss ``l(a, v)`` of a row's shortfall and variance,

    w_d = z_d / D_d,    z_d = sum_n beta_n y_n x_nd,    D_d = penalty_d + sum_n pi_n Var[x_nd]

with ``beta = dl/da`` and ``pi = 2 dl/dv``. A dual holds each row's beta and pi, and keeps z and D
equal to those sums. Under a loss on cumulants, a row adds the parabola that touched its K's at its
last visit instead.

The intercept is a feature that every row has. It is penalised for leaving a centre, and the centre
follows it after each pass, so that no penalty is left at the end (the proximal point method).
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from mcflearn._core.linalg.kernels import row_steps, sweeps
from mcflearn._core.linalg.kernels.runs import RUN
from mcflearn._core.linalg.matrices import SparseRows
from mcflearn._core.linalg.rows import Rows
from mcflearn._core.linalg.tables import new_table, padded_width, read_only
from mcflearn._core.losses import CumulantLoss, Loss, MomentLoss, Quadratic
from mcflearn._core.losses.exponential import Exponential
from mcflearn._core.losses.logistic import GaussianLogistic, JensenLogistic
from mcflearn._core.losses.squared_hinge import SquaredHinge
from mcflearn._types import Array, Matrix
from mcflearn.noise import NOISES
from mcflearn.noise._corruption import Corruption

# Each loss's code in the kernels.
KERNEL_LOSSES: dict[type[Loss], int] = {
    SquaredHinge: row_steps.SQUARED_HINGE,
    Quadratic: row_steps.QUADRATIC,
    GaussianLogistic: row_steps.LOGISTIC,
    JensenLogistic: row_steps.LOGISTIC,
    Exponential: row_steps.EXPONENTIAL,
}
# The noises whose K is compiled, and whether each scales up what it keeps.
FAMILIES = {
    "blankout": (sweeps.DROPPED_WHOLE, True),
    "deletion": (sweeps.DROPPED_WHOLE, False),
    "thinning": (sweeps.DROPPED_BY_UNIT, True),
    "subsampling": (sweeps.DROPPED_BY_UNIT, False),
    "poisson": (sweeps.REDRAWN, False),
}
# The intercept's leverage starts at this share of a typical row's, plus so many times the inverse
# of the summed curvature. A share of 0.2 cost a quarter more passes on text. It grows by a factor
# while the intercept holds a part of the gap, and its gradient falls by less than a rate.
FIRST_INTERCEPT_SHARE, INTERCEPT_FREEDOM = 0.01, 20
INTERCEPT_GROWTH, LAGGING_PART, LAGGING_RATE = 4, 0.03, 1 / 3
# So many rows give the typical leverage before the first pass.
PROBED_ROWS = 64


@dataclass(frozen=True)
class DualRows:
    """All training rows as one float32 matrix."""

    X: sweeps.KernelRows
    n_columns: int
    target: Matrix
    position: Array

    @classmethod
    def joined(cls, blocks: Sequence[Rows]) -> Self:
        """Without noise."""
        X = SparseRows.stacked([block.X.as_sparse() for block in blocks], np.float32)
        targets = [block.target for block in blocks]
        is_tags = sparse.issparse(targets[0])
        weights = np.concatenate([block.weight for block in blocks], dtype=np.float32)
        no_noise = X.values, np.float32(0), np.float32(0)
        return cls(
            sweeps.KernelRows(X.indptr, X.indices, X.values, weights, *no_noise),
            X.n_columns,
            sparse.vstack(targets, "csc") if is_tags else np.concatenate(targets),
            np.concatenate([block.position for block in blocks]),
        )

    def under(self, corruption: Corruption, with_variances: bool) -> Self:
        """With the means, and perhaps the variances, of a noise that leaves zeros alone."""
        X = self.X
        clean = SparseRows.of(X.indptr, X.indices, X.values, self.n_columns)
        if corruption.is_biased:
            X = X._replace(values=clean.mapped(corruption.mean, np.float32).values)
        if not with_variances or corruption.is_clean:
            return replace(self, X=X)
        if corruption.uniform_level is not None and corruption.has_quadratic_variance:
            at_one, at_two = corruption.variance(np.array([1.0, 2.0]), np.zeros(2, int))
            linear, square = 2 * at_one - at_two / 2, at_two / 2 - at_one
            X = X._replace(linear=np.float32(linear), square=np.float32(square))
        else:
            variances = clean.mapped(corruption.variance, np.float32).values
            X = X._replace(bases=variances, linear=np.float32(1))
        return replace(self, X=X)


@dataclass(frozen=True)
class Totals:
    """What a pass found, for each output."""

    objective: Array
    gap: Array
    intercept_gap: Array  # its part of ``gap``
    penalty: Array  # w' diag(penalty) w
    norm: Array  # w'Dw
    curvature: Array  # the rows' summed second derivatives
    leverage: Array  # how far a typical row's score moves for each unit of its beta


class Dual(ABC):
    """Up to 16 independent problems on the same rows.

    ``targets`` has shape (n_rows, n_outputs), and holds +1 and -1, or any numbers under the
    quadratic loss. ``penalty`` has a row for each feature, and one column or one for each output.
    """

    def __init__(
        self, rows: DualRows, loss: Loss, targets: Array, fit_intercept: bool, penalty: Array
    ) -> None:
        self.rows, self.loss, self._fit_intercept = rows, loss, fit_intercept
        self.n_rows, self.n_outputs = targets.shape
        self.total_weight = float(rows.X.weights.sum(dtype=np.float64))
        self.row_gaps = np.zeros(self.n_rows, np.float32)
        self._width = width = padded_width(self.n_outputs)
        self._sums = new_table(rows.n_columns, 2 * width, np.float32, zeroed=False)
        self._state = new_table(self.n_rows * row_steps.N_STATES, width, np.float32)
        self._common = np.zeros((len(row_steps.COMMON), width), np.float32)
        self._of_rows(row_steps.TARGET)[:] = targets
        constant, self.constant_objective = self._best_constant(targets)
        self._common[row_steps.INTERCEPT, : self.n_outputs] = constant
        self._intercept_share = np.full(self.n_outputs, FIRST_INTERCEPT_SHARE)
        self._last_imbalance = np.zeros(self.n_outputs)
        sweeps.fill_sums(read_only(np.ascontiguousarray(penalty, np.float32)), self._sums)

    @abstractmethod
    def _run_kernel(self, run: row_steps.Pass, order: Array, totals: Array) -> None: ...

    def sweep(
        self, order: Array, solve: bool, pi_rate: float = 1.0, negligible: float = 0.0
    ) -> Totals:
        """Visit the given rows. The arguments are those of ``row_steps.Pass``."""
        code, on_moments = KERNEL_LOSSES[type(self.loss)], isinstance(self.loss, MomentLoss)
        run = row_steps.Pass(code, on_moments, solve, np.float32(pi_rate), np.float32(negligible))
        totals = np.zeros((len(row_steps.TOTALS), self._width))
        self._run_kernel(run, order, totals)
        loss, penalty, norm, gap, curvature, leverage = totals[:, : self.n_outputs]
        curvature = np.maximum(curvature, row_steps.TINY * self.total_weight)
        leverage = leverage / curvature
        # The imbalance is the intercept's gradient. Its curvature, once the weights have adapted,
        # is at least the inverse of the bracket.
        own = self._imbalance() ** 2 / 2 * (leverage + 1 / curvature) * self._fit_intercept
        self.totals = Totals(loss + penalty / 2, gap + own, own, penalty, norm, curvature, leverage)
        return self.totals

    def prepare_first_pass(self) -> None:
        probed = np.arange(0, self.n_rows, self.n_rows // PROBED_ROWS + 1, dtype=np.uint32)
        probe = self.sweep(probed, solve=False)
        probe = replace(probe, curvature=probe.curvature * self.n_rows / len(probed))
        self.prepare_pass(probe, self.constant_objective + row_steps.TINY * self.total_weight)

    def prepare_pass(self, last: Totals, allowed: Array) -> None:
        """Move the intercept's centre, and set the gap that ``row_gaps`` are shares of."""
        common = self._common[:, : self.n_outputs]
        common[row_steps.GAP_SCALE] = 1 / allowed
        if not self._fit_intercept:
            return
        imbalance, before = self._imbalance(), self._last_imbalance
        lags = (imbalance * before > LAGGING_RATE * before**2) & (
            self.totals.intercept_gap > LAGGING_PART * self.totals.gap
        )
        self._intercept_share = np.minimum(self._intercept_share * INTERCEPT_GROWTH**lags, 1)
        step = self._intercept_share * last.leverage + INTERCEPT_FREEDOM / last.curvature
        common[row_steps.INTERCEPT_STEP] = step
        common[row_steps.INTERCEPT] += step * imbalance
        self._last_imbalance = imbalance

    def weights(self) -> Array:
        """Of shape (n_features, n_outputs), in float32."""
        return self._sums[:, : self.n_outputs] / self.diagonal()

    def intercept(self) -> Array:
        return self._common[row_steps.INTERCEPT, : self.n_outputs].astype(np.float64)

    def diagonal(self) -> Array:
        """D, of shape (n_features, n_outputs)."""
        return self._sums[:, self._width : self._width + self.n_outputs]

    def hessian_diagonal(self) -> Array:
        """The part of the Hessian's diagonal that the noise and the penalty give."""
        return self.diagonal()

    def score_gradients(self, rows: Array) -> Array:
        """The derivatives of some rows' unweighted losses in their scores, for classes."""
        target, beta = self._of_rows(row_steps.TARGET)[rows], self._of_rows(row_steps.BETA)[rows]
        sign = 1 if self.loss.is_quadratic else target
        return -sign * beta / self.rows.X.weights[rows, None]

    def _of_rows(self, which: int) -> Array:
        return self._state[which :: row_steps.N_STATES, : self.n_outputs]

    def _imbalance(self) -> Array:
        return self._common[row_steps.IMBALANCE, : self.n_outputs].astype(np.float64)

    def _best_constant(self, targets: Array) -> tuple[Array, Array]:
        """The best intercept while all weights are zero, and the objective there."""
        loss, weights = self.loss, self.rows.X.weights.astype(np.float64)
        mean = weights @ targets / self.total_weight
        if loss.is_quadratic:
            constant = mean * self._fit_intercept
            return constant, weights @ (targets - constant) ** 2 / 2
        shares, signs = np.array([1 + mean, 1 - mean]).clip(0) / 2, np.array([[1.0], [-1.0]])
        constant = loss.best_constant(shares[0]) * self._fit_intercept
        if isinstance(loss, MomentLoss):
            losses = loss.terms(constant[None], None, signs).value
        else:
            assert isinstance(loss, CumulantLoss)
            losses = loss.terms(-signs * constant).value
        return constant, self.total_weight * (shares * losses).sum(axis=0)


class MomentDual(Dual):
    """For a loss on the corrupted score's mean and variance."""

    def _run_kernel(self, run: row_steps.Pass, order: Array, totals: Array) -> None:
        X, sums, state, common = self.rows.X, self._sums, self._state, self._common
        if self._width == 1:
            sweeps.sweep_output(X, run, order, sums, state, common, totals, self.row_gaps)
        else:
            lanes = (0,) * self._width
            sweeps.sweep_outputs(X, run, order, sums, state, common, totals, self.row_gaps, lanes)


class CumulantDual(Dual):
    """For a loss on cumulants and one output, under a noise that has a ``cumulant_family``."""

    def __init__(
        self,
        rows: DualRows,
        loss: Loss,
        targets: Array,
        fit_intercept: bool,
        penalty: Array,
        corruption: Corruption,
    ) -> None:
        super().__init__(rows, loss, targets, fit_intercept, penalty)
        self._noise = cumulant_family(corruption)
        self._shares = np.zeros((2, len(rows.X.values)), np.float32)
        self._scratch = new_table(2, (np.diff(rows.X.indptr).max() // RUN + 1) * RUN, np.float32)

    def hessian_diagonal(self) -> Array:
        """D holds secants, so this takes one more pass, which disturbs the weights a little."""
        assert self._noise is not None
        self._noise, totals = self._noise._replace(secant_weight=np.float32(0)), self.totals
        self.sweep(np.arange(self.n_rows, dtype=np.uint32), solve=True)
        self.totals = totals
        return self.diagonal()

    def _run_kernel(self, run: row_steps.Pass, order: Array, totals: Array) -> None:
        sweeps.sweep_cumulants(
            self.rows.X,
            run,
            order,
            self._sums,
            self._state,
            self._common,
            totals,
            self.row_gaps,
            self._noise,
            self._shares,
            self._scratch,
        )


def cumulant_family(corruption: Corruption) -> sweeps.Cumulants | None:
    """The noise's K as the kernel knows it; None if it does not."""
    level = corruption.uniform_level
    if corruption.is_clean:
        return sweeps.Cumulants(sweeps.DROPPED_WHOLE, np.float32(0), np.float32(1))
    for name, (family, rescales) in FAMILIES.items():
        if level is not None and type(corruption.noises[0]) is NOISES.get(name):
            size = level if family == sweeps.REDRAWN else 1 / (1 - level) if rescales else 1
            return sweeps.Cumulants(family, np.float32(level), np.float32(size))
    return None
