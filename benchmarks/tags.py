"""Several tags for one text: python -m benchmarks.tags [SET ...]

The peer is one one-vs-rest LinearSVC fit on word and character tf-idf. Its threshold is the one
that does best on the test texts. Times are CPU seconds on one thread, with the vectorising.
"""

import sys
import time
from collections.abc import Iterator

import numpy as np
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from benchmarks import datasets
from benchmarks.measures import duration, print_table
from benchmarks.text_peers import CHARACTERS, WORDS, tfidf
from benchmarks.text_speed import megabytes
from mcflearn import TextClassifier

PEER_C = {"cooking": 0.3, "goemotions": 0.1}
THRESHOLDS = np.arange(-0.8, 0.05, 0.05)


def figures(truth: np.ndarray, scores: np.ndarray, chosen: np.ndarray) -> list[str]:
    """Macro F1 is over the tags that the test texts have or are given."""
    used = np.flatnonzero(truth.any(axis=0) | chosen.any(axis=0))
    at_1 = truth[np.arange(len(truth)), scores.argmax(axis=1)].mean()
    f1 = (f1_score(truth, chosen, labels=used, average=way) for way in ("micro", "macro"))
    return [f"{figure:.3f}" for figure in (at_1, *f1)]


def rows(name: str) -> Iterator[list[str]]:
    (train, tags), (test, test_tags) = datasets.tagged(name), datasets.tagged(name, "test")
    binarizer = MultiLabelBinarizer().fit(tags + test_tags)
    Y, truth = binarizer.transform(tags), binarizer.transform(test_tags)
    seen = Y.any(axis=0)

    def widened(scores: np.ndarray) -> np.ndarray:
        wide = np.full(truth.shape, -np.inf)
        wide[:, seen] = scores
        return wide

    TextClassifier(n_jobs=1).fit(train[:300], tags[:300])  # compiles
    began = time.process_time()
    model = TextClassifier(n_jobs=1).fit(train, tags)
    cost = duration(time.process_time() - began), f"{megabytes(model):.1f} MB"
    scores, chosen = widened(model.decision_function(test)), model.predict(test)
    yield [name, "TextClassifier", *figures(truth, scores, binarizer.transform(chosen)), *cost]

    began, vectorizer = time.process_time(), tfidf(WORDS, CHARACTERS)
    peer = OneVsRestClassifier(LinearSVC(C=PEER_C[name]))
    peer.fit(vectorizer.fit_transform(train), Y[:, seen])
    size = sum(each.coef_.nbytes for each in peer.estimators_) / 1e6
    cost = duration(time.process_time() - began), f"{size:.0f} MB"
    scores = widened(peer.decision_function(vectorizer.transform(test)))
    best = max(THRESHOLDS, key=lambda cut: f1_score(truth, scores > cut, average="micro"))
    yield [name, "LinearSVC", *figures(truth, scores, scores > best), *cost]


def main() -> None:
    header = ["Set", "Model", "Precision at 1", "Micro F1", "Macro F1", "Training", "Size"]
    print_table(header, (row for name in sys.argv[1:] or PEER_C for row in rows(name)))


if __name__ == "__main__":
    main()
