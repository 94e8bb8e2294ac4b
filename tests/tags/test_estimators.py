import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.model_selection import KFold
from sklearn.multiclass import OneVsRestClassifier

import mcflearn
from mcflearn import MCFClassifier, MCFClassifierCV, TableClassifier, TextClassifier
from mcflearn._utils.tags.link import TagLink
from tests.tags.samples import NEW_TEXTS, NEW_X, NEW_Y, TAGS, TEXTS, X, Y, as_lists
from tests.text.encoder.tiny import write_encoder

QUICK = {"estimate_error": False, "n_jobs": 1}
FORMS = {
    "lists": as_lists,
    "array": lambda Y: Y.astype(np.int8),
    "booleans": lambda Y: Y.astype(bool),
    "csr_matrix": sparse.csr_matrix,
    "csr_array": sparse.csr_array,
    "pandas": lambda Y: pd.DataFrame(Y, columns=TAGS),
    "polars": lambda Y: pl.DataFrame(Y, schema=TAGS),
}


def frame(X):
    return pd.DataFrame(X, columns=list("abcdefgh"))


def micro_f1(chosen):
    return f1_score(NEW_Y, chosen, average="micro")


@pytest.mark.parametrize("form", FORMS)
def test_predictions_come_in_the_form_that_was_given(form, tmp_path):
    convert = FORMS[form]
    expected = convert(MCFClassifier().fit(X, Y).predict(NEW_X))
    mcflearn.save(MCFClassifier().fit(X, convert(Y)), tmp_path / "tags.mcf")
    model = mcflearn.load(tmp_path / "tags.mcf")
    found = model.predict(NEW_X)
    assert type(found) is type(expected)
    assert repr(found) == repr(expected)
    assert model.score(NEW_X, expected) == 1
    assert model.score(NEW_X, convert(NEW_Y)) == model.score(NEW_X, NEW_Y) > 0.6


def test_a_frame_of_strings_is_read_and_the_index_is_kept():
    model = MCFClassifier().fit(frame(X), pd.DataFrame(Y, columns=TAGS).astype(str))
    found = model.predict(frame(NEW_X)[::-1])
    assert micro_f1(found.sort_index()) > 0.86


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
def test_a_plain_fit_is_one_fit_for_each_tag(loss):
    model = MCFClassifier(loss=loss, noise="gaussian", noise_level=0.2, tol=1e-8)
    each = OneVsRestClassifier(model).fit(X, Y)
    assert_allclose(model.fit(X, Y).decision_function(X), each.decision_function(X), atol=1e-3)


@pytest.mark.parametrize(
    ("model", "rows", "new_rows"),
    [
        (MCFClassifierCV(n_jobs=1), X, NEW_X),
        (MCFClassifierCV(cv=KFold(3), scoring="f1_macro", alphas=[1], n_jobs=1), X, NEW_X),
        (TextClassifier(n_jobs=1), TEXTS, NEW_TEXTS),
        (TextClassifier(scoring="f1_micro", n_jobs=1), TEXTS, NEW_TEXTS),
        (TableClassifier(**QUICK), frame(X), frame(NEW_X)),
    ],
)
def test_searches_give_calibrated_tags(model, rows, new_rows):
    model.fit(rows, Y)
    assert micro_f1(model.predict(new_rows)) > 0.86
    chances = model.predict_proba(new_rows)
    assert_allclose(chances.mean(axis=0), NEW_Y.mean(axis=0), atol=0.04)
    assert_allclose(np.log(chances), model.predict_log_proba(new_rows), atol=1e-9)
    assert_array_equal(model.predict(new_rows), chances > model.thresholds_)


def test_rare_and_uncertain_tags_get_low_thresholds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 3))
    Y = X + rng.logistic(size=X.shape) > 3.5
    tuned, plain = MCFClassifierCV(alphas=[1], n_jobs=1), MCFClassifier()
    scores = [
        f1_score(Y[3000:], model.fit(X[:3000], Y[:3000]).predict(X[3000:]), average="micro")
        for model in (tuned, plain)
    ]
    assert tuned.thresholds_.max() < 0.2
    assert scores[0] > 0.18 > 0.05 > scores[1]


def test_min_precision_and_out_of_fold_tags():
    y = as_lists(Y)
    y[0] = sorted(set(TAGS) - set(y[0]))
    model = MCFClassifierCV(alphas=[1], min_precision=0.95, keep_out_of_fold=True).fit(X, y)
    assert model.out_of_fold_.suspects[0] == 0
    assert NEW_Y[model.predict_proba(NEW_X) > model.thresholds_].mean() >= 0.95


@pytest.mark.parametrize("make", [MCFClassifier, lambda: MCFClassifierCV(alphas=[1], n_jobs=1)])
def test_a_tag_on_no_row_or_on_all(make):
    model = make().fit(X, np.c_[Y, np.zeros(len(Y), int), np.ones(len(Y), int)])
    assert_array_equal(model.predict(NEW_X)[:, 4:].mean(axis=0), [0, 1])
    assert micro_f1(model.predict(NEW_X)[:, :4]) > 0.86


