import json

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_digits, load_wine
from sklearn.pipeline import make_pipeline

import mcflearn
from mcflearn import MCFClassifier, MCFRegressor, TableClassifier, TableRegressor
from tests.io.models.kinds import FIXTURES, QUICK, svmlight_table


@pytest.fixture
def run(tmp_path):
    def run(model, X, double=False):
        mcflearn.export_onnx(model, path := tmp_path / "model.onnx", double=double)
        onnx.checker.check_model(path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        run.metadata = session.get_modelmeta().custom_metadata_map
        return session.run(None, {"X": X.astype(np.float64 if double else np.float32)})

    return run


def with_holes(X):
    rng = np.random.default_rng(0)
    X = np.where(rng.random(X.shape) < rng.random((len(X), 1)) ** 2, np.nan, X)
    X[0] = np.nan
    return X.astype(np.float32).astype(np.float64)


def assert_agrees_or_is_nan(found, expected, rows, **tolerance):
    """Rows with gaps get NaN, and no others do."""
    whole = ~np.isnan(rows).any(axis=1)
    assert np.isnan(found[~whole]).all()
    np.testing.assert_allclose(found[whole], expected[whole], **tolerance)
    return whole


@pytest.mark.parametrize(
    ("model", "n_classes", "kind"),
    [
        (MCFClassifier(), 2, "sigmoid"),
        (MCFClassifier(), 3, "softmax"),
        (MCFClassifier("squared_hinge", calibrate=False), 3, "ovr"),
    ],
)
def test_probabilities_agree_with_holes_offsets_and_extremes(run, model, n_classes, kind):
    X, y = load_wine(return_X_y=True)
    X, labels = X + 1e4, np.array(["é", "b", "c"])[y % n_classes]
    model.fit(with_holes(X)[::2], labels[::2])
    assert model.link_.kind == kind
    rows = with_holes(np.r_[X, X[:5] * 50])
    predicted, probabilities = run(model, rows)
    whole = assert_agrees_or_is_nan(probabilities, model.predict_proba(rows), rows, atol=1e-6)
    assert predicted.tolist() == np.where(whole, model.predict(rows), "").tolist()
    assert json.loads(run.metadata["classes"]) == model.classes_.tolist()


@pytest.mark.filterwarnings("ignore:.*alone gives the target away")
def test_labels_with_fractions_are_not_rounded(run):
    stars = np.tile([3.5, 4.0, 4.5], 20)
    x = stars + np.random.default_rng(0).normal(0, 0.1, 60)
    model = TableClassifier(**QUICK).fit({"x": x}, stars)
    assert run(model, stars[:3, None])[0].tolist() == ["3.5", "4", "4.5"]


def test_dates_with_a_zone_are_given_in_utc(tmp_path):
    times = pd.date_range("2024-01-01", periods=200, freq="7h", tz="+05:20")
    X = pd.DataFrame({"at": times})
    model = TableRegressor(estimate_error=False, n_jobs=1)
    model.fit(X, np.sin(times.hour / 4) + (times.day_of_week > 4))
    mcflearn.export_onnx(model, path := tmp_path / "model.onnx", double=True)
    days = (X - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    [found] = onnxruntime.InferenceSession(path).run(None, {"dates": days.to_numpy()})
    np.testing.assert_allclose(found[:, 0], model.predict(X), atol=1e-6)


@pytest.mark.parametrize("n_rows", [1, 50])
def test_regression_agrees_in_float64(run, n_rows):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    model, rows = MCFRegressor().fit(X, np.c_[y, y**2]), with_holes(X)[-n_rows:]
    assert_agrees_or_is_nan(run(model, rows, double=True)[0], model.predict(rows), rows, rtol=1e-10)


def test_a_table_takes_its_columns_in_the_order_of_training(run):
    X, y = load_wine(return_X_y=True)
    X = with_holes(np.c_[np.ones(len(y)), X[:, 3] // 4, X[:, :3]])
    frame = dict(zip("cebda", X.T, strict=True))
    model = TableClassifier({"c": "constant"}, **QUICK).fit(frame, y)
    assert model.roles_["e"] == "code"
    predicted, probabilities = run(model, X)
    whole = assert_agrees_or_is_nan(probabilities, model.predict_proba(frame), X[:, 1:], atol=1e-6)
    assert (predicted == np.where(whole, model.predict(frame), np.iinfo(np.int64).min)).all()
    assert json.loads(run.metadata["columns"]) == list("cebda")


@pytest.mark.parametrize("kind", ["table_svmlight", "scaled", "denoised"])
def test_steps_before_the_weights_agree(run, kind):
    X, y = load_digits(n_class=3, return_X_y=True)
    X, y = X[:60] // 9, y[:60]
    rows = given = with_holes(X)
    if kind == "denoised":
        model = make_pipeline(mcflearn.MarginalizedDenoiser(), MCFClassifier()).fit(X, y)
    else:
        given = svmlight_table(rows)
        model = mcflearn.load(FIXTURES / "format1" / "table_svmlight.mcf")
        if kind == "scaled":
            model = TableClassifier(**QUICK).fit(svmlight_table(X * np.pi), y)
    found, expected = run(model, rows)[1], model.predict_proba(given)
    if kind == "table_svmlight":  # format 1's rule for NaN needs no solver
        np.testing.assert_allclose(found, expected, atol=1e-6)
    else:
        read = rows if kind == "denoised" else rows[:, np.flatnonzero(X.any(axis=0))]
        assert_agrees_or_is_nan(found, expected, read, atol=1e-6)


@pytest.mark.parametrize("kind", ["text_classifier", "table_regressor", "image_pipeline"])
def test_other_input_is_refused(kind, tmp_path):
    with pytest.raises(ValueError, match="as text or images"):
        mcflearn.export_onnx(mcflearn.load(FIXTURES / "format1" / f"{kind}.mcf"), tmp_path / "m")


def test_outliers_are_empty_there_too(run):
    X, y = load_wine(return_X_y=True)
    X = X[:, [0, 6]]
    X[0], X[1] = 1e9, -999
    columns = {"a": X[:, 0], "b": X[:, 1]}
    with pytest.warns(UserWarning, match="far from the others"):
        model = TableClassifier(estimate_error=False, n_jobs=1).fit(columns, y)
    with pytest.warns(UserWarning, match="far from the others"):
        expected = model.predict_proba(columns)
    emptied = np.where(np.abs(X) > 100, np.nan, X)
    assert_agrees_or_is_nan(run(model, X, double=True)[1], expected, emptied, atol=1e-6)
