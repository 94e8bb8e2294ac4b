import json

import numpy as np
import pytest
from matplotlib import pyplot

import mcflearn
from mcflearn import ShapeDisplay, TableRegressor
from mcflearn.cli import main
from mcflearn.inspection import _shape_views as views
from mcflearn.linear_model._shapes import Scale, Shape


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    x, z = rng.uniform(0, 10, (2, 400))
    town = rng.choice(["$a_$", "rome"], 400)
    y = 10 * np.abs(x - 5) + (x - 5) * (z - 5) + 8 * (town == "rome") + rng.normal(0, 0.3, 400)
    return TableRegressor(estimate_error=False, n_jobs=1).fit({"x": x, "z": z, "town": town}, y)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_the_display_draws_the_model_s_effects(model):
    display = ShapeDisplay.from_estimator(model, ["x", "town", "x & z"])
    display.figure_.canvas.draw()  # "$a_$" is no valid formula
    curve, bars, pair = display.axes_
    x, effect = curve.lines[0].get_data()
    np.testing.assert_allclose(effect, 10 * np.abs(x - 5) - 25, atol=4)
    assert np.ptp([bar.get_width() for bar in bars.patches]) == pytest.approx(8, abs=0.5)
    corners = pair.images[0].get_array()[[0, 0, -1, -1], [0, -1, 0, -1]]
    assert np.sign(corners).tolist() == [1, -1, -1, 1]


def test_the_display_names_what_is_wrong(model):
    with pytest.raises(ValueError, match=r"no effect named 'towns'\. It has 'town'"):
        ShapeDisplay.from_estimator(model, "towns")
    with pytest.raises(ValueError, match="must be a fitted Table"):
        ShapeDisplay.from_estimator(TableRegressor())
    with pytest.raises(ValueError, match="ax must hold 2 axes"):
        ShapeDisplay.from_estimator(model, 2, ax=pyplot.gca())


def test_explain_gives_effects_that_add_up_to_a_change_in_the_prediction(model, tmp_path, capsys):
    mcflearn.save(model, path := str(tmp_path / "m"))
    assert main(["explain", path, "--columns", "--json"]) == 0
    found = {each["name"]: each for each in json.loads(capsys.readouterr().out)["columns"]}
    x, z = (scale["values"] for scale in found["x & z"]["scales"])
    own = np.interp(x, found["x"]["scales"][0]["values"], np.ravel(found["x"]["effect"]))
    total = own + np.array(found["x & z"]["effect"])[:, 3, 0]
    rows = {"x": x, "z": [z[3]] * len(x), "town": ["rome"] * len(x)}
    np.testing.assert_allclose(np.diff(total), np.diff(model.predict(rows)), atol=0.05)
    assert main(["explain", path]) == 0
    assert "x & z: typically ±" in capsys.readouterr().out


def scale(kind, values, shares=None):
    shares = np.full(len(values), 1 / len(values)) if shares is None else np.array(shares)
    return Scale("c", kind, np.array(values, float), shares)


@pytest.mark.parametrize(
    ("kind", "values", "labels"),
    [
        ("number", [1000.1, 1000.2], ["1000.1", "1000.2"]),
        ("date", [0, 365], ["1970-01-01", "1971-01-01"]),
        ("date", [0, 1.5], ["01 Jan 00:00", "02 Jan 12:00"]),
        ("day of year", [59, 365], ["29 Feb", "31 Dec"]),
        ("time", [0.25, 0.51], ["6:00", "12:14"]),
        ("hour", [0, 23.5], ["0:00", "23:30"]),
        ("difference", [0, 1 / 24], ["0 min", "60 min"]),
        ("duration", [1, 14], ["1 d", "14 d"]),
        ("yes/no", [0, 1], ["no", "yes"]),
    ],
)
def test_values_are_given_in_their_own_units(kind, values, labels):
    assert views.point_labels(scale(kind, values)) == labels
    ticks = views.ticks(scale(kind, values))
    assert values[0] <= ticks[0] < ticks[-1] <= values[-1]


def test_the_spread_keeps_a_repeated_value_in_its_own_bin():
    edges, shares = views.spread(scale("number", [0, 30, 45, 60], [0.94, 0.02, 0.02, 0.02]))
    assert (edges[1], shares.sum()) == (2, pytest.approx(1))
    assert shares[0] > 0.9


def test_only_a_crowded_axis_is_logarithmic():
    assert views.is_logarithmic(scale("number", np.geomspace(1, 1e9, 40)))
    assert not views.is_logarithmic(scale("number", np.linspace(1, 1e9, 40)))


def test_thinning_keeps_the_commonest_levels_and_both_ends():
    levels = Scale("c", "category", np.arange(3), np.array([0.1, 0.3, 0.6]), ("a", "b", "c"))
    whole = Shape((levels, scale("number", range(5))), np.arange(15.0).reshape(3, 5, 1))
    (kept, ends), effect = views.thinned(whole, 2)
    assert (kept.levels, ends.values.tolist()) == (("c", "b"), [0, 4])
    assert effect[..., 0].tolist() == [[10, 14], [5, 9]]
