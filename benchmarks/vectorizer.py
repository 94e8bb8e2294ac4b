"""TextVectorizer beside scikit-learn's vectorisers on imdb: python -m benchmarks.vectorizer

Prints CPU times, since both sides use one thread. Takes under a minute.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_union

from benchmarks import datasets
from mcflearn.text import TextVectorizer

WORDS = {"ngram_range": (1, 2), "min_df": 2, "token_pattern": datasets.TOKEN_PATTERN}
CHARACTERS = {"ngram_range": (2, 5), "min_df": 2, "analyzer": "char_wb"}
BOTH = {"char_ngrams": (2, 5), "min_df": 2, "weighting": "tfidf"}
SINGLE_TEXTS = 300


def seconds(function, argument) -> float:
    start = time.process_time()
    function(argument)
    return time.process_time() - start


def milliseconds_each(function, texts: list[str]) -> float:
    total = sum(seconds(function, [text]) for text in texts[:SINGLE_TEXTS])
    return 1000 * total / SINGLE_TEXTS


def compare(features: str, ours, peer, train: list[str], test: list[str]) -> None:
    for step, method, measure, texts, unit in [
        (f"fit_transform, {len(train):,} texts", "fit_transform", seconds, train, "s"),
        (f"transform, {len(test):,} texts", "transform", seconds, test, "s"),
        ("transform, one text", "transform", milliseconds_each, test, "ms"),
    ]:
        mine, theirs = (measure(getattr(side, method), texts) for side in (ours, peer))
        cells = [features, step, f"{mine:.2f} {unit}", f"{theirs:.2f} {unit}"]
        print("|", " | ".join(cells), f"| {theirs / mine:.1f} |", flush=True)


def whole_set_with_characters() -> tuple[float, float]:
    elapsed = seconds(TextVectorizer(**BOTH).fit_transform, datasets.texts("imdb")[0])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return elapsed, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    # First, and in its own process, so that the peak owes nothing to the peers.
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        elapsed, gigabytes = pool.submit(whole_set_with_characters).result()
    print(f"Words and characters, 25,000 texts: {elapsed:.1f} s, peak {gigabytes:.2f} GB\n")

    train, test = datasets.texts("imdb")[0], datasets.texts("imdb", "test")[0]
    print("| Features | Step | TextVectorizer | scikit-learn | Ratio |\n|---|---|---|---|---|")
    compare("Word counts", TextVectorizer(min_df=2), CountVectorizer(**WORDS), train, test)
    peer = make_union(*(TfidfVectorizer(sublinear_tf=True, **kind) for kind in (WORDS, CHARACTERS)))
    compare("Word and character tf-idf", TextVectorizer(**BOTH), peer, train[::5], test[::5])


if __name__ == "__main__":
    main()
