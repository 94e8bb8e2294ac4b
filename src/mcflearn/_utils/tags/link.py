"""From scores to each tag's own probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mcflearn._types import Array
from mcflearn._utils.link import Link
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Schema, finite, one_of, require, tuple_of

# Keeps a probability that rounds to 1 from having infinite log odds.
_LEAST_DOUBT = 1e-16
# The scaled scores below which each of a link's slopes begins. Part of the model file's meaning.
KNOTS = (0.0, -0.5, -1.0, -1.5, -2.5)


@dataclass(frozen=True)
class TagLink(Link):
    """One sigmoid for each tag. A row's probabilities need not add up to 1.

    Above 0 the scaled scores are log odds. Below, log odds fall by ``slopes`` from each of `KNOTS`
    on: a hinge loss stops caring at its margin, and so crowds all unlikely tags close to it.
    """

    kind: Literal["tags"] = "tags"  # type: ignore[assignment]
    scale: float = 1.0
    slopes: tuple[float, ...] = (1.0,) * len(KNOTS)

    schema = Schema(kind=one_of("tags"), scale=finite, slopes=tuple_of(finite))

    def check(self) -> None:
        require(len(self.slopes) == len(KNOTS) and min(self.scale, *self.slopes) > 0, "link")

    def log_odds(self, scores: Array) -> Array:
        return _bent(np.multiply(scores, self.scale, dtype=np.float64), KNOTS, self.slopes)

    def scores_at(self, log_odds: Array) -> Array:
        """The inverse of `log_odds`."""
        knots = _bent(np.array(KNOTS), KNOTS, self.slopes).tolist()
        return _bent(log_odds, knots, [1 / slope for slope in self.slopes]) / self.scale

    def probabilities(self, scores: Array) -> Array:
        odds = -self.log_odds(scores)
        with np.errstate(over="ignore"):
            np.exp(odds, out=odds)
        odds += 1
        return np.reciprocal(odds, out=odds)

    def log_probabilities(self, scores: Array) -> Array:
        return -np.logaddexp(0, -self.log_odds(scores))

    def scores_of(self, log_p: Array, near: Array) -> Array:
        return self.scores_at(log_p - np.log(np.maximum(-np.expm1(log_p), _LEAST_DOUBT)))

    def onnx(self, graph: Graph, scores: str) -> str:
        log_odds = scaled = graph("Mul", scores, float(self.scale))
        for knot, step in zip(KNOTS, np.diff(self.slopes, prepend=1).tolist(), strict=True):
            below = graph("Min", graph("Sub", scaled, knot), 0.0)
            log_odds = graph("Add", log_odds, graph("Mul", below, step))
        return graph("Sigmoid", log_odds)


def _bent(values: Array, knots: Sequence[float], slopes: Sequence[float]) -> Array:
    """The identity above the first knot, and lines of these slopes below each knot in turn."""
    bent = values
    for knot, step in zip(knots, np.diff(slopes, prepend=1).tolist(), strict=True):
        if step:
            bent = bent + step * np.minimum(values - knot, 0)
    return bent
