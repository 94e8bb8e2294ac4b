"""Scores a candidate's models on the rows that their folds hold out."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mcflearn._core.fitting.sample import Scored
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._selection.calibration import brier_scores, calibrated_link
from mcflearn._selection.data import Data
from mcflearn._selection.search import Trial
from mcflearn._types import Array
from mcflearn.linear_model._estimators import MCFClassifier, MCFRegressor
from mcflearn.linear_model._missing import variants
from mcflearn.linear_model._model import Model
from mcflearn.linear_model._scoring import best_classes


@dataclass(frozen=True)
class Fold:
    training: Callable[[], TrainingSet]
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
        try:
            return self._score(model, fold)
        except TypeError as error:
            if "sample_weight" not in self.metadata or "sample_weight" not in str(error):
                raise
        warnings.warn("scoring takes no sample_weight, so its scores are unweighted.", stacklevel=2)
        del self.metadata["sample_weight"]
        return self._score(model, fold)

    def _score(self, model: Model, fold: Fold) -> float:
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


def score_held_out(model: Model, fold: Fold) -> list[tuple[Model, Scored]]:
    """Under each rule for NaN that is worth trying."""
    data, rules = fold.held_out, [model.missing_rule]
    if model.missing_rule.redundancy > 0 and fold.has_nan:
        rules = variants(model.missing_rule, for_classes=data.classes is not None)
    models = [replace(model, missing_rule=rule) for rule in rules]
    return [(model, Scored(data.scores(model), data.target, data.weight)) for model in models]


def judge(by_fold: Sequence[list[tuple[Model, Scored]]]) -> list[Trial]:
    """Choose the rule for NaN and calibrate over all these folds: one alone could be overfitted."""
    rivals = [
        _trials([options[k if k < len(options) else 0] for options in by_fold], k)
        for k in range(max(map(len, by_fold)))
    ]
    return min(rivals, key=lambda trials: sum(trial.loss * trial.weight for trial in trials))


def _trials(results: list[tuple[Model, Scored]], rule_variant: int) -> list[Trial]:
    models, parts = zip(*results, strict=True)
    link = models[0].link
    if link is not None:
        link = calibrated_link(models[0].config.loss, Scored.joined(parts), by_log_loss=True)
    trials = []
    for model, scored in results:
        share = scored.weight / scored.weight.sum()
        if link is None:
            loss = error = share @ ((scored.scores - scored.target) ** 2).mean(axis=1)
        else:
            # Error alone is too coarse to steer by.
            loss = share @ brier_scores(link, scored)
            error = share @ (best_classes(scored.scores) != scored.target)
        calibrated = replace(model, link=link)
        trials.append(
            Trial(float(loss), float(error), scored.weight.sum(), calibrated, scored, rule_variant)
        )
    return trials
