"""One model for counts at any depth."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import mcflearn
from mcflearn import MCFClassifierCV, MCFRegressorCV, corrupt

QUICK = {"test_corruption": ("subsampling", [0, 0.95]), "alphas": [1], "cv": 2, "n_jobs": 1}


def cells(n_rows, n_classes, seed=0):
    """Deep counts, and classes of unequal shares."""
    rates = np.random.default_rng(0).lognormal(1, 0.25, (n_classes, 60))
    rng = np.random.default_rng(seed)
    y = np.minimum(rng.integers(n_classes + 2, size=n_rows), n_classes - 1)
    return rng.poisson(rates[y] * rng.lognormal(0, 0.3, (n_rows, 1))).astype(float), y


@pytest.fixture(scope="module", params=[(2, np.asarray), (3, sparse.csr_matrix)])
def fitted(request):
    n_classes, storage = request.param
    X, y = cells(300, n_classes)
    model = MCFClassifierCV(noises={"thinning": [0.9]}, **QUICK).fit(storage(X), y)
    return model, y, *cells(2000, n_classes, seed=1)


@pytest.mark.parametrize("level", [0, 0.8, 0.95])
def test_it_is_accurate_and_calibrated_at_each_depth(fitted, level):
    model, y, X_test, y_test = fitted
    shallow = corrupt(X_test, "subsampling", level, random_state=0)
    rates = np.random.default_rng(0).lognormal(1, 0.25, (len(model.classes_), 60))
    evidence = shallow @ np.log(rates / rates.sum(axis=1, keepdims=True)).T
    best = np.mean((evidence + np.log(np.bincount(y))).argmax(axis=1) == y_test)
    accuracy = model.score(shallow, y_test)
    assert accuracy > best - 0.02
    assert model.predict_proba(shallow).max(axis=1).mean() == pytest.approx(accuracy, abs=0.05)


def test_a_row_without_counts_gets_the_class_shares(fitted):
    model, y, _, _ = fitted
    rows = np.array([[0.0] * 60, [np.nan] * 60])
    assert_allclose(model.predict_proba(rows), [np.bincount(y) / len(y)] * 2)


def test_files_and_onnx_agree(fitted, tmp_path):
    model, _, X, _ = fitted
    rows = corrupt(X[:50], "subsampling", 0.99, random_state=0)
    mcflearn.save(model, tmp_path / "model.mcf")
    expected = model.predict_proba(rows)
    assert_allclose(mcflearn.load(tmp_path / "model.mcf").predict_proba(rows), expected)
    mcflearn.export_onnx(model, tmp_path / "model.onnx", double=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", None, ["CPUExecutionProvider"])
    assert_allclose(session.run(None, {"X": rows})[1], expected, atol=1e-9)


def test_a_number_is_predicted_from_proportions():
    X, y = cells(300, 2)
    model = MCFRegressorCV(**QUICK).fit(corrupt(X, "missing", 0.02, random_state=0), y)
    assert model.score(X, y) > 0.6
    assert model.score(corrupt(X, "subsampling", 0.8, random_state=0), y) > 0.3
    assert model.predict(np.zeros((1, 60)))[0] == pytest.approx(y.mean())


def test_negative_values_are_not_counts():
    with pytest.raises(ValueError, match="needs counts, but X has negative values"):
        MCFClassifierCV(**QUICK).fit([[1, -1], [2, 0]] * 4, [0, 1] * 4)
