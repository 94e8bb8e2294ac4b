"""Tunes one design: first as a straight model, and then with curves and pairs on the same folds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from mcflearn._core.fitting.data import RowSource
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.folds import Split, make_folds
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.search import Result, parameters_of
from mcflearn._types import Array, TargetKind
from mcflearn._utils.link import Link
from mcflearn._utils.progress import progress_bar
from mcflearn.linear_model._grid import Candidate, check_test_corruption
from mcflearn.linear_model._model import Model
from mcflearn.linear_model._options import FitOptions
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._search import MatrixResult, MatrixSearch
from mcflearn.noise._corrupt import as_generator
from mcflearn.tables._designs import Design
from mcflearn.tables._settings import Settings
from mcflearn.tables._source import TableSource
from mcflearn.tables._stacking import beside
from mcflearn.tables._terms.search import Others, TermSearch

# Curves must gain this many standard errors on the held-out rows, so the straight model wins ties.
LEAST_LEAD = 0.5
# The straight model's share of a time budget, when curves are still to come.
STRAIGHT_TIME = 0.4
# About how many candidates the search over terms tries; for the progress bar.
TERM_CANDIDATES = 7


@dataclass(frozen=True, eq=False)
class Learned:
    """A model, and what the search that chose it found."""

    predictor: Predictor
    params: dict[str, Any]
    cv_results: dict[str, Any]
    error: float  # out of fold
    out_of_fold: OutOfFold  # numbered among the rows that were learned from
    without_noise: Callable[[], float | None]  # that error at level 0, if there is time for it
    # The error and the scores of the same choices, on the folds of these rows' groups or times.
    repeated: Callable[[TableSource], tuple[float, OutOfFold]]

    @property
    def rows(self) -> int:
        """How many were held out."""
        return len(np.unique(self.out_of_fold.rows))


def folds_of(source: TableSource, data: RowSource, settings: Settings) -> list[Split]:
    return make_folds(data, as_generator(settings.random_state), None, source.groups, source.time)


def tune(
    source: TableSource, design: Design, settings: Settings, scores: Array | None = None
) -> Learned:
    """``design`` holds the source's sample. ``scores`` are more features, for rows in memory."""
    with Workers(settings.n_jobs) as workers:
        return _Tuner(source, design, settings, scores, workers).tune()


