import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.utils import estimator_checks

from mcflearn import MarginalizedDenoiser, MCFRegressor, corrupt
from mcflearn.linear_model import _denoiser as denoiser
from mcflearn.linear_model import _denoiser_stack
from mcflearn.noise import NOISES, Gaussian


@pytest.fixture
def X():
    """Sparse rows about three topics."""
    rng = np.random.default_rng(0)
    topics = rng.random((3, 12)) ** 2
    return rng.poisson(topics[rng.integers(3, size=200)]) / 4


def dense(X):
    return X.toarray() if sparse.issparse(X) else X


def by_formula(X, outputs, q, alpha, n_layers):
    blocks, rows = [X], X
    for _ in range(n_layers):
        centred = rows - rows.mean(axis=0)
        noise = np.diag(q / (1 - q) * (rows**2).sum(axis=0) + alpha)
        weights = np.linalg.solve(centred.T @ centred + noise, centred.T @ centred[:, outputs])
        rows, outputs = np.tanh(centred @ weights + rows[:, outputs].mean(axis=0)), slice(None)
        blocks.append(rows * np.sqrt(X.var(axis=0).sum() / rows.var(axis=0).sum()))
    return np.hstack(blocks)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@estimator_checks.parametrize_with_checks(
    [MarginalizedDenoiser(), MarginalizedDenoiser(n_components=2, n_layers=1)]
)
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_conventions_for_names(check):
    check("MarginalizedDenoiser", MarginalizedDenoiser())


@pytest.mark.parametrize(
    "store", [np.asarray, sparse.csr_matrix, sparse.csc_array, sparse.coo_array]
)
def test_layers_follow_the_formula_and_keep_the_storage(X, store):
    X[:, 3] = 0
    model = MarginalizedDenoiser(noise_level=0.7, n_layers=3, n_components=5, alpha=0.1)
    result = model.fit_transform(store(X))
    frequency = np.count_nonzero(X, axis=0)
    assert_array_equal(np.sort(frequency[model.reconstructed_]), np.sort(frequency)[-5:])
    assert sparse.issparse(result) == (store is not np.asarray)
    assert_allclose(dense(result), by_formula(X, model.reconstructed_, 0.7, 0.1, 3), atol=1e-9)


def test_wide_layers_are_solved_in_parts_and_stored_in_float32(monkeypatch):
    X = sparse.random_array(
        (300, 900), density=0.03, random_state=np.random.default_rng(0), format="csr"
    )
    monkeypatch.setattr(denoiser, "SOLVE_WEIGHTS", 900 * 16)
    monkeypatch.setattr(_denoiser_stack, "BATCH_VALUES", 5000)
    model = MarginalizedDenoiser(n_components=40).fit(X)
    assert model.stack_.layers[0].weights.dtype == np.float32
    expected = by_formula(X.toarray(), model.reconstructed_, 0.9, 1e-5, 2)
    for rows in (X, X.toarray()):
        assert np.linalg.norm(dense(model.transform(rows)) - expected) < 0.01 * np.sqrt(
            300 * expected.var(axis=0).sum()
        )
    with pytest.raises(ValueError, match="too large for float32"):
        model.transform(X * 1e50)


def test_100000_features_take_little_more_memory_than_their_weights(monkeypatch):
    rng = np.random.default_rng(0)
    X = sparse.random_array((1000, 100_000), density=0.002, random_state=rng, format="csr")
    monkeypatch.setattr(denoiser, "MAX_WEIGHTS", 10_000_000)
    monkeypatch.setattr(denoiser, "SOLVE_WEIGHTS", 1 << 20)
    MarginalizedDenoiser(n_components=32).fit(X[:, :5000])  # compiling allocates too
    tracemalloc.start()
    model = MarginalizedDenoiser(n_jobs=1).fit(X)
    result = model.transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    n_outputs = 10_000_000 // len(np.unique(X.indices))
    assert result.shape == (1000, 100_000 + 2 * n_outputs)
    assert result.nnz == X.nnz + 1000 * 2 * n_outputs
    assert peak < 200e6


