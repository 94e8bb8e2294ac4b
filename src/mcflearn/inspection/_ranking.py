"""The probabilities that an evaluation keeps, for AUC, average precision and their curve."""

from typing import NamedTuple, Self

import numpy as np

from mcflearn._selection.measures import ScoredRows
from mcflearn._selection.ranking import Ranking
from mcflearn._types import Array

# Past this many rows times classes (160 MB), the measures come from a random sample of the rows.
MOST_PROBABILITIES = 20_000_000
CURVE_POINTS = 200


class PrecisionRecall(NamedTuple):
    recall: Array  # rising
    precision: Array
    label: str | None  # the positive class, or None where all pairs of row and class are pooled
    share: float  # the precision of guessing

    @classmethod
    def of(cls, ranking: Ranking, label: str | None = None) -> Self | None:
        """At evenly spaced recalls. None if no row is positive."""
        if not ranking.hits[-1]:
            return None
        recall, precision = ranking.recall, ranking.precision
        points = np.unique(recall.searchsorted(np.linspace(0, 1, CURVE_POINTS + 1)[1:]))
        return cls(recall[points], precision[points], label, float(precision[-1]))


class KeptProbabilities:
    def __init__(self) -> None:
        self._parts: list[tuple[Array, Array]] = []
        self._size, self._share, self._rng = 0, 1.0, np.random.default_rng(0)

    def add(self, log_p: Array, truth: Array) -> None:
        self._keep(log_p, truth, self._share)
        if self._size > MOST_PROBABILITIES:
            parts, self._parts, self._size, self._share = self._parts, [], 0, self._share / 2
            for part in parts:
                self._keep(*part, 1 / 2)

    def rows(self) -> ScoredRows:
        log_p, truth = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts = [(log_p, truth)]
        return ScoredRows(log_p, truth, np.ones(len(truth)))

    def curve(self, positive: int | None, labels: list[str]) -> PrecisionRecall | None:
        rows = self.rows()
        if positive is not None:
            return PrecisionRecall.of(rows.ranking(positive), labels[positive])
        # A tenth as many pairs draw the same line, and sort ten times as fast.
        count = max(1, MOST_PROBABILITIES // 10 // rows.n_classes)
        rows = rows.take(np.random.default_rng(0).permutation(len(rows.truth))[:count])
        is_true = rows.truth[:, None] == np.arange(rows.n_classes)
        return PrecisionRecall.of(Ranking.of(rows.log_p.ravel(), is_true.ravel()))

    def _keep(self, log_p: Array, truth: Array, share: float) -> None:
        kept = self._rng.random(len(truth)) < share
        self._parts.append((log_p[kept], truth[kept]))
        self._size += self._parts[-1][0].size
