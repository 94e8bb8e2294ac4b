"""Steps reshape the blocks' joined features before the weights apply."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from mcflearn._types import Array, Matrix
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Part, Schema, floats, require
from mcflearn.linear_model._scoring import with_values


class Step(Part, ABC):
    """A step keeps each feature in its place, and may append others."""

    @abstractmethod
    def transform(self, X: Matrix) -> Matrix: ...

    @abstractmethod
    def width_after(self, width: int) -> int:
        """The number of features that it gives. A ValueError if it cannot take ``width``."""

    @abstractmethod
    def onnx(self, graph: Graph, x: str) -> str:
        """Add the nodes of `transform`, and return the name of their output."""


@dataclass(frozen=True, eq=False)
class Rescale(Step):
    factors: Array

    schema = Schema(factors=floats(1))

    def transform(self, X: Matrix) -> Matrix:
        if isinstance(X, np.ndarray):
            return X * self.factors
        return with_values(X, X.data * self.factors[X.indices])

    def width_after(self, width: int) -> int:
        require(len(self.factors) == width, "scales")
        return width

    def onnx(self, graph: Graph, x: str) -> str:
        return graph("Mul", x, self.factors)


@dataclass(frozen=True, eq=False)
class TfIdf(Step):
    """Counts to ``log(1 + count) * idf``, in rows of unit length. Any number is a valid count."""

    idf: Array

    schema = Schema(idf=floats(1))

    def transform(self, X: Matrix) -> Matrix:
        if isinstance(X, np.ndarray):
            from scipy import sparse

            X = sparse.csr_matrix(X)
        values = np.sign(X.data) * np.log1p(np.abs(X.data)) * self.idf[X.indices]
        lengths = np.sqrt(with_values(X, np.nan_to_num(values) ** 2) @ np.ones(X.shape[1]))
        return with_values(X, values / np.where(lengths > 0, lengths, 1).repeat(np.diff(X.indptr)))

    def width_after(self, width: int) -> int:
        require(len(self.idf) == width, "scales")
        return width

    def onnx(self, graph: Graph, x: str) -> str:
        logs = graph("Mul", graph("Sign", x), graph("Log", graph("Add", graph("Abs", x), 1.0)))
        values = graph("Mul", logs, self.idf)
        known = graph("Where", graph("IsNaN", values), 0.0, values)
        lengths = graph("Sqrt", graph("ReduceSum", graph("Mul", known, known), [1]))
        return graph("Div", values, graph("Where", graph("Greater", lengths, 0.0), lengths, 1.0))
