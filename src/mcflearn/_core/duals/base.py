"""What coordinate descent asks of an objective, and the intercept, which all treat alike."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from mcflearn._core.duals.rows import DualRows
from mcflearn._core.linalg.kernels import row_steps
from mcflearn._core.linalg.panels import padded_width
from mcflearn._core.losses import Loss, MomentLoss, Quadratic
from mcflearn._core.losses.exponential import Exponential
from mcflearn._core.losses.logistic import GaussianLogistic, JensenLogistic
from mcflearn._core.losses.multinomial import GaussianMultinomial
from mcflearn._core.losses.squared_hinge import SquaredHinge
from mcflearn._types import Array

# Each loss's code in the kernels.
KERNEL_LOSSES: dict[type[Loss], int] = {
    SquaredHinge: row_steps.SQUARED_HINGE,
    Quadratic: row_steps.QUADRATIC,
    GaussianLogistic: row_steps.LOGISTIC,
    GaussianMultinomial: row_steps.LOGISTIC,
    JensenLogistic: row_steps.LOGISTIC,
    Exponential: row_steps.EXPONENTIAL,
}
# The intercept's leverage starts at this share of a typical row's, plus so many times the inverse
# of the summed curvature. A share of 0.2 cost a quarter more passes on text. It grows by a factor
# while the intercept holds a part of the gap, and its gradient falls by less than a rate.
FIRST_INTERCEPT_SHARE, INTERCEPT_FREEDOM = 0.01, 20
INTERCEPT_GROWTH, LAGGING_PART, LAGGING_RATE = 4, 0.03, 1 / 3
# So many rows give the typical leverage before the first pass.
PROBED_ROWS = 64


@dataclass(frozen=True)
class Totals:
    """What a pass found. The last two are for each output, and the rest for each problem."""

    objective: Array
    gap: Array
    intercept_gap: Array  # its part of ``gap``
    penalty: Array  # w' diag(penalty) w
    norm: Array  # w'Dw
    curvature: Array  # the rows' summed second derivatives
    leverage: Array  # how far a typical row's score moves for each unit of its beta


class Dual(ABC):
    """Dual variables for each row, and the weights that they give, from zero.

    Each output is a problem of its own, unless the loss is multinomial.
    """

    constant_objective: Array  # of each problem, with the best intercept and no weights

    def __init__(self, rows: DualRows, loss: Loss, n_outputs: int, fit_intercept: bool) -> None:
        self.rows, self.loss, self._fit_intercept = rows, loss, fit_intercept
        self.n_rows, self.n_outputs = len(rows.position), n_outputs
        self.total_weight = float(rows.X.weights.sum(dtype=np.float64))
        self.row_gaps = np.zeros(self.n_rows, np.float32)  # as shares of the allowed gap
        self._width = padded_width(n_outputs)
        self._common = np.zeros((len(row_steps.COMMON), self._width), np.float32)
        self._intercept_share = np.full(n_outputs, FIRST_INTERCEPT_SHARE)
        self._last_imbalance = np.zeros(n_outputs)

    @abstractmethod
    def weights(self) -> Array:
        """Of shape (n_features, n_outputs), in float32."""

    @abstractmethod
    def diagonal(self) -> Array:
        """D, with a row for each feature and a column for each problem."""

    @abstractmethod
    def score_gradients(self, rows: Array) -> Array:
        """The derivatives of some rows' unweighted losses in their scores."""

    @abstractmethod
    def _run_kernel(self, run: row_steps.Pass, order: Array, totals: Array) -> None: ...

    def hessian_diagonal(self) -> Array:
        """The part of the Hessian's diagonal that the noise and the penalty give."""
        return self.diagonal()

    def intercept(self) -> Array:
        return self._common[row_steps.INTERCEPT, : self.n_outputs].astype(np.float64)

    def sweep(
        self, order: Array, solve: bool, pi_rate: float = 1.0, negligible: float = 0.0
    ) -> Totals:
        """Visit the given rows. The arguments are those of ``row_steps.Pass``."""
        code, on_moments = KERNEL_LOSSES[type(self.loss)], isinstance(self.loss, MomentLoss)
        run = row_steps.Pass(code, on_moments, solve, np.float32(pi_rate), np.float32(negligible))
        totals = np.zeros((len(row_steps.TOTALS), self._width))
        self._run_kernel(run, order, totals)
        n_problems = 1 if self.loss.multinomial else self.n_outputs
        loss, penalty, norm, gap = totals[: row_steps.CURVATURE, :n_problems]
        curvature, leverage = totals[row_steps.CURVATURE :, : self.n_outputs]
        curvature = np.maximum(curvature, row_steps.TINY * self.total_weight)
        leverage = leverage / curvature
        # The imbalance is the intercept's gradient. Its curvature, once the weights have adapted,
        # is at least the inverse of the bracket.
        own = self._imbalance() ** 2 / 2 * (leverage + 1 / curvature) * self._fit_intercept
        own = own.sum(keepdims=True) if self.loss.multinomial else own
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

    def _imbalance(self) -> Array:
        return self._common[row_steps.IMBALANCE, : self.n_outputs].astype(np.float64)
