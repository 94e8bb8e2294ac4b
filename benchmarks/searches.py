"""The self-tuning estimators and prediction, beside their scikit-learn counterparts."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline

from benchmarks import datasets
from benchmarks.fits import table
from benchmarks.measures import best_time, calibration_error, duration, print_table
from mcflearn import MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV, corrupt


def tuned() -> Iterator[list[str]]:
    for name in datasets.AMAZON:
        X, y, X_test, y_test = datasets.counts(name)
        models = MCFClassifierCV(), LogisticRegressionCV(scoring="neg_log_loss", n_jobs=-1)
        ours, theirs = (best_time(partial(model.fit, X, y), 1.5, warm=True) for model in models)
        classes = np.searchsorted(models[0].classes_, y_test)
        probabilities = [model.predict_proba(X_test) for model in models]
        plain = MCFClassifier(noise_level=0.9).fit(X, y).predict_proba(X_test)
        yield [
            name,
            f"{duration(ours)} / {duration(theirs)}",
            " / ".join(f"{100 * (p.argmax(axis=1) != classes).mean():.1f}" for p in probabilities),
            " / ".join(f"{log_loss(classes, p):.3f}" for p in probabilities),
            " / ".join(f"{calibration_error(p, classes):.3f}" for p in probabilities),
            f"{calibration_error(plain, classes):.3f}",
        ]


def calls() -> Iterator[list[str]]:
    def row(name: str, models: tuple[Any, Any], method: str, *arguments: Any) -> list[str]:
        ours, theirs = (
            best_time(lambda m=m: getattr(m, method)(*arguments), 0.3, most=200) for m in models
        )
        return [name, duration(ours), duration(theirs), f"{theirs / ours:.1f}×"]

    def with_means(model: Any) -> Any:
        return make_pipeline(SimpleImputer(), model)

    X, y = table(200, 20, np.float64)
    yield row("Classifier on 200 x 20", (MCFClassifier(), LogisticRegression()), "fit", X, y)
    yield row("Regressor on 200 x 20", (MCFRegressor(), Ridge()), "fit", X, y)
    X, y = table(50_000, 50, np.float64)
    yield row("Regressor on 50,000 x 50", (MCFRegressor(), Ridge()), "fit", X, y)
    yield row(
        "Its search, beside `RidgeCV`",
        (MCFRegressorCV(), RidgeCV(np.logspace(-3, 5, 9))),
        "fit",
        X,
        y,
    )
    holed = corrupt(X, "missing", 0.2, random_state=0)
    imputing = MCFClassifier(), with_means(LogisticRegression())
    yield row("Classifier on 50,000 x 50 with NaN", imputing, "fit", holed, y)
    yield row(
        "Probabilities of a million rows with NaN",
        imputing,
        "predict_proba",
        np.tile(holed, (20, 1)),
    )
    models = MCFClassifier().fit(X, y), LogisticRegression().fit(X, y)
    yield row("Probabilities of a million rows", models, "predict_proba", np.tile(X, (20, 1)))
    yield row("Probabilities of one row", models, "predict_proba", X[:1])
    X, y = datasets.cached_counts("amazon-books")
    yield row("Regressor on amazon-books counts", (MCFRegressor(), Ridge()), "fit", X, y)
    models = MCFClassifier().fit(X, y), LogisticRegression().fit(X, y)
    yield row("Probabilities of one sparse row", models, "predict_proba", X[:1])


def main() -> None:
    with warnings.catch_warnings(action="ignore"):
        header = ["Time", "Test error, %", "Log loss", "Calibration error"]
        print_table(
            ["MCFClassifierCV / LogisticRegressionCV", *header, "The same, plain at q = 0.9"],
            tuned(),
        )
        print_table(["Call, all at defaults", "mcflearn", "scikit-learn", "Ratio"], calls())


if __name__ == "__main__":
    main()
