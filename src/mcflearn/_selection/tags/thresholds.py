"""Chooses a threshold for each tag from out-of-fold probabilities.

Adding a tag raises an F1 score if its probability is above half of that score. So with calibrated
probabilities no threshold has to be searched for, which on a rare tag's few rows would follow
chance: it is enough to measure the F1, and that is far steadier.
"""

import numpy as np

from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.tags.rule import TagRule
from mcflearn._utils.tags.link import TagLink

# For each metric, how much micro F1 and macro F1 count. By default it is their sum.
MIXES = {None: (1.0, 1.0), "f1": (1.0, 0.0), "error": (1.0, 0.0), "macro_f1": (0.0, 1.0)}
# A tag's own F1 is drawn to that of all tags as if by this many true and predicted rows. The F1 of
# all is drawn to 1 likewise, so that a handful of rows leave the thresholds near one half.
PRIOR_ROWS = 10
# The thresholds and the F1 depend on each other, and settle within this many rounds.
ROUNDS = 6
# No round sets a threshold below this.
LEAST_THRESHOLD = 0.01


def choose_tag_rule(held_out: OutOfFold, metric: str | None = None) -> TagRule:
    """The rule for the best of a metric in `MIXES`, from scores that are log odds."""
    link, (of_micro, of_macro) = TagLink(), MIXES[metric]
    weight = held_out.weight / held_out.weight.mean()
    truth, n_tags = held_out.target, held_out.target.shape[1]
    at_least_one = bool(truth.any(axis=1).all())
    lowest = TagRule(np.full(n_tags, LEAST_THRESHOLD), at_least_one)
    rows, tags = np.nonzero(lowest.classes(held_out.scores, link))
    chances = link.probabilities(held_out.scores[rows, tags])
    is_forced = at_least_one & (held_out.scores.argmax(axis=1)[rows] == tags)
    n_true, is_true, weight = weight @ truth, truth[rows, tags], weight[rows]

    thresholds = np.full(n_tags, 0.25)
    for _ in range(ROUNDS):
        chosen = weight * (is_forced | (chances > thresholds[tags]))
        hits = np.bincount(tags, chosen * is_true, n_tags)
        sizes = np.bincount(tags, chosen, n_tags) + n_true
        micro = (2 * hits.sum() + PRIOR_ROWS) / (sizes.sum() + PRIOR_ROWS)
        own = (2 * hits + PRIOR_ROWS * micro) / (sizes + PRIOR_ROWS)
        # One pair moves the macro F1 this many times as far as it moves the micro F1.
        leverage = of_macro * sizes.mean() / (sizes + PRIOR_ROWS)
        mixed = (of_micro * micro + leverage * own) / (of_micro + leverage)
        thresholds = np.maximum(mixed / 2, LEAST_THRESHOLD)
    return TagRule(thresholds, at_least_one)
