"""Error against the share of features lost."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from sklearn.pipeline import Pipeline

from mcflearn._io.files import as_table
from mcflearn._io.files.table import cell_text
from mcflearn._selection.tags.measures import f1_error
from mcflearn._types import Array, Rows, Seed
from mcflearn._utils.parameters import check_count
from mcflearn._utils.progress import progress_bar
from mcflearn._utils.tags.format import TagFormat
from mcflearn._utils.tags.scoring import truth_of, widened
from mcflearn._utils.validation import check_weights, require_some_weight
from mcflearn.image._patches.files import read_pixels
from mcflearn.inspection._corrupt import Groups, corruptible
from mcflearn.noise._base import Noise
from mcflearn.noise._choice import as_noise, checked_level
from mcflearn.noise._corrupt import as_generator
from mcflearn.tables._columns.tags import as_objects
from mcflearn.tables._columns.target import read_target
from mcflearn.tables._fitted import has_columns

DEFAULT_LEVELS = (0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class Predicts(Protocol):
    def predict(self, X: Rows, /) -> ArrayLike: ...


@dataclass(frozen=True)
class RobustnessCurve:
    """What :func:`robustness_curve` measured.

    Attributes
    ----------
    levels : ndarray of shape (n_levels,)
    errors : ndarray of shape (n_levels, n_repeats)
    mean, std : ndarray of shape (n_levels,)
        Over the repeats.
    noise : str or Noise
    measure : str
        "error rate", "1 - micro F1", "root mean squared error", or the name of the user's metric.
    """

    levels: Array
    errors: Array
    noise: str | Noise
    measure: str

    @property
    def mean(self) -> Array:
        return self.errors.mean(axis=1)

    @property
    def std(self) -> Array:
        return self.errors.std(axis=1)


def robustness_curve(
    model: Predicts,
    X: Rows,
    y: ArrayLike,
    noise: str | Noise = "deletion",
    levels: ArrayLike | None = None,
    *,
    n_repeats: int = 5,
    metric: Callable[..., float] | None = None,
    sample_weight: ArrayLike | None = None,
    random_state: Seed = 0,
    groups: Groups | None = None,
) -> RobustnessCurve:
    """Measure a fitted model's error on rows that have lost more and more of their features.

    Parameters
    ----------
    model : fitted classifier, regressor or pipeline
        Anything with ``predict``. It is not refitted.
    X : array-like, sparse matrix, dataframe, dict of columns, texts or images
        Rows that the model was not trained on. X is not changed. Texts lose words, in a table too,
        and a lost category or date becomes empty.
    y : array-like of shape (n_rows,) or (n_rows, n_targets), or str
        The truth, or the name of its column in X. Tags may be in any form that ``fit`` takes.
    noise : str or Noise, default="deletion"
        "deletion" zeroes values without notice, and "missing" marks them NaN, which the model must
        accept. Any other noise of :func:`corrupt` also serves for numbers.
    levels : list of float, optional
        The shares to lose, or the other noise's levels. None is 0, 0.1, ..., 0.9.
    n_repeats : int, default=5
        The number of random masks at each level.
    metric : callable, optional
        ``metric(y, predictions)``, which is also given ``sample_weight`` if that is set. None is
        the error rate for a classifier, and the root mean squared error for a regressor. For tags
        it is 1 - micro F1, and a metric gets two 0/1 arrays.
    sample_weight : array-like of shape (n_rows,), optional
    random_state : int, RandomState, Generator or None, default=0
        The same integer gives every model the same masks. Within a repeat, what is lost at one
        level is lost at all higher ones.
    groups : dict of lists, or list of lists, optional
        Columns, by name or position, that a row loses together, as for :func:`corrupt`.

    Returns
    -------
    RobustnessCurve
        With ``levels``, ``errors``, ``mean`` and ``std``.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from mcflearn import MCFClassifier, robustness_curve
    >>> X, y = load_digits(return_X_y=True)
    >>> model = MCFClassifier(noise="deletion", noise_level=0.5).fit(X[::2], y[::2])
    >>> robustness_curve(model, X[1::2], y[1::2], levels=[0, 0.5]).mean.round(1).tolist()
    [0.1, 0.3]
    """
    if not callable(getattr(model, "predict", None)):
        raise ValueError(f"model must be a fitted estimator with predict, got {model!r}.")
    if metric is not None and not callable(metric):
        raise ValueError(f"metric must be None or a function of (y, predictions), got {metric!r}.")
    levels = _checked_levels(noise, DEFAULT_LEVELS if levels is None else levels)
    seeds = as_generator(random_state).integers(2**63, size=check_count("n_repeats", n_repeats))
    if isinstance(y, str) and has_columns(X):
        y = _column(model, X, y)
    rows = corruptible(_with_images_read(model, X), noise, groups, _roles(model, X))
    predict, n_rows = model.predict, rows.n_rows
    if form := _tag_format(model):
        y, predict = _in_matrices(model, y, form)
    y = np.asarray(y)
    if y.shape[:1] != (n_rows,):
        raise ValueError(
            f"y must have one entry for each of X's {n_rows} rows, got shape {y.shape}."
        )
    weight = check_weights(sample_weight, n_rows)
    require_some_weight(weight.sum())

    clean = np.asarray(predict(rows.X))
    if metric is None:
        measure, metric = ("1 - micro F1", f1_error) if form else _usual_metric(model, y, clean)
        metric = partial(metric, weight=weight)
    else:
        measure = getattr(metric, "__name__", "metric").replace("_", " ")
        metric = metric if sample_weight is None else partial(metric, sample_weight=weight)
    errors = np.full((len(levels), len(seeds)), metric(y, clean), dtype=np.float64)
    with progress_bar("Corrupting", errors[levels > 0].size) as advance:
        for row in np.flatnonzero(levels):
            for repeat, seed in enumerate(seeds):
                batches = rows.batches(float(levels[row]), np.random.default_rng(seed))
                predictions = np.concatenate([predict(batch) for batch in batches])
                errors[row, repeat] = metric(y, predictions)
                advance(1)
    return RobustnessCurve(levels, errors, noise, measure)


def _tag_format(model: Predicts) -> TagFormat | None:
    """None unless it is one of our models of tags, or a pipeline that ends in one."""
    last = model[-1] if isinstance(model, Pipeline) else model
    form = getattr(getattr(last, "predictor_", None), "target_format", None)
    return form if isinstance(form, TagFormat) else None


def _in_matrices(model: Any, y: Rows, form: TagFormat) -> tuple[Array, Callable[[Rows], Array]]:
    """True tags as a 0/1 array, and a function that predicts them with the same columns."""
    tags = model.classes_
    truth = truth_of(y, tags, form).astype(int)

    def predict(X: Rows) -> Array:
        return widened(truth_of(model.predict(X), tags, form), truth).astype(int)

    return truth, predict


def _with_images_read(model: Predicts, X: Rows) -> Rows:
    """A pipeline that starts with `VisualWords` also takes paths, which are not texts."""
    codebook = getattr(model[0], "codebook_", None) if isinstance(model, Pipeline) else None
    if codebook is None or getattr(X, "ndim", 1) > 2:
        return X
    side = max(codebook.image_shape[:2])
    items = X if isinstance(X, list | tuple) else np.ravel(X)
    return [read_pixels(x, side) if isinstance(x, str | os.PathLike) else x for x in items]


def _roles(model: Predicts, X: Rows) -> dict[str, str] | None:
    """How the model reads a table's columns, if it is one of ours."""
    if hasattr(model, "vocabulary_") and has_columns(X):
        return dict.fromkeys(as_table(X).columns, "text")
    return getattr(model, "roles_", None)


