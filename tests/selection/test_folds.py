import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from mcflearn._core.fitting.data import Data
from mcflearn._dask.data import load_rows
from mcflearn._selection.copies import find_copies
from mcflearn._selection.folds import make_folds
from mcflearn._utils.hashing import hash_rows


def rng():
    return np.random.default_rng(0)


def copied_rows(n_distinct=60, times=3):
    """Rows in a random order, their labels, and which distinct row each one is."""
    origin = rng().permutation(np.arange(n_distinct).repeat(times))
    X = rng().normal(size=(n_distinct, 4))
    X[::7, 1], X[::3, 2] = np.nan, 0
    return X[origin], origin % 3, origin


def labelled(X, y, weight=None):
    return Data.for_classes(X, y, weight, None)


def on_dask(X, y):
    return load_rows(da.from_array(X, (50, -1), asarray=False), y, None, True, None, 2)


def test_equal_rows_have_equal_hashes_in_any_storage():
    X = np.array([[1, 0, 2], [2, 0, 1], [1, -0.0, 2], [np.nan, 0, 2], [-np.nan, 0, 2], [0, 0, 0]])
    hashes = hash_rows(X)
    assert [hashes.tolist().index(h) for h in hashes] == [0, 1, 0, 3, 3, 5]
    for stored in (sparse.csr_matrix(X), X.astype(np.float32), np.asfortranarray(X)):
        assert_array_equal(hash_rows(stored), hashes)


@pytest.mark.parametrize("store", [np.array, sparse.csr_matrix])
def test_copies_share_a_stratified_fold_in_memory_and_on_dask(store):
    X, y, origin = copied_rows()
    splits = make_folds(labelled(store(X), y), rng())
    assert sorted(np.concatenate([split.test for split in splits])) == list(range(180))
    for split, other in zip(splits, make_folds(on_dask(store(X), y), rng()), strict=True):
        assert not np.isin(origin[split.test], origin[split.train]).any()
        assert np.bincount(y[split.test]).tolist() == [12, 12, 12]
        assert_array_equal(split.test, other.test)


def test_copies_share_a_fold_among_more_rows_than_can_be_listed(monkeypatch):
    monkeypatch.setattr("mcflearn._selection.folds.MAX_LISTED_ROWS", 100)
    monkeypatch.setattr("mcflearn._dask.data.HELD_OUT_ROWS", (20, 20))
    X, y, origin = copied_rows(200)
    for split in make_folds(on_dask(X, y), rng()):
        assert 0 < len(split.test) <= 20
        assert not np.isin(origin[split.test], origin[split.trains_on(np.arange(600))]).any()


def test_rows_that_repeat_by_chance_are_not_copies():
    """Holding out a whole category would make its column look useless."""
    category = rng().integers(100, size=600)
    assert find_copies(labelled(np.eye(100)[category], category % 2)) is None
    ratings = rng().integers(1, 6, size=(600, 4))
    assert find_copies(labelled(ratings, category % 2)) is None


@pytest.mark.parametrize(("n_distinct", "times"), [(2, 10), (9, 2), (30, 50)])
def test_a_few_distinct_rows_are_dealt_out_singly(n_distinct, times):
    X, y, _ = copied_rows(n_distinct, times)
    splits = make_folds(labelled(X, y), rng())
    assert len(splits) == 5
    assert all(set(y[split.train]) == set(y) for split in splits)


def test_groups_and_copies_both_stay_together_and_rows_without_weight_are_nowhere():
    X, y, origin = copied_rows(200, 1)
    X[100:110], origin[100:110] = X[:10], origin[:10]
    groups, weight = np.array([f"g{i // 5}" for i in range(200)]), np.arange(200) % 9 != 8
    for split in make_folds(labelled(X, y, weight), rng(), groups=groups):
        assert not np.isin(groups[split.test], groups[split.train]).any()
        assert not np.isin(origin[split.test], origin[split.train]).any()
        assert sorted([*split.train, *split.test]) == np.flatnonzero(weight).tolist()


@pytest.mark.parametrize("unit", [float, "datetime64[D]"])
def test_time_gives_forward_folds_with_the_latest_first(unit):
    X, y, _ = copied_rows(200, 1)
    time = rng().permutation(np.arange(200) // 4).astype(unit)
    splits = make_folds(labelled(X, y), rng(), time=time)
    assert [(len(s.train), len(s.test)) for s in splits] == [(180 - 20 * k, 20) for k in range(5)]
    assert all(time[split.train].max() < time[split.test].min() for split in splits)


@pytest.mark.parametrize(("name", "message"), [("groups", "two groups"), ("time", "two different")])
def test_one_group_or_one_time_is_refused(name, message):
    with pytest.raises(ValueError, match=message):
        make_folds(labelled(*copied_rows(20, 1)[:2]), rng(), **{name: np.zeros(20)})


def test_thousands_of_classes_hold_out_fewer_rows():
    y = np.arange(40_000) % 8000
    (split,) = make_folds(labelled(np.arange(40_000.0)[:, None], y), rng())
    assert (len(split.train), len(split.test)) == (32_000, 1250)
