"""Plans, chunks of outputs and tags."""

import tracemalloc
from dataclasses import replace

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge

from benchmarks.objective import Problem
from mcflearn import MCFClassifier, MCFRegressor
from mcflearn._core.fitting.fit import fit, fit_chunks
from mcflearn._core.fitting.plan import Solver, choose_plan
from mcflearn._core.fitting.training import local_blocks, prepare
from mcflearn._core.linalg.workers import Workers
from mcflearn.linear_model._options import FitOptions
from tests.cases import counts, words


@pytest.fixture(scope="module")
def documents():
    return words(n_rows=400)


@pytest.mark.parametrize(
    ("settings", "solver", "dtype"),
    [
        ({}, Solver.COORDINATE_DESCENT, np.float32),
        ({"noise": "laplace"}, Solver.NEWTON, np.float32),
        ({"tol": 1e-8}, Solver.NEWTON, np.float64),
        ({"max_iter": 5}, Solver.NEWTON, np.float32),
        ({"alpha": 0}, Solver.NEWTON, np.float64),
    ],
)
def test_first_solver_for_sparse_rows(documents, settings, solver, dtype):
    model = MCFClassifier(**{"noise": "blankout"} | settings)
    stages = choose_plan(Problem(model, *documents).posed).stages
    assert (stages[0].solver, stages[0].dtype) == (solver, dtype)
    assert (stages[-1].solver, stages[-1].dtype) == (Solver.NEWTON, np.float64)


@pytest.mark.parametrize(
    ("loss", "solver"), [("quadratic", Solver.DIRECT), ("squared_hinge", Solver.WHOLE_NEWTON)]
)
def test_solver_for_a_small_table(loss, solver):
    plan = choose_plan(Problem(MCFClassifier(loss), *counts()).posed)
    assert [stage.solver for stage in plan.stages] == [solver]


@pytest.mark.parametrize("loss", ["squared_hinge", "exponential", "quadratic"])
@pytest.mark.parametrize("tol", [1e-4, 1e-8], ids=["float32", "float64"])
@pytest.mark.parametrize("n_tags", [1, 2, 4])
def test_tags_are_separate_binary_fits(documents, loss, tol, n_tags):
    X, y = documents
    tags = np.c_[y, X[:, 0].toarray() > 3, np.arange(len(y)) < 2, 0 * y][:, :n_tags].astype(bool)
    weight = np.linspace(0, 2, len(y))
    with Workers(2) as workers:
        training = prepare(local_blocks(X, sparse.csr_matrix(tags), weight, workers), n_tags)
        result = fit(training, FitOptions(tol=tol).config(training, loss, "blankout", 0.5, 20.0))
    scores = X @ result.weights + result.intercept
    assert scores.shape == tags.shape
    for k in range(min(n_tags, 2)):
        alone = MCFClassifier(loss, "blankout", 0.5, 20, calibrate=False, tol=1e-8)
        assert_allclose(
            scores[:, k], alone.fit(X, tags[:, k], weight).decision_function(X), atol=0.05
        )
    assert (scores[:, 3:] < -0.99).all()


@pytest.mark.parametrize("loss", ["squared_hinge", "exponential", "quadratic"])
def test_tags_on_dask_blocks_give_the_same_fit(loss):
    X, y = counts(4)
    tags = sparse.csr_matrix(np.c_[y > 1, y % 2, y == 3], dtype=bool)
    with Workers(1) as workers, dask.config.set(scheduler="synchronous"):
        data = MCFClassifier()._data(da.from_array(X, (12, -1)), y, None)
        remote = replace(data.blocks, workers=workers).map(
            lambda rows: replace(rows, target=tags[rows.position])
        )
        weights = []
        for blocks in remote, local_blocks(X, tags, np.ones(len(y)), workers):
            training = prepare(blocks, 3)
            config = FitOptions(tol=1e-10).config(training, loss, "blankout", 0.5, 1.0)
            weights.append(fit(training, config).weights)
    assert_allclose(*weights, atol=1e-7)


def test_chunks_with_penalties_on_demand_need_no_table_of_all_classes():
    n_classes, n_features = 640, 20_000
    rng = np.random.default_rng(0)
    y = np.arange(3 * n_classes) % n_classes
    columns = np.c_[y, rng.integers(n_classes, n_features, (len(y), 11))]
    X = sparse.csr_matrix((np.ones(columns.size), columns.ravel(), np.arange(len(y) + 1) * 12))

    def penalties(outputs):
        factors = np.full((outputs.stop - outputs.start, X.shape[1]), 4, np.float32)
        factors[:, outputs] -= 3 * np.eye(len(factors))
        return factors

    with Workers(1) as workers:
        training = prepare(local_blocks(X, y, np.ones(len(y)), workers), n_classes)
        config = FitOptions(tol=0.05).config(training, "squared_hinge", "blankout", 0.3, 1.0)
        config = replace(config, penalty_factor=penalties)
        first = fit_chunks(training, config, lambda _, part: part.weights.argmax(axis=0))
        tracemalloc.start()
        again = fit_chunks(training, config, lambda _, part: part.weights.argmax(axis=0))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert_array_equal(np.concatenate(first), np.arange(n_classes))
    assert_array_equal(np.concatenate(again), np.arange(n_classes))
    assert peak < n_classes * n_features * 4 / 4


def test_thousands_of_classes_are_one_vs_rest_up_to_the_limit():
    def classes(n):
        return np.arange(float(n))[:, None], np.arange(n)

    assert not Problem(MCFClassifier(), *classes(2100)).loss.multinomial
    with pytest.raises(ValueError, match="10,001 classes, past the limit of 10,000"):
        MCFClassifier().fit(*classes(10_001))


def test_least_squares_has_ridges_weights_on_correlated_columns():
    """Two columns differ by 1e-3 of their size, and the target by little more than noise."""
    rng = np.random.default_rng(0)
    shared, difference = rng.normal(size=(2, 3000))
    levels = sparse.csr_matrix((np.ones(3000), rng.integers(1200, size=3000), np.arange(3001)))
    X = sparse.hstack([np.c_[shared, shared + 1e-3 * difference], levels], "csr")
    y = shared + 0.3 * difference + rng.normal(size=3000)
    expected = Ridge(solver="sparse_cg", tol=1e-12).fit(X, y).coef_
    assert_allclose(MCFRegressor(noise_level=0).fit(X, y).coef_[:2], expected[:2], rtol=0.01)
