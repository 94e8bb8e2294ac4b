"""Predictions are averaged over what absent values could have been."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss, mean_squared_error

from mcflearn import MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV, corrupt
from tests.cases import counts, words

every_estimator = pytest.mark.parametrize(
    "estimator", [MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV]
)


def imputed(X, means):
    return np.where(np.isnan(X), means, X)


def correlated(n_rows, n_columns=6, seed=0):
    rng = np.random.default_rng(seed)
    return 5 + rng.normal(size=(n_rows, 1)) + rng.normal(0, 0.6, (n_rows, n_columns))


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("estimator", [MCFRegressor, MCFRegressorCV])
def test_gaps_in_training_do_not_move_a_columns_weight_to_its_neighbours(estimator, storage):
    X = correlated(3000, 3)
    y = X @ [2, 0, 1]
    X[::2, 0] = np.nan
    assert_allclose(estimator().fit(storage(X), y).coef_, [2, 0, 1], atol=0.15)


def test_filled_counts_stay_counts():
    X, y = counts(n_rows=200)
    X[:, 1] = np.maximum(3 - X[:, 0], 0)
    model = MCFClassifier(noise="poisson").fit(corrupt(X, "missing", 0.3, random_state=0), y)
    assert not model.missing_rule_.density.is_independent


@every_estimator
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_a_row_of_nan_gets_the_class_shares_or_the_mean(estimator, storage):
    X, y = counts(3, n_rows=90)
    X[:, 1] = X[0] = np.nan
    y[:40] = 2
    model = estimator().fit(storage(X), y)
    if hasattr(model, "predict_proba"):
        assert_allclose(model.predict_proba(storage(X[:1]))[0], np.bincount(y) / len(y))
        assert model.predict(storage(X[:1])) == [2]
    else:
        assert model.predict(storage(X[:1]))[0] == pytest.approx(y.mean(), abs=0.05)


@pytest.mark.parametrize("lost_in_training", [0, 0.2])
@pytest.mark.parametrize("estimator", [MCFClassifier, MCFClassifierCV])
def test_probabilities_are_the_true_ones_given_what_is_present(estimator, lost_in_training):
    X, rng = correlated(6000, 2), np.random.default_rng(1)
    y = rng.random(len(X)) < expit(4 * (X[:, 0] - 5))
    model = estimator().fit(corrupt(X, "missing", lost_in_training, 0), y)
    seen = np.linspace(3, 7, 9)
    slope = 1 / 1.36
    unseen = slope * (seen[:, None] - 5) + rng.normal(0, np.sqrt(1.36 - slope), 20_000)
    found = model.predict_proba(np.c_[np.full(9, np.nan), seen])[:, 1]
    assert_allclose(found, expit(4 * unseen).mean(axis=1), atol=0.05)


@pytest.mark.parametrize("settings", [{}, {"loss": "squared_hinge", "calibrate": False}])
def test_scores_classes_and_probabilities_agree(settings):
    X, y = load_digits(n_class=4, return_X_y=True)
    model = MCFClassifier(**settings).fit(X, y)
    assert model.missing_rule_.density.is_independent == bool(settings)
    holed = corrupt(X[:50], "missing", 0.8, random_state=0)
    assert (model.predict(holed) == model.predict_proba(holed).argmax(axis=1)).all()
    # A pixel that is always blank matters to nothing, so its loss changes no score.
    holed = np.c_[np.full(50, np.nan), X[:50, 1:]]
    assert_allclose(model.decision_function(holed), model.decision_function(X[:50]), atol=1e-6)


def test_measurements_beside_wide_counts_still_speak_for_each_other():
    X = sparse.hstack([words(n_rows=400)[0], correlated(400, 2) @ [[1, 1], [0, 0.01]]], "csr")
    model = MCFRegressor(noise_level=0, alpha=1e-3).fit(X, X[:, -2:] @ [1, 1])
    assert model.missing_rule_.columns.tolist() == [2000, 2001]
    holed = X[:20].toarray()
    holed[:, -1] = np.nan
    for rows in (holed, sparse.csr_matrix(holed)):
        assert_allclose(model.predict(rows), model.predict(X[:20]), atol=0.05)


def test_wide_sparse_rows_get_plain_means():
    X, y = words(n_rows=200)
    X.data[::7] = np.nan
    model = MCFRegressor().fit(X, y)
    assert model.missing_rule_.density.is_independent
    filled = imputed(X.toarray(), np.nanmean(X.toarray(), axis=0))
    assert_allclose(model.predict(X), model.predict(filled))


def test_a_column_that_the_sample_never_saw_keeps_its_mean():
    X = correlated(20_000, 3)
    X[3:, 2] = np.nan
    filled = MCFRegressor().fit(X, X[:, 0]).missing_rule_.fill(X[-1:])
    assert filled[0, 2] == pytest.approx(X[:3, 2].mean())


def test_infinity_beside_a_gap_is_refused():
    X = correlated(100, 3)
    for model in (MCFClassifier(), MCFRegressor()):
        with pytest.raises(ValueError, match="infinity"):
            model.fit(X, X[:, 0] > 5).predict([[np.inf, np.nan, 1]])


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("structure", ["independent", "groups", "one factor", "skewed clusters"])
def test_never_worse_than_means_or_a_constant(structure, seed):
    rng = np.random.default_rng(seed)
    n_rows, n_groups, size = rng.choice([150, 400, 1500]), rng.choice([4, 10]), rng.choice([2, 6])
    group = np.arange(n_groups).repeat(size)
    X = rng.normal(size=(n_rows + 600, len(group)))
    if structure == "groups":
        X = 0.2 * X + rng.normal(size=(len(X), n_groups))[:, group]
    elif structure == "one factor":
        X += rng.normal(size=(len(X), 1))
    elif structure == "skewed clusters":
        X = np.exp(X / 2) + rng.normal(size=(3, len(group)))[rng.integers(3, size=len(X))]
    signal = X @ rng.normal(size=len(group))
    y = (signal - signal.mean()) / signal.std() + rng.normal(0, 0.3, len(X))
    X = (X + 3) * 10.0 ** rng.uniform(0, 1, len(group))
    train, test = X[:n_rows], X[n_rows:]
    kinds = [MCFRegressor, MCFClassifier, MCFRegressorCV, MCFClassifierCV]
    model = kinds[seed % 4](n_jobs=1)
    if seed % 2:
        y = (y > 0.5).astype(int)
    model.fit(train, y[:n_rows])

    def losses(rows):
        guess = np.full(len(test), y[:n_rows].mean())
        if seed % 2:
            guess = guess if rows is None else model.predict_proba(rows)[:, 1]
            return -np.log(np.where(y[n_rows:], guess, 1 - guess))
        return (y[n_rows:] - (guess if rows is None else model.predict(rows))) ** 2

    for rate in (0.3, 0.8):
        by_cell, by_group = rng.random(test.shape), rng.random((len(test), n_groups))[:, group]
        for chances in (by_cell, by_group):
            holed = np.where(chances < rate, np.nan, test)
            for rival in (imputed(holed, train.mean(axis=0)), None):
                excess = losses(holed) - losses(rival)
                assert excess.mean() <= 3 * excess.std() / len(excess) ** 0.5 + 1e-9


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
