"""From scores to each tag's own probability."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mcflearn._types import Array
from mcflearn._utils.link import Link
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Schema, finite, one_of

# Keeps a probability that rounds to 1 from having infinite log odds.
_LEAST_DOUBT = 1e-16


@dataclass(frozen=True)
class TagLink(Link):
    """One sigmoid for each tag. A row's probabilities need not add up to 1."""

    kind: Literal["tags"] = "tags"  # type: ignore[assignment]
    scale: float = 1.0

    schema = Schema(kind=one_of("tags"), scale=finite)

    def probabilities(self, scores: Array) -> Array:
        odds = np.multiply(scores, -self.scale, dtype=np.float64)
        with np.errstate(over="ignore"):
            np.exp(odds, out=odds)
        odds += 1
        return np.reciprocal(odds, out=odds)

    def log_probabilities(self, scores: Array) -> Array:
        return -np.logaddexp(0, np.multiply(scores, -self.scale, dtype=np.float64))

    def scores_of(self, log_p: Array, near: Array) -> Array:
        return (log_p - np.log(np.maximum(-np.expm1(log_p), _LEAST_DOUBT))) / self.scale

    def onnx(self, graph: Graph, scores: str) -> str:
        return graph("Sigmoid", graph("Mul", scores, float(self.scale)))
