"""Training data in Dask collections, as a `RowSource`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import dask.array as da
import numpy as np
from dask.task_spec import List, Task
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier

from mcflearn._core.fitting.data import AllRowsBut, Data
from mcflearn._core.fitting.training import TrainingSet, prepare
from mcflearn._core.linalg.matrices import DenseRows, split_matrix
from mcflearn._core.linalg.rows import Rows, split_rows
from mcflearn._core.linalg.workers import Workers, count_threads
from mcflearn._dask import chunks
from mcflearn._dask.blocks import DaskBlocks, PartialSum, run_sum
from mcflearn._dask.pickled import Pickled
from mcflearn._dask.runner import Runner
from mcflearn._dask.tags import as_tag_array, check_tag_chunk, given_as_tags
from mcflearn._types import Array, Matrix, TargetKind
from mcflearn._utils import validation as inputs
from mcflearn._utils.hashing import hash_rows
from mcflearn._utils.tags.format import TagFormat
from mcflearn._utils.tags.inputs import check_no_class_weight, check_tag_count

# Held-out rows are scored on the client. A fold brings a sample of them within these bounds.
HELD_OUT_BLOCKS = 4
HELD_OUT_ROWS = (1000, 400_000)

# From row numbers to how many times each of those rows is wanted.
Selection = Callable[[Array], Array]


@dataclass(frozen=True)
class DaskData:
    blocks: DaskBlocks  # of Rows
    n_rows: int
    n_features: int
    classes: Array | None
    class_factors: Any
    one_target: bool
    held_out_rows: int  # how many the client can afford in all
    given: tuple[
        Task, Task | da.Array | float
    ]  # inputs for a task: all of y, and all the sample weights
    tag_format: TagFormat | None = None

    in_memory = False

    @property
    def kind(self) -> TargetKind:
        return "number" if self.classes is None else "tags" if self.tag_format else "classes"

    @property
    def traffic(self) -> dict[str, int]:
        homes = self.blocks.homes
        return {**self.blocks.runner.traffic, "blocks": len(homes), "workers": len(set(homes))}

    def training(self, workers: Workers) -> TrainingSet:
        n_classes = None if self.classes is None else len(self.classes)
        return prepare(replace(self.blocks, workers=workers), n_classes)

    def take(self, rows: Array | AllRowsBut) -> Self:
        return replace(self, blocks=self.blocks.map(_select, _as_selection(rows, self.n_rows)))

    def transform(self, function: Callable[[Matrix], Matrix]) -> Self:
        return replace(self, blocks=self.blocks.map(_transform, function))

    def sum(self, function: Callable[[Data], tuple[Any, ...]]) -> tuple[Any, ...]:
        about = self.classes, self.class_factors, self.one_target, self.tag_format
        return self.blocks.sum(_on_data, function, *about)

    def labels(self) -> Data:
        return self._listed

    def hashes(self) -> Array:
        """Rows without weight are not stored, and get 0."""
        positions, found = map(np.concatenate, self.blocks.sum(_hashes, None))
        hashes = np.zeros(self.n_rows, np.uint64)
        hashes[positions] = found
        return hashes

    def rows_like(self, rows: Array) -> tuple[Array, Array]:
        """All the rows that equal any of these, and their hashes."""
        (wanted,) = self.blocks.sum(_hashes_at, np.sort(rows))
        positions, hashes = self.blocks.sum(_hashes, np.unique(np.concatenate(wanted)))
        return np.concatenate(positions), np.concatenate(hashes)

    def held_out_limit(self, n_folds: int) -> int:
        """How many rows each of so many folds may bring to the client."""
        return int(np.clip(self.held_out_rows // n_folds, *HELD_OUT_ROWS))

    def fetch(self, rows: Array) -> tuple[Array, Data]:
        """Those of the rows that have weight, and their data in memory."""
        parts = self.blocks.sum(_copies, np.unique(rows))
        X, target, weight, found = (chunks.stacked(part) for part in parts)
        if not len(rows := rows[np.isin(rows, found)]):
            raise ValueError("No held-out row has weight. Leave the rows of weight zero out of X.")
        if self.class_factors is not None:
            weight = weight / self.class_factors[target]
        return rows, self._in_memory(X, target, weight).take(np.searchsorted(found, rows))

    def _in_memory(self, X: Matrix, target: Matrix, weight: Array) -> Data:
        about = self.classes, self.class_factors, self.one_target, self.tag_format
        return Data(X, target, weight, *about)

    @cached_property
    def _listed(self) -> Data:
        """Every row's target and weight, without the features."""
        graph = self.blocks.runner.graph()
        both = graph.add("labels", None, tuple, List(*self.given))
        ((y, weight),) = self.blocks.runner.run(graph, [], [both])[1]
        self.blocks.runner.traffic["bytes_received"] += np.size(y) * 8 + np.size(weight) * 8
        X, weight = np.empty((self.n_rows, 0)), inputs.check_weights(weight, self.n_rows)
        return self._in_memory(X, _as_target(y, self.classes), weight)


