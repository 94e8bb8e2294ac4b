"""What every estimator offers on top of its ``predictor_``."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mcflearn._io.files import Table
from mcflearn._types import Array, Rows
from mcflearn.linear_model._blocks import Contribution
from mcflearn.linear_model._contributions import explain_rows
from mcflearn.linear_model._predictor import Predictor


class PredictorField:
    """A fitted attribute that reads and sets a field of ``predictor_``."""

    def __init__(self, field: str) -> None:
        self.field = field

    def __get__(self, estimator: "PredictorEstimator | None", owner: type) -> Any:
        return self if estimator is None else getattr(estimator._predictor(), self.field)

    def __set__(self, estimator: "PredictorEstimator", value: Any) -> None:
        estimator.predictor_ = replace(estimator._predictor(), **{self.field: value})


class PredictorEstimator(BaseEstimator):
    """An estimator whose ``fit`` sets ``predictor_``. Subclasses say how their input is scored."""

    predictor_: Predictor

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def _predictor(self) -> Predictor:
        # check_is_fitted costs as much as scoring a row. Its error is also an AttributeError.
        if not hasattr(self, "predictor_"):
            check_is_fitted(self)
        return self.predictor_

    def _scores(self, X: Rows) -> Array:
        """The (n_rows, n_outputs) scores of what a user passed."""
        raise NotImplementedError

    def _explain(self, row: Table, label: object) -> list[Contribution]:
        predictor = self._predictor()
        labels = [] if predictor.classes is None else predictor.classes.tolist()
        if label is not None and label not in labels:
            raise ValueError(f"label must be one of {labels}, got {label!r}.")
        if label is None and len(labels) == 2:
            label = labels[1]
        positions = None if label is None else np.array([labels.index(label)])
        return explain_rows(predictor, row, positions)[0]


class PredictsClasses(PredictorEstimator):
    classes_ = PredictorField("classes")
    link_ = PredictorField("link")

    def decision_function(self, X: Rows) -> Array:
        """Compute the linear scores.

        Parameters
        ----------
        X : rows in any form that ``fit`` takes

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, one score for each row, positive for ``classes_[1]``.
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Rows) -> Array:
        """Predict each row's class.

        Parameters
        ----------
        X : rows in any form that ``fit`` takes

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels, of the type that ``fit`` was given.
        """
        return self._predictor().decide(self._scores(X))

    def predict_proba(self, X: Rows) -> Array:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : rows in any form that ``fit`` takes

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.
        """
        return self._predictor().probabilities(self._scores(X))

    def predict_log_proba(self, X: Rows) -> Array:
        """Estimate the logarithms of the probabilities, accurately where those round to 0.

        Parameters
        ----------
        X : rows in any form that ``fit`` takes

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.
        """
        return self._predictor().log_probabilities(self._scores(X))
