"""Tunes the text classifier with few fits, and fits the winner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcflearn._core.fitting.config import FitConfig, choose_loss, choose_noise
from mcflearn._core.fitting.data import Data
from mcflearn._core.fitting.fit import Fit
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.calibration import Calibration, calibrate, unadjusted_link
from mcflearn._selection.folds import DEFAULT_FOLDS, Split, make_folds
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.scoring import Metric, Scorer, row_errors
from mcflearn._selection.search import Search
from mcflearn._selection.walks import walk_paths
from mcflearn._types import Array
from mcflearn.linear_model._model import Model, train
from mcflearn.text._features import Features, naive_bayes_penalty, without_characters
from mcflearn.text._settings import Axis, Setting
from mcflearn.text._tokens import Vocabulary

# Only as many folds are run as hold out this many rows: to compare settings, and to calibrate.
SCREENING_ROWS, CALIBRATION_ROWS = 800, 2_000
# With more classes than this, a further fold would cost more than the rest of the search.
MOST_CLASSES_FOR_MORE_FOLDS = 8
FOLD_TOL, FINAL_TOL, MAX_ITER = 0.02, 0.01, 100
# A fold leaves the character n-grams out by a penalty, which saves building its matrices again.
LEAST_CHARACTER_WEIGHT = 0.01


@dataclass(frozen=True)
class Problem:
    """Weighted rows and what is computed from their labels, ready for any setting."""

    training: TrainingSet
    penalty: Array
    characters: slice

    @classmethod
    def of(cls, data: Data, vocabulary: Vocabulary, workers: Workers) -> "Problem":
        """``data`` holds counts, which are overwritten."""
        data = replace(data, X=vocabulary.weigh(data.X, copy=False))
        return cls(data.training(workers), naive_bayes_penalty(data), vocabulary.blocks[1])

    def solve(self, setting: Setting, start: Fit | None, tol: float) -> Model:
        training, key = self.training, (setting.noise, setting.noise_level)
        noise = training.cached("noise", key, lambda: choose_noise(*key, training.columns))
        loss = choose_loss(setting.loss, "gaussian", "ovr", training, noise.corruption)
        penalty = self.penalty.copy()
        penalty[:, self.characters] /= max(setting.character_weight, LEAST_CHARACTER_WEIGHT) ** 2
        return train(
            training, FitConfig(loss, noise, setting.alpha, penalty, True, tol, MAX_ITER), start
        )


@dataclass(frozen=True)
class TextFold:
    problem: Problem
    rows: Array
    held_out: Data

    def fit(self, setting: Setting, start: Model | None) -> tuple[Model, OutOfFold]:
        model = self.problem.solve(setting, None if start is None else start.fit, FOLD_TOL)
        data = self.held_out
        scores = data.X @ model.fit.weights.astype(np.float32) + model.fit.intercept
        return model, OutOfFold(self.rows, scores, data.target, data.weight)


@dataclass(frozen=True)
class TunedText:
    setting: Setting
    vocabulary: Vocabulary
    fit: Fit
    calibration: Calibration
    out_of_fold: OutOfFold | None  # None if every class has one text
    held_out_error: float
    held_out_rows: int
    cv_results: dict[str, Any]


@dataclass
class TextSearch:
    features: Features
    data: Data  # counts, and no row without weight
    lost_shares: Sequence[float]  # of the words of held-out texts; empty for none
    rng: np.random.Generator
    workers: Workers
    deadline: float  # on the monotonic clock
    advance: Callable[[float], None]  # by one for each candidate, and for the last fit
    scorer: Scorer | None = None

    def __post_init__(self) -> None:
        data = self.data
        assert data.classes is not None
        self._class_sizes = np.bincount(data.target, minlength=len(data.classes))
        # A class's only row is never held out, since it is known to be an error if it were.
        self._alone = self._class_sizes[data.target] == 1

    def run(self, start: Setting, axes: list[Axis]) -> TunedText:
        setting, warm, held_out = start, None, None
        results: dict[str, Any] = {"params": [dict(vars(start))], "mean_test_error": np.ones(1)}
        if splits := self._splits():
            self._seeds = dict(zip(splits, self.rng.integers(2**63, size=len(splits)), strict=True))
            search = Search(
                splits,
                self._prepare,
                TextFold.fit,
                Metric(self._calibrate, self.scorer),
                self.workers,
                deadline=self.deadline,
                n_screening=_enough(splits, SCREENING_ROWS),
                on_candidate=lambda: self.advance(1),
            )
            best = walk_paths(search, start, axes)
            results = search.cv_results()
            search.release_folds()
            if not search.out_of_time:
                search.evaluate(best.candidate)
            search.release_folds()
            setting, warm, held_out = best.candidate, best.models[0].fit, best.out_of_fold
            best.release()

        vocabulary, model = self._fit_all_rows(setting, warm)
        self.advance(1)
        calibration = self._calibrate(held_out, model)
        unlearnable = self.data.weight[self._alone].sum() / self.data.weight.sum()
        error, n_rows = 0.0, int(self._alone.sum())
        if held_out is not None:
            error = float(np.average(row_errors(held_out, calibration), weights=held_out.weight))
            n_rows += len(held_out.rows)
        error = float(unlearnable + (1 - unlearnable) * error)
        return TunedText(
            setting, vocabulary, model.fit, calibration, held_out, error, n_rows, results
        )

    def _splits(self) -> list[Split]:
        if self._alone.all():
            return []
        data = replace(self.data, sample_weight=self.data.sample_weight * ~self._alone)
        rows = np.arange(data.n_rows)
        splits = [
            Split(np.delete(rows, s.test), s.test)
            for s in make_folds(data, self.rng, DEFAULT_FOLDS)
        ]
        few_classes = len(self._class_sizes) <= MOST_CLASSES_FOR_MORE_FOLDS
        return splits[: _enough(splits, CALIBRATION_ROWS if few_classes else SCREENING_ROWS)]

    def _prepare(self, split: Split) -> TextFold:
        training, held_out = self.data.take(split.train), self.data.take(split.test)
        vocabulary, counts = self.features.seen_in(training.X), held_out.X
        if self.lost_shares:
            rng = np.random.default_rng(self._seeds[split])
            levels = rng.permutation(np.resize(self.lost_shares, len(split.test)))
            counts = self.features.counts_after_loss(split.test, levels, rng)
        held_out = replace(held_out, X=vocabulary.weigh(counts, copy=False))
        return TextFold(Problem.of(training, vocabulary, self.workers), split.test, held_out)

    def _fit_all_rows(self, setting: Setting, start: Fit | None) -> tuple[Vocabulary, Model]:
        vocabulary, data = self.features.vocabulary, self.data
        if setting.character_weight == 0:
            words, vocabulary = vocabulary.blocks[0], without_characters(vocabulary)
            data = replace(data, X=data.X[:, words])
            start = start and replace(start, weights=start.weights[words])
        problem = Problem.of(data, vocabulary, self.workers)
        return vocabulary, problem.solve(setting, start, FINAL_TOL)

    def _calibrate(self, held_out: OutOfFold | None, model: Model) -> Calibration:
        return calibrate(held_out, unadjusted_link(model.config.loss), self._class_sizes)


def _enough(splits: list[Split], n_rows: int) -> int:
    """How many of the folds it takes to hold out about that many rows."""
    held_out = np.cumsum([len(split.test) for split in splits])
    return min(len(splits), int(np.searchsorted(held_out, n_rows)) + 1)
