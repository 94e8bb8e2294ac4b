"""The (row, tag) pairs that matter. With hundreds of tags, nearly all are plain negatives."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._types import Array

# For each positive pair, about this many of the highest scores are kept, and as many of the rest.
PAIRS_PER_POSITIVE = 6
FEWEST_PAIRS = 5000
# The cut is placed by about this many scores.
SAMPLED_SCORES = 200_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every positive pair, the negatives with high scores, and a weighted sample of the others."""

    rows: Array  # positions among the held-out rows
    tags: Array
    weight: Array  # 1 for a pair that stands for itself, in a row of average weight

    @classmethod
    def of(cls, held_out: OutOfFold) -> Self:
        scores, rng = held_out.scores, np.random.default_rng(0)
        wanted = max(FEWEST_PAIRS, PAIRS_PER_POSITIVE * int(np.count_nonzero(held_out.target)))
        share = min(1.0, wanted / scores.size)
        sample = scores.ravel()[rng.integers(scores.size, size=min(scores.size, SAMPLED_SCORES))]
        is_sure = held_out.target | (scores > np.quantile(sample, 1 - share))
        rows, tags = np.nonzero(is_sure | (rng.random(scores.shape, np.float32) < share))
        # Weights that add up to less than the number of rows are shares, not counts.
        weight = held_out.weight / min(1, held_out.weight.mean())
        return cls(rows, tags, weight[rows] / np.where(is_sure[rows, tags], 1, share))

    def as_two_classes(self, held_out: OutOfFold) -> OutOfFold:
        """Each pair as a row with one score, whose class says whether it has the tag."""
        scores, truth = (each[self.rows, self.tags] for each in (held_out.scores, held_out.target))
        return OutOfFold(self.rows, scores[:, None], truth.astype(np.intp), self.weight)
