"""Error against the noise level on four domains of Amazon reviews, with 20,000 terms."""

from benchmarks import datasets
from experiments import harness, level_curves
from experiments.tuning import Split, folds_of, sample_of

LEVELS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
N_TERMS = 20_000


def reviews(name: str, quick: bool) -> Split:
    """Counts of the training part's commonest words and pairs of words."""
    if quick:
        return sample_of(Split(*datasets.counts(name, ngram_range=(1, 1))), 1000, 2000)
    return Split(*datasets.counts(name, max_features=N_TERMS))


def measure(options):
    quick = options.quick
    for name in datasets.AMAZON[-1:] if quick else datasets.AMAZON:
        data = reviews(name, quick)
        folds = folds_of(data, 5, 1 if quick else None)
        levels = (0, 0.7) if quick else LEVELS
        yield from level_curves.measure_curves(name, data, folds, levels, 16.0, 1 if quick else 2)


def main(argv=None):
    harness.run("amazon", __doc__, measure, level_curves.tabulate, level_curves.draw, argv)


if __name__ == "__main__":
    main()
