"""The training rows as the kernels of coordinate descent read them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from mcflearn._core.linalg.kernels import sweeps
from mcflearn._core.linalg.matrices import SparseRows
from mcflearn._core.linalg.rows import Rows
from mcflearn._types import Array, Matrix
from mcflearn.noise._corruption import Corruption


@dataclass(frozen=True)
class DualRows:
    """All training rows as one float32 matrix."""

    X: sweeps.KernelRows
    n_columns: int
    target: Matrix
    position: Array

    @classmethod
    def joined(cls, blocks: Sequence[Rows]) -> Self:
        """Without noise."""
        X = SparseRows.stacked([block.X.as_sparse() for block in blocks], np.float32)
        targets = [block.target for block in blocks]
        is_tags = sparse.issparse(targets[0])
        weights = np.concatenate([block.weight for block in blocks], dtype=np.float32)
        no_noise = X.values, np.float32(0), np.float32(0)
        return cls(
            sweeps.KernelRows(X.indptr, X.indices, X.values, weights, *no_noise),
            X.n_columns,
            sparse.vstack(targets, "csc") if is_tags else np.concatenate(targets),
            np.concatenate([block.position for block in blocks]),
        )

    def under(self, corruption: Corruption, with_variances: bool) -> Self:
        """With the means, and perhaps the variances, of a noise that leaves zeros alone."""
        X = self.X
        clean = SparseRows.of(X.indptr, X.indices, X.values, self.n_columns)
        if corruption.is_biased:
            X = X._replace(values=clean.mapped(corruption.mean, np.float32).values)
        if not with_variances or corruption.is_clean:
            return replace(self, X=X)
        if corruption.uniform_level is not None and corruption.has_quadratic_variance:
            at_one, at_two = corruption.variance(np.array([1.0, 2.0]), np.zeros(2, int))
            linear, square = 2 * at_one - at_two / 2, at_two / 2 - at_one
            X = X._replace(linear=np.float32(linear), square=np.float32(square))
        else:
            variances = clean.mapped(corruption.variance, np.float32).values
            X = X._replace(bases=variances, linear=np.float32(1))
        return replace(self, X=X)
