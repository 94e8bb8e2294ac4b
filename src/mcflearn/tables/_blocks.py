"""The kinds of input that a model reads. Each turns some columns into a run of features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mcflearn._io.files import InputError, Table
from mcflearn._types import Array, Matrix
from mcflearn.tables._columns import Encoded, Encoding
from mcflearn.tables._columns.encoding import Scalar


@dataclass(frozen=True, eq=False)
class ColumnsBlock:
    """Numbers, dates and categories. ``order`` is the training table's, with constant columns."""

    encoding: Encoding
    order: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.encoding.input_columns)

    @property
    def n_features(self) -> int:
        return sum(len(group.columns) for group in self.encoding.groups)

    def names(self, features: Array) -> Array:
        return np.array(self.encoding.feature_names, dtype=object)[features]

    def encode(self, table: Table) -> Encoded:
        return self.encoding.transform(table)


@dataclass(frozen=True, eq=False)
class TextBlock:
    """The n-grams of one column, or of several read as one text."""

    columns: tuple[str, ...]
    vocabulary: Any

    @property
    def n_features(self) -> int:
        return self.vocabulary.n_features

    def names(self, features: Array) -> Array:
        return self.vocabulary.feature_names(features)

    def encode(self, table: Table) -> Encoded:
        return _sparse(self.vocabulary.transform(texts_of(table, self.columns)))


@dataclass(frozen=True, eq=False)
class ImageBlock:
    """The visual words of the files that one column names."""

    columns: tuple[str, ...]
    codebook: Any

    @property
    def n_features(self) -> int:
        return self.codebook.n_features

    def names(self, features: Array) -> Array:
        return np.array(self.codebook.feature_names(), dtype=object)[features]

    def encode(self, table: Table, n_jobs: int | None = None) -> Encoded:
        from scipy import sparse

        paths = [path.strip() for path in table.strings(self.columns[0])]
        if not (present := np.flatnonzero([bool(path) for path in paths])).size:
            return _sparse(sparse.csr_matrix((len(table), self.n_features), dtype=np.float32))
        counts = self.codebook.transform([paths[row] for row in present], n_jobs)
        ends = counts.indptr[present.searchsorted(np.arange(len(table) + 1))]
        return _sparse(
            type(counts)((counts.data, counts.indices, ends), (len(table), self.n_features))
        )


@dataclass(frozen=True, eq=False)
class MatrixBlock:
    """Features known by position: those of an svmlight file, or a table's columns in order.

    Of the ``width`` positions the model reads ``kept``, which rise, or all if that is None.
    """

    width: int
    kept: Array | None = None

    @property
    def columns(self) -> tuple[str, ...]:
        return ()

    @property
    def n_features(self) -> int:
        return self.width if self.kept is None else len(self.kept)

    def names(self, features: Array) -> Array:
        places = features if self.kept is None else self.kept[features]
        return np.array([f"feature {place}" for place in places], dtype=object)

    def encode(self, table: Table) -> Encoded:
        if table.matrix is None and self.kept is None:
            return numbers_named(self._columns_in_order(table)).encode(table)
        matrix = table.features(self.width)
        if self.kept is not None:
            # Indexing by column would allocate for every position up to the width.
            places = self.kept.searchsorted(matrix.indices)
            known = self.kept.take(places, mode="clip") == matrix.indices
            ends = np.append(0, known.cumsum())[matrix.indptr]
            parts = matrix.data[known], places[known], ends
            matrix = type(matrix)(parts, (len(table), len(self.kept)))
        return _sparse(matrix)

    def _columns_in_order(self, table: Table) -> list[str]:
        names = list(table.columns)
        if len(names) != self.width:
            raise InputError(
                f"{table.name} has {len(names):,} columns beside any id and label, but the model "
                f"was fitted on {self.width:,} unnamed features. Give those in order, or svmlight."
            )
        return names


Block = ColumnsBlock | TextBlock | ImageBlock | MatrixBlock


def numbers_named(names: list[str]) -> ColumnsBlock:
    """Columns that are read as they stand."""
    return ColumnsBlock(Encoding(tuple(Scalar(name, "number") for name in names), ()), tuple(names))


def texts_of(table: Table, columns: tuple[str, ...]) -> list[str]:
    return ["\n".join(cells) for cells in zip(*map(table.strings, columns), strict=True)]


def _sparse(matrix: Matrix) -> Encoded:
    seen = np.append(0, (np.abs(matrix.data) > 0).cumsum())
    return Encoded(matrix, np.diff(seen[matrix.indptr]) > 0, ())
