from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score

from mcflearn._io.files import InputError, as_table, open_source
from mcflearn.linear_model._features import FeatureMap
from mcflearn.tables._blocks.categories import CategoryBlock
from mcflearn.tables._blocks.numbers import NumberBlock
from mcflearn.tables._columns.formats import ColumnFormat
from mcflearn.tables._columns.roles import find_roles
from mcflearn.tables._columns.settling import FormatFinder
from mcflearn.tables._columns.summary import summarize
from mcflearn.tables._columns.target import read_target

NAN = np.nan


def fit_encoding(table, roles):
    return FeatureMap((NumberBlock.fit(table, roles), CategoryBlock.fit(table, roles)))


def settle_and_read(table, kind="number"):
    return FormatFinder(table, summarize(table)).settle("x", kind).read(table, "x")


def fitted(columns):
    table = as_table(columns)
    return fit_encoding(table, find_roles(table))


@pytest.mark.parametrize(
    ("cells", "values", "strays"),
    [
        (["1.234", "-1e3", " 2 ", ""], [1.234, -1000, 2, NAN], []),
        (["1,234", "2.5", "1,23,456"], [1234, 2.5, 123456], []),
        (["1.234", "2,5", "1\u00a0234,5", "1.234.567"], [1234, 2.5, 1234.5, 1234567], []),
        (["0,125", "1,250"], [0.125, 1.25], []),
        (["$5", "-$2", "($3)", "4", "€6"], [5, -2, -3, 4, NAN], [4]),
        (["12,5 %", "−5%", "n/a", "-"], [0.125, -0.05, NAN, NAN], []),
        (["500", "600", "5k", "1_0", "１２"], [500, 600, NAN, NAN, 12], [2, 3]),
        (["1", "inf", "1e999"], [1, NAN, NAN], [1, 2]),
    ],
)
def test_numbers(cells, values, strays):
    numbers = settle_and_read(as_table({"x": cells}))
    assert_allclose(numbers.values, values)
    assert numbers.strays.tolist() == strays


def test_a_doubtful_mark_is_settled_or_refused():
    commas = as_table({"x": ["5", "1,234"]})
    semicolons = replace(as_table({"x": ["5", "1.234"]}), point_is_usual=False)
    for table in (commas, semicolons):
        with pytest.raises(InputError, match=r"row 1: '1.234' .*decimal="):
            settle_and_read(table)
    assert settle_and_read(replace(commas, decimal=".")).values[1] == 1234
    assert settle_and_read(replace(semicolons, decimal=",")).values[1] == 1234
    assert ColumnFormat(decimal=",").read(commas, "x").values[1] == 1.234
    assert settle_and_read(as_table({"x": ["1.234"], "y": ["2,5"]})).values[0] == 1234


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01-31T00:00Z", "1970-02-01T01:00+01:00"],
        ["31/01/1970", "01/02/1970"],
        ["1/31/70", "2/1/70 12:00 AM"],
        ["31.01.1970", "February 1, 1970"],
    ],
)
def test_dates(cells):
    assert settle_and_read(as_table({"x": cells}), "date").values.tolist() == [30, 31]


@pytest.mark.parametrize("sparse", [False, True])
def test_a_later_batch_spelled_another_way(sparse, monkeypatch):
    if sparse:
        monkeypatch.setattr("mcflearn.tables._blocks.categories._MOST_DENSE_LEVELS", 0)
    encoding = fitted({"town": ["Oslo", "Rome"], "price": [0.5, 4.5], "paid": ["yes", "no"]})
    assert encoding.names(np.arange(4)) == ["price", "paid", "town=oslo", "town=rome"]
    batch = {
        "PAID": ["TRUE", "", "0"],
        "extra": [1, 2, 3],
        "Price ": ["6,5", "soon", ""],
        "town": [" ROME", "Bern", ""],
    }
    matrix, known, notes = encoding.encode(as_table(batch))[:3]
    expected = [[2, 1, 0, 1], [NAN, NAN, 0, 0], [NAN, -1, 0, 0]]
    assert_allclose(matrix.toarray() if sparse else matrix, expected)
    assert known.tolist() == [True, False, True]
    assert "row 1: 'soon' in column 'price'" in notes[0]
    empty = as_table(batch).take(np.zeros(3, bool))
    assert encoding.encode(empty).matrix.shape == (0, 4)


def test_an_absent_column_is_refused_unless_the_format_omits_empty_ones():
    encoding, batch = fitted({"x": [1.5, 2], "y": [1.5, 2]}), as_table({"x": [2]})
    with pytest.raises(InputError, match="no column 'y'"):
        encoding.encode(batch)
    assert_allclose(encoding.encode(replace(batch, optional_columns=True)).matrix, [[1, NAN]])


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200, 1e308])
def test_scale_does_not_matter(scale):
    columns = {"x": np.array([-1.5, 1.5]) * scale}
    assert_allclose(fitted(columns).encode(as_table(columns)).matrix, [[-1], [1]])


def test_horse_colic_is_as_good_as_one_hot_by_its_documentation(datasets):
    table = open_source(datasets.folder() / "horse-colic" / "train.csv.gz").read()
    target = read_target(table, "surgical_lesion")
    later = dict.fromkeys(["outcome", "lesion_1", "lesion_2", "lesion_3", "cp_data"], "ignored")
    roles = find_roles(table, target.name, later)
    assert roles.of("id") == ["hospital_number"]
    documented = find_roles(table, target.name, later | dict.fromkeys(roles.of("code"), "category"))

    def error(roles):
        X = np.nan_to_num(fit_encoding(table, roles).encode(table).matrix)
        search = GridSearchCV(LogisticRegression(), {"C": [0.01, 0.03, 0.1, 0.3, 1]}, cv=3)
        return 1 - cross_val_score(search, X, target.values, cv=10).mean()

    assert error(roles) < error(documented) + 0.01


def test_serial_dates_full_stops_and_unseen_categories():
    train = as_table({"day": ["2024-01-31", "2024-03-01", "2024-05-05"], "town": list("aab")})
    encoding = fit_encoding(train, find_roles(train))
    clean = encoding.encode(as_table({"day": ["2024-01-31 12:00", ""], "town": ["b", ""]}))
    typed = encoding.encode(as_table({"day": ["45322.5", ""], "town": ["B.", "c"]}))
    np.testing.assert_array_equal(typed.matrix, clean.matrix)
    assert clean.notes == ()
    assert len(typed.notes) == 1
    assert "row 1: 'c' is not a category that 'town' had" in typed.notes[0]
