"""Measures of a classifier's answers and of its ranking. `train` and `evaluate` share them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mcflearn._selection.ranking import Ranking
from mcflearn._types import Array

# Where the commonest class has this many times the rows of the rarest, a model can have a low
# error and still never name the rare one. With two classes, that is a share of 20%.
SKEW_RATIO = 4
# With more classes, the commonest must also have half the rows: a long tail alone is usual.
SKEW_SHARE = 0.5
SMALLEST_PROBABILITY = 1e-15


def is_skewed(class_sizes: Array) -> bool:
    """Whether the error says little, because one class has most of the rows."""
    largest, smallest = class_sizes.max(), class_sizes[class_sizes > 0].min()
    return bool(largest >= max(SKEW_RATIO * smallest, SKEW_SHARE * class_sizes.sum()))


def rarer_class(class_sizes: Array) -> int | None:
    """Of two classes the rarer, or the second if they are level. None for more."""
    return int(class_sizes[1] <= class_sizes[0]) if len(class_sizes) == 2 else None


@dataclass(frozen=True, eq=False)
class Counts:
    """For each class, the weight of the rows that have it, that are given it, and both."""

    actual: Array
    predicted: Array
    right: Array

    @classmethod
    def of(cls, truth: Array, chosen: Array, weight: Array, n_classes: int) -> Self:
        pairs = (truth, weight), (chosen, weight), (truth, weight * (truth == chosen))
        return cls(*(np.bincount(places, each, n_classes) for places, each in pairs))

    @property
    def error(self) -> float:
        return max(0.0, float(1 - self.right.sum() / self.actual.sum()))

    @property
    def precision(self) -> Array:
        """For each class, and NaN where it is undefined. So are the next two."""
        return _ratio(self.right, self.predicted)

    @property
    def recall(self) -> Array:
        return _ratio(self.right, self.actual)

    @property
    def f1(self) -> Array:
        return _ratio(2 * self.right, self.actual + self.predicted)

    @property
    def macro_f1(self) -> float:
        return float(np.nanmean(self.f1))

    @property
    def balanced_accuracy(self) -> float:
        return float(np.nanmean(self.recall))


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Labelled rows, with a model's (n_rows, n_classes) log probabilities."""

    log_p: Array
    truth: Array  # class numbers. One past the model's classes is a label that it never saw.
    weight: Array

    @property
    def n_classes(self) -> int:
        return self.log_p.shape[1]

    def take(self, rows: Array) -> Self:
        return replace(
            self, log_p=self.log_p[rows], truth=self.truth[rows], weight=self.weight[rows]
        )

    def choose(self, offsets: Array | None) -> Array:
        return (self.log_p if offsets is None else self.log_p + offsets).argmax(axis=1)

    def counts(self, chosen: Array) -> Counts:
        return Counts.of(self.truth, chosen, self.weight, self.n_classes)

    def log_loss(self) -> float:
        of_truth = self.log_p[np.arange(len(self.truth)), self.truth]
        return -float(np.average(of_truth.clip(np.log(SMALLEST_PROBABILITY)), weights=self.weight))

    def ranking(self, place: int) -> Ranking:
        """By the probability of one class. Log odds still differ where that rounds to 1."""
        against = self.log_p[:, 1 - place] if self.n_classes == 2 else 0.0
        return Ranking.of(self.log_p[:, place] - against, self.truth == place, self.weight)

    def ranking_measures(self, positive: int | None) -> dict[str, float]:
        """The positive class's, or else the means over the classes that have rows."""
        present = np.unique(self.truth[self.truth < self.n_classes])
        rankings = map(self.ranking, present.tolist() if positive is None else [positive])
        pairs = [(each.roc_auc, each.average_precision) for each in rankings] or [(np.nan,) * 2]
        roc_auc, average_precision = np.mean(pairs, axis=0).tolist()
        return {"roc_auc": roc_auc, "average_precision": average_precision}


def defined(value: float) -> float | None:
    """None for NaN, which JSON cannot hold."""
    return None if np.isnan(value) else float(value)


def _ratio(part: Array, whole: Array) -> Array:
    return np.divide(part, whole, out=np.full(len(part), np.nan), where=whole > 0)
