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
from mcflearn._core.linalg.tables import new_table, padded_width
from mcflearn._core.losses import CumulantLoss, Loss, MomentLoss, Quadratic
from mcflearn._core.losses.exponential import Exponential
from mcflearn._core.losses.logistic import GaussianLogistic, JensenLogistic
from mcflearn._core.losses.squared_hinge import SquaredHinge
from mcflearn._types import Array, Matrix
from mcflearn.noise import NOISES
from mcflearn.noise._corruption import Corruption

# Each loss's code in the kernels, and the pi that every row starts with: about its final mean.
KERNEL_LOSSES: dict[type[Loss], tuple[int, float]] = {
    SquaredHinge: (row_steps.SQUARED_HINGE, 0.5),
    Quadratic: (row_steps.QUADRATIC, 1.0),
    GaussianLogistic: (row_steps.LOGISTIC, 0.125),
    JensenLogistic: (row_steps.LOGISTIC, 0.0),
    Exponential: (row_steps.EXPONENTIAL, 0.0),
}
# The noises whose K is compiled, and whether each scales up what it keeps.
FAMILIES = {
    "blankout": (sweeps.DROPPED_WHOLE, True),
    "deletion": (sweeps.DROPPED_WHOLE, False),
    "thinning": (sweeps.DROPPED_BY_UNIT, True),
    "subsampling": (sweeps.DROPPED_BY_UNIT, False),
    "poisson": (sweeps.REDRAWN, False),
}
# The intercept's leverage, as a share of a typical row's. More of it slows every row's step, and
# less slows the intercept.
INTERCEPT_LEVERAGE = 0.2
# And beside the inverse of the summed curvature, which rules where the penalty is strong.
INTERCEPT_FREEDOM = 10
# So many rows give the typical leverage before the first pass.
PROBED_ROWS = 64
CURVATURE_FLOOR = 0.1


@dataclass(frozen=True)
class DualRows:
    """All training rows as one float32 CSR matrix, which must have at least ``RUN`` non-zeros.

    A non-zero's variance is ``b * (linear + square * b)``, for b its entry in ``bases``. That
    covers the built-in noises without a second array of values.
    """

    X: SparseRows
    target: Matrix
    weight: Array
    position: Array
    bases: Array
    linear: float = 0.0
    square: float = 0.0

    @classmethod
    def joined(cls, blocks: Sequence[Rows]) -> Self:
        """Without noise."""
        X = SparseRows.stacked([block.X.as_sparse() for block in blocks], np.float32)
        targets = [block.target for block in blocks]
        target = (
            sparse.vstack(targets, "csc")
            if sparse.issparse(targets[0])
            else np.concatenate(targets)
        )
        weight = np.concatenate([block.weight for block in blocks])
        return cls(
            X, target, weight, np.concatenate([block.position for block in blocks]), X.values
        )

    def under(self, corruption: Corruption) -> Self:
        """With the means and variances of a noise that leaves zeros alone."""
        X = self.X.mapped(corruption.mean, np.float32) if corruption.is_biased else self.X
        if corruption.is_clean:
            return self
        if corruption.uniform_level is None or not corruption.has_quadratic_variance:
            variances = self.X.mapped(corruption.variance, np.float32).values
            return replace(self, X=X, bases=variances, linear=1.0)
        at_one, at_two = corruption.variance(np.array([1.0, 2.0]), np.zeros(2, int))
        return replace(self, X=X, linear=2 * at_one - at_two / 2, square=at_two / 2 - at_one)


@dataclass(frozen=True)
class Totals:
    """What a pass found, for each output."""

    objective: Array
    gap: Array
    curvature: Array  # the rows' summed second derivatives
    leverage: Array  # how far a typical row's score moves for each unit of its beta
    norm: Array  # sum_d D_d w_d^2


