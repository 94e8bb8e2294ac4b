"""Reading options and labels, through the estimators."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mcflearn
from mcflearn import TableClassifier, TableRegressor

QUICK = {"estimate_error": False, "noise_level": 0}


def test_the_format_is_saved_with_the_model(tmp_path):
    amounts = np.linspace(500, 9000, 40).round(2)
    cells = [f"{amount:_.2f}".replace(".", ",").replace("_", ".") for amount in amounts]
    mcflearn.save(TableRegressor(**QUICK).fit({"price": cells}, amounts), tmp_path / "m.mcf")
    model = mcflearn.load(tmp_path / "m.mcf")
    assert_allclose(model.predict({"price": ["2.500", 2500.125]}), 2500, atol=25)
    assert_allclose(model.set_params(decimal=".").predict({"price": "2,500"}), 2500, atol=25)


def test_options_are_named_as_parameters():
    rows, y = {"x": ["1,250", "3,500", "2,750"], "z": [0.5, 1, 4]}, [1.0, 3.0, 2.0]
    with pytest.raises(ValueError, match=r"'\d,\d+'.*decimal=','"):
        TableRegressor(**QUICK).fit(rows, y)
    with pytest.raises(ValueError, match=r"^date_order must be dmy or mdy"):
        TableRegressor(date_order="ymd").fit(rows, y)
    model = TableRegressor(decimal=",", **QUICK).fit(rows, y)
    with pytest.raises(ValueError, match=r"no column 'z'.*absent_as_empty=True"):
        model.predict({"x": [2]})
    expected = model.predict({"x": [2], "z": [None]})
    assert model.set_params(absent_as_empty=True).predict({"x": [2]}) == expected


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize(
    "labels",
    [[3.5, 4.0], [9, 10], [False, True], ["07", "7.5"], pd.to_datetime(["2023", "2024"])],
    ids=str,
)
def test_labels_come_back_in_their_own_type(labels, named, tmp_path):
    frame = pd.DataFrame({"x": [0.5, 1.5, 2.5, 7.5, 8.5, 9.5], "y": np.repeat(labels, 3)})
    model = TableClassifier(**QUICK).fit(*((frame, "y") if named else (frame[["x"]], frame.y)))
    mcflearn.save(model, tmp_path / "m.mcf")
    predicted = mcflearn.load(tmp_path / "m.mcf").predict({"x": [0.5, 9.5]})
    assert list(predicted) == list(labels)
    assert model.score(frame, frame.y) == 1
    assert pd.Series(predicted).dtype.kind == frame.y.dtype.kind


def test_labels_that_are_dates():
    days = [date(2023, 1, 1), date(2024, 1, 1)]
    model = TableClassifier(**QUICK).fit({"x": [0.5, 9.5] * 3, "label": days * 3})
    assert model.classes_.tolist() == days


def test_nearly_distinct_labels_are_refused():
    names = [f"c{i}" for i in range(490)] + ["c0"] * 10
    with pytest.raises(ValueError, match=r"490 different labels in 500 rows.*use a regressor"):
        TableClassifier().fit({"x": np.arange(500) / 3}, names)
