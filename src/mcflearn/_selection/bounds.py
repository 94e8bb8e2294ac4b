"""Keeps predicted numbers where the target can be."""

from dataclasses import dataclass

import numpy as np

from mcflearn._selection.decisions import DecisionRule
from mcflearn._types import Array
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Schema, number, require

# A target is a fixed scale, such as stars or marks out of 20, if it has at most this many values,
# and this many rows for each on average.
MOST_FIXED_VALUES, ROWS_PER_VALUE = 21, 5


@dataclass(frozen=True)
class Bounds(DecisionRule):
    """Scores beyond ``low`` or ``high`` predict that bound."""

    low: float = -np.inf
    high: float = np.inf

    schema = Schema(low=number, high=number)

    def check(self) -> None:
        require(self.low <= self.high and self.low < np.inf and self.high > -np.inf, "bounds")

    @classmethod
    def of(cls, y: Array) -> "Bounds":
        """The range of a fixed scale, or else the sign that every target has.

        Examples
        --------
        >>> Bounds.of(np.tile([1.0, 3.0, 5.0], 9)), Bounds.of(np.array([3.5, 8.0]))
        (Bounds(low=1.0, high=5.0), Bounds(low=0.0, high=inf))
        """
        values = np.unique(y)
        if len(values) <= min(MOST_FIXED_VALUES, y.size / ROWS_PER_VALUE):
            return cls(float(values[0]), float(values[-1]))
        return cls(0.0 if values[0] >= 0 else -np.inf, 0.0 if values[-1] <= 0 else np.inf)

    def numbers(self, scores: Array) -> Array:
        return scores.clip(self.low, self.high)

    def onnx_numbers(self, graph: Graph, scores: str) -> str:
        return graph.clip(scores, self.low, self.high)
