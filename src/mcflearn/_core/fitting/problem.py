"""A configuration laid over its training data: the vectors and objectives that solvers work on."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from mcflearn._core.duals.base import Dual
from mcflearn._core.duals.independent import CumulantDual, MomentDual
from mcflearn._core.duals.multinomial import MultinomialDual
from mcflearn._core.duals.rows import DualRows
from mcflearn._core.fitting.config import FitConfig
from mcflearn._core.fitting.training import LARGEST_OFFSET, SMALLEST_SQUARE, TrainingSet
from mcflearn._core.linalg.panels import padded_width
from mcflearn._core.linalg.rows import Blocks, LocalBlocks, Rows
from mcflearn._core.linalg.space import WeightSpace
from mcflearn._core.losses import CumulantLoss, MomentLoss
from mcflearn._core.objectives import moments
from mcflearn._core.objectives.base import Objective, ObjectiveSpec, Outputs
from mcflearn._core.objectives.cumulants import CumulantObjective
from mcflearn._core.objectives.label_tables import label_tables
from mcflearn._io.files.errors import InputError
from mcflearn._types import Array

# Below this, the variance's second derivatives do not save a step, and double the cost of each.
MILD_ODDS = 0.15
# The noise's odds are averaged over about so many columns, each capped so that none dominates.
ODDS_COLUMNS, LARGEST_ODDS = 256, 100
# Too few values to prepare on two threads can still keep two busy while solving.
VALUES_FOR_TWO_THREADS = 200_000


@dataclass(frozen=True)
class Problem:
    """What all outputs of a fit share. Methods take the slice of outputs that a solve covers."""

    training: TrainingSet
    config: FitConfig
    centre: Array  # the row whose score the solver's intercept is
    origin: Array  # what has been subtracted from the blocks' rows
    spread: Array  # the columns' mean squares about ``centre``
    noise_penalty: Array | None  # the quadratic loss's noise, which is one more penalty
    # Threads that solve outputs side by side build each form of the rows once.
    _building: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def of(cls, training: TrainingSet, config: FitConfig) -> Self:
        columns, loss, corruption = training.columns, config.loss.form, config.noise.corruption
        centre, spread = columns.mean, columns.variance
        if corruption.is_biased:
            everywhere = np.arange(len(columns))
            centre = corruption.mean(columns.mean, everywhere)
            spread = (corruption.mean(columns.mean + np.sqrt(spread), everywhere) - centre) ** 2
        if not config.fit_intercept:
            centre, spread = np.zeros(len(columns)), spread + centre**2

        origin = np.zeros(len(columns))
        if isinstance(loss, MomentLoss):
            origin = centre if columns.dense else (corruption.at_zero or [origin])[0]
        problem = cls(training, config, centre, origin, spread, None)
        if problem.largest_offset > LARGEST_OFFSET:
            lost = ((origin - centre) ** 2 > LARGEST_OFFSET**2 * spread) & (spread > 0)
            if lost.any():
                raise InputError(
                    f"A column of X has the mean {centre[lost][0]:.6g} but a spread of only "
                    f"{np.sqrt(spread[lost][0]):.3g}. With sparse input, Jensen's bound or the "
                    f"exponential loss, a mean may be at most {LARGEST_OFFSET:g} times the spread. "
                    "Subtract it."
                )
        if loss.is_quadratic and corruption.noises:
            return replace(problem, noise_penalty=problem._summed_variances())
        return problem

    @property
    def is_tall(self) -> bool:
        return self.training.columns.total_weight > 2 * len(self.centre)

    @cached_property
    def largest_offset(self) -> float:
        """How many standard deviations a stored column lies from its centre, at most."""
        offset = self.origin - self.centre
        with np.errstate(all="ignore"):
            return float(np.sqrt(np.fmax.reduce(offset * offset / self.spread, initial=0)))

    @cached_property
    def noise_odds(self) -> float:
        """The noise's variance over the data's, in a typical column: q / (1 - q) for blankout."""
        columns, corruption = self.training.columns, self.config.noise.corruption
        some = np.arange(0, len(columns), len(columns) // ODDS_COLUMNS + 1)
        some = some[self.spread[some] > 0]
        added = corruption.mean_variance(columns.mean[some], columns.variance[some], some)
        odds = (added + corruption.covariance_diagonal[some]) / self.spread[some]
        return float(np.fmin(odds, LARGEST_ODDS).mean()) if len(some) else 0.0

    def _summed_variances(self) -> Array:
        """Each column's variance under the noise, summed over the weighted rows."""
        training, corruption = self.training, self.config.noise.corruption
        columns = training.columns

        def add_up() -> Array:
            if not corruption.has_quadratic_variance:
                return np.maximum(training.blocks.sum(moments.summed_variances, corruption)[0], 0)
            mean = corruption.mean_variance(columns.mean, columns.variance, np.arange(len(columns)))
            return np.maximum(columns.total_weight * mean, 0)

        return training.cached("variances", corruption, add_up)

    def penalty(self, outputs: slice) -> Array:
        """Of shape (n_features, 1) if the outputs share it, and otherwise a column for each."""
        factor = self.config.penalty_factor
        if callable(factor):
            factor = factor(outputs)
        elif factor is None:
            factor = np.ones(len(self.centre))
        elif factor.ndim == 2:
            factor = factor[outputs]
        penalty = self.config.alpha * np.atleast_2d(factor).T
        if not penalty.min() > SMALLEST_SQUARE:
            penalty = self._made_positive(penalty)
        return penalty

    def fixed_diagonal(self, outputs: slice) -> Array:
        """The penalty and, under the quadratic loss, the noise, which is then one more."""
        penalty = self.penalty(outputs)
        return penalty if self.noise_penalty is None else penalty + self.noise_penalty[:, None]

    def _made_positive(self, penalty: Array) -> Array:
        columns = self.training.columns
        unpenalised = penalty <= SMALLEST_SQUARE
        tiny = columns.occupied & (columns.variance + columns.mean**2 < SMALLEST_SQUARE)
        if (tiny := tiny & unpenalised.any(axis=1)).any():
            raise InputError(
                f"Column {tiny.argmax()} of X has only values below 1e-60 in size, too small to "
                f"fit with alpha={self.config.alpha:g}. Rescale it, or give it a penalty."
            )
        # A constant column's best weight is 0 whatever its penalty, and any penalty keeps it there.
        # Only correlated noise could use it, to cancel the noise in other columns.
        constant = (self.spread == 0) & (self.config.noise.corruption.covariance_diagonal == 0)
        strong = (1 + columns.mean**2) * columns.total_weight
        floored = penalty.astype(np.float64) + SMALLEST_SQUARE
        return np.where(unpenalised & constant[:, None], strong[:, None], floored)

    def fixed_intercept(self, outputs: slice) -> Array:
        """The solver's intercept for a model that has none, given that targets are standardised."""
        training = self.training
        shift = 0 if self.config.fit_intercept else -training.target_mean / training.target_scale
        return (np.zeros(training.n_outputs) + shift)[outputs]

    def dual(self, outputs: slice) -> Dual:
        """The objective as coordinate descent sees it."""
        training, config = self.training, self.config
        loss, corruption = config.loss.form, config.noise.corruption
        assert isinstance(training.blocks, LocalBlocks)
        blocks = training.blocks.blocks
        with self._building:
            rows = training.cached("dual rows", None, lambda: DualRows.joined(blocks))
            if isinstance(loss, MomentLoss):
                key = corruption, not loss.is_quadratic
                rows = training.cached("dual noise", key, lambda: rows.under(*key))
        penalty = self.fixed_diagonal(outputs)
        if loss.multinomial:
            assert training.class_weights is not None
            return MultinomialDual(
                rows, loss, training.class_weights, config.fit_intercept, penalty
            )
        targets = Outputs(training.output_numbers[outputs], False).targets(rows.target, np.float32)
        if training.kind == "number":
            targets = targets - self.fixed_intercept(outputs)
        if isinstance(loss, CumulantLoss):
            return CumulantDual(rows, loss, targets, config.fit_intercept, penalty, corruption)
        return MomentDual(rows, loss, targets, config.fit_intercept, penalty)

    def objective(self, outputs: slice, dtype: DTypeLike, whole_hessian: bool = False) -> Objective:
        """The objective as Newton's method sees it."""
        training, config = self.training, self.config
        loss, corruption = config.loss.form, config.noise.corruption
        numbers = training.output_numbers[outputs]
        width = padded_width(len(numbers))
        padded = np.resize(numbers, width)
        if loss.multinomial:
            padded[len(numbers) :] = -1
        space = WeightSpace(
            len(self.centre) + 1,
            width,
            len(numbers),
            loss.multinomial,
            dtype,
            training.blocks.workers,
        )
        given, penalty = self.fixed_diagonal(outputs), space.empty()
        penalty[:-1] = given if given.shape[1] == 1 else given[:, padded - padded[0]]
        penalty[-1] = 0
        spec = ObjectiveSpec(
            space,
            Outputs(padded, loss.multinomial),
            penalty,
            np.concatenate([self.origin - self.centre, [0]], dtype=dtype),
            np.concatenate([self.spread, [1]], dtype=dtype),
            config.fit_intercept,
            training.columns.total_weight,
            exact_hessian=dtype == np.float64,
            is_tall=self.is_tall,
        )
        if isinstance(loss, CumulantLoss):
            tag = int(numbers[0]) if training.kind == "tags" else None
            if tag is not None:
                spec = replace(spec, outputs=Outputs(np.ones(1, int), False))
            return CumulantObjective(spec, self._label_tables(tag, width, dtype), loss, corruption)
        assert isinstance(loss, MomentLoss)
        varies = bool(corruption.covariances) if loss.is_quadratic else not corruption.is_clean
        is_mild = (
            varies
            and not spec.exact_hessian
            and not corruption.covariances
            and self.noise_odds < MILD_ODDS
        )
        blocks = self._moment_rows(dtype)
        return moments.MomentObjective(
            spec, blocks, loss, corruption if varies else None, is_mild, whole_hessian
        )

    def _moment_rows(self, dtype: DTypeLike) -> Blocks:
        training, corruption = self.training, self.config.noise.corruption
        is_quadratic = self.config.loss.form.is_quadratic

        def build() -> Blocks:
            blocks = self._for_two_threads(training.blocks, Rows.halves)
            return blocks.map(moments.moment_rows, corruption, self.origin, is_quadratic, dtype)

        key = corruption, self.config.fit_intercept, is_quadratic, dtype
        with self._building:
            return training.cached("newton rows", key, build)

    def _label_tables(self, tag: int | None, width: int, dtype: DTypeLike) -> Blocks:
        """Rows are grouped by their label, so each tag needs tables of its own."""
        training, corruption = self.training, self.config.noise.corruption
        linear = corruption.linear if corruption.linear.any() else None
        zeros = corruption.noisy_zeros
        if tag is not None:
            return training.blocks.map(_with_tag, tag).map(label_tables, linear, zeros, 1, dtype)
        with self._building:
            blocks = training.cached(
                "newton rows",
                (corruption.linear.tobytes(), zeros.tobytes(), width, dtype),
                lambda: training.blocks.map(label_tables, linear, zeros, width, dtype),
            )
        return self._for_two_threads(blocks, lambda tables: [[table] for table in tables])

    def _for_two_threads(self, blocks: Blocks, divide: Callable[[Any], list[Any]]) -> Blocks:
        columns = self.training.columns
        is_large = not columns.dense and columns.n_stored > VALUES_FOR_TWO_THREADS
        pays = is_large and self.training.n_outputs == 1
        return blocks.divided(divide) if pays and isinstance(blocks, LocalBlocks) else blocks


def _with_tag(rows: Rows, tag: int) -> Rows:
    """As two classes: without the tag, and with it."""
    return replace(rows, target=rows.target[:, [tag]].toarray()[:, 0].astype(np.intp))
