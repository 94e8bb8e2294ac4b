"""Errors and their 95% intervals. A regression's error is the root mean squared one."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from mcflearn._types import Array
from mcflearn._utils.schema import Part, Schema, integer, optional

_Z = 1.959964
Number = TypeVar("Number", float, Array)


@dataclass(frozen=True)
class Estimate(Part):
    """An error and its 95% interval, on held-out rows that were chosen by a column."""

    column: str
    error: float
    low: float
    high: float
    rows: int

    schema = Schema(column=str, error=float, low=float, high=float, rows=integer)


@dataclass(frozen=True)
class HeldOut(Part):
    """How a way of training did on rows that it had not seen.

    Attributes
    ----------
    error, low, high : float
        The share of rows misclassified, or the root mean squared error, and its 95% interval.
    rows : int
    nested : bool
        Whether the tuning, too, was repeated without those rows.
    without_noise : float or None
        The error of the same model at noise level 0, unless time ran out first or a metric has
        moved the thresholds.
    baseline : float
        The error of always predicting the majority class, or the mean.
    unseen_groups, later_rows : Estimate or None
        The error where whole groups are held out, or the latest rows. They are measured if a
        column looks like a person or device that rows share, or if the rows are in date order.
    """

    error: float
    low: float
    high: float
    rows: int
    nested: bool
    without_noise: float | None
    baseline: float
    unseen_groups: Estimate | None = None
    later_rows: Estimate | None = None

    schema = Schema(
        error=float,
        low=float,
        high=float,
        rows=integer,
        nested=bool,
        without_noise=optional(float),
        baseline=float,
        unseen_groups=optional(Estimate),
        later_rows=optional(Estimate),
    )


def share_interval(share: float, n_rows: float) -> tuple[float, float]:
    """Wilson's interval, which stays honest near 0 and on few rows.

    Examples
    --------
    >>> [round(end, 3) for end in share_interval(0.0, 10)]
    [0.0, 0.278]
    """
    low, high = lower_share(share, n_rows, _Z), 1 - lower_share(1 - share, n_rows, _Z)
    return max(0.0, low), min(1.0, high)


def lower_share(share: Number, n_rows: Number, z: float) -> Number:
    """The lower end of Wilson's interval, ``z`` standard errors down."""
    slack = z**2 / n_rows
    reach = (slack * share * (1 - share) + slack**2 / 4) ** 0.5
    return (share + slack / 2 - reach) / (1 + slack)


def root_mean_square(values: Array) -> float:
    size = np.abs(values).max() or 1.0  # squares of 1e200 would overflow
    return float(size * np.sqrt(np.mean((values / size) ** 2)))


def rmse_interval(rmse: float, residuals: Array, n_rows: int) -> tuple[float, float]:
    """A normal interval for its logarithm. ``residuals`` only tell how heavy the tails are."""
    squares = (residuals / (root_mean_square(residuals) or 1.0)) ** 2
    # A few rows understate the tails, so they are taken to be no lighter than normal ones.
    factor = float(np.exp(_Z * np.sqrt(max(squares.var(), 2) / n_rows) / 2))
    return rmse / factor, rmse * factor
