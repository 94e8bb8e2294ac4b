"""How well chosen tags match the true ones. Both are boolean (n_rows, n_tags) arrays."""

import numpy as np

from mcflearn._types import Array


def f1_errors(chosen: Array, truth: Array, weight: Array) -> Array:
    """Each row's part in 1 - micro F1, which is their weighted mean.

    Examples
    --------
    >>> f1_errors(np.eye(2, dtype=bool), np.tri(2, dtype=bool), np.ones(2)).tolist()
    [0.0, 0.4]
    """
    size = np.average(chosen.sum(axis=1) + truth.sum(axis=1), weights=weight)
    return (chosen != truth).sum(axis=1) / (size or 1.0)


def f1_error(chosen: Array, truth: Array, weight: Array) -> float:
    """1 - micro F1."""
    return min(1.0, float(np.average(f1_errors(chosen, truth, weight), weights=weight)))


def constant_error(shares: Array) -> float:
    """1 - micro F1 of giving every row the commonest tags, as many of them as does best.

    ``shares`` has the share of the rows that each tag is on.
    """
    hits = np.sort(shares)[::-1].cumsum()
    return float(1 - (2 * hits / (np.arange(1, len(hits) + 1) + hits[-1])).max())
