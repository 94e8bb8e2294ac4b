"""Test error on single cells' gene counts, when they are sequenced less deeply."""

import numpy as np
from sklearn.naive_bayes import MultinomialNB

from benchmarks.measures import calibration_error, print_table
from benchmarks.tables import load
from mcflearn import MCFClassifierCV, corrupt

LEVELS = (0, 0.8, 0.95)
N_COPIES = 20
MODELS = {
    '`test_corruption=("subsampling", [0, 0.8, 0.95])`': MCFClassifierCV(
        test_corruption=("subsampling", LEVELS)
    ),
    "`MCFClassifierCV()`": MCFClassifierCV(),
    "Multinomial naive Bayes": MultinomialNB(),
}


def main() -> None:
    (X, y), (X_test, y_test) = load("pbmc", "train"), load("pbmc", "test")
    X, X_test, y_test = X.to_numpy(), np.tile(X_test, (N_COPIES, 1)), np.tile(y_test, N_COPIES)

    def row(name: str) -> list[str]:
        model = MODELS[name].fit(X, y)
        truth = np.searchsorted(model.classes_, y_test)
        found = [model.predict_proba(corrupt(X_test, "subsampling", q, 0)) for q in LEVELS]
        errors = [f"{100 * np.mean(p.argmax(axis=1) != truth):.1f}" for p in found]
        return [name, *errors, f"{max(calibration_error(p, truth) for p in found):.2f}"]

    depths = [f"{1 - level:.0%}" for level in LEVELS]
    print_table(["Test error (%), by depth", *depths, "Worst calibration error"], map(row, MODELS))
