"""What users get with no settings: the noise, the accuracy and the probabilities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn import datasets as bundled
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_score

from benchmarks.measures import calibration_error
from mcflearn import MCFClassifier, MCFClassifierCV, MCFRegressor
from tests.cases import LOSS_CASES, words

FOLDS = KFold(5, shuffle=True, random_state=0)


@pytest.mark.parametrize("load", [bundled.load_breast_cancer, bundled.load_wine])
def test_raw_tables_are_classified_as_well_as_without_noise(load):
    X, y = load(return_X_y=True)
    theirs = cross_val_score(LogisticRegression(solver="newton-cg", max_iter=999), X, y, cv=FOLDS)
    assert cross_val_score(MCFClassifier(), X, y, cv=FOLDS).mean() > theirs.mean() - 0.01


def one_hot_table():
    rng = np.random.default_rng(0)
    X = np.eye(20)[rng.integers(20, size=2000)]
    return X, X @ rng.normal(size=20)


@pytest.mark.parametrize(
    "data", [bundled.load_diabetes(return_X_y=True, scaled=False), one_hot_table()]
)
def test_raw_tables_are_regressed_as_well_as_by_ridge(data):
    ours, theirs = (cross_val_score(m, *data, cv=FOLDS).mean() for m in (MCFRegressor(), Ridge()))
    assert ours > theirs - 0.02


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_automatic_noise_looks_at_values(storage):
    X, y = words(n_rows=100, n_features=300)
    model = MCFClassifier().fit(storage(X.toarray()), y)
    assert (model.noise_, model.noise_level_, model.approximation_) == ("blankout", 0.5, "jensen")
    model.set_params(tol=1e-10).fit(storage(np.c_[X.toarray(), 1990 + y]), y)
    assert [(noise, len(columns)) for noise, _, columns in model.noise_] == [
        ("blankout", 300),
        ("centered_blankout", 1),
    ]
    again = MCFClassifier(noise=model.noise_, tol=1e-10).fit(np.c_[X.toarray(), 1990 + y], y)
    assert_allclose(again.coef_, model.coef_, atol=1e-6)


def test_groups_of_columns_by_name():
    X, y = bundled.load_wine(return_X_y=True, as_frame=True)
    by_name = MCFClassifier(noise=[("gaussian", 1, ["ash", "alcohol"])]).fit(X, y)
    by_level = MCFClassifier(noise="gaussian", noise_level=1.0 * X.columns.isin(["ash", "alcohol"]))
    assert_allclose(by_name.coef_, by_level.fit(X, y).coef_)
    assert list(by_name.feature_names_in_) == list(X.columns)
    with pytest.raises(ValueError, match="same order"):
        by_name.predict(pd.DataFrame(X, columns=X.columns[::-1]))


@pytest.mark.parametrize("loss", LOSS_CASES)
def test_calibration_changes_only_the_probabilities_and_for_the_better(loss):
    settings, n_classes = LOSS_CASES[loss]
    X, y = words(n_classes, n_rows=3000)
    shared = {"noise": "blankout", "noise_level": 0.9, "n_jobs": 1, **settings}
    fixed, raw = (
        MCFClassifier(calibrate=c, **shared).fit(X[:1000], y[:1000]) for c in (True, False)
    )
    assert_allclose(fixed.coef_, raw.coef_, atol=1e-12)
    probabilities = fixed.predict_proba(X[1000:])
    assert_array_equal(probabilities.argmax(axis=1), fixed.predict(X[1000:]))
    assert log_loss(y[1000:], probabilities) < log_loss(y[1000:], raw.predict_proba(X[1000:]))


@pytest.mark.parametrize("settings", [{"noise_level": 0}, {"calibrate": False}])
def test_unadjusted_probabilities(settings):
    X, y = words(n_rows=200)
    model = MCFClassifier(**settings).fit(X, y)
    assert_allclose(model.predict_proba(X)[:, 1], expit(model.decision_function(X)))


def test_word_counts_of_real_reviews(datasets):
    X, y, X_test, y_test = datasets.counts("amazon-books")
    theirs = LogisticRegression(solver="liblinear").fit(X, y).score(X_test, y_test)
    assert MCFClassifier().fit(X, y).score(X_test, y_test) > theirs + 0.02
    for model, limit in ((MCFClassifier(noise_level=0.9), 0.06), (MCFClassifierCV(), 0.04)):
        probabilities = model.fit(X, y).predict_proba(X_test)
        assert calibration_error(probabilities, np.searchsorted(model.classes_, y_test)) < limit


def precise_tables():
    rng = np.random.default_rng(0)
    twins = rng.normal(size=(500, 10))
    twins[:, 1] = twins[:, 0] + 0.05 * twins[:, 1]
    yield twins, twins[:, 0] - twins[:, 1]
    for X in (
        rng.poisson(0.5, (100, 50)),
        np.eye(20)[rng.integers(20, size=(300, 8))].reshape(300, -1),
    ):
        yield X, X @ rng.normal(size=X.shape[1])


@pytest.mark.parametrize("data", list(precise_tables()), ids=["difference", "counts", "one-hot"])
def test_precise_tables_are_not_blurred(data):
    X, y = data
    ours, theirs = (cross_val_score(m, X, y, cv=FOLDS).mean() for m in (MCFRegressor(), Ridge()))
    assert ours > theirs - 0.02


def test_precise_classes_are_not_blurred():
    rng = np.random.default_rng(0)
    twins, difference = next(precise_tables())
    tallies = rng.poisson(0.5, (2000, 50))
    for X, y in (twins, difference), (tallies, tallies @ rng.normal(size=50)):
        models = MCFClassifier(), LogisticRegression()
        ours, theirs = (cross_val_score(m, X, y > np.median(y), cv=FOLDS).mean() for m in models)
        assert ours > theirs - 0.01


def test_faint_features_still_get_weights():
    X = np.random.default_rng(0).normal(size=(1000, 5)) / 1000
    y = X[:, 0] > np.median(X[:, 0])
    expected = LogisticRegression(tol=1e-12).fit(X, y).coef_
    assert_allclose(MCFClassifier().fit(X, y).coef_, expected, atol=0.02)


@pytest.mark.parametrize("estimator", [MCFClassifier, MCFClassifierCV])
@pytest.mark.parametrize("intercept", [-3, -5, -7])
def test_rare_class_keeps_its_rate(estimator, intercept):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30_000, 5))
    y = rng.random(len(X)) < expit(X @ [0.8, 0.5, 0, 0, 0.3] + intercept)
    assert estimator().fit(X, y).predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.2)


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category"])
def test_labels_keep_their_type(dtype):
    y = pd.Series([0, 1]).astype(dtype)
    assert MCFClassifier().fit([[0], [1]], y).classes_.dtype.kind == (
        "b" if dtype == "boolean" else "i"
    )