def test_rows_get_a_tag_if_all_training_rows_had_one():
    rows = Y.any(axis=1)
    model = MCFClassifierCV(alphas=[1], n_jobs=1).fit(X[rows], Y[rows])
    assert model.predict(NEW_X).any(axis=1).all()


def test_few_texts_and_a_single_tag():
    texts = ["bread in the oven", "hello there"]
    for y in ([["baking", "bread"], []], [["bread"], []]):
        model = TextClassifier().fit(texts, y)
        assert model.predict(texts) == y
        assert model.decision_function(texts).shape == (2, len(y[0]))


def test_gaps_are_averaged_over():
    holed = np.where(np.random.default_rng(0).random(NEW_X.shape) < 0.4, np.nan, NEW_X)
    matrix = MCFClassifierCV(test_corruption=("missing", 0.4), alphas=[1], n_jobs=1).fit(X, Y)
    table = TableClassifier(**QUICK).fit(frame(X), Y)
    for model, form in ((matrix, np.asarray), (table, frame)):
        assert micro_f1(model.predict(form(holed))) > 0.75
        empty = model.predict_proba(form(np.full((1, 8), np.nan)))
        assert_allclose(empty[0], Y.mean(axis=0), atol=0.08)


def test_a_table_learns_curves_for_tags():
    def tags(X):
        return np.c_[np.abs(X[:, 0]) > 1, X[:, 1] * X[:, 2] > 0, X[:, 3] > 0]

    model = TableClassifier(**QUICK).fit(frame(X[:, :4].repeat(2, axis=1))[list("aceg")], tags(X))
    chosen = model.predict(frame(NEW_X[:, :4].repeat(2, axis=1)))
    assert (chosen == tags(NEW_X)).mean(axis=0).min() > 0.85


def test_a_table_takes_a_column_of_lists_and_judges_itself():
    numbered = [(10 * np.flatnonzero(row)).tolist() for row in Y[:100]]
    model = TableClassifier(n_jobs=1).fit({"text": TEXTS[:100], "tags": numbered}, "tags")
    assert model.predict(["we keep brie and basmati"]) == [[20, 30]]
    assert model.held_out_.nested
    assert model.held_out_.error < 0.1 < 0.4 < model.held_out_.baseline


def test_explanations_add_up_to_a_tags_score():
    model, text = TextClassifier(n_jobs=1).fit(TEXTS, as_lists(Y)), "some old cheddar"
    assert model.explain(text)[0][0] == "cheddar"
    for tag, score in zip(TAGS, model.decision_function([text])[0], strict=True):
        assert sum(amount for _, amount in model.explain(text, tag)) == pytest.approx(score, 1e-4)
    curve = mcflearn.robustness_curve(model, NEW_TEXTS, as_lists(NEW_Y), levels=[0, 0.5])
    assert curve.measure == "1 - micro F1"
    assert curve.mean[0] < 0.02 < 0.2 < curve.mean[1]


def test_an_encoder_serves_tags(tmp_path):
    model = TextClassifier(encoder=write_encoder(tmp_path), n_jobs=1).fit(TEXTS, Y)
    assert micro_f1(model.predict(NEW_TEXTS)) > 0.95


@pytest.mark.parametrize("tagged_only", [False, True])
def test_onnx_keeps_the_thresholds(tagged_only, tmp_path):
    rows = Y.any(axis=1) | (not tagged_only)
    model = MCFClassifierCV(alphas=[1], n_jobs=1).fit(X[rows], Y[rows])
    mcflearn.export_onnx(model, tmp_path / "tags.onnx")
    new = NEW_X.astype(np.float32)
    new[0, 0] = np.nan
    chosen, chances = onnxruntime.InferenceSession(tmp_path / "tags.onnx").run(None, {"X": new})
    assert_array_equal(chosen[1:], model.predict(new[1:]))
    assert_allclose(chances[1:], model.predict_proba(new[1:]), atol=1e-5)
    assert not chosen[0].any()


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (2 * Y, {}, "0/1 matrix of tags, but it holds 2"),
        (np.where(Y, np.nan, 0), {}, "holds nan"),
        (0 * Y, {}, "gives no row a tag"),
        ([[]] * len(Y), {}, "gives no row a tag"),
        ([*as_lists(Y[1:]), "bread"], {}, "row 299 is 'bread'"),
        ([*as_lists(Y[1:]), [1]], {}, "mixes int, str"),
        (as_lists(Y[1:]), {}, "inconsistent numbers"),
        (Y, {"class_weight": "balanced"}, "Class weights are for one class a row"),
        (Y, {"metric": "roc_auc"}, "With tags"),
    ],
)
def test_bad_tags_are_refused(y, options, words):
    with pytest.raises(ValueError, match=words):
        MCFClassifierCV(**options).fit(X, y)


def test_the_link_is_inverted_and_bent():
    link, scores = (
        TagLink(scale=2.0, slopes=(1.5, 1.5, 1.5, 4.0, 3.0)),
        np.linspace(-4, 4, 33)[:, None],
    )
    assert_allclose(link.log_odds(np.array([1, -0.5, -1, -2])), [2, -1.5, -4.25, -10.75])
    assert_allclose(link.scores_of(link.log_probabilities(scores), scores), scores, atol=1e-9)
