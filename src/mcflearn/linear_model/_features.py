"""From a table to the matrix that the weights apply to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from mcflearn._io.files import Table
from mcflearn._types import Array, Matrix
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Part, Schema, require, tuple_of
from mcflearn.linear_model._blocks import Block, Encoded
from mcflearn.linear_model._scoring import as_dense
from mcflearn.linear_model._steps import Rescale, Step


@dataclass(frozen=True, eq=False)
class FeatureMap(Part):
    """Blocks side by side, then steps. A model that is only given matrices has no blocks.

    ``order`` lists the training table's columns for ONNX, those that no block reads included.
    """

    blocks: tuple[Block, ...] = ()
    steps: tuple[Step, ...] = ()
    order: tuple[str, ...] = ()

    schema = Schema(blocks=tuple_of(Block), steps=tuple_of(Step), order=tuple_of(str))

    def check(self) -> None:
        require(all(block.n_features for block in self.blocks), "features")
        require(self.n_features or not (self.blocks or self.steps), "features")

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for block in self.blocks for name in block.columns))

    @property
    def n_inputs(self) -> int:
        """The number of features before the steps."""
        return sum(block.n_features for block in self.blocks)

    @property
    def n_features(self) -> int:
        return reduce(lambda width, step: step.width_after(width), self.steps, self.n_inputs)

    @property
    def text_columns(self) -> tuple[str, ...]:
        texts = (name for block in self.blocks if block.reads_text for name in block.columns)
        return tuple(dict.fromkeys(texts))

    @property
    def only_text(self) -> str | None:
        """The column, if the model reads one text and nothing else."""
        lone = len(self.columns) == 1 and all(block.reads_text for block in self.blocks)
        return self.columns[0] if lone else None

    def with_text_column(self, name: str) -> Self:
        """The same features from another column, for a map with `only_text`."""
        blocks = (replace(block, columns=(name,)) for block in self.blocks)  # type: ignore[type-var]
        return replace(self, blocks=tuple(blocks))

    def spans(self) -> Iterator[tuple[Block, slice]]:
        """Each block, with the positions of its features."""
        start = 0
        for block in self.blocks:
            yield block, slice(start, start := start + block.n_features)

    def weights_by_block(self, coef: Matrix) -> Iterator[tuple[Block, Array]]:
        """Each block of cells, with the weights of its own features. None if a step mixes them."""
        scales = [step.factors for step in self.steps if isinstance(step, Rescale)]
        for block, span in self.spans() if len(scales) == len(self.steps) else ():
            if not block.reads_text:
                yield block, as_dense(coef[:, span]) * np.prod([s[span] for s in scales], axis=0)

    def encode(self, table: Table) -> Encoded:
        return self.combine([block.encode(table) for block in self.blocks])

    def combine(self, parts: Sequence[Encoded]) -> Encoded:
        """From each block's part. Steps must leave alone a block that has ``deviations``."""
        known = reduce(np.logical_or, [part.known for part in parts])
        notes = tuple(note for part in parts for note in part.notes)
        pairs = zip(parts, self.spans(), strict=True)
        varying = [(part.deviations, span) for part, (_, span) in pairs if part.deviations]

        def deviations(coef: Matrix) -> Iterator[tuple[Array, Array]]:
            for draw, span in varying:
                yield from draw(as_dense(coef[:, span]))

        X = self.join([part.matrix for part in parts])
        return Encoded(X, known, notes, deviations if varying else None)

    def join(self, matrices: Sequence[Matrix]) -> Matrix:
        """The model's input, from a matrix for each block. It is dense if they all are."""
        if len(matrices) == 1:
            X = matrices[0]
        elif all(isinstance(matrix, np.ndarray) for matrix in matrices):
            X = np.hstack(matrices)
        else:
            from scipy import sparse

            X = sparse.hstack([sparse.csr_matrix(matrix) for matrix in matrices], format="csr")
        for step in self.steps:
            X = step.transform(X)
        return X

    def names(self, features: Array) -> list[str]:
        n_inputs = self.n_inputs
        names = np.array([f"denoised {i - n_inputs}" for i in features], dtype=object)
        for block, span in self.spans():
            inside = (features >= span.start) & (features < span.stop)
            names[inside] = self.prefix(block) + block.names(features[inside] - span.start)
        return names.tolist()

    def prefix(self, block: Block) -> str:
        """Beside other columns, a word is named with its own."""
        is_ambiguous = block.reads_text and block.columns != self.columns
        return f"{block.columns[0]}: " if is_ambiguous else ""

    def onnx(self, graph: Graph) -> str:
        x = graph("Concat", *[block.onnx(graph) for block in self.blocks], axis=1)
        for step in self.steps:
            x = step.onnx(graph, x)
        return x
