"""Checked training data, as the estimators hand it to the fitting code."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from mcflearn._core.fitting.training import TrainingSet, local_blocks, prepare
from mcflearn._core.linalg.workers import Workers
from mcflearn._types import Array, Matrix, TargetKind
from mcflearn._utils import validation as inputs
from mcflearn._utils.hashing import hash_rows
from mcflearn._utils.tags.format import TagFormat
from mcflearn._utils.tags.inputs import check_no_class_weight, check_tags, holds_tags


@dataclass(frozen=True)
class AllRowsBut:
    """Names the rows to keep by those to drop, where a list of the kept ones would be too long."""

    excluded: Array


class RowSource(Protocol):
    """Labelled rows of a matrix, numbered from 0: `Data` in memory, or `DaskData`."""

    @property
    def n_rows(self) -> int: ...

    @property
    def classes(self) -> Array | None: ...

    @property
    def class_factors(self) -> Any: ...

    @property
    def one_target(self) -> bool: ...

    @property
    def tag_format(self) -> TagFormat | None: ...

    @property
    def kind(self) -> TargetKind: ...

    @property
    def in_memory(self) -> bool: ...

    @property
    def traffic(self) -> dict[str, int] | None: ...

    def labels(self) -> "Data":
        """Every row's target and weight, in memory. Its ``X`` may have no columns."""

    def hashes(self) -> Array:
        """A number for each row, equal for rows with equal features."""

    def take(self, rows: Array) -> Self:
        """Some of the rows, to train on."""

    def transform(self, function: Callable[[Matrix], Matrix]) -> Self:
        """The same rows with other features. ``function`` may get any batch of the rows."""

    def sum(self, function: Callable[["Data"], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up what ``function`` gives for each batch of the rows."""

    def fetch(self, rows: Array) -> tuple[Array, "Data"]:
        """Those of the rows that have weight, and their data in memory."""

    def training(self, workers: Workers) -> TrainingSet:
        """The rows as the solvers take them."""


@dataclass(frozen=True)
class Data:
    """A `RowSource` in memory."""

    X: Matrix
    target: Matrix  # class numbers, (n_rows, n_targets) floats, or a boolean CSR matrix of tags
    sample_weight: Array
    classes: Array | None = None
    class_factors: Any = None  # the class weights
    one_target: bool = False  # whether a regression's y had one dimension
    tag_format: TagFormat | None = None  # None unless the classes are tags

    in_memory = True
    traffic = None

    @classmethod
    def for_classes(
        cls, X: Matrix, y: Any, sample_weight: Any, class_weight: Any, fractions: bool = True
    ) -> Self:
        """``y`` has one class for each row, or any number of tags."""
        if holds_tags(y):
            check_no_class_weight(class_weight)
            tags, matrix, form = check_tags(y, X.shape[0])
            weight = inputs.check_weights(sample_weight, X.shape[0])
            inputs.require_some_weight(weight.sum())
            return cls(X, matrix, weight, tags, tag_format=form)
        classes, target = inputs.check_labels(y, X.shape[0], fractions)
        weight = inputs.check_weights(sample_weight, X.shape[0])
        totals = np.bincount(target, weight, len(classes))
        factors = inputs.checked_class_factors(class_weight, classes, totals)
        return cls(X, target, weight, classes, factors)

    @classmethod
    def for_numbers(cls, X: Matrix, y: Any, sample_weight: Any) -> Self:
        target = inputs.check_targets(y, X.shape[0])
        weight = inputs.check_weights(sample_weight, X.shape[0])
        inputs.require_some_weight(weight.sum())
        return cls(X, target.reshape(len(target), -1), weight, one_target=target.ndim == 1)

    @property
    def n_rows(self) -> int:
        return len(self.sample_weight)

    @property
    def kind(self) -> TargetKind:
        return "number" if self.classes is None else "tags" if self.tag_format else "classes"

    @property
    def weight(self) -> Array:
        if self.class_factors is None:
            return self.sample_weight
        return self.sample_weight * self.class_factors[self.target]

    def take(self, rows: Array) -> Self:
        return replace(
            self, X=self.X[rows], target=self.target[rows], sample_weight=self.sample_weight[rows]
        )

    def labels(self) -> Self:
        return self

    def hashes(self) -> Array:
        return hash_rows(self.X)

    def transform(self, function: Callable[[Matrix], Matrix]) -> Self:
        return replace(self, X=function(self.X))

    def sum(self, function: Callable[["Data"], tuple[Any, ...]]) -> tuple[Any, ...]:
        return function(self)

    def fetch(self, rows: Array) -> tuple[Array, Self]:
        rows = rows[self.weight[rows] > 0]
        return rows, self.take(rows)

    def training(self, workers: Workers) -> TrainingSet:
        blocks = local_blocks(self.X, self.target, self.weight, workers)
        return prepare(blocks, None if self.classes is None else len(self.classes))
