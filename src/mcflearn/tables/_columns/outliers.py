"""Values so far from a column's others that they are likelier slips or codes for "unknown"."""

import numpy as np

from mcflearn._types import Array

_FEWEST_DISTINCT = 10
# In widths of the middle four fifths, which for a normal column makes 14 standard deviations.
_REACH = 5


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
