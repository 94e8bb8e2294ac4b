"""Values so far from a column's others that they are likelier slips or codes for "unknown"."""

import numpy as np

from mcflearn._types import Array

_FEWEST_DISTINCT = 10
# In widths of the middle four fifths, which for a normal column makes 14 standard deviations.
_REACH = 5
# A long tail thins out gradually. An outlier is this many times as far from the middle as the next
# value, and there are at most so many different ones; more make a cluster, which a curve can fit.
_LEAP, _MOST_OUTLIERS = 4, 20


def fences(values: Array) -> tuple[float, float]:
    """The lowest and highest plausible value. A side with nothing beyond it is left open.

    Each distinct value counts once, so that a frequent -999 does not pass for usual.

    Examples
    --------
    >>> fences(np.array([*range(10), 999, 999, 999]))
    (-inf, 49.0)
    """
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) < _FEWEST_DISTINCT:
        return -np.inf, np.inf
    tenth = len(distinct) // 10
    first, last = float(distinct[tenth]), float(distinct[-1 - tenth])
    low, high = first - _REACH * (last - first), last + _REACH * (last - first)
    return low if distinct[0] < low else -np.inf, high if distinct[-1] > high else np.inf


def isolated(values: Array) -> tuple[float, ...]:
    """The values beyond the fences that a leap separates from the rest.

    Examples
    --------
    >>> isolated(np.array([*range(20), -999, -999.0])), isolated(np.exp(np.arange(40) ** 2 / 80))
    ((-999.0,), ())
    """
    low, high = fences(values)
    if np.isinf([low, high]).all():
        return ()
    distinct = np.unique(values[~np.isnan(values)])
    middle, found = len(distinct) // 2, []
    for side in (distinct[middle::-1], distinct[middle:]):
        distances = np.abs(side / 2 - side[0] / 2)
        leaps = (distances[1:] / _LEAP > distances[:-1]) & ((side < low) | (side > high))[1:]
        if leaps.any() and len(beyond := side[1 + leaps.argmax() :]) <= _MOST_OUTLIERS:
            found += beyond.tolist()
    return tuple(sorted(found))
