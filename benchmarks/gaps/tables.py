"""The table estimators on the numeric columns of public tables, when cells are empty."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import BayesianRidge
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.gaps import (
    Pattern,
    at_random,
    damaged,
    iterative_imputer,
    kept,
    timed,
    with_each_pattern,
)
from benchmarks.measures import duration, geometric_mean, print_table
from benchmarks.tables import load
from mcflearn import TableClassifier, TableRegressor

OTHERS = ("adult", "credit", "churn", "planets", "ames", "diamonds", "taxis", "hotel", "chicago")
WITH_CLASSES = ("landsat", *OTHERS[:4])
TEST_ROWS = 2000
COLUMNS = ["mcflearn", "No noise", "Means", "`KNNImputer`", "`IterativeImputer`", "Boosted trees"]


def bands(count: int) -> Pattern:
    """Column i of landsat is band i mod 4."""
    return lambda X, rng: np.tile(rng.random((len(X), 4)).argsort(axis=1) < count, 9)


def run_of(share: float) -> Pattern:
    """Neighbouring columns, and at least one, from a random place in each row."""

    def pattern(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        width, length = X.shape[1], max(1, int(share * X.shape[1]))
        offsets = np.arange(width) - rng.integers(width - length + 1, size=(len(X), 1))
        return (offsets >= 0) & (offsets < length)

    return pattern


PATTERNS = {
    "landsat": {"one band": bands(1), "two bands": bands(2)},
    "meats": {"30% of cells": at_random(0.3), "one column": run_of(0)},
} | {name: {"half the columns": run_of(0.5)} for name in OTHERS}


class Numbers:
    """One table's numeric columns."""

    def __init__(self, name: str) -> None:
        (X, self.y), (X_test, y_test) = load(name, "train"), load(name, "test")
        self.name, self.columns = name, X.select_dtypes("number").columns
        self.X = X[self.columns].to_numpy(float)
        # A small test set is repeated, to average over its gaps.
        rows = np.resize(np.random.default_rng(0).permutation(len(X_test)), TEST_ROWS)
        self.X_test, self.y_test = (
            X_test[self.columns].to_numpy(float)[rows],
            np.asarray(y_test)[rows],
        )
        self.tests = [damaged(self.X_test, pattern) for pattern in PATTERNS[name].values()]

    def fitted(self, **settings: Any) -> Any:
        kind = TableClassifier if self.name in WITH_CLASSES else TableRegressor
        frame = pd.DataFrame(self.X, columns=self.columns)
        return timed(kind(estimate_error=False, **settings).fit, frame, self.y)[0]

    def loss(self, model: Any, X: np.ndarray) -> float:
        frame = pd.DataFrame(X, columns=self.columns)
        if self.name == "landsat":
            return 100 * float(np.mean(model.predict(frame) != self.y_test))
        if self.name in WITH_CLASSES:
            return log_loss(self.y_test, model.predict_proba(frame), labels=model.classes_)
        return root_mean_squared_error(self.y_test, model.predict(frame))

    def imputed(self, imputer: Any) -> list[tuple[list, float]]:
        """Each test set with its gaps filled, and the time that took."""
        centre, scale = np.nanmean(self.X, axis=0), np.nanstd(self.X, axis=0)
        scale[scale == 0] = 1
        timed(imputer.fit, (self.X - centre) / scale)
        runs = [timed(imputer.transform, (X - centre) / scale) for X in self.tests]
        return [((centre + scale * X).tolist(), seconds) for X, seconds in runs]

    def trees(self) -> list[tuple[float, float]]:
        for_classes = self.name in WITH_CLASSES
        kind = HistGradientBoostingClassifier if for_classes else HistGradientBoostingRegressor
        X = with_each_pattern(self.X, [at_random(0), *PATTERNS[self.name].values()])
        model = kind(early_stopping=True, max_iter=500, random_state=0)
        model.fit(pd.DataFrame(X, columns=self.columns), self.y)
        return [timed(self.loss, model, X) for X in self.tests]


def measure(name: str) -> tuple[float, np.ndarray]:
    """The loss with no gaps, and (patterns, COLUMNS, 2) losses and times."""
    table = Numbers(name)
    model = table.fitted()
    found = [
        [timed(table.loss, each, X) for X in table.tests]
        for each in (model, table.fitted(noise_level=0))
    ]
    imputers = {
        "means": SimpleImputer(),
        "knn": KNNImputer(),
        "iterative": iterative_imputer(estimator=BayesianRidge()),
    }
    for kind, imputer in imputers.items():
        runs = kept(f"{name}-{kind}", partial(table.imputed, imputer))
        found.append([np.add(timed(table.loss, model, np.array(X)), (0, took)) for X, took in runs])
    found.append(kept(f"{name}-trees", table.trees))
    return timed(table.loss, model, table.X_test)[0], np.swapaxes(found, 0, 1)


def main() -> None:
    results = {name: measure(name) for name in PATTERNS}
    rows = [
        [
            name,
            gaps,
            *(f"{loss:.4g}" if loss < 1e4 else f"{loss:.0f}" for loss in (whole, *row[:, 0])),
        ]
        for name, (whole, found) in results.items()
        for gaps, row in zip(PATTERNS[name], found, strict=True)
    ]
    others = np.array([results[name][1][0, :, 0] for name in OTHERS])
    ratios = (others / others[:, [COLUMNS.index("`KNNImputer`")]]).T
    rows.append(
        ["the last nine, over `KNNImputer`", "", "", *(f"{geometric_mean(r):.3f}" for r in ratios)]
    )
    times = np.concatenate([found[:, :, 1] for _, found in results.values()]).T
    rows.append(
        [f"time for {TEST_ROWS:,} rows", "", "", *(duration(geometric_mean(t)) for t in times)]
    )
    print_table(["Table", "Gaps", "With no gaps", *COLUMNS], rows)
