"""What every estimator offers on top of its ``predictor_``."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from mcflearn._core.fitting.data import RowSource
from mcflearn._io.files import Table
from mcflearn._selection.deciding import HeldOutRows, OutOfFoldPredictions
from mcflearn._selection.goal import Goal
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.tags.deciding import HeldOutTags
from mcflearn._selection.tags.rule import TagRule
from mcflearn._selection.thresholds import Decision
from mcflearn._types import Array, Rows
from mcflearn._utils.tags.format import TagFormat, with_index_of
from mcflearn._utils.tags.scoring import exact_matches
from mcflearn._utils.validation import check_weights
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

    def _table(self, X: Rows) -> Table:
        """What a user passed, for the estimators that read texts or tables."""
        raise NotImplementedError

    def _explain(self, row: Table, label: object) -> list[Contribution]:
        predictor = self._predictor()
        labels = [] if predictor.classes is None else predictor.classes.tolist()
        if label is not None and label not in labels:
            raise ValueError(f"label must be one of {labels}, got {label!r}.")
        if label is None and len(labels) == 2 and predictor.kind == "classes":
            label = labels[1]
        positions = None if label is None else np.array([labels.index(label)])
        return explain_rows(predictor, row, positions)[0]


class PredictsClasses(ClassifierMixin, PredictorEstimator):
    classes_ = PredictorField("classes")
    link_ = PredictorField("link")
    decision_: Decision | None
    out_of_fold_: OutOfFoldPredictions | None

    @property
    def thresholds_(self) -> Array:
        """For a model of tags, the probability above which a row gets each."""
        if not isinstance(rule := self._predictor().rule, TagRule):
            raise AttributeError("Only a model of tags has thresholds_.")
        return rule.thresholds

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def decision_function(self, X: Rows) -> Array:
        """Compute the linear scores.

        Parameters
        ----------
        X : rows in any form that ``fit`` takes

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_classes)
            With two classes, one score for each row, positive for ``classes_[1]``. Tags have
            one each, however many they are.
        """
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] < len(self.classes_) else scores

    def predict(self, X: Rows) -> Array:
        """Predict each row's class, or its tags.

        Parameters
        ----------
        X : rows in any form that ``fit`` takes

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels, of the type that ``fit`` was given. With ``min_precision`` they are objects,
            and None where the model abstains. Tags come in the form that ``fit`` was given: a
            list of lists, an array, a sparse matrix or a dataframe.
        """
        predictor = self._predictor()
        if predictor.kind == "tags":
            return with_index_of(X, predictor.decide(self._scores(X)))
        if not predictor.needs_word:
            return predictor.answer(self._scores(X), None)
        table = self._table(X)
        text = predictor.features.only_text
        return predictor.answer(self._scores(table.strings(text) if text else table), table)

    def score(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the share of rows that are predicted rightly. An abstention is not right.

        A row with tags is right if it gets all of them and no other.

        Parameters
        ----------
        X : rows in any form that ``fit`` takes
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
        """
        if isinstance(form := self._predictor().target_format, TagFormat):
            right = exact_matches(y, self._predictor().choose(self._scores(X)), self.classes_, form)
            return float(np.average(right, weights=check_weights(sample_weight, len(right))))
        predicted = self.predict(X)
        if self._predictor().rule.abstains:
            check_consistent_length(predicted, y, sample_weight)
            truth = np.ravel(y)
            truth = truth.astype(self.classes_.dtype) if truth.dtype.kind in "mM" else truth
            weights = None if sample_weight is None else np.asarray(sample_weight)
            return float(np.average(predicted == truth.astype(object), weights=weights))
        if predicted.dtype.kind in "fmM":  # scikit-learn takes these for amounts
            both = np.append(predicted, np.asarray(y, predicted.dtype))
            predicted, y = np.split(np.unique(both, return_inverse=True)[1], [len(predicted)])
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def _adopt_decision(
        self, goal: Goal, data: RowSource, scores: OutOfFold | None, has_word: Array | None = None
    ) -> None:
        """Give ``predictor_`` the rule that the held-out rows call for, if there are any."""
        self.decision_ = self.out_of_fold_ = None
        if scores is not None:
            rows: HeldOutRows | HeldOutTags
            if data.kind == "tags":
                # Any other scale is for rows whose gaps are averaged over. These had them filled.
                log_odds = replace(self.link_, scale=1.0).log_odds(scores.scores)
                rows = HeldOutTags(goal, self.classes_, replace(scores, scores=log_odds))
            else:
                factors = data.class_factors
                rows = HeldOutRows.of(goal, self.classes_, factors, scores, self.link_, has_word)
            rule = rows.fit_rule()
            self.predictor_ = replace(self.predictor_, rule=rule, positive=rows.positive)
            self.decision_ = rows.describe(rule)
            self.out_of_fold_ = rows.predictions(rule, data.n_rows)

    def predict_proba(self, X: Rows) -> Array:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : rows in any form that ``fit`` takes

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``. Those of tags need not add up to 1.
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
