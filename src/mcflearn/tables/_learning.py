"""Tries each way of learning from a table on the same folds, and keeps the best."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mcflearn._core.fitting.data import RowSource
from mcflearn._core.linalg.workers import Workers
from mcflearn._io.files import Table
from mcflearn._selection.folds import Split, make_folds
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.search import parameters_of
from mcflearn._types import Array, TargetKind
from mcflearn.linear_model._features import FeatureMap
from mcflearn.linear_model._grid import check_test_corruption
from mcflearn.linear_model._options import FitOptions
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._search import MatrixSearch
from mcflearn.noise._corrupt import as_generator
from mcflearn.tables._designs import Design, designs
from mcflearn.tables._examples import FEATURE_ROLES
from mcflearn.tables._settings import Settings
from mcflearn.tables._source import TableSource
from mcflearn.tables._stacking import FEWEST_TO_STACK, RAREST_TO_STACK, SCORE_SPREAD, beside, folded
from mcflearn.tables._texts import scores_of_all_rows, tune_text_columns
from mcflearn.text._block import texts_of
from mcflearn.text._search import TunedText

# Beside other columns, fewer texts than this get no model of their own: a fold might have none.
FEWEST_TEXTS = 10


@dataclass(frozen=True, eq=False)
class Learned:
    """A model, and what the search that chose it found."""

    predictor: Predictor
    params: dict[str, Any]
    cv_results: dict[str, Any]
    error: float  # out of fold
    rows: int  # how many were held out
    without_noise: Callable[[], float | None]  # that error at level 0, if there is time for it
    out_of_fold: OutOfFold | None = None  # numbered among the rows that were learned from


class Learner:
    """The whole way of training, which can be repeated on any part of the rows in memory."""

    def __init__(self, source: TableSource, settings: Settings, unlabelled: Table | None) -> None:
        self.source, sample = source, source.sample
        texts, alone = tuple(sample.roles.of("text")), len(sample.roles.of(*FEATURE_ROLES)) == 1
        n_written = sum(bool(text.strip()) for text in texts_of(sample.table, texts))
        enough = n_written >= (1 if alone else FEWEST_TEXTS)
        # The text's own model holds all its texts at once.
        suits = source.in_memory and unlabelled is None
        self._texts = texts if enough and suits else ()
        self._designs: list[Design] = []
        if not self._texts or not alone:
            self._designs = designs(sample.table, sample.roles, settings, unlabelled, fenced=True)

    def learn(self, settings: Settings, rows: Array | None = None) -> Learned:
        """From all the source's rows, or some."""
        ways: list[Callable[[Settings], Learned | None]] = [
            partial(self._from_design, design, rows) for design in self._designs
        ]
        best = None
        if self._texts:
            part, own = self._part(rows), settings.with_time(1 / (1 + 2 * len(ways)))
            stacks = bool(ways) and rows is None and self._can_stack(settings)
            text = tune_text_columns(part, self._texts, own, stacks and part.time is None)
            best = self._from_text(text, part, settings)
            if stacks:
                ways.append(partial(self._stacked, text))
        for done, way in enumerate(ways):
            rival = way(settings.with_time(1 / (len(ways) - done)))
            if rival is not None and (best is None or self._cost(rival) < self._cost(best)):
                best = rival
        assert best is not None
        predictor = replace(
            best.predictor,
            target=self.source.sample.target,
            ids=tuple(self.source.sample.roles.of("id")),
            lost_as_zero=settings.missing_as == "zero",
        )
        return replace(best, predictor=predictor)

    def data(self, learned: Learned, settings: Settings) -> RowSource:
        """The rows with any features that tell them apart, for making folds."""
        if self._designs:
            return self._data(self._designs[0], None, settings)
        return self.source.data(learned.predictor.features, settings)

    def _part(self, rows: Array | None) -> TableSource:
        return self.source if rows is None else self.source.take(rows)

    def _data(self, design: Design, rows: Array | None, settings: Settings) -> RowSource:
        encoded = design.matrix(slice(len(self.source.sample.y)) if rows is None else rows)
        return self._part(rows).data(design.features, settings, encoded)

    def _cost(self, learned: Learned) -> float:
        """Discarding values has to gain a standard error, so that chance alone seldom does it."""
        blocks, error = learned.predictor.features.blocks, learned.error
        if not any(block.empties_outliers for block in blocks):
            return error
        variance = error * (1 - error) if self.source.class_counts else error**2 / 2
        return error + math.sqrt(max(variance, 0) / learned.rows) + 1e-12

    def _from_design(self, design: Design, rows: Array | None, settings: Settings) -> Learned:
        data = self._data(design, rows, settings)
        splits = folds_of(self._part(rows), data, settings)
        is_dense = isinstance(design.matrix(slice(1)), np.ndarray)
        return tune(data, splits, design.features, design.loss, is_dense, settings)

    def _from_text(self, text: TunedText, part: TableSource, settings: Settings) -> Learned:
        """All the texts read as one, and nothing else."""

        def without_noise() -> float | None:
            if text.without_noise is not None or settings.time_left == 0:
                return text.without_noise
            return tune_text_columns(part, self._texts, replace(settings, noise_level=0.0)).error

        figures = text.cv_results, text.error, text.n_held_out, without_noise, text.out_of_fold
        return Learned(text.predictor, text.params, *figures)

    def _can_stack(self, settings: Settings) -> bool:
        source = self.source
        rarest = min(source.class_counts.values(), default=RAREST_TO_STACK)
        enough = source.n_rows >= FEWEST_TO_STACK and rarest >= RAREST_TO_STACK
        return enough and not settings.missing_share and bool(self._designs[0].of_cells().parts)

    def _stacked(self, text: TunedText, settings: Settings) -> Learned | None:
        """The other columns beside the text's out-of-fold scores."""
        if settings.time_left == 0:
            return None
        source, cells = self.source, self._designs[0].of_cells()
        if source.time is not None:
            # Folds that look forward in time leave the earlier half of the rows without a score.
            timeless, own = replace(source, time=None), settings.with_time(0.5)
            text = tune_text_columns(timeless, self._texts, own, every_row=True)
        scores = scores_of_all_rows(text, source.n_rows)
        data = self._data(self._designs[0], None, settings)
        unit = float(scores.std()) / SCORE_SPREAD or 1.0
        X = beside(cells.matrix(), scores / unit)
        stacked, splits = source.data(cells.features, settings, X), folds_of(source, data, settings)
        outer = tune(
            stacked, splits, cells.features, "logistic", isinstance(X, np.ndarray), settings
        )
        counts = text.predictor.features.encode(source.sample.table).matrix
        predictor = folded(outer.predictor, text.predictor, counts, unit)

        def without_noise() -> float | None:
            if not text.noise_level:
                return outer.without_noise()
            clean = replace(settings, noise_level=0.0)
            return None if settings.time_left == 0 else self.learn(clean).error

        # The last search is the one that the error comes from. The text's choices are fixed in it.
        fixed = {f"text_{name}": value for name, value in text.params.items()}
        results = outer.cv_results | {"params": [row | fixed for row in outer.cv_results["params"]]}
        return replace(
            outer,
            predictor=predictor,
            params=outer.params | fixed,
            cv_results=results,
            without_noise=without_noise,
        )


