"""Error against the noise level on two sets with many topics: reuters65 and dmoz-sports."""

import numpy as np

from benchmarks import datasets
from experiments import harness, level_curves
from experiments.tuning import Split, folds_of, sample_of

LEVELS = (0, 0.1, 0.3, 0.5, 0.7, 0.9)


def largest_classes(data: Split, count: int) -> Split:
    classes, sizes = np.unique(data.y_train, return_counts=True)
    train, test = (
        np.isin(y, classes[sizes.argsort()[-count:]]) for y in (data.y_train, data.y_test)
    )
    return Split(data.X_train[train], data.y_train[train], data.X_test[test], data.y_test[test])


def measure(options):
    sets = {
        "reuters65": Split(*datasets.svmlight("reuters65")),
        "dmoz-sports": Split(*datasets.counts("dmoz-sports", ngram_range=(1, 1), min_df=1)),
    }
    for name, data in sets.items():
        if options.quick:
            data = sample_of(largest_classes(data, 4), 300, 200)
        folds = folds_of(data, 5, 1 if options.quick else 2)
        levels = (0, 0.5) if options.quick else LEVELS
        yield from level_curves.measure_curves(name, data, folds, levels, 4.0)


def main(argv=None):
    harness.run("topics", __doc__, measure, level_curves.tabulate, level_curves.draw, argv)


if __name__ == "__main__":
    main()
