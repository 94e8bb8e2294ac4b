"""TextClassifier's time beside scikit-learn and fastText: python -m benchmarks.text_speed [SET ...]

Wall times on every core, after a warm-up that compiles kernels and starts worker processes. All
the sets take about a quarter of an hour, most of it scikit-learn's on imdb, r52 and 20news.
"""

import argparse
import resource
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from benchmarks import datasets, text_peers
from benchmarks.fasttext_peer import FastText
from benchmarks.measures import best_time, duration, print_table
from benchmarks.text_accuracy import error
from mcflearn import TextClassifier

seconds = partial(best_time, budget=4, most=3)


def grid_search():
    return text_peers.tuned_svm(text_peers.WORDS, text_peers.CHARACTERS)


def compare_fits(name: str) -> list[str]:
    train, test = datasets.texts(name), datasets.texts(name, "test")
    ours, fast = TextClassifier(), FastText()
    times = [seconds(partial(model.fit, *train)) for model in (ours, grid_search(), fast)]
    errors = [f"{error(model, test):.2f}%" for model in (ours, fast)]
    return [name, *map(duration, times), f"{times[0] / times[1]:.2f}", *errors]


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


if __name__ == "__main__":
    main()
