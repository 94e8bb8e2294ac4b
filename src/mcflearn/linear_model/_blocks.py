"""What a feature block is. Each kind of block is one file in its topic's package."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mcflearn._io.files import Table
from mcflearn._types import Array, Matrix
from mcflearn._utils.link import Link
from mcflearn._utils.onnx_graph import Graph, not_numeric
from mcflearn._utils.schema import Part
from mcflearn.linear_model._scoring import as_dense, row_of_each_value, with_values
from mcflearn.linear_model._shapes import Shape

if TYPE_CHECKING:
    from mcflearn.noise._damage import Damage


class Encoded(NamedTuple):
    """A batch's features, whether each row has any that is known, and warnings for the user.

    A block that has averaged its features over some rows' gaps gives ``deviations``. From the
    block's weights, that yields such rows and how their scores vary about the mean, as equally
    likely (n_rows, n_draws, n_outputs) draws.
    """

    matrix: Matrix
    known: Array
    notes: tuple[str, ...] = ()
    deviations: Callable[[Array], Iterator[tuple[Array, Array]]] | None = None


class Contribution(NamedTuple):
    """What a column, word or feature adds to a score."""

    feature: str
    amount: float


class Block(Part, ABC):
    """Turns some columns of a table into a run of features.

    A subclass is a frozen dataclass with ``columns``, the names that it reads, as a field or a
    property.
    """

    if TYPE_CHECKING:

        @property
        def columns(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def n_features(self) -> int: ...

    @abstractmethod
    def names(self, features: Array) -> Array:
        """The names of the features at these positions, as an array of objects."""

    @abstractmethod
    def encode(self, table: Table) -> Encoded:
        """A row's features must not depend on the other rows."""

    @property
    def reads_text(self) -> bool:
        return False

    @property
    def empties_outliers(self) -> bool:
        return False

    def has_known_word(self, table: Table) -> Array:
        """For each row, whether this block finds a whole word that it knows."""
        return np.zeros(len(table), bool)

    def corrupt(self, table: Table, X: Matrix, damage: "Damage") -> Matrix:
        """The features of the rows after the damage. ``X`` holds those before it."""
        return damage.values(X)

    def damaged(self, table: Table, whole: Encoded, damage: "Damage") -> Encoded:
        """All that `encode` would give after the damage."""
        return whole._replace(matrix=self.corrupt(table, whole.matrix, damage))

    def contributions(self, table: Table, X: Matrix, amounts: Matrix) -> list[list[Contribution]]:
        """Each row's share of the score, in the user's terms.

        ``amounts`` has each feature's term of the score, and ``X`` the features that `encode` gave.
        """
        totals = amounts @ np.ones(self.n_features)
        return [[Contribution(", ".join(self.columns), total)] for total in totals.tolist()]

    def effects(self, weights: Array, spreads: Array | None) -> Array:
        """How far each feature typically moves each score, shaped like ``weights``.

        ``spreads`` are the features' standard deviations in training, if the model kept them.
        """
        return weights if spreads is None else weights * spreads

    def shapes(self, coef: Array) -> list[Shape]:
        """The effects of its columns in their own units, given its (n_outputs, n) weights."""
        return []

    def gap_variances(self, table: Table, coef: Array) -> Array:
        """The variance of each row's one score over the gaps that `encode` does not leave NaN."""
        return np.zeros(len(table))

    def onnx(self, graph: Graph) -> str:
        """Add the nodes of `encode`, and return the name of their output."""
        raise not_numeric(self.columns[0])


class CellBlock(Block):
    """A block in which each feature comes from one cell, and is lost and explained with it."""

    @property
    @abstractmethod
    def sources(self) -> Array:
        """Each feature's position in ``columns``."""

    @abstractmethod
    def when_lost(self, as_zero: bool) -> Array:
        """Each feature's value if its cell is empty or, with ``as_zero``, a number that reads 0."""

    def corrupt(self, table: Table, X: Matrix, damage: "Damage") -> Matrix:
        lost = np.column_stack([damage.cells(name, len(table)) for name in self.columns])
        values = self.when_lost(damage.as_zero)
        if isinstance(X, np.ndarray):
            return np.where(lost[:, self.sources], values, X)
        # Only stored values change, so a sparse block's lost features must be 0.
        is_lost = lost[row_of_each_value(X), self.sources[X.indices]]
        return with_values(X, np.where(is_lost, values[X.indices], X.data))

    def contributions(self, table: Table, X: Matrix, amounts: Matrix) -> list[list[Contribution]]:
        from scipy import sparse

        features = np.arange(self.n_features)
        shape = self.n_features, len(self.columns)
        members = sparse.csr_matrix((np.ones(self.n_features), (features, self.sources)), shape)
        return sum_by_column(amounts, members, self.columns)


def averaged(scores: Array, draws: Iterable[tuple[Array, Array]], link: Link) -> Array:
    """The scores whose probabilities are the means over the draws of `Encoded.deviations`."""
    scores = scores.copy()
    for rows, deviations in draws:
        drawn = (scores[rows, None] + deviations).reshape(-1, scores.shape[1])
        log_p = link.log_probabilities(drawn).reshape(*deviations.shape[:2], -1)
        log_means = np.logaddexp.reduce(log_p, axis=1) - np.log(log_p.shape[1])
        scores[rows] = link.scores_of(log_means, scores[rows])
    return scores


def sum_by_column(
    amounts: Matrix, shares: Matrix, columns: Sequence[str]
) -> list[list[Contribution]]:
    """``shares`` is sparse, and says how each feature's amount is divided among the columns."""
    totals = as_dense(amounts @ shares)
    return [list(map(Contribution, columns, row)) for row in totals.tolist()]


def has_values(X: Matrix) -> Array:
    """Whether each row of a CSR matrix holds anything but 0 and NaN."""
    seen = np.append(0, (np.abs(X.data) > 0).cumsum())
    return np.diff(seen[X.indptr]) > 0
