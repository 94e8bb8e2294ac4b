"""How sure a model must be before it answers, for its answers to keep a promised precision."""

import numpy as np

from mcflearn._selection.metrics import lower_share
from mcflearn._selection.ranking import Ranking
from mcflearn._types import Array

# The margin, in standard errors: a one-sided 90% bound. The smallest of three that kept the promise
# within a point in 95% of half splits of out-of-fold training scores, pooled over twelve text sets.
MARGIN = 1.282
# No single answer may be this many times likelier to be wrong than the promise allows on average.
# Otherwise easy rows pay for wild guesses, and the promise breaks once new rows are harder. Of six
# limits, this fell least short on held-out training texts that lost words or were of another
# domain. docs/decisions.md has both trials.
MOST_RISK = 2
NEVER = 1.0


def fit_floor(
    confidence: Array, right: Array, weight: Array, n_rows: float, promise: float
) -> float:
    """The lowest probability above which the answers keep the promise, or `NEVER`.

    ``n_rows`` is how many independent rows these are, which is fewer if they are repeated.
    """
    if not len(confidence):
        return NEVER
    ranking = Ranking.of(confidence, right, weight)
    least = max(0.0, 1 - MOST_RISK * (1 - promise))
    kept = np.flatnonzero((_bounds(ranking, weight, n_rows) >= promise) & (ranking.scores > least))
    return max(float(ranking.thresholds[kept[-1]]), least) if len(kept) else NEVER


def best_promise(confidence: Array, right: Array, weight: Array, n_rows: float) -> float:
    """The highest precision, in whole percent, that `fit_floor` could keep."""
    if not len(confidence):
        return 0.0
    ranking = Ranking.of(confidence, right, weight)
    kept = np.minimum(_bounds(ranking, weight, n_rows), 1 - (1 - ranking.scores) / MOST_RISK)
    return float(np.floor(100 * kept.max()) / 100)


def _bounds(ranking: Ranking, weight: Array, n_rows: float) -> Array:
    """Lower bounds on the precision at each floor. Unequal weights make rows count for fewer."""
    shares = weight / weight.sum()
    effective_rows = n_rows / (len(shares) * (shares @ shares))
    answered = ranking.answered / ranking.answered[-1] * effective_rows
    return lower_share(ranking.precision.clip(0, 1), answered, MARGIN)
