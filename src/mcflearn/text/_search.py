"""Tunes the text classifier with few fits, and fits the winner.

Near the first setting the error is flat, so that a free search would mostly follow chance. A
rival takes over only if it gains more than a standard error on the same held-out texts.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcflearn._core.fitting.config import FitConfig, choose_loss, choose_noise
from mcflearn._core.fitting.fit import Fit
from mcflearn._core.fitting.sample import Scored
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection import folds
from mcflearn._selection.calibration import brier_scores
from mcflearn._selection.data import Data
from mcflearn._types import Array
from mcflearn.linear_model._model import Model, train
from mcflearn.linear_model._scoring import best_classes
from mcflearn.text._calibration import Calibration, calibrate
from mcflearn.text._features import Features, naive_bayes_penalty, without_characters
from mcflearn.text._settings import Axis, Setting
from mcflearn.text._tokens import Vocabulary

N_FOLDS = 5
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
class Fold:
    problem: Problem
    held_out: Data

    def run(self, setting: Setting, start: Fit | None = None) -> tuple[Model, Scored]:
        model, data = self.problem.solve(setting, start, FOLD_TOL), self.held_out
        scores = data.X @ model.fit.weights.astype(np.float32) + model.fit.intercept
        return model, Scored(scores, data.target, data.weight)


@dataclass(frozen=True)
class Candidate:
    setting: Setting
    fits: Sequence[Fit]  # one for each screening fold
    scored: Scored
    losses: Array  # each row's calibrated Brier score

    def lead_over(self, other: "Candidate") -> float:
        """The mean gain, in standard errors."""
        share = self.scored.weight / self.scored.weight.sum()
        gains = other.losses - self.losses
        mean = share @ gains
        return float(mean / max(np.linalg.norm(share * (gains - mean)), 1e-9))


@dataclass(frozen=True)
class Result:
    setting: Setting
    vocabulary: Vocabulary
    fit: Fit
    calibration: Calibration
    held_out_error: float
    held_out_rows: int
    cv_results: dict[str, Any]


@dataclass
class Search:
    features: Features
    data: Data  # counts, and no row without weight
    lost_shares: Sequence[float]  # of the words of held-out texts; empty for none
    rng: np.random.Generator
    workers: Workers
    deadline: float  # on the monotonic clock
    advance: Callable[[float], None]  # by one for each axis, the first setting and the last fit

    def __post_init__(self) -> None:
        data = self.data
        assert data.classes is not None
        self._class_sizes = np.bincount(data.target, minlength=len(data.classes))
        # A class's only row is never held out, since it is known to be an error if it were.
        self._alone = self._class_sizes[data.target] == 1
        self._tried: list[tuple[Setting, float, float]] = []

    def run(self, start: Setting, axes: list[Axis]) -> Result:
        jobs = self._fold_jobs()
        n_screening = _enough(jobs, SCREENING_ROWS)
        setting, warm, scored = start, None, []
        if jobs:
            best = self._climb(self._each(self._fold, jobs[:n_screening]), start, axes)
            setting, warm, scored = best.setting, best.fits[0], [best.scored]
            del best
        if time.monotonic() > self.deadline:
            jobs = jobs[:n_screening]
        # These folds start cold: any other's weights have seen the rows that they hold out.
        scored += self._each(lambda job: self._fold(job).run(setting)[1], jobs[n_screening:])

        vocabulary, model = self._fit_all_rows(setting, warm)
        self.advance(1)
        pooled = Scored.joined(scored) if scored else None
        calibration = self._calibrate(pooled, model)
        unlearnable = self.data.weight[self._alone].sum() / self.data.weight.sum()
        error = 0.0 if pooled is None else _error(calibration.shifted(pooled))
        return Result(
            setting,
            vocabulary,
            model.fit,
            calibration,
            float(unlearnable + (1 - unlearnable) * error),
            sum(len(rows) for rows, _ in jobs) + int(self._alone.sum()),
            _tabulate(self._tried or [(start, math.nan, 1.0)], n_screening),
        )

    def _climb(self, screening: list[Fold], start: Setting, axes: list[Axis]) -> Candidate:
        best = self._try(screening, start, [None] * len(screening))
        self.advance(1)
        for axis in axes:
            first = best
            for path in axis(best.setting):
                for change in path:
                    if time.monotonic() > self.deadline:
                        return best
                    rival = self._try(screening, replace(best.setting, **change), best.fits)
                    if (lead := rival.lead_over(best)) < 1:
                        break
                    best = rival
                # Any gain at all in one direction speaks against the other.
                if best is not first or lead > 0:
                    break
            self.advance(1)
        return best

    def _try(self, screening: list[Fold], setting: Setting, starts: Sequence[Any]) -> Candidate:
        runs = self._each(lambda k: screening[k].run(setting, starts[k]), range(len(screening)))
        models, parts = zip(*runs, strict=True)
        scored = Scored.joined(list(parts))
        calibration = self._calibrate(scored, models[0])
        shifted = calibration.shifted(scored)
        losses = brier_scores(calibration.link, shifted)
        self._tried.append((setting, np.average(losses, weights=scored.weight), _error(shifted)))
        return Candidate(setting, [model.fit for model in models], scored, losses)

    def _fold_jobs(self) -> list[tuple[Array, np.random.Generator]]:
        """The rows that each fold holds out, and its own random numbers."""
        if self._alone.all():
            return []
        data = replace(self.data, sample_weight=self.data.sample_weight * ~self._alone)
        held_out = [rows for _, rows in folds.split(N_FOLDS, data, {}, self.rng)]
        jobs = list(zip(held_out, self.rng.spawn(len(held_out)), strict=True))
        few_classes = len(self._class_sizes) <= MOST_CLASSES_FOR_MORE_FOLDS
        return jobs[: _enough(jobs, CALIBRATION_ROWS if few_classes else SCREENING_ROWS)]

    def _fold(self, job: tuple[Array, np.random.Generator]) -> Fold:
        rows, rng = job
        training = self.data.take(np.delete(np.arange(len(self.data.target)), rows))
        vocabulary = self.features.seen_in(training.X)
        held_out = self.data.take(rows)
        counts = held_out.X
        if self.lost_shares:
            levels = np.resize(self.lost_shares, len(rows))
            counts = self.features.counts_after_loss(rows, rng.permutation(levels), rng)
        held_out = replace(held_out, X=vocabulary.weigh(counts, copy=False))
        return Fold(Problem.of(training, vocabulary, self.workers), held_out)

    def _fit_all_rows(self, setting: Setting, start: Fit | None) -> tuple[Vocabulary, Model]:
        vocabulary, data = self.features.vocabulary, self.data
        if setting.character_weight == 0:
            words, vocabulary = vocabulary.blocks[0], without_characters(vocabulary)
            data = replace(data, X=data.X[:, words])
            start = start and replace(start, weights=start.weights[words])
        problem = Problem.of(data, vocabulary, self.workers)
        return vocabulary, problem.solve(setting, start, FINAL_TOL)

    def _calibrate(self, scored: Scored | None, model: Model) -> Calibration:
        return calibrate(scored, self._class_sizes, model.config.loss.form.log_odds_per_score)

    def _each(self, task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Whole folds make better work for threads than shares of one, if there are enough."""
        if 2 * len(items) > self.workers.count:
            return self.workers.map(task, items)
        return list(map(task, items))


def _enough(jobs: list[tuple[Array, Any]], n_rows: int) -> int:
    """How many of the folds it takes to hold out about that many rows."""
    held_out = np.cumsum([len(rows) for rows, _ in jobs])
    return min(len(jobs), int(np.searchsorted(held_out, n_rows)) + 1)


def _error(scored: Scored) -> float:
    return float(np.average(best_classes(scored.scores) != scored.target, weights=scored.weight))


def _tabulate(tried: list[tuple[Setting, float, float]], n_folds: int) -> dict[str, Any]:
    settings, losses, errors = zip(*tried, strict=True)
    params = [dict(vars(setting)) for setting in settings]
    return {
        "params": params,
        **{f"param_{name}": np.array([p[name] for p in params]) for name in params[0]},
        "mean_test_score": -np.array(losses),
        "mean_test_error": np.array(errors),
        "n_folds": np.full(len(params), n_folds),
    }
