"""Prediction time beside fastText: python -m benchmarks.text_prediction [SET ...]

Wall time for each unseen text, from strings to probabilities. fastText predicts on one thread, and
gives only its best class. Its time does not depend on how long it trained, so it gets one epoch.
"""

import argparse
from functools import partial

import numpy as np

from benchmarks import datasets
from benchmarks.fasttext_peer import FastText
from benchmarks.measures import best_time, print_table
from mcflearn import TextClassifier

SETS = ("dmoz-sports", "clinc150", "r52", "20news")
SINGLE_TEXTS, ROUNDS = 1000, 3


def microseconds(predict, texts: list[str]) -> tuple[float, float]:
    """For each text: when they come one at a time, and all at once."""
    few = texts[:: max(1, len(texts) // SINGLE_TEXTS)]
    alone = best_time(lambda: [predict([text]) for text in few], budget=0.1)
    return 1e6 * alone / len(few), 1e6 * best_time(partial(predict, texts), budget=0.1) / len(texts)


def compare(name: str, ours: TextClassifier, peer: FastText) -> list[str]:
    texts = datasets.texts(name, "test")[0]
    sides = [
        (ours.predict_proba, texts),
        (lambda some: peer.model.predict(list(map(peer.words, some))), texts),
        (peer.model.predict, list(map(peer.words, texts))),
    ]
    # The sides take turns, so that a slow spell of the machine does not fall on one.
    times = np.min([[microseconds(*side) for side in sides] for _ in range(ROUNDS)], axis=0)
    return [name, *(f"{time:.1f}" for time in times.T.ravel())]


def fitted(name: str) -> tuple[TextClassifier, FastText]:
    train = datasets.texts(name)
    return TextClassifier().fit(*train), FastText(epochs=1).fit(*train)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    peers = ["fastText", "fastText, already split"]
    header = ["Microseconds a text", "One text: mcflearn", *peers, "Batch: mcflearn", *peers]
    print_table(header, (compare(name, *fitted(name)) for name in parser.parse_args().sets))


if __name__ == "__main__":
    main()
