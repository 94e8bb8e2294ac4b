"""Curves and pairs made ready to show, for `ShapeDisplay`, the report and ``explain`` alike."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from mcflearn._types import Array
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._shapes import Scale, Shape

# More lines than this cannot be told apart by colour, nor more cells labelled on one side.
MOST_OUTPUTS, MOST_POINTS = 6, 12
SPREAD_BINS = 30
# An axis is logarithmic if nine rows in ten would otherwise crowd into this share of it.
CROWDED = 0.15
_EPOCH, _LEAP_YEAR = datetime(1970, 1, 1), datetime(2000, 1, 1)
_TICKS = {
    "day of year": (0, 91, 182, 274),  # the first of January, April, July and October
    "hour": (0, 6, 12, 18, 24),
    "time": (0, 0.25, 0.5, 0.75, 1),
}


def output_names(predictor: Predictor) -> list[str]:
    """What each score speaks for. With two classes there is one, for the second."""
    return predictor.labels[-predictor.n_outputs :] or [predictor.target]


def units(predictor: Predictor) -> str:
    """What the effects are measured in."""
    if predictor.kind == "number":
        return predictor.target
    return "log odds" + (f" of {predictor.labels[1]}" if len(predictor.labels) == 2 else "")


def shapes_to_show(predictor: Predictor) -> list[Shape]:
    """Those with any effect, strongest first, in the target's units or calibrated log odds.

    Each is measured from its average over the training rows.
    """
    factor = 1.0 if predictor.link is None else predictor.link.scale
    centred = []
    for shape in predictor.shapes():
        mean = shape.effect
        for scale in shape.scales:
            mean = np.tensordot(scale.shares / scale.shares.sum(), mean, 1)
        centred.append(Shape(shape.scales, factor * (shape.effect - mean)))
    return [shape for shape in centred if shape.size > 0]


def main_outputs(shapes: Sequence[Shape], count: int = MOST_OUTPUTS) -> list[int]:
    """The outputs that these shapes move most, in their own order."""
    variances = np.zeros(shapes[0].effect.shape[-1])
    for shape in shapes:
        squares = np.square(shape.effect)
        for scale in shape.scales:
            squares = np.tensordot(scale.shares, squares, 1)
        variances += squares
    return sorted(np.argsort(-variances, kind="stable")[:count].tolist())


def is_discrete(scale: Scale) -> bool:
    return bool(scale.levels) or scale.kind == "yes/no"


def thinned(shape: Shape, count: int = MOST_POINTS) -> Shape:
    """At most ``count`` points a side: the commonest levels, or points across the whole range."""
    scales, effect = [], shape.effect
    for axis, scale in enumerate(shape.scales):
        n_points = len(scale.values)
        if scale.kind == "category":
            kept = np.argsort(-scale.shares, kind="stable")[:count]
        elif is_discrete(scale):
            kept = np.arange(n_points)
        else:
            kept = np.linspace(0, n_points - 1, min(count, n_points)).round().astype(int)
        levels = tuple(scale.levels[point] for point in kept) if scale.levels else ()
        scales.append(Scale(scale.name, scale.kind, scale.values[kept], scale.shares[kept], levels))
        effect = effect.take(kept, axis)
    return Shape(tuple(scales), effect)


def point_labels(scale: Scale) -> list[str]:
    if scale.levels:
        return [level or "(empty)" for level in scale.levels]
    return value_labels(scale, scale.values)


def value_labels(scale: Scale, values: Array) -> list[str]:
    """Values in the variable's own units, with as many digits as tell them apart."""
    kind, span = scale.kind, float(np.ptp(scale.values))
    if kind == "yes/no":
        return ["yes" if value else "no" for value in values]
    if kind == "day of year":
        days = [_LEAP_YEAR + timedelta(int(value) % 366) for value in values]
        return [f"{day.day} {day:%b}" for day in days]
    if kind in ("time", "hour"):
        minutes = np.rint(values * (1440 if kind == "time" else 60)).astype(int)
        return [f"{minute // 60}:{minute % 60:02}" for minute in minutes]
    if kind == "date":
        pattern = "%Y-%m-%d" if span > 7 else "%d %b %H:%M"
        return [format(_EPOCH + timedelta(value), pattern) for value in values.tolist()]
    per_day, unit = _unit(scale)
    for digits in range(3, 16):
        labels = [number(value * per_day, digits) + unit for value in values.tolist()]
        if len(set(labels)) == len(set(values.tolist())):
            break
    return labels


def number(value: float, digits: int = 3) -> str:
    """Whole numbers in full, and a year without a comma.

    Examples
    --------
    >>> [number(value) for value in (0.012345, 2010.0, -123456.7, 3e20)]
    ['0.0123', '2010', '-123,457', '3e+20']
    """
    if (abs(value) >= 10**digits - 0.5 or value % 1 == 0) and abs(value) < 1e12:
        return format(value + 0.0, ",.0f" if abs(value) >= 1e4 else ".0f")
    return f"{value:.{digits}g}"


