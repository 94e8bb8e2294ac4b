"""A whole model as the commands see it."""

from dataclasses import dataclass

import numpy as np

from mcflearn._io.files import InputError, Table
from mcflearn._io.files.table import cell_text
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._features import Features
from mcflearn.linear_model._scoring import Link, MissingRule, best_classes, linear_scores


@dataclass(frozen=True, eq=False)
class Predictions:
    scores: Array  # (n_rows, n_outputs)
    known: Array  # whether the row has any feature that the model knows
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Predictor:
    """Features and weights. ``classes`` and ``link`` are None for regression.

    ``lost_as_zero`` says that the model expects a lost number to read 0, and not to be empty.
    """

    features: Features
    coef: Array  # (n_outputs, n_features)
    intercept: Array
    missing: MissingRule | None  # None where NaN cannot arise
    classes: Array | None = None
    link: Link | None = None
    target: str = "label"
    ids: tuple[str, ...] = ()
    lost_as_zero: bool = False

    @property
    def labels(self) -> list[str]:
        return [] if self.classes is None else [cell_text(label) for label in self.classes]

    def predict(self, table: Table) -> Predictions:
        if not len(table):
            for name in self.features.columns:
                table.cells(name)
            return Predictions(np.zeros((0, len(self.coef))), np.zeros(0, bool), ())
        encoded = self.features.encode(self.inputs_of(table))
        scores = self.scores(encoded.matrix)
        if not (finite := np.isfinite(scores).all(axis=1)).all():
            raise InputError(f"{table.where(int(finite.argmin()))}: a value is too large to score.")
        return Predictions(scores, encoded.known, encoded.notes)

    def inputs_of(self, table: Table) -> Table:
        """Features known only by position are whatever the target and the ids leave."""
        return table if self.features.columns else table.without([self.target, *self.ids, "id"])

    def scores(self, X: Matrix) -> Array:
        if self.missing is None:
            return X @ self.coef.T + self.intercept
        return linear_scores(X, self.coef, self.intercept, self.missing)

    def probabilities(self, scores: Array) -> Array:
        assert self.link is not None
        return self.link.probabilities(scores)

    def decide(self, scores: Array) -> Array:
        """Each row's class, or its number."""
        return scores[:, 0] if self.classes is None else self.classes[best_classes(scores)]
