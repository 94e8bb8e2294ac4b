"""What every fitted linear estimator has: its attributes, and the ways it predicts."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from mcflearn._core.fitting.config import FitConfig, choose_loss, choose_noise
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.losses import LOSSES
from mcflearn._core.solvers.newton import Status
from mcflearn._selection.data import Data
from mcflearn._types import Array
from mcflearn._utils.parameters import (
    check_choice,
    check_count,
    check_flag,
    check_non_negative,
    check_penalty_factor,
)
from mcflearn._utils.validation import check_matrix, is_dask
from mcflearn.linear_model._model import Model
from mcflearn.linear_model._scoring import best_classes, linear_scores
from mcflearn.noise import Noise

APPROXIMATIONS = ("auto", "jensen", "gaussian")
MULTI_CLASS = ("auto", "ovr", "multinomial")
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
            return import_module("mcflearn._dask.predicting").by_chunk(self, method.__name__, X)
        return method(self, X)

    return either


class LinearModel(BaseEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _data(self, X: Any, y: Any, sample_weight: Any) -> Data:
        if is_dask(X):
            return import_module("mcflearn._dask.data").training_data(self, X, y, sample_weight)
        return self._local_data(X, y, sample_weight)

    def _config(
        self,
        training: TrainingSet,
        loss: Any,
        noise: Any,
        level: Any,
        alpha: Any,
        multi_class: Any = None,
    ) -> FitConfig:
        names = getattr(self, "feature_names_in_", None)
        choose = partial(
            choose_noise, noise, level, training.columns, names, training.class_weights is not None
        )
        # The same object again lets a search over alpha reuse the matrices built for it.
        repeats = isinstance(level, float) and isinstance(noise, str | Noise)
        chosen_noise = training.cached("noise", (noise, level), choose) if repeats else choose()
        chosen_loss = choose_loss(
            check_choice("loss", loss, LOSSES),
            check_choice("approximation", getattr(self, "approximation", "auto"), APPROXIMATIONS),
            check_choice(
                "multi_class", multi_class or getattr(self, "multi_class", "auto"), MULTI_CLASS
            ),
            training,
            chosen_noise.corruption,
        )
        n_outputs = None if chosen_loss.form.multinomial else training.n_outputs
        return FitConfig(
            chosen_loss,
            chosen_noise,
            check_non_negative("alpha", alpha),
            check_penalty_factor(self.penalty_factor, len(training.columns), n_outputs),
            check_flag("fit_intercept", self.fit_intercept),
            check_non_negative("tol", self.tol),
            check_count("max_iter", self.max_iter),
        )

    def _adopt(self, model: Model, data: Data) -> None:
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
            return import_module("mcflearn._dask.predicting").score(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)

    def _local_data(self, X: Any, y: Any, sample_weight: Any) -> Data:
        X = check_matrix(
            self, X, reset=True, trust_columns=sample_weight is self.class_weight is None
        )
        return Data.for_classes(X, y, sample_weight, self.class_weight)

    def _adopt(self, model: Model, data: Data) -> None:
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
            return import_module("mcflearn._dask.predicting").score(self, X, y, sample_weight)
        return super().score(X, y, sample_weight)

    def _local_data(self, X: Any, y: Any, sample_weight: Any) -> Data:
        X = check_matrix(self, X, reset=True, trust_columns=sample_weight is None)
        return Data.for_numbers(X, y, sample_weight)

    def _adopt(self, model: Model, data: Data) -> None:
        super()._adopt(model, data)
        if data.one_target:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
