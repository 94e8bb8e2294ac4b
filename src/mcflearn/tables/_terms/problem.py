"""One set of terms as a problem for the solver: its matrix, its noise and its penalty."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from mcflearn._core.fitting.data import RowSource
from mcflearn._core.linalg.workers import Workers
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._model import Model, train
from mcflearn.linear_model._options import FitOptions
from mcflearn.linear_model._scoring import as_dense
from mcflearn.noise import Blankout
from mcflearn.noise._corruption import Corruption
from mcflearn.tables._blocks.terms import TermsBlock

# Training rows are many, so each needs fewer completions of its gaps than a prediction does.
TRAINING_COMPLETIONS = 8
# The features' covariance is estimated from at most this many rows.
COVARIANCE_ROWS = 3000
# About how many candidates a search fits on one set of terms.
FITS = 6


@dataclass(frozen=True)
class Others:
    """The blankout level and the penalty of any features that follow the variables."""

    level: float = 0.0
    alpha: float = 1.0


class TermProblem:
    """``data`` holds variables and then other features, and ``sample[rows]`` some variables."""

    def __init__(
        self,
        block: TermsBlock,
        data: RowSource,
        sample: Array,
        rows: Array,
        others: Others,
        workers: Workers,
    ) -> None:
        self.block, self._others = block, others
        self._sample, self._rows = sample, rows[:: -(-len(rows) // COVARIANCE_ROWS)]
        self.features = partial(_features, block)
        training = data.transform(self.features).training(workers)
        # The solver would take a rare level's feature for an outlier, and tighten its tolerance.
        self._training = replace(training, columns=replace(training.columns, outlier_ratio=1.0))
        self._noise: dict[float, Corruption] = {}

    def fit(self, loss: str, level: float, alpha: float, start: Model | None = None) -> Model:
        factors = np.ones(len(self._training.columns))
        factors[self.block.n_features :] = self._others.alpha / alpha
        options = FitOptions(approximation="gaussian", penalty_factor=factors)
        # Any noise settles the form of the loss, and is then replaced.
        stand_in = max(level, self._others.level)
        config = options.config(self._training, loss, "blankout", stand_in, alpha)
        if level not in self._noise:
            self._noise = {level: self._corruption(level)}
        noise = replace(config.noise, noise="centered_blankout", corruption=self._noise[level])
        config = replace(config, noise=noise, n_fits=FITS)
        return train(self._training, config, None if start is None else start.fit)

    @cached_property
    def _covariance(self) -> Array:
        features = self.block.dense(self._sample[self._rows], 2, np.float32)
        features -= features.mean(axis=0)
        return (features.T @ features).astype(np.float64) / len(features)

    def _corruption(self, level: float) -> Corruption:
        """Blankout of whole columns: all the features that depend on one are lost together.

        Two centred features that share k columns get the covariance ``(1 - level)^-k - 1`` times
        their product, which is averaged over the rows. That is exact for the quadratic loss.
        """
        n_dense, n_own = self.block.terms.n_dense, self.block.n_features
        indicators = Blankout(), level, slice(n_dense, n_own)
        others = Blankout(), self._others.level if n_own else 0.0, slice(n_own, None)
        noise = Corruption.of([indicators, others], self._training.columns.mean)
        if not (level and n_dense):
            return noise
        members = self.block.memberships[:n_dense]
        shared = (members @ members.T).toarray().astype(np.intp)
        covariance = self._covariance * ((1 - level) ** -np.arange(shared.max() + 1.0) - 1)[shared]
        return replace(noise, covariances=((np.arange(n_dense), covariance),))


def _features(block: TermsBlock, X: Matrix) -> Matrix:
    """Replace the variables, which come first, by the features of the terms."""
    n_variables = block.inputs.n_features
    values = as_dense(X[:, :n_variables])
    dense = block.dense(values, TRAINING_COMPLETIONS, np.float32)
    features = block.terms.with_indicators(dense, values)
    if X.shape[1] == n_variables:
        # A fold may find no terms, and a solver needs a column.
        return features if block.n_features else np.zeros((X.shape[0], 1), np.float32)
    others = X[:, n_variables:].astype(np.float32)
    if sparse.issparse(features) or sparse.issparse(others):
        return sparse.hstack([sparse.csr_matrix(features), sparse.csr_matrix(others)], "csr")
    return np.hstack([features, others])
