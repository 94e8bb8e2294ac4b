"""Fits on Dask's threads. They run the graphs that a cluster runs, without its round trips."""

import dask
import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, ShuffleSplit

from mcflearn import MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV
from mcflearn._dask import data as dask_data
from tests.cases import LOSS_CASES, NOISE_CASES, counts, words

EXACT = {"tol": 1e-12, "n_jobs": 3}
SEARCH = {"noises": {"blankout": [0.3, 0.7]}, "alphas": [0.5, 8], "tol": 1e-12, "n_jobs": 2}


def chunked(values, rows, columns=-1):
    return da.from_array(values, (rows, columns)[: values.ndim], asarray=False)


def unknown(array):
    """The same chunks, with their sizes forgotten."""
    return array.map_blocks(
        lambda chunk: chunk, chunks=((np.nan,) * array.numblocks[0], *array.chunks[1:]), meta=array
    )


def assert_same_model(model, reference, X):
    assert_allclose(model.coef_, reference.coef_, atol=1e-6)
    assert_allclose(model.intercept_, reference.intercept_, atol=1e-6)
    method = "predict_proba" if hasattr(model, "classes_") else "predict"
    assert_allclose(getattr(model, method)(X), getattr(reference, method)(X), atol=1e-5)


@pytest.mark.parametrize("noise", NOISE_CASES)
@pytest.mark.parametrize("loss", LOSS_CASES)
def test_every_loss_and_noise_with_weights_and_nan(loss, noise):
    parameters, n_classes = LOSS_CASES[loss]
    X, y = counts(n_classes)
    X[[1, 20], [0, 2]] = np.nan
    weight = np.arange(len(y)) % 4 / 2
    # Sorted, so that each block lacks a class.
    X, y = X[np.argsort(y)], np.sort(y)
    model = MCFClassifier(**parameters, **NOISE_CASES[noise], tol=1e-12, n_jobs=2)
    stored = sparse.csr_matrix(X) if (len(loss) + len(noise)) % 2 else X
    fitted = clone(model).fit(chunked(stored, 15), y, weight)
    assert fitted.traffic_["blocks"] == 2
    assert_same_model(fitted, model.fit(X, y, weight), X)


@pytest.mark.parametrize("noise", NOISE_CASES)
@pytest.mark.parametrize("shape", [(), (1,), (3,)])
def test_regression(noise, shape):
    X, _ = counts()
    y = np.random.default_rng(0).normal(5, 2, (len(X), *shape))
    model = MCFRegressor(**NOISE_CASES[noise], **EXACT)
    fitted = clone(model).fit(chunked(X, 11), chunked(y, 7, 2))
    assert fitted.coef_.shape == model.fit(X, y).coef_.shape
    assert_same_model(fitted, model, X)


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.data())
def test_dense_sparse_threaded_and_dask_fits_agree(data):
    X, y = counts(data.draw(st.integers(2, 4)), seed=data.draw(st.integers(0, 99)))
    y = np.array(list("abcd"))[y]
    weight = np.r_[np.ones(8), data.draw(st.lists(st.integers(0, 2), min_size=22, max_size=22))]

    def cut(values, columns=-1):
        edges = sorted(data.draw(st.lists(st.integers(0, 30), max_size=5)))
        array = chunked(values, tuple(np.diff([0, *edges, 30]).tolist()), columns)
        return unknown(array) if data.draw(st.booleans()) else array

    stored = data.draw(st.sampled_from([np.array, sparse.csr_matrix, sparse.csc_array]))(X)
    model = MCFClassifier(class_weight=data.draw(st.sampled_from([None, "balanced"])), **EXACT)
    arrays = cut(stored, data.draw(st.sampled_from([-1, 3]))), cut(y), cut(weight)
    fitted = clone(model).fit(*arrays)
    assert_same_model(fitted, clone(model).fit(sparse.csr_matrix(X), y, weight), X)
    assert_same_model(fitted, model.set_params(n_jobs=1).fit(X, y, weight), X)
    assert_array_equal(fitted.predict(arrays[0]).compute(), fitted.predict(X))
    assert fitted.score(*arrays) == pytest.approx(fitted.score(X, y, weight))


