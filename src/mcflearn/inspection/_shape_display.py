"""A table model's curves and pairs, drawn with matplotlib."""

import math
import textwrap
from collections.abc import Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Self

import numpy as np

from mcflearn._io.files.errors import listed
from mcflearn._utils.extras import import_extra
from mcflearn._utils.parameters import check_count
from mcflearn.inspection import _shape_views as views
from mcflearn.linear_model._shapes import Shape

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from mcflearn.tables._fitted import PredictsTables

PANEL_INCHES = 3.6, 2.8
# The spread of the rows takes this share of a curve's panel.
SPREAD_HEIGHT = 0.15


class ShapeDisplay:
    """What each column of a table adds to the prediction, and what each pair adds to that.

    A number is drawn as a curve, over a histogram of the training rows. A category is drawn as
    bars, with each level's share of the rows. A pair is a heat map, for the class that it affects
    most. Effects are measured from their average over the training rows, in the target's units or
    in log odds.

    Parameters
    ----------
    shapes : list of Shape
        One for each panel, as ``model.shapes()`` gives them.
    outputs : list of str, optional
        The class or tag that each score speaks for. The six that are most affected are drawn.
    units : str, default="score"
        What the effects are measured in.

    Attributes
    ----------
    figure_ : matplotlib Figure
    axes_ : list of matplotlib Axes
        One for each shape.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from mcflearn import ShapeDisplay, TableRegressor
    >>> patients = load_diabetes(as_frame=True, scaled=False).frame
    >>> model = TableRegressor(estimate_error=False).fit(patients, "target")
    >>> display = ShapeDisplay.from_estimator(model, ["bmi", "bp"])
    >>> [ax.get_title() for ax in display.axes_]
    ['bmi', 'bp']
    """

    def __init__(
        self, shapes: Sequence[Shape], outputs: Sequence[str] | None = None, units: str = "score"
    ) -> None:
        self.shapes, self.outputs, self.units = shapes, outputs, units

    @classmethod
    def from_estimator(
        cls,
        model: "PredictsTables",
        columns: int | str | Sequence[str] = 9,
        *,
        ax: "Axes | Sequence[Axes] | None" = None,
        n_cols: int = 3,
    ) -> Self:
        """Plot the effects that a model has learned.

        Parameters
        ----------
        model : TableClassifier or TableRegressor
            It must have been fitted.
        columns : int, str or list of str, default=9
            How many of the strongest effects to draw, or their names in ``model.shapes()``, such
            as ``"age"``, ``"pickup (hour)"`` or ``"age & income"``.
        ax : matplotlib Axes or a list of them, optional
            One for each effect. None makes a new figure.
        n_cols : int, default=3
            The panels in each row of a new figure.

        Returns
        -------
        ShapeDisplay
        """
        if not hasattr(model, "shapes") or not hasattr(model, "predictor_"):
            raise ValueError(
                f"model must be a fitted TableClassifier or TableRegressor, got {model!r}."
            )
        predictor = model.predictor_
        shapes = views.shapes_to_show(predictor)
        if isinstance(columns, int | np.integer):
            shapes = shapes[: check_count("columns", columns)]
        else:
            names = [columns] if isinstance(columns, str) else columns
            shapes = [_named(shapes, name) for name in names]
        display = cls(shapes, views.output_names(predictor), views.units(predictor))
        return display.plot(ax, n_cols=n_cols)

    def plot(self, ax: "Axes | Sequence[Axes] | None" = None, *, n_cols: int = 3) -> Self:
        """Draw the panels.

        Parameters
        ----------
        ax : matplotlib Axes or a list of them, optional
            One for each shape. None makes a new figure.
        n_cols : int, default=3
            The panels in each row of a new figure.

        Returns
        -------
        self
        """
        if not self.shapes:
            raise ValueError("There is nothing to draw: only numbers and categories have shapes.")
        count = len(self.shapes)
        self.axes_ = _panels(count, n_cols) if ax is None else list(np.ravel(np.array(ax, object)))
        if len(self.axes_) != count:
            raise ValueError(f"ax must hold {count} axes, one a shape; got {len(self.axes_)}.")
        self.figure_, outputs = self.axes_[0].figure, views.main_outputs(self.shapes)
        names = self.outputs or [str(k) for k in range(self.shapes[0].effect.shape[-1])]
        # Users' names are text, even with dollar signs in them.
        with import_extra("matplotlib", "plot").rc_context({"text.parse_math": False}):
            for panel, shape in zip(self.axes_, self.shapes, strict=True):
                panel.set_title(
                    textwrap.fill(shape.name, 36, break_long_words=False), size="medium"
                )
                if len(shape.scales) == 2:
                    _heat_map(panel, shape, names, self.units)
                else:
                    draw = _bars if views.is_discrete(shape.scales[0]) else _curve
                    draw(panel, shape, outputs, f"Effect on {self.units}")
            if len(names) > 1 and any(len(shape.scales) == 1 for shape in self.shapes):
                line = import_extra("matplotlib.lines", "plot").Line2D
                keys = [line([], [], color=f"C{k}") for k in range(len(outputs))]
                labels = [f" {names[output]}" for output in outputs]  # or "_a" would be hidden
                if ax is None:
                    self.figure_.legend(keys, labels, loc="outside lower center", ncols=n_cols)
                else:
                    self.axes_[0].legend(keys, labels)
        return self


