"""Blankout logistic regression on word counts, beside LIBLINEAR's plain one."""

import sys
from collections.abc import Iterator

from benchmarks import datasets
from benchmarks.machine import HAS_AVX512
from benchmarks.measures import best_time, duration, geometric_mean, print_table
from benchmarks.races import PlainProblem, ours
from mcflearn import MCFClassifier

# The solver's constants were set on amazon-books and rt-s. It had never been run on OTHER_SETS.
SETS = ("amazon-books", "rt-s", "imdb")
OTHER_SETS = ("amazon-kitchen", "subj", "cr")


def rows(names: tuple[str, ...]) -> Iterator[list[str]]:
    ratios: list[tuple[float, ...]] = []
    for name in names:
        X, y = datasets.cached_counts(name)
        plain = PlainProblem(X, y)
        peers = [solver.race() for solver in plain.liblinear()]
        for q in (0.5, 0.7):
            settings = {"noise": "blankout", "noise_level": q, "approximation": "jensen"}
            seconds = ours(X, plain.y, **settings).race().seconds
            default = MCFClassifier(calibrate=False, **settings)
            at_default = best_time(lambda: default.fit(X, plain.y), warm=True)  # noqa: B023
            ratios.append(tuple(peer.seconds / seconds for peer in peers))
            cells = (f"{duration(p.seconds)} ({p.seconds / seconds:.1f}×)" for p in peers)
            yield [name, q, duration(seconds), duration(at_default), *cells]
    means = [f"**{geometric_mean(column):.1f}×**" for column in zip(*ratios, strict=True)]
    yield ["geometric mean", "", "", "", *means]


def main(*groups: tuple[str, ...]) -> None:
    header = ["Data", "q", "mcflearn", "at its default `tol`", "LIBLINEAR `-s 0`", "`-s 7`"]
    print_table(header, (row for names in groups or (SETS, OTHER_SETS) for row in rows(names)))


def without_avx512() -> None:
    """For a process whose environment turns it off."""
    if HAS_AVX512:
        print("With AVX-512 turned off in Numba, NumPy and OpenBLAS:\n")
        main(SETS)
    else:
        print("This processor has no AVX-512, like most laptops'.")


if __name__ == "__main__":
    main(*[tuple(sys.argv[1:])] * (len(sys.argv) > 1))