@pytest.mark.parametrize("n_classes", [2, 5])
def test_single_precision_on_wide_counts(n_classes):
    X, y = words(n_classes)
    model = MCFClassifier(tol=1e-5, n_jobs=3)
    fitted = clone(model).fit(chunked(X, 200), y)
    assert_allclose(fitted.predict_proba(X), model.fit(X, y).predict_proba(X), atol=2e-3)


def test_dense_and_sparse_chunks_together_and_a_block_without_weight():
    X, y = counts()
    parts = [X[:10], sparse.coo_matrix(X[10:20]), X[20:].astype(np.float32)]
    mixed = da.concatenate([da.from_delayed(dask.delayed(p), p.shape, float) for p in parts])
    for weight in (2.0, np.arange(30) >= 10):
        fitted = MCFClassifier(**EXACT).fit(mixed, y, weight)
        assert_same_model(fitted, MCFClassifier(**EXACT).fit(X, y, weight), X)


def test_a_dask_target_beside_rows_in_memory():
    X, y = counts()
    fitted = MCFClassifier(**EXACT).fit(X, chunked(y, 7), chunked(np.ones(30), 9))
    assert_same_model(fitted, MCFClassifier(**EXACT).fit(X, y), X)


def test_dataframes_keep_their_names():
    import dask.dataframe as dd
    import pandas as pd

    X, y = counts()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(label=np.array(["no", "yes"])[y])
    lazy, features = dd.from_pandas(frame, npartitions=3), frame[list("abcd")]
    model = MCFClassifier(noise=[("blankout", 0.5, ["b"])], **EXACT)
    fitted = clone(model).fit(lazy[list("abcd")], lazy["label"])
    assert_same_model(fitted, model.fit(features, frame["label"]), features)
    assert_array_equal(fitted.predict(lazy[list("abcd")]).compute(), model.predict(features))
    with pytest.raises(ValueError, match="feature names"):
        fitted.predict(lazy[list("bacd")])


def test_each_chunk_is_computed_once():
    X, y = counts()
    reads = []

    def read(chunk):
        reads.append(len(chunk))
        return chunk

    table = chunked(np.c_[X, y], 10).map_blocks(read, meta=X)
    MCFClassifierCV(cv=2, **SEARCH).fit(table[:, :-1], table[:, -1])
    assert reads == [10, 10, 10]


def test_a_narrow_quadratic_problem_takes_a_few_rounds(capsys):
    X, y = counts()
    model = MCFRegressor(verbose=True).fit(chunked(X, 10), y)
    assert model.traffic_["rounds"] <= 5
    assert f"{model.traffic_['rounds']} round trips" in capsys.readouterr().err
    assert not hasattr(model.fit(X, y), "traffic_")


