"""The 12 transfers between four domains of Amazon reviews, with and without the denoiser."""

from itertools import combinations

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks import datasets
from experiments import harness
from experiments.harness import column, markdown, panels
from experiments.tuning import Split, error, sample_of
from mcflearn import MarginalizedDenoiser

DOMAINS = ("books", "dvd", "electronics", "kitchen")
METHODS = ("tf-idf, SVM", "tf-idf, ridge", "tf-idf, denoiser, ridge")
POWERS = 2.0 ** np.arange(-6, 9)


def measure(options):
    names = DOMAINS[2:] if options.quick else DOMAINS
    domains = {name: Split(*datasets.svmlight("amazon-5k", f"{name}_", 5000)) for name in names}
    denoiser = MarginalizedDenoiser(n_jobs=1)
    if options.quick:
        domains = {name: sample_of(data, 300) for name, data in domains.items()}
        denoiser.set_params(n_components=200)
    # Both directions of a pair have the same unlabelled rows, so they share their features.
    for pair in combinations(names, 2):
        unlabelled = sparse.vstack([domains[name].X_train for name in pair]).astype(np.float32)
        features = make_pipeline(TfidfTransformer(sublinear_tf=True), denoiser).fit(unlabelled)
        for source, target in (pair, pair[::-1]):
            svm = GridSearchCV(LinearSVC(random_state=0), {"C": POWERS[:9]})
            ridge = RidgeClassifierCV(POWERS)
            runs = [(features[0], svm), (features[0], ridge), (features, ridge)]
            yield {"transfer": f"{source} → {target}"} | {
                method: transfer_error(*run, domains[source], domains[target])
                for method, run in zip(METHODS, runs, strict=True)
            }


def transfer_error(features, model, source: Split, target: Split) -> float:
    train, test = (features.transform(X) for X in (source.X_train, target.X_test))
    if train.nnz > 0.05 * np.prod(train.shape):  # ridge's Gram matrix is then quicker by BLAS
        train = train.toarray()
    return error(
        model.fit(train, source.y_train), Split(train, source.y_train, test, target.y_test)
    )


def tabulate(records):
    rows = sorted([record["transfer"], *map(record.get, METHODS)] for record in records)
    means = [f"**{np.mean(column(records, method)):.2f}**" for method in METHODS]
    return markdown(["Source → target", *METHODS], [*rows, ["**mean**", *means]])


def draw(records):
    figure, (ax,) = panels(1, 1, height=4)
    records = sorted(records, key=lambda record: record["transfer"])
    places = np.arange(len(records))
    for number, method in enumerate(METHODS):
        ax.bar(places + (number - 1) * 0.27, column(records, method), 0.27, label=method)
    ax.set_xticks(places, [t.replace(" → ", "\n↓\n") for t in column(records, "transfer")], size=8)
    ax.set_ylabel("Error on the target's test part (%)")
    ax.grid(False, axis="x")
    figure.legend(loc="outside upper center", ncols=len(METHODS))
    return figure


def main(argv=None):
    harness.run("domain_shift", __doc__, measure, tabulate, draw, argv)


if __name__ == "__main__":
    main()
