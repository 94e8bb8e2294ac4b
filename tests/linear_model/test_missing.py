"""The rule for NaN."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss, mean_squared_error

from mcflearn import MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV, corrupt
from tests.cases import counts

every_estimator = pytest.mark.parametrize(
    "estimator", [MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV]
)


def imputed(X, means):
    return np.where(np.isnan(X), means, X)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_training_counts_nan_as_the_columns_mean(storage):
    X, y = counts(n_rows=80)
    holed = corrupt(X + 5 * (X > 0), "missing", 0.3, random_state=0)
    model = MCFRegressor(noise="blankout")
    expected = model.fit(imputed(holed, np.nanmean(holed, axis=0)), y).coef_
    assert_allclose(model.fit(storage(holed), y).coef_, expected)


@every_estimator
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_row_of_nan_is_the_mean_row(estimator, storage):
    X, y = counts(n_rows=80)
    X[:, 1] = X[0] = np.nan
    model = estimator().fit(storage(X), y)
    score = getattr(model, "decision_function", model.predict)
    mean_row = np.nanmean(np.nan_to_num(X[1:]), axis=0, keepdims=True)
    assert_allclose(score(storage(X[:1])), score(mean_row))


def test_copies_of_a_column_stand_in_for_each_other():
    x = np.random.default_rng(0).normal(3, 1, (5000, 1))
    model = MCFRegressor(noise_level=0).fit(x.repeat(10, axis=1), x[:, 0])
    assert model.predict([[5, 5] + [np.nan] * 8])[0] == pytest.approx(5, abs=0.1)


@pytest.mark.parametrize("shape", [(2000, 10), (300, 100), (100, 500)])
@pytest.mark.parametrize("lost_in_training", [0, 0.5])
def test_independent_features_are_no_worse_than_mean_imputation(shape, lost_in_training):
    rng = np.random.default_rng(0)
    n = shape[0]
    X = rng.normal(2, 1, (n + 3000, shape[1]))
    y = (X - 2) @ rng.normal(size=shape[1]) + rng.normal(size=len(X))
    train, test = corrupt(X[:n], "missing", lost_in_training, 0), corrupt(X[n:], "missing", 0.5, 1)
    rivals = test, imputed(test, np.nanmean(train, axis=0))
    regressor, classifier = MCFRegressor().fit(train, y[:n]), MCFClassifier().fit(train, y[:n] > 0)
    ours, theirs = (mean_squared_error(y[n:], regressor.predict(Z)) for Z in rivals)
    assert ours <= 1.005 * theirs
    ours, theirs = (log_loss(y[n:] > 0, classifier.predict_proba(Z)) for Z in rivals)
    assert ours <= 1.005 * theirs


@pytest.mark.parametrize("noise", ["missing", "deletion"])
def test_tuning_for_lost_features_pays(noise):
    X, y = load_digits(return_X_y=True)
    test = corrupt(X[1::2], noise, 0.6, random_state=0)
    tuned = MCFClassifierCV(test_corruption=(noise, [0.5, 0.7])).fit(X[::2], y[::2])
    plain = MCFClassifier(noise_level=0).fit(X[::2], y[::2])
    assert tuned.score(test, y[1::2]) > plain.score(test, y[1::2]) + 0.03
    assert tuned.predict_proba(test).max(axis=1).mean() == pytest.approx(
        tuned.score(test, y[1::2]), abs=0.05
    )


def test_masked_and_nullable_values_are_absent():
    X, y = counts()
    holed = corrupt(X, "missing", 0.2, random_state=0)
    expected = MCFRegressor().fit(holed, y).coef_
    nullable = pd.DataFrame(holed).astype("Float64")
    for other in (np.ma.array(X, mask=np.isnan(holed)), nullable, nullable.astype(object)):
        assert_allclose(MCFRegressor().fit(other, y).coef_, expected)


def test_losing_two_terms_that_cancel_leaves_the_rest_alone():
    X = np.random.default_rng(0).normal(size=(2000, 3))
    X[:, 1] = X[:, 0] + X[:, 1] / 5
    model = MCFRegressor().fit(X, X @ [3, -3, 1])
    assert model.predict([[np.nan, np.nan, 2]])[0] == pytest.approx(2, abs=0.1)
