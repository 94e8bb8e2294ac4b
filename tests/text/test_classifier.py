import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, make_scorer, recall_score
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from mcflearn import TextClassifier
from mcflearn._core.fitting.sample import Scored
from mcflearn._selection.calibration import calibrate
from mcflearn._utils.link import Link
from mcflearn.text._features import TrainingNgrams
from mcflearn.text._tokens import learn_vocabulary, tokenize
from tests.text.samples import LETTERS, WORDS, sample


@pytest.fixture(scope="module", params=[2, 4], ids="{} classes".format)
def case(request):
    shares = np.full(request.param, 1 / request.param)
    return TextClassifier().fit(*sample(400, shares)), *sample(1000, shares, seed=1)


def test_scores_are_linear_and_all_predictions_agree(case):
    model, texts, _ = case
    # The products are summed in float64, and rounded once.
    products = model.vocabulary_.transform(texts).astype(np.float64) @ model.coef_.T
    scores = products.astype(np.float32) + model.intercept_
    assert_array_equal(model.decision_function(texts), scores.squeeze())
    probabilities = model.predict_proba(texts)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_allclose(np.exp(model.predict_log_proba(texts)), probabilities)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(texts))
    assert model.predict_proba([]).shape == (0, len(model.classes_))


def test_held_out_error_and_confidence_foretell_the_test_error(case):
    model, texts, y = case
    error = 1 - model.score(texts, y)
    assert error < 0.15
    assert model.held_out_rows_ == 400
    assert model.held_out_error_ == pytest.approx(error, abs=0.04)
    assert 1 - model.predict_proba(texts).max(axis=1).mean() == pytest.approx(error, abs=0.04)
    assert model.cv_results_["params"][model.best_index_] == model.best_params_


def test_nothing_leaks_from_held_out_labels():
    model = TextClassifier().fit(*sample(600, signal=0))
    assert model.held_out_error_ > 0.43
    assert model.predict_proba(sample(200, seed=1)[0]).max(axis=1).mean() < 0.6


@pytest.mark.parametrize("min_df", [1, 2])
def test_a_fold_is_weighted_as_if_it_had_read_only_its_own_texts(min_df):
    texts, rows = sample(200, length=6)[0], np.arange(150)
    settings = {"char_ngrams": (4, 4), "min_df": min_df, "weighting": "tfidf", "rare_words": True}
    corpus = tokenize(texts)
    whole = learn_vocabulary(corpus, **settings)
    fold = TrainingNgrams(whole, min_df).seen_in(whole.count(corpus)[rows])
    alone = learn_vocabulary(corpus.take(rows), **settings)
    assert_array_equal(fold.feature_names(fold.idf > 0), alone.feature_names())
    assert_allclose(fold.idf[fold.idf > 0] ** 2, alone.idf, rtol=1e-5)
    assert set(corpus.words) <= set(whole.feature_names())


def test_explanations_add_up_to_the_score(case):
    model, texts, _ = case
    for text in [*texts[:5], f"{texts[0]} {texts[0]} x{WORDS[0]}", "", "???"]:
        scores = np.ravel(model.decision_function([text]))
        assert sum(dict(model.explain(text)).values()) == pytest.approx(scores.max(), abs=1e-5)
        for label, score in enumerate([-scores[0], scores[0]] if len(scores) == 1 else scores):
            assert sum(dict(model.explain(text, label)).values()) == pytest.approx(score, abs=1e-5)


def test_characters_are_explained_as_their_word(case):
    model, misspelt = case[0], WORDS[20] + "s"
    parts = model.explain(f"{WORDS[500]} {misspelt}", label=1)
    assert dict(parts)[misspelt] > 0
    assert {name for name, _ in parts} == {WORDS[500], misspelt, "(intercept)"}
    assert parts[-1][0] == "(intercept)"


