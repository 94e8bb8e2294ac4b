"""Every loss under every noise, against first principles."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse
from scipy.special import logsumexp

from benchmarks.objective import Problem
from mcflearn import MCFClassifier, corrupt
from tests.cases import LOSS_CASES, N_FEATURES, NOISE_CASES, counts

every_loss = pytest.mark.parametrize("loss", LOSS_CASES)
every_noise = pytest.mark.parametrize("noise", NOISE_CASES)


def random_weights(problem, seed):
    weights = np.random.default_rng(seed).normal(0, 0.3, (problem.n_outputs, N_FEATURES + 1))
    weights -= weights.mean(axis=0) * problem.loss.multinomial
    return weights[:, :-1], weights[:, -1]


def plain_losses(settings, scores, y):
    """Each row's loss, for (..., n_rows, n_outputs) scores."""
    own = y[:, None] == (np.arange(scores.shape[-1]) if scores.shape[-1] > 1 else 1)
    if settings["multi_class"] == "multinomial":
        return logsumexp(scores, axis=-1) - (scores * own).sum(axis=-1)
    margin = np.where(own, scores, -scores)
    return {
        "quadratic": (1 - margin) ** 2 / 2,
        "exponential": np.exp(-margin),
        "logistic": np.logaddexp(0, -margin),
        "squared_hinge": np.maximum(0, 1 - margin) ** 2 / 2,
    }[settings["loss"]].sum(axis=-1)


def jensen_bound(settings, scores, y, chances):
    """From its definition, for scores of shape (n_copies, n_rows, n_outputs)."""
    own = y[:, None] == (np.arange(scores.shape[-1]) if scores.shape[-1] > 1 else 1)
    if settings["multi_class"] == "multinomial":
        odds = np.exp(scores - (scores * own).sum(axis=-1, keepdims=True))
        return np.log(np.tensordot(chances, odds, 1).sum(axis=-1))
    return np.log1p(np.tensordot(chances, np.exp(np.where(own, -scores, scores)), 1)).sum(axis=-1)


def assert_agrees(problem, settings, copies, chances, y, weight, rel):
    coef, intercept = random_weights(problem, seed=1)
    scores = copies @ coef.T + intercept
    expected = chances @ plain_losses(settings, scores, y) @ weight
    value = problem.value(coef, intercept) - 0.7 * (coef**2).sum() / 2
    if problem.loss.kind == "bound":
        assert value > expected
        expected = jensen_bound(settings, scores, y, chances) @ weight
    assert value == pytest.approx(
        expected, rel=0.15 if problem.loss.kind == "approximation" else rel
    )


@every_loss
@pytest.mark.parametrize("noise", ["blankout", "centered_blankout", "deletion"])
def test_value_is_the_sum_over_every_mask(loss, noise):
    settings, n_classes = LOSS_CASES[loss]
    X, y = counts(n_classes)
    q, weight = np.array([0.2, 0, 0.6, 0.5]), np.linspace(0.5, 2, len(y))
    masks = np.array(list(product([0, 1], repeat=N_FEATURES)))
    centre = np.average(X, axis=0, weights=weight) * (noise == "centered_blankout")
    copies = centre + masks[:, None] * (X - centre) / (1 if noise == "deletion" else 1 - q)
    model = MCFClassifier(noise=noise, noise_level=q, alpha=0.7, **settings)
    chances = np.where(masks, 1 - q, q).prod(axis=1)
    assert_agrees(Problem(model, X, y, weight), settings, copies, chances, y, weight, rel=1e-12)


@every_loss
@every_noise
def test_value_is_the_mean_over_sampled_copies(loss, noise):
    settings, n_classes = LOSS_CASES[loss]
    X, y = counts(n_classes, n_rows=12)
    n = 10_000
    copies = corrupt(np.tile(X, (n, 1)), **NOISE_CASES[noise], random_state=0).reshape(n, *X.shape)
    problem = Problem(MCFClassifier(alpha=0.7, **settings, **NOISE_CASES[noise]), X, y)
    assert_agrees(problem, settings, copies, np.full(n, 1 / n), y, np.ones(len(y)), rel=0.02)


def test_squared_hinge_is_exact_under_gaussian_noise():
    X, y = counts()
    problem = Problem(MCFClassifier("squared_hinge", "gaussian", 0.8, alpha=0), X, y)
    coef, intercept = random_weights(problem, seed=1)
    z = np.linspace(-9, 9, 20_001)
    scores = X @ coef.T + intercept + 0.8 * np.linalg.norm(coef) * z[:, None, None]
    losses = plain_losses({"loss": "squared_hinge", "multi_class": "ovr"}, scores, y).sum(axis=1)
    expected = np.average(losses, weights=np.exp(-(z**2) / 2))
    assert problem.value(coef, intercept) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("multi_class", ["ovr", "multinomial"])
def test_gaussian_approximation_follows_its_formula(multi_class):
    X, y = counts(3)
    model = MCFClassifier("logistic", "blankout", 0.6, 0, None, "gaussian", multi_class)
    problem = Problem(model, X, y)
    coef, intercept = random_weights(problem, seed=1)
    spread = coef**2
    if multi_class == "multinomial":
        spread = ((coef - np.roll(coef, 1, axis=0)) ** 2).mean(axis=0, keepdims=True)
    c = np.sqrt(1 + np.pi / 8 * 1.5 * X**2 @ spread.T)
    scores, own = X @ coef.T + intercept, y[:, None] == np.arange(3)
    if multi_class == "multinomial":
        expected = c[:, 0] @ logsumexp(scores / c, axis=1) - scores[own].sum()
    else:
        expected = (c * np.logaddexp(0, np.where(own, -scores, scores) / c)).sum()
    assert problem.value(coef, intercept) == pytest.approx(expected, rel=1e-12)


@every_loss
@every_noise
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
def test_derivatives_equal_finite_differences(loss, noise, storage):
    settings, n_classes = LOSS_CASES[loss]
    X, y = counts(n_classes)
    model = MCFClassifier(penalty_factor=[1, 2, 0, 0.5], **settings, **NOISE_CASES[noise])
    problem = Problem(model, storage(X), y, np.linspace(0.5, 2, len(y)))
    weights, direction = (problem.table(*random_weights(problem, s)) for s in (1, 2))
    here, ahead, behind = (problem.objective.at(weights + h * direction) for h in (0, 1e-6, -1e-6))
    slope = (ahead.value - behind.value).sum() / 2e-6
    assert (here.gradient * direction).sum() == pytest.approx(slope, rel=1e-6, abs=1e-6)
    product, curvature = here.hessian_product(direction)
    np.testing.assert_allclose(product, (ahead.gradient - behind.gradient) / 2e-6, 1e-5, 1e-6)
    assert curvature.sum() == pytest.approx((product * direction).sum())


@pytest.mark.parametrize("loss", ["logistic", "squared_hinge"])
@pytest.mark.parametrize("noise", ["centered_blankout", "deletion", "own", "per_feature"])
def test_whole_hessian_gives_the_same_products(loss, noise):
    X, y = counts(2)
    model = MCFClassifier(loss, approximation="gaussian", **NOISE_CASES[noise])
    problem = Problem(model, X, y, np.linspace(0.5, 2, len(y)))
    weights, direction = (problem.table(*random_weights(problem, s)) for s in (1, 2))
    point = problem.objective.at(weights)
    np.testing.assert_allclose(point.hessian() @ direction, point.hessian_product(direction)[0])
