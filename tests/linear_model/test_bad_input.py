"""Mistakes get an error that names the argument, the value and what is allowed."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from mcflearn import MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV, corrupt
from mcflearn.noise import Gaussian
from tests.cases import counts

X, y = counts()
every_estimator = pytest.mark.parametrize(
    "estimator", [MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV]
)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"noise_level": 1}, r"noise_level must be in \[0, 1\) for Blankout noise, got 1"),
        ({"noise": "poisson", "noise_level": -2}, r"noise_level must be in \[0, inf\).*got -2"),
        ({"noise_level": np.nan}, "noise_level must be in.*got nan"),
        ({"noise_level": "high"}, "noise_level must be a number.*'high'"),
        ({"noise_level": [0.1, 0.2]}, r"noise_level has shape \(2,\).*4 features"),
        ({"noise": "dropout"}, "noise must be one of 'blankout'.*got 'dropout'"),
        ({"noise": [("poisson", 1, [4])]}, r"columns \[4\], but X has columns 0 to 3"),
        ({"noise": [("poisson", 1, ["age"])]}, "names the column 'age'"),
        ({"noise": [("poisson", 1, [0]), ("gaussian", 1, [0])]}, "column 0 twice"),
        ({"noise": [("poisson", 1, [0])], "noise_level": 2}, "noise_level must be None"),
        ({"noise": Gaussian(np.eye(3))}, r"covariance has shape \(3, 3\).*\(4, 4\)"),
        ({"noise": Gaussian(-np.eye(4))}, "eigenvalue -1.*positive semi-definite"),
        ({"noise": Gaussian(np.tri(4))}, "symmetric"),
        ({"loss": "hinge"}, "loss must be one of 'logistic'.*got 'hinge'"),
        ({"loss": "quadratic", "multi_class": "multinomial"}, "'multinomial'.*loss='quadratic'"),
        ({"approximation": "exact"}, "approximation must be one of.*got 'exact'"),
        ({"alpha": -1}, "alpha must be a finite number >= 0, got -1"),
        ({"penalty_factor": [1, 1, -3, 1]}, "penalty_factor must be finite and >= 0, got -3"),
        ({"penalty_factor": [1]}, r"penalty_factor.*\(4,\).*\(1,\)"),
        ({"class_weight": {5: 2}}, r"class_weight lists 5.*\[0, 1\]"),
        ({"class_weight": {0: 0}}, "one class with any weight, 1"),
        ({"max_iter": 0}, "max_iter must be an integer >= 1, got 0"),
        ({"n_jobs": 0}, "n_jobs must be.*got 0"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        MCFClassifier(**settings).fit(X, y)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"noises": {"blankout": [0.5, 2]}}, r"\[0, 1\).*got 2"),
        ({"alphas": []}, "alphas must have at least one entry"),
        ({"test_corruption": "missing"}, r"test_corruption must be \(noise, level\)"),
        ({"test_corruption": ("missing", 50)}, r"In test_corruption.*\[0, 1\).*got 50"),
        ({"cv": 1}, "cv must be an integer >= 2, got 1"),
        ({"time_budget": -1}, "time_budget must be"),
    ],
)
def test_bad_search_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        MCFClassifierCV(**settings).fit(X, y)


@pytest.mark.parametrize("noise", ["poisson", "thinning"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_negative_counts(noise, storage):
    with pytest.raises(ValueError, match=f"column 2 of X.*noise='{noise}' needs values >= 0"):
        MCFClassifier(noise=noise).fit(storage(X * [1, 1, -1, 1]), y)


@every_estimator
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("value", "message"), [(-np.inf, "infinity"), (1e200, r"1e\+200")])
def test_values_too_large(estimator, storage, value, message):
    with pytest.raises(ValueError, match=f"X contains.*{message}.*at most 1e\\+60"):
        estimator().fit(storage(np.where(X == 1, value, X)), y)


@pytest.mark.parametrize("beside", [0, np.nan])
def test_infinity_is_not_scored(beside):
    with pytest.raises(ValueError, match="X contains infinity"):
        MCFClassifier().fit(X, y).predict([[np.inf, beside, 0, 0]])


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr"])
@pytest.mark.parametrize("index", [-1, 10**6])
def test_sparse_indices_out_of_range(form, index):
    broken = sparse.csr_matrix(X).asformat(form)
    (broken.col if form == "coo" else broken.indices)[3] = index
    model = MCFClassifier().fit(X, y)
    for use in (
        lambda: model.fit(broken, y),
        lambda: model.predict(broken),
        lambda: corrupt(broken),
    ):
        with pytest.raises(ValueError, match=f"index out of range: {index} is not in"):
            use()


def test_sparse_row_ends_out_of_range():
    broken = sparse.csr_matrix(X)
    broken.indptr[5] = 10**6
    with pytest.raises(ValueError, match="indptr out of range"):
        MCFClassifier().fit(broken, y)


@every_estimator
@pytest.mark.parametrize(
    ("labels", "weight", "message"),
    [
        (y[1:], None, "y has 29 and X has 30"),
        (y, np.ones(3), "sample_weight has 3 and X has 30"),
        (y, -np.ones(30), r"sample_weight must be in \[0, 1e\+60\], got -1"),
        (y, np.zeros(30), "weight is zero"),
        (np.where(y, np.nan, 1), None, "y contains NaN"),
    ],
)
def test_bad_targets_and_weights(estimator, labels, weight, message):
    with pytest.raises(ValueError, match=message):
        estimator().fit(X, labels, weight)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 30, "one class with any weight, 'a'"),
        (y + 0.5, "continuous.*MCFRegressor"),
        (np.c_[y, y + 2], "0/1 matrix of tags"),
        (["a", None, "b"] * 10, "y mixes NoneType, str"),
        (["a", np.nan, "b"] * 10, "y mixes float, str"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        MCFClassifier().fit(X, labels)


def test_stopping_short_warns_and_says_what_to_try():
    with pytest.warns(ConvergenceWarning, match="max_iter=1 Newton steps. Raise max_iter"):
        model = MCFClassifier(max_iter=1, tol=1e-9).fit(X, y)
    assert np.isfinite(model.coef_).all()


def test_failed_fit_leaves_the_last_one_whole():
    model = MCFClassifier().fit(X, y)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[:, :2], 0 * y)
    np.testing.assert_array_equal(model.predict_proba(X), before)
