"""Where things go in a chart or a shaded grid. The templates draw them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mcflearn._types import Array
from mcflearn.inspection._shape_views import compact, round_values

# Labels that are longer than this in all would not fit across a phone, and stand upright.
ACROSS = 28


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: list[tuple[float, str]]
    is_logarithmic: bool = False

    @classmethod
    def around(cls, title: str, low: float, high: float, is_share: bool = False) -> Self:
        """An axis that ends on round values."""
        values = round_values(low, high, 5)
        labels = [f"{100 * value:.3g}%" for value in values] if is_share else compact(values)
        return cls(title, values[0], values[-1], list(zip(values, labels, strict=True)))

    def at(self, values: ArrayLike) -> Array:
        """How far along it they lie, from 0 to 1."""
        low, high, values = (
            np.log(each) if self.is_logarithmic else np.asarray(each)
            for each in (self.low, self.high, values)
        )
        return (values - low) / (high - low or 1)


class Point(NamedTuple):
    x: float
    y: float
    tip: str


@dataclass
class Chart:
    """``guide`` is a dashed line's heights at the two ends, and ``spread`` a histogram."""

    x: Axis
    y: Axis
    lines: Sequence[Sequence[Point]] = ()
    dots: Sequence[Point] = ()
    marked: Point | None = None
    guide: tuple[float, float] | None = None
    spread: Sequence[float] = field(default_factory=list)


class Cell(NamedTuple):
    """``shade`` runs from -1, red, to 1, blue."""

    text: str
    shade: float
    tip: str


class Grid(NamedTuple):
    row_title: str
    column_title: str
    row_names: Sequence[str]
    column_names: Sequence[str]
    cells: list[list[Cell]]

    @property
    def upright(self) -> bool:
        return sum(len(name) + 1 for name in self.column_names) > ACROSS
