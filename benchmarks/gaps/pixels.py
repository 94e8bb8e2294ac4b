"""MNIST test error when pixels are marked NaN. Also draws the README's figure."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import KNNImputer, SimpleImputer

from benchmarks import datasets
from benchmarks.gaps import at_random, damaged, iterative_imputer, kept, timed, with_each_pattern
from benchmarks.measures import calibration_error, duration, print_table
from mcflearn import MCFClassifier, MCFClassifierCV

FIGURE = Path(__file__).parents[2] / "docs" / "figures" / "features_lost.png"
RATES = (0.0, 0.3, 0.5, 0.7, 0.9)
# The slow imputers learn from this many training rows, and get every tenth test row.
IMPUTER_ROWS, IMPUTED = 5000, slice(None, None, 10)


def square(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    corners = rng.integers(15, size=(2, len(X), 1))
    down, across = (np.arange(28) >= corners) & (np.arange(28) < corners + 14)
    return (down[:, :, None] & across[:, None]).reshape(X.shape)


PATTERNS = [*map(at_random, RATES), square]


def errors_of(predict: Callable[..., Any], training: float, rows: slice = slice(None)) -> dict:
    """The error under each pattern, and the time for 10,000 rows that have lost half."""
    _, _, X, y = datasets.mnist()
    runs = [timed(predict, damaged(X, pattern)[rows]) for pattern in PATTERNS]
    wrong = 100.0 * (np.array([labels for labels, _ in runs]) != y[rows])
    return {
        "errors": wrong.mean(axis=1).tolist(),
        "sampled": (wrong if rows == IMPUTED else wrong[:, IMPUTED]).mean(axis=1).tolist(),
        "training": training,
        "predicting": runs[RATES.index(0.5)][1] * len(y) / len(y[rows]),
    }


def imputed(imputer: Any, model: Any, training: float, rows: slice = slice(None)) -> dict:
    imputer, seconds = timed(
        imputer.fit, datasets.mnist()[0][: IMPUTER_ROWS if rows.step else None]
    )
    return errors_of(lambda X: model.predict(imputer.transform(X)), training + seconds, rows)


def trees() -> dict:
    X, y, _, _ = datasets.mnist()
    model = HistGradientBoostingClassifier(random_state=0)
    model, seconds = timed(model.fit, with_each_pattern(X, PATTERNS), y)
    return errors_of(model.predict, seconds)


def draw(results: dict[str, dict]) -> None:
    figure = Figure(figsize=(7, 4.2), dpi=150, layout="constrained")
    ax = figure.subplots()
    lines = {
        "Means": ("Mean imputation", "0.55"),
        "`IterativeImputer`": ("IterativeImputer", "C2"),
        "`KNNImputer`": ("KNNImputer", "C4"),
        "Boosted trees": ("Boosted trees,\ntrained on gaps", "C1"),
        "**mcflearn**": ("mcflearn", "C0"),
    }
    for name, (label, colour) in lines.items():
        errors = next(v["sampled"] for key, v in results.items() if key.startswith(name))
        width = 3 if label == "mcflearn" else 1.5
        points = [100 * rate for rate in RATES], errors[: len(RATES)]
        ax.plot(*points, "o-", color=colour, label=label, linewidth=width, markersize=width + 2)
    ax.set(
        xlabel="Pixels lost at prediction (%)",
        ylabel="Error on 1,000 MNIST test digits (%)",
        ylim=(0, None),
    )
    ax.set_xticks([100 * rate for rate in RATES])
    ax.set_title("One model with default settings, as its features go missing", loc="left")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", alpha=0.25)
    ax.legend(frameon=False)
    figure.savefig(FIGURE)


def main() -> None:
    X, y, X_test, y_test = datasets.mnist()
    model, seconds = timed(MCFClassifierCV().fit, X, y)
    quiet, quiet_seconds = timed(MCFClassifierCV(noises={"auto": [0]}).fit, X, y)
    noisy = MCFClassifier(noise="centered_blankout", noise_level=0.7, calibrate=False)
    noisy, noisy_seconds = timed(noisy.fit, X, y)
    plain, plain_seconds = timed(MCFClassifier().fit, X, y)
    iterative = iterative_imputer(n_nearest_features=50, max_iter=5, min_value=0, max_value=1)
    slow = partial(imputed, model=model, training=seconds, rows=IMPUTED)
    ours = errors_of(model.predict, seconds)
    results = {
        "**mcflearn**: `MCFClassifierCV()`": ours,
        "The same, with no noise in training": errors_of(quiet.predict, quiet_seconds),
        "`MCFClassifier()`, with its smaller density": errors_of(plain.predict, plain_seconds),
        "Means, before the first model": imputed(SimpleImputer(), model, seconds),
        "Means, before the model with no noise": imputed(SimpleImputer(), quiet, quiet_seconds),
        "Means, before a model under `centered_blankout` at 0.7": imputed(
            SimpleImputer(), noisy, noisy_seconds
        ),
        "Boosted trees, trained on rows with these gaps": kept("mnist-trees", trees),
        "On 1,000 test rows: the first model": ours | {"errors": ours["sampled"]},
        "`KNNImputer` before it": kept("mnist-knn", lambda: slow(KNNImputer())),
        "`IterativeImputer` before it": kept("mnist-iterative", lambda: slow(iterative)),
    }
    gaps = [*(f"{rate:.0%}" for rate in RATES), "Square"]
    print_table(
        ["Test error (%), by the pixels lost", *gaps, "Training", "10,000 rows"],
        (
            [
                name,
                *(f"{e:.1f}" for e in r["errors"]),
                *map(duration, (r["training"], r["predicting"])),
            ]
            for name, r in results.items()
        ),
    )
    found = (model.predict_proba(damaged(X_test, pattern)) for pattern in PATTERNS)
    errors = ", ".join(f"{calibration_error(p, y_test):.3f}" for p in found)
    print(f"The first model's calibration errors, in the same order: {errors}.")
    draw(results)
