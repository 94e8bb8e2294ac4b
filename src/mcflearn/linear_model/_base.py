"""What every fitted linear estimator has: its attributes, and the ways it predicts."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from mcflearn._core.fitting.data import Data, RowSource
from mcflearn._core.solvers.newton import Status
from mcflearn._types import Array
from mcflearn._utils.validation import check_matrix, is_dask
from mcflearn.linear_model._model import Model
from mcflearn.linear_model._options import FitOptions
from mcflearn.linear_model._scoring import best_classes, linear_scores

ADVICE = {
    Status.OUT_OF_ITERATIONS: "did not reach tol={tol:g} in max_iter={max_iter} Newton steps. "
    "Raise max_iter, tol or alpha.",
    Status.STALLED: "stopped short of tol={tol:g}, because rounding error hides any further gain. "
    "Standardise the features, or raise alpha or tol.",
}


@contextmanager
def unchanged_on_error(estimator: BaseEstimator) -> Iterator[None]:
    """A fit that fails or is interrupted leaves the previous fit whole."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def lazy_on_dask(method: Callable[[Any, Any], Array]) -> Callable[[Any, Any], Any]:
    """Make a method answer a Dask collection with a Dask array."""

    @wraps(method)
    def either(self: Any, X: Any) -> Any:
        if is_dask(X):
            from mcflearn._dask.predicting import by_chunk

            return by_chunk(self, method.__name__, X)
        return method(self, X)

    return either


class LinearModel(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _data(self, X: Any, y: Any, sample_weight: Any) -> RowSource:
        if is_dask(X):
            from mcflearn._dask.data import training_data

            return training_data(self, X, y, sample_weight)
        return self._local_data(X, y, sample_weight)

    def _options(self) -> FitOptions:
        return FitOptions(
            getattr(self, "approximation", "auto"),
            getattr(self, "multi_class", "auto"),
            self.penalty_factor,
            self.fit_intercept,
            self.tol,
            self.max_iter,
            getattr(self, "feature_names_in_", None),
        )

    def _adopt(self, model: Model, data: RowSource) -> None:
        self.coef_, self.intercept_ = model.fit.weights.T, model.fit.intercept
        self.noise_, self.noise_level_ = model.config.noise.noise, model.config.noise.level
        self.missing_rule_ = model.missing_rule
        self.n_iter_ = model.fit.n_steps
        self.__dict__.pop("traffic_", None)
        if data.traffic:
            self.traffic_ = data.traffic

    def _warn_if_short(self, model: Model) -> None:
        if model.fit.status in ADVICE:
            advice = ADVICE[model.fit.status].format(tol=self.tol, max_iter=self.max_iter)
            warnings.warn(f"{type(self).__name__} {advice}", ConvergenceWarning, stacklevel=3)

    def _scores(self, X: Any) -> Array:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        X = check_matrix(self, X, reset=False)
        scores = linear_scores(X, np.atleast_2d(self.coef_), self.intercept_, self.missing_rule_)
        if not np.isfinite(scores).all():
            largest = np.nanmax(np.abs(X.data if sparse.issparse(X) else X))
            found = "infinity" if np.isinf(largest) else f"a value of size {largest:.3g}"
            raise ValueError(f"X contains {found}, which cannot be scored. Mark absent values NaN.")
        return scores


class LinearClassifier(ClassifierMixin, LinearModel):
    @lazy_on_dask
    def decision_function(self, X: Any) -> Array:
        """Scores: one for each row with two classes, otherwise one for each row and class."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        best = best_classes(self._scores(X))
        return self.classes_[best]

    @lazy_on_dask
    def predict_proba(self, X: Any) -> Array:
        """Probabilities, in the order of ``classes_``."""
        scores = self._scores(X)
        return self.link_.probabilities(scores)

    @lazy_on_dask
    def predict_log_proba(self, X: Any) -> Array:
        """Logarithms of the probabilities, accurate where those round to 0."""
        scores = self._scores(X)
        return self.link_.log_probabilities(scores)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows that are classified correctly."""
        if is_dask(X):
            from mcflearn._dask.predicting import score

            return score(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)

    def _local_data(self, X: Any, y: Any, sample_weight: Any) -> Data:
        X = check_matrix(
            self, X, reset=True, trust_columns=sample_weight is self.class_weight is None
        )
        return Data.for_classes(X, y, sample_weight, self.class_weight)

    def _adopt(self, model: Model, data: RowSource) -> None:
        super()._adopt(model, data)
        assert data.classes is not None
        assert model.link is not None
        self.classes_, self.link_ = data.classes, model.link
        self.approximation_ = model.config.loss.approximation
        self.multi_class_ = model.config.loss.multi_class


class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    @lazy_on_dask
    def predict(self, X: Any) -> Array:
        """Predictions, shaped like the ``y`` that was fitted."""
        scores = self._scores(X)
        return scores[:, 0] if self.coef_.ndim == 1 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the targets."""
        if is_dask(X):
            from mcflearn._dask.predicting import score

            return score(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)

    def _local_data(self, X: Any, y: Any, sample_weight: Any) -> Data:
        X = check_matrix(self, X, reset=True, trust_columns=sample_weight is None)
        return Data.for_numbers(X, y, sample_weight)

    def _adopt(self, model: Model, data: RowSource) -> None:
        super()._adopt(model, data)
        if data.one_target:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
