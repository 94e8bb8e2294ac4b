"""Estimates a mixture of a given size from complete rows, whose columns have about unit scale."""

import numpy as np

from mcflearn._core.density.mixture import Density
from mcflearn._types import Array

# A component needs this many rows: about what it takes to know a variance to within a quarter.
FEWEST_ROWS = 30
LLOYD_STEPS = 5
# Rows are reassigned this many at a time, to keep the copies in cache.
REASSIGNED_ROWS = 1024
# Randomised PCA, after Halko, Martinsson and Tropp (2011), for tables this many times as wide as
# the factors that are wanted.
WIDE, EXTRA_DIRECTIONS, POWER_STEPS = 4, 8, 2


def estimate(X: Array, weight: Array, labels: Array, n_factors: int, floor: float) -> Density:
    """One factor analyser for the rows of each label."""
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    analysers = [_analyse(X[rows], weight[rows], n_factors) for rows in groups]
    means, loadings, noise = map(np.array, zip(*analysers, strict=True))
    shares = np.array([weight[rows].sum() for rows in groups]) / weight.sum()
    return Density(shares, means, loadings, noise, np.full(X.shape[1], floor))


def cluster(X: Array, n_clusters: int, fewest: int, rng: np.random.Generator) -> Array:
    """Labels from k-means, started at random rows so that the clusters are about equally large."""
    centres = X[rng.choice(len(X), n_clusters, replace=False)]
    for _ in range(LLOYD_STEPS):
        labels = best_large(X @ centres.T - np.vecdot(centres, centres) / 2, fewest)
        members = (labels == np.unique(labels)[:, None]).astype(X.dtype)
        centres = members @ X / members.sum(axis=1, keepdims=True)
    return labels


def reassign(density: Density, X: Array, rng: np.random.Generator) -> Array:
    """Draw each row's component from its posterior: the E step of stochastic EM."""
    parts = np.array_split(X, -(-len(X) // REASSIGNED_ROWS))
    log_joint = np.concatenate([density.conditioner.log_joint(part) for part in parts])
    return best_large(log_joint + rng.gumbel(size=log_joint.shape), FEWEST_ROWS)


def best_large(affinity: Array, fewest: int) -> Array:
    """Each row's best cluster, once those with too few rows are dissolved, smallest first."""
    kept = np.arange(affinity.shape[1])
    while True:
        labels = affinity.argmax(axis=1)
        sizes = np.bincount(labels, minlength=len(kept))
        if sizes.min() >= fewest or len(kept) == 1:
            return labels
        kept = np.delete(kept, sizes.argmin())
        affinity = np.delete(affinity, sizes.argmin(), axis=1)


def _analyse(X: Array, weight: Array, n_factors: int) -> tuple[Array, Array, Array]:
    """Probabilistic PCA's mean and loadings, and the variance that each column has left."""
    share = weight / weight.sum()
    mean = share @ X
    deviations = (X - mean) * np.sqrt(share)[:, None]
    variance = np.einsum("nd,nd->d", deviations, deviations)
    spectrum, directions = _principal_axes(deviations, n_factors)
    n_left = X.shape[1] - n_factors
    level = max(0.0, variance.sum() - spectrum.sum()) / n_left if n_left else 0.0
    loadings = np.zeros((X.shape[1], n_factors))
    loadings[:, : len(spectrum)] = directions * np.sqrt(np.maximum(spectrum - level, 0))
    return mean, loadings, np.maximum(variance - np.vecdot(loadings, loadings), 0)


def _principal_axes(deviations: Array, n_axes: int) -> tuple[Array, Array]:
    """The largest eigenvalues of ``deviations.T @ deviations``, and their eigenvectors."""
    if deviations.shape[1] <= WIDE * n_axes or not n_axes:
        basis = np.eye(deviations.shape[1], deviations.shape[1] if n_axes else 0)
    else:
        basis = np.random.default_rng(0).normal(
            size=(deviations.shape[1], n_axes + EXTRA_DIRECTIONS)
        )
        for _ in range(POWER_STEPS):
            basis = np.linalg.qr(deviations.T @ np.linalg.qr(deviations @ basis)[0])[0]
    projected = deviations @ basis
    spectrum, axes = np.linalg.eigh(projected.T @ projected)
    return spectrum[::-1][:n_axes], basis @ axes[:, ::-1][:, :n_axes]