def test_characters_that_mislead_count_for_little():
    # One letter tells the class, and is too short to have a character 4-gram.
    texts, y = sample(300, signal=0, length=50)
    marks = np.random.default_rng(1).integers(13, size=len(y)) + 13 * y
    texts = [f"{text} {LETTERS[mark]}" for text, mark in zip(texts, marks, strict=True)]
    model = TextClassifier().fit(texts, y)
    assert model.best_params_["character_weight"] <= 1
    assert model.held_out_error_ < 0.05


def test_best_params_fit_the_same_model_without_a_search(case):
    model, texts, _ = case
    n_classes = len(model.classes_)
    again = TextClassifier(**model.best_params_)
    again.fit(*sample(400, np.full(n_classes, 1 / n_classes)))
    assert again.cv_results_["params"] == [model.best_params_]
    assert_allclose(again.predict_proba(texts), model.predict_proba(texts), atol=1e-4)


def test_an_average_has_the_average_weights():
    first = {"noise_level": 0.6, "alpha": 1.0, "character_weight": 1.0, "naive_bayes": 0.5}
    second = {"noise_level": 0.0, "alpha": 0.2, "character_weight": 2.0, "naive_bayes": 0.0}
    both = first | {"average_with": [second | {"share": 0.25}]}
    coefs = [TextClassifier(**each).fit(*sample(100)).coef_ for each in (first, second, both)]
    assert_allclose(coefs[2], 0.75 * coefs[0] + 0.25 * coefs[1], atol=1e-6)


def test_scoring_chooses_the_candidate_and_fills_the_results():
    texts, y = sample(120, signal=0.15)
    accurate = TextClassifier(scoring="accuracy").fit(texts, y)
    results = accurate.cv_results_
    assert_allclose(results["mean_test_score"], 1 - results["mean_test_error"])
    assert accurate.best_score_ == pytest.approx(results["mean_test_score"].max())
    errors = make_scorer(lambda truth, guess: np.mean(truth != guess))
    worst = TextClassifier(scoring=errors).fit(texts, y)
    assert worst.held_out_error_ == pytest.approx(results["mean_test_error"].max())
    assert worst.held_out_error_ > accurate.held_out_error_


def test_the_same_seed_gives_the_same_model(case):
    model, texts, _ = case
    n_classes = len(model.classes_)
    again = clone(model).fit(*sample(400, np.full(n_classes, 1 / n_classes)))
    assert_array_equal(again.coef_, model.coef_)
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(restored.predict_proba(texts), model.predict_proba(texts))


@pytest.mark.parametrize("routing", [False, True])
def test_works_in_pipelines_and_cross_validation(routing):
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), TextClassifier())
    with sklearn.config_context(enable_metadata_routing=routing):
        assert cross_val_score(pipeline, *sample(200, signal=0.5), cv=2, params={}).min() > 0.9


def test_one_vs_rest_still_takes_several_labels():
    texts, y = sample(200, [1 / 3] * 3, signal=0.5)
    labels = np.column_stack([y < 2, y > 0]).astype(int)
    model = OneVsRestClassifier(TextClassifier()).fit(texts, labels)
    assert (model.predict(texts) == labels).mean() > 0.98


@pytest.mark.parametrize(
    "fixed",
    [
        {"noise_level": 0},
        {"loss": "quadratic", "noise_level": 0.4},
        {"loss": "logistic"},
        {"loss": "exponential"},
        {"noise": "thinning"},
        {"noise": "poisson"},
        {"noise": "gaussian"},
        {"noise": "deletion"},
    ],
    ids=str,
)
def test_what_is_given_is_not_searched(fixed):
    shares = [1 / 3] * 3
    model = TextClassifier(**fixed).fit(*sample(150, shares, signal=0.5))
    for name, value in fixed.items():
        assert getattr(model, f"{name}_") == value
        assert set(model.cv_results_[f"param_{name}"]) == {value}
    assert len(model.cv_results_["params"]) > 1
    assert model.score(*sample(200, shares, seed=1, signal=0.5)) > 0.9


