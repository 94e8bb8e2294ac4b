"""The estimators that fit the one model they are asked for."""

import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mcflearn._core.fitting.data import RowSource
from mcflearn._core.fitting.fit import Fit
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.workers import Workers
from mcflearn._io.files.errors import check_classes
from mcflearn._types import Rows
from mcflearn._utils.parameters import check_flag
from mcflearn.linear_model._base import (
    LinearClassifier,
    LinearModel,
    LinearRegressor,
    unchanged_on_error,
)
from mcflearn.linear_model._missing import (
    Trial,
    before_averaging,
    complete,
    fit_effort,
    spread_over,
)
from mcflearn.linear_model._model import train
from mcflearn.noise._choice import NoiseSpec

TRAFFIC = "; {rounds} round trips, {bytes_sent:,} bytes sent, {bytes_received:,} received"


class _PlainFit(LinearModel):
    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Minimise the expected loss under the noise.

        Parameters
        ----------
        X : array-like, sparse matrix, dataframe or Dask array of shape (n_rows, n_features)
            NaN marks an absent value. X is never changed, and never made dense.
        y : array-like of shape (n_rows,), or (n_rows, n_targets) for regression
            For tags, a list of them for each row, or a 0/1 array, sparse matrix or dataframe.
        sample_weight : array-like of shape (n_rows,), optional
            A weight of 2 is the same as listing the row twice.

        Returns
        -------
        self
        """
        began = time.perf_counter()
        with unchanged_on_error(self), Workers(self.n_jobs) as workers:
            data = self._data(X, y, sample_weight)
            if data.kind == "classes" and data.classes is not None:
                # No rows are held out here, so a class may have only one.
                check_classes(len(data.classes), data.n_rows, "y", fewest=data.n_rows)
            training = data.training(workers)
            calibrate = check_flag("calibrate", getattr(self, "calibrate", True))
            has_gaps = training.columns.absent.any()
            effort = fit_effort(training) if calibrate or has_gaps else None
            completed = complete(data, training, workers, effort)
            training = completed.training
            loss = getattr(self, "loss", "quadratic")
            config = self._options().config(
                training, loss, self.noise, self.noise_level, self.alpha
            )
            start = (
                self._start(data, training) if check_flag("warm_start", self.warm_start) else None
            )
            unit_weights = np.ones(1) if data.kind == "tags" else data.class_factors
            model = train(training, config, start, unit_weights if calibrate else None)
            if calibrate and has_gaps and model.link:
                trial = Trial(data.fetch(spread_over(data.n_rows))[1], model.fit, completed.missing)
                model = replace(model, link=before_averaging(model.link, [trial]))
            self._adopt(replace(model, missing_rule=completed.missing), data)
        if self.verbose:
            print(
                f"{type(self).__name__}: {model.fit.n_steps} steps, {model.fit.n_products} "
                f"passes over the rows, {time.perf_counter() - began:.3g} s"
                + (TRAFFIC.format(**data.traffic) if data.traffic else ""),
                file=sys.stderr,
            )
        self._warn_if_short(model)
        return self

    def _start(self, data: RowSource, training: TrainingSet) -> Fit | None:
        """The last fit, if it was for the same features and classes."""
        if not hasattr(self, "coef_"):
            return None
        weights = np.atleast_2d(self.coef_).T
        if weights.shape != (len(training.columns), training.n_outputs):
            return None
        if data.classes is not None and not np.array_equal(data.classes, self.classes_):
            return None
        return Fit(weights, np.atleast_1d(self.intercept_))


class MCFClassifier(_PlainFit, LinearClassifier):
    """A linear classifier trained on infinitely many corrupted copies of the data.

    It minimises ``sum_n s_n E[loss(w . corrupted(x_n) + b, y_n)] + alpha |w|^2 / 2`` in closed
    form. With ``noise_level=0`` and the logistic loss it is ``LogisticRegression(C=1 / alpha)``.

    Parameters
    ----------
    loss : {"logistic", "squared_hinge", "quadratic", "exponential"}, default="logistic"
    noise : str, Noise or list of (noise, level, columns), default="auto"
        One of "blankout", "centered_blankout", "deletion", "gaussian", "laplace", "poisson",
        "subsampling" and "thinning", or your own :class:`mcflearn.noise.Noise`. A list gives groups
        of columns (positions, names, a mask or a slice) their own noise, and leaves the rest clean.
        "auto" is blankout where zero means absent, and mild centred blankout elsewhere.
    noise_level : float or array-like of shape (n_features,), optional
        0 is no noise. None is 0.5 for a probability and 1 for a scale; with ``noise="auto"`` it
        falls as rows come to outnumber features.
    alpha : float, default=1.0
        The strength of the L2 penalty.
    penalty_factor : array-like of shape (n_features,) or (n_outputs, n_features), optional
        Multiplies ``alpha`` for each weight. A multinomial model takes the first shape only.
    approximation : {"auto", "jensen", "gaussian"}, default="auto"
        How the expected logistic loss is computed. "auto" is Jensen's bound for two classes of
        counts, and otherwise the Gaussian approximation.
    multi_class : {"auto", "ovr", "multinomial"}, default="auto"
        "auto" is multinomial for the logistic loss. It is one-vs-rest for the others, and for
        hundreds of classes on data so large that they would not fit in memory together.
    calibrate : bool, default=True
        Whether ``predict_proba`` corrects the underconfidence that noise causes. Weights, and
        predictions for complete rows, are the same either way. False also fits no density to
        complete training rows, so that a NaN is later judged by its own column alone.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
    tol : float, default=1e-3
        The relative gap ``(F - F*) / F*`` to reach. 1e-10 or less goes as far as float64 allows.
    max_iter : int, default=200
        The most Newton steps to take. Ten passes of coordinate descent count as one.
    warm_start : bool, default=False
        Whether Newton's method starts from the last fit's weights. Coordinate descent, which
        serves most sparse data, is faster afresh.
    n_jobs : int, optional
        The number of threads. None is every core that the process may use.
    verbose : bool, default=False
        Whether to report the solver's work on standard error.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    classes_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    noise_, noise_level_, approximation_, multi_class_
        What was used, or None where the choice did not arise.
    link_, missing_rule_
        How scores become probabilities, and how rows with NaN are scored.
    predictor_ : Predictor
        The whole fitted model, of which the weights, the link and the rule for NaN are parts.
    traffic_ : dict
        Only after a fit on Dask: counts of its round trips, bytes, blocks and workers.

    Examples
    --------
    >>> from mcflearn import MCFClassifier
    >>> counts = [[2, 0, 1], [1, 0, 0], [0, 3, 1], [0, 1, 0]]
    >>> model = MCFClassifier(noise="blankout", noise_level=0.5)
    >>> model.fit(counts, ["good", "good", "bad", "bad"]).predict([[0, 2, 1]]).tolist()
    ['bad']
    """

    def __init__(
        self,
        loss: str = "logistic",
        noise: NoiseSpec = "auto",
        noise_level: ArrayLike | None = None,
        alpha: float = 1.0,
        penalty_factor: ArrayLike | None = None,
        approximation: str = "auto",
        multi_class: str = "auto",
        calibrate: bool = True,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        tol: float = 1e-3,
        max_iter: int = 200,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.noise = noise
        self.noise_level = noise_level
        self.alpha = alpha
        self.penalty_factor = penalty_factor
        self.approximation = approximation
        self.multi_class = multi_class
        self.calibrate = calibrate
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose


class MCFRegressor(_PlainFit, LinearRegressor):
    """Least squares on infinitely many corrupted copies of the data, for one or many targets.

    It minimises ``sum_n s_n E[(w . corrupted(x_n) + b - y_n)^2] / 2 + alpha |w|^2 / 2`` exactly.
    With ``noise_level=0`` it is ``Ridge(alpha)``.

    Parameters
    ----------
    noise : str, Noise or list of (noise, level, columns), default="auto"
        The corruption to train under, as for :class:`MCFClassifier`.
    noise_level : float or array-like of shape (n_features,), optional
        0 is no noise. None is 0.5 for a probability and 1 for a scale; with ``noise="auto"`` it
        falls as rows come to outnumber features.
    alpha : float, default=1.0
        The strength of the L2 penalty.
    penalty_factor : array-like of shape (n_features,) or (n_targets, n_features), optional
        Multiplies ``alpha`` for each weight.
    fit_intercept : bool, default=True
    tol : float, default=1e-3
        The relative gap ``(F - F*) / F*`` to reach. 1e-10 or less goes as far as float64 allows.
    max_iter : int, default=200
        The most Newton steps to take. Ten passes of coordinate descent count as one.
    warm_start : bool, default=False
        Whether Newton's method starts from the last fit's weights. Coordinate descent, which
        serves most sparse data, is faster afresh.
    n_jobs : int, optional
        The number of threads. None is every core that the process may use.
    verbose : bool, default=False
        Whether to report the solver's work on standard error.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) for a one-dimensional y, else (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    target_ndim_ : int
        The number of dimensions of ``y``, which predictions have too.
    n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    noise_, noise_level_, missing_rule_, predictor_, traffic_
        As for :class:`MCFClassifier`.

    Examples
    --------
    >>> from mcflearn import MCFRegressor
    >>> model = MCFRegressor(noise="gaussian", noise_level=0.5, alpha=0)
    >>> model.fit([[-1], [1]], [-5, 5]).coef_.round(6).tolist()
    [4.0]
    """

    def __init__(
        self,
        noise: NoiseSpec = "auto",
        noise_level: ArrayLike | None = None,
        alpha: float = 1.0,
        penalty_factor: ArrayLike | None = None,
        fit_intercept: bool = True,
        tol: float = 1e-3,
        max_iter: int = 200,
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.noise = noise
        self.noise_level = noise_level
        self.alpha = alpha
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
