"""Data that has broken other linear solvers. Warnings are errors, so each fit also converged."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from benchmarks.objective import Problem
from mcflearn import MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV
from tests.cases import LOSS_CASES, counts, words

every_loss = pytest.mark.parametrize("loss", LOSS_CASES)
both_storages = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)


def case(loss, **sizes):
    chosen, n_classes = LOSS_CASES[loss]
    return chosen, *counts(n_classes, **sizes)


@every_loss
@both_storages
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("tol", "atol"), [(1e-3, 0.1), (1e-10, 1e-4)])
def test_scaled_and_offset_columns(loss, storage, dtype, tol, atol):
    chosen, X, y = case(loss, n_rows=3000, n_features=8)
    scale, offset = 2.0 ** np.array([20, -20, 0, 0] * 2), np.array([0, 0, 1e4, 0] * 2)
    wild = storage((X * scale + offset).astype(dtype))
    shared = {"noise": "centered_blankout", "noise_level": 0.2, **chosen}
    reference = MCFClassifier(penalty_factor=scale**-2, tol=1e-10, **shared).fit(X, y)
    model = MCFClassifier(tol=tol, **shared).fit(wild, y)
    assert_allclose(model.coef_ * scale, reference.coef_, atol=atol)
    assert_allclose(model.predict_proba(wild), reference.predict_proba(X), atol=atol)


@every_loss
@both_storages
@pytest.mark.parametrize("alpha", [0, 1])
def test_empty_constant_and_absent_columns_get_no_weight(loss, storage, alpha):
    chosen, X, y = case(loss, n_rows=60)
    X[0] = 0
    padded = np.c_[X, np.full((len(X), 3), [0, 7.3, np.nan])]
    shared = {"noise": "centered_blankout", "alpha": alpha, "tol": 1e-10, **chosen}
    model = MCFClassifier(**shared).fit(storage(padded), y)
    assert_allclose(model.coef_[:, 4:], 0, atol=1e-7)
    assert_allclose(model.coef_[:, :4], MCFClassifier(**shared).fit(X, y).coef_, atol=1e-6)


@every_loss
@both_storages
def test_duplicated_columns_without_a_penalty(loss, storage):
    chosen, X, y = case(loss, n_rows=200, n_features=3, seed=3)
    twice = storage(np.c_[X, X])
    a, b = (
        MCFClassifier(noise_level=0, alpha=0, tol=1e-10, **chosen).fit(Z, y) for Z in (X, twice)
    )
    assert_allclose(a.decision_function(X), b.decision_function(twice), atol=1e-6)


@both_storages
@pytest.mark.parametrize("value", [0, 1e-200, np.nan])
def test_no_information_gives_the_prior(storage, value):
    X, y = storage(value * counts()[0]), np.arange(30) % 3 == 0
    for model in (MCFClassifier(), MCFClassifierCV()):
        assert_allclose(model.fit(X, y).predict_proba(X)[:, 1], 1 / 3, atol=0.03)
    for model in (MCFRegressor(), MCFRegressorCV()):
        assert_allclose(model.fit(X, y).predict(X), 1 / 3)


def test_enormous_offset_is_fitted_or_refused():
    X, y = words(n_rows=100, n_features=1000)
    X = np.c_[X.toarray(), y]
    shifted = X + np.r_[np.zeros(1000), 1e10]
    model = MCFClassifier(noise="centered_blankout", tol=1e-10)
    assert_allclose(model.fit(shifted, y).coef_.copy(), model.fit(X, y).coef_, atol=1e-6)
    with pytest.raises(ValueError, match=r"mean 1e\+10 but a spread of only 0.49.*Subtract it"):
        model.fit(sparse.csr_matrix(shifted), y)


def test_vanishing_values_without_a_penalty_are_refused():
    X, y = counts()
    with pytest.raises(ValueError, match="Column 1 of X has only values below 1e-60"):
        MCFClassifier(alpha=0).fit(X * [1, 1e-200, 1, 1], y)
    with pytest.raises(ValueError, match="y has only values below 1e-60"):
        MCFRegressorCV().fit(X, y * 1e-200)


@pytest.mark.parametrize("size", [1e-50, 1e50])
def test_targets_of_any_size(size):
    X, y = counts()
    assert_allclose(MCFRegressor().fit(X, y * size).coef_ / size, MCFRegressor().fit(X, y).coef_)


@every_loss
@pytest.mark.parametrize("level", [0, 0.5])
def test_separable_data_without_a_penalty(loss, level):
    chosen, _, y = case(loss)
    X = np.eye(4)[y]
    model = MCFClassifier(noise="blankout", noise_level=level, alpha=0, **chosen).fit(X, y)
    assert model.predict_proba(X)[np.arange(len(y)), y].min() > 0.75


@every_loss
@pytest.mark.parametrize(
    ("noise", "level", "largest"),
    [
        ("blankout", 0.999, 9),
        ("poisson", 1, 1e6),
        ("poisson", 1e3, 9),
        ("laplace", 30, 9),
        ("thinning", 0.99, 1e6),
    ],
)
def test_extreme_noise_reaches_the_optimum(loss, noise, level, largest):
    chosen, X, y = case(loss)
    X[0, 0] = largest
    problem = Problem(MCFClassifier(noise=noise, noise_level=level, **chosen), X, y)
    fits = (
        MCFClassifier(noise=noise, noise_level=level, tol=t, **chosen).fit(X, y)
        for t in (1e-3, 1e-10)
    )
    default, best = (problem.value(model.coef_, model.intercept_) for model in fits)
    assert best * (1 - 1e-9) <= default <= best * 1.001


def test_weights_stay_inside_laplaces_domain():
    # The loss is exp(-20 w) / (1 - w^2), whose minimum solves a quadratic.
    model = MCFClassifier("exponential", "laplace", 1, alpha=0, tol=1e-10).fit(
        [[-20], [20]], [0, 1]
    )
    assert model.coef_.item() == pytest.approx((np.sqrt(401) - 1) / 20)


@every_loss
@both_storages
@pytest.mark.parametrize("outlier", [300, 1e4, 1e7])
def test_outlier_does_not_hide_its_column(loss, storage, outlier):
    chosen, n_classes = LOSS_CASES[loss]
    rng = np.random.default_rng(0)
    y = np.arange(600) % n_classes
    X = rng.normal(size=(600, 2)) + np.c_[y, 0 * y]
    X[n_classes - 1, 0] = outlier
    shared = {"noise": "gaussian", "noise_level": 0.1, **chosen}
    problem = Problem(MCFClassifier(**shared), X, y)
    fits = (MCFClassifier(tol=tol, **shared).fit(storage(X), y) for tol in (1e-3, 1e-10))
    default, best = (problem.value(model.coef_, model.intercept_) for model in fits)
    assert default <= best * 1.001


def test_warm_start_from_weights_that_overflow():
    X, y = counts()
    model = MCFClassifier("exponential", "laplace", 0, warm_start=True, tol=1e-10).fit(X, y)
    cold = MCFClassifier("exponential", "laplace", 50, tol=1e-10).fit(X, y)
    assert_allclose(model.set_params(noise_level=50).fit(X, y).coef_, cold.coef_, atol=1e-10)


@pytest.mark.parametrize("approximation", ["jensen", "gaussian"])
def test_five_million_columns(approximation):
    X, y = words(n_rows=200)
    wide = sparse.csr_matrix((X.data, X.indices * 2500, X.indptr), (200, 5_000_000))
    a, b = (MCFClassifier(approximation=approximation, tol=1e-10).fit(Z, y) for Z in (X, wide))
    assert_allclose(b.coef_[:, ::2500], a.coef_, atol=1e-7)


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
def test_a_thousand_classes(loss):
    y = np.arange(2000) % 1000
    X = (y[:, None] >> np.arange(10) & 1) * 2.0 - 1
    assert MCFClassifier(loss, alpha=0.1).fit(X, y).score(X, y) == 1


@every_loss
@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_scaling_the_weights_is_scaling_alpha(loss, size):
    chosen, X, y = case(loss)
    weight = np.linspace(0, 2, len(y))
    shared = {"noise": "blankout", "tol": 1e-10, **chosen}
    scaled = MCFClassifier(alpha=size, **shared).fit(X, y, weight * size)
    assert_allclose(scaled.coef_, MCFClassifier(**shared).fit(X, y, weight).coef_, atol=1e-7)


def test_balanced_classes_count_sample_weights():
    X, y = counts(3)
    weight = np.random.default_rng(0).uniform(0, 5, len(y)) * (1 + 3 * y)
    factors = weight.sum() / 3 / np.bincount(y, weight)
    balanced = MCFClassifier(class_weight="balanced", tol=1e-10).fit(X, y, weight)
    assert_allclose(balanced.coef_, MCFClassifier(tol=1e-10).fit(X, y, weight * factors[y]).coef_)


@pytest.mark.parametrize("n_classes", [3, 4])
@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
def test_class_without_weight_is_as_if_absent(n_classes, loss):
    X, y = counts(n_classes, n_rows=60)
    weighted = MCFClassifier(loss, calibrate=False, tol=1e-10).fit(X, y, y != 1)
    removed = MCFClassifier(loss, calibrate=False, tol=1e-10).fit(X[y != 1], y[y != 1])
    expected = np.insert(removed.predict_proba(X), 1, 0, axis=1)
    assert_allclose(weighted.predict_proba(X), expected, atol=1e-7)


def test_memory_mapped_buffers(tmp_path):
    X, y = words(n_rows=300)
    for name in ("data", "indices", "indptr"):
        np.save(tmp_path / name, getattr(X, name))
    arrays = [np.load(tmp_path / f"{n}.npy", mmap_mode="r") for n in ("data", "indices", "indptr")]
    mapped = sparse.csr_matrix(tuple(arrays), X.shape, copy=False)
    assert_allclose(MCFClassifier().fit(mapped, y).coef_, MCFClassifier().fit(X, y).coef_)


@quick
@given(st.sampled_from(list(LOSS_CASES)), st.integers(0, 10**6))
def test_permutations_permute_the_answer(loss, seed):
    chosen, X, y = case(loss, seed=seed)
    rows, columns, labels = map(np.random.default_rng(seed).permutation, (30, 4, y.max() + 1))
    model = MCFClassifier(tol=1e-10, **chosen).fit(X, y)
    permuted = MCFClassifier(tol=1e-10, **chosen).fit(X[rows][:, columns], labels[y[rows]])
    assert_allclose(
        permuted.predict_proba(X[:, columns])[:, labels], model.predict_proba(X), atol=1e-6
    )


@quick
@given(st.sampled_from(list(LOSS_CASES)), st.lists(st.floats(-8, 8), min_size=4, max_size=4))
def test_blankout_without_a_penalty_ignores_column_scale(loss, exponents):
    chosen, X, y = case(loss, n_rows=60)
    scaled = X * 10.0 ** np.array(exponents)
    a, b = (
        MCFClassifier(noise="blankout", alpha=0, tol=1e-10, **chosen).fit(Z, y) for Z in (X, scaled)
    )
    assert_allclose(a.predict_proba(X), b.predict_proba(scaled), atol=1e-6)


@pytest.mark.parametrize("filler", [0, np.nan])
def test_rows_of_mostly_stored_nothing(filler):
    X, y = counts(n_features=2000)
    stored = sparse.csr_matrix(X)
    stored.data[stored.indices >= 5] = filler
    a, b = (MCFClassifier(noise="blankout", tol=1e-10).fit(Z, y) for Z in (X[:, :5], stored))
    assert_allclose(b.coef_[:, :5], a.coef_, atol=1e-8)


@pytest.mark.parametrize("loss", ["exponential", "squared_hinge", "logistic"])
@pytest.mark.parametrize("alpha", [1, 1e-5])
def test_nearly_separable_correlated_columns_reach_the_default_gap(loss, alpha):
    rng = np.random.default_rng(0)
    X = 0.03 * rng.normal(size=(300, 80)) + rng.normal(size=(300, 3)) @ rng.normal(size=(3, 80))
    y = X @ rng.normal(size=80) > 0
    shared = {"loss": loss, "noise": "gaussian", "noise_level": 0.01, "alpha": alpha}
    problem = Problem(MCFClassifier(**shared), X, y)
    fits = (MCFClassifier(tol=tol, **shared).fit(X, y) for tol in (1e-3, 1e-10))
    default, best = (problem.value(model.coef_, model.intercept_) for model in fits)
    assert default <= best * 1.001


def test_skewed_classes_of_real_news_reach_the_default_gap(datasets):
    """The last of the gain lies in moving the largest class's intercept and weights together."""
    X, y = datasets.svmlight("reuters65")[:2]
    kept = np.isin(y, np.unique(y)[:12])
    X, y = X[kept][:, :3000], y[kept]
    problem = Problem(MCFClassifier(), X, y)
    fits = (MCFClassifier(tol=tol).fit(X, y) for tol in (1e-3, 1e-5))
    default, best = (problem.value(model.coef_, model.intercept_) for model in fits)
    assert default <= best * 1.001