def _column(model: Predicts, X: Rows, name: str) -> Array:
    """The target's column, as the model's own labels where it has them."""
    classes = getattr(model, "classes_", None)
    own = {} if classes is None else {cell_text(label): label for label in classes}
    table = as_table(X)
    if form := _tag_format(model):
        rows = read_target(table, name, "tags", list(own), format=form).values
        return as_objects({own.get(tag, tag) for tag in row} for row in rows)
    target = read_target(table, name, "number" if classes is None else "class", list(own))
    if len(target.rows) < len(table):
        raise ValueError(f"Column {name!r} has empty cells; every row needs a label or a target.")
    if classes is None:
        return target.values
    return np.array([own.get(cell_text(label), label) for label in target.values], dtype=object)


def _checked_levels(noise: str | Noise, levels: ArrayLike) -> Array:
    given = np.atleast_1d(levels)
    if given.ndim != 1 or not given.size:
        raise ValueError(f"levels must be a list of at least one number, got {levels!r}.")
    try:
        instance = as_noise("deletion" if noise == "missing" else noise)
    except ValueError:
        raise ValueError(
            f"noise must be 'missing', 'deletion', another noise's name or a Noise; got {noise!r}."
        ) from None
    try:
        return checked_level(given, instance, len(given))
    except ValueError as error:
        raise ValueError(f"In levels: {error}") from None


def _usual_metric(
    model: Predicts, y: Array, predictions: Array
) -> tuple[str, Callable[..., float]]:
    if y.size != predictions.size:
        raise ValueError(f"y has shape {y.shape}, but the model predicts {predictions.shape}.")
    if y.dtype.kind == "f" and np.isnan(y).any():
        raise ValueError("y contains NaN; every row needs a label or a target.")
    if not hasattr(model, "classes_") and predictions.dtype.kind == "f":
        return "root mean squared error", _root_mean_squared_error
    answer = next((label for label in predictions.flat if label is not None), y.flat[0])
    if isinstance(y.flat[0], str) != isinstance(answer, str):
        raise ValueError(
            f"y holds labels like {y.flat[0]!r}, but the model predicts ones like "
            f"{answer!r}; both must be strings, or both numbers."
        )
    return "error rate", _error_rate


def _error_rate(y: Array, predictions: Array, weight: Array) -> float:
    wrong = y.reshape(len(y), -1) != predictions.reshape(len(y), -1)
    return float(np.average(wrong.any(axis=1), weights=weight))


def _root_mean_squared_error(y: Array, predictions: Array, weight: Array) -> float:
    residuals = y.reshape(len(y), -1).astype(np.float64) - predictions.reshape(len(y), -1)
    return float(np.sqrt(np.average((residuals**2).mean(axis=1), weights=weight)))
