"""TextClassifier with few or skewed labels: python -m benchmarks.text_scarce

Each job trains on a random part of a confirmation set's training rows, and tests on its test rows.
The baselines of text_accuracy are tuned on the same rows. Takes about two minutes on one core.
"""

import warnings

import numpy as np

from benchmarks import datasets
from benchmarks.measures import geometric_mean, print_table
from benchmarks.text_accuracy import error, recomputed
from mcflearn import TextClassifier

ROWS_TO_A_CLASS = {
    "clinc150": 5,
    "20news": 10,
    "trec": 20,
    "tweet-hindi": 100,
    "subj": 100,
    "amazon-kitchen": 100,
}
SKEWED = ("clinc150", "trec", "subj", "amazon-dvd")
SKEWED_ROWS, TEST_ROWS = 1000, 2000


def take(part: tuple, rows: np.ndarray) -> tuple:
    return [part[0][row] for row in rows], part[1][rows]


def few(part: tuple, n_rows: int, rng: np.random.Generator) -> tuple:
    order = rng.permutation(len(part[1]))
    rows = [order[part[1][order] == label][:n_rows] for label in np.unique(part[1])]
    return take(part, np.concatenate(rows))


def skewed(part: tuple, n_rows: int, rng: np.random.Generator) -> tuple:
    """Keep all of the first class and a tenth of the last, in equal ratios between."""
    classes, numbers = np.unique(part[1], return_inverse=True)
    kept = rng.random(len(numbers)) < np.geomspace(1, 0.1, len(classes))[numbers]
    return take(part, rng.permutation(np.flatnonzero(kept))[:n_rows])


def main() -> None:
    warnings.filterwarnings("ignore", "The least populated class")
    rng, ratios = np.random.default_rng(0), []

    def measure(name: str, n_rows: int | None) -> list[str]:
        train, test = datasets.texts(name), datasets.texts(name, "test")
        if n_rows is None:
            train, test = skewed(train, SKEWED_ROWS, rng), skewed(test, TEST_ROWS, rng)
        else:
            train = few(train, n_rows, rng)
            test = take(test, rng.permutation(len(test[1]))[:TEST_ROWS])
        best = np.nanmin(recomputed(name, train, test, n_jobs=1))
        ours = error(TextClassifier().fit(*train), test)
        ratios.append(ours / best)
        rows = f"{len(train[1]):,}, skewed" if n_rows is None else f"{n_rows} to a class"
        return [name, rows, f"{best:.1f}", f"{ours:.1f}", f"{ratios[-1]:.2f}"]

    jobs = [*ROWS_TO_A_CLASS.items(), *((name, None) for name in SKEWED)]
    header = ["Set", "Training rows", "Best baseline", "TextClassifier", "Ratio"]
    print_table(header, (measure(*job) for job in jobs))
    print(f"Geometric mean of the ratios: {geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    main()
