"""Test error with a pretrained encoder: python -m benchmarks.encoder [SET ...]

Downloads Xenova/all-MiniLM-L6-v2. Takes about ten minutes on one core, most of it encoding.
"""

import argparse

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from benchmarks import datasets
from benchmarks.measures import geometric_mean, print_table
from benchmarks.text_accuracy import RECORDED, error
from mcflearn import TextClassifier
from mcflearn.text._encoder.fetching import fetch_encoder

ENCODER = "Xenova/all-MiniLM-L6-v2"
# The encoder's weights were chosen on the training rows of the first four.
DEVELOPMENT = ("cr", "sst5", "dmoz-sports", "clinc150-10shot")
SETS = (*DEVELOPMENT, "rt-s", "subj", "trec")


def errors(name: str, encoder) -> list[float]:
    train, test = datasets.texts(name), datasets.texts(name, "test")
    logistic = GridSearchCV(LogisticRegression(max_iter=1000), {"C": [1, 10, 100]}, cv=3)
    logistic.fit(encoder.vectors(train[0]), train[1])
    return [
        np.nanmin(RECORDED[name]),
        error(TextClassifier().fit(*train), test),
        error(logistic, (encoder.vectors(test[0]), test[1])),
        error(TextClassifier(encoder=ENCODER).fit(*train), test),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    encoder = fetch_encoder(ENCODER)
    results = {name: errors(name, encoder) for name in parser.parse_args().sets}
    rivals = ["Best n-gram baseline", "TextClassifier", "Logistic regression on the vectors"]
    print_table(
        ["Test error, %", *rivals, "With the encoder"],
        ([name, *(f"{value:.2f}" for value in row)] for name, row in results.items()),
    )
    groups = {
        "Development sets": [name for name in results if name in DEVELOPMENT],
        "Other sets": [name for name in results if name not in DEVELOPMENT],
        "All": list(results),
    }
    rows = []
    for title, names in groups.items():
        if names:
            *theirs, ours = np.transpose([results[name] for name in names])
            rows.append([title, *(f"{geometric_mean(ours / each):.3f}" for each in theirs)])
    print_table(["Error with the encoder, over that of", *rivals], rows)


if __name__ == "__main__":
    main()
