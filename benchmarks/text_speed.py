"""TextClassifier's time beside scikit-learn and fastText: python -m benchmarks.text_speed [SET ...]

Wall times on every core, after a warm-up that compiles kernels and starts worker processes. All
the sets take about a quarter of an hour, most of it scikit-learn's on imdb, r52 and 20news.
"""

import argparse
import re
import resource
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import fasttext
import numpy as np
from joblib import cpu_count
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import datasets, text_peers
from benchmarks.measures import best_time, duration, print_table
from benchmarks.text_accuracy import error
from mcflearn import TextClassifier

PREDICTION_SETS = ("amazon-books", "rt-s", "dmoz-sports")
SINGLE_TEXTS = 200
seconds = partial(best_time, budget=4, most=3)


class FastText:
    """Word 1-2-grams for 25 epochs: one fit, with no search."""

    def fit(self, texts: list[str], y):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "train.txt"
            order = np.random.default_rng(0).permutation(len(texts))
            path.write_text("".join(self._line(texts[i], y[i]) for i in order), encoding="utf-8")
            self.model = fasttext.train_supervised(
                str(path), epoch=25, lr=0.5, wordNgrams=2, dim=50, bucket=200_000,
                thread=cpu_count(), verbose=0,
            )  # fmt: skip
        return self

    def score(self, texts: list[str], y) -> float:
        labels, _ = self.model.predict([self._words(text) for text in texts])
        return np.mean(
            [found == [f"__label__{true}"] for found, true in zip(labels, y, strict=True)]
        )

    def _line(self, text: str, label: str) -> str:
        return f"__label__{label} {self._words(text)}\n"

    def _words(self, text: str) -> str:
        return " ".join(re.findall(datasets.TOKEN_PATTERN, text.lower()))


def grid_search():
    return text_peers.tuned_svm(text_peers.WORDS, text_peers.CHARACTERS)


def compare_fits(name: str) -> list[str]:
    train, test = datasets.texts(name), datasets.texts(name, "test")
    ours, fast = TextClassifier(), FastText()
    times = [seconds(partial(model.fit, *train)) for model in (ours, grid_search(), fast)]
    errors = [f"{error(model, test):.2f}%" for model in (ours, fast)]
    return [name, *map(duration, times), f"{times[0] / times[1]:.2f}", *errors]


def same_ngrams(model: TextClassifier):
    """A scikit-learn pipeline with the n-gram lengths that the model ended with."""
    vocabulary = model.vocabulary_
    kinds = [(text_peers.WORDS, vocabulary.words), (text_peers.CHARACTERS, vocabulary.characters)]
    settings = [
        options | {"ngram_range": (kind.ngrams.shortest, len(kind.ngrams.sizes))}
        for options, kind in kinds
        if kind is not None
    ]
    return make_pipeline(text_peers.tfidf(*settings), LinearSVC())


def one_at_a_time(model, texts: list[str]) -> None:
    for text in texts[:SINGLE_TEXTS]:
        model.predict([text])


def compare_predictions(name: str) -> Iterator[list[str]]:
    train, (texts, _) = datasets.texts(name), datasets.texts(name, "test")
    ours = TextClassifier().fit(*train)
    models = ours, same_ngrams(ours).fit(*train)
    whole = [seconds(partial(model.predict, texts)) for model in models]
    single = [seconds(partial(one_at_a_time, m, texts)) / SINGLE_TEXTS for m in models]
    for job, (mine, theirs) in ((f"{len(texts):,} texts", whole), ("one text", single)):
        yield [name, job, duration(mine), duration(theirs), f"{mine / theirs:.2f}"]


def peak_gigabytes(name: str) -> float:
    TextClassifier().fit(*datasets.texts(name))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=datasets.TEXT_SETS)
    sets = parser.parse_args().sets
    if "imdb" in sets:
        # First, and in its own process, so that the peak owes nothing to the peers.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(f"Peak memory on imdb: {pool.submit(peak_gigabytes, 'imdb').result():.2f} GB\n")

    warnings.filterwarnings("ignore", "The least populated class")
    for model in (TextClassifier(), grid_search()):
        model.fit(*datasets.texts("cr"))
    times = ["TextClassifier", "scikit-learn", "fastText", "Share of scikit-learn's"]
    print_table(["Fitting", *times, "Our error", "fastText's error"], map(compare_fits, sets))
    chosen = [name for name in sets if name in PREDICTION_SETS] or sets[:1]
    print_table(
        ["Predicting", "Batch", "TextClassifier", "scikit-learn", "Share"],
        (row for name in chosen for row in compare_predictions(name)),
    )


if __name__ == "__main__":
    main()
