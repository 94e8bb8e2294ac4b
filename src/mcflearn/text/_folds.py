"""The folds of a text search, each of which reads only its own training texts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from mcflearn._core.fitting.data import Data, RowSource
from mcflearn._selection.folds import DEFAULT_FOLDS, Split, make_folds
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._types import Array
from mcflearn.text._naive_bayes import count_outputs
from mcflearn.text._problem import MANY_OUTPUTS, Linear, TextProblem
from mcflearn.text._settings import Member, Setting

# Folds are run until about this many rows are held out, which gives the error to within half a
# point. With many outputs a fold is dearer and fewer rows must do.
HELD_OUT_ROWS, HELD_OUT_ROWS_OF_MANY_OUTPUTS = 5_000, 1_800
# Calibration needs a few float64 tables of this many scores.
MOST_HELD_OUT_SCORES = 5_000_000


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
                self._scores[member] = scores = model.scores(self.held_out.X)
                # Such a class's constant score would mislead calibration, so it simply comes last.
                if (unseen := self.problem.unseen).any():
                    scores[:, unseen] = scores[:, ~unseen].min(axis=1, keepdims=True) - 1
                if self.models is not None:
                    self.models[member] = model
        members = zip(setting.members, setting.shares, strict=True)
        first, *rest = (share * self._scores[member] for member, share in members)
        return OutOfFold(self.rows, sum(rest, first), self.held_out.target, self.held_out.weight)


@dataclass(frozen=True)
class FoldPlan:
    """``groups`` and ``time`` are as in `make_folds`. ``every_row`` runs all five folds.

    Rows past ``n_labelled`` have guessed labels, no group and no time, and are never held out.
    """

    groups: Array | None = None
    time: Array | None = None
    every_row: bool = False
    n_labelled: int | None = None

    def take(self, rows: Array) -> "FoldPlan":
        """For some of the rows, in rising order."""
        rows = rows if self.n_labelled is None else rows[rows < self.n_labelled]
        groups, time = (None if each is None else each[rows] for each in (self.groups, self.time))
        return replace(self, groups=groups, time=time, n_labelled=len(rows))

    def splits(self, data: RowSource, rng: np.random.Generator) -> list[Split]:
        """As many of five folds as the search needs. A class's only row is never held out."""
        if not isinstance(data, Data):
            return make_folds(data, rng, None, self.groups, self.time)
        guessed = np.arange(data.n_rows)[self.n_labelled or data.n_rows :]
        data = data.take(np.arange(guessed[0])) if len(guessed) else data
        alone = is_alone(data)
        if np.count_nonzero(~alone) < 2:
            return []
        others = replace(data, sample_weight=data.sample_weight * ~alone)
        folds = make_folds(others, rng, DEFAULT_FOLDS, self.groups, self.time)
        always = np.r_[np.flatnonzero(alone), guessed]
        folds = [Split(np.union1d(fold.train, always), fold.test) for fold in folds]
        if self.every_row:
            return folds
        n_outputs, n_held_out = count_outputs(data), np.mean([len(fold.test) for fold in folds])
        wanted = HELD_OUT_ROWS if n_outputs <= MANY_OUTPUTS else HELD_OUT_ROWS_OF_MANY_OUTPUTS
        most = MOST_HELD_OUT_SCORES // n_outputs
        if n_held_out > most:
            return [Split(folds[0].train, np.sort(rng.permutation(folds[0].test)[:most]))]
        return folds[: max(1, round(min(wanted, most) / n_held_out))]


def is_alone(data: RowSource) -> Array:
    """Which rows are their class's only one. On Dask they are too few to count."""
    if not isinstance(data, Data) or data.target.ndim == 2:
        return np.zeros(data.n_rows, bool)
    return np.bincount(data.target)[data.target] == 1
