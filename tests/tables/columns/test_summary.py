"""Roles and formats are judged by whole columns, however the rows arrive."""

from functools import reduce

import numpy as np
import pytest

from mcflearn._io.files import InputError, as_table
from mcflearn.tables._columns.levels import UNSEEN, count_levels, find_levels
from mcflearn.tables._columns.roles import find_roles
from mcflearn.tables._columns.summary import Summary, summarize
from mcflearn.tables._columns.target import read_target


def test_batches_and_a_sample_give_the_roles_of_the_whole():
    rng, n = np.random.default_rng(0), 30_000
    table = as_table(
        {
            "store_id": [f"S{i}" for i in rng.integers(0, 3000, n)],
            "customer_id": rng.integers(0, 15_000, n),
            "id": [str(i // 10) for i in range(n)],
            "order_id": [f"A{i}" for i in range(n)],
            "row": rng.permutation(n),
            "day": np.arange(n),
            "price": [*["1.250", "3.500"] * (n // 2 - 1), "7,5", "2"],
            "due": [*["01/02/2023", "03/04/2023"] * (n // 2 - 1), "01/25/2023", ""],
            "rare": [*[""] * (n - 1), "x"],
        }
    )
    whole = find_roles(table)
    assert whole.of("category") == ["store_id", "customer_id", "id", "rare"]
    assert whole.of("id") == ["order_id", "row"]
    assert (whole.formats["price"].decimal, whole.formats["due"].date_order) == (",", "month first")
    batches = [summarize(table.take(rows)) for rows in np.array_split(np.arange(n), 4)]
    sample = table.take(np.arange(50))
    assert find_roles(sample, summary=reduce(Summary.merge, batches)) == whole


@pytest.mark.parametrize("values", [["F", "N"], ["T", "Y"], ["Y", "N", "T"], ["AA", "Aa", "aa"]])
def test_values_that_look_alike_stay_apart(values):
    cells = values * 10
    assert find_roles(as_table({"x": cells})).columns == {"x": "category"}
    places = {level: place for place, level in enumerate(count_levels(cells))}
    assert find_levels(values, places).tolist() == list(range(len(values)))


def test_a_code_may_come_with_its_thousands_grouped():
    assert find_levels(["1,000", "1 000", "2,000"], {"1000": 0}).tolist() == [0, 0, UNSEEN]


def test_a_rare_spelling_and_a_country_code():
    assert count_levels(["UK"] * 9 + ["uk", "NA", ""]) == {"uk": 10}
    assert count_levels(["UK", "NA", "n/a"]) == {"uk": 1, "NA": 1}


def test_a_wide_table_of_counts_has_no_codes_but_a_questionnaire_has():
    rng = np.random.default_rng(0)
    genes = {f"g{i}": rng.poisson(0.5, 200) for i in range(40)}
    roles = find_roles(as_table(genes | {"weight": rng.random(200)}))
    assert roles.counts == tuple(genes)
    assert not roles.of("code")
    roles = find_roles(as_table({f"q{i}": rng.integers(0, 5, 200) for i in range(40)}))
    assert (len(roles.of("code")), roles.counts) == (40, ())


@pytest.mark.parametrize("task", [None, "class"])
def test_nearly_distinct_labels_are_refused_and_many_real_classes_are_not(task):
    names = [f"c{i}" for i in range(9000)]
    with pytest.raises(InputError, match="4,979 different labels in 5,000 rows"):
        read_target(as_table({"label": names[:4979] + names[:21]}), task=task)
    assert len(read_target(as_table({"label": names * 5}), task=task).rows) == 45_000
