"""The user's ``scoring``, applied to out-of-fold scores."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import check_scoring

from mcflearn._core.fitting.data import RowSource
from mcflearn._selection.calibration import Calibration
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.tags.calibration import TagCalibration
from mcflearn._types import Array, Matrix
from mcflearn._utils.link import best_classes


class Scorer:
    """A scikit-learn scorer or its name, for held-out rows of ``data``.

    ``metadata``, such as ``sample_weight``, is passed to it, cut down to the rows that it scores.
    """

    def __init__(
        self, scoring: object, data: RowSource, metadata: Mapping[str, Any] | None = None
    ) -> None:
        if not isinstance(scoring, str) and not callable(scoring):
            raise ValueError(f"scoring must be one scorer or its name, got {scoring!r}.")
        self.scoring, self._function = scoring, check_scoring(None, scoring)
        self._metadata = dict(metadata or {})
        self._classes, self._one_target, self._n_rows = data.classes, data.one_target, data.n_rows

    def of_scores(self, held_out: OutOfFold, calibration: Calibration | None) -> float:
        """Score through a stand-in estimator, whose input is the scores themselves."""
        if isinstance(calibration, TagCalibration):
            return self.of_estimator(_TagScores(calibration), held_out.scores, held_out)
        if calibration is None or self._classes is None:
            return self.of_estimator(_NumberScores(self._one_target), held_out.scores, held_out)
        return self.of_estimator(
            _ClassScores(self._classes, calibration), held_out.scores, held_out
        )

    def of_estimator(self, estimator: BaseEstimator, X: Matrix, held_out: OutOfFold) -> float:
        """Score a fitted estimator, given the held-out rows' features."""
        try:
            return self._score(estimator, X, held_out)
        except TypeError as error:
            if "sample_weight" not in self._metadata or "sample_weight" not in str(error):
                raise
        warnings.warn("scoring takes no sample_weight, so its scores are unweighted.", stacklevel=2)
        del self._metadata["sample_weight"]
        return self._score(estimator, X, held_out)

    def _score(self, estimator: BaseEstimator, X: Matrix, held_out: OutOfFold) -> float:
        target, metadata = held_out.target, self._metadata_of(held_out.rows)
        if self._classes is None or target.ndim == 2:
            y = target[:, 0] if self._one_target else target
            y = y.astype(int) if held_out.kind == "tags" else y
            return float(self._function(estimator, X, y, **metadata))
        try:
            return float(self._function(estimator, X, self._classes[target], **metadata))
        except ValueError:
            absent = np.setdiff1d(np.arange(len(self._classes)), target)
            if len(absent) == 0:
                raise
        # Metrics of probabilities want every class in y, so each absent one gets a weightless row.
        rows = np.r_[: len(target), np.zeros_like(absent)]
        metadata = self._metadata_of(held_out.rows[rows])
        weight = metadata.pop("sample_weight", 1.0) * (np.arange(len(rows)) < len(target))
        y = self._classes[np.r_[target, absent]]
        return float(self._function(estimator, X[rows], y, sample_weight=weight, **metadata))

    def _metadata_of(self, rows: Array) -> dict[str, Any]:
        return {
            name: np.asarray(value)[rows] if np.shape(value)[:1] == (self._n_rows,) else value
            for name, value in self._metadata.items()
        }


class _ClassScores(ClassifierMixin, BaseEstimator):
    def __init__(self, classes: Array, calibration: Calibration) -> None:
        self.classes = self.classes_ = classes
        self.calibration = calibration

    def decision_function(self, scores: Array) -> Array:
        shifted = scores + self.calibration.shift
        return shifted[:, 0] if shifted.shape[1] == 1 else shifted

    def predict(self, scores: Array) -> Array:
        return self.classes_[best_classes(scores + self.calibration.shift)]

    def predict_proba(self, scores: Array) -> Array:
        return self.calibration.probabilities(scores)


class _TagScores(ClassifierMixin, BaseEstimator):
    def __init__(self, calibration: TagCalibration) -> None:
        self.calibration, self.classes_ = calibration, np.arange(len(calibration.stretch))

    def decision_function(self, scores: Array) -> Array:
        return self.calibration.shifted(scores)

    def predict(self, scores: Array) -> Array:
        return self.calibration.choose(scores).astype(int)

    def predict_proba(self, scores: Array) -> Array:
        return self.calibration.probabilities(scores)


class _NumberScores(RegressorMixin, BaseEstimator):
    def __init__(self, one_target: bool) -> None:
        self.one_target = one_target

    def predict(self, scores: Array) -> Array:
        return scores[:, 0] if self.one_target else scores
