"""A finished model: weights, with the rules for probabilities and for absent values."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from mcflearn._core.fitting.config import FitConfig
from mcflearn._core.fitting.fit import Fit, fit
from mcflearn._core.fitting.sample import score_sample
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.rows import Rows
from mcflearn._selection.calibration import Calibration, calibrate, unadjusted_link
from mcflearn._selection.decisions import DecisionRule
from mcflearn._selection.tags.calibration import TagCalibration, shared_link
from mcflearn._selection.tags.rule import TagRule
from mcflearn._types import Array
from mcflearn._utils.link import Link
from mcflearn._utils.tags.link import TagLink
from mcflearn.linear_model._scoring import MissingModel

# The score of a class that had no weight in training.
NEVER = -1e6


@dataclass(frozen=True)
class Model:
    config: FitConfig
    fit: Fit
    link: Link | None  # None for regression
    missing_rule: MissingModel | None = None  # None where NaN cannot arise
    rule: DecisionRule = field(default_factory=DecisionRule)
    tag_sizes: Array | None = None  # the weight of each tag's training rows

    def calibrated(self, calibration: Calibration) -> "Model":
        """For tags, each output is also stretched and shifted, and the thresholds are set."""
        if not isinstance(calibration, TagCalibration):
            return replace(self, link=calibration.link)
        weights = self.fit.weights * calibration.stretch
        fitted = replace(
            self.fit, weights=weights, intercept=calibration.shifted(self.fit.intercept)
        )
        return replace(self, fit=fitted, link=calibration.link, rule=calibration.rule)


def train(
    training: TrainingSet,
    config: FitConfig,
    start: Fit | None = None,
    unit_weights: Array | None = None,
) -> Model:
    """Give ``unit_weights``, the weight of one row of each class, to calibrate on training rows."""
    if config.noise.corruption.is_clean:
        unit_weights = None
    if training.kind != "classes" or np.all(training.class_weights):
        result = fit(training, config, start, unit_weights)
    else:
        result = _fit_present_classes(training, config, unit_weights)
    link = None if training.class_weights is None else unadjusted_link(config.loss)
    left_out = None
    if result.left_out_shift is not None:
        sample = score_sample(training, result.weights, result.intercept)
        left_out = replace(sample, scores=sample.scores + result.left_out_shift)
    if training.kind == "tags":
        link = shared_link(left_out, TagLink(scale=config.loss.form.log_odds_per_score))
        rule = TagRule(np.full(training.n_outputs, 0.5))
        return Model(config, result, link, None, rule, training.class_weights)
    if left_out is not None:
        link = calibrate(left_out, unadjusted_link(config.loss), approximate=True).link
    return Model(config, result, link)


def _fit_present_classes(
    training: TrainingSet, config: FitConfig, unit_weights: Array | None
) -> Fit:
    """Fit as if the classes without weight did not exist, and give them no chance."""
    assert training.class_weights is not None
    present = np.flatnonzero(training.class_weights)
    weights = np.zeros((len(training.columns), training.n_outputs))
    intercept = np.full(training.n_outputs, NEVER)
    if len(present) == 1:
        intercept[training.output_numbers == present[0]] = -NEVER
        return Fit(weights, intercept)

    subset = training.cached("present", None, partial(_renumbered, training, present))
    # Two classes get the binary form, whose one score is then shared between them.
    share: Any = sparse.eye_array(len(present))
    if len(present) == 2:
        share = np.array([[-0.5, 0.5]] if config.loss.form.multinomial else [[-1.0, 1.0]])
        config = replace(config, loss=config.loss.as_binary())
    if isinstance(config.penalty_factor, np.ndarray) and config.penalty_factor.ndim == 2:
        config = replace(config, penalty_factor=config.penalty_factor[present[-share.shape[0] :]])
    result = fit(subset, config, None, None if unit_weights is None else unit_weights[present])
    weights[:, present] = result.weights @ share
    intercept[present] = result.intercept @ share
    shift = None
    if result.left_out_shift is not None:
        shift = np.zeros((len(result.left_out_shift), training.n_outputs))
        shift[:, present] = result.left_out_shift @ share
    return replace(result, weights=weights, intercept=intercept, left_out_shift=shift)


def _renumbered(training: TrainingSet, present: Array) -> TrainingSet:
    assert training.class_weights is not None
    assert training.class_rows is not None
    blocks = training.blocks.map(_renumber, present)
    return TrainingSet(
        blocks, training.columns, training.class_weights[present], training.class_rows[present]
    )


def _renumber(rows: Rows, present: Array) -> Rows:
    return replace(rows, target=np.searchsorted(present, rows.target))
