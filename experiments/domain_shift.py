"""The 12 transfers between four domains of Amazon reviews, with and without the denoiser."""

from dataclasses import replace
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
from mcflearn import MarginalizedDenoiser, MCFClassifier, MCFClassifierCV

DOMAINS = ("books", "dvd", "electronics", "kitchen")
METHODS = (
    "SVM",
    "MCFClassifier",
    "denoiser, ridge",
    "denoiser, MCFClassifierCV",
    "denoiser, MCFClassifier",
)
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
            labelled, scored = domains[source], domains[target]
            transfer = Split(labelled.X_train, labelled.y_train, scored.X_test, scored.y_test)
            plain, denoised = mapped(transfer, features[0]), mapped(transfer, features)
            runs = [
                (GridSearchCV(LinearSVC(random_state=0), {"C": POWERS[:9]}), plain),
                (MCFClassifier(n_jobs=1), plain),
                # Ridge's Gram matrix is far quicker to form from an array.
                (RidgeClassifierCV(POWERS), replace(denoised, X_train=denoised.X_train.toarray())),
                (MCFClassifierCV(n_jobs=1), denoised),
                (MCFClassifier(n_jobs=1), denoised),
            ]
            yield {"transfer": f"{source} → {target}"} | {
                method: error(model.fit(data.X_train, data.y_train), data)
                for method, (model, data) in zip(METHODS, runs, strict=True)
            }


def mapped(data: Split, features) -> Split:
    X_train, X_test = (
        features.transform(X.astype(np.float32)) for X in (data.X_train, data.X_test)
    )
    return replace(data, X_train=X_train, X_test=X_test)


def tabulate(records):
    rows = sorted([record["transfer"], *map(record.get, METHODS)] for record in records)
    means = [f"**{np.mean(column(records, method)):.2f}**" for method in METHODS]
    return markdown(["Source → target", *METHODS], [*rows, ["**mean**", *means]])


def draw(records):
    figure, (ax,) = panels(1, 1, height=4)
    records = sorted(records, key=lambda record: record["transfer"])
    places = np.arange(len(records))
    for number, method in enumerate(METHODS):
        ax.bar(places + (number - 2) * 0.16, column(records, method), 0.16, label=method)
    ax.set_xticks(places, [t.replace(" → ", "\n↓\n") for t in column(records, "transfer")], size=8)
    ax.set_ylabel("Error on the target's test part (%)")
    ax.grid(False, axis="x")
    figure.legend(loc="outside upper center", ncols=len(METHODS), fontsize=9)
    return figure


def main(argv=None):
    harness.run("domain_shift", __doc__, measure, tabulate, draw, argv)


if __name__ == "__main__":
    main()
