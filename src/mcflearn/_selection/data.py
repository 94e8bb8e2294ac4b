"""Checked training data, as the estimators hand it to the fitting code."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mcflearn._core.fitting.training import TrainingSet, local_blocks, prepare
from mcflearn._core.linalg.workers import Workers
from mcflearn._types import Array, Matrix
from mcflearn._utils import validation as inputs
from mcflearn.linear_model._model import Model
from mcflearn.linear_model._scoring import linear_scores


@dataclass(frozen=True)
class Data:
    X: Matrix
    target: Array  # class numbers, or (n_rows, n_targets) floats
    sample_weight: Array
    classes: Array | None = None
    class_factors: Any = None  # the class weights
    one_target: bool = False  # whether a regression's y had one dimension

    # Dask's counterpart of this class has other answers to these.
    in_memory = True
    traffic = None

    @classmethod
    def for_classes(cls, X: Matrix, y: Any, sample_weight: Any, class_weight: Any) -> Self:
        classes, target = inputs.check_labels(y, X.shape[0])
        weight = inputs.check_weights(sample_weight, X.shape[0])
        totals = np.bincount(target, weight, len(classes))
        factors = inputs.checked_class_factors(class_weight, classes, totals)
        return cls(X, target, weight, classes, factors)

    @classmethod
    def for_numbers(cls, X: Matrix, y: Any, sample_weight: Any) -> Self:
        target = inputs.check_targets(y, X.shape[0])
        weight = inputs.check_weights(sample_weight, X.shape[0])
        inputs.require_some_weight(weight.sum())
        return cls(X, target.reshape(len(target), -1), weight, one_target=target.ndim == 1)

    @property
    def n_rows(self) -> int:
        return len(self.target)

    @property
    def weight(self) -> Array:
        if self.classes is None:
            return self.sample_weight
        return self.sample_weight * self.class_factors[self.target]

    def take(self, rows: Array) -> Self:
        return replace(
            self, X=self.X[rows], target=self.target[rows], sample_weight=self.sample_weight[rows]
        )

    def scores(self, model: Model) -> Array:
        return linear_scores(self.X, model.fit.weights.T, model.fit.intercept, model.missing_rule)

    def training(self, workers: Workers) -> TrainingSet:
        blocks = local_blocks(self.X, self.target, self.weight, workers)
        return prepare(blocks, None if self.classes is None else len(self.classes))
