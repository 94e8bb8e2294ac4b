"""Training on corrupted copies against marginalizing them: book reviews, quadratic loss."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.base import clone

from experiments import harness
from experiments.amazon import reviews
from experiments.harness import column, markdown, panels, where
from experiments.tuning import Split, classifier, error, folds_of, tune_alpha
from mcflearn import corrupt

COPIES = (1, 2, 4, 8, 16, 64, 256)
LEVELS = (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9)
N_DRAWS = 3


def copied(split: Split, n_copies: int, level: float, seed: int = 0) -> Split:
    rng = np.random.default_rng(seed)
    copies = [corrupt(split.X_train, "blankout", level, rng) for _ in range(n_copies)]
    return replace(split, X_train=sparse.vstack(copies), y_train=np.tile(split.y_train, n_copies))


def timed_fit(model, make_data) -> dict:
    """From a cold start, with the drawing of any copies counted in. Means over the draws."""
    errors, seconds = [], []
    for seed in range(N_DRAWS):
        began = time.process_time()
        data = make_data(seed)
        fitted = clone(model).fit(data.X_train, data.y_train)
        seconds.append(time.process_time() - began)
        errors.append(error(fitted, data))
    return {
        "alpha": model.alpha,
        "error": float(np.mean(errors)),
        "seconds": float(np.mean(seconds)),
    }


def measure(options):
    data = reviews("amazon-books", options.quick)
    folds = folds_of(data, 5, 1 if options.quick else None)
    levels = (0.3, 0.7) if options.quick else LEVELS
    for method, candidates in {"no noise": [0], "marginalized": levels}.items():
        models = [classifier("quadratic", "blankout", level, 256.0) for level in candidates]
        best = min((tune_alpha(model, folds)[0] for model in models), key=lambda t: t.cv_error)
        yield {"method": method, "level": best.model.noise_level} | timed_fit(
            best.model, lambda _: data
        )

    lowest, alpha_per_copy = 0, 256.0
    for n_copies in (1, 8) if options.quick else COPIES:
        # More copies bear more noise, so the search climbs from the last level until it gets worse.
        best = None
        for place in range(lowest, len(levels)):
            model = classifier("quadratic", "blankout", 0, alpha_per_copy * n_copies)
            trial = tune_alpha(model, [copied(fold, n_copies, levels[place]) for fold in folds])[0]
            if best is not None and trial.cv_error >= best.cv_error:
                break
            best, lowest = trial, place
        level, alpha_per_copy = levels[lowest], best.model.alpha / n_copies
        result = timed_fit(best.model, partial(copied, data, n_copies, level))
        yield {"method": "copies", "copies": n_copies, "level": level} | result


def tabulate(records):
    rows = [
        [r.get("copies", r["method"]), f"{r['level']:g}", r["error"], f"{r['seconds']:.3f}"]
        for r in [records[0], *records[2:], records[1]]
    ]
    return markdown(["Copies", "q", "Test error", "CPU seconds"], rows)


def draw(records):
    figure, axes = panels(1, 2)
    copies = where(records, method="copies")
    counts = column(copies, "copies")
    labels = {"error": "Test error (%)", "seconds": "CPU seconds to draw and fit"}
    for ax, (key, label) in zip(axes, labels.items(), strict=True):
        ax.plot(counts, column(copies, key), ".-", label="explicit copies")
        ax.axhline(records[1][key], color="C1", label="marginalized")
        ax.axhline(records[0][key], color="grey", linestyle=":", label="no noise")
        ax.set(xscale="log", xlabel="Corrupted copies of each review", ylabel=label)
        ax.set_xticks(counts, map(str, counts))
        ax.set_xticks([], minor=True)
    axes[1].set_yscale("log")
    axes[1].legend()
    return figure


def main(argv=None):
    harness.run("explicit_copies", __doc__, measure, tabulate, draw, argv)


if __name__ == "__main__":
    main()
