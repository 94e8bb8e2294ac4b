"""The public data sets in the folder that MCFLEARN_DATA names (see docs/data.md)."""

import gzip
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_files
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

AMAZON = ("amazon-books", "amazon-dvd", "amazon-electronics", "amazon-kitchen")
# TextClassifier's defaults are chosen on the first half only. Keep the second for confirming them.
DEVELOPMENT_SETS = (
    *("amazon-books", "rt-s", "cr", "dmoz-sports", "r52"),
    *("sst5", "clinc150-10shot", "tweet-language", "waimai"),
)
CONFIRMATION_SETS = (
    *("amazon-dvd", "amazon-electronics", "amazon-kitchen", "subj", "imdb", "20news"),
    *("trec", "clinc150", "tweet-hindi"),
)
TEXT_SETS = (*DEVELOPMENT_SETS, *CONFIRMATION_SETS)
TOKEN_PATTERN = r"\w+(?:'\w+)?|[!?]"


def folder() -> Path:
    if not os.environ.get("MCFLEARN_DATA"):
        raise SystemExit("Set MCFLEARN_DATA to the folder that docs/data.md describes.")
    return Path(os.environ["MCFLEARN_DATA"])


def texts(name: str, part: str = "train") -> tuple[list[str], np.ndarray]:
    with gzip.open(folder() / name / f"{part}.tsv.gz", "rt", encoding="utf-8", newline="\n") as f:
        rows = [line.removesuffix("\n").split("\t", 1) for line in f][1:]
    return [text for _, text in rows], np.array([label for label, _ in rows])


def tagged(name: str, part: str = "train") -> tuple[list[str], list[list[str]]]:
    """From fastText's lines, or from labels that are parted by spaces."""
    if not (path := folder() / name / f"{part}.txt.gz").exists():
        rows, labels = texts(name, part)
        return rows, [label.split() for label in labels.tolist()]
    with gzip.open(path, "rt", encoding="utf-8", newline="\n") as file:
        lines, label = list(file), re.compile(r"__label__(\S+)")
    return [label.sub("", line).strip() for line in lines], list(map(label.findall, lines))


def counts(name: str, **options) -> tuple:
    """Word 1-2-gram counts seen in two documents: X_train, y_train, X_test, y_test."""
    settings = {"ngram_range": (1, 2), "min_df": 2, "token_pattern": TOKEN_PATTERN} | options
    vectorizer = CountVectorizer(dtype=np.float64, **settings)
    (train, y_train), (test, y_test) = texts(name), texts(name, "test")
    return (
        vectorizer.fit_transform(train).sorted_indices(),
        y_train,
        vectorizer.transform(test),
        y_test,
    )


def svmlight(name: str, prefix: str = "", n_features: int | None = None) -> tuple:
    """X_train, y_train, X_test, y_test."""
    paths = [folder() / name / f"{prefix}{part}.svm.gz" for part in ("train", "test")]
    return tuple(load_svmlight_files(paths, n_features=n_features, zero_based=True))


def mnist() -> tuple:
    """Pixels in [0, 1] as float32: X_train, y_train, X_test, y_test."""
    with np.load(folder() / "mnist" / "mnist.npz") as data:
        train, test = (
            data[key].reshape(-1, 784) / np.float32(255) for key in ("x_train", "x_test")
        )
        return train, data["y_train"], test, data["y_test"]


def word_and_character_tfidf(name: str) -> sparse.csr_matrix:
    """Of the training part: word 1-2-grams, and character 2-5-grams as a second block."""
    vectorizer, documents = partial(TfidfVectorizer, min_df=2, sublinear_tf=True), texts(name)[0]
    words = vectorizer(ngram_range=(1, 2), token_pattern=TOKEN_PATTERN).fit_transform(documents)
    characters = vectorizer(analyzer="char_wb", ngram_range=(2, 5)).fit_transform(documents)
    return sparse.hstack([words, characters], "csr").sorted_indices()


def cached_tfidf(name: str) -> tuple:
    return _cached(name, "tfidf", lambda: word_and_character_tfidf(name))


def cached_counts(name: str, longest: int = 2) -> tuple:
    """The training part of ``counts``."""
    return _cached(name, str(longest), lambda: counts(name, ngram_range=(1, longest))[0])


def _cached(name: str, kind: str, build: Callable[[], sparse.csr_matrix]) -> tuple:
    """A matrix, kept in build/ for the next run, and its rows' class numbers."""
    path = Path("build", "counts", f"{name}-{kind}.npz")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        sparse.save_npz(path, build(), compressed=False)
    return sparse.load_npz(path), np.unique(texts(name)[1], return_inverse=True)[1]