def _named(shapes: list[Shape], name: str) -> Shape:
    by_name = {shape.name: shape for shape in shapes}
    if name not in by_name:
        alike = get_close_matches(str(name), by_name) or list(by_name)
        raise ValueError(f"The model has no effect named {name!r}. It has {listed(alike)}.")
    return by_name[name]


def _panels(count: int, n_cols: int) -> list["Axes"]:
    n_cols = min(count, check_count("n_cols", n_cols))
    n_rows = math.ceil(count / n_cols)
    size = PANEL_INCHES[0] * n_cols, PANEL_INCHES[1] * n_rows
    figure = import_extra("matplotlib.pyplot", "plot").figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(n_rows, n_cols)
    return [figure.add_subplot(grid[place]) for place in range(count)]


def _curve(ax: "Axes", shape: Shape, outputs: list[int], label: str) -> None:
    (scale,), effect = shape.scales, shape.effect[:, outputs]
    ax.plot(scale.values, effect)
    ax.axhline(0, color="grey", linewidth=0.6, linestyle="--")
    edges, shares = views.spread(scale)
    heights = SPREAD_HEIGHT * shares / (shares.max() or 1)
    ax.fill_between(
        edges,
        np.r_[heights, 0],
        step="post",
        transform=ax.get_xaxis_transform(),
        color="0.8",
        linewidth=0,
    )
    if views.is_logarithmic(scale):
        ax.set_xscale("log")
        ax.minorticks_off()
    ticks, span = views.ticks(scale, 4), np.ptp(effect)
    ax.set_xticks(ticks, views.tick_labels(scale, ticks))
    ax.set(ylabel=label, ylim=(effect.min() - 1.5 * SPREAD_HEIGHT * span, effect.max() + span / 20))


def _bars(ax: "Axes", shape: Shape, outputs: list[int], label: str) -> None:
    (scale,), effect = views.thinned(shape)
    places, height = np.arange(len(effect)), 0.8 / len(outputs)
    for k, output in enumerate(outputs):
        ax.barh(places - 0.4 + (k + 0.5) * height, effect[:, output], height, color=f"C{k}")
    ax.axvline(0, color="grey", linewidth=0.6)
    levels = zip(views.point_labels(scale), scale.shares, strict=True)
    names = [f"{views.short(name, 22)} ({share:.1%})" for name, share in levels]
    ax.set_yticks(places, names, size="small")
    ax.set(xlabel=label, ylim=(len(places) - 0.5, -0.5))


def _heat_map(ax: "Axes", shape: Shape, names: Sequence[str], units: str) -> None:
    [output] = views.main_outputs([shape], 1)
    (down, across), effect = views.thinned(shape)
    largest = np.abs(effect[..., output]).max()
    colours = {"cmap": "RdBu", "vmin": -largest, "vmax": largest}
    image = ax.imshow(effect[..., output], origin="lower", aspect="auto", **colours)
    rows, columns = ([views.short(n, 16) for n in views.point_labels(s)] for s in (down, across))
    ax.set_yticks(range(len(rows)), rows, size="small")
    ax.set_xticks(range(len(columns)), columns, size="small", rotation=90 * (len(columns) > 3))
    ax.set(xlabel=across.name, ylabel=down.name)
    ax.figure.colorbar(image, ax=ax, label=units + f" of {names[output]}" * (len(names) > 1))
