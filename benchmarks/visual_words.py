"""Encoding CIFAR-10, beside the bare float32 matrix product that the assignment needs.

python -m benchmarks.visual_words [--limit 5000] [--cache FOLDER]
"""

import argparse
import resource
import sys
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import cifar_data
from mcflearn.image import VisualWords

PATCHES_PER_IMAGE, PATCH_VALUES, N_WORDS = 26 * 26, 7 * 7 * 3, 2048


def timed(function, *arguments):
    """The result, wall seconds and CPU seconds of a call."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments)
    return result, time.perf_counter() - wall, time.process_time() - cpu


def bare_product(n_threads: int) -> tuple[float, float]:
    """Wall and CPU seconds per image, at the block height that suits BLAS best."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((PATCH_VALUES, N_WORDS), np.float32)

    def per_image(n_rows: int) -> tuple[float, float]:
        patches = rng.standard_normal((n_rows, PATCH_VALUES), np.float32)
        scores, repeats = patches @ centres, 2**17 // n_rows
        _, wall, cpu = timed(lambda: [np.matmul(patches, centres, scores) for _ in range(repeats)])
        n_images = repeats * n_rows / PATCHES_PER_IMAGE
        return wall / n_images, cpu / n_images

    with threadpool_limits(n_threads, "blas"):
        walls, cpus = zip(*(per_image(n_rows) for n_rows in (256, 1024, 4096, 16384)), strict=True)
    return min(walls), min(cpus)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--limit", type=int, help="images from each part (default: all)")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cache", help="keep the counts in this folder, for the experiments")
    options = parser.parse_args()

    parts = {part: cifar_data.images(part, options.limit)[0] for part in cifar_data.PARTS}
    n_images = sum(map(len, parts.values()))
    words = VisualWords(N_WORDS, n_jobs=options.threads)
    _, fit_wall, fit_cpu = timed(words.fit, parts["train"])
    counts, wall, cpu = timed(lambda: {part: words.transform(X) for part, X in parts.items()})
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    if options.cache:
        for part, X in counts.items():
            cifar_data.store(X, cifar_data.cache_file(options.cache, part, N_WORDS, options.limit))

    # BLAS threads spin while they wait, so the product's fair CPU time is that of one thread.
    bare_wall, bare_cpu = n_images * bare_product(options.threads)[0], n_images * bare_product(1)[1]
    print(f"{n_images:,} images on {options.threads} threads, peak memory {peak / 1e9:.2f} GB")
    print(f"{'':24}{'wall':>8}{'CPU':>8}")
    print(f"{'fit, s':24}{fit_wall:8.1f}{fit_cpu:8.1f}")
    print(f"{'transform, s':24}{wall:8.1f}{cpu:8.1f}")
    print(f"{'bare product, s':24}{bare_wall:8.1f}{bare_cpu:8.1f}")
    print(f"{'share of its speed':24}{bare_wall / wall:8.2f}{bare_cpu / cpu:8.2f}")


if __name__ == "__main__":
    main()
