"""The feature block of a plain matrix."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from mcflearn._io.files import InputError, Table
from mcflearn._types import Array, Matrix
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Schema, all_below, integer, optional, positions, require
from mcflearn.linear_model._blocks import Block, Contribution, Encoded, has_values
from mcflearn.tables._blocks.numbers import NumberBlock


@dataclass(frozen=True, eq=False)
class MatrixBlock(Block):
    """Features known by position: those of an svmlight file, or a table's columns in order.

    Of the ``width`` positions the model reads ``kept``, or all if that is None.
    """

    width: int
    kept: Array | None = None

    schema = Schema(width=integer, kept=optional(positions))

    def check(self) -> None:
        require(0 < self.width < 2**31, "width")
        require(self.kept is None or all_below(self.kept, self.width), "feature indices")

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
            return NumberBlock.plain(self._columns_in_order(table)).encode(table)
        X = table.features(self.width)
        if self.kept is not None:
            # Indexing by column would allocate for every position up to the width.
            places = self.kept.searchsorted(X.indices)
            known = self.kept.take(places, mode="clip") == X.indices
            ends = np.append(0, known.cumsum())[X.indptr]
            X = type(X)((X.data[known], places[known], ends), (len(table), len(self.kept)))
        return Encoded(X, has_values(X))

    def contributions(self, table: Table, X: Matrix, amounts: Matrix) -> list[list[Contribution]]:
        from scipy import sparse

        terms = sparse.csr_matrix(amounts)
        found = list(map(Contribution, self.names(terms.indices), terms.data.tolist()))
        return [found[start:stop] for start, stop in pairwise(terms.indptr)]

    def onnx(self, graph: Graph) -> str:
        x = graph.matrix(self.width)
        return x if self.kept is None else graph("Gather", x, self.kept, axis=1)

    def _columns_in_order(self, table: Table) -> list[str]:
        names = list(table.columns)
        if len(names) != self.width:
            raise InputError(
                f"{table.name} has {len(names):,} columns beside any id and label, but the model "
                f"was fitted on {self.width:,} unnamed features. Give those in order, or svmlight."
            )
        return names
