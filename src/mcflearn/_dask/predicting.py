"""Predictions for Dask collections, chunk by chunk and only when they are asked for."""

import copy
from functools import partial

import dask
import dask.array as da
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from mcflearn._core.linalg.column_stats import sum_columns
from mcflearn._core.linalg.matrices import DenseRows
from mcflearn._core.linalg.workers import count_threads
from mcflearn._dask import chunks, data
from mcflearn._dask.blocks import PartialSum, run_sum
from mcflearn._dask.runner import Runner
from mcflearn._types import Array, Matrix, Rows
from mcflearn._utils import validation as inputs
from mcflearn._utils.tags.format import TagFormat
from mcflearn._utils.tags.scoring import exact_matches, truth_of


def by_chunk(estimator: BaseEstimator, method: str, X: Rows) -> da.Array:
    """A lazy array with X's row chunks. A later fit of the estimator does not change it."""
    check_is_fitted(estimator)
    matrix = chunks.as_matrix(X)
    if not np.isnan(matrix.shape[1]):
        chunks.check_width(estimator, X, matrix.shape[1], reset=False)
    # Only the fitted state travels: a parameter such as a generator of splits may not pickle.
    fitted = type(estimator)()
    vars(fitted).update({k: copy.deepcopy(v) for k, v in vars(estimator).items() if k[-1] == "_"})
    vars(fitted).pop("feature_names_in_", None)
    nothing = _as_chunk(getattr(fitted, method)(sparse.csr_matrix((1, fitted.n_features_in_))))[:0]
    return da.blockwise(
        partial(_predict, method, nothing),
        "ik"[: nothing.ndim],
        *(matrix, "ij"),
        *(dask.delayed(fitted, traverse=False), None),
        new_axes={"k": nothing.shape[1]} if nothing.ndim == 2 else None,
        meta=nothing,
        token=method,
    )


def _predict(method: str, nothing: Array, pieces: list[Matrix], estimator: BaseEstimator) -> Array:
    chunk = chunks.side_by_side(pieces)
    return _as_chunk(getattr(estimator, method)(chunk)) if chunk.shape[0] else nothing


def _as_chunk(answer: Rows) -> Matrix:
    """Lists of tags become an array of them, and a dataframe of tags its values."""
    if isinstance(answer, list):
        return np.fromiter(answer, object)
    return np.asarray(answer) if hasattr(answer, "columns") else answer


def score(
    estimator: BaseEstimator, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None
) -> float:
    """Accuracy or R², as scikit-learn defines them, from sums made on the workers."""
    if isinstance(form := estimator._predictor().target_format, TagFormat):
        return _score_tags(estimator, form, X, y, sample_weight)
    runner = Runner(count_threads(estimator.n_jobs))
    for_classes = is_classifier(estimator)
    weight = data.weight_array(sample_weight)
    predicted, truth, *weights = chunks.load(
        runner,
        {"X": (estimator.predict(X), _as_is), "y": (data.target_array(y, for_classes), _as_is)}
        | ({"sample_weight": (weight, data.check_weights)} if isinstance(weight, da.Array) else {}),
    )
    total = sum(weights[0].facts) if weights else weight * len(truth)
    inputs.require_some_weight(total)
    spans = chunks.plan_spans(predicted.edges, np.array(predicted.facts), runner.capacity())
    graph, measure = runner.graph(), _hits if for_classes else _squares
    parts = [
        graph.add(
            *("score", span.home, measure, predicted.rows(span), truth.rows(span)),
            weights[0].rows(span) if weights else weight,
        )
        for span in spans
    ]
    sums = run_sum(runner, graph, parts, [span.home for span in spans])[1]
    if for_classes:
        return float(sums[0] / total)
    errors, variance = sums[0] / total, sums[1].summary().variance
    # For a constant target, scikit-learn gives 1 to a perfect prediction and 0 to any other.
    return float(np.mean(1 - np.divide(errors, variance, np.sign(errors), where=variance > 0)))


def _score_tags(
    estimator: BaseEstimator, form: TagFormat, X: Rows, y: Rows, sample_weight: ArrayLike | None
) -> float:
    """Tags are small beside the features, so they are compared in this process."""
    given: list[Rows] = [estimator.predict(X), y, sample_weight]
    predicted, y, weight = (each.compute() if inputs.is_dask(each) else each for each in given)
    chosen = truth_of(predicted, estimator.classes_, form)
    right = exact_matches(y, chosen, estimator.classes_, form)
    return float(np.average(right, weights=inputs.check_weights(weight, len(right))))


def _as_is(chunk: Array) -> tuple[Array, int]:
    return chunk, chunk.nbytes


def _hits(predicted: Array, y: Array, weight: Array | float) -> PartialSum:
    weight = np.broadcast_to(weight, len(y))
    if not weight.any():
        return PartialSum(None)
    if predicted.dtype == object:  # scikit-learn would refuse None, an abstention
        return PartialSum((weight @ (predicted == y.ravel()),))
    return PartialSum((accuracy_score(y, predicted, normalize=False, sample_weight=weight),))


def _squares(predicted: Array, y: Array, weight: Array | float) -> PartialSum:
    y, predicted = (a.reshape(len(y), -1) for a in (inputs.check_targets(y, len(y)), predicted))
    if y.shape != predicted.shape:
        raise ValueError(f"y has {y.shape[1]} targets, and the model {predicted.shape[1]}.")
    weight = weight * np.ones(len(y))
    return PartialSum((weight @ (y - predicted) ** 2, sum_columns(DenseRows.of(y), weight, "y")[1]))
