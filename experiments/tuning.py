"""Cross-validates the penalty at one fixed noise level.

The self-tuning estimators look only for the best level, and leave the others half tuned.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.model_selection import KFold

from mcflearn import MCFClassifier

LOSSES = ("quadratic", "exponential", "logistic")
ALPHA_STEP = 4
ALPHA_RANGE = (4.0**-5, 4.0**10)


@dataclass(frozen=True)
class Split:
    X_train: Any
    y_train: np.ndarray
    X_test: Any
    y_test: np.ndarray


@dataclass(frozen=True)
class Trial:
    cv_error: float
    model: MCFClassifier  # as fitted on the first fold

    def refit(self, data: Split) -> MCFClassifier:
        return deepcopy(self.model).fit(data.X_train, data.y_train)


def classifier(loss: str, noise: str, level: float, alpha: float, **options) -> MCFClassifier:
    """The published method: its logistic loss is Jensen's bound."""
    settings = {"approximation": "jensen", "calibrate": False, "warm_start": True, "n_jobs": 1}
    return MCFClassifier(loss, noise, level, alpha, **settings | options)


def error(model: Any, split: Split) -> float:
    return float(100 * np.mean(model.predict(split.X_test) != split.y_test))


def folds_of(data: Split, n_folds: int, n_run: int | None = None) -> list[Split]:
    """The first ``n_run`` shuffled folds of the training part."""
    X, y = data.X_train, data.y_train
    splits = islice(KFold(n_folds, shuffle=True, random_state=0).split(y), n_run)
    return [Split(X[train], y[train], X[held], y[held]) for train, held in splits]


def sample_of(data: Split, n_rows: int, n_columns: int | None = None) -> Split:
    """Random rows of both parts, and the columns most used in training."""
    rng = np.random.default_rng(0)
    train, test = (rng.permutation(len(y))[:n_rows] for y in (data.y_train, data.y_test))
    X_train, X_test = data.X_train[train], data.X_test[test]
    if n_columns is not None:
        kept = np.sort(np.argsort(-X_train.getnnz(axis=0), kind="stable")[:n_columns])
        X_train, X_test = X_train[:, kept], X_test[:, kept]
    return Split(X_train, data.y_train[train], X_test, data.y_test[test])


def tune_alpha(model: MCFClassifier, folds: Sequence[Split], patience: int = 1) -> list[Trial]:
    """Walk from ``model.alpha`` until ``patience`` steps either side of the best are no better.

    Returns what was tried, the best first.
    """
    trials: dict[float, Trial] = {}
    fitted: dict[float, list[MCFClassifier]] = {}
    untried = [model.alpha]
    while untried:
        alpha = untried[0]
        nearest = min(fitted, key=lambda other: abs(np.log(other / alpha)), default=None)
        starts = [model] * len(folds) if nearest is None else fitted[nearest]
        fitted[alpha] = [
            deepcopy(start).set_params(alpha=alpha).fit(fold.X_train, fold.y_train)
            for start, fold in zip(starts, folds, strict=True)
        ]
        trials[alpha] = Trial(
            float(np.mean(list(map(error, fitted[alpha], folds)))), fitted[alpha][0]
        )
        best = min(trials, key=lambda alpha: trials[alpha].cv_error)
        around = [best * ALPHA_STEP**step for step in range(patience, -patience - 1, -1)]
        untried = [a for a in around if a not in trials and ALPHA_RANGE[0] <= a <= ALPHA_RANGE[1]]
    return sorted(trials.values(), key=lambda trial: trial.cv_error)


def sweep(
    model: MCFClassifier,
    settings: Sequence[tuple[str, float]],
    data: Split,
    folds: Sequence[Split],
    patience: int = 1,
) -> Iterator[dict]:
    """A record for each (noise, level). Each search starts where the one before ended."""
    for noise, level in settings:
        best = tune_alpha(model.set_params(noise=noise, noise_level=level), folds, patience)[0]
        yield {
            "loss": model.loss,
            "noise": noise,
            "level": level,
            "alpha": best.model.alpha,
            "cv_error": best.cv_error,
            "error": error(best.refit(data), data),
        }
        model = best.model
