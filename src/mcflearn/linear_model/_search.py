"""Searches losses, noise levels and penalties for one matrix, and refits the winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from mcflearn._core.density.selection import Effort
from mcflearn._core.fitting.config import FitConfig
from mcflearn._core.fitting.data import Data, RowSource
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.calibration import Calibration, calibrate, unadjusted_link
from mcflearn._selection.corruption import TestCorruption, corrupt_held_out
from mcflearn._selection.folds import Split
from mcflearn._selection.goal import MetricScorer
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.scoring import Metric
from mcflearn._selection.search import Result, Search
from mcflearn._selection.tags.calibration import calibrate_tags
from mcflearn._selection.walks import walk_grid
from mcflearn._types import Array
from mcflearn._utils.progress import progress_bar
from mcflearn.linear_model._grid import Candidate, ParameterGrid, parameter_grids
from mcflearn.linear_model._marginalizer import Marginalizer
from mcflearn.linear_model._missing import (
    Trial,
    before_averaging,
    complete,
    fit_marginalizer,
    search_effort,
)
from mcflearn.linear_model._model import Model, train
from mcflearn.linear_model._options import FitOptions
from mcflearn.linear_model._scoring import linear_scores

if TYPE_CHECKING:
    from mcflearn._selection.scorer import Scorer

# About how many candidates a walk tries beside one for each level; for the progress bar.
STEPS_PER_GRID = 6
# Ranking candidates takes less precision than the final fit, and one that is slow to fit can wait.
FOLD_TOL_FACTOR, FOLD_MAX_ITER = 10, 25

MatrixResult: TypeAlias = Result[Candidate, Model]


@dataclass(frozen=True, eq=False)
class MatrixFold:
    training: TrainingSet
    rows: Array  # the held-out rows' numbers in the whole data set
    held_out: Data  # with its gaps filled
    with_gaps: tuple[Data, Marginalizer] | None = None  # as it was, and what filled it

    def scored_by(self, model: Model) -> OutOfFold:
        data, fit = self.held_out, model.fit
        scores = linear_scores(data.X, fit.weights.T, fit.intercept, None)
        return OutOfFold(self.rows, scores, data.target, data.weight)


class MatrixSearch:
    """The search of the self-tuning estimators, and of each way of encoding a table.

    Parameters
    ----------
    test
        Held-out rows are corrupted in this way, by random numbers from ``rng``.
    as_estimator
        See `Metric`.
    exhaustive
        Whether to run every candidate on every fold, at the final fit's tolerance.
    effort
        For the density of the rows. None is plain means, which serves rows that cannot have gaps.
    """

    def __init__(
        self,
        data: RowSource,
        splits: Sequence[Split],
        options: FitOptions,
        workers: Workers,
        rng: np.random.Generator,
        *,
        test: TestCorruption | None = None,
        scorer: "Scorer | MetricScorer | None" = None,
        as_estimator: Callable[..., Any] | None = None,
        deadline: float = np.inf,
        exhaustive: bool = False,
        effort: Effort | Literal["auto"] | None = "auto",
    ) -> None:
        self._data, self._options, self._workers = data, options, workers
        self.test, self._exhaustive = test, exhaustive
        self._seeds = dict(zip(splits, rng.integers(2**63, size=len(splits)), strict=True))
        self._given, self._training = data, data.training(workers)
        self._effort = search_effort(self._training) if effort == "auto" else effort
        # Without gaps in training, only a search that is refitted needs a density.
        self._missing = None
        if self._training.columns.absent.any():
            completed = complete(data, self._training, workers, self._effort)
            self._data, self._training = completed.data, completed.training
            self._missing = completed.missing
        metric = Metric(None if data.classes is None else calibrate_model, scorer, as_estimator)
        threads = workers if data.in_memory else None
        self.search = Search(splits, self._prepare, self._fit, metric, threads, deadline=deadline)

    def grids(self, losses: Any, noises: Any, alphas: Any) -> list[ParameterGrid]:
        """From the arguments of `MCFClassifierCV`. Those without noise come last."""
        grids = []
        for grid in parameter_grids(losses, noises, alphas, self.test, self._training.columns):
            # Building a configuration also reports any mistake before the fitting starts.
            loss = self._config(self._training, grid.candidate(grid.levels[0], grid.alphas[0])).loss
            grids.append(replace(grid, multi_class=loss.multi_class))
            # Under heavy test noise, neither form reliably beats the other.
            either_form = loss.form.multinomial and self._options.multi_class == "auto"
            if self.test and grid.levels[0] and either_form:
                grids.append(replace(grid, multi_class="ovr"))
        return grids

    def best_of(self, grids: Sequence[ParameterGrid], verbose: bool | None = None) -> MatrixResult:
        """Walk each grid while there is time. Only the winner keeps its out-of-fold scores."""
        search, exhaustive = self.search, self._exhaustive
        total = sum(
            len(g.levels) * len(g.alphas) if exhaustive else len(g.levels) + STEPS_PER_GRID
            for g in grids
        )
        best = None
        with progress_bar("Tuning", total, None if verbose is None else bool(verbose)) as advance:
            search.on_candidate = partial(advance, 1)
            for grid in grids:
                if best is not None and search.out_of_time:
                    break
                rival = walk_grid(search, grid.candidate, grid.levels, grid.alphas, exhaustive)
                if best is None or rival.beats(best):
                    best, rival = rival, best or rival
                if rival is not best:
                    rival.release()
            advance(max(0, total - len(search.results)))
        assert best is not None
        # A metric that is undefined, as with one row of a class, leaves the choice to the loss.
        scorer = search.metric.scorer
        if scorer and not isinstance(scorer, MetricScorer) and np.isnan(best.score):
            raise ValueError(
                f"scoring={scorer.scoring!r} is NaN on every fold; use another, or fewer folds."
            )
        return best

    def refit(self, best: MatrixResult, calibrated: bool = True) -> Model:
        """The winner on all the rows, with the link that its out-of-fold scores call for."""
        calibration, link = best.calibration if calibrated else None, None
        if calibration and (self._missing or self.test):
            trials = self._trials(best, calibration)
            link = before_averaging(calibration.link, trials) if trials else None
        self.search.release_folds()
        config = self._config(self._training, best.candidate)
        model = train(self._training, config, best.models[0].fit)
        model = model.calibrated(calibration) if calibration else model
        missing = self._missing or fit_marginalizer(self._data, self._training, self._effort)
        return replace(model, link=link or model.link, missing_rule=missing)

    def out_of_fold(self, best: MatrixResult, model: Model) -> OutOfFold:
        """The winner's held-out scores, as the ``model`` from `refit` would give them."""
        held_out = best.out_of_fold
        if held_out.kind == "tags" and (calibration := best.calibration):
            return replace(held_out, scores=calibration.shifted(held_out.scores))
        return held_out

    def _trials(self, best: MatrixResult, calibration: Calibration) -> list[Trial]:
        models = (model.calibrated(calibration) for model in best.models)
        folds = ((self.search.fold(k).with_gaps, model) for k, model in enumerate(models))
        return [Trial(gaps[0], model.fit, gaps[1]) for gaps, model in folds if gaps]

    def _prepare(self, split: Split) -> MatrixFold:
        training = self._data.take(split.train).training(self._workers)
        rows, held_out = self._given.fetch(split.test)
        missing = self._missing
        if self.test is not None:
            rng = np.random.default_rng(self._seeds[split])
            copied, held_out = corrupt_held_out(held_out, self.test, rng)
            rows = rows[copied]
            if self.test[0] == "missing":
                # A density of all the rows would have seen the values that these have just lost.
                missing = fit_marginalizer(self._given, training, self._effort, split.test)
        if missing is None:
            return MatrixFold(training, rows, held_out)
        return MatrixFold(training, rows, held_out.transform(missing.fill), (held_out, missing))

    def _fit(
        self, fold: MatrixFold, candidate: Candidate, start: Model | None
    ) -> tuple[Model, OutOfFold]:
        config = self._config(fold.training, candidate)
        if not self._exhaustive:
            max_iter = min(config.max_iter, FOLD_MAX_ITER)
            config = replace(config, tol=FOLD_TOL_FACTOR * config.tol, max_iter=max_iter)
        model = train(fold.training, config, None if start is None else start.fit)
        return model, fold.scored_by(model)

    def _config(self, training: TrainingSet, candidate: Candidate) -> FitConfig:
        c = candidate
        return self._options.config(
            training, c.loss, c.noise, c.noise_level, c.alpha, c.multi_class
        )


def calibrate_model(held_out: OutOfFold, model: Model) -> Calibration:
    if model.tag_sizes is not None:
        return calibrate_tags(held_out, model.config.loss.form.log_odds_per_score, model.tag_sizes)
    return calibrate(held_out, unadjusted_link(model.config.loss))