def test_no_time_means_one_candidate():
    model = TextClassifier(time_budget=0).fit(*sample(100, signal=0.5))
    assert len(model.cv_results_["params"]) == 1
    assert model.score(*sample(100, seed=1, signal=0.5)) > 0.9


def test_test_corruption_calibrates_for_texts_that_lose_words():
    train, (texts, y) = sample(600, length=20), sample(1000, seed=1, length=4)
    usual = TextClassifier().fit(*train)
    prepared = TextClassifier(test_corruption=("deletion", 0.8)).fit(*train)
    assert prepared.held_out_error_ > usual.held_out_error_ + 0.1
    assert log_loss(y, prepared.predict_proba(texts)) < log_loss(y, usual.predict_proba(texts))


def test_skewed_labels_keep_their_rare_class_and_its_share():
    shares = (0.92, 0.08)
    train, (texts, y) = sample(800, shares), sample(3000, shares, seed=1)
    model = TextClassifier().fit(*train)
    recall = recall_score(y, model.predict(texts))
    assert recall > 0.55
    assert model.predict_proba(texts)[:, 1].mean() == pytest.approx(train[1].mean(), abs=0.02)
    balanced = TextClassifier(class_weight="balanced").fit(*train)
    assert recall_score(y, balanced.predict(texts)) > recall + 0.05


@pytest.mark.parametrize("sizes", [[900, 100], [700, 200, 100]])
def test_calibration_recovers_a_known_scale_and_shift(sizes):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(20_000, len(sizes))) * 2
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    scores = logits / 5 + 0.2 * np.log1p(sizes)
    scores = np.diff(scores) if len(sizes) == 2 else scores
    link = Link("sigmoid" if len(sizes) == 2 else "softmax", 2)
    found = calibrate(Scored(scores, y, np.ones(len(y))), link, np.array(sizes))
    assert found.link.scale == pytest.approx(5, rel=0.05)
    shift = np.r_[0, found.shift] if len(sizes) == 2 else found.shift
    assert_allclose(np.diff(shift), -0.2 * np.diff(np.log1p(sizes)), atol=0.02)


def test_only_the_ratios_of_weights_matter_and_zero_removes_a_text():
    texts, y = sample(100)
    weight = np.linspace(1, 3, 100)
    model = TextClassifier().fit(texts, y, weight)
    padded = TextClassifier().fit([*texts, "unseen"], [*y, 0], [*weight * 2.0**-20, 0])
    assert_allclose(padded.decision_function(texts), model.decision_function(texts), atol=1e-4)
    for heavy in (0, 1):
        weights = np.where(np.arange(20) % 2 == heavy, 9, 1)
        tied = TextClassifier().fit(["same words"] * 20, [0, 1] * 10, weights)
        assert tied.predict(["same words"]) == [heavy]


def test_a_class_without_weight_is_never_predicted():
    texts, y = sample(150, [1 / 3] * 3, signal=0.5)
    model = TextClassifier().fit(texts, y, y > 0)
    assert model.predict_proba(texts)[:, 0].max() == 0
    assert_array_equal(model.predict(texts)[y > 0], y[y > 0])


@pytest.mark.parametrize(
    ("texts", "y"),
    [
        (["good", "bad"], ["+", "-"]),
        (["red", "green", "blue"], [2, 1, 0]),
        (["a cat", "the cat", "cat food", "one dog"], [True, True, True, False]),
        (["cat", "cats", "dog", "dogs", "fish", "", None], list("ccddfee")),
        (["word", "", "", "", ""], [1, 0, 0, 0, 0]),
        (["这个很好", "非常好看", "太差了", "质量很差"], [1, 1, 0, 0]),
        (["영화 정말 좋다", "배우 연기 좋다", "영화 너무 싫다", "배우 연기 싫다"], [1, 1, 0, 0]),
        (["बहुत अच्छा", "अच्छा है", "बहुत बुरा", "बुरा है", "👍", "👎"], [1, 1, 0, 0, 1, 0]),
    ],
)
def test_tiny_sets_are_learned(texts, y):
    model = TextClassifier().fit(texts, y)
    assert model.predict(texts).tolist() == y
    assert model.held_out_rows_ == len(y)
    assert np.isfinite(model.predict_log_proba(["", "unseen"])).all()


