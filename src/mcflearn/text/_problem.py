"""Fits the members of a text model to some rows, and combines their weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy import sparse

from mcflearn._core.fitting.config import FitConfig, choose_loss, choose_noise
from mcflearn._core.fitting.data import RowSource
from mcflearn._core.fitting.fit import Fit, fit_chunks
from mcflearn._core.linalg.workers import Workers
from mcflearn._core.solvers.newton import Status
from mcflearn._selection.averaging import Stack
from mcflearn._types import Array, Matrix
from mcflearn.text._naive_bayes import Relevance
from mcflearn.text._pruning import product, prune
from mcflearn.text._settings import Member, TextOptions
from mcflearn.text._tokens.vocabulary import Vocabulary

# The solver fits this many outputs at once. With more, a fit takes several times as long.
MANY_OUTPUTS = 16
# Relative gaps. The looser takes three or four passes, about half as many as the other, and
# left the held-out Brier score as it was on the development sets that have many classes.
TOL, TOL_OF_MANY_OUTPUTS, MAX_ITER = 0.02, 0.2, 100
# A penalty cannot be infinite, so the characters and the encoder are never quite left out.
LEAST_WEIGHT = 0.01
# A table of weights is dense up to 128 MB. Past that, each chunk of outputs is pruned as soon as
# it is fitted, to what takes half as much room in all.
MOST_DENSE_WEIGHTS, MOST_SPARSE_WEIGHTS = 32_000_000, 8_000_000


@dataclass(frozen=True)
class Linear:
    """Weights and intercepts."""

    weights: Matrix  # (n_features, n_outputs) float32, dense or CSR
    intercept: Array
    converged: bool = True

    @classmethod
    def average(cls, models: Sequence[Self], shares: Sequence[float]) -> Self:
        weights = np.float32(shares[0]) * models[0].weights
        for model, share in zip(models[1:], shares[1:], strict=True):
            weights += np.float32(share) * model.weights
        intercept = np.dot(shares, [model.intercept for model in models])
        return cls(weights, intercept, all(model.converged for model in models))

    def then(self, stack: Stack | None) -> Self:
        if stack is None:
            return self
        weights = self.weights @ stack.mixing.astype(np.float32)
        return replace(self, weights=weights, intercept=self.intercept @ stack.mixing + stack.shift)

    def stretched(self, factors: Array, shift: Array | float) -> Self:
        """With each output's scores multiplied and shifted."""
        weights = self.weights.copy()
        values, outputs = (
            (weights.data, weights.indices) if sparse.issparse(weights) else (weights, ...)
        )
        values *= factors.astype(np.float32)[outputs]
        return replace(self, weights=weights, intercept=factors * self.intercept + shift)

    def scores(self, X: Matrix) -> Array:
        """In float32 if there are several outputs, since those may be many."""
        scores = product(X, self.weights)
        return scores + self.intercept.astype(np.float32 if scores.shape[1] > 1 else np.float64)


class TextProblem:
    """Weighted rows and what is computed from their labels, ready for any member.

    This is the one place where the penalties are put together. ``data`` has the features of the
    vocabulary, and then any of an encoder.
    """

    def __init__(
        self, data: RowSource, vocabulary: Vocabulary, options: TextOptions, workers: Workers
    ) -> None:
        self._training, self._options = data.training(workers), options
        self._shape = len(self._training.columns), self._training.n_outputs
        self._relevance = Relevance.of(data, vocabulary.n_features, self._training.n_outputs)
        self._characters = vocabulary.blocks[1]
        self._relevances: dict[tuple[int, int], Array] = {}
        self.is_dense = fits_densely(*self._shape)
        # The outputs of classes that have no rows here, as when a fold holds out a whole group.
        self.unseen = np.zeros(self._shape[1], bool)
        if self._training.kind == "classes" and self._shape[1] > 1:
            self.unseen = np.asarray(self._training.class_weights) == 0
        # Each feature's root mean square.
        columns = self._training.columns
        self.spreads = np.sqrt(columns.variance + columns.mean**2).astype(np.float32)

    def solve(self, member: Member, advance: Callable[[float], None]) -> Linear:
        """``advance`` is told of each share of the work that is done."""
        training, options = self._training, self._options
        noise = choose_noise(options.noise, member.noise_level, training.columns)
        loss = choose_loss(options.loss, "gaussian", "ovr", training, noise.corruption)
        penalty = partial(self._penalty, member)
        n_outputs = self._shape[1]
        # Under the strong penalties of tags, the tighter one costs next to nothing.
        tol = TOL if n_outputs <= MANY_OUTPUTS or training.kind == "tags" else TOL_OF_MANY_OUTPUTS
        config = FitConfig(loss, noise, member.alpha, penalty, True, tol, MAX_ITER)
        table = np.empty(self._shape if self.is_dense else 0, np.float32)

        def keep(outputs: slice, part: Fit) -> Fit:
            share = len(part.intercept) / n_outputs
            advance(share)
            if self.is_dense:
                table[:, outputs] = part.weights
                return replace(part, weights=table)
            weights = part.weights.astype(np.float32, copy=False)
            kept = prune(weights, self.spreads, int(share * MOST_SPARSE_WEIGHTS))
            return replace(part, weights=kept.tocsc())

        parts = fit_chunks(training, config, keep)
        return Linear(
            table if self.is_dense else sparse.hstack([part.weights for part in parts]).tocsr(),
            np.concatenate([part.intercept for part in parts], dtype=np.float64),
            all(part.status == Status.CONVERGED for part in parts),
        )

    def _penalty(self, member: Member, outputs: slice) -> Array:
        """The inverse of each weight's prior variance, as (n_chosen_outputs, n_features)."""
        start, stop, _ = outputs.indices(self._shape[1])
        if member.naive_bayes:
            if (relevance := self._relevances.get((start, stop))) is None:
                relevance = self._relevance.of_outputs(outputs)
            if self.is_dense:
                self._relevances[start, stop] = relevance
            variance = relevance * np.float32(member.naive_bayes)
            variance += np.float32(1 - member.naive_bayes)
        else:
            variance = np.ones((self._characters.stop, stop - start), np.float32)
        variance[self._characters] *= max(member.character_weight, LEAST_WEIGHT) ** 2
        if width := self._shape[0] - len(variance):
            encoded = max(member.encoder_weight, LEAST_WEIGHT) ** 2
            variance = np.vstack([variance, np.full((width, stop - start), encoded, np.float32)])
        return np.reciprocal(variance, out=variance).T


def fits_densely(n_features: int, n_outputs: int) -> bool:
    return n_features * n_outputs <= MOST_DENSE_WEIGHTS
