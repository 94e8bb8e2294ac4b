"""Every loss under every noise, and other shapes of data, beside the fastest plain solver."""

import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfTransformer

from benchmarks import datasets
from benchmarks.measures import duration, print_table
from benchmarks.races import PlainProblem, Result, fastest, ours
from mcflearn.noise import NOISES

FORMS = {
    "logistic, Jensen": {"loss": "logistic", "approximation": "jensen"},
    "logistic, Gaussian": {"loss": "logistic", "approximation": "gaussian"},
    "exponential": {"loss": "exponential"},
    "squared hinge": {"loss": "squared_hinge"},
    "quadratic": {"loss": "quadratic"},
}
BLANKOUT = {"noise": "blankout"}


def tfidf(X: Any, y: Any) -> tuple:
    return TfidfTransformer(sublinear_tf=True).fit_transform(X), y


def table(n_rows: int, n_features: int, dtype: Any) -> tuple:
    X, y = make_classification(
        n_rows,
        n_features,
        n_informative=n_features // 2,
        n_redundant=n_features // 5,
        random_state=0,
    )
    return X.astype(dtype), y


# Name: (data, the settings to try on it).
CASES: dict[str, tuple[Callable[[], tuple], list[dict[str, Any]]]] = {
    "200 x 20 table": (lambda: table(200, 20, np.float64), [{}]),
    "100,000 x 100 table, float32": (
        lambda: table(100_000, 100, np.float32),
        [{}, {"loss": "quadratic"}],
    ),
    "20,000 x 300 table, float64": (
        lambda: table(20_000, 300, np.float64),
        [{}, {"approximation": "jensen"}],
    ),
    "amazon-dvd tf-idf": (
        lambda: tfidf(*datasets.cached_counts("amazon-dvd")),
        [BLANKOUT, BLANKOUT | {"loss": "squared_hinge"}],
    ),
    "20news word tf-idf, 20 classes": (
        lambda: tfidf(*datasets.cached_counts("20news", longest=1)),
        [BLANKOUT],
    ),
    "dmoz-sports counts, 27 classes": (
        lambda: datasets.cached_counts("dmoz-sports"),
        [BLANKOUT],
    ),
    "reuters65 counts, 65 classes": (
        lambda: datasets.svmlight("reuters65")[:2],
        [BLANKOUT, BLANKOUT | {"approximation": "jensen"}],
    ),
    "MNIST, 10,000 rows, float32": (
        lambda: tuple(part[:10_000] for part in datasets.mnist()[:2]),
        [{}, {"noise": "centered_blankout"}],
    ),
}


def best_peers(X: Any, y: Any, loss: str) -> tuple[Result, Result]:
    """scikit-learn's fastest solver, and the fastest of all."""
    plain = PlainProblem(X, y, loss)
    theirs = fastest(plain.scikit_learn())
    return theirs, fastest(plain.others(), theirs)


def losses_and_noises(name: str = "amazon-electronics") -> None:
    X, y = datasets.cached_counts(name)

    peers = cache(partial(best_peers, X, y))

    def rows() -> Iterator[list[str]]:
        for form, settings in FORMS.items():
            rivals = peers(settings["loss"].replace("exponential", "logistic"))
            ratios = []
            for noise in NOISES:
                level = 0.1 if noise in ("gaussian", "laplace") else None
                seconds = ours(X, y, noise=noise, noise_level=level, **settings).race().seconds
                ratios.append(" / ".join(f"{rival.seconds / seconds:.1f}×" for rival in rivals))
            yield [form, " / ".join(map(_named, rivals)), *ratios]

    print_table(["Loss", "scikit-learn's fastest / fastest peer", *NOISES], rows())


def shapes(names: tuple[str, ...] = tuple(CASES)) -> None:
    def rows() -> Iterator[list[str]]:
        for name in names:
            load, tried = CASES[name]
            X, y = load()
            peers = cache(partial(best_peers, X, y))
            for settings in tried:
                loss = settings.get("loss", "logistic")
                seconds = ours(X, y, **settings).race().seconds
                yield [
                    name,
                    ", ".join(settings.values()) or "defaults",
                    duration(seconds),
                    *(f"{_named(peer)} ({peer.seconds / seconds:.1f}×)" for peer in peers(loss)),
                ]

    print_table(["Data", "Settings", "mcflearn", "scikit-learn's fastest", "Fastest peer"], rows())


def _named(result: Result) -> str:
    return f"{result.name}, {duration(result.seconds)}"


def main() -> None:
    losses_and_noises()
    shapes()


if __name__ == "__main__":
    if len(sys.argv) > 1:
        shapes(tuple(name for name in CASES if any(word in name for word in sys.argv[1:])))
    else:
        main()
