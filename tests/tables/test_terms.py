import numpy as np
import onnxruntime
import pandas as pd
import pytest

import mcflearn
from mcflearn import TableClassifier, TableRegressor
from mcflearn._core.fitting.data import Data
from mcflearn._core.linalg.workers import Workers
from mcflearn._io.files import as_table
from mcflearn.noise._damage import Damage
from mcflearn.tables._terms.problem import Others, TermProblem
from mcflearn.tables._terms.variables import Derived
from tests.io.models.kinds import QUICK

pytestmark = pytest.mark.filterwarnings("ignore:.*not a category")


def rides(n_rows, seed=0):
    """A curve, a pair, a weekday, a duration, a telling gap, and a copy of the curve's column."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(-2, 2, (2, n_rows))
    town = rng.choice(["Oslo", "Rome", "Lima"], n_rows)
    start = pd.Timestamp("2024-03-01") + pd.to_timedelta(
        rng.integers(60 * 1440, size=n_rows), "min"
    )
    minutes, lacks_tip = rng.integers(5, 60, n_rows), rng.random(n_rows) < 0.3
    frame = pd.DataFrame({"x": x, "near_x": rng.normal(x, 0.1), "z": z, "town": town})
    frame["start"], frame["end"] = start, start + pd.to_timedelta(minutes, "min")
    frame["tip"] = np.where(lacks_tip, np.nan, rng.normal(size=n_rows))
    y = 10 + x**2 + z * (town == "Oslo") + 2 * (start.day_of_week == 5) + minutes / 20 + lacks_tip
    return frame, np.asarray(y + rng.normal(0, 0.2, n_rows))


@pytest.fixture(scope="module")
def regressor():
    return TableRegressor(**QUICK).fit(*rides(700))


@pytest.fixture(scope="module")
def classifier():
    X, y = rides(500)
    return TableClassifier(**QUICK).fit(
        X, np.array(["low", "mid", "top"])[np.digitize(y, [12.5, 14.5])]
    )


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def test_curves_pairs_dates_and_gaps_are_found(regressor):
    assert rmse(regressor, *rides(500, seed=1)) < 0.27
    shapes = {shape.name: shape for shape in regressor.shapes()}
    assert {"z & town", "end - start", "tip (empty)"} <= shapes.keys()
    assert np.diff(shapes["tip (empty)"].effect[:, 0]) == pytest.approx(1, abs=0.15)
    (scale,), effect = shapes["x"]
    assert scale.shares.sum() == pytest.approx(1)
    assert np.corrcoef(scale.values**2, effect[:, 0])[0, 1] > 0.98


def test_a_straight_table_stays_straight():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    model = TableRegressor(**QUICK).fit(X, rng.normal(X @ [1, 2, 3]))
    assert model.best_params_["features"] == "straight"
    assert {"straight", "pairs"} <= set(model.cv_results_["param_features"])


def test_terms_chosen_from_noise_do_not_flatter_the_held_out_error():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.normal(size=(120, 25))).add_prefix("x"), rng.normal(size=120)
    results = TableRegressor(**QUICK).fit(X, y).cv_results_
    assert results["mean_test_error"].min() > 0.95 * y.std()


def test_gaps_are_averaged_through_a_curve(regressor):
    X, y = rides(300, seed=1)
    X, y = X.dropna(), y[X.tip.notna()]  # beside a lost x, a lacking tip tells nothing
    assert rmse(regressor, X.assign(x=np.nan), y) < 0.45
    # The mean of x squared is 4/3, where the square of the mean is 0.
    blind = regressor.predict(X.assign(x=np.nan, near_x=np.nan))
    assert np.mean(blind - y) == pytest.approx(0, abs=0.25)


def test_rare_absence_is_not_taken_for_a_sign():
    X, y = rides(400)
    X.loc[:7, "town"], y[:8] = None, y[:8] + 20
    model = TableRegressor(**QUICK).fit(X, y)
    assert np.mean(model.predict(X.assign(town=None)) - model.predict(X)) == pytest.approx(
        0, abs=0.5
    )


def test_a_gap_tells_nothing_in_a_pattern_that_training_never_had(regressor):
    X = rides(200, seed=1)[0].fillna({"tip": 0})
    for rows, effect in ((X, 1), (X.assign(near_x=np.nan), 0.3)):  # 0.3 of rows lack a tip
        change = regressor.predict(rows.assign(tip=np.nan)) - regressor.predict(rows)
        assert change.mean() == pytest.approx(effect, abs=0.15)


def test_damage_loses_all_that_comes_from_a_cell(classifier):
    X, damage = rides(40, seed=1)[0], Damage(0.4, seed=0)
    blanked = X.apply(lambda column: column.mask(damage.cells(column.name, len(X))))
    [scores] = classifier.predictor_.damaged_scores(as_table(X), [damage])
    np.testing.assert_allclose(scores, classifier.decision_function(blanked), atol=1e-9)


def test_noise_is_the_mean_loss_over_columns_that_are_lost_whole(regressor):
    block, (X, y), level = regressor.predictor_.features.blocks[0], rides(200), 0.3
    values = block.inputs.encode(as_table(X.fillna({"tip": 0}))).matrix
    with Workers(1) as workers:
        problem = TermProblem(
            block, Data.for_numbers(values, y, None), values, np.arange(200), Others(), workers
        )
        weights = problem.fit("quadratic", level, alpha=1.0).fit.weights[:, 0]
    features, members = block.dense(values), block.memberships.toarray() > 0
    features -= features.mean(axis=0)
    gram, expected = features.T @ features, np.eye(block.n_features)
    for kept in np.ndindex(*[2] * members.shape[1]):
        chance = np.where(kept, 1 - level, level).prod()
        factors = np.where(members, np.array(kept) / (1 - level), 1).prod(axis=1)
        expected += chance * gram * np.outer(factors, factors)
    expected = np.linalg.solve(expected, features.T @ y)
    np.testing.assert_allclose(features @ weights, features @ expected, atol=1e-3)


def test_a_row_scores_the_same_alone_and_after_saving(classifier, tmp_path):
    X = rides(6, seed=1)[0].assign(x=[np.nan, 1, 0, np.nan, 2, -1])
    mcflearn.save(classifier, tmp_path / "m.mcf")
    loaded = mcflearn.load(tmp_path / "m.mcf")
    alone = np.vstack([loaded.predict_proba(X[row : row + 1]) for row in range(6)])
    np.testing.assert_allclose(alone, classifier.predict_proba(X), atol=1e-9)


def test_contributions_add_up(regressor, classifier):
    X = rides(3, seed=1)[0].assign(x=[np.nan, 1.9, 0])
    for _, row in X.iterrows():
        frame = X.loc[[row.name]]
        amounts = dict(regressor.explain(frame))
        assert sum(amounts.values()) == pytest.approx(regressor.predict(frame)[0])
        assert amounts.keys() <= {*X, "(intercept)"}
        odds = [sum(size for _, size in classifier.explain(frame, c)) for c in classifier.classes_]
        chances = np.exp(odds) / np.exp(odds).sum()
        np.testing.assert_allclose(chances, classifier.predict_proba(frame)[0], atol=1e-6)


@pytest.mark.parametrize("kind", ["regressor", "classifier", "straight"])
def test_onnx_agrees_or_gives_nan(kind, request, tmp_path):
    if kind == "straight":
        model = TableRegressor(noise="gaussian", noise_level=0.1, **QUICK).fit(*rides(100))
    else:
        model = request.getfixturevalue(kind)
    X = rides(50, seed=1)[0].fillna({"tip": 0.5})
    X.loc[:3, "town"], X.loc[4, "x"], X.loc[5, "z"] = ["", "ROME", "Paris", "oslo"], np.nan, 3.0
    mcflearn.export_onnx(model, tmp_path / "m.onnx", double=True)
    days = (X[["start", "end"]] - pd.Timestamp(0)) / pd.Timedelta(days=1)
    inputs = {"X": X[["x", "near_x", "z", "tip"]], "categories": X[["town"]], "dates": days}
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    found = session.run(None, {name: part.to_numpy() for name, part in inputs.items()})[-1]
    expected = model.predict_proba(X) if kind == "classifier" else model.predict(X)[:, None]
    expected[4] = np.nan
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_parts_of_dates_agree_with_the_calendar():
    dates = pd.date_range("1950-01-01", "2060-01-01", freq="1021h")
    days = ((dates - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()[:, None]
    in_leap_year = dates.day_of_year - 1 + (~dates.is_leap_year & (dates.month > 2))
    for kind, expected in {"weekday": dates.day_of_week, "day of year": in_leap_year}.items():
        np.testing.assert_array_equal(Derived(kind, (0,)).of(days), expected)
    np.testing.assert_allclose(Derived("hour", (0,)).of(days), dates.hour, atol=1e-6)


def test_a_season_is_not_continued_as_a_trend():
    dates = pd.date_range("2020-07-01", periods=430)
    y = (
        100
        + 50 * np.cos(2 * np.pi * np.arange(430) / 365)
        + np.random.default_rng(0).normal(size=430)
    )
    model = TableRegressor(**QUICK).fit({"day": dates[:300]}, y[:300])
    assert rmse(model, {"day": dates[365:]}, y[365:]) < 2


def test_a_category_of_many_levels_goes_beside_curves(tmp_path):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(300, size=3000), rng.uniform(-2, 2, 3000)
    X, y = (
        pd.DataFrame({"shop": [f"s{k}" for k in shop], "x": x}),
        rng.normal(size=300)[shop] + x**2,
    )
    model = TableRegressor(**QUICK).fit(X[:2500], rng.normal(y[:2500], 0.2))
    mcflearn.save(model, tmp_path / "m.mcf")
    assert rmse(mcflearn.load(tmp_path / "m.mcf"), X[2500:], y[2500:]) < 0.25
    assert sum(size for _, size in model.explain(X[:1])) == pytest.approx(model.predict(X[:1])[0])


@pytest.mark.parametrize("n_rows", [300, 1000])  # in one matrix, and stacked
def test_curves_go_beside_a_text(n_rows):
    rng = np.random.default_rng(0)
    x, mood = rng.uniform(-2, 2, n_rows + 200), rng.integers(2, size=n_rows + 200)
    words = rng.integers(20, size=(len(x), 6)) + 20 * mood[:, None]
    X = pd.DataFrame({"note": [" ".join(f"w{k}" for k in row) for row in words], "x": x})
    y = x**2 + 2 * mood
    model = TableRegressor(**QUICK).fit(X[:n_rows], rng.normal(y[:n_rows], 0.2))
    assert rmse(model, X[n_rows:], y[n_rows:]) < 0.4


@pytest.mark.filterwarnings("ignore:.*far from the others")
@pytest.mark.parametrize("outliers", [0, 3])
def test_far_values_warn_and_never_reverse_a_prediction(outliers):
    rng = np.random.default_rng(0)
    x = rng.normal(50, 10, 400)
    y = rng.normal(x, 5) > 50
    x[:outliers] = 77777
    model = TableClassifier(**QUICK).fit({"x": x}, y)
    with pytest.warns(UserWarning, match="far outside the training range"):
        scores = model.decision_function({"x": [-999, 30, 70, 100, 180, 250, 999999]})
    assert (np.diff(scores) >= 0).all()
    assert scores[-1] == scores[-2]
