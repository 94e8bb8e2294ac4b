"""Fits that must come out the same."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.svm import LinearSVC

from benchmarks.objective import Problem
from mcflearn import MCFClassifier, MCFRegressor, corrupt
from mcflearn.noise import Blankout
from tests.cases import COVARIANCE, LOSS_CASES, NOISE_CASES, counts, words

every_loss = pytest.mark.parametrize("loss", LOSS_CASES)
every_noise = pytest.mark.parametrize("noise", NOISE_CASES)


def assert_same_weights(a, b, tolerance=1e-7):
    assert_allclose(a.coef_, b.coef_, atol=tolerance)
    assert_allclose(a.intercept_, b.intercept_, atol=tolerance)


@pytest.mark.parametrize("n_classes", [2, 3, 20])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("noise", ["auto", "poisson", "laplace"])
def test_level_zero_is_logistic_regression(n_classes, fit_intercept, noise):
    X, y = counts(n_classes, n_rows=100)
    shared = {"fit_intercept": fit_intercept, "class_weight": {0: 2}}
    ours = MCFClassifier(noise=noise, noise_level=0, alpha=4, tol=1e-10, **shared).fit(X, y)
    theirs = LogisticRegression(C=0.25, solver="newton-cg", tol=1e-10, **shared).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_level_zero_is_the_linear_svm():
    X, y = counts(3)
    ours = MCFClassifier("squared_hinge", noise_level=0, fit_intercept=False, tol=1e-10).fit(X, y)
    theirs = LinearSVC(C=0.5, fit_intercept=False, dual=True, tol=1e-10, max_iter=10**6).fit(X, y)
    assert_same_weights(ours, theirs, 1e-6)


@pytest.mark.parametrize("shape", [(50, 4), (40, 5000)], ids=["direct", "iterative"])
@pytest.mark.parametrize("targets", [(), (1,), (19,)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("sigma", [0, 0.3])
def test_gaussian_noise_is_ridge(shape, targets, fit_intercept, storage, sigma):
    X, _ = counts(2, *shape)
    y = np.random.default_rng(0).normal(5, 3, (len(X), *targets))
    weight = np.linspace(0.5, 2, len(X))
    ours = MCFRegressor("gaussian", sigma, alpha=2, fit_intercept=fit_intercept, tol=1e-10)
    ours.fit(storage(X), y, weight)
    theirs = Ridge(2 + weight.sum() * sigma**2, fit_intercept=fit_intercept).fit(X, y, weight)
    assert_allclose(ours.coef_.ravel(), theirs.coef_.ravel(), atol=1e-8)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-7)
    assert ours.predict(X).shape == y.shape


def test_correlated_noise_is_generalised_ridge():
    X, y = counts()
    noise = NOISE_CASES["correlated"]
    model = MCFRegressor(**noise, alpha=0, fit_intercept=False).fit(X, y)
    penalty = len(X) * COVARIANCE * np.outer(noise["noise_level"], noise["noise_level"])
    assert_allclose(model.coef_, np.linalg.solve(X.T @ X + penalty, X.T @ y))


@every_loss
@every_noise
def test_dense_equals_sparse_and_weights_equal_repeats(loss, noise):
    settings, n_classes = LOSS_CASES[loss]
    X, y = counts(n_classes)
    repeats = np.random.default_rng(0).integers(0, 4, len(y))
    weighted, repeated = (MCFClassifier(tol=1e-10, **settings, **NOISE_CASES[noise]) for _ in "ab")
    weighted.fit(sparse.csr_array(X), y, repeats)
    repeated.fit(X.repeat(repeats, axis=0), y.repeat(repeats))
    assert_same_weights(weighted, repeated)
    X[::2, 1] = np.nan
    assert_allclose(
        weighted.predict_proba(sparse.csr_array(X)), repeated.predict_proba(X), atol=1e-6
    )


@pytest.mark.parametrize("loss", ["quadratic", "exponential"])
@pytest.mark.parametrize("noise", ["blankout", "poisson", "laplace", "own"])
def test_explicit_copies_approach_the_marginalized_model(loss, noise):
    X, y = counts()
    exact = MCFClassifier(loss, alpha=5, tol=1e-10, **NOISE_CASES[noise]).fit(X, y)

    def distance(n):
        copies = corrupt(np.tile(X, (n, 1)), **NOISE_CASES[noise], random_state=0)
        model = MCFClassifier(loss, noise_level=0, alpha=5 * n, tol=1e-8).fit(copies, np.tile(y, n))
        return np.abs(model.coef_ - exact.coef_).max()

    assert distance(3000) < min(0.01, distance(2) / 4)


def unsorted_with_repeats(X):
    """Each value in two halves, far apart, and a stored zero."""
    columns = np.r_[np.arange(X.shape[1])[::-1], np.arange(X.shape[1])]
    indptr = np.arange(len(X) + 1) * len(columns)
    return sparse.csr_matrix((X[:, columns].ravel() / 2, np.tile(columns, len(X)), indptr), X.shape)


def wide_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


STORAGES = {
    **{
        form: getattr(sparse, f"{form}_array")
        for form in ("csc", "coo", "lil", "dok", "bsr", "dia")
    },
    **{str(t): lambda X, t=t: X.astype(t) for t in ("f2", "f4", "u1", "i4", "i8", ">f8", "O")},
    **{f"csr-{t}": lambda X, t=t: sparse.csr_matrix(X, dtype=t) for t in ("f4", "u1", "i8")},
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "lists": np.ndarray.tolist,
    "pandas": pd.DataFrame,
    "pandas-nullable": lambda X: pd.DataFrame(X).astype("Int64"),
    "polars": pl.DataFrame,
    "repeats": unsorted_with_repeats,
    "wide-indices": wide_indices,
}


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("approximation", ["jensen", "gaussian"])
def test_storage_does_not_matter_and_is_left_alone(storage, approximation):
    X, y = counts()
    stored = STORAGES[storage](X)
    for name in ("data", "indices", "indptr") if getattr(stored, "format", "") == "csr" else ():
        getattr(stored, name).flags.writeable = False
    if isinstance(stored, np.ndarray):
        stored.flags.writeable = False
    a, b = (MCFClassifier(approximation=approximation, tol=1e-10).fit(Z, y) for Z in (X, stored))
    assert_allclose(a.predict_proba(X), b.predict_proba(stored), atol=1e-7)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_booleans_are_zeros_and_ones(storage):
    X, y = counts()
    a, b = (MCFClassifier(tol=1e-10).fit(storage(Z), y) for Z in (X > 0, 1.0 * (X > 0)))
    assert_same_weights(a, b)


@every_loss
@pytest.mark.parametrize("noise", ["blankout", "poisson", "centered_blankout"])
def test_threaded_float32_fit_is_within_its_tolerance(loss, noise):
    settings, n_classes = LOSS_CASES[loss]
    X, y = words(n_classes if n_classes == 2 else 9)
    fast = MCFClassifier(noise=noise, n_jobs=3, **settings).fit(X, y)
    best = MCFClassifier(noise=noise, n_jobs=1, tol=1e-7, calibrate=False, **settings).fit(X, y)
    problem = Problem(best, X, y)
    gap = (
        problem.value(fast.coef_, fast.intercept_) / problem.value(best.coef_, best.intercept_) - 1
    )
    assert -1e-7 < gap < 1e-3


@pytest.mark.parametrize("approximation", ["jensen", "gaussian"])
def test_one_vs_rest_is_separate_binary_fits(approximation):
    X, y = counts(19, n_rows=100)
    factors = np.random.default_rng(0).uniform(0.5, 2, (19, X.shape[1]))
    shared = {"noise": "blankout", "approximation": approximation, "tol": 1e-10}
    together = MCFClassifier(multi_class="ovr", penalty_factor=factors, **shared).fit(X, y)
    for k in (0, 9, 18):
        alone = MCFClassifier(penalty_factor=factors[k], **shared).fit(X, y == k)
        assert_allclose(together.coef_[k], alone.coef_[0], atol=1e-7)


@pytest.mark.parametrize("settings", [{"approximation": "jensen"}, {"loss": "quadratic"}])
def test_empty_columns_change_nothing(settings):
    X, y = counts(3)
    wide = sparse.hstack([sparse.csr_matrix((len(y), 9000)), X], format="csr")
    a, b = (MCFClassifier(tol=1e-10, **settings).fit(Z, y) for Z in (X, wide))
    assert not b.coef_[:, :9000].any()
    assert_allclose(a.predict_proba(X), b.predict_proba(wide), atol=1e-6)


@pytest.mark.parametrize("model", [MCFClassifier(), MCFRegressor()])
def test_warm_start_resumes(model):
    X, y = words(3, n_rows=300)
    cold = model.set_params(warm_start=True, tol=1e-10).fit(X, y).coef_.copy()
    model.set_params(max_iter=1, tol=1e-8).fit(X, y)  # would warn from a cold start
    assert_allclose(model.coef_, cold, atol=1e-9)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_least_squares_sums_an_own_noises_variance_row_by_row(storage):
    class Cubic(Blankout):
        def variance(self, x, level):
            return level * np.abs(x) ** 3

    X, y = counts(3, n_rows=50)
    model = MCFRegressor(Cubic(), 0.3, alpha=0, fit_intercept=False).fit(storage(X), y)
    expected = np.linalg.solve(X.T @ X + np.diag(0.3 * (X**3).sum(axis=0)), X.T @ y)
    assert_allclose(model.coef_, expected)
