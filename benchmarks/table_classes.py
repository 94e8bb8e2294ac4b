"""Time and memory of a table with thousands of classes: python -m benchmarks.table_classes

The 18,000 rows are made up: four numbers scattered about their class's centre, and a category. The
search stops after its first candidate, so the time is that of one fold's fit and the final one.
Every fit runs in a process of its own, on one thread.
"""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.measures import duration, peak_memory, print_table
from mcflearn import TableClassifier

N_ROWS, CLASSES = 18_000, (2_250, 9_000)


def measure(n_classes: int) -> list[str]:
    rng, y = np.random.default_rng(0), np.arange(N_ROWS) % n_classes
    numbers = rng.normal(size=(4, n_classes))[:, y] + 0.1 * rng.normal(size=(4, N_ROWS))
    table = dict(zip("abcd", numbers, strict=True)) | {"group": [f"g{k % 50}" for k in y]}
    began = time.process_time()
    TableClassifier(time_budget=1, n_jobs=1).fit(table, [f"c{k}" for k in y])
    return [f"{n_classes:,}", duration(time.process_time() - began), peak_memory()]


def main() -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        print_table(["Classes", "CPU time", "Peak memory"], pool.map(measure, CLASSES))


if __name__ == "__main__":
    main()
