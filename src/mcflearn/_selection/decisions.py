"""From scores to what a model answers."""

from dataclasses import dataclass

import numpy as np

from mcflearn._types import Array
from mcflearn._utils.link import Link, best_classes
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Part, Schema


@dataclass(frozen=True)
class DecisionRule(Part):
    """The plain rule for each kind of target. Another rule overrides those that it changes.

    Every method takes scores of shape (n_rows, n_outputs).
    """

    schema = Schema()

    def classes(self, scores: Array, link: Link) -> Array:
        """The position of each row's class."""
        return best_classes(scores)

    @property
    def abstains(self) -> bool:
        return False

    def preferences(self, scores: Array, link: Link) -> Array:
        """(n_rows, n_classes) log odds, up to a constant for each row. The highest is chosen."""
        return link.log_probabilities(scores)

    def answers(self, scores: Array, link: Link, chosen: Array) -> Array:
        """Whether each row is sure enough of its ``chosen`` class to be answered."""
        return np.ones(len(scores), bool)

    def numbers(self, scores: Array) -> Array:
        return scores

    def check_outputs(self, n_outputs: int) -> None:
        """Raise a ValueError unless the rule suits a model with this many scores for a row."""

    def onnx_classes(self, graph: Graph, scores: str, link: Link) -> str:
        """The position of each row's class, or one past the last for an abstention."""
        if link.kind == "sigmoid":
            scores = graph("Mul", scores, [0.0, 1.0])
        return graph("ArgMax", scores, axis=1, keepdims=0)

    def onnx_numbers(self, graph: Graph, scores: str) -> str:
        return scores
