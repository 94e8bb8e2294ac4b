"""The density's averages against the textbook formulas, and what its fit must not depend on."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from mcflearn._core.density.conditioning import TRUSTED_COLUMNS
from mcflearn._core.density.fitting import CHEAP, THOROUGH, fit_density
from mcflearn._core.density.mixture import Density


def mixture(n_components, n_columns, n_factors):
    rng = np.random.default_rng(0)
    shape = n_components, n_columns
    return Density(
        rng.dirichlet(np.full(n_components, 5)),
        100 + rng.normal(size=shape),
        rng.normal(size=(*shape, n_factors)),
        rng.uniform(0.5, 1, shape),
        np.full(n_columns, 1e-12),
    )


def holed(X, rate=0.4, n_patterns=None, seed=1):
    rng = np.random.default_rng(seed)
    masks = rng.random((n_patterns or len(X), X.shape[1])) < rate
    return np.where(masks[np.arange(len(X)) % len(masks)], np.nan, X)


def textbook(density, row):
    """A row's conditional mean and covariance, from each component's full covariance."""
    lost, kept = np.isnan(row), ~np.isnan(row)
    shares, means, seconds = [], [], []
    for share, centre, loadings, noise in zip(
        density.shares, density.means, density.loadings, density.noise, strict=True
    ):
        full = loadings @ loadings.T + np.diag(noise)
        seen = full[np.ix_(kept, kept)]
        gain = full[:, kept] @ np.linalg.inv(seen)
        likelihood = stats.multivariate_normal.pdf(row[kept], centre[kept], seen)
        shares.append(share * likelihood ** (1 / (1 + kept.sum() / TRUSTED_COLUMNS)))
        means.append(centre + gain @ (row - centre)[kept])
        covariance = (full - gain @ full[kept]) * np.outer(lost, lost)
        seconds.append(covariance + np.outer(means[-1], means[-1]))
    mean = np.average(means, axis=0, weights=shares)
    return mean, np.average(seconds, axis=0, weights=shares) - np.outer(mean, mean)


def clusters(n_rows, n_columns=6, seed=0):
    """Three clusters, each spread along its own line."""
    centres, lines = np.random.default_rng(0).normal(size=(2, 3, n_columns))
    rng = np.random.default_rng(seed)
    label, along = rng.integers(3, size=n_rows), rng.normal(size=(n_rows, 1))
    return 2 * centres[label] + along * lines[label] + rng.normal(0, 0.1, (n_rows, n_columns))


@pytest.mark.parametrize("n_patterns", [1, 3, None])
@pytest.mark.parametrize(("n_components", "n_factors"), [(1, 0), (1, 3), (3, 0), (3, 4)])
def test_moments_follow_the_textbook(n_components, n_factors, n_patterns):
    density, rng = mixture(n_components, 9, n_factors), np.random.default_rng(2)
    X, coef = holed(100 + rng.normal(size=(40, 9)), 0.4, n_patterns), rng.normal(size=(2, 9))
    means, covariances = map(np.array, zip(*(textbook(density, row) for row in X), strict=True))
    variances = np.einsum("kd,nde,ke->nk", coef, covariances, coef)
    # Mixtures leave out negligible components.
    slack = 1e-7 if n_components == 1 else 0.03
    assert_allclose(density.fill(X), means, rtol=0, atol=slack)
    for moments in (
        density.expect(X, lambda _, scores: np.c_[scores, scores**2], coef),
        density.expect(X, lambda _, values: np.c_[values @ coef.T, (values @ coef.T) ** 2]),
    ):
        assert_allclose(moments[:, :2], density.fill(X) @ coef.T)
        assert_allclose(moments[:, 2:] - moments[:, :2] ** 2, variances, rtol=3 * slack, atol=1e-7)


def test_random_draws_have_the_conditional_moments():
    density, row = mixture(3, 5, 2), np.array([100, np.nan, 101, np.nan, np.nan])
    drawn = density.sample(np.tile(row, (20_000, 1)), np.random.default_rng(0))
    mean, covariance = textbook(density, row)
    assert_allclose(drawn.mean(axis=0), mean, rtol=0, atol=0.05)
    assert_allclose(np.cov(drawn.T), covariance, atol=0.15)


@pytest.mark.parametrize("n_factors", [0, 3])
def test_a_rows_answer_depends_on_neither_its_batch_nor_its_storage(n_factors):
    density = mixture(1 + n_factors, 8, n_factors)
    X = holed(100 + np.random.default_rng(0).normal(size=(60, 8)), 0.2)
    X[:, 0] = 0

    def answer(rows):
        return density.expect(rows, lambda _, scores: np.tanh(scores), np.diff(np.eye(8))[:, 2:].T)

    assert_allclose(np.vstack([answer(row[None]) for row in X]), answer(X), atol=1e-9)
    assert_allclose(answer(sparse.csr_matrix(X)), answer(X), atol=1e-9)
    assert_allclose(density.fill(sparse.csr_matrix(X)).toarray(), density.fill(X))
    assert answer(X[:0]).shape == (0, 5)


@pytest.mark.parametrize("lost_in_training", [0, 0.3])
def test_a_mixture_is_chosen_where_it_pays(lost_in_training):
    train, test = holed(clusters(800), lost_in_training), clusters(500, seed=1)
    errors = [
        np.mean((fit_density(train, None, effort).fill(holed(test, 0.3)) - test) ** 2)
        for effort in (THOROUGH, CHEAP)
    ]
    assert errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize("effort", [THOROUGH, CHEAP])
def test_units_do_not_matter(effort):
    train, test = clusters(400), holed(clusters(50, seed=1))
    unit, offset = 10.0 ** np.arange(-9, 9, 3), 10.0 ** np.arange(-5, 13, 3)
    filled = fit_density(train * unit + offset, None, effort).fill(test * unit + offset)
    expected = fit_density(train, None, effort).fill(test)
    assert_allclose((filled - offset) / unit, expected, atol=1e-4)


def test_no_component_describes_only_a_few_rows():
    X = clusters(2000)
    X[:5] += 50
    assert fit_density(X).shares.min() > 25 / len(X)


def test_very_many_outputs_get_the_same_expected_scores():
    density, X = mixture(3, 200, 20), holed(np.full((3, 200), 100.0))
    coef = np.random.default_rng(0).normal(size=(1500, 200))
    assert_allclose(density.expect(X, lambda _, scores: scores, coef), density.fill(X) @ coef.T)


def test_pickles_leave_out_what_conditioning_has_cached():
    density, X = mixture(3, 9, 4), holed(np.full((50, 9), 100.0))
    size, filled = len(pickle.dumps(density)), density.fill(X)
    assert len(pickle.dumps(density)) == size
    assert_allclose(pickle.loads(pickle.dumps(density)).fill(X), filled)
