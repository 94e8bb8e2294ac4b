import numpy as np
import pytest

from mcflearn._io.files import InputError, as_table
from mcflearn.tables._columns.leaks import find_leaks
from mcflearn.tables._columns.roles import find_roles
from mcflearn.tables._columns.target import read_target

N = range(60)


@pytest.mark.parametrize(
    ("name", "cells", "role"),
    [
        ("x", [f"{i / 7}" for i in N], "number"),
        ("x", [f"{i * i} kg" for i in N], "number"),
        ("x", ["oops", *(str(i * i) for i in N)], "number"),
        ("x", [str(i * i) if i % 2 else "pending" for i in N], "number"),
        ("number of rooms", [i * i for i in N], "number"),
        ("x", [i % 4 for i in N], "code"),
        ("x", ["Yes", "no ", "", "Y"], "yes/no"),
        ("x", [True, False], "yes/no"),
        ("x", ["2024-01-31", "1 Feb 2024", ""], "date"),
        ("x", ["01/02/2024", "03/04/2024"], "date"),
        ("x", ["02134", "10001"] * 9, "category"),
        ("x", ["3.9.26", "3.10.12"] * 9, "category"),
        ("x", ["26D", "12H", "3S", "4M"] * 9, "category"),
        ("x", ["14:35", "2:10 PM"], "time"),
        ("x", ["36:10", "2:10"], "duration"),
        ("x", ["1st", "2nd", "3rd"] * 9, "category"),
        ("x", ["x", "", ""], "category"),
        ("x", ["Some college, no degree", "High school or less"] * 9, "category"),
        ("storeId", [i % 30 for i in N], "category"),
        ("x", [f"this is note {i}" for i in N], "text"),
        ("x", [f"这部电影非常好看{i}" for i in N], "text"),
        ("x", [f"{i:06}" for i in N], "id"),
        ("x", [f"AB-{i}" for i in N], "id"),
        ("x", list(N), "id"),
        ("x", [i + 1 for i in N if i != 3], "id"),
        ("", np.random.default_rng(0).permutation(1000)[:250], "id"),
        ("year", [1950 + i for i in N], "number"),
        ("dose", [2 * i for i in N], "number"),
        ("hour", [f"{i % 24:02}" for i in N], "number"),
        ("Order No.", [i * i for i in N], "id"),
        ("x", ["a", "A "], "constant"),
        ("x", ["", "n/a"], "empty"),
        ("x", ["1.5", *[""] * 50_000, "2.5"], "number"),
    ],
)
def test_roles(name, cells, role):
    table = as_table({name: cells, "other": np.arange(len(cells)) / 3})
    assert find_roles(table).columns[name or "column1"] == role


def test_a_lone_column_of_addresses_is_text():
    assert find_roles(as_table({"url": [f"site{i}.example" for i in N]})).of("text") == ["url"]


def test_overrides():
    table = as_table({"Zip": [1, 5], "y": [1, 2]})
    assert find_roles(table, "Y", {" zip": "category"}).columns == {"Zip": "category"}
    with pytest.raises(InputError, match="no column 'zap'; it has 'Zip', 'y'"):
        find_roles(table, "y", {"zap": "id"})
    with pytest.raises(InputError, match="is the target"):
        find_roles(table, "y", {"y": "id"})


@pytest.mark.parametrize(
    ("name", "cells", "task"),
    [
        ("y", ["a", "b"], "class"),
        ("y", [1, 2, 3] * 4, "class"),
        ("y", ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"] * 4, "class"),
        ("label", list(range(65)) * 3, "class"),
        ("department", [f"{i:02}" for i in range(25)] * 3, "class"),
        ("age", list(range(18, 83)) * 3, "number"),
        ("label", [i * i for i in N], "number"),
        ("y", ["1,5", "2,25", "$3"], "number"),
    ],
)
def test_task(name, cells, task):
    assert read_target(as_table({name: cells}), name).task == task


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["007", " 07", "none", "n/a", ""], ["007", "07", "none"]),
        (["01", "1", "02"], ["01", "1", "02"]),
        (["EU", "NA", "AS"], ["EU", "NA", "AS"]),
        (["yes", "NA", "no"], ["yes", "no"]),
        (["+1", "+1", "1.0", "-1"], ["+1", "+1", "+1", "-1"]),
        (["pos", "pos", "Pos", "neg"], ["pos", "pos", "pos", "neg"]),
        (["a", "a", "A"], ["a", "a", "A"]),
    ],
)
def test_classes(cells, labels):
    target = read_target(as_table({"label": cells}), task="class")
    assert target.values.tolist() == labels
    assert target.unlabelled == len(cells) - len(labels)


def test_labels_take_a_models_spelling():
    table = as_table({"label": ["1.0", "POS", "7", "new"]})
    target = read_target(table, None, "class", ["1", "pos", "007"])
    assert target.values.tolist() == ["1", "pos", "007", "new"]


def test_a_row_of_totals_is_left_out():
    target = read_target(as_table({"item": ["a", "b", "c", "Total"], "y": [1.5, 2, 3, 6.5]}), "y")
    assert target.values.tolist() == [1.5, 2, 3]
    assert "row 3: a row of totals" in target.notes[0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"y": [1]}, "predict with y"),
        ({**{f"x{i}": [1] for i in N}, "Lable": [1]}, "Did you mean 'Lable'"),
        ({"label": [f"{i:06}" for i in N]}, "like an id"),
        ({"label": ["", ""]}, "is empty"),
        ({"label": [*(i / 3 for i in N), "soon"]}, "row 60: 'soon' .*--task class"),
        ({"label": [f"c{i}" for i in range(10_001)] * 2}, "limit"),
    ],
)
def test_bad_targets(columns, message):
    with pytest.raises(InputError, match=message):
        read_target(as_table(columns))


@pytest.mark.parametrize("task", ["class", "number"])
def test_leaks_in_a_table_sorted_by_target(task):
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(0, 3 if task == "class" else 30, 300))
    columns = {
        "renamed": [f"v{value}" for value in y],
        "scaled": 2.5 * y + rng.random(300),
        "useful": y + rng.normal(0, y.std() / 2, 300),
        "noise": rng.choice(["a", "b"], 300),
        "rare": [1.5] * 299 + [2.5],
    }
    table = as_table(columns)
    assert list(find_leaks(table, find_roles(table), y, task)) == ["renamed", "scaled"]
