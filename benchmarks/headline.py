"""Blankout logistic regression on word counts, beside other libraries' plain one."""

import sys
from collections.abc import Iterator

from benchmarks import datasets
from benchmarks.machine import HAS_AVX512
from benchmarks.measures import best_time, duration, geometric_mean, print_table
from benchmarks.races import PlainProblem, fastest, ours
from mcflearn import MCFClassifier

SETS = ("amazon-books", "rt-s", "imdb")


def main(names: tuple[str, ...] = SETS, with_scikit_learn: bool = True) -> None:
    ratios: list[tuple[float, ...]] = []

    def rows() -> Iterator[list[str]]:
        for name in names:
            X, y = datasets.cached_counts(name)
            plain = PlainProblem(X, y)
            peers = [fastest(plain.liblinear(kinds=[0]))]
            peers += [fastest(plain.scikit_learn())] if with_scikit_learn else []
            for q in (0.5, 0.7):
                settings = {"noise": "blankout", "noise_level": q, "approximation": "jensen"}
                seconds = ours(X, plain.y, **settings).race().seconds
                default = MCFClassifier(calibrate=False, **settings)
                ratios.append(tuple(peer.seconds / seconds for peer in peers))
                yield [
                    *(name, q, duration(seconds)),
                    duration(best_time(lambda: default.fit(X, plain.y))),  # noqa: B023
                    *(
                        f"{duration(p.seconds)} ({r:.1f}×)"
                        for p, r in zip(peers, ratios[-1], strict=True)
                    ),
                    *[peer.name.split()[-1] for peer in peers[1:]],
                ]
        means = [f"**{geometric_mean(column):.1f}×**" for column in zip(*ratios, strict=True)]
        yield ["geometric mean", "", "", "", *means, *[""] * with_scikit_learn]

    header = ["Data", "q", "mcflearn", "at its default `tol`", "Multi-core LIBLINEAR"]
    print_table(header + ["scikit-learn's fastest", "which"] * with_scikit_learn, rows())


def without_avx512() -> None:
    """For a process whose environment turns it off."""
    if HAS_AVX512:
        print("With AVX-512 turned off in Numba, NumPy and OpenBLAS:\n")
        main(with_scikit_learn=False)
    else:
        print("This processor has no AVX-512, like most laptops'.")


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or SETS)