class Dual(ABC):
    """Up to 16 independent problems on the same rows.

    ``targets`` has shape (n_rows, n_outputs), and holds +1 and -1, or any numbers under the
    quadratic loss. ``weights`` (n_rows, .) and ``penalty`` (n_features, .) have one column, or one
    for each output. Penalties must be positive.
    """

    def __init__(
        self, rows: DualRows, loss: Loss, targets: Array, weights: Array, fit_intercept: bool
    ) -> None:
        self.rows, self.loss, self._fit_intercept = rows, loss, fit_intercept
        self.n_rows, self.n_outputs = targets.shape
        self._code, self._first_pi = KERNEL_LOSSES[type(loss)]
        self._width = width = padded_width(self.n_outputs)
        self.total_weight = np.ones(self.n_rows) @ weights
        constant, self.constant_objective = self._best_constant(targets, weights)

        self._table = new_table(rows.X.n_columns, 2 * width, np.float32)
        self._flat_state = new_table(self.n_rows, len(sweeps.STATE) * width, np.float32)
        self._state = self._flat_state.reshape(self.n_rows, -1, width)
        self._state[:, sweeps.TARGET, : self.n_outputs] = targets
        self._state[:, sweeps.WEIGHT, : self.n_outputs] = weights
        self._common = np.zeros((len(sweeps.COMMON), width), np.float32)
        self._common[sweeps.INTERCEPT, : self.n_outputs] = constant
        self._common[sweeps.NEGLIGIBLE, : self.n_outputs] = -1
        self._row_gaps = np.zeros(self.n_rows, np.float32)

    @abstractmethod
    def _run_kernel(self, order: Array, solve: bool, totals: Array) -> None: ...

    def sweep(self, order: Array, solve: bool) -> Totals:
        """Visit the given rows. Unless it is to ``solve``, this only measures."""
        sums = np.zeros((len(sweeps.TOTALS), self._width))
        self._run_kernel(order, solve, sums)
        objective, gap, curvature, leverage, norm = sums[:, : self.n_outputs]
        curvature = np.maximum(curvature, row_steps.TINY * self.total_weight + row_steps.TINY**2)
        leverage = leverage / curvature
        if self._fit_intercept:
            # The imbalance is the intercept's gradient. Its curvature, once the weights have
            # adapted, is at least the inverse of the bracket.
            imbalance = self._common[sweeps.IMBALANCE, : self.n_outputs].astype(np.float64)
            gap = gap + imbalance**2 / 2 * (leverage + 1 / curvature)
        self.last_totals = Totals(objective, gap, curvature, leverage, norm)
        return self.last_totals

    def prepare_pass(self, last: Totals, negligible: Array | float) -> None:
        """Move the intercept's centre, and set the gap below which a row is left alone."""
        common = self._common[:, : self.n_outputs]
        common[sweeps.NEGLIGIBLE] = negligible
        if self._fit_intercept:
            step = INTERCEPT_LEVERAGE * last.leverage + INTERCEPT_FREEDOM / last.curvature
            common[sweeps.INTERCEPT_STEP] = step
            common[sweeps.INTERCEPT] += step * common[sweeps.IMBALANCE]

    def weights(self) -> Array:
        """Of shape (n_features, n_outputs), in float32."""
        return self._table[:, : self.n_outputs] / self.diagonal()

    def intercept(self) -> Array:
        return self._common[sweeps.INTERCEPT, : self.n_outputs].astype(np.float64)

    def diagonal(self) -> Array:
        """D: the part of the Hessian's diagonal that the noise and the penalty give."""
        return self._table[:, self._width : self._width + self.n_outputs]

    def score_gradients(self, rows: Array) -> Array:
        """The derivatives of some rows' unweighted losses in their scores, for classes."""
        state = self._state[rows, :, : self.n_outputs]
        return -state[:, sweeps.TARGET] * state[:, sweeps.BETA] / state[:, sweeps.WEIGHT]

    def _start(self, diagonal: Array) -> None:
        self._table[:, self._width + self.n_outputs :] = 1
        self.diagonal()[:] = diagonal
        probed = np.arange(0, self.n_rows, self.n_rows // PROBED_ROWS + 1, dtype=np.uint32)
        probe = self.sweep(probed, solve=False)
        # The probe may have met only rows that have no weight in some output.
        curvature = np.maximum(probe.curvature * self.n_rows / len(probed), self.constant_objective)
        self.prepare_pass(replace(probe, curvature=curvature), -1)

    def _best_constant(self, targets: Array, weights: Array) -> tuple[Array, Array]:
        """The best intercept while all weights are zero, and the objective there."""
        loss, ones = self.loss, np.ones(self.n_rows)
        mean = ones @ (targets * weights) / self.total_weight
        if loss.is_quadratic:
            constant = mean * self._fit_intercept
            return constant, ones @ (weights * (targets - constant) ** 2) / 2
        shares, signs = np.array([1 + mean, 1 - mean]) / 2, np.array([[1.0], [-1.0]])
        constant = loss.best_constant(shares[0]) * self._fit_intercept
        if isinstance(loss, MomentLoss):
            losses = loss.terms(constant[None], None, signs).value
        else:
            assert isinstance(loss, CumulantLoss)
            losses = loss.terms(-signs * constant).value
        return constant, self.total_weight * (shares * losses).sum(axis=0)


class MomentDual(Dual):
    """For a loss on the corrupted score's mean and variance.

    ``variances`` holds each column's variances, summed with ``rows.weight``. ``variance_scale``
    multiplies the noise's variance, for all outputs or for each.
    """

    def __init__(
        self,
        rows: DualRows,
        loss: Loss,
        targets: Array,
        weights: Array,
        penalty: Array,
        fit_intercept: bool,
        variances: Array,
        variance_scale: Array | float = 1.0,
    ) -> None:
        super().__init__(rows, loss, targets, weights, fit_intercept)
        self._common[sweeps.VARIANCE_SCALE, : self.n_outputs] = variance_scale
        self._state[:, sweeps.PI, : self.n_outputs] = self._first_pi * rows.weight[:, None]
        noise = (self._first_pi * variances).astype(np.float32)[:, None]
        self._start(penalty + noise * np.float32(variance_scale))

    def _run_kernel(self, order: Array, solve: bool, totals: Array) -> None:
        rows, X = self.rows, self.rows.X
        margin = np.float32(self._code == row_steps.SQUARED_HINGE)
        matrix = (
            X.indptr,
            X.indices,
            X.values,
            rows.bases,
            np.float32(rows.linear),
            np.float32(rows.square),
        )
        arguments = (
            *matrix,
            self._code,
            margin,
            order,
            solve,
            self._table,
            self._flat_state,
            self._common,
            totals,
            self._row_gaps,
        )
        if self._width == 1:
            sweeps.sweep_output(*arguments)
        else:
            sweeps.sweep_outputs(*arguments, (0,) * self._width)


class CumulantDual(Dual):
    """For a loss on cumulants and one output, under a noise that has a ``cumulant_family``."""

    def __init__(
        self,
        rows: DualRows,
        loss: Loss,
        targets: Array,
        weights: Array,
        penalty: Array,
        fit_intercept: bool,
        corruption: Corruption,
    ) -> None:
        super().__init__(rows, loss, targets, weights, fit_intercept)
        self._family = cumulant_family(corruption)
        self._shares = np.zeros((2, len(rows.X.values)), np.float32)
        self._parabolas = np.empty((2, np.diff(rows.X.indptr).max() + RUN), np.float32)
        self._start(penalty)

    def _run_kernel(self, order: Array, solve: bool, totals: Array) -> None:
        X = self.rows.X
        sweeps.sweep_cumulants(
            X.indptr,
            X.indices,
            X.values,
            *self._family,
            np.float32(CURVATURE_FLOOR),
            self._shares,
            self._parabolas,
            self._code,
            order,
            solve,
            self._table,
            self._flat_state,
            self._common,
            totals,
            self._row_gaps,
        )


def cumulant_family(corruption: Corruption) -> tuple[int, np.float32, np.float32] | None:
    """The kernel's code for the noise's K, its level and its step size; None if it has none."""
    level = corruption.uniform_level
    if corruption.is_clean:
        return sweeps.DROPPED_WHOLE, np.float32(0), np.float32(1)
    for name, (family, rescales) in FAMILIES.items():
        if level is not None and type(corruption.noises[0]) is NOISES.get(name):
            size = level if family == sweeps.REDRAWN else 1 / (1 - level) if rescales else 1
            return family, np.float32(level), np.float32(size)
    return None
