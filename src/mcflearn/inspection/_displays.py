"""Plots, in the manner of scikit-learn's displays. They need matplotlib."""

from collections.abc import Iterator, Mapping, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline

from mcflearn._types import Array, Rows
from mcflearn._utils.extras import import_extra
from mcflearn.inspection._curve import Predicts, RobustnessCurve, robustness_curve
from mcflearn.noise._corrupt import as_generator

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

LOSS_LABELS = {
    "deletion": "Share of features zeroed",
    "missing": "Share of features marked NaN",
}


class RobustnessCurveDisplay:
    """Error against the share of features lost, with one line for each model.

    Parameters
    ----------
    curves : dict from names to RobustnessCurve
        Results of :func:`robustness_curve`, for one noise and one measure.

    Attributes
    ----------
    figure_, ax_
    lines_, bands_ : list
        Each model's mean, and its band of one standard deviation over the masks.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from mcflearn import MCFClassifier, RobustnessCurveDisplay
    >>> X, y = load_digits(return_X_y=True)
    >>> models = {
    ...     f"q = {q}": MCFClassifier(noise="deletion", noise_level=q).fit(X[::2], y[::2])
    ...     for q in (0, 0.5)
    ... }
    >>> display = RobustnessCurveDisplay.from_estimators(models, X[1::2], y[1::2])
    >>> [line.get_label() for line in display.lines_]
    ['q = 0', 'q = 0.5']
    """

    def __init__(self, curves: Mapping[str, RobustnessCurve]) -> None:
        self.curves = curves

    @classmethod
    def from_estimator(
        cls,
        model: Predicts,
        X: Rows,
        y: ArrayLike,
        *,
        name: str | None = None,
        ax: "Axes | None" = None,
        **options: Any,
    ) -> Self:
        """Measure and plot one model.

        Parameters
        ----------
        model : fitted estimator
        X, y
            Rows that were not trained on, and their truth, as for :func:`robustness_curve`.
        name : str, optional
            For the legend. None is the name of the model's class.
        ax : matplotlib Axes, optional
            None makes a new figure.
        **options
            Passed to :func:`robustness_curve`.

        Returns
        -------
        RobustnessCurveDisplay
        """
        return cls.from_estimators({name or _name_of(model): model}, X, y, ax=ax, **options)

    @classmethod
    def from_estimators(
        cls,
        models: Sequence[Predicts] | Mapping[str, Predicts],
        X: Rows,
        y: ArrayLike,
        *,
        ax: "Axes | None" = None,
        **options: Any,
    ) -> Self:
        """Measure and plot several models, on the same masks.

        Parameters
        ----------
        models : list of fitted estimators, or dict of them by name
        X, y
            Rows that were not trained on, and their truth, as for :func:`robustness_curve`.
        ax : matplotlib Axes, optional
            None makes a new figure.
        **options
            Passed to :func:`robustness_curve`.

        Returns
        -------
        RobustnessCurveDisplay
        """
        _pyplot()  # so that its absence is reported before the work
        if not isinstance(models, Mapping):
            names = [_name_of(model) for model in models]
            models = {
                f"{name} {place + 1}" if names.count(name) > 1 else name: model
                for place, (name, model) in enumerate(zip(names, models, strict=True))
            }
        if isinstance(X, Iterator):  # each model needs all the rows
            X = list(X)
        seed = options.get("random_state", 0)
        if not isinstance(seed, int | np.integer):
            options["random_state"] = int(as_generator(seed).integers(2**31))
        curves = {name: robustness_curve(model, X, y, **options) for name, model in models.items()}
        return cls(curves).plot(ax)

    def plot(self, ax: "Axes | None" = None, **line_options: Any) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            None makes a new figure.
        **line_options
            Passed to matplotlib's ``plot``.

        Returns
        -------
        self
        """
        kinds = {(str(curve.noise), curve.measure) for curve in self.curves.values()}
        if len(kinds) != 1:
            raise ValueError(
                f"curves must be one or more, of one noise and one measure; got {sorted(kinds)}."
            )
        ((noise, measure),) = kinds
        self.ax_ = _pyplot().subplots()[1] if ax is None else ax
        self.figure_, self.lines_, self.bands_ = self.ax_.figure, [], []
        for name, curve in self.curves.items():
            order = np.argsort(curve.levels)
            levels, mean, std = curve.levels[order], curve.mean[order], curve.std[order]
            line = _line(self.ax_, levels, mean, name, line_options)
            band = self.ax_.fill_between(
                levels, mean - std, mean + std, color=line.get_color(), alpha=0.2, linewidth=0
            )
            self.lines_.append(line)
            self.bands_.append(band)
        _label(
            self.ax_,
            self.lines_,
            LOSS_LABELS.get(noise, f"Level of {noise} noise"),
            measure,
            measure,
        )
        return self


class NoiseLevelDisplay:
    """Cross-validated error against the noise level, with one line for each loss and noise.

    Each level is shown at the best-scoring penalty that the search tried there. A quick search
    tries few penalties away from the winner; ``exhaustive=True`` tries them all.

    Parameters
    ----------
    curves : dict from names to (levels, errors)
    best : (level, error), optional
        The point to mark as chosen.
    measure : str, default="error rate"

    Attributes
    ----------
    figure_, ax_
    lines_ : list
    best_marker_ : Line2D or None

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from mcflearn import MCFClassifierCV, NoiseLevelDisplay
    >>> model = MCFClassifierCV(noises={"centered_blankout": [0.1, 0.5]})
    >>> display = NoiseLevelDisplay.from_estimator(model.fit(*load_wine(return_X_y=True)))
    >>> display.lines_[0].get_xdata().tolist()
    [0.0, 0.1, 0.5]
    """

    def __init__(
        self,
        curves: Mapping[str, tuple[Array, Array]],
        best: tuple[float, float] | None = None,
        measure: str = "error rate",
    ) -> None:
        self.curves, self.best, self.measure = curves, best, measure

    @classmethod
    def from_estimator(
        cls, model: BaseEstimator, *, ax: "Axes | None" = None, **line_options: Any
    ) -> Self:
        """Plot the results of a search.

        Parameters
        ----------
        model : MCFClassifierCV or MCFRegressorCV, or a pipeline that ends in one
            It must have been fitted.
        ax : matplotlib Axes, optional
            None makes a new figure.
        **line_options
            Passed to matplotlib's ``plot``.

        Returns
        -------
        NoiseLevelDisplay
        """
        model = _last_step(model)
        results = getattr(model, "cv_results_", {})
        if "mean_test_error" not in results:
            raise ValueError(
                f"model must be a fitted MCFClassifierCV or MCFRegressorCV, got {model!r}."
            )
        params, errors = results["params"], results["mean_test_error"]
        # Later entries win: the best score at each level, and the search's winner over its ties.
        order = [
            *np.argsort(np.nan_to_num(results["mean_test_score"], nan=-np.inf)),
            model.best_index_,
        ]
        families = dict.fromkeys((p["loss"], p["noise"]) for p in params)
        curves = {}
        for loss, noise in families:
            # Level 0 is the same model under every noise, and is tried only once.
            points = {
                params[i]["noise_level"]: errors[i]
                for i in order
                if params[i]["loss"] == loss
                and (params[i]["noise"] == noise or params[i]["noise_level"] == 0)
            }
            levels = sorted(points)
            curves[f"{loss}, {noise}"] = np.array(levels), np.array([points[q] for q in levels])
        best = model.best_params_["noise_level"], errors[model.best_index_]
        measure = "error rate" if is_classifier(model) else "root mean squared error"
        return cls(curves, best, measure).plot(ax, **line_options)

    def plot(self, ax: "Axes | None" = None, **line_options: Any) -> Self:
        """Draw the curves.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            None makes a new figure.
        **line_options
            Passed to matplotlib's ``plot``.

        Returns
        -------
        self
        """
        self.ax_ = _pyplot().subplots()[1] if ax is None else ax
        self.figure_, self.best_marker_ = self.ax_.figure, None
        self.lines_ = [
            _line(self.ax_, levels, errors, name, line_options)
            for name, (levels, errors) in self.curves.items()
        ]
        if self.best is not None:
            (self.best_marker_,) = self.ax_.plot(
                *self.best, "ko", fillstyle="none", markersize=12, label="chosen"
            )
        _label(
            self.ax_,
            self.lines_,
            "Noise level in training",
            f"cross-validated {self.measure}",
            self.measure,
        )
        return self


def _pyplot() -> ModuleType:
    return import_extra("matplotlib.pyplot", "plot")


def _last_step(model: object) -> BaseEstimator:
    return _last_step(model[-1]) if isinstance(model, Pipeline) else model


def _name_of(model: object) -> str:
    return type(_last_step(model)).__name__


def _line(ax: "Axes", x: Array, y: Array, name: str, options: dict[str, Any]) -> "Line2D":
    options = {"marker": ".", "label": str(name)} | options
    return ax.plot(x, y, **options)[0]


def _label(ax: "Axes", lines: list["Line2D"], x_label: str, y_label: str, measure: str) -> None:
    ax.set(xlabel=x_label, ylabel=y_label.capitalize())
    if measure == "error rate":
        ax.yaxis.set_major_formatter(import_extra("matplotlib.ticker", "plot").PercentFormatter(1))
    # Left alone, matplotlib hides a name that starts with "_" and reads "$...$" as a formula.
    listed = ax.get_legend_handles_labels()[0]
    handles = listed + [line for line in lines if line not in listed]
    texts = ax.legend(handles, [""] * len(handles)).get_texts()
    for text, handle in zip(texts, handles, strict=True):
        text.set(text=handle.get_label(), parse_math=False)
