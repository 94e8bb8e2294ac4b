"""The objective that an estimator would minimise, so that gaps and derivatives can be measured."""

from typing import Any

import numpy as np

from mcflearn._core.fitting.design import build_design
from mcflearn._core.fitting.fit import output_numbers
from mcflearn._core.linalg.tables import padded_width
from mcflearn._core.linalg.workers import Workers


class Problem:
    """``precise=False`` gives the form that a fit would iterate on, with its columns rearranged."""

    def __init__(
        self, model: Any, X: Any, y: Any, weight: Any = None, precise: bool = True
    ) -> None:
        training = model._data(X, y, weight).training(Workers(1))
        if not precise and training.rearranged is not None:
            training = training.rearranged[1]
        config = model._config(training, model.loss, model.noise, model.noise_level, model.alpha)
        self.loss, self.n_outputs = config.loss.form, training.n_outputs
        self._design = build_design(training, config, padded_width(self.n_outputs), precise)
        self.objective = self._design.objective(output_numbers(training))

    def table(self, coef: np.ndarray, intercept: np.ndarray) -> np.ndarray:
        table = self.objective.space.zeros()
        table[:-1, : self.n_outputs] = coef.T
        table[-1, : self.n_outputs] = intercept + coef @ self._design.centre
        return table

    def value(self, coef: np.ndarray, intercept: np.ndarray) -> float:
        return self.objective.at(self.table(coef, intercept)).value[: self.n_outputs].sum()
