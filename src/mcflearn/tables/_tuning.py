"""One search by a self-tuning estimator, on one matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcflearn._selection.folds import DEFAULT_FOLDS
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._cv import MCFClassifierCV, MCFRegressorCV
from mcflearn.linear_model._estimators import MCFClassifier, MCFRegressor
from mcflearn.linear_model._features import FeatureMap
from mcflearn.linear_model._predictor import Predictor
from mcflearn.tables._settings import Settings


@dataclass(frozen=True, eq=False)
class Learned:
    predictor: Predictor
    params: dict[str, Any]  # loss, noise, noise_level and, where there is one, alpha
    cv_results: dict[str, Any]
    error: float  # by the search's own cross-validation
    rows: int  # how many that held out
    without_noise: Callable[[], float | None]


def tune(
    X: Matrix, y: Array, loss: str | None, features: FeatureMap, settings: Settings
) -> Learned:
    """``loss`` is the one to use unless the settings fix another, or None for regression."""
    # A Dask array has an empty example of its chunks.
    test = settings.test_corruption(dense=isinstance(getattr(X, "_meta", X), np.ndarray))
    noise, level = settings.noise, settings.noise_level
    if noise == "auto" and test is not None:
        noise = "centered_blankout" if test[0] == "missing" else test[0]
    tuning: dict[str, Any] = {
        "test_corruption": test,
        "time_budget": settings.time_left,
        "random_state": settings.random_state,
        "verbose": settings.verbose,
    }
    if level is not None or settings.fixed_noise is not None:
        tuning["noises"] = {noise: None if level is None else [level]}
    shared: dict[str, Any] = {"n_jobs": settings.n_jobs}
    if loss is None:
        search: Any = MCFRegressorCV(**tuning, **shared)
        plain: Any = MCFRegressor(**shared)
    else:
        loss = loss if settings.loss == "auto" else settings.loss
        shared["class_weight"] = settings.class_weight
        search, plain = MCFClassifierCV(loss, **tuning, **shared), MCFClassifier(loss, **shared)

    model = search.fit(X, y)
    results, best = search.cv_results_, search.best_index_
    # A search always tries level 0 too, which must not win over a level that the user fixed.
    if level is not None and search.noise_level_ != level:
        best = _best_at(results, level)
        params = {name: v for name, v in results["params"][best].items() if name != "loss"}
        model = plain.set_params(**params).fit(X, y)
    # A mean of the folds' roots would hide a large residual that only one fold has.
    errors = (
        np.sqrt(np.abs(results["mean_test_score"])) if loss is None else results["mean_test_error"]
    )
    clean = _best_at(results, 0)
    n_held_out = len(y) * int(results["n_folds"].max()) // DEFAULT_FOLDS
    return Learned(
        replace(model.predictor_, features=features),
        results["params"][best]
        | {"noise": model.noise_ if isinstance(model.noise_, str) else noise},
        results,
        float(errors[best]),
        getattr(search, "traffic_", {}).get("held_out_rows", n_held_out),
        lambda: None if clean is None else float(errors[clean]),
    )


def _best_at(results: dict[str, Any], level: float) -> int | None:
    tried = np.flatnonzero(results["param_noise_level"] == level)
    return int(tried[results["mean_test_score"][tried].argmax()]) if len(tried) else None
