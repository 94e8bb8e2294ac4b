"""The feature block of visual words."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mcflearn._io.files import Table
from mcflearn._types import Array
from mcflearn._utils.schema import Schema, require, tuple_of
from mcflearn.image._patches.codebook import Codebook
from mcflearn.linear_model._blocks import Block, Encoded, has_values


@dataclass(frozen=True, eq=False)
class ImageBlock(Block):
    """The visual words of the files that one column names."""

    columns: tuple[str, ...]
    codebook: Codebook

    schema = Schema(columns=tuple_of(str), codebook=Codebook)

    def check(self) -> None:
        require(len(self.columns) == 1, "column names")

    @property
    def n_features(self) -> int:
        return self.codebook.n_features

    def names(self, features: Array) -> Array:
        return np.array(self.codebook.feature_names(), dtype=object)[features]

    def encode(self, table: Table, n_jobs: int | None = None) -> Encoded:
        paths = [path.strip() for path in table.strings(self.columns[0])]
        shape = len(table), self.n_features
        X = sparse.csr_matrix(shape, dtype=np.float32)
        if (present := np.flatnonzero([bool(path) for path in paths])).size:
            counts = self.codebook.transform([paths[row] for row in present], n_jobs)
            ends = counts.indptr[present.searchsorted(np.arange(len(table) + 1))]
            X = sparse.csr_matrix((counts.data, counts.indices, ends), shape)
        return Encoded(X, has_values(X))
