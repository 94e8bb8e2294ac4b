import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from mcflearn import corrupt
from mcflearn.noise import NOISES
from tests.cases import counts, words


@pytest.mark.parametrize("name", NOISES)
def test_moments_are_those_of_the_samples_and_of_the_cgf(name):
    noise, x = NOISES[name](), np.array([0.0, 1, 3])
    draws = noise.sample(np.tile(x, (100_000, 1)), 0.3, np.random.default_rng(0))
    assert_allclose(draws.mean(axis=0), noise.mean(x, 0.3), atol=0.03)
    assert_allclose(draws.var(axis=0), noise.variance(x, 0.3), rtol=0.03)
    expected = [0 * x, noise.mean(x, 0.3), noise.variance(x, 0.3)]
    assert_allclose(noise.cgf(0 * x, x, 0.3), expected, atol=1e-15)


@pytest.mark.parametrize("name", [*NOISES, "missing"])
def test_sparse_stays_sparse_where_zeros_stay_zeros(name):
    X, _ = words(n_rows=20, n_features=50)
    before = X.copy()
    result = corrupt(X, name, 0.5, random_state=0)
    assert sparse.issparse(result) == (
        name in ("blankout", "deletion", "poisson", "subsampling", "thinning")
    )
    assert (before != X).nnz == 0
    assert (corrupt(X, name, 0) != before).nnz == 0


@pytest.mark.parametrize("name", NOISES)
def test_seeded_and_nan_stays(name):
    X = corrupt(counts()[0], "missing", 0.2, random_state=0)
    result = corrupt(X, name, random_state=1)
    assert_array_equal(result, corrupt(X, name, random_state=1))
    assert_array_equal(np.isnan(result), np.isnan(X))


def test_missing_marks_each_column_at_its_rate():
    result = corrupt(np.ones((20_000, 3)), "missing", [0, 0.2, 0.9], random_state=0)
    assert_allclose(np.isnan(result).mean(axis=0), [0, 0.2, 0.9], atol=0.01)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_labels(frame):
    result = corrupt(frame({"a": [1, 2], "b": [3, 4]}), [("gaussian", 1, ["b"])])
    assert list(result["a"]) == [1, 2]
    assert list(result["b"]) != [3, 4]
