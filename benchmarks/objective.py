"""The objective that an estimator would minimise, so that gaps and derivatives can be measured."""

from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from mcflearn._core.fitting import problem
from mcflearn._core.linalg.panels import PANEL_WIDTHS
from mcflearn._core.linalg.workers import Workers


class Problem:
    """In float64, whatever a fit would use."""

    def __init__(self, model: Any, X: Any, y: Any, weight: Any = None) -> None:
        training = model._data(X, y, weight).training(Workers(1))
        config = model._options().config(
            training, model.loss, model.noise, model.noise_level, model.alpha
        )
        self.loss, self.n_outputs = config.loss.form, training.n_outputs
        self.posed = problem.Problem.of(training, config)
        self._chunks = [slice(0, self.n_outputs)]
        if not self.loss.multinomial:
            self._chunks = list(gen_batches(self.n_outputs, PANEL_WIDTHS[0]))
        self._objectives = [
            self.posed.objective(c, np.float64, whole_hessian=True) for c in self._chunks
        ]
        self.objective = self._objectives[0]

    def table(self, coef: np.ndarray, intercept: np.ndarray, chunk: int = 0) -> np.ndarray:
        table = self._objectives[chunk].space.zeros()
        table[:-1, : len(coef)] = coef.T
        table[-1, : len(coef)] = intercept + coef @ self.posed.centre
        return table

    def values(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        """One for each output, or one in all for a multinomial loss."""
        parts = []
        for k, outputs in enumerate(self._chunks):
            point = self._objectives[k].at(self.table(coef[outputs], intercept[outputs], k))
            parts.append(point.value[: outputs.stop - outputs.start])
        return np.concatenate(parts)

    def value(self, coef: np.ndarray, intercept: np.ndarray) -> float:
        return self.values(coef, intercept).sum()
