"""Blocks side by side, and the steps that reshape their matrix before it is scored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcflearn._io.files import Table
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._scoring import with_values
from mcflearn.tables._blocks import Block, TextBlock
from mcflearn.tables._columns import Encoded


@dataclass(frozen=True, eq=False)
class Rescale:
    factors: Array

    def transform(self, X: Matrix) -> Matrix:
        if isinstance(X, np.ndarray):
            return X * self.factors
        return with_values(X, X.data * self.factors[X.indices])


@dataclass(frozen=True, eq=False)
class TfIdf:
    """Counts to ``log(1 + count) * idf``, in rows of unit length. Any number is a valid count."""

    idf: Array

    def transform(self, X: Matrix) -> Matrix:
        values = np.sign(X.data) * np.log1p(np.abs(X.data)) * self.idf[X.indices]
        lengths = np.sqrt(with_values(X, np.nan_to_num(values) ** 2) @ np.ones(X.shape[1]))
        return with_values(X, values / np.where(lengths > 0, lengths, 1).repeat(np.diff(X.indptr)))


@dataclass(frozen=True, eq=False)
class Features:
    """Each of ``steps`` has ``transform``. A denoiser among them appends features."""

    blocks: tuple[Block, ...]
    steps: tuple[Any, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for block in self.blocks for name in block.columns)

    @property
    def n_inputs(self) -> int:
        return sum(block.n_features for block in self.blocks)

    @property
    def only_text(self) -> str | None:
        """The column, if the model reads one text and nothing else."""
        lone = isinstance(self.blocks[0], TextBlock) and len(self.columns) == 1
        return self.columns[0] if lone else None

    def encode(self, table: Table) -> Encoded:
        parts = [block.encode(table) for block in self.blocks]
        known = np.any([part.known for part in parts], axis=0)
        notes = tuple(note for part in parts for note in part.notes)
        return Encoded(self.join([part.matrix for part in parts]), known, notes)

    def join(self, matrices: Sequence[Matrix]) -> Matrix:
        """The model's input, from a matrix for each block."""
        X = matrices[0]
        if len(matrices) > 1:
            from scipy import sparse

            X = sparse.hstack([sparse.csr_matrix(matrix) for matrix in matrices], format="csr")
        for step in self.steps:
            X = step.transform(X)
        return X

    def names(self, features: Array) -> list[str]:
        names = np.array([f"denoised {i - self.n_inputs}" for i in features], dtype=object)
        start = 0
        for block in self.blocks:
            inside = (features >= start) & (features < start + block.n_features)
            names[inside] = block.names(features[inside] - start)
            if len(self.blocks) > 1 and isinstance(block, TextBlock):
                names[inside] = [f"{block.columns[0]}: {name}" for name in names[inside]]
            start += block.n_features
        return names.tolist()