def signed(amounts: Array, largest: float) -> list[str]:
    """With the decimals that give the largest of their kind three digits.

    Examples
    --------
    >>> signed(np.array([15.31, -0.254, -0.001]), 15.31)
    ['+15.3', '-0.3', '+0.0']
    """
    decimals = max(0, 2 - math.floor(math.log10(largest or 1)))
    spec = f"+z,.{decimals}f" if decimals < 8 and largest < 1e12 else "+.3g"
    return [format(amount, spec) for amount in amounts.tolist()]


def short(text: str, length: int) -> str:
    """Cut between words, unless that would lose much."""
    if len(text) <= length:
        return text
    space = text.rfind(" ", 2 * length // 3, length)
    return text[: length - 1 if space < 0 else space] + "…"


def is_logarithmic(scale: Scale) -> bool:
    low, high = scale.values[[0, -1]]
    if scale.kind != "number" or low <= 0 or high < 100 * low:
        return False
    return bool(np.interp(0.9, scale.shares.cumsum(), scale.values) - low < CROWDED * (high - low))


def ticks(scale: Scale, count: int = 5) -> Array:
    """About ``count`` round values within the variable's range."""
    low, high = scale.values[[0, -1]].tolist()
    if is_logarithmic(scale):
        first, last = math.ceil(math.log10(low)), math.floor(math.log10(high))
        return 10.0 ** np.arange(first, last + 1, math.ceil((last - first + 1) / count))
    per_day = _unit(scale)[0]
    if scale.kind == "date":  # whose labels are long
        found = np.linspace(low, high, 7)[1::2]
    else:
        found = np.array(
            _TICKS.get(scale.kind) or round_values(low * per_day, high * per_day, count) / per_day
        )
    found = found[(found >= low) & (found <= high)]
    return found if len(found) > 1 else np.unique([low, high])


def tick_labels(scale: Scale, values: Array) -> list[str]:
    return compact(values) if scale.kind == "number" else value_labels(scale, values)


def compact(values: Array) -> list[str]:
    """Round numbers, as an axis shows them.

    Examples
    --------
    >>> compact(np.array([0, 2010, 5e5, 1.5e6, 1_000_002]))
    ['0', '2010', '500k', '1.5M', '1,000,002']
    """
    labels = []
    for value in values.tolist():
        unit, letter = (1e6, "M") if abs(value) >= 1e6 else (1e3, "k")
        is_round = 1e4 <= abs(value) < 1e10 and value % (unit / 10) == 0
        labels.append(f"{value / unit:g}{letter}" if is_round else number(value, 6))
    return labels


def round_values(low: float, high: float, count: int = 6) -> Array:
    """Multiples of 1, 2 or 5 times a power of ten that span a range in about ``count`` steps.

    Examples
    --------
    >>> round_values(-3, 17).tolist()
    [-5.0, 0.0, 5.0, 10.0, 15.0, 20.0]
    """
    span = high - low or abs(high) or 1.0
    power = 10.0 ** math.floor(math.log10(span / count))
    step = next(power * k for k in (1, 2, 5, 10, 20) if span / (power * k) <= count)
    first = math.floor(low / step + 1e-9)
    return step * np.array(range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1), float)


def spread(scale: Scale) -> tuple[Array, Array]:
    """A histogram of the training rows: the bins' edges, and the share of rows in each."""
    is_log = is_logarithmic(scale)
    places = np.log(scale.values) if is_log else scale.values
    bounds = np.r_[places[0], (places[1:] + places[:-1]) / 2, places[-1]]
    edges = np.linspace(places[0], places[-1], SPREAD_BINS + 1)
    if np.all(np.diff(scale.values) == 1) and len(places) <= SPREAD_BINS:  # a bar for each count
        shares = scale.shares[bounds[1:].searchsorted((edges[1:] + edges[:-1]) / 2)]
        return edges, shares / shares.sum()
    # The points are quantiles, so one with far more than the usual share is a value that repeats.
    around = np.minimum(scale.shares, 2 * np.median(scale.shares))
    shares = np.diff(np.interp(edges, bounds, np.r_[0, around.cumsum()]))
    shares += np.histogram(places, edges, weights=scale.shares - around)[0]
    return np.exp(edges) if is_log else edges, shares


def _unit(scale: Scale) -> tuple[float, str]:
    """Lengths of time are held in days. How many of a handier unit make one, and its name."""
    if scale.kind not in ("duration", "difference"):
        return 1.0, ""
    longest = np.abs(scale.values).max()
    handy = ((1.0, " d"), (24.0, " h"), (1440.0, " min"))
    return next((unit for unit in handy if longest * unit[0] >= 3), (86400.0, " s"))
