"""A search over noise levels and penalties that walks uphill instead of filling a grid.

Every fit starts from the weights of the best candidate so far on the same fold. A candidate that
loses to that one on both halves of the first folds is dropped without the rest.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mcflearn.linear_model._model import Model

# So many of the folds screen a candidate: two of five.
SCREENING_SHARE = 0.4
# A relative gain below this is within the solver's tolerance, and not worth following.
LEAST_GAIN = 5e-4


@dataclass(frozen=True)
class ParameterGrid:
    """One loss under one noise. Level 0 is a family of its own, with its own best penalty."""

    loss: str
    noise: Any
    levels: Sequence[Any]
    alphas: Sequence[float]
    multi_class: str | None = None  # None for two classes and for regression


@dataclass(frozen=True)
class Trial:
    """One candidate on one fold."""

    loss: float  # the calibrated Brier score, or the squared error
    error: float  # the share of rows misclassified, or the squared error again
    weight: float
    model: Any  # the Model and its Scored rows, until the candidate is released
    held_out: Any
    rule_variant: int  # which of the rules for NaN did best
    score: float = 0.0  # by the user's scorer, if there is one


@dataclass
class Candidate:
    family: ParameterGrid
    place: tuple[int, int]  # among the levels and the alphas
    trials: list[Trial] = field(default_factory=list)
    lost_to: "Candidate | None" = None

    @property
    def level(self) -> Any:
        return self.family.levels[self.place[0]]

    @property
    def alpha(self) -> float:
        return self.family.alphas[self.place[1]]

    def mean(self, measure: str, folds: slice = slice(None)) -> float:
        """Weighted over the folds in which the measure is defined."""
        trials = [t for t in self.trials[folds] if not np.isnan(getattr(t, measure))]
        total = sum(t.weight for t in trials)
        return sum(getattr(t, measure) * t.weight for t in trials) / total if trials else np.nan

    def estimate(self, measure: str) -> float:
        """The mean over all folds. A dropped candidate is taken to stay as far behind as it was."""
        if self.lost_to is None or not np.isfinite(self.mean(measure)):
            return self.mean(measure)
        shared = slice(len(self.trials))
        return self.lost_to.mean(measure) + self.mean(measure) - self.lost_to.mean(measure, shared)

    def beats(self, other: "Candidate", folds: slice = slice(None), by: float = LEAST_GAIN) -> bool:
        """Scorers such as accuracy often tie, and the loss then decides."""
        # NaN ranks last.
        ours, theirs = (max(-np.inf, c.mean("score", folds)) for c in (self, other))
        if not math.isclose(ours, theirs, rel_tol=1e-12):
            return ours > theirs
        return self.mean("loss", folds) < (1 - by) * other.mean("loss", folds)

    def release(self) -> None:
        self.trials = [replace(trial, model=None, held_out=None) for trial in self.trials]


@dataclass
class Search:
    """``run(candidate, folds, starts)`` gives a trial for each fold, from that fold's start."""

    run: Callable[[Candidate, range, Sequence[Model | None]], list[Trial]]
    n_folds: int
    exhaustive: bool = False
    deadline: float = np.inf  # on the monotonic clock
    candidates: list[Candidate] = field(default_factory=list)

    @property
    def stages(self) -> tuple[range, range]:
        """The folds that screen a candidate, and the rest."""
        n_first = min(self.n_folds, max(2, round(SCREENING_SHARE * self.n_folds)))
        return range(n_first), range(n_first, self.n_folds)

    def best_of(self, families: Sequence[ParameterGrid]) -> Candidate:
        best = _Climb(self, families[0]).finish()
        for family in families[1:]:
            if time.monotonic() > self.deadline:
                break
            rival = _Climb(self, family).finish()
            if rival.beats(best, by=0):
                best, rival = rival, best
            rival.release()
        return best


class _Climb:
    def __init__(self, search: Search, family: ParameterGrid) -> None:
        self._search, self._family = search, family
        self._best = Candidate(family, (len(family.levels) // 2, len(family.alphas) // 2))
        for folds in filter(None, search.stages):
            self._best.trials += search.run(self._best, folds, [None] * search.n_folds)
        self._tried = {self._best.place}
        search.candidates.append(self._best)

    def finish(self) -> Candidate:
        middle, n_levels = self._best.place[0], len(self._family.levels)
        outwards = sorted(range(n_levels), key=lambda level: abs(level - middle))
        if not self._search.exhaustive:
            if not self._walk(0, -1):
                self._walk(0, 1)
            for level in outwards:
                self._try(level, self._best.place[1])
            while any(self._walk(*step) for step in ((0, -1), (0, 1), (1, 0), (-1, 0))):
                pass
        # Where the scorer fails there is no slope to follow.
        if self._search.exhaustive or not np.isfinite(self._best.mean("score")):
            for level in outwards:
                for alpha in range(len(self._family.alphas)):
                    self._try(level, alpha)
        return self._best

    def _walk(self, level_step: int, alpha_step: int) -> bool:
        first = self._best
        while self._try(self._best.place[0] + level_step, self._best.place[1] + alpha_step):
            pass
        return self._best is not first

    def _try(self, level: int, alpha: int) -> bool:
        """Whether the candidate there is new, and the best so far."""
        search, family, best = self._search, self._family, self._best
        on_grid = 0 <= level < len(family.levels) and 0 <= alpha < len(family.alphas)
        if not on_grid or (level, alpha) in self._tried or time.monotonic() > search.deadline:
            return False
        self._tried.add((level, alpha))
        candidate = Candidate(family, (level, alpha))
        search.candidates.append(candidate)
        starts = [trial.model for trial in best.trials]
        first, rest = search.stages
        candidate.trials = search.run(candidate, first, starts)
        halves = slice(0, len(first), 2), slice(1, len(first), 2)
        if rest and not search.exhaustive and all(best.beats(candidate, h, by=0) for h in halves):
            candidate.lost_to = best
        elif rest:
            candidate.trials += search.run(candidate, rest, starts)
        if candidate.lost_to is None and candidate.beats(best, by=0):
            self._best, loser = candidate, best
        else:
            loser = candidate
        loser.release()
        return loser is best and candidate.beats(best)
