import io
import json

import numpy as np
import pandas as pd
import pytest

from mcflearn import TableClassifier, TableRegressor
from mcflearn.cli import main
from mcflearn.tables import read_table
from tests.io.models.kinds import QUICK

pytestmark = pytest.mark.filterwarnings("ignore:.*alone gives the target away")


def visits():
    """Each patient's outcome is a coin toss, which only remembering the patient predicts."""
    rng = np.random.default_rng(0)
    patient = np.arange(100).repeat(10)
    frame = pd.DataFrame({"patient": [f"P{k}" for k in patient], "dose": rng.normal(size=1000)})
    return frame.assign(label=rng.choice(["ill", "well"], 100)[patient])


def spread_out(n_rows, seed=0):
    """The noise grows with the target."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.uniform(1, 10, n_rows), "kind": rng.choice(["a", "b"], n_rows)})
    return X, rng.normal(10 * X.x + 10 * (X.kind == "a"), X.x / 2)


@pytest.fixture(scope="module")
def regressor():
    return TableRegressor(**QUICK).fit(*spread_out(1000))


def test_a_column_of_people_gets_its_own_estimate():
    with pytest.warns(UserWarning, match="Rows with a new 'patient'.*groups='patient'"):
        held_out = TableClassifier(n_jobs=1).fit(visits()).held_out_
    assert held_out.error < 0.05
    assert held_out.unseen_groups.column == "patient"
    assert held_out.unseen_groups.error > 0.35


def test_groups_are_held_out_whole():
    frame = visits()
    by_name = TableClassifier(n_jobs=1).fit(frame, groups="patient")
    assert by_name.predictor_.features.columns == ("dose",)
    frame.loc[len(frame)] = ["P0", 0.0, None]
    with pytest.warns(UserWarning, match="no label"):
        by_value = TableClassifier(n_jobs=1).fit(frame, groups=frame.patient)
    for model in (by_name, by_value):
        assert model.held_out_.error > 0.35
        assert model.held_out_.unseen_groups is None


def test_rows_in_date_order_are_judged_on_later_ones():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1000)})
    frame["label"] = rng.normal(size=1000).cumsum()
    with pytest.warns(UserWarning, match="Rows with a later 'day'"):
        held_out = TableRegressor(n_jobs=1).fit(frame).held_out_
    assert held_out.later_rows.error > 2 * held_out.error
    timed = TableRegressor(n_jobs=1).fit(frame, time="day").held_out_
    assert timed.error > 2 * held_out.error
    assert (timed.rows, timed.later_rows) == (500, None)


def test_times_given_as_text_are_ordered_as_dates():
    X, y = spread_out(60)
    days = [*pd.date_range("2020-01-20", periods=60).strftime("%d/%m/%Y")]
    days[0] = None
    model = TableClassifier(keep_out_of_fold=True, **QUICK).fit(X, y > 60, time=days)
    held_out = np.isfinite(model.out_of_fold_.label_probabilities)
    assert np.flatnonzero(held_out).tolist() == list(range(30, 60))


@pytest.mark.filterwarnings("ignore:.*no label")
def test_rows_of_a_file_keep_their_places_when_one_has_no_label(tmp_path):
    X, y = spread_out(60)
    X["label"] = np.where(y > 60, "high", "low")
    X.loc[5, "label"] = ""
    X.to_csv(path := tmp_path / "rows.csv", index=False)
    model = TableClassifier(keep_out_of_fold=True, **QUICK)
    model.fit(read_table(path), sample_weight=1.0 * (np.arange(60) != 20))
    assert np.flatnonzero(np.isnan(model.out_of_fold_.label_probabilities)).tolist() == [5, 20]


def test_weights_count_in_the_fit_and_in_the_error():
    rng = np.random.default_rng(0)
    x, weight = rng.uniform(-1, 1, 1000), np.tile([1000, 0], 500)
    frame = pd.DataFrame({"x": x, "w": weight, "label": rng.normal(np.where(weight, x, -x), 0.1)})
    model = TableRegressor(n_jobs=1).fit(frame, sample_weight="w")
    assert model.predict({"x": [0.9]}) == pytest.approx([0.9], abs=0.05)
    assert model.held_out_.error == pytest.approx(0.1, rel=0.1)
    assert model.held_out_.baseline == pytest.approx(frame.label[weight > 0].std(), rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": "x"}, "'-1' in column 'x' is not a weight"),
        ({"time": "label"}, "cannot also give"),
        ({"groups": "nobody"}, "no column 'nobody'"),
        ({"groups": [1, 2]}, "groups has 2 entries"),
        ({"groups": [1] * 6}, "At least two groups"),
        ({"time": "town"}, "must hold dates or numbers"),
    ],
)
def test_mistakes_are_named(options, message):
    frame = {"x": [-1, 2, 3, 4, 5, 7], "town": list("ababab"), "label": [1.5, 2, 3, 4, 5, 6]}
    with pytest.raises(ValueError, match=message):
        TableRegressor(**QUICK).fit(frame, **options)


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_small_and_large_predictions_alike(regressor, coverage):
    X, y = spread_out(4000, seed=1)
    low, high = regressor.predict_interval(X, coverage).T
    inside = (low <= y) & (y <= high)
    for part in (X.x < 5, X.x >= 5):
        assert inside[part].mean() == pytest.approx(coverage, abs=0.05)


@pytest.mark.parametrize("column", ["x", "kind"])
def test_intervals_widen_for_gaps(regressor, column):
    X, y = spread_out(1000, seed=1)
    low, high = regressor.predict_interval(X.assign(**{column: None})).T
    assert ((low <= y) & (y <= high)).mean() > 0.85
    assert (high - low).mean() > 1.5 * np.diff(regressor.predict_interval(X)).mean()
    with pytest.raises(ValueError, match="coverage must be between"):
        regressor.predict_interval(X, 90)


def test_predictions_keep_to_the_targets_bounds():
    x = np.linspace(0, 10, 30)
    stars = TableRegressor(**QUICK).fit({"x": x}, np.round(1 + 0.4 * x))
    assert stars.predict({"x": [-9, 19]}).tolist() == [1, 5]
    assert stars.predict_interval({"x": [10]})[0, 1] == 5
    assert sum(size for _, size in stars.explain({"x": 19})) == pytest.approx(5)
    assert TableRegressor(**QUICK).fit({"x": x}, x).predict({"x": [-5]}) == 0
    assert TableRegressor(**QUICK).fit({"x": x}, x - 1).predict({"x": [-5]}) < -5


def test_the_commands(tmp_path, capfd):
    X, y = spread_out(1000)
    data, model = str(tmp_path / "rows.csv"), str(tmp_path / "m.mcf")
    X.assign(shop=np.arange(1000) % 50, w=2, turn=range(1000), label=y).to_csv(data, index=False)
    options = ["--group", "shop", "--weight", "w", "--jobs", "1", "--json", "-q"]
    assert main(["train", data, "-o", model, *options]) == 0
    roles = json.loads(capfd.readouterr().out)["roles"]
    assert (roles["shop"], roles["w"]) == ("id", "ignored")
    assert main(["predict", model, data, "--interval", "0.9", "--explain", "1", "-q"]) == 0
    out = pd.read_csv(io.StringIO(capfd.readouterr().out))
    assert ((out.lower <= y) & (y <= out.upper)).mean() == pytest.approx(0.9, abs=0.03)
    assert out.reason_1.mode()[0] == "x"
    total = out.contribution_1 + out.other_contributions + out.intercept
    np.testing.assert_allclose(total, out.prediction)
