"""Rows in order of their scores: every threshold, and the measures that need none."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mcflearn._types import Array


@dataclass(frozen=True, eq=False)
class Ranking:
    """What answering yes down to each distinct score would find. Equal scores go together.

    Examples
    --------
    >>> ranking = Ranking.of(np.array([4.0, 3.0, 2.0, 1.0]), np.array([True, False, True, False]))
    >>> ranking.roc_auc, round(ranking.average_precision, 3), ranking.best_f1()
    (0.75, 0.833, 1.5)
    """

    scores: Array  # distinct and falling
    hits: Array  # the weight of the positive rows with at least that score
    answered: Array  # the weight of all the rows with at least that score

    @classmethod
    def of(cls, scores: Array, is_positive: Array, weight: Array | None = None) -> Self:
        """From one-dimensional arrays with at least one row. Weights must be above 0."""
        order = np.argsort(scores)[::-1]
        falling = scores[order].astype(np.float64)
        weight = np.ones(len(order)) if weight is None else weight[order].astype(np.float64)
        last = np.append(falling[1:] != falling[:-1], True)
        return cls(
            falling[last], (weight * is_positive[order]).cumsum()[last], weight.cumsum()[last]
        )

    @property
    def thresholds(self) -> Array:
        """Halfway to the next score down, so that ``score > threshold`` survives rounding."""
        return (self.scores + np.append(self.scores[1:], self.scores[-1] - 1)) / 2

    @property
    def precision(self) -> Array:
        return self.hits / self.answered

    @property
    def recall(self) -> Array:
        """0 throughout if no row is positive."""
        return self.hits / (self.hits[-1] or 1)

    @property
    def f1(self) -> Array:
        return 2 * self.hits / (self.answered + self.hits[-1])

    @property
    def average_precision(self) -> float:
        """As scikit-learn defines it, but NaN if no row is positive."""
        return float(np.diff(self.recall, prepend=0) @ self.precision) if self.hits[-1] else np.nan

    @property
    def roc_auc(self) -> float:
        """NaN unless there are rows of both kinds."""
        misses, recall = self.answered - self.hits, np.append(0, self.recall)
        if not (self.hits[-1] and misses[-1] > 0):
            return np.nan
        return float(np.diff(misses, prepend=0) @ (recall[1:] + recall[:-1]) / (2 * misses[-1]))

    def best_f1(self) -> float:
        """The threshold at which these rows have the highest F1."""
        return float(self.thresholds[self.f1.argmax()])
