"""The folds of a text search, each of which reads only its own training texts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from mcflearn._core.fitting.data import Data
from mcflearn._selection.folds import DEFAULT_FOLDS, Split, make_folds
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._types import Array
from mcflearn.text._naive_bayes import count_outputs
from mcflearn.text._problem import Linear, TextProblem
from mcflearn.text._settings import Member, Setting

# Folds are run until about this many rows are held out, which gives the error to within half a
# point. The solver fits 16 outputs at once; with more, a fold is dearer and fewer rows must do.
HELD_OUT_ROWS, HELD_OUT_ROWS_OF_MANY_OUTPUTS, MANY_OUTPUTS = 5_000, 2_000, 16
# Calibration needs a few float64 tables of this many scores.
MOST_HELD_OUT_SCORES = 8_000_000


@dataclass(eq=False)
class TextFold:
    number: int
    problem: TextProblem
    rows: Array  # that it holds out
    held_out: Data
    # Each member's weights, if they are to be kept, and its held-out scores.
    models: dict[Member, Linear] | None
    advance: Callable[[float], None]
    _scores: dict[Member, Array] = field(default_factory=dict)

    def out_of_fold(self, setting: Setting) -> OutOfFold:
        """The scores of an average, before any stacking. Each member is fitted only once."""
        for member in setting.members:
            if member not in self._scores:
                model = self.problem.solve(member, self.advance)
                self._scores[member] = model.scores(self.held_out.X)
                if self.models is not None:
                    self.models[member] = model
        members = zip(setting.members, setting.shares, strict=True)
        scores: Array = sum(share * self._scores[member] for member, share in members)  # type: ignore[assignment]
        return OutOfFold(self.rows, scores, self.held_out.target, self.held_out.weight)


def choose_splits(data: Data, rng: np.random.Generator) -> list[Split]:
    """As many of five folds as the search needs. A class's only row is never held out."""
    can_be_held_out = ~is_alone(data)
    if can_be_held_out.sum() < 2:
        return []
    others = replace(data, sample_weight=data.sample_weight * can_be_held_out)
    folds, n_outputs = make_folds(others, rng, DEFAULT_FOLDS), count_outputs(data)
    wanted = HELD_OUT_ROWS if n_outputs <= MANY_OUTPUTS else HELD_OUT_ROWS_OF_MANY_OUTPUTS
    n_folds = max(1, round(wanted / len(folds[0].test)))
    most = MOST_HELD_OUT_SCORES // n_outputs
    if len(folds[0].test) >= most:
        n_folds = 1
    return [
        Split(
            np.delete(np.arange(data.n_rows), fold.test), np.sort(rng.permutation(fold.test)[:most])
        )
        for fold in folds[:n_folds]
    ]


def is_alone(data: Data) -> Array:
    """Which rows are their class's only one."""
    if data.target.ndim == 2:
        return np.zeros(data.n_rows, bool)
    return np.bincount(data.target)[data.target] == 1


def renumbered(splits: Sequence[Split], kept: Array, n_rows: int) -> list[Split]:
    """The same splits of only the ``kept`` rows, numbered from 0."""
    numbers = np.full(n_rows, -1)
    numbers[kept] = np.arange(len(kept))
    pairs = ([rows[rows >= 0] for rows in (numbers[s.train], numbers[s.test])] for s in splits)
    return [Split(train, test) for train, test in pairs if len(train) and len(test)]
