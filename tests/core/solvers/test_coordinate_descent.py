"""Coordinate descent against Newton's objective, which other tests hold to first principles."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize

from benchmarks.objective import Problem
from mcflearn import MCFClassifier, MCFRegressor
from mcflearn._core.fitting.plan import Solver, choose_plan
from mcflearn._core.solvers.coordinate_descent import descend
from tests.cases import LOSS_CASES, N_FEATURES, NOISE_CASES, counts, words

# Where one dual covers every output. Losses on cumulants take their outputs one by one.
SERVED = [
    name
    for name, (settings, n_classes) in LOSS_CASES.items()
    if n_classes == 2 or not (settings["loss"] == "exponential" or "jensen" in name)
]
SPARSE_NOISES = ["blankout", "deletion", "poisson", "subsampling", "thinning"]


def descended(problem, tol):
    dual = problem.posed.dual(slice(0, problem.n_outputs))
    assert descend(dual, tol)[0]
    return dual, dual.weights().T.astype(float), dual.intercept()


def assert_within_tol(model, X, y, weight=None):
    problem = Problem(model, X, y, weight)
    assert choose_plan(problem.posed).stages[0].solver is Solver.COORDINATE_DESCENT
    tol = model.tol
    found = problem.values(model.fit(X, y, weight).coef_, model.intercept_)
    model.set_params(tol=1e-7, warm_start=True, max_iter=1000).fit(X, y, weight)
    assert (found / problem.values(model.coef_, model.intercept_) - 1).max() < tol


@pytest.mark.parametrize("loss", SERVED)
@pytest.mark.parametrize("noise", [*SPARSE_NOISES, "none"])
def test_kernels_have_the_same_objective_and_optimum_as_newton(loss, noise):
    settings, n_classes = LOSS_CASES[loss]
    X, y = counts(n_classes)
    X[3], weight = 0, np.linspace(0.5, 2, len(y))
    noise = NOISE_CASES.get(noise, {"noise_level": 0})
    model = MCFClassifier(penalty_factor=[5, 10, 20, 15], tol=1e-10, **settings, **noise)
    problem = Problem(model, sparse.csr_matrix(X), y, weight)
    dual, coef, intercept = descended(problem, 1e-4)
    assert_allclose(dual.totals.objective, problem.values(coef, intercept), rtol=2e-5)
    model.fit(X, y, weight)
    assert_allclose(dual.totals.objective, problem.values(model.coef_, model.intercept_), rtol=1e-4)


@pytest.mark.parametrize("loss", ["quadratic", "exponential"])
def test_optimum_is_that_of_the_sum_over_every_mask(loss):
    X, y = counts()
    masks, signs = np.array(list(product([0, 1], repeat=N_FEATURES))), 2 * y - 1
    chances = np.where(masks, 0.6, 0.4).prod(axis=1)

    def objective(weights):
        margins = signs * (masks[:, None] * X / 0.6 @ weights[:-1] + weights[-1])
        losses = (1 - margins) ** 2 / 2 if loss == "quadratic" else np.exp(-margins)
        return chances @ losses.sum(axis=1) + weights[:-1] @ weights[:-1] / 2

    problem = Problem(MCFClassifier(loss, "blankout", 0.4), sparse.csr_matrix(X), y)
    _, coef, intercept = descended(problem, 1e-5)
    assert_allclose(np.r_[coef[0], intercept], minimize(objective, np.zeros(5)).x, atol=5e-3)


HARD = {
    "unscaled counts": lambda X, y, rng: (40 * X, y, None, {}),
    "tiny alpha": lambda X, y, rng: (X, y, None, {"alpha": 1e-4}),
    "no signal": lambda X, y, rng: (X, rng.permutation(y), None, {"alpha": 1e3}),
    "skewed classes": lambda X, y, rng: (X, y * (rng.random(len(y)) < 0.03), None, {}),
    "extreme weights": lambda X, y, rng: (X, y, rng.lognormal(0, 3, len(y)), {}),
    "no intercept": lambda X, y, rng: (X, y, None, {"fit_intercept": False}),
    "rough": lambda X, y, rng: (X, y, None, {"tol": 0.05}),
}


@pytest.mark.parametrize("case", HARD)
@pytest.mark.parametrize(
    "loss",
    [
        "logistic-jensen-2",
        "exponential-None-3",
        "squared_hinge-None-3",
        "logistic-gaussian-3-multinomial",
    ],
)
def test_tol_holds_on_awkward_data(loss, case):
    settings, n_classes = LOSS_CASES[loss]
    X, y = words(n_classes, n_rows=400, n_features=600)
    X, y, weight, changes = HARD[case](X, y, np.random.default_rng(0))
    model = MCFClassifier(noise="blankout", noise_level=0.5, calibrate=False, **settings, **changes)
    assert_within_tol(model, X, y, weight)


def test_levels_and_penalties_for_each_feature_and_class():
    X, y = words(4, n_rows=400, n_features=600)
    rng = np.random.default_rng(0)
    levels, factors = rng.uniform(0, 0.8, 600), rng.lognormal(0, 1, (4, 600))
    assert_within_tol(MCFClassifier("squared_hinge", "deletion", levels, 3, factors), X, y)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_rough_least_squares_is_near_the_exact_one(fit_intercept):
    X, y = words(n_rows=400)
    y = np.c_[100 + 5 * y, X[:, :50].sum(axis=1).A1]
    rough, exact = (
        MCFRegressor("blankout", 0.5, 30, fit_intercept=fit_intercept, tol=tol).fit(X, y)
        for tol in (0.01, 1e-10)
    )
    error = np.linalg.norm(rough.coef_ - exact.coef_, axis=1) / np.linalg.norm(exact.coef_, axis=1)
    assert error.max() < 0.03
    assert_allclose(rough.predict(X).mean(axis=0), exact.predict(X).mean(axis=0), rtol=0.01)


def test_the_same_data_gives_the_same_model_on_any_number_of_threads():
    X, y = words(n_rows=400)
    first, second = (MCFClassifier("squared_hinge", "blankout", n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(first.coef_, second.coef_)


@pytest.mark.parametrize(
    ("approximation", "n_classes"), [("jensen", 2), ("gaussian", 2), ("gaussian", 4)]
)
def test_both_solvers_calibrate_alike(approximation, n_classes):
    X, y = words(n_classes, n_rows=600)
    shared = {"noise": "blankout", "noise_level": 0.8, "approximation": approximation}
    descent, newton = (MCFClassifier(tol=tol, **shared).fit(X, y) for tol in (1e-4, 1e-6))
    assert descent.link_.scale == pytest.approx(newton.link_.scale, rel=0.02)
