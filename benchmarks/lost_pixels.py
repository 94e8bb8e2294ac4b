"""MNIST test error when pixels are lost, silently or marked NaN. All tuning is on training rows."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks import datasets
from benchmarks.measures import duration, print_table
from mcflearn import MCFClassifierCV, corrupt

RATES = (0.0, 0.5, 0.7, 0.9)
N_MASKS = 5
HELD_OUT = 10_000


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    return function(*arguments), time.perf_counter() - began


def as_zeros(X: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(X), 0, X)


def rows() -> Iterator[list[str]]:
    X, y, X_test, y_test = datasets.mnist()
    means = X.mean(axis=0)
    masked = {
        r: [corrupt(X_test, "missing", r, seed) for seed in range(N_MASKS if r else 1)]
        for r in RATES
    }

    def row(
        name: str, fits: dict[float, tuple[Any, float]], prepare: Any = np.asarray
    ) -> list[str]:
        errors, seconds = [], []
        for rate in RATES:
            if rate not in fits:
                errors.append("")
                continue
            runs = [
                timed(lambda Z, r=rate: fits[r][0].predict(prepare(Z)), Z) for Z in masked[rate]
            ]
            errors.append(f"{100 * np.mean([labels != y_test for labels, _ in runs]):.2f}")
            seconds += [took for _, took in runs]
        training = np.mean([took for _, took in fits.values()])
        return [name, *errors, duration(training), duration(np.median(seconds))]

    def tuned(noise: str, rate: Any) -> tuple[Any, float]:
        return timed(MCFClassifierCV(test_corruption=(noise, rate)).fit, X, y)

    def as_means(Z: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(Z), means, Z)

    def rescaled(Z: np.ndarray) -> np.ndarray:
        return means + as_zeros(Z - means) / (1 - np.isnan(Z).mean(axis=1, keepdims=True))

    yield row(
        "Zeros: mcflearn, tuned for each rate",
        {r: tuned("deletion", r) for r in RATES[1:]},
        as_zeros,
    )
    yield row("NaN: mcflearn, tuned for each rate", {r: tuned("missing", r) for r in RATES[1:]})
    yield row("NaN: mcflearn, one model", dict.fromkeys(RATES, tuned("missing", list(RATES))))

    # Logistic regression gets the C that suits each rate and treatment on held-out training rows.
    logistic = partial(LogisticRegression, solver="newton-cg", tol=1e-3)
    trials, searching = timed(
        lambda: {C: logistic(C=C).fit(X[HELD_OUT:], y[HELD_OUT:]) for C in 10.0 ** np.arange(-5, 1)}
    )
    refits: dict[float, tuple[Any, float]] = {}
    for name, prepare in (
        ("Zeros", as_zeros),
        ("NaN as means", as_means),
        ("NaN rescaled", rescaled),
    ):
        fits = {}
        for rate in RATES:
            held_out = prepare(corrupt(X[:HELD_OUT], "missing", rate, 0))
            C = max(trials, key=lambda C, Z=held_out: trials[C].score(Z, y[:HELD_OUT]))
            refits[C] = refits.get(C) or timed(logistic(C=C).fit, X, y)
            fits[rate] = refits[C][0], refits[C][1] + searching
        yield row(f"{name}: L2 logistic, tuned for each rate", fits, prepare)

    # Trees learn where to send NaN only from rows that have some, so each rate gets a share.
    holed = np.empty_like(X)
    for k, rate in enumerate(RATES):
        holed[k :: len(RATES)] = corrupt(X[k :: len(RATES)], "missing", rate, k)
    trees = timed(HistGradientBoostingClassifier(random_state=0).fit, holed, y)
    yield row(
        "NaN: boosted trees, one model, trained on rows with NaN", dict.fromkeys(RATES, trees)
    )


def main() -> None:
    header = ["Model", *(f"{rate:.0%} lost" for rate in RATES), "Training", "Predicting 10,000"]
    with warnings.catch_warnings(action="ignore"):
        print_table(header, rows())


if __name__ == "__main__":
    main()
