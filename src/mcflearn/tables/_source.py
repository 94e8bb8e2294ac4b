"""Where the table learner gets its rows.

The learner looks at cells only through ``sample``, from which it learns its feature blocks, and
gets the features of all the rows from ``data``. So it need not know whether they fit in memory.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

import numpy as np

from mcflearn._core.fitting.data import Data, RowSource
from mcflearn._io.files import Table
from mcflearn._types import Array, Matrix
from mcflearn._utils.tags.format import TagFormat
from mcflearn._utils.tags.inputs import tag_matrix
from mcflearn.linear_model._features import FeatureMap
from mcflearn.tables._examples import Examples
from mcflearn.tables._settings import Settings

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class TableSource:
    """Labelled rows in memory. Its subclass `FileSource` holds them on Dask.

    Attributes
    ----------
    sample : Examples
        In memory, all the rows.
    sample_rows : array of int
        The sample's row numbers among all the labelled rows.
    n_rows : int
    class_counts : dict
        Each class's or tag's rows, in the order of the classes. Empty for a number.
    weight, groups, time : arrays of shape (n_rows,), or None
        For the fits and the folds.
    """

    sample: Examples
    sample_rows: Array
    n_rows: int
    class_counts: dict[object, int]
    weight: Array | None = None
    groups: Array | None = None
    time: Array | None = None

    in_memory: ClassVar[bool] = True

    @staticmethod
    def of(examples: Examples) -> "TableSource":
        counts = {}
        if examples.task == "class":
            classes, sizes = np.unique(examples.y, return_counts=True)
            counts = dict(zip(classes.tolist(), sizes.tolist(), strict=True))
        if (tags := examples.tags) is not None:
            sizes = np.bincount(tag_matrix(examples.y, len(tags)).indices, minlength=len(tags))
            counts = dict(zip(tags.tolist(), sizes.tolist(), strict=True))
        return TableSource(examples, np.arange(len(examples.y)), len(examples.y), counts)

    def take(self, rows: Array) -> "TableSource":
        """Some of the rows of a source in memory, as a source of their own."""
        sample = replace(self.sample, table=self.sample.table.take(rows), y=self.sample.y[rows])
        by_row = {name: getattr(self, name) for name in ("weight", "groups", "time")}
        taken = {name: values[rows] for name, values in by_row.items() if values is not None}
        return replace(self.of(sample), **taken)

    def of_sample(self) -> "TableSource":
        """The sample alone, as a source in memory."""
        weight = None if self.weight is None else self.weight[self.sample_rows]
        return replace(self.of(self.sample), weight=weight)

    def data(self, features: FeatureMap, settings: Settings, encoded: Matrix = None) -> RowSource:
        """All the rows' features and targets. ``encoded`` is the sample's matrix, if it is made."""
        X = features.encode(self.sample.table).matrix if encoded is None else encoded
        if (tags := self.sample.tags) is not None:
            y = tag_matrix(self.sample.y, len(tags))
            data = Data.for_classes(X, y, self.weight, settings.class_weight)
            return replace(data, classes=tags, tag_format=TagFormat())
        if self.class_counts:
            return Data.for_classes(X, self.sample.y, self.weight, settings.class_weight)
        return Data.for_numbers(X, self.sample.y, self.weight)

    def map(self, function: Callable[[Table], T]) -> list[T]:
        """A small result from each batch of the rows, in order. ``function`` must pickle."""
        return [function(self.sample.table)]
