"""What a column, or a pair of columns, adds to the scores across its range."""

from typing import NamedTuple

import numpy as np

from mcflearn._types import Array


class Scale(NamedTuple):
    """The points of a variable at which an effect is given, in the variable's own units.

    Attributes
    ----------
    name : str
        A column's, or such as ``"pickup (weekday)"`` or ``"dropoff - pickup"``.
    kind : str
        "number", "yes/no" (0 and 1), "date" (days since 1970), "time" (a share of the day),
        "duration" or "difference" (days), "day of year" (0 to 366, as in a leap year) or "hour".
        With ``levels`` it is "category", "weekday" or "empty".
    values : ndarray of shape (n_points,)
        Rising. The effect runs straight from one to the next.
    shares : ndarray of shape (n_points,)
        The share of the training rows at or around each point.
    levels : tuple of str
        The points' names, if they are categories.
    """

    name: str
    kind: str
    values: Array
    shares: Array
    levels: tuple[str, ...] = ()


class Shape(NamedTuple):
    """The effect of one variable, or what two add to their separate effects.

    Attributes
    ----------
    scales : tuple of Scale
        One for a curve, and two for a pair.
    effect : ndarray of shape (n_points, n_outputs) or (n_points, n_points, n_outputs)
        In the units of the scores: the target's, or log odds.
    """

    scales: tuple[Scale, ...]
    effect: Array

    @property
    def name(self) -> str:
        """The variable's name, or the pair's."""
        return " & ".join(scale.name for scale in self.scales)

    @property
    def size(self) -> float:
        """The effect's standard deviation in training, taking a pair to be independent."""
        shares = self.scales[0].shares
        if len(self.scales) == 2:
            shares = np.outer(shares, self.scales[1].shares).ravel()
        effect = self.effect.reshape(len(shares), -1)
        return float(np.sqrt(shares @ np.square(effect - shares @ effect).mean(axis=1)))


def merged(shapes: list[Shape]) -> list[Shape]:
    """One shape for a column of codes, which is read as a number and then as a category."""
    found: dict[str, Shape] = {}
    for shape in shapes:
        line, levels = found.get(shape.name), shape.scales[0].levels
        if line and levels and all(level.lstrip("-").isdecimal() for level in levels):
            codes, points = np.array(levels, float), line.scales[0].values
            along = np.transpose([np.interp(codes, points, output) for output in line.effect.T])
            found[shape.name] = shape._replace(effect=shape.effect + along)
        else:
            found[shape.name + " " * (line is not None)] = shape
    return list(found.values())
