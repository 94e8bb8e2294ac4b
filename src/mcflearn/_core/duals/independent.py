"""Duals whose outputs are separate problems: two classes, one-vs-rest, tags and numbers."""

import numpy as np

from mcflearn._core.duals.base import Dual
from mcflearn._core.duals.rows import DualRows
from mcflearn._core.linalg.kernels import row_steps, sweeps
from mcflearn._core.linalg.kernels.runs import RUN
from mcflearn._core.linalg.panels import aligned_array, read_only
from mcflearn._core.losses import CumulantLoss, Loss, MomentLoss
from mcflearn._core.objectives.compiled_noise import compiled_noise
from mcflearn._types import Array
from mcflearn.noise._corruption import Corruption


class IndependentDual(Dual):
    """Up to 16 problems on the same rows.

    ``targets`` has shape (n_rows, n_outputs), and holds +1 and -1, or any numbers under the
    quadratic loss. ``penalty`` has a row for each feature, and one column or one for each output.
    """

    def __init__(
        self, rows: DualRows, loss: Loss, targets: Array, fit_intercept: bool, penalty: Array
    ) -> None:
        super().__init__(rows, loss, targets.shape[1], fit_intercept)
        self._sums = aligned_array(rows.n_columns, 2 * self._width, np.float32, zeroed=False)
        sweeps.fill_sums(read_only(np.ascontiguousarray(penalty, np.float32)), self._sums)
        self._state = aligned_array(self.n_rows * row_steps.N_STATES, self._width, np.float32)
        self._of_rows(row_steps.TARGET)[:] = targets
        constant, self.constant_objective = self._best_constant(targets)
        self._common[row_steps.INTERCEPT, : self.n_outputs] = constant

    def weights(self) -> Array:
        return self._sums[:, : self.n_outputs] / self.diagonal()

    def diagonal(self) -> Array:
        return self._sums[:, self._width : self._width + self.n_outputs]

    def score_gradients(self, rows: Array) -> Array:
        target, beta = self._of_rows(row_steps.TARGET)[rows], self._of_rows(row_steps.BETA)[rows]
        sign = 1 if self.loss.is_quadratic else target
        return -sign * beta / self.rows.X.weights[rows, None]

    def _of_rows(self, which: int) -> Array:
        return self._state[which :: row_steps.N_STATES, : self.n_outputs]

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


class MomentDual(IndependentDual):
    """For a loss on the corrupted score's mean and variance."""

    def _run_kernel(self, run: row_steps.Pass, order: Array, totals: Array) -> None:
        X, sums, state, common = self.rows.X, self._sums, self._state, self._common
        if self._width == 1:
            sweeps.sweep_output(X, run, order, sums, state, common, totals, self.row_gaps)
        else:
            lanes = (0,) * self._width
            sweeps.sweep_outputs(X, run, order, sums, state, common, totals, self.row_gaps, lanes)


class CumulantDual(IndependentDual):
    """For a loss on cumulants and one output, under a noise whose K is compiled."""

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
        self._noise = compiled_noise(corruption, secants=True)
        self._shares = np.zeros((2, len(rows.X.values)), np.float32)
        self._scratch = aligned_array(
            2, (np.diff(rows.X.indptr).max() // RUN + 1) * RUN, np.float32
        )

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
