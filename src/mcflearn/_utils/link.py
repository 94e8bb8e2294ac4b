"""From scores to probabilities and classes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mcflearn._types import Array
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Part, Schema, finite, one_of, require


@dataclass(frozen=True)
class Link(Part):
    """How scores, multiplied by ``scale``, become probabilities.

    ``sigmoid`` serves two classes; ``ovr`` is one sigmoid for each class, divided by their sum.
    """

    kind: Literal["sigmoid", "softmax", "ovr"]
    scale: float = 1.0

    schema = Schema(kind=one_of("sigmoid", "softmax", "ovr"), scale=finite)

    def check(self) -> None:
        require(self.scale > 0, "link")

    def probabilities(self, scores: Array) -> Array:
        """Map (n_rows, n_outputs) scores to (n_rows, n_classes)."""
        odds = np.exp(self._logits(scores))
        odds /= odds.sum(axis=0)
        return odds.T

    def log_probabilities(self, scores: Array) -> Array:
        logits = self._logits(scores)
        logits -= np.log(np.exp(logits).sum(axis=0))
        return logits.T

    def scores_of(self, log_p: Array, near: Array) -> Array:
        """The scores that give these (n_rows, n_classes) log probabilities, normalised or not.

        With more than two classes many do. These have the same highest score as ``near``.
        """
        if self.kind == "sigmoid":
            return np.diff(log_p) / self.scale
        logits = log_p - log_p.max(axis=1, keepdims=True)
        top = self.scale * near.max(axis=1, keepdims=True)
        if self.kind == "softmax":
            return (logits + top) / self.scale
        logits -= np.logaddexp(0, -top)
        return (logits - np.log(np.maximum(-np.expm1(logits), np.finfo(float).tiny))) / self.scale

    def onnx(self, graph: Graph, scores: str) -> str:
        """The nodes of `probabilities`."""
        logits = graph("Mul", scores, float(self.scale))
        if self.kind == "sigmoid":
            logits = graph("Mul", logits, [0.0, 1.0])
        if self.kind == "ovr":
            tail = graph("Exp", graph("Neg", graph("Abs", logits)))
            logits = graph("Sub", graph("Min", logits, 0.0), graph("Log", graph("Add", tail, 1.0)))
        return graph("Softmax", logits, axis=1)

    def _logits(self, scores: Array) -> Array:
        """Log odds against the best class. Classes run down, where NumPy reduces them fastest."""
        logits = np.multiply(scores.T, self.scale, dtype=np.float64, order="C")
        if self.kind == "sigmoid":
            return np.minimum(logits * [[-1], [1]], 0)
        if self.kind == "ovr":
            logits = np.minimum(logits, 0) - np.log1p(np.exp(-np.abs(logits)))
        logits -= logits.max(axis=0)
        return logits


def best_classes(scores: Array) -> Array:
    """The position in ``classes_`` that each row of (n_rows, n_outputs) scores predicts."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)
