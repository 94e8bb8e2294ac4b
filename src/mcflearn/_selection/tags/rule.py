"""Which tags a row gets."""

from dataclasses import dataclass

import numpy as np

from mcflearn._selection.decisions import DecisionRule
from mcflearn._types import Array
from mcflearn._utils.link import Link
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Schema, floats, require


@dataclass(frozen=True, eq=False)
class TagRule(DecisionRule):
    """A row gets each tag whose probability is above that tag's threshold.

    With ``at_least_one``, it also gets its likeliest tag.
    """

    thresholds: Array  # (n_tags,)
    at_least_one: bool = False

    schema = Schema(thresholds=floats(1), at_least_one=bool)

    def check_outputs(self, n_outputs: int) -> None:
        is_probability = (self.thresholds > 0) & (self.thresholds <= 1)
        require(len(self.thresholds) == n_outputs and is_probability.all(), "thresholds")

    def classes(self, scores: Array, link: Link) -> Array:
        """A boolean array of the scores' shape."""
        chosen = scores > self._cuts(link)
        if self.at_least_one:
            chosen[np.arange(len(scores)), scores.argmax(axis=1)] = True
        return chosen

    def certainty(self, scores: Array, link: Link) -> Array:
        """How far each row's most doubtful tag is from its threshold."""
        return np.abs(scores - self._cuts(link)).min(axis=1)

    def onnx_classes(self, graph: Graph, scores: str, link: Link) -> str:
        chosen = graph("Greater", scores, self._cuts(link))
        if not self.at_least_one:
            return chosen
        best = graph("ArgMax", scores, axis=1, keepdims=1)
        return graph("Or", chosen, graph("Equal", best, np.arange(len(self.thresholds))))

    def _cuts(self, link: Link) -> Array:
        """The thresholds as scores."""
        cuts = link.scores_of(np.log(self.thresholds), self.thresholds)
        return np.where(self.thresholds < 1, cuts, np.inf)
