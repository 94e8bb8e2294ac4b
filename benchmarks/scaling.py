"""How time and memory grow, what threads earn, and the cost of the first run."""

import os
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks import datasets
from benchmarks.measures import best_time, duration, print_table
from mcflearn import MCFClassifier

FIRST_FIT = """
import time
from benchmarks.datasets import cached_counts
from mcflearn import MCFClassifier
X, y = cached_counts("amazon-books")
began = time.perf_counter()
MCFClassifier().fit(X, y)
print(time.perf_counter() - began)
"""


def cost(X: Any, y: Any, **settings: Any) -> np.ndarray:
    """Seconds, and peak bytes beyond the input."""
    model = MCFClassifier(**{"noise": "blankout", "calibrate": False} | settings)
    seconds = best_time(lambda: model.fit(X, y), budget=1)
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


def growth(large: np.ndarray, small: np.ndarray) -> str:
    return "{:.1f}× the time, {:.1f}× the memory".format(*large / small)


def measurements() -> Iterator[tuple[str, str]]:
    X, y = datasets.cached_counts("imdb")
    whole = cost(X, y)
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    yield "imdb: peak memory beyond the input", f"{whole[1] / size:.2f}× the input's bytes"
    stacked = sparse.vstack([X] * 4, format="csr")
    copies = cost(stacked, np.tile(y, 4), alpha=4)
    yield "Four copies of imdb's rows, and four times `alpha`", growth(copies, whole)
    del stacked
    tenth = np.random.default_rng(0).permutation(X.shape[1])[: X.shape[1] // 10]
    yield "imdb against a random tenth of its features", growth(whole, cost(X[:, tenth], y))
    X, y = datasets.svmlight("reuters65")[:2]
    yield "reuters65: 60 classes against 6, by merging", growth(cost(X, y % 60), cost(X, y % 6))
    one, two = (cost(X, y, loss="squared_hinge", n_jobs=n)[0] for n in (1, 2))
    yield "reuters65, one-vs-rest: two threads against one", f"{one / two:.2f}×"

    X, y = datasets.cached_counts("amazon-books")
    off, on = (cost(X, y, noise_level=0.9, calibrate=flag)[0] for flag in (False, True))
    yield "amazon-books at q = 0.9: time that calibration adds", f"{on / off - 1:.0%}"
    with tempfile.TemporaryDirectory() as folder:
        for run in ("after install, which compiles", "in each later process"):
            environment = os.environ | {"NUMBA_CACHE_DIR": folder}
            seconds = subprocess.check_output([sys.executable, "-c", FIRST_FIT], env=environment)
            yield f"amazon-books: first fit {run}", duration(float(seconds))


def main() -> None:
    print_table(["Case", "Measured"], measurements())


if __name__ == "__main__":
    main()
