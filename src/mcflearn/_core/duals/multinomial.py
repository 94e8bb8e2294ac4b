"""The dual of the multinomial loss's Gaussian form."""

import numpy as np

from mcflearn._core.duals.base import Dual
from mcflearn._core.duals.rows import DualRows
from mcflearn._core.linalg.kernels import multinomial_sweep, row_steps
from mcflearn._core.linalg.panels import aligned_array, lanes_of
from mcflearn._core.losses import Loss
from mcflearn._types import Array

# The intercept of the lanes that pad the classes, which leaves them no probability.
IMPOSSIBLE = -1e4


class MultinomialDual(Dual):
    """``class_weights`` are the classes' total weights, and ``penalty`` has one column."""

    def __init__(
        self, rows: DualRows, loss: Loss, class_weights: Array, fit_intercept: bool, penalty: Array
    ) -> None:
        super().__init__(rows, loss, len(class_weights), fit_intercept)
        self._labels = rows.target.astype(np.int64)
        self._z = aligned_array(rows.n_columns, self._width, np.float32)
        self._diagonal = penalty[:, 0].astype(np.float32)
        # A row adds nothing to z while it is sure of its own class.
        self._probabilities = aligned_array(self.n_rows, self._width, np.float32)
        self._probabilities[np.arange(self.n_rows), self._labels] = 1
        self._pis = np.zeros(self.n_rows, np.float32)
        self._work = aligned_array(multinomial_sweep.N_WORK_ROWS, self._width, np.float32)
        self._scratch = np.empty((2, np.diff(rows.X.indptr).max()), np.float32)

        constant = loss.best_constant(class_weights / self.total_weight) * fit_intercept
        self.constant_objective = class_weights[None] @ (np.log(np.exp(constant).sum()) - constant)
        self._common[row_steps.INTERCEPT] = IMPOSSIBLE
        self._common[row_steps.INTERCEPT, : self.n_outputs] = constant

    def weights(self) -> Array:
        return self._z[:, : self.n_outputs] / self.diagonal()

    def intercept(self) -> Array:
        intercept = super().intercept()
        return intercept - intercept.mean()

    def diagonal(self) -> Array:
        return self._diagonal[:, None]

    def score_gradients(self, rows: Array) -> Array:
        is_own = self._labels[rows, None] == np.arange(self.n_outputs)
        return self._probabilities[rows, : self.n_outputs] - is_own

    def _run_kernel(self, run: row_steps.Pass, order: Array, totals: Array) -> None:
        multinomial_sweep.sweep_classes(
            self.rows.X,
            run,
            order,
            self._labels,
            np.float32(2 / (self.n_outputs - 1)),
            self._z,
            self._diagonal,
            self._probabilities,
            self._pis,
            self._common,
            totals,
            self.row_gaps,
            self._work,
            self._scratch,
            lanes_of(self._z),
        )
