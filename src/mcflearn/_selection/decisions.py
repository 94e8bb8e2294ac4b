"""From scores to what a model answers."""

from dataclasses import dataclass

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

    def numbers(self, scores: Array) -> Array:
        return scores

    def check_outputs(self, n_outputs: int) -> None:
        """Raise a ValueError unless the rule suits a model with this many scores for a row."""

    def onnx_classes(self, graph: Graph, scores: str, link: Link) -> str:
        if link.kind == "sigmoid":
            scores = graph("Mul", scores, [0.0, 1.0])
        return graph("ArgMax", scores, axis=1, keepdims=0)

    def onnx_numbers(self, graph: Graph, scores: str) -> str:
        return scores
