"""Estimates a mixture of a given size from complete rows, whose columns have about unit scale."""

import numpy as np

from mcflearn._core.density.mixture import Density
from mcflearn._types import Array

# A component needs this many rows: about what it takes to know a variance to within a quarter.
FEWEST_ROWS = 30
LLOYD_STEPS = 5
# Rows are reassigned this many at a time, to keep the copies in cache.
REASSIGNED_ROWS = 1024
# Randomised PCA, after Halko, Martinsson and Tropp (2011), for rows this many times as wide as
# the factors that are wanted.
WIDE, EXTRA_DIRECTIONS, POWER_STEPS = 4, 8, 2


def estimate(
    X: Array,
    weight: Array,
    labels: Array,
    n_factors: int,
    floor: float,
    related: Array | None = None,
) -> Density:
    """One factor analyser for each of the labels 0, 1, 2 and so on.

    ``related`` marks the pairs of columns that may be correlated. None is all of them.
    """
    groups = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    analysers = [_analyse(X[rows], weight[rows], n_factors, related) for rows in groups]
    means, loadings, noise = map(np.array, zip(*analysers, strict=True))
    shares = np.bincount(labels, weight) / weight.sum()
    return Density(shares, means, loadings, noise, np.full(X.shape[1], floor))


def cluster(X: Array, strata: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Labels from k-means within each stratum, which gets its share of the clusters."""
    labels, n_labels = np.empty(len(X), np.intp), 0
    sizes = np.bincount(strata)
    # One each, and the rest by cumulative rounding, so that they add up.
    spare = np.round(sizes.cumsum() / len(X) * (n_clusters - len(sizes))).astype(int)
    for stratum, count in enumerate(1 + np.diff(spare, prepend=0)):
        own = strata == stratum
        labels[own] = n_labels + _k_means(X[own].astype(np.float32), count, rng)
        n_labels = labels[own].max() + 1
    return labels


def reassign(
    density: Density, X: Array, labels: Array, strata: Array, rng: np.random.Generator
) -> Array:
    """Draw each row's component from its posterior in its stratum: stochastic EM's E step."""
    parts = np.array_split(X, -(-len(X) // REASSIGNED_ROWS))
    log_joint = np.concatenate([density.conditioner.log_joint(part) for part in parts])
    owners = np.empty(len(density.shares), np.intp)
    owners[labels] = strata
    log_joint[strata[:, None] != owners] = -np.inf
    # The largest after Gumbel noise is a draw from the softmax.
    return _best_large(log_joint - np.log(rng.standard_exponential(log_joint.shape)))


def _k_means(X: Array, n_clusters: int, rng: np.random.Generator) -> Array:
    """Started at random rows, which makes the clusters about equally large."""
    centres = X[rng.choice(len(X), n_clusters, replace=False)]
    for _ in range(LLOYD_STEPS):
        labels = _best_large(X @ centres.T - np.vecdot(centres, centres) / 2)
        members = (labels == np.arange(labels.max() + 1)[:, None]).astype(X.dtype)
        centres = members @ X / members.sum(axis=1, keepdims=True)
    return labels


def _best_large(affinity: Array) -> Array:
    """Each row's best cluster, once those with too few rows are dissolved, smallest first."""
    labels, kept = affinity.argmax(axis=1), np.arange(affinity.shape[1])
    while len(kept) > 1:
        sizes = np.bincount(labels, minlength=affinity.shape[1])[kept]
        if sizes.min() >= FEWEST_ROWS:
            break
        orphans = np.flatnonzero(labels == kept[sizes.argmin()])
        kept = np.delete(kept, sizes.argmin())
        labels[orphans] = kept[affinity[orphans][:, kept].argmax(axis=1)]
    return np.searchsorted(kept, labels)


def _analyse(
    X: Array, weight: Array, n_factors: int, related: Array | None
) -> tuple[Array, Array, Array]:
    """Probabilistic PCA's mean and loadings, and the variance that each column has left."""
    share = weight / weight.sum()
    mean = share @ X
    deviations = (X - mean) * np.sqrt(share)[:, None]
    variance = np.einsum("nd,nd->d", deviations, deviations)
    spectrum, axes = _principal_axes(deviations, n_factors, related)
    shared = variance if related is None else variance[related.diagonal()]
    n_left = len(shared) - n_factors
    level = max(0.0, shared.sum() - spectrum.sum()) / n_left if n_left else 0.0
    loadings = axes * np.sqrt(np.maximum(spectrum - level, 0))
    return mean, loadings, np.maximum(variance - np.vecdot(loadings, loadings), 0)


def _principal_axes(deviations: Array, n_axes: int, related: Array | None) -> tuple[Array, Array]:
    """The covariance's largest eigenvalues, and their eigenvectors."""
    n_columns = deviations.shape[1]
    is_wide = n_columns > max(WIDE * n_axes, n_axes + EXTRA_DIRECTIONS)
    if is_wide and related is None:
        left, right = deviations.T, deviations
    else:
        covariance = deviations.T @ deviations
        left, right = covariance if related is None else covariance * related, None

    def times(basis: Array) -> Array:
        return left @ (basis if right is None else right @ basis)

    if is_wide:
        basis = np.random.default_rng(0).normal(size=(n_columns, n_axes + EXTRA_DIRECTIONS))
        for _ in range(POWER_STEPS):
            basis = np.linalg.qr(times(basis))[0]
        spectrum, axes = np.linalg.eigh(basis.T @ times(basis))
        axes = basis @ axes
    else:
        spectrum, axes = np.linalg.eigh(left)
    return spectrum[: -n_axes - 1 : -1], axes[:, : -n_axes - 1 : -1]