def training_data(
    estimator: BaseEstimator, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None
) -> DaskData:
    """`load_rows` for an estimator, which notes the number and the names of the features."""
    class_weight = getattr(estimator, "class_weight", None)
    data = load_rows(X, y, sample_weight, is_classifier(estimator), class_weight, estimator.n_jobs)
    chunks.check_width(estimator, X, data.n_features, reset=True)
    return data


def load_rows(
    X: Matrix,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    for_classes: bool,
    class_weight: object,
    n_jobs: int | None,
) -> DaskData:
    """Check the collections, and start to gather their rows into blocks on the workers."""
    runner = Runner(count_threads(n_jobs))
    tags, form, check = None, None, _check_labels if for_classes else _check_targets
    if for_classes and given_as_tags(y):
        check_no_class_weight(class_weight)
        (target, tags, form), check = as_tag_array(y), check_tag_chunk
    else:
        target = target_array(y, for_classes)
    weight = weight_array(sample_weight)
    matrix, targets, *weights = chunks.load(
        runner,
        {
            "X": (chunks.as_matrix(X), _check_matrix),
            "y": (target, check),
        }
        | ({"sample_weight": (weight, check_weights)} if isinstance(weight, da.Array) else {}),
    )
    widths, sizes = np.transpose(matrix.facts)
    if np.ptp(widths):
        raise ValueError(f"X has chunks of {widths.min()} and of {widths.max()} columns.")

    classes = factors = None
    n_outputs = targets.facts[0]
    if tags is not None:
        classes, n_outputs = tags, len(tags)
        check_tag_count(n_outputs, sum(targets.facts), "y")
    elif for_classes:
        labels, counts = (np.concatenate(part) for part in zip(*targets.facts, strict=True))
        classes, numbers = inputs.check_labels(labels, len(labels))
        n_outputs = len(classes)
    # Beside its values, a row has a weight, a position, and a slope and curvature for each output.
    sizes = sizes + np.diff(matrix.edges) * 16 * (2 + n_outputs)
    capacity = runner.capacity()
    spans = chunks.plan_spans(matrix.edges, sizes, capacity)
    homes = [span.home for span in spans]
    span_weights = [weights[0].rows(span) if weights else weight for span in spans]

    if classes is None or form:
        inputs.require_some_weight(sum(weights[0].facts) if weights else weight * len(matrix))
    else:
        if weights:
            graph, tally = runner.graph(), partial(_class_totals, classes)
            parts = [
                graph.add("count", span.home, tally, targets.rows(span), span_weight)
                for span, span_weight in zip(spans, span_weights, strict=True)
            ]
            (totals,) = run_sum(runner, graph, parts, homes)[1]
        else:
            totals = weight * np.bincount(numbers, counts)
        factors = inputs.checked_class_factors(class_weight, classes, totals)

    graph, join = runner.graph(), partial(_join, classes, factors)
    joined = [
        graph.add("rows", span.home, join, span.start, matrix.rows(span), targets.rows(span), w)
        for span, w in zip(spans, span_weights, strict=True)
    ]
    stored = [(pickled,) for pickled in runner.run(graph, joined, [])[0]]
    affordable = math.ceil(HELD_OUT_BLOCKS * capacity.block_bytes / sizes.sum() * len(matrix))
    everything = chunks.Span(0, len(matrix), None)
    given = targets.rows(everything), weights[0].rows(everything) if weights else weight
    return DaskData(
        DaskBlocks(runner, homes, stored, Workers(1)),
        n_rows=len(matrix),
        n_features=int(widths[0]),
        classes=classes,
        class_factors=factors,
        one_target=target.ndim == 1 and not for_classes,
        held_out_rows=affordable,
        given=given,
        tag_format=form,
    )


