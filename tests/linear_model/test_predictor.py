import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.exceptions import NotFittedError

import mcflearn
from mcflearn._io.files import as_table
from mcflearn._io.models import predictor_of
from mcflearn.inspection._explanations import strongest
from mcflearn.linear_model._contributions import explain_rows
from tests.io.models.kinds import FIXTURES, MOODS, NEW_TEXTS, QUICK, TEXTS, svmlight_table


def old(kind):
    """A format 1 model, and rows for it."""
    path = FIXTURES / "format1" / f"{kind}.mcf"
    rows = json.loads(path.with_suffix(".json").read_text())["rows"]
    if isinstance(rows, dict):
        table = svmlight_table(rows["svmlight"]) if "svmlight" in rows else as_table(rows)
    elif isinstance(rows[0], str):
        table = as_table({"text": rows})
    else:
        table = as_table({f"x{i}": column for i, column in enumerate(np.array(rows).T)})
    return mcflearn.load(path), table


KINDS = "classifier regressor text_classifier text_pipeline"
KINDS += " table_classifier table_regressor table_svmlight"


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize("kind", KINDS.split())
def test_contributions_add_up_to_the_score_with_dense_or_sparse_weights(kind, store):
    model, table = old(kind)
    dense = predictor_of(model)
    predictor = replace(dense, coef=store(dense.coef))
    scores = dense.predict(table).scores
    assert_allclose(predictor.predict(table).scores, scores, atol=1e-6)
    expected = scores[:, 0]
    if predictor.kind == "classes":
        expected = scores.max(axis=1) if predictor.n_outputs > 1 else np.abs(expected)
    rows = explain_rows(predictor, table)
    assert_allclose([sum(a for _, a in row) for row in rows], expected, rtol=1e-5, atol=1e-6)
    for found, wanted in zip(*(strongest(p, 3).values() for p in (predictor, dense)), strict=True):
        assert_allclose([a for _, a in found], [a for _, a in wanted], rtol=1e-5)


def test_an_effect_is_weight_times_standard_deviation():
    X = np.random.default_rng(0).normal(size=(4000, 3)) * [1, 10, 0.1]
    model = mcflearn.MCFRegressor(noise_level=0).fit(X, X @ [9, 0.1, -40])
    found = strongest(predictor_of(model), 3)
    assert [name for name, _ in found["higher"] + found["lower"]] == [
        f"feature {i}" for i in range(3)
    ]
    assert_allclose([a for _, a in found["higher"] + found["lower"]], [1, 1 / 9, 4 / 9], rtol=0.05)


def test_an_old_model_s_effects_are_true_too():
    model, _ = old("regressor_cv")
    effects = np.abs(model.coef_) * load_diabetes().data[:60].std(axis=0)
    found = {n: a for side in strongest(predictor_of(model), 10).values() for n, a in side}
    assert_allclose([found[f"feature {i}"] for i in range(10)], effects / effects.max(), rtol=1e-6)


def test_fitted_attributes_can_be_set_and_are_absent_before_a_fit():
    assert not hasattr(mcflearn.MCFClassifier(), "coef_")
    with pytest.raises(NotFittedError):
        _ = mcflearn.TextClassifier().vocabulary_
    model = mcflearn.MCFRegressor().fit([[0.0], [1.0]], [0, 1])
    model.coef_, model.intercept_ = np.array([3.0]), 1.0
    assert model.predict([[2.0]]).tolist() == [7]


def test_texts_are_called_x_or_texts():
    model = mcflearn.TextClassifier(n_jobs=1).fit(X=TEXTS, y=MOODS)
    before = mcflearn.TextClassifier(n_jobs=1).fit(texts=TEXTS, y=MOODS)
    assert_array_equal(model.predict_proba(X=NEW_TEXTS), before.predict_proba(texts=NEW_TEXTS))


def test_a_table_model_of_one_text_takes_strings():
    model = mcflearn.TableClassifier(**QUICK).fit({"review": TEXTS, "label": MOODS})
    expected = model.predict_proba({"review": NEW_TEXTS})
    for form in (list, np.array, pd.Series):
        assert_array_equal(model.predict_proba(form(NEW_TEXTS)), expected)
    assert_array_equal(model.predict_proba({"review": NEW_TEXTS[0]}), expected[:1])
    assert_array_equal(model.predict_proba([{"review": NEW_TEXTS[0]}]), expected[:1])
    assert model.explain("a dull one")[0].feature == "dull"
    with pytest.raises(ValueError, match="single str"):
        model.predict("lovely")


def test_a_table_model_names_its_columns_and_explains_a_row():
    model, _ = old("table_regressor")
    assert model.feature_names_in_.tolist() == ["review", "price", "day", "town"]
    assert model.n_features_in_ == 4
    row = {"review": "dull", "price": "$3", "day": "2024-03-02", "town": "Rome"}
    parts = dict(model.explain(row))
    assert parts.keys() == {"review: dull", "price", "day", "town", "(intercept)"}
    assert model.predict(row) == pytest.approx([sum(parts.values())])
    frame = pd.DataFrame([row, row])
    assert dict(model.explain(frame.iloc[0])) == dict(model.explain(frame[:1])) == parts
    with pytest.raises(ValueError, match="takes one row"):
        model.explain(frame)


def test_an_old_stack_s_words_and_columns_have_effects_on_one_scale():
    """Version 0.1.0 fitted the file, a text's scores stacked beside x, to rows like these."""
    predictor = mcflearn.load(FIXTURES / "stacked_in_format1.mcf").predictor_
    rng = np.random.default_rng(0)
    texts = [" ".join(words) for words in rng.choice(list("abcdefgh"), (1000, 3))]
    X = predictor.features.encode(as_table({"text": texts, "x": rng.normal(size=1000)})).matrix
    names = predictor.features.names(np.arange(X.shape[1]))
    effects = dict(zip(names, predictor.coef[0] * X.toarray().std(axis=0), strict=True))
    found = dict(strongest(predictor, 3)["True"])
    assert found.keys() == {"x", "text: a", "text: b"}
    assert_allclose([effects[name] / effects["x"] for name in found], [*found.values()], rtol=0.15)
