"""A classifier's saved decision: thresholds between its classes, and when it abstains."""

from dataclasses import dataclass

import numpy as np

from mcflearn._selection.decisions import DecisionRule
from mcflearn._types import Array
from mcflearn._utils.link import Link, best_classes
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.schema import Part, Schema, finite, floats, integer, optional, require


@dataclass(frozen=True, eq=False)
class Thresholds(DecisionRule):
    """Chooses the class with the highest log probability plus offset.

    Attributes
    ----------
    offsets : ndarray of shape (n_classes,) or None
        None chooses the likeliest class.
    floors : ndarray of shape (n_classes,) or None
        The chosen class is answered only if its probability is above its floor.
    min_precision : float or None
        The promise that the floors keep.
    needs_word : bool
        Whether a text with no known word goes unanswered too.
    """

    offsets: Array | None = None
    floors: Array | None = None
    min_precision: float | None = None
    needs_word: bool = False

    schema = Schema(
        offsets=optional(floats(1)),
        floors=optional(floats(1)),
        min_precision=optional(finite),
        needs_word=bool,
    )

    def check_outputs(self, n_outputs: int) -> None:
        for each in (self.offsets, self.floors):
            require(each is None or len(each) == max(2, n_outputs), "thresholds")

    @property
    def abstains(self) -> bool:
        return self.floors is not None

    def classes(self, scores: Array, link: Link) -> Array:
        if self.offsets is None:
            return best_classes(scores)
        return self.preferences(scores, link).argmax(axis=1)

    def preferences(self, scores: Array, link: Link) -> Array:
        return link.log_probabilities(scores) + (0.0 if self.offsets is None else self.offsets)

    def answers(self, scores: Array, link: Link, chosen: Array) -> Array:
        if self.floors is None:
            return super().answers(scores, link, chosen)
        return link.probabilities(scores)[np.arange(len(chosen)), chosen] > self.floors[chosen]

    def onnx_classes(self, graph: Graph, scores: str, link: Link) -> str:
        probabilities = link.onnx(graph, scores)
        if self.offsets is None:
            chosen = super().onnx_classes(graph, scores, link)
        else:
            favoured = graph("Mul", probabilities, np.exp(self.offsets - self.offsets.max()))
            chosen = graph("ArgMax", favoured, axis=1, keepdims=0)
        if self.floors is None:
            return chosen
        passes = graph("Greater", probabilities, self.floors)
        answered = graph("GatherElements", passes, graph("Unsqueeze", chosen, [1]), axis=1)
        return graph("Where", graph("Squeeze", answered, [1]), chosen, len(self.floors))


@dataclass(frozen=True)
class Decision(Part):
    """What a classifier's decision was set for, and how it did on held-out training rows.

    A figure is None where those rows leave it undefined, or the model has no use for it.

    Attributes
    ----------
    metric, min_precision
        As the estimator was given them.
    positive_class : str or None
        The class that was named, or the rarer of two.
    threshold : float or None
        With two classes, the probability above which the positive one is chosen.
    rows : int
        How many were held out.
    skewed : bool
        Whether one class has so many of the rows that the error says little.
    roc_auc, average_precision : float
        Those of the positive class or, without one, the means over the classes.
    chance_precision : float
        The average precision of guessing.
    f1, positive_precision, positive_recall : float or None
        Of the positive class.
    error, macro_f1, balanced_accuracy, log_loss : float
        These and the last three judge the chosen class, whether or not it is answered.
    coverage, precision : float
        The share of rows that are answered, and the share of those answers that are right.
    """

    metric: str | None
    min_precision: float | None
    positive_class: str | None
    threshold: float | None
    rows: int
    skewed: bool
    roc_auc: float | None
    average_precision: float | None
    chance_precision: float | None
    f1: float | None
    positive_precision: float | None
    positive_recall: float | None
    error: float | None
    macro_f1: float | None
    balanced_accuracy: float | None
    log_loss: float | None
    coverage: float | None
    precision: float | None

    schema = Schema(
        metric=optional(str),
        positive_class=optional(str),
        rows=integer,
        skewed=bool,
        **dict.fromkeys(
            (
                *("min_precision", "threshold", "roc_auc", "average_precision", "chance_precision"),
                *("f1", "positive_precision", "positive_recall", "error", "macro_f1"),
                *("balanced_accuracy", "log_loss", "coverage", "precision"),
            ),
            optional(finite),
        ),
    )
