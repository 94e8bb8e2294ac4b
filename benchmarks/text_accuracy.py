"""TextClassifier's test error and calibration: python -m benchmarks.text_accuracy [SET ...]

Takes about three minutes on one core. With --recompute the baselines are fitted too, which takes
several times as long; otherwise their recorded errors are shown.
"""

import argparse

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

from benchmarks import datasets, text_peers
from benchmarks.measures import calibration_error, geometric_mean, print_table
from mcflearn import TextClassifier

BASELINES = ("Logistic on counts", "Logistic on NB ratios", "Word SVM", "Word and character SVM")
# Test error in per cent with scikit-learn 1.9.1. The logistic ones are for two classes only.
RECORDED = {
    "amazon-books": (17.76, 14.17, 14.51, 14.10),
    "amazon-dvd": (16.41, 13.21, 13.72, 13.05),
    "amazon-electronics": (14.08, 12.22, 11.89, 11.52),
    "amazon-kitchen": (13.52, 10.49, 10.64, 10.33),
    "rt-s": (23.54, 22.60, 22.54, 20.48),
    "subj": (9.67, 8.87, 8.93, 7.83),
    "cr": (20.53, 19.47, 20.09, 19.20),
    "imdb": (10.15, 8.53, 9.06, 9.65),
    "dmoz-sports": (np.nan, np.nan, 9.69, 8.84),
    "r52": (np.nan, np.nan, 5.92, 5.06),
    "20news": (np.nan, np.nan, 17.66, 17.02),
    "sst5": (np.nan, np.nan, 58.05, 55.61),
    "trec": (np.nan, np.nan, 9.00, 8.80),
    "clinc150": (np.nan, np.nan, 8.67, 7.13),
    "clinc150-10shot": (np.nan, np.nan, 24.40, 19.09),
    "tweet-hindi": (np.nan, np.nan, 58.28, 55.86),
    "tweet-language": (np.nan, np.nan, 24.94, 10.31),
    "waimai": (20.27, 20.10, 19.60, 9.93),  # the last on character 1-3-grams alone
}
HALVES = {"Development": datasets.DEVELOPMENT_SETS, "Confirmation": datasets.CONFIRMATION_SETS}
CALIBRATION_SETS = ("amazon-books",)


def error(model, test: tuple) -> float:
    return 100 * (1 - model.score(*test))


def recomputed(name: str, train: tuple, test: tuple, n_jobs: int) -> list[float]:
    words = [text_peers.WORDS]
    both = [text_peers.UNSPACED] if name == "waimai" else [*words, text_peers.CHARACTERS]
    models = [text_peers.tuned_svm(*kinds, n_jobs=n_jobs) for kinds in (words, both)]
    if len(set(train[1])) == 2:
        models[:0] = [text_peers.tuned_logistic(ratios, n_jobs) for ratios in (False, True)]
    errors = [error(model.fit(*train), test) for model in models]
    return [np.nan] * (len(BASELINES) - len(errors)) + errors


def calibration(model, X, y) -> list[str]:
    """Log loss and expected calibration error."""
    probabilities, truth = model.predict_proba(X), np.searchsorted(model.classes_, y)
    measures = log_loss(truth, probabilities), calibration_error(probabilities, truth)
    return [f"{measure:.3f}" for measure in measures]


def logistic_calibration(vocabulary, train: tuple, test: tuple, n_jobs: int) -> list[str]:
    search = GridSearchCV(
        LogisticRegression(solver="liblinear"),
        {"C": [3, 10, 30, 100, 300, 1000]},
        scoring="neg_log_loss",
        n_jobs=n_jobs,
    ).fit(vocabulary.transform(train[0]), train[1])
    return calibration(search, vocabulary.transform(test[0]), test[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=datasets.TEXT_SETS)
    parser.add_argument("--recompute", action="store_true", help="fit the baselines too")
    parser.add_argument("--n-jobs", type=int, default=-1)
    options = parser.parse_args()

    ratios, calibrations = {}, []

    def measure(name: str) -> list[str]:
        train, test = datasets.texts(name), datasets.texts(name, "test")
        peers = (
            recomputed(name, train, test, options.n_jobs) if options.recompute else RECORDED[name]
        )
        quiet = error(TextClassifier(noise_level=0, n_jobs=options.n_jobs).fit(*train), test)
        model = TextClassifier(n_jobs=options.n_jobs).fit(*train)
        ours = error(model, test)
        ratios[name] = ours / np.array([np.nanmin(peers), peers[2], quiet])
        if name in CALIBRATION_SETS:
            theirs = logistic_calibration(model.vocabulary_, train, test, options.n_jobs)
            calibrations.append([name, *calibration(model, *test), *theirs])
        errors = ["" if np.isnan(value) else f"{value:.2f}" for value in (*peers, quiet, ours)]
        return [name, *errors, f"{ratios[name][0]:.2f}"]

    for half, names in HALVES.items():
        header = [
            f"{half} set",
            *BASELINES,
            "Noise off",
            "TextClassifier",
            "Over the best baseline",
        ]
        print_table(header, (measure(name) for name in names if name in options.sets))
    rivals = ("Best baseline", "Word SVM", "Noise off")
    print_table(
        ["TextClassifier's error over that of (geometric mean)", *rivals],
        (
            [f"{half} sets", *(f"{geometric_mean(column):.3f}" for column in np.transpose(found))]
            for half, names in (HALVES | {"All": datasets.TEXT_SETS}).items()
            if (found := [ratios[name] for name in names if name in ratios])
        ),
    )
    if calibrations:
        print_table(["Set", "Log loss", "ECE", "Logistic: log loss", "Logistic: ECE"], calibrations)


if __name__ == "__main__":
    main()
