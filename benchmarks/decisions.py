"""Thresholds, abstention and wrong labels, on the text sets: python -m benchmarks.decisions"""

import warnings
from dataclasses import replace

import numpy as np
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from benchmarks import datasets
from benchmarks.measures import print_table
from mcflearn import TextClassifier
from mcflearn._selection.deciding import HeldOutRows
from mcflearn._selection.goal import Goal
from mcflearn._selection.measures import ScoredRows
from mcflearn.text._known_words import share_a_word

SEEDS = range(5)
PROMISES = (0.9, 0.95)
FLIPPED = 0.05


def spread(values, form: str = ".3f") -> str:
    return f"{np.mean(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def rare_class() -> None:
    (texts, labels), (test, truth) = (datasets.texts("annoyance", p) for p in ("train", "test"))

    def row(metric: str | None) -> list[str]:
        figures = []
        for seed in SEEDS:
            model = TextClassifier(seed, metric=metric).fit(texts, labels)
            positive = model.decision_.positive_class
            chances = model.predict_proba(test)[:, list(model.classes_).index(positive)]
            precision = average_precision_score(truth == positive, chances)
            f1 = f1_score(truth == positive, model.predict(test) == positive)
            figures.append((precision, f1, model.decision_.f1))
        return [f"`{metric}`" if metric else "none", *map(spread, zip(*figures, strict=True))]

    header = ["Metric", "Test average precision", "Test F1", "Held-out F1"]
    print_table(header, map(row, (None, "f1", "average_precision")))


def promise_row(name: str) -> list[str]:
    """One fit serves both promises, since a promise changes only the rule."""
    (texts, labels), (test, truth) = datasets.texts(name), datasets.texts(name, "test")
    model = TextClassifier(keep_out_of_fold=True).fit(texts, labels)
    found, classes, cells = model.out_of_fold_, model.classes_, [name]
    held, places = np.flatnonzero(found.label_probabilities >= 0), classes.searchsorted(labels)
    log_p = np.log(found.probabilities[held].clip(1e-300))
    scored, has_word = (
        ScoredRows(log_p, places[held], np.ones(len(held))),
        share_a_word(texts)[held],
    )
    for promise in PROMISES:
        goal = Goal(min_precision=promise).for_classes(classes, np.bincount(places))
        rows = HeldOutRows(goal, classes, held, scored, has_word)
        with warnings.catch_warnings(action="ignore"):  # of a promise that cannot be kept
            model.predictor_ = replace(model.predictor_, rule=(rule := rows.fit_rule()))
        expected, answers = rows.describe(rule).coverage, model.predict(test)
        answered = np.not_equal(answers, None)
        cells += [
            f"{np.mean(answers[answered] == truth[answered]):.1%}" if expected else "refused",
            f"{answered.mean():.0%} ({expected:.0%})" if expected else "",
        ]
    return cells


def promises() -> None:
    header = [text for p in PROMISES for text in (f"Precision at {p}", "Answered (expected)")]
    print_table(["Set", *header], map(promise_row, datasets.TEXT_SETS))


def out_of_scope() -> None:
    train, inside = datasets.texts("clinc150-10shot"), datasets.texts("clinc150", "test")[0]
    outside = datasets.texts("clinc150", "out-of-scope")[0]
    is_inside, areas, refused = np.arange(len(inside + outside)) < len(inside), [], []
    for seed in SEEDS:
        model = TextClassifier(seed, min_precision=0.9).fit(*train)
        areas.append(roc_auc_score(is_inside, model.predict_proba(inside + outside).max(axis=1)))
        refused.append(np.equal(model.predict(outside), None).mean())
    print(
        f"The highest probability tells them apart with an AUC of {spread(areas)}. With "
        f"`--min-precision 0.9` the model abstains on {spread(refused, '.0%')} of them."
    )


def wrong_labels() -> None:
    texts, labels = datasets.texts("dmoz-sports")
    classes, places = np.unique(labels, return_inverse=True)
    count, shares = round(FLIPPED * len(texts)), []
    for seed in SEEDS:
        rng, noisy = np.random.default_rng(seed), places.copy()
        flipped = rng.choice(len(texts), count, replace=False)
        noisy[flipped] = (noisy[flipped] + rng.integers(1, len(classes), count)) % len(classes)
        model = TextClassifier(seed, keep_out_of_fold=True).fit(texts, noisy)
        shares.append(np.isin(flipped, model.out_of_fold_.suspects[:count]).mean())
    print(f"Of the changed labels, {spread(shares, '.1%')} are in the first 5% of the file.")


if __name__ == "__main__":
    for section in (rare_class, promises, out_of_scope, wrong_labels):
        section()