def folds_of(source: TableSource, data: RowSource, settings: Settings) -> list[Split]:
    return make_folds(data, as_generator(settings.random_state), None, source.groups, source.time)


def tune(
    data: RowSource,
    splits: list[Split],
    features: FeatureMap,
    loss: str,
    is_dense: bool,
    settings: Settings,
) -> Learned:
    """Search levels and penalties on one matrix. ``loss`` is for classes, unless one is fixed."""
    loss = (
        "quadratic" if data.classes is None else loss if settings.loss == "auto" else settings.loss
    )
    test = check_test_corruption(settings.test_corruption(is_dense))
    noise, level = settings.noise, settings.noise_level
    if noise == "auto" and test is not None:
        noise = "centered_blankout" if test[0] == "missing" else test[0]
    noises = None
    if level is not None or settings.fixed_noise is not None:
        noises = {noise: None if level is None else [level]}
    rng = as_generator(settings.random_state).spawn(1)[0]
    with Workers(settings.n_jobs) as workers:
        tuner = MatrixSearch(
            data, splits, FitOptions(), workers, rng, test=test, deadline=settings.deadline
        )
        *noisy, clean = grids = tuner.grids(loss, noises, None)
        best = tuner.best_of(noisy if level else grids, settings.verbose)
        # Level 0 is still wanted for comparison, but must not win over a level that is fixed.
        if level and not tuner.search.out_of_time:
            tuner.best_of([clean], settings.verbose).release()
        model = tuner.refit(best)
    without = [r for r in tuner.search.results.values() if not r.candidate.noise_level]
    clean_error = min(without, key=lambda result: result.loss).error if without else None
    used, fit = model.config.noise.noise, model.fit
    kind: TargetKind = "number" if data.classes is None else "classes"
    predictor = Predictor(
        features, fit.weights.T, fit.intercept, model.missing_rule, data.classes, model.link, kind
    )
    return Learned(
        predictor,
        parameters_of(best.candidate) | {"noise": used if isinstance(used, str) else noise},
        tuner.search.cv_results(),
        best.error,
        sum(len(split.test) for split in splits),
        lambda: clean_error,
        best.out_of_fold,
    )
