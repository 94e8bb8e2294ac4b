"""Tunes one design: with curves and pairs, and as a straight model, on the same folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mcflearn._core.fitting.data import RowSource
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.folds import Split, make_folds
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.search import Result, Search, parameters_of
from mcflearn._types import Array
from mcflearn._utils.progress import progress_bar
from mcflearn.linear_model._features import FeatureMap
from mcflearn.linear_model._grid import ParameterGrid, check_test_corruption
from mcflearn.linear_model._model import Model
from mcflearn.linear_model._options import FitOptions
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._search import MatrixResult, MatrixSearch
from mcflearn.noise._corrupt import as_generator
from mcflearn.tables._blocks.categories import CategoryBlock
from mcflearn.tables._designs import Design
from mcflearn.tables._settings import Settings
from mcflearn.tables._source import TableSource
from mcflearn.tables._stacking import beside
from mcflearn.tables._terms.problem import Others
from mcflearn.tables._terms.search import TermResult, TermSearch

# Curves must gain this many standard errors on the held-out rows, so the straight model wins ties.
LEAST_LEAD = 0.5
# A lead of this many is clear. Curves that clearly lead their own lines need no search for a better
# straight model, in tables of so few features that those lines leave no column out.
CLEAR_LEAD, MOST_FEATURES_IN_LINES = 3.0, 500
# Terms are chosen with gaps at their means, which weakens the lines if more cells than this are.
MOST_GAPS_IN_LINES = 0.02
# The share of a time budget for the first of two searches.
FIRST_TIME = 0.6
# A search keeps a few copies of its held-out rows' scores, which thousands of classes make large.
MOST_HELD_OUT_SCORES = 10_000_000
# With so many classes each fit is slow, and a few of the classes show what suits them all.
MANY_CLASSES, CLASSES_SEARCHED = 1000, 200
# Wider dense folds are copied again for each fit, which takes far less time than the fit.
MOST_COLUMNS_IN_KEPT_FOLDS = 1500
# About how many candidates the search over terms tries; for the progress bar.
TERM_CANDIDATES = 7


@dataclass(frozen=True, eq=False)
class Learned:
    """A model, and what the search that chose it found."""

    predictor: Predictor
    params: dict[str, Any]
    cv_results: dict[str, Any]
    error: float  # out of fold
    out_of_fold: OutOfFold  # as the predictor scores, numbered among the rows learned from
    without_noise: Callable[[], float | None]  # that error at level 0, if there is time for it
    # The error and the scores of the same choices, on the folds of these rows' groups or times.
    repeated: Callable[[TableSource], tuple[float, OutOfFold]]

    @property
    def rows(self) -> int:
        """How many were held out."""
        return len(np.unique(self.out_of_fold.rows))


def folds_of(source: TableSource, data: RowSource, settings: Settings) -> list[Split]:
    rng, every_row = as_generator(settings.random_state), needs_every_row(source, settings)
    splits = make_folds(data, rng, None, source.groups, source.time, every_row=every_row)
    if every_row or data.kind != "classes":
        return splits
    most = MOST_HELD_OUT_SCORES // len(source.class_counts)
    sizes = np.cumsum([len(split.test) for split in splits])
    if sizes[0] <= most:
        return splits[: sizes.searchsorted(most, "right")]
    return [replace(splits[0], test=np.sort(rng.choice(splits[0].test, most, replace=False)))]


def needs_every_row(source: TableSource, settings: Settings) -> bool:
    """Whether a search should run all its folds. On Dask it can hold out only a sample."""
    n_classes = len(source.class_counts)
    return source.in_memory and settings.goal.needs_every_row(source.n_rows, n_classes)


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
        self._scorer = settings.goal.scorer(self._data.classes, self._data.class_factors)
        self._tried: dict[Any, Result[Any, Model]] = {}  # by the search that lost
        self._loss = design.loss if settings.loss == "auto" else settings.loss
        if not source.class_counts:
            self._loss = "quadratic"

    def tune(self) -> Learned:
        design, settings = self._design, self._settings
        if design.variables is None or settings.time_left == 0:
            return self._finish_straight(*self._tune_straight(settings))
        early, straight, others = settings.with_time(FIRST_TIME), None, Others()
        if design.has_others:  # texts and images keep the noise and penalty that suit them
            straight = self._tune_straight(early)
            others = Others(straight[1].candidate.noise_level, straight[1].candidate.alpha)
        terms = self._term_search(others, settings if straight else early)
        with progress_bar("Fitting curves", TERM_CANDIDATES, settings.verbose) as advance:
            terms.search.on_candidate = partial(advance, 1)
            curved = terms.best(self._loss, settings.noise_level)
        if straight is None and not self._is_clearly_curved(terms, curved):
            straight = self._tune_straight(settings)
        if straight is None or _is_better(curved, straight[1]):
            block, model = terms.refit(curved)
            if block.n_features:
                self._tried = straight[0].search.results if straight else {}
                return self._finish(
                    terms.search, curved, model, design.features_with(block), others
                )
        terms.search.release_folds()
        self._tried = terms.search.results
        return self._finish_straight(*straight or self._tune_straight(settings))

    def _is_clearly_curved(self, terms: TermSearch, curved: TermResult) -> bool:
        is_wide = self._design.features.n_features > MOST_FEATURES_IN_LINES
        if is_wide or terms.gap_share > MOST_GAPS_IN_LINES:
            return False
        lead, robust_lead = _leads(curved, terms.straightened(curved))
        return lead > CLEAR_LEAD or (lead > LEAST_LEAD and robust_lead > 2 * CLEAR_LEAD)

    def _finish_straight(self, tuner: MatrixSearch, best: MatrixResult) -> Learned:
        design, model = self._design, tuner.refit(best)
        learned = self._finish(tuner.search, best, model, design.features, None)
        if design.variables is None or design.has_others or self._settings.missing_share:
            return learned
        coef, intercept = learned.predictor.coef.copy(), learned.predictor.intercept
        for block, span in design.features.spans():
            if isinstance(block, CategoryBlock):
                centres, total = block.centres(coef[:, span], design.variables[0].marked)
                coef[:, span], intercept = coef[:, span] - centres, intercept + total
        return replace(
            learned, predictor=replace(learned.predictor, coef=coef, intercept=intercept)
        )

    def _finish(
        self,
        search: Search[Any, Model],
        best: Result[Any, Model],
        model: Model,
        features: FeatureMap,
        others: Others | None,
    ) -> Learned:
        """``others`` is None for the straight model."""
        search.results.update(self._tried)
        params, results = parameters_of(best.candidate), search.cv_results()
        if isinstance(used := model.config.noise.noise, str):
            params["noise"] = used
        if self._design.variables is not None:
            params = {"features": "straight"} | params
            results["params"] = [{"features": "straight"} | row for row in results["params"]]
            results["param_features"] = np.array([row["features"] for row in results["params"]])
        clean = [r for r in search.results.values() if not r.candidate.noise_level]
        clean_error = min(clean, key=lambda result: result.loss).error if clean else None
        if not params["noise_level"]:
            clean_error = best.error
        # With the link's scale in the weights, scores and contributions are log odds.
        scale, link = (
            (model.link.scale, replace(model.link, scale=1.0)) if model.link else (1.0, None)
        )
        coef, intercept = (
            scale * model.fit.weights.T.astype(np.float64),
            scale * model.fit.intercept,
        )
        classes = self._data.classes
        predictor = Predictor(
            features,
            coef,
            intercept,
            model.missing_rule,
            classes,
            link,
            self._data.kind,
            model.rule,
            target_format=self._data.tag_format,
        )
        problem = self._design, self._settings, self._scores
        again = partial(_repeated, *problem, scale, best.candidate, others)
        return Learned(
            predictor, params, results, best.error, _scaled(best, scale), lambda: clean_error, again
        )

    def evaluate(self, candidate: Any, others: Others | None) -> Result[Any, Model]:
        if others is None:
            return self._straight_search(self._settings).search.evaluate(candidate)
        return self._term_search(others, self._settings).search.evaluate(candidate)

    def _rows(self, source: TableSource, design: Design) -> RowSource:
        X = design.matrix()
        X = X if self._scores is None else beside(X, self._scores)
        return source.data(design.features, self._settings, X)

    def _straight_search(self, settings: Settings) -> MatrixSearch:
        is_dense = isinstance(self._design.matrix(slice(1)), np.ndarray)
        return MatrixSearch(
            self._data,
            self._splits,
            FitOptions(),
            self._workers,
            as_generator(settings.random_state).spawn(1)[0],
            test=check_test_corruption(settings.test_corruption(is_dense)),
            scorer=self._scorer,
            deadline=settings.deadline,
        )

    def _tune_straight(self, settings: Settings) -> tuple[MatrixSearch, MatrixResult]:
        tuner, noises = self._straight_search(settings), None
        is_wide = self._design.of_cells().features.n_inputs > MOST_COLUMNS_IN_KEPT_FOLDS
        if is_wide and self._source.in_memory and tuner.test is None:
            tuner.search.keeps_folds = not isinstance(self._design.matrix(slice(1)), np.ndarray)
        noise, level = settings.noise, settings.noise_level
        if level is not None or settings.fixed_noise is not None:
            if noise == "auto" and tuner.test is not None:
                noise = "centered_blankout" if tuner.test[0] == "missing" else tuner.test[0]
            noises = {noise: None if level is None else [level]}
        *noisy, clean = grids = tuner.grids(self._loss, noises, None)
        if len(self._source.class_counts) > MANY_CLASSES and self._source.in_memory:
            return tuner, self._from_some_classes(tuner, noisy if level else grids, settings)
        best = tuner.best_of(noisy if level else grids, settings.verbose)
        # Level 0 is still wanted for comparison, but must not win over a level that is fixed.
        if level and not tuner.search.out_of_time:
            tuner.best_of([clean], settings.verbose).release()
        return tuner, best

    def _from_some_classes(
        self, tuner: MatrixSearch, grids: list[ParameterGrid], settings: Settings
    ) -> MatrixResult:
        """Search on the rows of some classes, and judge only the winner on them all."""
        rng, target = as_generator(settings.random_state), self._data.labels().target
        chosen = rng.choice(len(self._source.class_counts), CLASSES_SEARCHED, replace=False)
        rows = np.flatnonzero(np.isin(target, chosen))
        part, design = self._source.take(rows), self._design.take(rows)
        scores = None if self._scores is None else self._scores[rows]
        small = _Tuner(part, design, settings, scores, self._workers)._straight_search(settings)
        winner = small.best_of(grids, settings.verbose).candidate
        best = tuner.search.evaluate(winner)
        if winner.noise_level and not tuner.search.out_of_time:  # for comparison
            tuner.search.evaluate(replace(winner, noise_level=0.0), best).release()
        return best

    def _term_search(self, others: Others, settings: Settings) -> TermSearch:
        source, design = self._source, self._design.of_variables()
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
            scorer=self._scorer,
            deadline=settings.deadline,
        )


def _is_better(curved: Result[Any, Model], straight: Result[Any, Model]) -> bool:
    lead, robust_lead = _leads(curved, straight)
    return lead > LEAST_LEAD or (lead > -LEAST_LEAD and robust_lead > CLEAR_LEAD)


def _leads(first: Result[Any, Model], second: Result[Any, Model]) -> tuple[float, float]:
    """In standard errors: by the rows' losses, and by their roots, which a wild row sways less."""
    ours, theirs = (
        replace(result, row_losses=[np.sqrt(np.abs(losses)) for losses in result.row_losses])
        for result in (first, second)
    )
    return first.lead_over(second), ours.lead_over(theirs)


def _repeated(
    design: Design,
    settings: Settings,
    scores: Array | None,
    scale: float,
    candidate: object,
    others: Others | None,
    source: TableSource,
) -> tuple[float, OutOfFold]:
    with Workers(settings.n_jobs) as workers:
        result = _Tuner(source, design, settings, scores, workers).evaluate(candidate, others)
    return result.error, _scaled(result, scale)


def _scaled(result: Result[Any, Model], scale: float) -> OutOfFold:
    """As the finished model gives them."""
    held_out = result.out_of_fold
    if held_out.kind == "tags" and (calibration := result.calibration):
        return replace(held_out, scores=calibration.shifted(held_out.scores))
    return replace(held_out, scores=scale * held_out.scores)