class _Tuner:
    def __init__(
        self,
        source: TableSource,
        design: Design,
        settings: Settings,
        scores: Array | None,
        workers: Workers,
    ) -> None:
        self._source, self._design, self._settings = source, design, settings
        self._scores, self._workers = scores, workers
        self._data = self._rows(source, design)
        self._splits = folds_of(source, self._data, settings)
        self._loss = design.loss if settings.loss == "auto" else settings.loss
        if not source.class_counts:
            self._loss = "quadratic"

    def tune(self) -> Learned:
        settings, features = self._settings, self._design.features
        straight = self._straight_search()
        best: Result[Any, Model] = self._best_straight(straight)
        search, others, curved = straight.search, None, False
        if self._design.variables is not None and settings.time_left != 0:
            search.release_folds()
            others = self._others(best.candidate)
            terms = self._term_search(others)
            with progress_bar("Fitting curves", TERM_CANDIDATES, settings.verbose) as advance:
                terms.search.on_candidate = partial(advance, 1)
                rival = terms.best(self._loss, settings.noise_level)
            search.results.update(terms.search.results)  # type: ignore[arg-type]
            if rival.lead_over(best) > LEAST_LEAD:
                block, model = terms.refit(rival)
                if curved := bool(block.n_features):
                    best, features = rival, self._design.features_with(block)
            terms.search.release_folds()
        if not curved:
            model = straight.refit(best)

        params, results = parameters_of(best.candidate), search.cv_results()
        if isinstance(used := model.config.noise.noise, str):
            params["noise"] = used
        if others is not None:
            params = {"features": "straight"} | params
            results["params"] = [{"features": "straight"} | row for row in results["params"]]
            results["param_features"] = np.array([row["features"] for row in results["params"]])
        clean = [r for r in search.results.values() if not r.candidate.noise_level]
        clean_error = min(clean, key=lambda result: result.loss).error if clean else None
        if not params["noise_level"]:
            clean_error = best.error
        kind: TargetKind = "classes" if self._source.class_counts else "number"
        # With the link's scale in the weights, scores and contributions are log odds.
        scale, link = (model.link.scale, Link(model.link.kind)) if model.link else (1.0, None)
        coef, intercept = (
            scale * model.fit.weights.T.astype(np.float64),
            scale * model.fit.intercept,
        )
        classes = self._data.classes
        predictor = Predictor(features, coef, intercept, model.missing_rule, classes, link, kind)
        problem = self._design, settings, self._scores
        again = partial(_repeated, *problem, best.candidate, others if curved else None)
        return Learned(
            predictor, params, results, best.error, best.out_of_fold, lambda: clean_error, again
        )

    def evaluate(self, candidate: Any, others: Others | None) -> Result[Any, Model]:
        searcher = self._straight_search() if others is None else self._term_search(others)
        return searcher.search.evaluate(candidate)

    def _rows(self, source: TableSource, design: Design) -> RowSource:
        X = design.matrix()
        X = X if self._scores is None else beside(X, self._scores)
        return source.data(design.features, self._settings, X)

    def _straight_search(self) -> MatrixSearch:
        settings, is_dense = self._settings, isinstance(self._design.matrix(slice(1)), np.ndarray)
        share = 1 if self._design.variables is None else STRAIGHT_TIME
        return MatrixSearch(
            self._data,
            self._splits,
            FitOptions(),
            self._workers,
            as_generator(settings.random_state).spawn(1)[0],
            test=check_test_corruption(settings.test_corruption(is_dense)),
            deadline=settings.with_time(share).deadline,
        )

    def _best_straight(self, tuner: MatrixSearch) -> MatrixResult:
        settings, noises = self._settings, None
        noise, level = settings.noise, settings.noise_level
        if level is not None or settings.fixed_noise is not None:
            if noise == "auto" and tuner.test is not None:
                noise = "centered_blankout" if tuner.test[0] == "missing" else tuner.test[0]
            noises = {noise: None if level is None else [level]}
        *noisy, clean = grids = tuner.grids(self._loss, noises, None)
        best = tuner.best_of(noisy if level else grids, settings.verbose)
        # Level 0 is still wanted for comparison, but must not win over a level that is fixed.
        if level and not tuner.search.out_of_time:
            tuner.best_of([clean], settings.verbose).release()
        return best

    def _others(self, straight: Candidate) -> Others:
        """Texts and images beside the columns keep the noise and penalty that suited them."""
        return Others(straight.noise_level, straight.alpha) if self._design.has_others else Others()

    def _term_search(self, others: Others) -> TermSearch:
        source, settings, design = self._source, self._settings, self._design.of_variables()
        data = self._rows(source, design)
        sample = data if source.in_memory else self._rows(source.of_sample(), design)
        assert self._design.variables is not None
        return TermSearch(
            self._design.variables[0],
            data,
            source.sample_rows,
            sample.labels(),
            self._splits,
            self._workers,
            as_generator(settings.random_state).spawn(1)[0],
            others=others,
            test=check_test_corruption(settings.test_corruption(dense=True)),
            deadline=settings.deadline,
        )


def _repeated(
    design: Design,
    settings: Settings,
    scores: Array | None,
    candidate: object,
    others: Others | None,
    source: TableSource,
) -> tuple[float, OutOfFold]:
    with Workers(settings.n_jobs) as workers:
        result = _Tuner(source, design, settings, scores, workers).evaluate(candidate, others)
    return result.error, result.out_of_fold
