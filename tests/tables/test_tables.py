from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score

from mcflearn import MCFClassifier, TableClassifier, TableRegressor
from mcflearn._io.files import as_table
from mcflearn._io.models import predictor_of
from mcflearn._selection.metrics import rmse_interval, root_mean_square, share_interval
from mcflearn.linear_model._features import FeatureMap
from mcflearn.tables._blocks.numbers import NumberBlock
from mcflearn.tables._columns.formats import ColumnFormat
from mcflearn.tables._stacking import folded
from mcflearn.text import TextClassifier
from tests.io.models.kinds import QUICK


def reviews(n_rows, signal, seed=0):
    """Each word is weak evidence, and the column x has as much as ``signal`` says."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    words = rng.integers(30, size=(n_rows, 8)) + 6 * y[:, None]
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    x = np.where(rng.random(n_rows) < 0.1, np.nan, rng.normal(signal * y))
    return {"text": texts, "x": x}, y


def test_pandas_polars_and_dicts_give_one_model_with_labels_of_their_type():
    columns = {"x": [1.5, 2.5, None, 7.5, 8.5, 9.5], "label": [False] * 3 + [True] * 3}
    frames = [columns, pd.DataFrame(columns, index=list("fedcba")), pl.DataFrame(columns)]
    models = [TableClassifier(**QUICK).fit(frame) for frame in frames]
    for model in models:
        assert model.predict({"X": [1, 9]}).tolist() == [False, True]
        np.testing.assert_array_equal(model.predictor_.coef, models[0].predictor_.coef)


def test_rows_without_a_label_are_left_out_with_a_warning():
    frame = pd.DataFrame({"x": [1.5, 2.5, 99, 7.5, 8.5], "y": [3, 3, None, 4, 4]})
    with pytest.warns(UserWarning, match="1 row with no label"):
        model = TableClassifier(**QUICK).fit(frame, "y")
    assert model.predict(frame[:2]).tolist() == [3, 3]


def test_it_works_inside_scikit_learn():
    X, y = load_wine(return_X_y=True, as_frame=True)
    assert cross_val_score(clone(TableClassifier(**QUICK)), X, y, cv=2).min() > 0.9


def test_the_held_out_error_of_pure_noise_is_not_the_best_of_the_search():
    gaps = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        frame, y = {f"x{i}": rng.normal(size=40) for i in range(10)}, rng.normal(size=40)
        model = TableRegressor(n_jobs=1).fit(frame, y)
        assert (model.held_out_.nested, model.held_out_.rows) == (True, 40)
        gaps.append(model.held_out_.error - model.cv_results_["mean_test_error"].min())
    assert np.mean(gaps) > 0.005


@pytest.mark.parametrize("signal", [0, 2])
def test_a_column_beside_a_text_helps_or_does_no_harm(signal):
    (train, y), (test, y_test) = reviews(1000, signal), reviews(2000, signal, seed=1)
    alone = 1 - TextClassifier(n_jobs=1).fit(train["text"], y).score(test["text"], y_test)
    error = 1 - TableClassifier(**QUICK).fit(train, y).score(test, y_test)
    assert error < (0.8 * alone if signal else alone + 0.01)


def test_a_folded_stack_scores_as_its_two_stages_do():

    frame, y = reviews(200, 1)
    text = TextClassifier(n_jobs=1).fit(frame["text"], y)
    stage = np.c_[frame["x"], text.decision_function(frame["text"]) / 3]
    outer = MCFClassifier().fit(stage, y)
    own = replace(predictor_of(outer), features=FeatureMap((NumberBlock.plain(["x"]),)))
    counts = sparse.csr_matrix(text.vocabulary_.transform(frame["text"]))
    scores = folded(own, predictor_of(text), counts, 3).predict(as_table(frame)).scores
    whole = ~np.isnan(stage[:, 0])
    np.testing.assert_allclose(scores[whole, 0], outer.decision_function(stage[whole]), atol=1e-4)
    assert np.corrcoef(scores[~whole, 0], outer.decision_function(stage[~whole]))[0, 1] > 0.99


def test_a_number_is_learned_from_text():
    frame, _ = reviews(300, 0)
    y = np.array([text.split().count("w7") for text in frame["text"]]) * 1e6
    assert TableRegressor(**QUICK).fit(frame, y).score(frame, y) > 0.8


def test_empty_cells_cost_no_more_than_they_must_expected_or_not():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    # One clean sensor, and many poor ones that matter only once it fails.
    X = y[:, None] + rng.normal(size=(3000, 12)) * np.r_[0.1, np.ones(11)]
    damaged = np.where(rng.random(X.shape) < 0.5, np.nan, X)
    train, test = pd.DataFrame(X[:500]), pd.DataFrame(damaged[500:])
    errors = []
    for share in (0, 0.5):
        with pytest.warns(UserWarning, match="gives the target away"):
            model = TableClassifier(missing_share=share, **QUICK).fit(train, y[:500])
        errors.append(1 - model.score(test, y[500:]))
    # Half the rows lose the clean sensor, and the best rule errs on 13% of those.
    assert max(errors) < 0.07


@pytest.mark.parametrize("y", [["a", "b"], ["a", "a", "b"], [1.5, 2.5], [4.0, 4.0, 4.0]])
def test_the_smallest_tables(y):
    frame = {"x": np.arange(len(y)) + 0.5}
    model = (TableClassifier if "a" in y else TableRegressor)(n_jobs=1).fit(frame, y)
    assert len(model.predict(frame)) == model.held_out_.rows == len(y)
    assert model.held_out_.low <= model.held_out_.error <= model.held_out_.high


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"missing_share": 1}, "missing_share"),
        ({"missing_as": "nan"}, "missing_as"),
        ({"roles": ["x"]}, "roles must be a dict"),
        ({"roles": {"x": "words"}}, "role of 'x'"),
        ({"time_budget": -1}, "time_budget"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        TableClassifier(**parameters).fit({"x": [1.5, 2.5]}, ["a", "b"])


def test_the_intervals_cover_about_95_in_100():
    rng = np.random.default_rng(0)
    shares = [share_interval(rng.binomial(80, 0.1) / 80, 80) for _ in range(500)]
    sizes = [rmse_interval(root_mean_square(r), r, 80) for r in rng.normal(0, 0.1, (500, 80))]
    for intervals in (shares, sizes):
        assert 0.92 < np.mean([low <= 0.1 <= high for low, high in intervals]) < 0.98


@pytest.mark.parametrize("first", ["", "one lone remark"])
def test_a_text_column_that_is_nearly_empty_does_not_stop_the_others(first):
    frame = {"comment": [first] + [""] * 11, "x": np.arange(12) + 0.5}
    model = TableClassifier({"comment": "text"}, time_budget=0, n_jobs=1).fit(
        frame, list("aaaaaabbbbbb")
    )
    assert model.predict({"comment": ["", ""], "x": [0, 12]}).tolist() == ["a", "b"]


def test_a_noise_for_counts_names_the_negative_column():
    with pytest.raises(ValueError, match="Column 'x' has negative values"):
        TableClassifier(noise="poisson").fit({"n": [3, 5], "x": [-1.5, 2.5]}, ["a", "b"])


def line(n_rows=1000):
    rng = np.random.default_rng(0)
    x = rng.normal(50, 10, n_rows)
    return x, rng.normal(3 * x, 5)


@pytest.mark.parametrize(("wild", "count"), [(999_999, 1), (1e200, 1), (-999, 150)])
def test_outliers_do_not_flatten_their_column(wild, count):
    x, y = line()
    x[:count] = wild
    with pytest.warns(UserWarning, match=f"row 0: .* is far from the others .{count} such"):
        model = TableRegressor(n_jobs=1).fit({"x": x}, y)
    assert model.predict({"x": [20, 100]}) == pytest.approx([60, 300], rel=0.2)
    with pytest.warns(UserWarning, match="far from the others"):
        assert model.predict({"x": [wild]}) == model.predict({"x": [None]})


def test_a_long_tail_that_is_real_is_kept():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 2, 1000)
    model = TableRegressor(n_jobs=1).fit({"x": x}, rng.normal(3 * x))
    assert model.predict({"x": [1.9 * x.max()]}) == pytest.approx([5.7 * x.max()], rel=0.01)


def test_a_word_among_numbers_is_reported_in_training():
    x, y = line()
    with pytest.warns(UserWarning, match="row 0: 'forty' in column 'x' is not a number"):
        TableRegressor(n_jobs=1).fit({"x": ["forty", *x[1:]]}, y)


def test_one_wild_target_is_named_and_counts_in_full():
    x, y = line()
    y[7] = 1e6
    with pytest.warns(UserWarning, match="row 7: the target 1e.06 is far"):
        held_out = TableRegressor(n_jobs=1).fit({"x": x}, y).held_out_
    assert held_out.error == pytest.approx(1e6 / 1000**0.5, rel=0.01)


@pytest.mark.parametrize("n_rows", [200, 1000])
def test_class_weights_apply_to_the_error_and_its_baseline_alike(n_rows):
    x, y = line(n_rows)[0], np.arange(n_rows) % 10 == 0
    model = TableClassifier(class_weight="balanced", noise_level=0, n_jobs=1).fit({"x": x}, y)
    held_out = model.held_out_
    assert held_out.baseline == pytest.approx(0.5)
    # With a tenth of the rows holding half of the weight, they count for 0.36 as many.
    assert (held_out.low, held_out.high) == pytest.approx(
        share_interval(held_out.error, 0.36 * n_rows)
    )


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        (pd.array([None, 0, 0, 1, 1], "Int64"), "i"),
        (pl.Series([None, 0, 0, 1, 1]), "i"),
        ([None, False, False, True, True], "b"),
    ],
)
def test_labels_keep_their_type_beside_gaps(labels, kind):
    with pytest.warns(UserWarning, match="1 row with no label"):
        model = TableClassifier(estimate_error=False, n_jobs=1).fit(
            {"x": [0.5, 1.5, 2.5, 8.5, 9.5], "label": labels}
        )
    assert model.classes_.dtype.kind == kind
    assert model.predict({"x": [0.5, 9.5]}).tolist() == [0, 1]


def test_durations_are_numbers_of_days():
    waits = pd.to_timedelta([36, None], "h")
    for frame in (pd.DataFrame({"x": waits}), pl.DataFrame({"x": waits.to_numpy()})):
        days = ColumnFormat("duration").read(as_table(frame), "x").values
        np.testing.assert_array_equal(days, [1.5, np.nan])
