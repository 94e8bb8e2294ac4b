"""Builds the objective for a configuration, in the cheapest form that is accurate enough."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mcflearn._core.fitting.config import FitConfig
from mcflearn._core.fitting.training import (
    LARGEST_OFFSET,
    SMALL_VALUES,
    SMALLEST_SQUARE,
    TrainingSet,
)
from mcflearn._core.linalg.rows import Blocks, LocalBlocks, Rows
from mcflearn._core.linalg.space import WeightSpace
from mcflearn._core.linalg.tables import padded_width
from mcflearn._core.losses import CumulantLoss, MomentLoss
from mcflearn._core.objectives import moments
from mcflearn._core.objectives.base import Objective, Outputs, Setting
from mcflearn._core.objectives.cumulants import CumulantObjective
from mcflearn._core.objectives.label_tables import label_tables
from mcflearn._types import Array
from mcflearn.noise._corruption import Corruption

# Below this, the variance's second derivatives do not save a step, and double the cost of each.
MILD_ODDS = 0.15
# The most that forming and factoring a whole Hessian may cost.
HESSIAN_MULTIPLICATIONS = 4e6
# Too few values to prepare on two threads can still keep two busy while solving.
VALUES_FOR_TWO_THREADS = 200_000


@dataclass(frozen=True)
class Design:
    """A configuration's blocks and per-feature vectors, which all of its outputs share."""

    training: TrainingSet
    config: FitConfig
    dtype: Any
    width: int  # the most outputs that one solve will cover
    penalty: Array  # (n_features, 1 or n_outputs), with the quadratic loss's noise
    centre: Array  # the row whose score the solver's intercept is
    origin: Array  # what has been subtracted from the blocks' rows
    spread: Array

    def blocks(self) -> Blocks:
        """The rows as an iterative solve reads them. A direct solve never asks for them."""
        training, loss, corruption = (
            self.training,
            self.config.loss.form,
            self.config.noise.corruption,
        )
        if isinstance(loss, MomentLoss):
            form = loss.is_quadratic, self.dtype
            return training.cached(
                "design",
                (corruption, self.config.fit_intercept, *form),
                lambda: self._for_two_threads(training.blocks, Rows.halves).map(
                    moments.moment_rows, corruption, self.origin, *form
                ),
            )
        linear = corruption.linear if corruption.linear.any() else None
        zeros = corruption.noisy_zeros
        blocks = training.cached(
            "design",
            (corruption.linear.tobytes(), zeros.tobytes(), self.width, self.dtype),
            lambda: training.blocks.map(label_tables, linear, zeros, self.width, self.dtype),
        )
        return self._for_two_threads(blocks, lambda tables: [[table] for table in tables])

    def _for_two_threads(self, blocks: Blocks, divide: Callable[[Any], list[Any]]) -> Blocks:
        columns = self.training.columns
        pays = self.width == 1 and not columns.dense and columns.n_stored > VALUES_FOR_TWO_THREADS
        return blocks.divided(divide) if pays and isinstance(blocks, LocalBlocks) else blocks

    @cached_property
    def noise_odds(self) -> float:
        """The noise's variance over the data's, in a typical column: q / (1 - q) for blankout."""
        columns, corruption = self.training.columns, self.config.noise.corruption
        some = np.arange(0, len(columns), len(columns) // 256 + 1)
        some = some[self.spread[some] > 0]
        added = corruption.mean_variance(columns.mean[some], columns.variance[some], some)
        odds = (added + corruption.covariance_diagonal[some]) / self.spread[some]
        return float(np.fmin(odds, 100).mean()) if len(some) else 0.0

    def objective(self, numbers: Array) -> Objective:
        """For the given classes or targets."""
        config, loss, corruption = self.config, self.config.loss.form, self.config.noise.corruption
        width = padded_width(len(numbers))
        padded = np.resize(numbers, width)
        if loss.multinomial:
            padded[len(numbers) :] = -1
        space = WeightSpace(
            len(self.centre) + 1,
            width,
            len(numbers),
            loss.multinomial,
            self.dtype,
            self.training.blocks.workers,
        )
        penalty = space.empty()
        penalty[:-1] = self.penalty if self.penalty.shape[1] == 1 else self.penalty[:, padded]
        penalty[-1] = 0
        setting = Setting(
            space,
            Outputs(padded, loss.multinomial),
            penalty,
            np.concatenate([self.origin - self.centre, [0]], dtype=self.dtype),
            np.concatenate([self.spread, [1]], dtype=self.dtype),
            config.fit_intercept,
            self.training.columns.total_weight,
            exact_hessian=self.dtype == np.float64,
            is_tall=self.training.columns.total_weight > 2 * len(self.centre),
        )
        if isinstance(loss, CumulantLoss):
            return CumulantObjective(setting, self.blocks(), loss, corruption)
        assert isinstance(loss, MomentLoss)
        varies = bool(corruption.covariances) if loss.is_quadratic else not corruption.is_clean
        is_mild = (
            varies
            and not setting.exact_hessian
            and not corruption.covariances
            and self.noise_odds < MILD_ODDS
        )
        return moments.MomentObjective(
            setting,
            self.blocks(),
            loss,
            corruption if varies else None,
            is_mild,
            self._suits_whole_hessian(),
        )

    def _suits_whole_hessian(self) -> bool:
        """It pays on a small table, where a product is mostly Python's overhead."""
        columns, corruption = self.training.columns, self.config.noise.corruption
        has_dense_variances = not corruption.is_additive and not corruption.covariances
        return (
            self.width == 1
            and columns.dense
            and (columns.n_rows + len(columns)) * len(columns) ** 2 <= HESSIAN_MULTIPLICATIONS
            and (corruption.is_clean or has_dense_variances)
            and not self.config.loss.form.is_quadratic
        )


def build_design(training: TrainingSet, config: FitConfig, width: int, precise: bool) -> Design:
    """``precise`` rules out float32."""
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
    offset = origin - centre
    if (lost := (offset**2 > LARGEST_OFFSET**2 * spread) & (spread > 0)).any():
        raise ValueError(
            f"A column of X has the mean {centre[lost][0]:.6g} but a spread of only "
            f"{np.sqrt(spread[lost][0]):.3g}. With sparse input, Jensen's bound or the exponential "
            f"loss, a mean may be at most {LARGEST_OFFSET:g} times the spread. Subtract it."
        )
    penalty = _penalty(training, config, spread)
    dtype = (
        np.float64
        if precise or not _suits_float32(training, config, offset, spread)
        else np.float32
    )

    if loss.is_quadratic and corruption.noises:
        # Under this loss, the noise is one more penalty on each weight.
        variances = training.cached(
            "variances", corruption, lambda: _summed_variances(training, corruption)
        )
        penalty = penalty + variances[:, None]
    return Design(training, config, dtype, width, penalty, centre, origin, spread)


def _summed_variances(training: TrainingSet, corruption: Corruption) -> Array:
    columns = training.columns
    if corruption.has_quadratic_variance:
        mean = corruption.mean_variance(columns.mean, columns.variance, np.arange(len(columns)))
        return np.maximum(columns.total_weight * mean, 0)
    return np.maximum(training.blocks.sum(moments.summed_variances, corruption)[0], 0)


def _penalty(training: TrainingSet, config: FitConfig, spread: Array) -> Array:
    factor = np.ones(len(spread)) if config.penalty_factor is None else config.penalty_factor
    penalty = config.alpha * np.atleast_2d(factor).T
    if penalty.min() > SMALLEST_SQUARE:
        return penalty
    columns = training.columns
    unheld = penalty <= SMALLEST_SQUARE
    tiny = columns.occupied & (columns.variance + columns.mean**2 < SMALLEST_SQUARE)
    if (tiny := tiny & unheld.any(axis=1)).any():
        raise ValueError(
            f"Column {tiny.argmax()} of X has only values below 1e-60 in size, too small to fit "
            f"with alpha={config.alpha:g}. Rescale it, or give it a penalty."
        )
    # A constant column's best weight is 0 whatever its penalty, and any penalty keeps it there.
    # Only correlated noise could use it, to cancel the noise in other columns.
    idle = (spread == 0) & (config.noise.corruption.covariance_diagonal == 0)
    holding = (1 + columns.mean**2) * columns.total_weight
    return np.where(unheld & idle[:, None], holding[:, None], penalty + SMALLEST_SQUARE)


def _suits_float32(training: TrainingSet, config: FitConfig, offset: Array, spread: Array) -> bool:
    """Single precision halves the bytes to move, and is enough for well-scaled problems."""
    columns = training.columns
    mean_weight = columns.total_weight / columns.n_rows
    factor = 1.0 if config.penalty_factor is None else config.penalty_factor
    return bool(
        columns.n_stored > SMALL_VALUES
        and config.tol >= 1e-5
        and 1e-6 <= mean_weight <= 1e6
        and config.alpha * np.min(factor) / mean_weight >= 1e-8
        and config.alpha * np.max(factor) <= 1e20
        and spread.max() <= 1e6
        and np.abs(columns.mean).max() <= 1e6
        and (offset**2 <= 1e3 * spread).all()
    )
