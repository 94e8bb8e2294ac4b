"""How telling naive Bayes finds each n-gram, which sets the prior variance of its weights."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from mcflearn._core.fitting.data import Data
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._scoring import with_values

# Texts added to each count, for an output's own measure and for the shared one. A quarter of
# these, or four times, did a little worse on the development sets.
RATIO_SMOOTHING, ENTROPY_SMOOTHING = 2.0, 1.0
# Keeps an output that has all of the n-grams, or none, from dividing by zero.
EPSILON = 1e-6


@dataclass(frozen=True)
class Relevance:
    """The mean of two measures, each of which averages 1 over the stored values.

    One is the output's own: the squared log ratio of the n-gram's frequency inside and outside
    the class. The other is shared by all outputs, and so steadier with few texts to a class: how
    far the n-gram's spread over the classes is from even, as a Kullback-Leibler divergence.
    """

    inside: Matrix  # (n_outputs, n_features) how many texts of the class hold the n-gram
    overall: Array  # (n_features,) and how many in all
    shared: Array  # (n_features,)

    @classmethod
    def of(cls, data: Data) -> Self:
        weight = (data.sample_weight / data.sample_weight.mean()).astype(np.float32)
        presence = with_values(data.X, weight.repeat(np.diff(data.X.indptr)))
        inside = sparse.csr_matrix(_groups(data) @ presence)
        overall = presence.T @ np.ones(data.n_rows, np.float32)
        shared = _with_mean_1(_divergence(inside), overall)
        return cls(inside[-count_outputs(data) :], overall, shared)

    def of_outputs(self, outputs: slice) -> Array:
        """Return an array of shape (n_features, n_chosen_outputs)."""
        inside = self.inside[outputs].toarray()
        share = inside.sum(axis=1, keepdims=True) / max(self.overall.sum(), EPSILON)
        share = np.clip(share, EPSILON, 1 - EPSILON)
        # Both sides are scaled to the whole corpus, so that smoothing favours neither.
        outside = np.maximum(self.overall - inside, 0) / (1 - share) + RATIO_SMOOTHING
        squares = np.log((inside / share + RATIO_SMOOTHING) / outside) ** 2
        return np.ascontiguousarray(((_with_mean_1(squares, self.overall) + self.shared) / 2).T)


def count_outputs(data: Data) -> int:
    """Two classes share one output."""
    if data.target.ndim == 2:
        return int(data.target.shape[1])
    assert data.classes is not None
    return 1 if len(data.classes) == 2 else len(data.classes)


def _groups(data: Data) -> Matrix:
    """Which rows each class has, the outputs' last. A number has two: its low and high rows."""
    if data.classes is None:
        high = data.target > np.average(data.target, axis=0, weights=data.sample_weight)
        return sparse.csr_matrix(np.vstack([~high.T, high.T]), dtype=np.float32)
    cells = data.target, np.arange(data.n_rows)
    shape = len(data.classes), data.n_rows
    return sparse.csr_matrix((np.ones(data.n_rows, np.float32), cells), shape)


def _divergence(inside: Matrix) -> Array:
    n_groups, n_features = inside.shape
    sizes = inside @ np.ones(n_features)
    # As if all the classes were equally large.
    even = inside.data * (sizes.mean() / np.maximum(sizes, EPSILON)).repeat(np.diff(inside.indptr))
    totals = np.bincount(inside.indices, even, n_features) + ENTROPY_SMOOTHING
    floor = ENTROPY_SMOOTHING / n_groups
    # Most counts are 0, so the sum of c log c starts from there and corrects for the others.
    gains = (even + floor) * np.log(even + floor) - floor * np.log(floor)
    sums = np.bincount(inside.indices, gains, n_features) + n_groups * floor * np.log(floor)
    return np.maximum(sums / totals + np.log(n_groups / totals), 0).astype(np.float32)


def _with_mean_1(measure: Array, frequency: Array) -> Array:
    mean = measure @ frequency / max(frequency.sum(), EPSILON)
    return measure / np.maximum(mean, EPSILON)[..., None]
