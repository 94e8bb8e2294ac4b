"""A tiny fitted model of each kind, with rows to try it on.

    python -m tests.io.models.kinds [KIND ...]

writes the current format's fixtures: those named, or all that are absent. Those of a released
format are never rewritten. The texts are model-written; the numbers are scikit-learn's iris,
diabetes and digits.
"""

import json
import sys
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse
from sklearn.datasets import load_diabetes, load_digits, load_iris
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

import mcflearn
from mcflearn._io.files import Table
from mcflearn._io.files.table import Origin
from mcflearn._io.models.archive import FORMAT
from mcflearn.image import VisualWords
from mcflearn.noise import Gaussian
from mcflearn.text import TextClassifier, TextVectorizer
from tests.text.encoder.tiny import write_encoder

FIXTURES = Path(__file__).parent / "fixtures"
GOOD = ["a lovely read", "great fun, loved it", "très bon 👍", "really great", "lovely and fun"]
BAD = ["a dull read", "awful, hated it", "très mauvais 👎", "really dull", "awful and boring"]
TEXTS, MOODS = GOOD + BAD, ["good"] * 5 + ["bad"] * 5
NEW_TEXTS = ["lovely fun", "so dull 👎", "", "unheard words"]
QUICK = {"estimate_error": False, "n_jobs": 1}


def _iris(model):
    X, y = load_iris(return_X_y=True)
    rows = X[::40].copy()
    rows[1, 2] = np.nan
    return model.fit(X[::3], y[::3]), rows.tolist()


def _diabetes(model, two_targets=False):
    X, y = load_diabetes(return_X_y=True)
    return model.fit(X[:60], np.c_[y, -y][:60] if two_targets else y[:60]), X[60:63].tolist()


def _digits(model):
    digits = load_digits(n_class=3)
    return model.fit(digits.images[:30], digits.target[:30]), digits.images[30:33].tolist()


def _shop(model, y, **options):
    frame = {
        "review": TEXTS * 2,
        "price": [f"${price}.50" for price in range(20)],
        "day": [f"2024-03-{day:02}" for day in range(1, 21)],
        "town": ["Oslo", "Rome", "", "Oslo"] * 5,
    }
    rows = {"review": NEW_TEXTS[:2], "price": ["$3", ""], "day": ["", "2024-04-01"]}
    return model.fit(frame, y, **options), rows | {"town": ["rome", ""]}


def svmlight_table(rows):
    return Table({}, np.arange(len(rows)), (Origin(0, "rows"),), sparse.csr_matrix(rows))


