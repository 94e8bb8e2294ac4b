"""Time and memory with thousands of classes: python -m benchmarks.text_classes [CLASSES ...]

The 50,000 texts are made up. Each has three of its class's five words and five common ones. Every
fit runs in a process of its own, on one thread.
"""

import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.measures import duration, peak_memory, print_table
from benchmarks.text_accuracy import error
from benchmarks.text_speed import megabytes
from mcflearn import TextClassifier

N_TEXTS, N_TEST, N_WORDS = 50_000, 1_000, 20_000


def made_up(n_classes: int) -> tuple[list[str], np.ndarray]:
    rng, n_texts = np.random.default_rng(0), N_TEXTS + N_TEST
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (N_WORDS, 6))
    words, y = np.array(["".join(word) for word in letters]), np.arange(n_texts) % n_classes
    own = rng.integers(N_WORDS, size=(n_classes, 5))[y[:, None], rng.integers(5, size=(n_texts, 3))]
    common = (N_WORDS ** rng.random((n_texts, 5))).astype(int) - 1
    return [" ".join(row) for row in words[rng.permuted(np.hstack([own, common]), axis=1)]], y


def measure(n_classes: int) -> list[str]:
    texts, y = made_up(n_classes)
    began = time.process_time()
    model = TextClassifier(n_jobs=1).fit(texts[:N_TEXTS], y[:N_TEXTS])
    seconds, sizes = time.process_time() - began, (peak_memory(), f"{megabytes(model):.1f} MB")
    wrong = error(model, (texts[N_TEXTS:], y[N_TEXTS:]))
    return [f"{n_classes:,}", duration(seconds), *sizes, f"{wrong:.1f}%"]


def main() -> None:
    counts = [int(count) for count in sys.argv[1:]] or [1_300, 10_000]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        header = ["Classes", "CPU time", "Peak memory", "File", "Test error"]
        print_table(header, pool.map(measure, counts))


if __name__ == "__main__":
    main()