@pytest.mark.parametrize("loss", ["auto", "logistic"])
def test_a_class_that_one_fold_holds_whole_is_still_learned(loss):
    texts, y = sample(90, [1 / 3] * 3, signal=0.8)
    model = TextClassifier(loss=loss).fit([*texts, "zz yy", "zz yy"], [*y, 3, 3])
    assert model.predict(["zz yy"]) == [3]


def test_a_class_of_one_row_counts_as_a_held_out_error():
    texts, y = sample(96, signal=1)
    model = TextClassifier().fit([*texts, *WORDS[-4:]], [*y, 2, 3, 4, 5])
    assert model.held_out_error_ == pytest.approx(0.04)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "hinge"}, "loss must be one of 'auto'"),
        ({"noise": "typos"}, "noise must be one of"),
        ({"noise_level": 1}, r"noise_level must be in \[0, 1\)"),
        ({"noise_level": [0.1, 0.2]}, "one noise and one number"),
        ({"time_budget": -1}, "time_budget"),
        ({"test_corruption": ("gaussian", 1)}, "test_corruption's noise"),
        ({"test_corruption": 0.5}, "test_corruption must be"),
        ({"class_weight": "even"}, "class_weight"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"alpha": 0}, "alpha must be above 0"),
        ({"naive_bayes": 1}, r"naive_bayes must be in \[0, 1\)"),
        ({"average_with": []}, "all of noise_level, alpha"),
        ({"scoring": ["accuracy", "f1"]}, "scoring must be one scorer"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier(**settings).fit(["good", "bad"], [1, 0])


@pytest.mark.parametrize(
    ("texts", "y", "message"),
    [
        ([], [], "texts is empty"),
        (["", None], [0, 1], "None of the 2 texts"),
        (["a", "b"], [0, 0], "one class"),
        (["a", "b"], [0, 1, 1], "inconsistent numbers"),
        (["a", "b"], [0.5, 1], "continuous"),
        (["a"] * 99, range(99), "99 different labels in 99 rows"),
        ("ab", [0, 1], "single str"),
    ],
)
def test_bad_data_is_refused(texts, y, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier().fit(texts, y)


def test_prediction_refuses_what_is_not_a_list_of_texts(case):
    model, texts, _ = case
    frame = pd.DataFrame({"text": texts[:3], "title": texts[3:6]})
    assert_array_equal(model.predict(frame[["text"]]), model.predict(texts[:3]))
    for wrong, message in [(texts[0], r"pass \[text\]"), (frame, r"shape \(3, 2\)")]:
        with pytest.raises(ValueError, match=message):
            model.predict(wrong)
    with pytest.raises(ValueError, match="one string"):
        model.explain(texts)
    with pytest.raises(ValueError, match="label must be one of"):
        model.explain(texts[0], label="other")
    with pytest.raises(NotFittedError):
        TextClassifier().predict(texts)


def test_beats_the_tuned_svm_on_reviews(datasets):
    from benchmarks import text_accuracy

    model = TextClassifier().fit(*datasets.texts("amazon-books"))
    test = datasets.texts("amazon-books", "test")
    assert text_accuracy.error(model, test) < 0.94 * min(text_accuracy.RECORDED["amazon-books"])
    assert float(text_accuracy.calibration(model, *test)[1]) < 0.04
    assert len(pickle.dumps(model)) < 5e6
