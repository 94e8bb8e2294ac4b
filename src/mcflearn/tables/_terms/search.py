"""Tunes curves and pairs. Each fold chooses its own terms, from its training rows alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from mcflearn._core.density.fitting import MODEST, THOROUGH
from mcflearn._core.fitting.data import Data, RowSource
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.calibration import Calibration
from mcflearn._selection.corruption import TestCorruption, corrupt_held_out
from mcflearn._selection.folds import Split
from mcflearn._selection.goal import MetricScorer
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.scoring import Metric
from mcflearn._selection.search import Result, Search
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._blocks import averaged
from mcflearn.linear_model._missing import spread_over
from mcflearn.linear_model._model import Model
from mcflearn.linear_model._scoring import as_dense
from mcflearn.linear_model._search import calibrate_model
from mcflearn.tables._blocks.terms import TermsBlock
from mcflearn.tables._terms.completion import Completer
from mcflearn.tables._terms.problem import Others, TermProblem
from mcflearn.tables._terms.selection import Features, select_terms
from mcflearn.tables._terms.variables import VariableBlock

# From this many amounts x classes on, the search is long enough for a thorough density.
LONG_SEARCH = 500_000
# The evidence has set each term's penalty for alpha = 1, so the search need not go far from it.
LEVELS, ALPHA_STEP, MOST_ALPHA_STEPS = (0.003, 0.02, 0.1, 0.3), 2.0, 8
# The squared hinge's scores are about half of the log odds, which the terms are scaled for.
HINGE_ALPHA = 4.0
# Up to this many other features, such as a text's scores, take part in the choice of terms.
MOST_OTHERS_IN_SELECTION = 64
# Enough rows to know the mean probabilities to a few hundredths.
EMPTIED_ROWS = 256


@dataclass(frozen=True)
class TermCandidate:
    features: Features
    loss: str
    noise: str
    noise_level: float
    alpha: float
    # True if numbers that training often lacks are left empty, and not averaged over.
    gaps_apart: bool | None = None


@dataclass(frozen=True, eq=False)
class _Fold:
    problem: Callable[[TermCandidate], TermProblem]
    rows: Array
    held_out: Data
    matrices: dict[TermProblem, Matrix] = field(default_factory=dict)  # of the held-out rows


TermResult: TypeAlias = Result[TermCandidate, Model]


class TermSearch:
    """The search over curves and pairs, their noise level and their penalty.

    Parameters
    ----------
    data
        Its features are those of ``inputs``, and then any others, which are used as they are.
    sample_rows, sample
        Some of those rows in memory, from which terms are chosen, and their numbers.
    """

    def __init__(
        self,
        inputs: VariableBlock,
        data: RowSource,
        sample_rows: Array,
        sample: Data,
        splits: Sequence[Split],
        workers: Workers,
        rng: np.random.Generator,
        *,
        others: Others,
        test: TestCorruption | None,
        deadline: float,
        scorer: MetricScorer | None = None,
    ) -> None:
        self._inputs, self._data, self._workers = inputs, data, workers
        self._sample_rows, self._sample = sample_rows, sample
        self._others, self._test = others, test
        self._seeds = dict(zip(splits, rng.integers(2**63, size=len(splits)), strict=True))
        self._values = as_dense(sample.X[:, : inputs.n_features])
        has_gaps = test or not data.in_memory or np.isnan(self._values[:, : inputs.n_amounts]).any()
        self._completer = self._fit_completer(by_class=False) if has_gaps else None
        metric = Metric(None if data.classes is None else calibrate_model, scorer)
        threads = workers if data.in_memory else None
        self.search = Search(splits, self._prepare, self._fit, metric, threads, deadline=deadline)

    def best(self, loss: str, level: float | None) -> TermResult:
        """Walk from the evidence's own choice. ``level`` is None unless the user fixed it."""
        search, alpha = self.search, HINGE_ALPHA if loss == "squared_hinge" else 1.0
        first = TermCandidate("pairs", loss, "centered_blankout", level or 0.0, alpha)
        best = search.evaluate(first)

        def improves(**change: Any) -> bool:
            nonlocal best
            former, best = best, search.challenge(best, replace(best.candidate, **change))
            return best is not former

        if self._inputs.marked_amounts:
            improves(gaps_apart=True)
        folds = map(search.fold, range(search.n_screening))
        if any(fold.problem(first).block.terms.pairs for fold in folds):
            improves(features="curves")
        for rival in LEVELS if level is None else ():
            if not improves(noise_level=rival):
                break
        # Classes that are nearly separable call for less of a penalty than the evidence says.
        way = -1 if self._data.classes is not None and not best.candidate.noise_level else 1
        for factor in (ALPHA_STEP**way, ALPHA_STEP**-way):
            for _ in range(MOST_ALPHA_STEPS):
                if not improves(alpha=factor * best.candidate.alpha):
                    break
            if best.candidate.alpha != alpha:
                break
        if level and not search.out_of_time:  # for comparison
            search.evaluate(replace(best.candidate, noise_level=0.0), best).release()
        return best

    @property
    def gap_share(self) -> float:
        amounts = self._values[:, : self._inputs.n_amounts]
        return float(np.isnan(amounts).sum() / max(amounts.size, 1))

    def straightened(self, best: TermResult) -> TermResult:
        """The same candidate with lines alone."""
        return self.search.evaluate(replace(best.candidate, features="straight"))

    def refit(self, best: TermResult) -> tuple[TermsBlock, Model]:
        """The winner on all the rows, with terms chosen from them all."""
        calibration = self._calibration(best)
        self.search.release_folds()
        chosen, every_row = best.candidate, np.arange(self._sample.n_rows)
        problem = self._problems(None, every_row)(chosen)
        model = problem.fit(chosen.loss, chosen.noise_level, chosen.alpha)
        if calibration is not None:
            model = model.calibrated(calibration)
        completer = problem.block.completer or self._fit_completer(
            by_class=self._data.kind == "classes"
        )
        block = replace(problem.block, completer=completer)
        return self._with_shares(block, problem, model), model

    def _with_shares(self, block: TermsBlock, problem: TermProblem, model: Model) -> TermsBlock:
        sample, n_amounts = self._sample, self._inputs.n_amounts
        if model.link is None or sample.kind != "classes" or not block.terms.n_dense:
            return block
        # Without their amounts, rows differ only if they have other features.
        rows = spread_over(sample.n_rows, 1 if sample.X.shape[1] == n_amounts else EMPTIED_ROWS)
        emptied, weights = self._values[rows], model.fit.weights
        emptied[:, :n_amounts] = np.nan
        emptied = self._inputs.with_derived(emptied)
        rest = problem.features(sample.X[rows])[:, block.terms.n_dense :]
        scores = block.dense(emptied) @ weights[: block.terms.n_dense] + model.fit.intercept
        scores += rest @ weights[block.terms.n_dense :]
        shares = np.bincount(sample.target, sample.weight, max(2, weights.shape[1]))
        return block.with_shares(emptied, scores, weights.T, model.link, shares / shares.sum())

    def _calibration(self, best: TermResult) -> Calibration | None:
        """Fitted to held-out rows whose probabilities are averaged over gaps, as in prediction."""
        calibration = best.calibration
        if calibration is None or self._completer is None:
            return calibration
        parts = []
        for number, (model, part) in enumerate(zip(best.models, best.parts, strict=True)):
            fold = self.search.fold(number)
            values = as_dense(fold.held_out.X[:, : self._inputs.n_features])
            problem = fold.problem(best.candidate)
            draws = problem.block.deviations(values, model.calibrated(calibration).fit.weights.T)
            scores = averaged(calibration.shifted(part.scores), draws, calibration.link)
            parts.append(replace(part, scores=calibration.unshifted(scores)))
        return replace(best, parts=parts).calibration

    def _fit_completer(self, by_class: bool) -> Completer | None:
        """A density that held-out rows are scored under must not have seen their classes."""
        amounts, sample = self._values[:, : self._inputs.n_amounts], self._sample
        if not amounts.size:
            return None
        is_long = sample.classes is not None and amounts.size * len(sample.classes) > LONG_SEARCH
        return Completer.fit(
            amounts,
            sample.weight,
            THOROUGH if is_long else MODEST,
            sample.target if by_class else None,
        )

    def _prepare(self, split: Split) -> _Fold:
        rows, held_out = self._data.fetch(split.test)
        if self._test is not None:
            rng = np.random.default_rng(self._seeds[split])
            copied, held_out = corrupt_held_out(held_out, self._test, rng)
            rows = rows[copied]
        among_sample = np.flatnonzero(split.trains_on(self._sample_rows))
        return _Fold(self._problems(split.train, among_sample), rows, held_out)

    def _problems(
        self, train: Array | None, among_sample: Array
    ) -> Callable[[TermCandidate], TermProblem]:
        rows, sample = self._sample.fetch(among_sample)
        values, others = self._values[rows], sample.X[:, self._inputs.n_features :]
        fixed = as_dense(others[:, : 0 if others.shape[1] > MOST_OTHERS_IN_SELECTION else None])
        labels = sample.target, sample.weight, self._data.classes is not None
        terms = select_terms(self._inputs.variables, values, fixed, *labels)

        # Copies of the rows are made when they are needed, since a wide table's are large.
        def training_rows() -> RowSource:
            return self._data if train is None else self._data.take(train)

        @cache
        def problem(features: Features, gaps_apart: bool | None) -> TermProblem:
            completer = self._completer
            if completer and gaps_apart:
                amounts, markers = self._inputs.marked_amounts, self._inputs.markers
                completer = replace(completer, apart=amounts, markers=markers)
            block = TermsBlock(self._inputs, terms[features], completer)
            return TermProblem(
                block, training_rows(), self._values, rows, self._others, self._workers
            )

        return lambda candidate: problem(candidate.features, candidate.gaps_apart)

    def _fit(
        self, fold: _Fold, candidate: TermCandidate, start: Model | None
    ) -> tuple[Model, OutOfFold]:
        c, held_out = candidate, fold.held_out
        problem = fold.problem(c)
        if problem not in fold.matrices:  # and any start has other features
            fold.matrices[problem], start = problem.features(held_out.X), None
        X = fold.matrices[problem]
        suits = start is not None and len(start.fit.weights) == X.shape[1]
        model = problem.fit(c.loss, c.noise_level, c.alpha, start if suits else None)
        scores = X @ model.fit.weights + model.fit.intercept
        return model, OutOfFold(fold.rows, scores, held_out.target, held_out.weight)
