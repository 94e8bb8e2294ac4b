import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from mcflearn._core.linalg.matrices import split_matrix
from mcflearn._core.linalg.panels import padded_width
from mcflearn._core.linalg.rows import split_rows
from mcflearn._core.objectives import label_tables
from mcflearn._core.objectives.compiled_noise import cgf
from mcflearn.noise import NOISES
from mcflearn.noise._corruption import Corruption


def ragged(seed=0):
    """Rows of every length from empty to full."""
    rng = np.random.default_rng(seed)
    return rng.integers(1, 4, (30, 29)) * np.tri(30, 29, -1)[:, rng.permutation(29)]


@pytest.mark.parametrize(("n_outputs", "dtype"), [(1, "f4"), (3, "f8"), (10, "f8"), (20, "f4")])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_products_equal_numpys(n_outputs, dtype, storage):
    X, rng = ragged().astype(dtype), np.random.default_rng(0)
    rows = rng.permutation(30)[:25]
    matrix = split_matrix(storage(X), 1)[0][1].take(rows)
    table, weights = (rng.random((n, padded_width(n_outputs))).astype(dtype) for n in (30, 25))
    with_ones = np.c_[X[rows], np.ones(25)]
    assert_allclose(matrix.times(table), with_ones @ table, rtol=1e-5)
    assert_allclose(matrix.transpose_times(weights), with_ones.T @ weights, rtol=1e-5)


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("linear", [None, np.arange(29) % 2 == 0])
@pytest.mark.parametrize("repeating", [True, False])
def test_label_tables_hold_the_same_rows(monkeypatch, width, linear, repeating):
    monkeypatch.setattr(label_tables, "TABLE_VALUES", 1)
    X = ragged() * (1 if repeating else np.random.default_rng(0).random((30, 29)))
    y = np.arange(30) % 2
    (rows,) = split_rows(X, y, np.ones(30))
    rebuilt = np.zeros_like(X)
    for table in label_tables.label_tables(rows, linear, np.arange(0), width, np.float64):
        assert (y[table.position] == table.label).all()
        for column in range(29):
            amounts = table.amounts * (table.features == column)[:, None]
            rebuilt[table.position, column] += table.row_sums(table.places, amounts)[:, 0]
    assert_allclose(rebuilt, X)


def test_only_centred_columns_have_noisy_zeros():
    groups = [(NOISES["blankout"](), 0.5, [0, 1]), (NOISES["centered_blankout"](), 0.5, [2])]
    assert Corruption.of(groups, np.ones(4)).noisy_zeros.tolist() == [2]


@pytest.mark.parametrize("name", ["blankout", "deletion", "thinning", "subsampling"])
@pytest.mark.parametrize("level", [1e-4, 0.5, 0.999])
def test_compiled_cgf_equals_the_noises_own(name, level):
    t = np.r_[0, np.geomspace(1e-6, 1e3, 500), -np.geomspace(1e-6, 1e3, 500)][:, None]
    x = np.resize([1, 3, -0.25, 0], t.shape)
    corruption = Corruption.of([(NOISES[name](), level, slice(None))], np.zeros(1))
    compiled = cgf(corruption, t.astype("f4"), x.astype("f4"), np.zeros(len(t), int))
    for ours, exact in zip(compiled, NOISES[name]().cgf(t, x, level), strict=True):
        assert_allclose(ours, exact, rtol=2e-5, atol=5e-7)