def target_array(y: ArrayLike, for_classes: bool) -> da.Array:
    """As a Dask array, once an example of its shape has passed the checks of a fit in memory."""
    check = inputs.check_labels if for_classes else inputs.check_targets
    if y is None:
        check(y, 0)
    y = chunks.as_array("y", y)
    check(np.zeros((1, *np.nan_to_num(y.shape[1:], nan=2).astype(int))), 1)
    return y[:, 0] if for_classes and y.ndim == 2 else y


def weight_array(sample_weight: ArrayLike | None) -> da.Array | float:
    """As a Dask array, or as one number for all rows."""
    if not inputs.is_dask(sample_weight) and np.asarray(sample_weight).ndim == 0:
        return float(inputs.check_weights(sample_weight, 1)[0])
    if (weight := chunks.as_array("sample_weight", sample_weight)).ndim != 1:
        raise ValueError(f"sample_weight must have one dimension, got shape {weight.shape}.")
    return weight


def check_weights(chunk: Array) -> tuple[Array, float]:
    weight = inputs.check_weights(chunk, len(chunk))
    return weight, weight.sum()


def _check_matrix(chunk: Matrix) -> tuple[Matrix, tuple[int, int]]:
    X = inputs.check_matrix(None, chunk, reset=False)
    return X, (X.shape[1], chunks.matrix_bytes(X))


def _check_labels(chunk: Array) -> tuple[Array, tuple[Array, Array]]:
    classes, target = inputs.check_labels(chunk, len(chunk))
    return np.asarray(chunk), (classes, np.bincount(target))


def _check_targets(chunk: Array) -> tuple[Array, int]:
    target = inputs.check_targets(chunk, chunk.shape[0])
    return target, target.size // len(target)


def _as_target(y: Matrix, classes: Array | None) -> Matrix:
    if sparse.issparse(y):  # tags
        return y
    if classes is None:
        return np.asarray(y, np.float64).reshape(len(y), -1)
    return np.searchsorted(classes, y)


def _class_totals(classes: Array, y: Array, weight: Array) -> PartialSum:
    return PartialSum((np.bincount(_as_target(y, classes), weight, len(classes)),))


def _join(
    classes: Array | None,
    factors: Array | None,
    start: int,
    X: Matrix,
    y: Array,
    weight: Array | float,
) -> Pickled:
    target = _as_target(y, classes)
    weight = weight * (np.ones(y.shape[0]) if factors is None else factors[target])
    return Pickled(next(iter(split_rows(X, target, weight, 1, start)), None))


def _select(rows: Rows, selection: Selection) -> Rows | None:
    times = selection(rows.position)
    if not len(chosen := np.flatnonzero(times)):
        return None
    return replace(rows.copied(chosen), weight=rows.weight[chosen] * times[chosen])


def _copies(rows: Rows, wanted: Array) -> tuple[list[Matrix], ...]:
    rows = rows.copied(np.flatnonzero(np.isin(rows.position, wanted)))
    return [_matrix(rows)], [rows.target], [rows.weight], [rows.position]


def _matrix(rows: Rows) -> Matrix:
    return rows.X.values if isinstance(rows.X, DenseRows) else rows.X.as_scipy()


def _on_data(
    rows: Rows,
    function: Callable[[Data], tuple[Any, ...]],
    classes: Array | None,
    factors: Array | None,
    one_target: bool,
    form: TagFormat | None,
) -> tuple[Any, ...]:
    weight = rows.weight if factors is None else rows.weight / factors[rows.target]
    return function(Data(_matrix(rows), rows.target, weight, classes, factors, one_target, form))


def _transform(rows: Rows, function: Callable[[Matrix], Matrix]) -> Rows:
    return rows.with_matrix(split_matrix(function(_matrix(rows)), 1)[0][1])


def _hashes(rows: Rows, wanted: Array | None) -> tuple[list[Array], list[Array]]:
    hashes = hash_rows(_matrix(rows))
    kept = slice(None) if wanted is None else np.isin(hashes, wanted)
    return [rows.position[kept]], [hashes[kept]]


def _hashes_at(rows: Rows, wanted: Array) -> tuple[list[Array]]:
    return ([hash_rows(_matrix(rows)[np.isin(rows.position, wanted)])],)


def _as_selection(rows: Array | AllRowsBut, n_rows: int) -> Selection:
    if isinstance(rows, AllRowsBut):
        return partial(np.isin, test_elements=rows.excluded, invert=True)
    times = np.bincount(rows, minlength=n_rows)
    return partial(np.take, times.astype(np.min_scalar_type(times.max())))
