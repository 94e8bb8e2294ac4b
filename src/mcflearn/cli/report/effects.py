"""The report's figures of what the model has learned: curves, categories and pairs."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mcflearn.cli.report.charts import Axis, Cell, Chart, Grid, Point
from mcflearn.inspection import _shape_views as views
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._shapes import Shape

MOST_CURVES, MOST_PAIRS = 60, 12
# Every panel has its own scale, so a negligible effect would look as large as the strongest. Those
# below this share of it fold away, as do all but the first few.
NEGLIGIBLE, MOST_IN_SIGHT = 0.02, 12


class Level(NamedTuple):
    name: str
    share: float
    effects: list[str]
    lengths: list[float]  # of the bars, from -1 to 1


@dataclass
class Panel:
    """A chart for a number, levels for a category, or a grid for a pair."""

    name: str
    note: str
    chart: Chart | None = None
    levels: list[Level] = field(default_factory=list)
    grid: Grid | None = None


class Effects(NamedTuple):
    units: str
    outputs: list[str]  # those that are drawn
    n_outputs: int
    curves: list[Panel]
    n_in_sight: int
    pairs: list[Panel]
    n_left_out: int


def draw_effects(predictor: Predictor) -> Effects | None:
    if not (shapes := views.shapes_to_show(predictor)):
        return None
    names, outputs = views.output_names(predictor), views.main_outputs(shapes)
    curves = [s for s in shapes if len(s.scales) == 1][:MOST_CURVES]
    pairs = [s for s in shapes if len(s.scales) == 2][:MOST_PAIRS]
    return Effects(
        views.units(predictor),
        [names[output] for output in outputs],
        len(names),
        [(_levels if views.is_discrete(s.scales[0]) else _curve)(s, outputs) for s in curves],
        max(1, sum(s.size >= NEGLIGIBLE * shapes[0].size for s in curves[:MOST_IN_SIGHT])),
        [_pair(shape, names) for shape in pairs],
        len(shapes) - len(curves) - len(pairs),
    )


def _typical(shape: Shape) -> str:
    return f"typically ±{views.number(shape.size, 2)}"


def _curve(shape: Shape, outputs: list[int]) -> Panel:
    (scale,), effect = shape.scales, shape.effect[:, outputs]
    ticks, labels = views.ticks(scale), views.point_labels(scale)
    named = list(zip(ticks.tolist(), views.tick_labels(scale, ticks), strict=True))
    x = Axis("", scale.values[0], scale.values[-1], named, views.is_logarithmic(scale))
    lines = [
        [
            Point(value, amount, f"{label}: {amount:+.3g}")
            for value, amount, label in zip(scale.values, line, labels, strict=True)
        ]
        for line in effect.T
    ]
    shares, y = views.spread(scale)[1], Axis.around("", effect.min(), effect.max())
    chart = Chart(x, y, lines, guide=(0, 0), spread=(shares / (shares.max() or 1)).tolist())
    return Panel(shape.name, _typical(shape) + ", logarithmic axis" * x.is_logarithmic, chart)


def _levels(shape: Shape, outputs: list[int]) -> Panel:
    (scale,), effect = views.thinned(shape)
    effect, n_levels = effect[:, outputs], len(shape.scales[0].values)
    largest = np.abs(effect).max() or 1
    amounts = [views.signed(row, largest) for row in effect]
    rows = views.point_labels(scale), scale.shares.tolist(), amounts, (effect / largest).tolist()
    cut = f", the {len(effect)} commonest of {n_levels:,}" * (len(effect) < n_levels)
    reach = f", at most ±{views.number(largest, 2)}" * (len(outputs) > 1)
    return Panel(shape.name, _typical(shape) + reach + cut, levels=list(map(Level, *rows)))


def _pair(shape: Shape, names: list[str]) -> Panel:
    [output] = views.main_outputs([shape], 1)
    (down, across), effect = views.thinned(shape)
    effect, rows, columns = effect[..., output], *map(views.point_labels, (down, across))
    largest = np.abs(effect).max() or 1
    cells = [
        [
            Cell("", amount / largest, f"{row} and {column}: {amount:+.3g}")
            for column, amount in zip(columns, amounts, strict=True)
        ]
        for row, amounts in zip(rows, effect, strict=True)
    ]
    if not views.is_discrete(down):  # numbers rise upwards
        rows, cells = rows[::-1], cells[::-1]
    note = f"from {views.number(effect.min(), 2)} to +{views.number(effect.max(), 2)}"
    note += f", for {names[output]}" * (len(names) > 1)
    return Panel(shape.name, note, grid=Grid(down.name, across.name, rows, columns, cells))
