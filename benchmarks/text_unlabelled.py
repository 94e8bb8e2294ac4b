"""What unlabelled texts of another domain gain: python -m benchmarks.text_unlabelled

The unlabelled texts are the target domain's training rows, and the error is on its test rows.
"""

import numpy as np

from benchmarks import datasets
from benchmarks.measures import print_table
from benchmarks.text_accuracy import error
from benchmarks.text_scarce import take
from benchmarks.text_speed import megabytes
from mcflearn import TableClassifier

JOBS = [("electronics", "books", 150, 150), ("electronics", "books", 150, 2000)]
JOBS += [("electronics", "books", 2000, 2000), ("dvd", "electronics", 2000, 2000)]


def measure(source: str, target: str, n_labelled: int, n_unlabelled: int) -> list[str]:
    order = np.random.default_rng(0).permutation(2000)
    texts, y = take(datasets.texts(f"amazon-{source}"), order[:n_labelled])
    others, _ = take(datasets.texts(f"amazon-{target}"), order[:n_unlabelled])
    test = datasets.texts(f"amazon-{target}", "test")
    models = [
        TableClassifier(estimate_error=False).fit({"text": texts}, y, unlabelled=unlabelled)
        for unlabelled in (None, {"text": others})
    ]
    figures = [f"{error(model, test):.1f}%, {megabytes(model):.1f} MB" for model in models]
    return [f"{source} to {target}", f"{n_labelled:,}", f"{n_unlabelled:,}", *figures]


def main() -> None:
    header = ["Reviews", "Labelled", "Unlabelled", "Error and file without them", "With them"]
    print_table(header, (measure(*job) for job in JOBS))


if __name__ == "__main__":
    main()
