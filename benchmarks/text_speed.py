"""TextClassifier's fit beside fastText's: python -m benchmarks.text_speed [SET ...]

Wall times on every core, after a warm-up that compiles kernels. --grid-search also times
scikit-learn, which takes minutes on each set.
"""

import argparse
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import mcflearn
from benchmarks import datasets, text_peers
from benchmarks.fasttext_peer import FastText
from benchmarks.measures import best_time, duration, geometric_mean, print_table
from benchmarks.text_accuracy import error
from mcflearn import TextClassifier

SETS = ("dmoz-sports", "clinc150", "r52", "20news")
seconds = partial(best_time, budget=2, most=2)


def megabytes(model: TextClassifier) -> float:
    with tempfile.TemporaryDirectory() as folder:
        mcflearn.save(model, path := Path(folder) / "model.mcf")
        return path.stat().st_size / 1e6


def warm_up() -> None:
    for name in ("cr", "dmoz-sports"):
        TextClassifier().fit(*datasets.texts(name))


def pruning() -> None:
    """The size of each model's file, and what pruning costs."""

    def measure(name: str) -> list[str]:
        train, test = datasets.texts(name), datasets.texts(name, "test")
        pruned = TextClassifier().fit(*train)
        with patch("mcflearn.text._search.MOST_UNPRUNED", np.inf):
            whole = TextClassifier(**pruned.best_params_).fit(*train)
        sizes = (f"{megabytes(model):.1f} MB" for model in (pruned, whole))
        return [name, *sizes, *(f"{error(model, test):.2f}%" for model in (pruned, whole))]

    print_table(["Set", "File", "Unpruned", "Test error", "Unpruned"], map(measure, SETS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--grid-search", action="store_true")
    options, ratios = parser.parse_args(), []
    warnings.filterwarnings("ignore", "The least populated class")
    warm_up()

    def measure(name: str) -> list[str]:
        train, test = datasets.texts(name), datasets.texts(name, "test")
        ours, peers = (
            TextClassifier(),
            [FastText(small=small).fit(*train) for small in (False, True)],
        )
        times = [seconds(partial(ours.fit, *train)), *(peer.seconds for peer in peers)]
        ratios.append([times[0] / theirs for theirs in times[1:]])
        if options.grid_search:
            search = text_peers.tuned_svm(text_peers.WORDS, text_peers.CHARACTERS)
            times.append(seconds(partial(search.fit, *train)))
        best = min(error(peer, test) for peer in peers)
        return [name, *map(duration, times), f"{error(ours, test):.1f}%", f"{best:.1f}%"]

    times = [
        "TextClassifier",
        "fastText",
        "Small fastText",
        *["scikit-learn"] * options.grid_search,
    ]
    print_table(["Set", *times, "Our error", "fastText's lower error"], map(measure, options.sets))
    usual, small = map(geometric_mean, np.transpose(ratios))
    print(f"In geometric mean, {usual:.2f} of fastText's time, and {small:.2f} of the small one's.")


if __name__ == "__main__":
    main()
