"""What every benchmark measures with, and how it prints."""

import resource
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np


def best_time(
    function: Callable[[], Any], budget: float = 1.0, most: int = 15, warm: bool = False
) -> float:
    """The least of up to ``most`` wall times, repeating while ``budget`` seconds last.

    The first call may compile, so it stands alone only if it is too long for that to matter,
    or if the function is known to be ``warm``.
    """
    times: list[float] = []
    while len(times) < most and sum(times) < (
        budget if warm or len(times) != 1 else max(budget, 20)
    ):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return min(times)


def peak_memory() -> str:
    """Of this process."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{peak * (1 if sys.platform == 'darwin' else 1024) / 1e9:.2f} GB"


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def geometric_mean(values: Sequence[float]) -> float:
    return float(np.exp(np.mean(np.log(values))))


def calibration_error(probabilities: np.ndarray, classes: np.ndarray) -> float:
    """Expected calibration error of the predicted class, over ten bins of equal width."""
    confidence = probabilities.max(axis=1)
    excess = confidence - (probabilities.argmax(axis=1) == classes)
    bins = np.minimum((10 * confidence).astype(int), 9)
    return float(np.abs(np.bincount(bins, excess)).sum() / len(classes))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is measured."""
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
