"""CIFAR-10 as counts of visual words: three noises by three losses, and some other designs."""

from benchmarks import cifar_data
from experiments import harness, level_curves
from experiments.harness import chosen, distinct, markdown, where
from experiments.tuning import LOSSES, Split, classifier, folds_of, sweep

LEVELS = (0, 0.3, 0.5, 0.7, 0.8, 0.9)
FIRST_ALPHA = 1024.0
NOISES = (("blankout", 0.4), ("poisson", 2.0), ("thinning", 0.5))
# Beside the published table: each design's loss and options, to be tried under those noises.
DESIGNS = {
    "logistic, Jensen, multinomial": ("logistic", {}),
    "logistic, Jensen, one-vs-rest": ("logistic", {"multi_class": "ovr"}),
    "logistic, Gaussian, multinomial": ("logistic", {"approximation": "gaussian"}),
    "squared hinge": ("squared_hinge", {}),
}


def measure(options):
    quick = options.quick
    data = Split(*cifar_data.counts(options.cache, *((32, 500) if quick else ())))
    folds = folds_of(data, 5, 1)
    levels = (0, 0.5) if quick else LEVELS
    for record in level_curves.measure_curves(
        "CIFAR-10", data, folds, levels, FIRST_ALPHA, with_deletion=False
    ):
        yield {"design": None} | record
    for design, (loss, settings) in DESIGNS.items():
        model = classifier(loss, "blankout", 0, FIRST_ALPHA / 16, **settings)
        for record in sweep(model, NOISES[:1] if quick else NOISES, data, folds):
            yield {"design": design} | record


def tabulate(records):
    published = where(records, design=None)
    by_loss = [where(published, loss=loss) for loss in LOSSES]
    cells = [
        ["no noise", *(level_curves.clean(own)["error"] for own in by_loss)],
        ["Poisson", *(level_curves.cell(own, "poisson") for own in by_loss)],
        ["blankout (q)", *(level_curves.cell(own, "blankout") for own in by_loss)],
    ]
    best = {f"best cell above: {chosen(published)['loss']}": chosen(published)} | {
        design: chosen(where(records, design=design)) for design in distinct(records, "design")[1:]
    }
    designs = [
        [design, f"{record['noise']} {record['level']:g}", record["cv_error"], record["error"]]
        for design, record in best.items()
    ]
    return "\n".join(
        [
            markdown(["Noise", *LOSSES], cells),
            markdown(["Design", "Its best noise", "Hold-out error", "Test error"], designs),
        ]
    )


def draw(records):
    return level_curves.draw(where(records, design=None))


def main(argv=None):
    harness.run("cifar", __doc__, measure, tabulate, draw, argv)


if __name__ == "__main__":
    main()
