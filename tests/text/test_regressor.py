import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import mcflearn
from mcflearn.text import TextRegressor
from tests.text.samples import sample


def rated(n_texts, seed=0):
    texts, y = sample(n_texts, [1 / 3] * 3, seed, signal=0.5)
    return texts, 10.0 * y + np.random.default_rng(seed).normal(size=n_texts)


@pytest.fixture(scope="module")
def model():
    return TextRegressor().fit(*rated(200))


def test_the_held_out_error_foretells_the_test_error(model):
    texts, y = rated(500, seed=1)
    error = np.sqrt(np.mean((model.predict(texts) - y) ** 2))
    assert error < y.std() / 2
    assert model.held_out_error_ == pytest.approx(error, rel=0.2)


def test_predictions_are_linear_explained_and_saved(model, tmp_path):
    texts = [*rated(5, seed=1)[0], ""]
    predicted = model.predict(texts)
    scores = model.vocabulary_.transform(texts) @ model.coef_[0] + model.intercept_[0]
    assert_allclose(predicted, scores, atol=1e-4)
    assert sum(dict(model.explain(texts[0])).values()) == pytest.approx(predicted[0], abs=1e-4)
    mcflearn.save(model, tmp_path / "stars.mcf")
    loaded = mcflearn.load(tmp_path / "stars.mcf")
    assert_array_equal(loaded.predict(texts), predicted)
    assert loaded.best_params_ == model.best_params_


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (1e-9, 0), (1e3, 1e12)])
def test_best_params_refit_in_any_units(model, scale, origin):
    texts, y = rated(200)
    again = TextRegressor(**model.best_params_).fit(texts, origin + scale * y)
    assert len(again.cv_results_["params"]) == 1
    assert_allclose((again.predict(texts) - origin) / scale, model.predict(texts), atol=0.02)


def test_a_constant_is_predicted_as_itself():
    assert_allclose(TextRegressor().fit(["a b", "b c", "c d"], [7] * 3).predict(["b", ""]), 7)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"loss": "logistic"}, [1, 2], "loss must be one of"),
        ({}, [[1, 2], [3, 4]], "predicts one number"),
        ({}, [1, np.nan], "NaN"),
    ],
)
def test_bad_input_is_named(settings, y, message):
    with pytest.raises(ValueError, match=message):
        TextRegressor(**settings).fit(["good", "bad"], y)