def _counts():
    X, y = load_digits(n_class=3, return_X_y=True)
    table = svmlight_table(X[:30] // 9)
    model = mcflearn.TableClassifier(**QUICK).fit(table, y[:30], unlabelled=table)
    return model, {"svmlight": (X[30:33] // 9).tolist()}


def _with_encoder():
    with TemporaryDirectory() as folder, chdir(folder):
        model = TextClassifier(encoder=write_encoder(Path("tiny")), n_jobs=1)
        return model.fit(TEXTS, MOODS), NEW_TEXTS


def _wedge(model, as_table=False):
    """Rows enough for a mixture, and for curves. Those to predict have ever more gaps."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 3)).round(2)
    X[:, 1] = (np.abs(X[:, 0]) + X[:, 1] / 10).round(2)
    y, rows = X[:, 0] ** 2 + X[:, 2] > 1, np.where(np.tri(4, 3, -1), np.nan, X[:4])
    if as_table:
        X, rows = (dict(zip("abc", each.T.tolist(), strict=True)) for each in (X, rows))
    return model.fit(X, y), rows if as_table else rows.tolist()


def _with_sparse_weights():
    """As pruning leaves a large model."""
    model = TextClassifier(n_jobs=1).fit(TEXTS, ["a", "b", "c"] * 3 + ["a"])
    coef = np.where(np.abs(model.coef_) > np.median(np.abs(model.coef_)), model.coef_, 0)
    model.predictor_ = replace(model.predictor_, coef=sparse.csc_matrix(coef))
    return model, NEW_TEXTS


def _sales():
    """In date order, with a weekday's effect, a pair, and gaps that say something."""
    rng = np.random.default_rng(0)
    days = np.datetime64("2020-01-01") + np.arange(1100)
    price, size = rng.normal(size=(2, len(days))).round(2)
    rebate = np.where(rng.random(len(days)) < 0.3, np.nan, rng.random(len(days)).round(2))
    town = rng.choice(["Oslo", "Rome", "Lima"], len(days))
    y = 3 * price * size + 4 * np.is_busday(days) + 3 * np.isnan(rebate) + 2 * (town == "Rome")
    frame = {"day": days.astype(str), "price": price, "size": size, "rebate": rebate, "town": town}
    model = mcflearn.TableRegressor(n_jobs=1).fit(frame, y + rng.normal(size=len(y)))
    return model, {name: cells[:7].tolist() for name, cells in frame.items()}


_ANY_DEPTH = {"noises": {"thinning": [0.5]}, "test_corruption": ("subsampling", [0, 0.8])}
_GROUPS = [(Gaussian(np.eye(2)), 0.3, slice(0, 2)), ("blankout", 0.2, [2, 3])]
KINDS = {
    "classifier": lambda: _iris(mcflearn.MCFClassifier(noise=_GROUPS)),
    "classifier_cv": lambda: _iris(
        mcflearn.MCFClassifierCV(cv=KFold(2, shuffle=True, random_state=0), alphas=[1])
    ),
    "classifier_mixture": lambda: _wedge(mcflearn.MCFClassifierCV(cv=2, alphas=[1], n_jobs=1)),
    "classifier_depth": lambda: _iris(mcflearn.MCFClassifierCV(cv=2, alphas=[1], **_ANY_DEPTH)),
    "regressor": lambda: _diabetes(mcflearn.MCFRegressor(), two_targets=True),
    "regressor_cv": lambda: _diabetes(mcflearn.MCFRegressorCV(cv=2, alphas=[0.1])),
    "denoiser": lambda: _iris(mcflearn.MarginalizedDenoiser()),
    "text_classifier": lambda: (TextClassifier(n_jobs=1).fit(TEXTS, MOODS), NEW_TEXTS),
    "text_encoder": _with_encoder,
    "text_regressor": lambda: (mcflearn.TextRegressor(n_jobs=1).fit(TEXTS, range(10)), NEW_TEXTS),
    "text_pruned": _with_sparse_weights,
    "text_decision": lambda: (
        TextClassifier(metric="f1", min_precision=0.6, n_jobs=1).fit(TEXTS * 30, MOODS * 30),
        NEW_TEXTS,
    ),
    "vectorizer": lambda: (TextVectorizer(char_ngrams=(2, 3), min_df=3).fit(TEXTS), NEW_TEXTS),
    "visual_words": lambda: _digits(VisualWords(4, patch_size=3)),
    "image_pipeline": lambda: _digits(
        make_pipeline(VisualWords(4, patch_size=3), mcflearn.MCFClassifier())
    ),
    "text_pipeline": lambda: (
        make_pipeline(
            TextVectorizer(weighting="tfidf"),
            mcflearn.MarginalizedDenoiser(n_components=4),
            mcflearn.MCFClassifier(),
        ).fit(TEXTS, MOODS),
        NEW_TEXTS,
    ),
    "table_classifier": lambda: _shop(
        mcflearn.TableClassifier({"review": "ignored"}, n_jobs=1), MOODS * 2
    ),
    "table_regressor": lambda: _shop(mcflearn.TableRegressor(**QUICK), np.arange(20.0) % 10),
    "table_gaps": lambda: _wedge(mcflearn.TableClassifier(**QUICK), as_table=True),
    "table_pairs": _sales,
    "table_svmlight": _counts,
    "text_tags": lambda: (
        TextClassifier(n_jobs=1).fit(
            TEXTS, np.array([[m == "good", "read" in t] for t, m in zip(TEXTS, MOODS, strict=True)])
        ),
        NEW_TEXTS,
    ),
}


def outputs(model, rows):
    """Everything that the model says about the rows, as plain lists."""
    if isinstance(rows, dict) and "svmlight" in rows:
        rows = svmlight_table(rows["svmlight"])
    elif isinstance(rows, list) and isinstance(rows[0], list):
        rows = np.array(rows)
    methods = [name for name in ("predict", "predict_proba", "transform") if hasattr(model, name)]
    results = {name: getattr(model, name)(rows) for name in methods}
    return {k: (v.toarray() if sparse.issparse(v) else v).tolist() for k, v in results.items()}


def write_fixtures(folder, names=()):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names or [name for name in KINDS if not (folder / f"{name}.mcf").exists()]:
        model, rows = KINDS[name]()
        mcflearn.save(model, folder / f"{name}.mcf")
        expected = {"rows": rows, "outputs": outputs(model, rows)}
        (folder / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write_fixtures(FIXTURES / f"format{FORMAT}", sys.argv[1:])
