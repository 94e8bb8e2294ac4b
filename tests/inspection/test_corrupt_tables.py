import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from sklearn.datasets import load_digits

import mcflearn
from mcflearn import corrupt, robustness_curve
from mcflearn._io.files import as_table
from mcflearn.noise._damage import Damage
from tests.io.models.kinds import FIXTURES, MOODS, TEXTS

N = 400
COLUMNS = {
    "review": [f"word{row} one two three four five six seven" for row in range(N)],
    "town": ["New York", "San Diego"] * (N // 2),
    "price": [f"${row}.50" for row in range(N)],
    "size": [1.5 + row for row in range(N)],
    "day": [datetime.datetime(2020, 1, 1 + row % 28) for row in range(N)],
}
FORMS = [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda c: pd.DataFrame(c).to_dict("records")]


def fixture_model(kind):
    return mcflearn.load(FIXTURES / "format1" / f"{kind}.mcf")


def empty(X, name):
    return np.array([not cell for cell in as_table(X).strings(name)])


@pytest.mark.parametrize("form", FORMS)
def test_a_table_loses_words_and_whole_cells_in_its_own_form(form):
    X = form(COLUMNS)
    result = corrupt(X, "missing", 0.5, random_state=0)
    assert type(result) is type(X)
    table, reference = as_table(result), as_table(corrupt(COLUMNS, "missing", 0.5, 0))
    assert np.mean([len(t.split()) for t in table.strings("review")]) == pytest.approx(4, abs=0.3)
    assert empty(result, "review").mean() < 0.02
    assert set(table.strings("town")) == {"New York", "San Diego", ""}
    for name in ("town", "price", "size", "day"):
        assert 0.4 < empty(result, name).mean() < 0.6
        assert_array_equal(empty(result, name), empty(reference, name))
        assert not empty(X, name).any()


def test_a_deleted_amount_reads_zero_however_it_is_written():
    result = corrupt(COLUMNS, "deletion", 0.5, random_state=0)
    assert 150 < result["price"].count("0") < 250
    assert 150 < (result["size"] == 0).sum() < 250


def test_other_noises_change_a_table_s_numbers():
    result = corrupt(pd.DataFrame(COLUMNS, index=[7] * N), random_state=0)
    assert set(result["size"] / COLUMNS["size"]) == {0, 2}
    result = corrupt(COLUMNS, [("gaussian", 2, ["size"])], random_state=0)
    assert np.std(result["size"] - COLUMNS["size"]) == pytest.approx(2, abs=0.2)
    assert result["town"] == COLUMNS["town"]


def test_a_group_of_any_kinds_of_column_goes_together():
    result = corrupt(COLUMNS, "missing", 0.5, 0, groups={"sale": ["review", "town", "size"]})
    lost = empty(result, "town")
    assert 0.4 < lost.mean() < 0.6
    assert_array_equal(empty(result, "size"), lost)
    assert_array_equal(empty(result, "review"), lost)
    assert 0.4 < (empty(result, "price") == lost).mean() < 0.6


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize("noise", ["missing", "deletion"])
def test_groups_of_a_matrix_go_together_and_masks_are_nested(store, noise):
    def lost(share):
        X = corrupt(store(np.ones((2000, 6))), noise, share, 0, groups=[[0, 2], slice(3, 5)])
        return np.asarray(X.toarray() if sparse.issparse(X) else X) != 1

    low = lost(0.3)
    assert_allclose(low.mean(axis=0), 0.3, atol=0.04)
    together = np.eye(6)
    together[[0, 2, 3, 4], [2, 0, 4, 3]] = 1
    assert_allclose(np.corrcoef(low.T), together, atol=0.08)
    assert lost(0.6)[low].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [["size", "weight"]]}, "'weight', which X does not have"),
        ({"groups": [["size"], [3]]}, "in more than one group"),
        ({"groups": ["size", "day"]}, "must be a list of columns"),
        ({"groups": [["size"]], "noise": "gaussian"}, "With groups, noise must be"),
        ({"noise": "gaussian"}, "when X has columns that are not numbers"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        corrupt(COLUMNS, **{"noise": "missing"} | options)


def test_texts_without_spaces_lose_characters():
    [left] = corrupt(["这家店的菜很好吃" * 50], "deletion", 0.5, random_state=0)
    assert 160 < len(left.replace(" ", "")) < 240
    with pytest.raises(ValueError, match="single str"):
        corrupt("one text")


def test_the_automatic_noise_is_that_of_a_fit():
    assert set(corrupt(np.eye(20), "auto", 0.5, random_state=0).flat) == {0, 2}


@pytest.mark.parametrize("noise", ["missing", "deletion"])
def test_the_report_and_corrupt_do_the_same_damage(noise):
    model = fixture_model("table_regressor")
    X = {name: COLUMNS[name][:20] for name in ("price", "day")}
    X |= {"review": TEXTS * 2, "town": ["Oslo", "Rome"] * 10}
    seed = int(np.random.default_rng(0).integers(2**63))
    [scores] = model.predictor_.damaged_scores(
        as_table(X), [Damage(0.5, seed, noise == "deletion")]
    )
    damaged = corrupt(X, noise, 0.5, np.random.default_rng(0), roles=model.roles_)
    assert_allclose(model.predict(damaged), scores[:, 0], rtol=1e-6)
    assert not np.allclose(model.predict(X), scores[:, 0], rtol=0.01)


@pytest.mark.parametrize(
    "form", [tuple, iter, pd.Series, pl.Series, np.array, lambda t: pd.DataFrame({"x": t})]
)
def test_a_curve_takes_texts_in_every_form(form):
    curve = robustness_curve(
        fixture_model("text_classifier"),
        form([*TEXTS, None] * 9),
        [*MOODS, "bad"] * 9,
        levels=[0, 0.9],
    )
    assert curve.mean[0] < 0.1
    assert curve.mean[1] > 0.25


@pytest.mark.filterwarnings("ignore:.*gives the target away")
def test_a_curve_takes_a_target_s_name_and_groups():
    x = np.random.default_rng(0).normal(size=300)
    frame = {"a": x, "b": x + 0.01 * x[::-1], "y": (x > 0).astype(int)}
    model = mcflearn.TableClassifier(estimate_error=False, n_jobs=1).fit(frame, "y")
    apart, together = (
        robustness_curve(model, frame, "y", "missing", [0.5], groups=groups).mean[0]
        for groups in (None, {"sensor": ["a", "b"]})
    )
    assert_allclose([apart, together], [0.125, 0.25], atol=0.04)


def test_a_curve_takes_images_as_arrays_or_files(tmp_path):
    digits = load_digits(n_class=3)
    model, y = fixture_model("image_pipeline"), digits.target[:30]
    images = digits.images[:30].astype(np.uint8)
    paths = [str(tmp_path / f"{row}.png") for row in range(30)]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    unequal = [np.kron(images[0], np.ones((2, 2))), *images[1:]]
    curves = [
        robustness_curve(model, X, y, levels=[0, 0.8], n_repeats=1).mean
        for X in (images, paths, unequal)
    ]
    assert_array_equal(curves[0], curves[1])
    assert all(clean < damaged for clean, damaged in curves)


def test_numbers_with_nulls_are_numbers():
    columns = {"a": pd.array([2, None] * 20, "Int64"), "b": pd.array([True, None] * 20, "boolean")}
    result = corrupt(pd.DataFrame(columns | {"c": None}), "blankout", 0.5, random_state=0)
    assert [set(result[name][::2]) for name in "ab"] == [{0, 4}, {0, 2}]
    assert result[1::2].isna().all(axis=None)


@pytest.mark.parametrize("cells", [["1,234", "5"], ["1,5", "1.234,25"]])
def test_a_decimal_mark_need_not_be_settled(cells):
    assert set(corrupt({"x": cells * 20}, "missing", 0.5, random_state=0)["x"]) == {*cells, None}
