"""HTML and SVG in which a string is text unless it was made here."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from mcflearn.cli.terminal import figure, visible

WIDTH, HEIGHT = 460, 300
LEFT, RIGHT, TOP, BOTTOM = 68, 440, 12, 252


class Markup(str):
    """A string that is already safe to put in a page."""


def tag(name: str, *children: Any, **attributes: Any) -> Markup:
    """An element. Every attribute, and every child that is not `Markup`, is escaped.

    Examples
    --------
    >>> print(tag("p", "a < b", tag("b", 1), class_="note"))
    <p class="note">a &lt; b<b>1</b></p>
    """
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_text(value)}"'
        for key, value in attributes.items()
    )
    inner = "".join(child if isinstance(child, Markup) else _text(child) for child in children)
    return Markup(f"<{name}{pairs}>{inner}</{name}>")


def _text(value: Any) -> str:
    return escape(visible(" ".join(str(value).splitlines())))


def table(rows: Sequence[Sequence[Any]], numeric: Iterable[int] = ()) -> Markup:
    """The first row is the header."""
    kinds = dict.fromkeys(numeric, "number")

    def line(cells: Sequence[Any], name: str) -> Markup:
        made = (tag(name, c, class_=kinds.get(i, "text")) for i, c in enumerate(cells))
        return tag("tr", *made)

    return tag("table", line(rows[0], "th"), *(line(row, "td") for row in rows[1:]))


class _Axis:
    def __init__(self, low: float, high: float, start: int, end: int, is_share: bool) -> None:
        span = high - low or abs(high) or 1.0
        power = 10 ** math.floor(math.log10(span / 5))
        step = next(power * k for k in (1, 2, 5, 10) if span / (power * k) <= 6)
        first = math.floor(low / step + 1e-9)
        last = max(first + 1, math.ceil(high / step - 1e-9))
        self.ticks = [k * step for k in range(first, last + 1)]
        self._start, self._end, self._is_share = start, end, is_share

    def at(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0] or 1)
        return round(self._start + share * (self._end - self._start), 1)

    def label(self, value: float) -> str:
        return f"{100 * value:.3g}%" if self._is_share else figure(value, False)


def chart(
    points: Sequence[tuple[float, float, str]],
    titles: tuple[str, str],
    limits: tuple[float, float, float, float],
    shares: tuple[bool, bool] = (True, True),
    *,
    joined: bool = True,
    diagonal: bool = False,
) -> Markup:
    """Plot (x, y, tooltip) points. ``limits`` are x's lowest and highest, then y's."""
    x = _Axis(limits[0], limits[1], LEFT, RIGHT, shares[0])
    y = _Axis(limits[2], limits[3], BOTTOM, TOP, shares[1])
    parts = []
    for tick in x.ticks:
        parts.append(tag("line", x1=x.at(tick), x2=x.at(tick), y1=TOP, y2=BOTTOM))
        parts.append(tag("text", x.label(tick), x=x.at(tick), y=BOTTOM + 18))
    for tick in y.ticks:
        parts.append(tag("line", x1=LEFT, x2=RIGHT, y1=y.at(tick), y2=y.at(tick)))
        parts.append(tag("text", y.label(tick), x=LEFT - 6, y=y.at(tick) + 4, class_="end"))
    parts.append(tag("text", titles[0], x=(LEFT + RIGHT) // 2, y=HEIGHT - 6))
    parts.append(
        tag("text", titles[1], transform=f"translate(12 {(TOP + BOTTOM) // 2}) rotate(-90)")
    )
    if diagonal:
        parts.append(tag("line", x1=LEFT, y1=BOTTOM, x2=RIGHT, y2=TOP, class_="ideal"))
    if joined:
        parts.append(tag("polyline", points=" ".join(f"{x.at(a)},{y.at(b)}" for a, b, _ in points)))
    radius = 4 if len(points) <= 20 else 2
    parts += [
        tag("circle", tag("title", tip), cx=x.at(a), cy=y.at(b), r=radius) for a, b, tip in points
    ]
    label = f"{titles[1]} against {titles[0]}"
    return tag("svg", *parts, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=label)
