"""MNIST test error when pixels read 0 without notice. All tuning is on training rows."""

from functools import cache, partial

from sklearn.linear_model import LogisticRegression

from benchmarks import datasets
from benchmarks.gaps import kept
from benchmarks.measures import print_table
from mcflearn import MCFClassifierCV, corrupt

RATES = (0.5, 0.7, 0.9)
HELD_OUT = 10_000


def error(model, rate: float) -> str:
    _, _, X, y = datasets.mnist()
    return f"{100 * (1 - model.score(corrupt(X, 'deletion', rate, 0), y)):.1f}"


def logistic() -> list[str]:
    """With the C that suits each rate on held-out training rows."""
    X, y, _, _ = datasets.mnist()
    model = partial(LogisticRegression, solver="newton-cg", tol=1e-3)
    trials = {10.0**k: model(C=10.0**k).fit(X[HELD_OUT:], y[HELD_OUT:]) for k in range(-5, 1)}
    refit = cache(lambda C: model(C=C).fit(X, y))

    def tuned(rate: float) -> LogisticRegression:
        held_out = corrupt(X[:HELD_OUT], "deletion", rate, 0)
        return refit(max(trials, key=lambda C: trials[C].score(held_out, y[:HELD_OUT])))

    return [error(tuned(rate), rate) for rate in RATES]


def main() -> None:
    X, y, _, _ = datasets.mnist()
    ours = [error(MCFClassifierCV(test_corruption=("deletion", r)).fit(X, y), r) for r in RATES]
    print_table(
        ["MNIST test error (%), by the pixels zeroed", *(f"{rate:.0%}" for rate in RATES)],
        [
            ["`MCFClassifierCV`, tuned for each rate", *ours],
            ["Logistic regression, tuned for each rate", *kept("mnist-zeros", logistic)],
        ],
    )
