import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.metrics import mean_absolute_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from mcflearn import MCFClassifier, robustness_curve
from mcflearn.noise import _corrupt


class Recorder:
    """A model that is no scikit-learn estimator, and keeps what it is shown."""

    def __init__(self):
        self.seen = []

    def predict(self, X):
        self.seen.append(X)
        return np.zeros(X.shape[0] if hasattr(X, "shape") else len(X), int)


def shown(X, *arguments, n_repeats=1, **options):
    """The corrupted batches that a model gets."""
    model = Recorder()
    y = np.zeros(X.shape[0] if hasattr(X, "shape") else len(X), int)
    robustness_curve(model, X, y, *arguments, n_repeats=n_repeats, **options)
    return model.seen[1:]


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.coo_array, pd.DataFrame])
def test_a_regressor_loses_what_the_formula_says(store):
    X = np.random.default_rng(0).normal(size=(4000, 4))
    y = X.sum(axis=1)
    curve = robustness_curve(LinearRegression().fit(X, y), store(X), y, levels=[0, 0.25, 0.81])
    assert curve.measure == "root mean squared error"
    assert curve.errors.shape == (3, 5)
    assert_allclose(curve.mean, 2 * np.sqrt(curve.levels), atol=0.04)
    assert curve.std[0] < 1e-12 < curve.std[1]


@pytest.mark.parametrize(
    ("noise", "trained"), [("deletion",) * 2, ("missing", "centered_blankout")]
)
def test_noise_in_training_flattens_a_classifiers_curve(noise, trained):
    X, y = load_digits(return_X_y=True)
    plain, noisy = (
        # Without a density, so that the noise alone is at work.
        MCFClassifier(noise=trained, noise_level=q, calibrate=False).fit(X[::2], y[::2])
        for q in (0, 0.6)
    )
    curves = [robustness_curve(m, X[1::2], y[1::2], noise, [0, 0.6]) for m in (plain, noisy)]
    assert curves[0].mean[0] == pytest.approx(1 - plain.score(X[1::2], y[1::2]))
    assert curves[1].mean[1] < 0.9 * curves[0].mean[1]


def test_masks_are_seeded_nested_and_new_for_each_repeat():
    X = np.ones((100, 20))
    low, other_low, high, _ = shown(X, "missing", [0.2, 0.6], n_repeats=2)
    assert np.isnan(high[np.isnan(low)]).all()
    assert_allclose([np.isnan(low).mean(), np.isnan(high).mean()], [0.2, 0.6], atol=0.04)
    assert not np.array_equal(low, other_low, equal_nan=True)
    assert_array_equal(low, shown(X, "missing", [0.2])[0])
    assert not np.array_equal(low, shown(X, "missing", [0.2], random_state=1)[0], equal_nan=True)
    assert (X == 1).all()


@pytest.mark.parametrize("noise", ["missing", "gaussian", "centered_blankout"])
def test_sparse_rows_are_made_dense_a_batch_at_a_time(monkeypatch, noise):
    monkeypatch.setattr(_corrupt, "BATCH_VALUES", 100)
    X = sparse.random_array((50, 10), density=0.3, random_state=np.random.default_rng(0))
    batches = shown(X, noise, [0.5])
    assert [len(batch) for batch in batches] == [10] * 5
    result, values = np.vstack(batches), X.toarray()
    if noise == "missing":
        assert_array_equal(result, shown(values, noise, [0.5])[0])
    elif noise == "gaussian":
        assert (result - values).std() == pytest.approx(0.5, abs=0.05)
    else:
        means = values.mean(axis=0)
        assert (np.isclose(result, means) | np.isclose(result, 2 * values - means)).all()
    assert sparse.issparse(*shown(X, "deletion", [0.5]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("noise", ["deletion", "missing"])
def test_every_kind_of_column_loses_its_share(frame, noise):
    day = datetime.datetime(2020, 1, 1)
    X = frame({"text": ["a"] * 500, "size": [2] * 500, "day": [day] * 500, "flag": [True] * 500})
    (result,) = shown(X, noise, [0.3])
    assert type(result) is frame
    assert list(result.columns) == list(X.columns)
    for name in X.columns:
        lost = [value for value in result[name].to_list() if value != X[name][0]]
        assert 120 < len(lost) < 180
        assert pd.isna(lost).all() if noise == "missing" or name == "day" else not any(lost)
        assert len(set(X[name].to_list())) == 1


@pytest.mark.parametrize("dtype", ["category", "str", object])
def test_a_pipeline_of_categories_falls_to_chance(dtype):
    X = pd.DataFrame({"colour": pd.Series(["red", "blue"] * 200, dtype=dtype), "n": 1})[::-1]
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["colour"]))
    model = make_pipeline(encoder, RidgeClassifier()).fit(X, X["colour"])
    curve = robustness_curve(model, X, X["colour"], levels=[0, 0.4, 0.98])
    assert_allclose(curve.mean, [0, 0.2, 0.49], atol=0.03)


def test_texts_lose_words():
    texts, y = ["good fine", "bad poor"] * 200, ["up", "down"] * 200
    model = make_pipeline(CountVectorizer(), RidgeClassifier()).fit(texts, y)
    assert_allclose(robustness_curve(model, texts, y, levels=[0, 0.5]).mean, [0, 0.125], atol=0.02)
    with pytest.raises(ValueError, match="noise must be 'deletion' or 'missing' when X has texts"):
        robustness_curve(model, texts, y, "gaussian")


def test_weights_and_metrics():
    X, weight = [[0.0], [1.0]], [3, 1]
    model = LinearRegression().fit(X, [[0, 0], [1, 1]])
    options = {"levels": 0, "sample_weight": weight}
    assert robustness_curve(model, X, [[0, 0], [5, 5]], **options).mean == pytest.approx([2])
    curve = robustness_curve(model, X, [[0, 0], [5, 5]], metric=mean_absolute_error, **options)
    assert (curve.measure, curve.mean) == ("mean absolute error", pytest.approx([1]))
    classifier = RidgeClassifier().fit(X, [0.0, 1.0])
    assert robustness_curve(classifier, X, [[0.0], [0.0]], **options).mean.tolist() == [0.25]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"levels": [0, 50]}, r"In levels: .* in \[0, 1\).*got 50"),
        ({"levels": []}, "levels must be a list of at least one"),
        ({"noise": "holes"}, "noise must be 'missing', .*got 'holes'"),
        ({"n_repeats": 0}, "n_repeats must be an integer >= 1"),
        ({"metric": "accuracy"}, "metric must be None or a function"),
        ({"y": [0]}, "y must have one entry for each of X's 2 rows"),
        ({"y": ["0", "1"]}, "both must be strings, or both numbers"),
        ({"y": [0, np.nan]}, "y contains NaN"),
        ({"model": "model"}, "model must be a fitted estimator"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        robustness_curve(**{"model": Recorder(), "X": [[1], [2]], "y": [0, 1]} | options)
