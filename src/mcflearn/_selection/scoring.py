"""What a search makes of out-of-fold scores: a loss and an error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from mcflearn._selection.calibration import Calibration
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.tags.calibration import TagCalibration
from mcflearn._selection.tags.measures import f1_errors
from mcflearn._types import Array, Matrix
from mcflearn._utils.link import best_classes

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

    from mcflearn._selection.goal import MetricScorer
    from mcflearn._selection.scorer import Scorer

ModelT = TypeVar("ModelT")


def row_losses(held_out: OutOfFold, calibration: Calibration | None) -> Array:
    """Each row's Brier score or, for numbers, squared error. Errors are too coarse to steer by."""
    if calibration is None:
        return ((held_out.scores - held_out.target) ** 2).mean(axis=1)
    errors = calibration.probabilities(held_out.scores)
    if held_out.kind == "tags":
        errors -= held_out.target
    else:
        errors[np.arange(len(errors)), held_out.target] -= 1
    return np.vecdot(errors, errors)


def row_errors(held_out: OutOfFold, calibration: Calibration | None) -> Array:
    """Whether each row is misclassified, its part in 1 - micro F1, or its squared error."""
    if calibration is None:
        return row_losses(held_out, None)
    if isinstance(calibration, TagCalibration):
        return f1_errors(calibration.choose(held_out.scores), held_out.target, held_out.weight)
    return best_classes(held_out.scores + calibration.shift) != held_out.target


@dataclass(frozen=True)
class Metric(Generic[ModelT]):
    """How a search compares candidates: by the scorer if there is one, and then by the loss.

    Attributes
    ----------
    calibrate
        From out-of-fold scores and one of the models that gave them. None is for numbers.
    as_estimator
        From a fold, its model and the calibration, to the estimator and the ``X`` that a scorer
        gets. Without it, the scorer gets a stand-in that has only the ways of predicting.
    """

    calibrate: Callable[[OutOfFold, ModelT], Calibration] | None = None
    scorer: "Scorer | MetricScorer | None" = None
    as_estimator: (
        Callable[[Any, ModelT, Calibration | None], tuple["BaseEstimator", Matrix]] | None
    ) = None
