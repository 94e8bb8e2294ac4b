"""Ways to choose a search's next candidate from the results so far, instead of filling a grid."""

from collections.abc import Callable, Sequence
from typing import Generic

import numpy as np

from mcflearn._selection.scoring import ModelT
from mcflearn._selection.search import CandidateT, Result, Search

# A relative gain below this is within the solver's tolerance, and not worth following.
LEAST_GAIN = 5e-4
# A loss within this share of the best one is level with it: about the chance difference between
# two models on a thousand rows. Numbers have no calibration to absorb overfitting, which without
# a penalty raises their loss by the share n_features / (n_rows - n_features).
PLATEAU_FOR_CLASSES, PLATEAU_FOR_NUMBERS = 0.03, 0.5
# A plateau is crossed by these steps along the penalties, which are usually powers of 4. Classes
# stop at a millionth of the best penalty, since their fits grow slow as the penalty vanishes.
STEPS_FOR_CLASSES, STEPS_FOR_NUMBERS = (1, 4, 10), tuple(range(1, 34, 4))


def walk_grid(
    search: Search[CandidateT, ModelT],
    make_candidate: Callable[[float, float], CandidateT],
    levels: Sequence[float],
    alphas: Sequence[float],
    exhaustive: bool = False,
) -> Result[CandidateT, ModelT]:
    """The best noise level and penalty, by walking downhill from the middle of their grid.

    Both must be sorted. ``exhaustive`` runs every candidate on every fold.
    """
    grid = [[make_candidate(level, alpha) for alpha in alphas] for level in levels]
    return _GridWalk(search, grid, exhaustive).finish()


class _GridWalk(Generic[CandidateT, ModelT]):
    def __init__(
        self, search: Search[CandidateT, ModelT], grid: list[list[CandidateT]], exhaustive: bool
    ) -> None:
        self._search, self._grid, self._exhaustive = search, grid, exhaustive
        self._level, self._alpha = len(grid) // 2, len(grid[0]) // 2
        self._best = search.evaluate(grid[self._level][self._alpha])

    def finish(self) -> Result[CandidateT, ModelT]:
        outwards = sorted(range(len(self._grid)), key=lambda level: abs(level - self._level))
        if not self._exhaustive:
            if not self._walk(0, -1):
                self._walk(0, 1)
            for level in outwards:
                self._try(level, self._alpha)
            self._descend()
            # Noise acts as a penalty itself, so where it is a choice a plateau hides nothing.
            while len(self._grid) == 1 and (self._cross_plateau(-1) or self._cross_plateau(1)):
                self._descend()
        # Where the scorer fails there is no slope to follow.
        if self._exhaustive or not np.isfinite(self._best.score):
            for level in outwards:
                for alpha in range(len(self._grid[0])):
                    self._try(level, alpha)
        return self._best

    def _descend(self) -> None:
        while any(self._walk(*step) for step in ((0, -1), (0, 1), (1, 0), (-1, 0))):
            pass

    def _walk(self, level_step: int, alpha_step: int) -> bool:
        first = self._best
        while self._try(self._level + level_step, self._alpha + alpha_step):
            pass
        return self._best is not first

    def _cross_plateau(self, way: int) -> bool:
        """Whether a much better penalty lies beyond ones that are level with the best.

        What two nearly equal columns differ by is fitted only under a far weaker penalty than the
        one that suits the rest, and the loss is flat in between.
        """
        row, for_classes = self._grid[self._level], self._search.metric.calibrate is not None
        plateau = PLATEAU_FOR_CLASSES if for_classes else PLATEAU_FOR_NUMBERS
        start = self._alpha
        for step in STEPS_FOR_CLASSES if for_classes else STEPS_FOR_NUMBERS:
            alpha = min(max(start + way * step, 0), len(row) - 1)
            if self._try(self._level, alpha):
                return True
            result = self._search.results.get(row[alpha])
            if result is None or not result.loss <= (1 + plateau) * self._best.loss:
                break
        return False

    def _try(self, level: int, alpha: int) -> bool:
        """Whether the candidate there is new, and better by enough to walk on."""
        search, former = self._search, self._best
        if not (0 <= level < len(self._grid) and 0 <= alpha < len(self._grid[0])):
            return False
        candidate = self._grid[level][alpha]
        if not self._exhaustive:
            self._best = search.challenge(former, candidate)
        elif candidate not in search.results and not search.out_of_time:
            rival = search.evaluate(candidate, former)
            self._best, loser = (rival, former) if rival.beats(former) else (former, rival)
            loser.release()
        if self._best is former:
            return False
        self._level, self._alpha = level, alpha
        return self._best.beats(former, by=LEAST_GAIN)