@pytest.mark.parametrize(
    ("parameters", "fit_arguments"),
    [
        ({"cv": 3}, {}),
        ({"cv": 2, "test_corruption": ("missing", 0.3)}, {}),
        ({"cv": GroupKFold(2)}, {"groups": chunked(np.arange(60) // 7, 25)}),
        ({"cv": [(np.r_[:40, :5], np.r_[59:39:-1])]}, {}),
        ({"cv": ShuffleSplit(2, random_state=0)}, {"sample_weight": np.arange(60) % 5}),
    ],
)
@pytest.mark.parametrize("kind", ["classes", "numbers"])
def test_searches_equal_those_in_memory(kind, parameters, fit_arguments):
    X, y = counts(3, n_rows=60)
    if kind == "classes":
        scoring = "neg_log_loss" if "sample_weight" in fit_arguments else None
        model = MCFClassifierCV(**SEARCH, **parameters, class_weight={0: 2, 1: 1}, scoring=scoring)
    else:
        model = MCFRegressorCV(**SEARCH, **parameters)
    fitted = clone(model).fit(chunked(sparse.csr_matrix(X), 25), chunked(y, 40), **fit_arguments)
    model.fit(X, y, **dask.compute(fit_arguments)[0])
    assert fitted.best_params_ == model.best_params_
    if "test_corruption" not in parameters:
        assert fitted.best_score_ == pytest.approx(model.best_score_, rel=1e-5)
        assert_same_model(fitted, model, X)


def test_a_search_on_very_many_rows_lists_none_of_them(monkeypatch):
    monkeypatch.setattr("mcflearn._selection.folds.MAX_LISTED_ROWS", 100)
    monkeypatch.setattr(dask_data, "HELD_OUT_ROWS", (200, 200))
    monkeypatch.delattr(dask_data.DaskData, "_listed")
    X, y = words(n_features=300)
    X, y = X[np.argsort(y)], np.sort(y)
    model = MCFClassifierCV(cv=2, **SEARCH | {"tol": 1e-3})
    fitted = clone(model).fit(chunked(X, 400), y)
    assert 300 <= fitted.traffic_["held_out_rows"] <= 400
    # A held-out row that was also trained on would make the error far too low.
    errors = [m.cv_results_["mean_test_error"][m.best_index_] for m in (fitted, model.fit(X, y))]
    assert errors[0] == pytest.approx(errors[1], abs=0.04)


def test_predictions_are_lazy_and_keep_the_model_they_were_asked_of():
    X, y = counts(3)
    model, reads = MCFClassifier().fit(X, y), []
    rows = chunked(X, (10, 0, 20), 3).map_blocks(lambda chunk: reads.append(1) or chunk, meta=X)
    methods = "predict", "predict_proba", "predict_log_proba", "decision_function"
    expected = [getattr(model, method)(X) for method in methods]
    lazy = [getattr(model, method)(rows) for method in methods]
    model.fit(X, y == 0)
    assert not reads
    for array, values in zip(lazy, expected, strict=True):
        assert (array.shape, array.dtype) == (values.shape, values.dtype)
        assert_allclose(array.compute(), values)
    assert model.predict(rows).name != lazy[0].name


@pytest.mark.parametrize("constant", [False, True])
def test_r2_equals_scikit_learns(constant):
    X, _ = counts()
    y = np.random.default_rng(0).normal(1e6, 1, (30, 2))
    model = MCFRegressor(n_jobs=2).fit(X, y)
    y[:, 1] = 3 if constant else y[:, 1]
    weight = np.arange(30) % 3
    assert model.score(chunked(X, 8), y, weight) == pytest.approx(model.score(X, y, weight))


X30, Y30 = counts()


@pytest.mark.parametrize(
    ("X", "y", "weight", "message"),
    [
        (X30, Y30[:-1], None, "y has 29 and X has 30"),
        (X30, Y30, np.ones(31), "sample_weight has 31 and X has 30"),
        (X30, Y30, -np.ones(30), "sample_weight must be in"),
        (X30, Y30, np.zeros(30), "weight is zero"),
        (X30, Y30, np.ones((30, 2)), "one dimension"),
        (X30, None, None, "requires y"),
        (X30, Y30 / 2, None, "continuous"),
        (X30, np.zeros(30), None, "one class"),
        (X30, np.c_[Y30, Y30 + 2], None, "0/1 matrix of tags"),
        (X30, np.array(["a"] * 15 + [1] * 15, dtype=object), None, "Unknown label type"),
        (X30[:, 0], Y30, None, "two dimensions"),
        (X30[:0], Y30[:0], None, "0 samples"),
        (X30 + np.inf, Y30, None, "infinity"),
    ],
)
def test_bad_input_is_a_clear_error(X, y, weight, message):
    model = MCFClassifier()
    with pytest.raises(ValueError, match=message):
        model.fit(unknown(chunked(X, 15)), y, weight)
    assert not hasattr(model, "n_features_in_")


def test_bad_rows_to_predict():
    with pytest.raises(NotFittedError):
        MCFClassifier().predict(chunked(X30, 10))
    with pytest.raises(ValueError, match="has 3 features"):
        MCFClassifier().fit(X30, Y30).predict(chunked(X30[:, :3], 10))
