"""What every fitted linear estimator has: its attributes, and the ways it predicts."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from mcflearn._core.fitting.data import Data, RowSource
from mcflearn._core.solvers.newton import Status
from mcflearn._types import Array, Rows
from mcflearn._utils.validation import check_matrix, is_dask
from mcflearn.linear_model._features import FeatureMap
from mcflearn.linear_model._fitted import PredictorEstimator, PredictorField, PredictsClasses
from mcflearn.linear_model._model import Model
from mcflearn.linear_model._options import FitOptions
from mcflearn.linear_model._predictor import Predictor

Method = TypeVar("Method", bound=Callable[..., Array])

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


def lazy_on_dask(method: Method) -> Method:
    """Make a method answer a Dask collection with a Dask array."""

    @wraps(method)
    def either(self: BaseEstimator, X: Rows) -> Rows:
        if is_dask(X):
            from mcflearn._dask.predicting import by_chunk

            return by_chunk(self, method.__name__, X)
        return method(self, X)

    return cast(Method, either)


class LinearModel(PredictorEstimator):
    missing_rule_ = PredictorField("missing")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _data(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None) -> RowSource:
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
        self.predictor_ = Predictor(
            FeatureMap(),
            model.fit.weights.T,
            model.fit.intercept,
            model.missing_rule,
            data.classes,
            model.link,
            data.kind,
            model.rule,
            target_format=data.tag_format,
        )
        self.noise_, self.noise_level_ = model.config.noise.noise, model.config.noise.level
        self.n_iter_ = model.fit.n_steps
        self.__dict__.pop("traffic_", None)
        if data.traffic:
            self.traffic_ = data.traffic

    def _warn_if_short(self, model: Model) -> None:
        if model.fit.status in ADVICE:
            advice = ADVICE[model.fit.status].format(tol=self.tol, max_iter=self.max_iter)
            warnings.warn(f"{type(self).__name__} {advice}", ConvergenceWarning, stacklevel=3)

    def _scores(self, X: Rows) -> Array:
        predictor = self._predictor()
        scores = predictor.scores(X := check_matrix(self, X, reset=False))
        if not np.isfinite(scores).all():
            largest = np.nanmax(np.abs(X.data if sparse.issparse(X) else X))
            found = "infinity" if np.isinf(largest) else f"a value of size {largest:.3g}"
            raise ValueError(f"X contains {found}, which cannot be scored. Mark absent values NaN.")
        return scores


class LinearClassifier(PredictsClasses, LinearModel):
    coef_ = PredictorField("coef")
    intercept_ = PredictorField("intercept")

    decision_function = lazy_on_dask(PredictsClasses.decision_function)
    predict = lazy_on_dask(PredictsClasses.predict)
    predict_proba = lazy_on_dask(PredictsClasses.predict_proba)
    predict_log_proba = lazy_on_dask(PredictsClasses.predict_log_proba)

    def score(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure the weighted share of rows that are classified correctly.

        A row with tags is correct if it gets all of them and no other.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Dask array of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
        """
        if is_dask(X):
            from mcflearn._dask.predicting import score

            return score(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)

    def _local_data(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None) -> Data:
        X = check_matrix(
            self, X, reset=True, trust_columns=sample_weight is self.class_weight is None
        )
        return Data.for_classes(X, y, sample_weight, self.class_weight, fractions=False)

    def _adopt(self, model: Model, data: RowSource) -> None:
        super()._adopt(model, data)
        self.approximation_ = model.config.loss.approximation
        self.multi_class_ = model.config.loss.multi_class


class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    @property
    def coef_(self) -> Array:
        coef = self._predictor().coef
        return coef[0] if self.target_ndim_ == 1 else coef

    @coef_.setter
    def coef_(self, coef: Array) -> None:
        self.predictor_ = replace(self._predictor(), coef=np.atleast_2d(coef))

    @property
    def intercept_(self) -> Array:
        intercept = self._predictor().intercept
        return intercept[0] if self.target_ndim_ == 1 else intercept

    @intercept_.setter
    def intercept_(self, intercept: Array) -> None:
        self.predictor_ = replace(self._predictor(), intercept=np.atleast_1d(intercept))

    @lazy_on_dask
    def predict(self, X: Rows) -> Array:
        """Predict each row's numbers.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Dask array of shape (n_rows, n_features)
            NaN marks an absent value.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_targets)
            Shaped like the ``y`` that was fitted.
        """
        numbers = self._predictor().choose(self._scores(X))
        return numbers[:, 0] if self.target_ndim_ == 1 else numbers

    def score(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Measure R², averaged over the targets.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Dask array of shape (n_rows, n_features)
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
        """
        if is_dask(X):
            from mcflearn._dask.predicting import score

            return score(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)

    def _local_data(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None) -> Data:
        X = check_matrix(self, X, reset=True, trust_columns=sample_weight is None)
        return Data.for_numbers(X, y, sample_weight)

    def _adopt(self, model: Model, data: RowSource) -> None:
        super()._adopt(model, data)
        self.target_ndim_ = 1 if data.one_target else 2
