"""The squared hinge under blankout on word and character tf-idf, beside ``LinearSVC``."""

import sys
from collections.abc import Iterator

from sklearn.svm import LinearSVC

from benchmarks import datasets
from benchmarks.measures import best_time, duration, geometric_mean, print_table
from mcflearn import MCFClassifier

# The solver's constants were set on some of the first five. It had never been run on the rest.
TUNED = ("rt-s", "amazon-books", "dmoz-sports", "clinc150", "r52")
UNSEEN = ("subj", "amazon-kitchen", "sst5", "trec", "tweet-language")


def rows(names: tuple[str, ...]) -> Iterator[list[str]]:
    ratios = []
    for name in names:
        X, y = datasets.cached_tfidf(name)
        ours = MCFClassifier("squared_hinge", "blankout", 0.5, alpha=0.5, calibrate=False)
        models = ours, MCFClassifier(**ours.get_params() | {"n_jobs": 1}), LinearSVC(C=1, tol=0.1)
        ours.fit(X, y)  # compiles
        times = [best_time(lambda m=m: m.fit(X, y), 0.5, warm=True) for m in models]  # noqa: B023
        ratios.append((times[2] / times[0], times[2] / times[1]))
        yield [name, y.max() + 1, *map(duration, times[::2]), *(f"{r:.1f}×" for r in ratios[-1])]
    means = (f"**{geometric_mean(column):.1f}×**" for column in zip(*ratios, strict=True))
    yield ["geometric mean", "", "", "", *means]


def main(*groups: tuple[str, ...]) -> None:
    header = ["Data", "Classes", "mcflearn", "`LinearSVC`", "Ratio", "On one thread"]
    print_table(header, (row for names in groups or (TUNED, UNSEEN) for row in rows(names)))


if __name__ == "__main__":
    main(*[tuple(sys.argv[1:])] * (len(sys.argv) > 1))
