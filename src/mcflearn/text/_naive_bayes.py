"""How telling naive Bayes finds each n-gram, which sets the prior variance of its weights."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from mcflearn._core.fitting.data import Data, RowSource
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
    def of(cls, data: RowSource, n_ngrams: int, n_outputs: int) -> Self:
        """The n-grams are the first columns of ``data``."""
        total, targets, n_rows = data.sum(_label_sums)
        inside, overall = data.sum(partial(_count_texts, total / n_rows, targets / total))
        if len(overall) > n_ngrams:
            inside, overall = inside[:, :n_ngrams], overall[:n_ngrams]
        shared = _with_mean_1(_divergence(inside), overall)
        return cls(inside[-n_outputs:], overall, shared)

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


def _label_sums(data: Data) -> tuple[float, Array | float, int]:
    """The rows' total weight, the weighted sum of a target that is a number, and their count."""
    weight = data.sample_weight
    return weight.sum(), weight @ data.target if data.classes is None else 0.0, data.n_rows


def _count_texts(mean_weight: float, mean_target: Array, data: Data) -> tuple[Matrix, Array]:
    """How many texts hold each n-gram: in each of `_groups`, and in all."""
    weight, X = (data.sample_weight / mean_weight).astype(np.float32), sparse.csr_matrix(data.X)
    presence = with_values(X, weight.repeat(np.diff(X.indptr)))
    inside = sparse.csr_matrix(_groups(data, mean_target) @ presence)
    return inside, presence.T @ np.ones(data.n_rows, np.float32)


def _groups(data: Data, mean_target: Array) -> Matrix:
    """Which rows each class has, the outputs' last. A number has two: its low and high rows."""
    if data.classes is None:
        high = data.target > mean_target
        return sparse.csr_matrix(np.vstack([~high.T, high.T]), dtype=np.float32)
    if data.kind == "tags":
        untagged = sparse.csr_matrix(np.diff(data.target.indptr) == 0)
        return sparse.vstack([untagged, data.target.T], "csr", np.float32)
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
