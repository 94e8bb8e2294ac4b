"""A fitted model. Every estimator, every command and the report predict through it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple, get_args

import numpy as np

from mcflearn._io.files import InputError, Table
from mcflearn._io.files.table import cell_text
from mcflearn._selection.decisions import DecisionRule
from mcflearn._selection.intervals import Intervals
from mcflearn._selection.tags.rule import TagRule
from mcflearn._types import Array, Matrix, Rows, TargetKind
from mcflearn._utils.link import Link
from mcflearn._utils.onnx_graph import Graph
from mcflearn._utils.products import rounded_product
from mcflearn._utils.schema import (
    Part,
    Schema,
    either,
    floats,
    integer,
    one_of,
    optional,
    require,
    sparse_floats,
    tuple_of,
)
from mcflearn._utils.tags.format import TagFormat
from mcflearn._utils.tags.link import TagLink
from mcflearn.linear_model._blocks import Encoded, averaged
from mcflearn.linear_model._features import FeatureMap
from mcflearn.linear_model._scoring import MissingModel, as_dense, linear_scores
from mcflearn.linear_model._shapes import Shape, merged

if TYPE_CHECKING:
    from mcflearn.noise._damage import Damage


class Predictions(NamedTuple):
    scores: Array  # (n_rows, n_outputs)
    known: Array  # whether the row has any feature that the model knows
    notes: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Predictor(Part):
    """Features, weights, a link and a decision rule.

    Attributes
    ----------
    features : FeatureMap
    coef : ndarray or CSC matrix of shape (n_outputs, n_features)
        Two classes share one output. A pruned model's weights are sparse.
    intercept : ndarray of shape (n_outputs,)
    missing : MissingModel or None
        How a row with NaN is scored. None where NaN cannot arise.
    classes : ndarray or None
        The classes or tags. None for numbers.
    link : Link or None
        How scores become probabilities. None for numbers.
    kind : {"classes", "number", "tags"}
    rule : DecisionRule
    target : str
        The column that holds the truth, where a table has it.
    target_format : ColumnFormat, TagFormat or None
        How training read that column, if it holds a number. Tags always have one.
    ids : tuple of str
        The columns that name the rows.
    lost_as_zero : bool
        Whether the model expects a lost number to read 0, and not to be empty.
    intervals : Intervals or None
    positive : int or None
        The position of the class that AUC, average precision and F1 are about.
    """

    features: FeatureMap
    coef: Matrix
    intercept: Array
    missing: MissingModel | None
    classes: Array | None = None
    link: Link | None = None
    kind: TargetKind = "number"
    rule: DecisionRule = field(default_factory=DecisionRule)
    target: str = "label"
    target_format: Part | None = None
    ids: tuple[str, ...] = ()
    lost_as_zero: bool = False
    intervals: Intervals | None = None
    positive: int | None = None

    schema = Schema(
        features=FeatureMap,
        coef=either(floats(2), sparse_floats),
        intercept=floats(1),
        missing=optional(MissingModel),
        classes=optional(np.ndarray),
        link=optional(Link),
        kind=one_of(*get_args(TargetKind)),
        rule=DecisionRule,
        target=str,
        target_format=optional(Part),
        ids=tuple_of(str),
        lost_as_zero=bool,
        intervals=optional(Intervals),
        positive=optional(integer),
    )

    def __post_init__(self) -> None:
        require((self.kind == "number") == (self.classes is None), "kind of target")

    def check(self) -> None:
        n_outputs, width = self.coef.shape
        require(n_outputs and width and len(self.intercept) == n_outputs, "size")
        require(not self.features.blocks or self.features.n_features == width, "weights")
        require(self.missing is None or self.missing.n_features == width, "rule for NaN")
        require((self.link is None) == (self.classes is None), "link")
        if self.link is not None and self.classes is not None:
            n_classes = 2 if self.kind == "classes" and n_outputs == 1 else n_outputs
            require(self.classes.shape == (n_classes,), "classes")
            require((self.link.kind == "sigmoid") == (n_classes > n_outputs), "link")
            if self.missing is not None:
                self.missing.check_classes(n_classes)
        require(self.positive is None or 0 <= self.positive < len(self.labels), "positive class")
        types = (self.rule, TagRule), (self.target_format, TagFormat), (self.link, TagLink)
        require({isinstance(*pair) for pair in types} == {self.kind == "tags"}, "kind of target")
        self.rule.check_outputs(n_outputs)

    @property
    def n_outputs(self) -> int:
        return len(self.intercept)

    @cached_property
    def is_text_model(self) -> bool:
        """Whether float32 weights apply straight to the features of one text."""
        is_plain = not self.features.steps and self.missing is None
        return is_plain and self.features.only_text is not None and self.coef.dtype == np.float32

    @property
    def labels(self) -> list[str]:
        return [] if self.classes is None else [cell_text(label) for label in self.classes]

    def predict(self, table: Table) -> Predictions:
        if not len(table):
            for name in self.features.columns:
                table.cells(name)
            return Predictions(np.zeros((0, self.n_outputs)), np.zeros(0, bool), ())
        encoded = self.features.encode(self.inputs_of(table))
        scores = self.scores_of(encoded)
        if not np.isfinite(scores).all():
            row = int(np.isfinite(scores).all(axis=1).argmin())
            raise InputError(f"{table.where(row)}: a value is too large to score.")
        return Predictions(scores, encoded.known, encoded.notes)

    def inputs_of(self, table: Table) -> Table:
        """Features known only by position are whatever the target and the ids leave."""
        return table if self.features.columns else table.without([self.target, *self.ids, "id"])

    def scores(self, X: Matrix) -> Array:
        """The (n_rows, n_outputs) scores of a matrix of features, which may hold NaN."""
        if self.is_text_model:
            return rounded_product(X, self.coef.T) + self.intercept
        return linear_scores(X, self.coef, self.intercept, self.missing, self.link)

    def scores_of(self, encoded: Encoded) -> Array:
        """`scores`, with probabilities averaged over any gaps that a block has filled."""
        scores = self.scores(encoded.matrix)
        if self.link is None or encoded.deviations is None:
            return scores
        return averaged(scores, encoded.deviations(self.coef), self.link)

    def damaged_scores(self, table: Table, damages: Iterable["Damage"]) -> Iterator[Array]:
        """The scores of the rows, after each damage in turn."""
        table = self.inputs_of(table)
        whole = [(block, block.encode(table)) for block in self.features.blocks]
        for damage in damages:
            parts = [block.damaged(table, p, damage) if damage.share else p for block, p in whole]
            yield self.scores_of(self.features.combine(parts))

    def gap_spreads(self, table: Table) -> Array:
        """The standard deviation of each row's number over what its empty cells could hold."""
        table, variances = self.inputs_of(table), np.zeros(len(table))
        for block, weights in self.features.weights_by_block(self.coef):
            variances += block.gap_variances(table, weights)
        if self.missing is not None and len(table):
            X = self.features.encode(table).matrix
            if len(rows := np.flatnonzero(np.isnan(X @ np.zeros(X.shape[1])))):
                variances[rows] += self.missing.variances(X[rows], self.coef)[:, 0]
        return np.sqrt(variances)

    def require_intervals(self) -> Intervals:
        if self.intervals is None:
            raise InputError(
                "Intervals are for a number, but this model predicts classes."
                if self.kind != "number"
                else "This model has no intervals. Train it again, as a table model."
            )
        return self.intervals

    def interval(self, table: Table, scores: Array, coverage: float) -> Array:
        """The (n_rows, 2) ends of the prediction intervals of rows with these scores."""
        intervals = self.require_intervals()
        if not isinstance(coverage, Real) or not 0 < coverage < 1:
            raise ValueError(f"coverage must be between 0 and 1, such as 0.9; got {coverage!r}.")
        ends = intervals.around(self.decide(scores), self.gap_spreads(table), coverage)
        return self.rule.numbers(ends)

    def shapes(self) -> list[Shape]:
        """The effects of the columns and pairs that have a range, the strongest first."""
        blocks = self.features.weights_by_block(self.coef)
        shapes = [shape for block, weights in blocks for shape in block.shapes(weights)]
        return sorted(merged(shapes), key=lambda shape: -shape.size)

    def probabilities(self, scores: Array) -> Array:
        assert self.link is not None
        return self.link.probabilities(scores)

    def log_probabilities(self, scores: Array) -> Array:
        assert self.link is not None
        return self.link.log_probabilities(scores)

    def choose(self, scores: Array) -> Array:
        """The decision, as positions in ``classes``, or (n_rows, n_outputs) numbers or booleans."""
        if self.link is None:
            return self.rule.numbers(scores)
        return self.rule.classes(scores, self.link)

    def decide(self, scores: Array) -> Rows:
        """Each row's class, its first number, or its tags in the form that training got them."""
        chosen = self.choose(scores)
        if isinstance(self.target_format, TagFormat) and self.classes is not None:
            return self.target_format.restore(chosen, self.classes)
        return chosen[:, 0] if self.classes is None else self.classes[chosen]

    def answered(self, scores: Array, chosen: Array, table: Table | None) -> Array:
        """Which rows get their ``chosen`` class, and no abstention. ``table`` gave the scores."""
        assert self.link is not None
        answered = self.rule.answers(scores, self.link, chosen)
        return answered & self.has_known_word(table) if table and self.needs_word else answered

    @property
    def needs_word(self) -> bool:
        """Whether the model abstains on a text with no known word."""
        return getattr(self.rule, "needs_word", False)

    def has_known_word(self, table: Table) -> Array:
        return np.any([block.has_known_word(table) for block in self.features.blocks], axis=0)

    def answer(self, scores: Array, table: Table | None) -> Array:
        """`decide`, as objects and with None for each abstention if the model can abstain."""
        if self.classes is None or not self.rule.abstains:
            return self.decide(scores)
        chosen = self.choose(scores)
        answers = self.classes.astype(object)[chosen]
        answers[~self.answered(scores, chosen, table)] = None
        return answers

    def onnx(self, graph: Graph) -> None:
        """Add the nodes of the whole model, and its outputs."""
        x, coef = self.features.onnx(graph), as_dense(self.coef)
        if self.missing is None:
            scores = graph("Add", graph("MatMul", x, coef.T), self.intercept)
        else:
            scores = self.missing.onnx(graph, x, coef, self.intercept)
        # Runtimes turn NaN into an ordinary answer in ArgMax, Softmax and Clip.
        unscored = graph("IsNaN", graph("ReduceSum", scores, [1]))
        if (classes := self.classes) is None or self.link is None:
            numbers = graph("Where", unscored, np.nan, self.rule.onnx_numbers(graph, scores))
            graph.output("prediction", numbers, [self.n_outputs])
            return
        probabilities = graph("Where", unscored, np.nan, self.link.onnx(graph, scores))
        if self.kind == "tags":
            chosen = self.rule.onnx_classes(graph, scores, self.link)
            chosen = graph.cast(graph("And", chosen, graph("Not", unscored)), np.int64)
            graph.output("label", chosen, [len(classes)], np.int64)
            graph.output("probabilities", probabilities, [len(classes)])
            return
        is_whole = classes.dtype.kind in "biuf" and np.abs(classes.astype(float)).max() < 2**63
        if is_whole and not (classes.astype(float) % 1).any():
            labels = np.append(classes.astype(np.int64), np.iinfo(np.int64).min)
        else:
            labels = np.array([*self.labels, "NaN" if "" in self.labels else ""], dtype=object)
        chosen = self.rule.onnx_classes(graph, scores, self.link)
        chosen = graph("Where", graph("Squeeze", unscored, [1]), len(classes), chosen)
        graph.output("label", graph("Gather", labels, chosen), [], labels.dtype)
        graph.output("probabilities", probabilities, [len(classes)])
