"""A fitted stack of denoisers. NumPy and SciPy alone, so that predicting starts quickly."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mcflearn._core.density.mixture import fill_with
from mcflearn._io.files.errors import InputError
from mcflearn._types import Array, Matrix
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import (
    Part,
    Schema,
    all_below,
    floats,
    optional,
    positions,
    require,
    tuple_of,
)
from mcflearn.linear_model._scoring import MissingModel, linear_scores
from mcflearn.linear_model._steps import Step

# Sparse output is put together from about this many dense values at a time.
BATCH_VALUES = 1 << 22


@dataclass(frozen=True)
class Layer(Part):
    """``tanh(x[inputs] @ weights + intercept)``."""

    inputs: Array  # the columns that were not all zero in training
    weights: Array  # (len(inputs), n_outputs); float32 for wide sparse input
    intercept: Array
    missing_rule: MissingModel | None = None  # in format 1; now the stack fills NaN first

    schema = Schema(
        inputs=positions,
        weights=floats(2),
        intercept=floats(1),
        missing_rule=optional(MissingModel),
    )

    def check(self) -> None:
        require(self.weights.shape == (len(self.inputs), len(self.intercept)), "denoiser")
        rule = self.missing_rule
        require(rule is None or rule.n_features == len(self.inputs), "denoiser")

    def onnx(self, graph: Graph, x: str) -> str:
        x = graph("Gather", x, self.inputs, axis=1)
        if self.missing_rule is None:
            return graph("Tanh", graph("Add", graph("MatMul", x, self.weights), self.intercept))
        return graph("Tanh", self.missing_rule.onnx(graph, x, self.weights.T, self.intercept))

    def apply(self, X: Matrix) -> Array:
        X = X if len(self.inputs) == X.shape[1] else X[:, self.inputs]
        if not len(self.inputs):
            return np.tile(np.tanh(self.intercept), (X.shape[0], 1))
        with np.errstate(over="ignore", invalid="ignore"):
            if self.weights.dtype == np.float32:
                # Any other form of X would have the product make a float64 copy of the weights.
                X = sparse.csr_matrix(X, dtype=np.float32)
            scores = linear_scores(X, self.weights.T, self.intercept, self.missing_rule)
        if not np.isfinite(scores).all():
            raise InputError(f"X has values too large for {self.weights.dtype}; scale them down.")
        return np.tanh(scores, out=scores)


@dataclass(frozen=True)
class DenoiserStack(Step):
    """The input beside each layer's output, which is also the next layer's input."""

    means: Array  # (n_features,) what NaN becomes in the copy of the input, in format 1
    reconstructed: Array  # the input columns that every layer's outputs stand for
    layers: tuple[Layer, ...]
    scales: Array  # (n_layers,) gives each layer's block the input's total variance
    missing: MissingModel | None = None  # fills NaN before all else; None in format 1

    schema = Schema(
        means=floats(1),
        reconstructed=positions,
        layers=tuple_of(Layer),
        scales=floats(1),
        missing=optional(MissingModel),
    )

    def check(self) -> None:
        width, n_outputs = len(self.means), len(self.reconstructed)
        require(n_outputs and all_below(self.reconstructed, width), "denoiser")
        require(len(self.layers) == len(self.scales) > 0, "denoiser")
        require(self.missing is None or self.missing.n_features == width, "denoiser")
        for layer in self.layers:
            require(all_below(layer.inputs, width), "denoiser")
            require(len(layer.intercept) == n_outputs, "denoiser")
            width = n_outputs

    def width_after(self, width: int) -> int:
        require(width == len(self.means), "denoiser")
        return self.n_features_out

    def onnx(self, graph: Graph, x: str) -> str:
        parts = [x if self.missing else graph("Where", graph("IsNaN", x), self.means, x)]
        for layer, scale in zip(self.layers, self.scales, strict=True):
            x = layer.onnx(graph, x)
            parts.append(graph("Mul", x, scale))
        return graph("Concat", *parts, axis=1)

    @property
    def n_features_out(self) -> int:
        return len(self.means) + len(self.layers) * len(self.reconstructed)

    def transform(self, X: Matrix) -> Matrix:
        """Map a 2-D array to an array, or CSR rows to CSR rows. float32 stays float32."""
        dtype = np.float32 if X.dtype == np.float32 else np.float64
        if np.isinf(X.data if sparse.issparse(X) else X).any():
            raise ValueError(
                "X contains infinity, which cannot be denoised. Mark absent values NaN."
            )
        step = max(1, BATCH_VALUES // (len(self.layers) * len(self.reconstructed)))
        batches = [slice(start, start + step) for start in range(0, X.shape[0], step)]
        if sparse.issparse(X):
            parts = [self._sparse_rows(self._filled(X[rows]).astype(dtype)) for rows in batches]
            return sparse.vstack(parts or [type(X)((0, self.n_features_out))], format="csr")
        out = np.empty((len(X), self.n_features_out), dtype)
        for rows in batches:
            batch = self._filled(X[rows]).astype(dtype, copy=False)
            out[rows, : len(self.means)] = fill_with(batch, self.means)[0]
            out[rows, len(self.means) :] = self._blocks(batch)
        return out

    def _filled(self, X: Matrix) -> Matrix:
        return X if self.missing is None else self.missing.fill(X)

    def _sparse_rows(self, X: Matrix) -> Matrix:
        X.sum_duplicates()
        filled = fill_with(X, self.means)[0].astype(X.dtype)
        return sparse.hstack([filled, type(X)(self._blocks(X).astype(X.dtype))], format="csr")

    def _blocks(self, X: Matrix) -> Array:
        blocks = []
        for layer, scale in zip(self.layers, self.scales, strict=True):
            X = layer.apply(X)
            blocks.append(scale * X)
        return np.hstack(blocks)