@pytest.mark.parametrize("noise", NOISES)
def test_the_first_layer_is_the_regressor_under_every_noise(X, noise):
    level = np.linspace(0.2, 0.6, 12)
    model = MarginalizedDenoiser(noise, level, n_components=4).fit(X)
    regressor = MCFRegressor(noise, level, alpha=1e-5).fit(X, X[:, model.reconstructed_])
    first = model.transform(X)[:, 12:16] / model.stack_.scales[0]
    assert_allclose(first, np.tanh(regressor.predict(X)), atol=1e-9)


def test_correlated_noise_follows_the_reconstructed_features(X):
    correlated = MarginalizedDenoiser(Gaussian(covariance=np.eye(12)), 0.3, n_components=4)
    independent = MarginalizedDenoiser("gaussian", 0.3, n_components=4)
    assert_allclose(correlated.fit_transform(X), independent.fit_transform(X), atol=1e-9)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_nan_is_filled_under_a_density_in_training_and_afterwards(X, store):
    X += X.mean(axis=1, keepdims=True) * 4  # so that the features speak for each other
    holed = corrupt(X, "missing", 0.2, random_state=0)
    model = MarginalizedDenoiser(noise_level=0.5, n_layers=1).fit(store(holed))
    filled = model.stack_.missing.fill(holed)
    means = np.where(np.isnan(holed), np.nanmean(holed, axis=0), holed)
    assert np.mean((filled - X) ** 2) < 0.5 * np.mean((means - X) ** 2)
    counts = np.maximum(filled, 0)
    regressor = MCFRegressor("blankout", 0.5, alpha=1e-5)
    regressor.fit(counts, counts[:, model.reconstructed_])
    result = dense(model.transform(store(holed)))
    assert_allclose(result[:, :12], filled)
    assert_allclose(
        result[:, 12:] / model.stack_.scales[0], np.tanh(regressor.predict(filled)), atol=1e-9
    )


@pytest.mark.parametrize("value", [0, 3, np.nan])
def test_constant_data_gives_constant_finite_rows(value):
    result = MarginalizedDenoiser().fit_transform(np.full((6, 4), value))
    assert np.isfinite(result).all()
    assert np.ptp(result, axis=0).max() == 0


def test_a_saturated_layer_is_not_scaled_up(X):
    result = MarginalizedDenoiser().fit_transform(X + 1000)
    assert_allclose(result[:, :12], X + 1000)
    assert np.abs(result[:, 12:]).max() <= 1


def test_input_is_not_changed_and_repeated_entries_add_up(X):
    halves = sparse.csr_matrix(X / 2)
    twice = sparse.csr_matrix(
        (halves.data.repeat(2), halves.indices.repeat(2), 2 * halves.indptr), X.shape
    )
    result = MarginalizedDenoiser(n_components=4).fit_transform(twice)
    assert twice.nnz == 2 * halves.nnz
    assert_allclose(result.toarray(), MarginalizedDenoiser(n_components=4).fit_transform(X))


def test_names_come_from_a_dataframe():
    frame = pd.DataFrame({"rare": [0, 0, 1], "common": [1, 2, 0]})
    names = MarginalizedDenoiser(n_components=1).fit(frame).get_feature_names_out()
    assert names.tolist() == ["rare", "common", "layer1_common", "layer2_common"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_layers": 0}, "n_layers must be an integer >= 1, got 0"),
        ({"n_components": 1.5}, "n_components must be an integer >= 1, got 1.5"),
        ({"noise_level": 1}, r"noise_level must be in \[0, 1\)"),
        ({"noise": "auto"}, "noise must be one of 'blankout'.* or a Noise; got 'auto'"),
        ({"noise": [("blankout", 0.5, [0])]}, "noise must be one of .* or a Noise; got"),
        ({"noise": "poisson"}, "Negative values in data: column"),
        ({"alpha": -1}, "alpha must be a finite number >= 0"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        MarginalizedDenoiser(**options).fit([[1, -1], [0, 2]])


def test_infinity_is_refused(X):
    model = MarginalizedDenoiser().fit(X)
    X[0, 0] = np.inf
    for method in (model.fit, model.transform):
        with pytest.raises(ValueError, match="X contains infinity"):
            method(X)


def test_the_fitted_stack_needs_neither_scikit_learn_nor_numba():
    code = "import sys, mcflearn.linear_model._denoiser_stack;"
    code += "sys.exit(bool({'sklearn', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
