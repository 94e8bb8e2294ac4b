"""The objective that an estimator would minimise."""

import numpy as np

from mcflearn._blocks.tables import padded_width
from mcflearn._blocks.workers import Workers
from mcflearn._fitting.design import build_design
from mcflearn._fitting.fit import output_numbers


class Problem:
    def __init__(self, model, X, y, weight=None):
        training = model._data(X, y, weight).training(Workers(1))
        recipe = model._recipe(training, model.loss, model.noise, model.noise_level, model.alpha)
        self.loss, self.n_outputs = recipe.loss.form, training.n_outputs
        self._design = build_design(training, recipe, padded_width(self.n_outputs), precise=True)
        self.objective = self._design.objective(output_numbers(training))

    def table(self, coef, intercept):
        table = self.objective.space.zeros()
        table[:-1, : self.n_outputs] = coef.T
        table[-1, : self.n_outputs] = intercept + coef @ self._design.centre
        return table

    def value(self, coef, intercept):
        return self.objective.at(self.table(coef, intercept)).value[: self.n_outputs].sum()

    def random_weights(self, n_features, seed):
        weights = np.random.default_rng(seed).normal(0, 0.3, (self.n_outputs, n_features + 1))
        weights -= weights.mean(axis=0) * self.loss.multinomial
        return weights[:, :-1], weights[:, -1]
