"""Thresholds, abstention and out-of-fold predictions, in each classifier that tunes itself."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax
from sklearn import metrics
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

import mcflearn
from mcflearn import MCFClassifierCV, TableClassifier, TextClassifier
from mcflearn._selection.abstention import NEVER, best_promise, fit_floor
from mcflearn._selection.deciding import HeldOutRows
from mcflearn._selection.goal import Goal, fit_offsets
from mcflearn._selection.measures import ScoredRows
from mcflearn._selection.ranking import Ranking
from tests.text.samples import sample


def blobs(n_rows, shares, seed=0, gap=1.5):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n_rows, p=shares)
    return rng.normal(size=(n_rows, 3)) + gap * np.eye(3)[y], y


def table(n_rows, shares, seed=0):
    X, y = blobs(n_rows, shares, seed)
    return dict(zip("abc", X.T, strict=True)), y


def texts(n_rows, shares, seed=0):
    return sample(n_rows, shares, seed, signal=0.15)


MODELS = {
    "matrix": (lambda **given: MCFClassifierCV(alphas=[1], n_jobs=1, **given), blobs),
    "table": (lambda **given: TableClassifier(time_budget=0, n_jobs=1, **given), table),
    "text": (lambda **given: TextClassifier(n_jobs=1, **given), texts),
}
each_model = pytest.mark.parametrize(("make", "rows"), MODELS.values(), ids=MODELS)


def calibrated_rows(n_rows, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.dirichlet(0.5 ** np.arange(n_classes), n_rows).clip(1e-9)
    truth = (p.cumsum(axis=1)[:, :-1] < rng.random((n_rows, 1))).sum(axis=1)
    return ScoredRows(np.log(p), truth, np.ones(n_rows))


def test_a_ranking_agrees_with_scikit_learn_under_ties_and_weights():
    rng = np.random.default_rng(0)
    truth, weight = rng.random(300) < 0.2, rng.uniform(0.1, 3, 300)
    scores = (truth + rng.normal(size=300)).round(1)
    ranking, given = Ranking.of(scores, truth, weight), {"sample_weight": weight}
    assert_allclose(ranking.roc_auc, metrics.roc_auc_score(truth, scores, **given))
    assert_allclose(
        ranking.average_precision, metrics.average_precision_score(truth, scores, **given)
    )
    assert np.isnan(Ranking.of(scores, np.zeros(300, bool)).roc_auc)


@pytest.mark.parametrize(
    ("metric", "measure"),
    [
        ("f1", metrics.f1_score),
        ("macro_f1", lambda y, guess: metrics.f1_score(y, guess, average="macro")),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
    ],
)
def test_no_threshold_between_two_classes_is_better(metric, measure):
    rows = calibrated_rows(40, 2)
    best = max(measure(rows.truth, rows.log_p[:, 1] >= cut) for cut in rows.log_p[:, 1])
    assert_allclose(measure(rows.truth, rows.choose(fit_offsets(metric, rows, 1))), best)


def test_a_threshold_is_not_judged_on_the_rows_that_set_it():
    gains = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        noise = ScoredRows(
            calibrated_rows(60, 2, seed).log_p, rng.integers(2, size=60), np.ones(60)
        )
        rows = HeldOutRows(Goal("balanced_accuracy", 1), np.arange(2), np.arange(60), noise)
        rule = rows.fit_rule()
        own = noise.counts(noise.choose(rule.offsets)).balanced_accuracy
        gains.append([own - 0.5, rows.describe(rule).balanced_accuracy - 0.5])
    flattered, fair = np.mean(gains, axis=0)
    assert abs(fair) < 0.03 < 0.05 < flattered


def test_the_margin_keeps_the_promise_on_small_samples_and_shrinks_on_large_ones():
    def floor(n_rows, seed):
        rng = np.random.default_rng(seed)
        chance = rng.uniform(0.5, 1, n_rows)
        # Overconfident, so that the margin sets the floor and the limit on risk does not.
        right, confidence = rng.random(n_rows) < chance, 0.9 + chance / 10
        return (fit_floor(confidence, right, np.ones(n_rows), n_rows, 0.9) - 0.9) * 10

    # Above 0.8, exactly nine answers in ten are right. The bound is at 90% for any one floor.
    assert np.mean([floor(500, seed) >= 0.8 for seed in range(200)]) > 0.85
    assert 0.8 < np.mean([floor(100_000, seed) for seed in range(5)]) < 0.81
    perfect = np.full(14, 0.999), np.ones(14, bool), np.ones(14), 14
    assert fit_floor(*perfect, 0.9) == NEVER
    assert fit_floor(*perfect, best_promise(*perfect)) < NEVER
    assert fit_floor(*perfect, best_promise(*perfect) + 0.01) == NEVER


@each_model
def test_f1_finds_the_rarer_class_and_is_saved(make, rows, tmp_path):
    (X, y), (new, truth) = rows(1200, (0.06, 0.94)), rows(3000, (0.06, 0.94), seed=1)
    mcflearn.save(make(metric="f1").fit(X, y), tmp_path / "m")
    model = mcflearn.load(tmp_path / "m")
    decision, chances = model.decision_, model.predict_proba(new)[:, 0]
    assert (decision.positive_class, decision.skewed, decision.coverage) == ("0", True, 1)
    assert_array_equal(model.predict(new) == 0, chances > decision.threshold)
    f1 = metrics.f1_score(truth == 0, chances > decision.threshold)
    assert f1 > metrics.f1_score(truth == 0, chances > 0.5)
    assert abs(f1 - decision.f1) < 0.1
    assert abs(metrics.roc_auc_score(truth == 0, chances) - decision.roc_auc) < 0.05


@each_model
def test_a_promise_is_kept_by_abstaining(make, rows):
    shares = (0.4, 0.3, 0.3)
    (X, y), (new, truth) = rows(1500, shares), rows(3000, shares, seed=1)
    model = make(min_precision=0.9).fit(X, y)
    answers = model.predict(new)
    answered = np.not_equal(answers, None)
    assert 0.2 < answered.mean() < 0.9
    assert abs(answered.mean() - model.decision_.coverage) < 0.1
    assert np.mean(answers[answered] == truth[answered]) > 0.89
    assert model.score(new, truth) == pytest.approx(np.mean(answers == truth))


@each_model
def test_every_row_has_an_out_of_fold_prediction_which_is_not_saved(make, rows, tmp_path):
    X, y = rows(1100, (0.5, 0.5))
    weight = np.r_[0, np.ones(1099)]
    model = make(keep_out_of_fold=True).fit(X, y, sample_weight=weight)
    found = model.out_of_fold_
    assert (found.predictions[0], found.suspects[-1]) == (None, 0)
    assert_array_equal(found.predictions[1:], found.probabilities[1:].argmax(axis=1))
    assert_allclose(found.label_probabilities, found.probabilities[np.arange(1100), y])
    assert_allclose(metrics.log_loss(y[1:], found.probabilities[1:]), model.decision_.log_loss)
    mcflearn.save(model, tmp_path / "m")
    assert mcflearn.load(tmp_path / "m").out_of_fold_ is None


def test_many_classes_lean_towards_the_rare_ones():
    (X, y), (new, truth) = (blobs(2000, (0.9, 0.07, 0.03), seed) for seed in (0, 1))
    plain, leaning = (
        metrics.balanced_accuracy_score(truth, MODELS["matrix"][0](metric=m).fit(X, y).predict(new))
        for m in ("log_loss", "balanced_accuracy")
    )
    assert leaning > plain + 0.1


def test_the_promise_holds_for_a_rare_class_by_itself_whatever_the_class_weights():
    (X, y), (new, truth) = (blobs(n, (0.9, 0.1), seed) for n, seed in ((8000, 0), (20_000, 1)))
    model = MODELS["matrix"][0](min_precision=0.8, class_weight="balanced").fit(X, y)
    assert 0.79 < truth[model.predict(new) == 1].mean() < 0.95


def test_lone_rows_that_were_not_held_out_count_as_mistakes():
    scored = calibrated_rows(4000, 2)
    # Overconfident, so that the mistakes set the floor and the limit on risk does not.
    log_p = log_softmax(3 * scored.log_p, axis=1)
    scored = ScoredRows(np.c_[log_p, np.full((4000, 200), -50)], scored.truth, scored.weight)
    floors = []
    for lone in (0, 1):
        goal = Goal(min_precision=0.85, class_sizes=np.r_[2000, 2000, np.full(200, lone)])
        floors.append(HeldOutRows(goal, np.arange(202), np.arange(4000), scored).fit_rule().floors)
    assert floors[1][0] > floors[0][0] + 0.05


def test_a_promise_that_cannot_be_kept_is_said_so():
    X, y = blobs(300, (0.5, 0.5), gap=0.2)
    with pytest.warns(UserWarning, match="min_precision=0.95 cannot be kept.*every row"):
        model = MODELS["matrix"][0](min_precision=0.95).fit(X, y)
    assert set(model.predict(X)) == {None}
    assert (model.decision_.coverage, model.decision_.precision) == (0, None)


@pytest.mark.parametrize("is_table", [False, True])
def test_a_text_with_no_known_word_abstains(is_table):
    X, y = sample(300, signal=0.6)
    X = [text + " !" for text in X]
    if is_table:
        model = TableClassifier(min_precision=0.8, estimate_error=False).fit({"text": X}, y)
    else:
        model = TextClassifier(min_precision=0.8).fit(X, y)
    misspelt = X[0].replace(" ", "q ")
    assert model.predict_proba([misspelt]).max() > 0.9
    assert model.predict([X[0], misspelt, "", "!"]).tolist() == [y[0], None, None, None]
    curve = mcflearn.robustness_curve(
        model, {"text": ["", X[0]]} if is_table else ["", X[0]], y[[0, 0]], levels=[0]
    )
    assert curve.mean.tolist() == [0.5]


def test_a_small_table_is_judged_by_its_thresholds_and_keeps_its_row_numbers():
    columns, y = table(200, (0.85, 0.15))
    columns["label"] = ["", *np.array(["no", "yes"])[y[1:]]]
    model = MODELS["table"][0](metric="balanced_accuracy", keep_out_of_fold=True)
    with pytest.warns(UserWarning, match="no label"):
        model.fit(columns)
    assert model.held_out_.nested
    assert model.held_out_.error == pytest.approx(model.decision_.error)
    chances = model.out_of_fold_.probabilities[:, 1]
    assert np.isnan(chances[0])
    assert_allclose(metrics.roc_auc_score(y[1:], chances[1:]), model.decision_.roc_auc)


@pytest.mark.parametrize("shares", [(0.8, 0.2), (0.6, 0.3, 0.1)])
@pytest.mark.parametrize("promise", [None, 0.8])
def test_onnx_keeps_the_decision(shares, promise, tmp_path):
    X, y = blobs(1500, shares)
    model = MODELS["matrix"][0](metric="balanced_accuracy", min_precision=promise)
    model.fit(X, np.array(["a", "b", "c"])[y])
    mcflearn.export_onnx(model, tmp_path / "m.onnx", double=True)
    labels, chances = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"X": X})
    assert labels.tolist() == [label or "" for label in model.predict(X)]
    assert ("" in labels) == bool(promise)
    assert (labels != model.classes_[chances.argmax(axis=1)]).any()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"metric": "accuracy"}, "metric must be one of"),
        ({"metric": "f1"}, "Name one with positive_class"),
        ({"positive_class": 7}, "'7' is not among '0', '1', '2'"),
        ({"min_precision": 90}, "between 0 and 1"),
    ],
)
def test_bad_goals_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        MCFClassifierCV(**given).fit(*blobs(30, (0.4, 0.3, 0.3)))


@pytest.mark.parametrize("tuner", [TunedThresholdClassifierCV, FixedThresholdClassifier])
def test_saving_a_threshold_tuner_points_to_metric(tuner, tmp_path):
    with pytest.raises(ValueError, match='metric="f1"'):
        mcflearn.save(tuner(mcflearn.MCFClassifier()), tmp_path / "m")
