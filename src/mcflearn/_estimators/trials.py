"""Fits one candidate on one fold, and scores it on the rows held out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mcflearn._estimators.data import Data
from mcflearn._estimators.plain import MCFClassifier, MCFRegressor
from mcflearn._fitting.calibration import brier_scores, calibrated_link
from mcflearn._fitting.missing import stretched_fully
from mcflearn._fitting.model import Model, train
from mcflearn._fitting.recipe import Recipe
from mcflearn._fitting.sample import Scored
from mcflearn._fitting.search import Trial
from mcflearn._fitting.training import Training
from mcflearn._scoring import best_classes
from mcflearn._types import Array


@dataclass(frozen=True)
class Fold:
    training: Training
    rows: Array  # the held-out rows' numbers in the whole data set
    held_out: Data

    @cached_property
    def has_nan(self) -> bool:
        X = self.held_out.X
        return bool(np.isnan(X if isinstance(X, np.ndarray) else X.data).any())


@dataclass(frozen=True)
class Scorer:
    """A scikit-learn scorer, with what it is to be given beside the rows."""

    function: Callable[..., float]
    metadata: dict[str, Any]
    n_rows: int

    def __call__(self, model: Model, fold: Fold) -> float:
        data = fold.held_out
        estimator = MCFRegressor() if data.classes is None else MCFClassifier()
        estimator._adopt(model, data)
        estimator.n_features_in_ = data.X.shape[1]
        metadata = {name: self._at(value, fold.rows) for name, value in self.metadata.items()}
        if data.classes is None:
            y = data.target[:, 0] if data.one_target else data.target
            return float(self.function(estimator, data.X, y, **metadata))
        try:
            return float(self.function(estimator, data.X, data.classes[data.target], **metadata))
        except ValueError:
            absent = np.setdiff1d(np.arange(len(data.classes)), data.target)
            if len(absent) == 0:
                raise
        # Metrics of probabilities want every class in y, so each absent one gets a weightless row.
        rows = np.r_[: len(data.target), np.zeros_like(absent)]
        metadata = {name: self._at(value, fold.rows[rows]) for name, value in self.metadata.items()}
        weight = metadata.get("sample_weight", 1.0) * (np.arange(len(rows)) < len(data.target))
        y = data.classes[np.r_[data.target, absent]]
        return float(
            self.function(estimator, data.X[rows], y, **metadata | {"sample_weight": weight})
        )

    def _at(self, value: Any, rows: Array) -> Any:
        return np.asarray(value)[rows] if np.shape(value)[:1] == (self.n_rows,) else value


def run_trial(fold: Fold, recipe: Recipe, start: Model | None) -> Trial:
    model = train(fold.training, recipe, None if start is None else start.fit)
    trial = _judge(model, fold.held_out, False)
    bolder = stretched_fully(model.missing_rule)
    if model.link is None or bolder is model.missing_rule or not fold.has_nan:
        return trial
    rival = _judge(replace(model, missing_rule=bolder), fold.held_out, True)
    return rival if rival.loss < trial.loss else trial


def _judge(model: Model, data: Data, is_stretched_fully: bool) -> Trial:
    scored = Scored(data.scores(model), data.target, data.weight)
    share = scored.weight / scored.weight.sum()
    if data.classes is None:
        loss = share @ ((scored.scores - scored.target) ** 2).mean(axis=1)
        error = np.sqrt(loss)
    else:
        # Judged as it would be used. Error alone is too coarse to steer by.
        link = calibrated_link(model.recipe.loss, scored, by_log_loss=True)
        model = replace(model, link=link)
        loss = share @ brier_scores(link, scored)
        error = share @ (best_classes(scored.scores) != scored.target)
    return Trial(float(loss), float(error), scored.weight.sum(), model, scored, is_stretched_fully)
