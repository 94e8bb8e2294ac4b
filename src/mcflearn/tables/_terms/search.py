"""Tunes curves and pairs. Each fold chooses its own terms, from its training rows alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse

from mcflearn._core.density.fitting import MODEST, THOROUGH
from mcflearn._core.fitting.config import FitConfig
from mcflearn._core.fitting.data import Data, RowSource
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.calibration import Calibration
from mcflearn._selection.corruption import TestCorruption, corrupt_held_out
from mcflearn._selection.folds import Split
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.scoring import Metric
from mcflearn._selection.search import Result, Search
from mcflearn._types import Array, Matrix
from mcflearn.linear_model._blocks import averaged
from mcflearn.linear_model._model import Model, train
from mcflearn.linear_model._options import FitOptions
from mcflearn.linear_model._scoring import as_dense
from mcflearn.linear_model._search import FOLD_TOL_FACTOR, calibrate_model
from mcflearn.noise import Blankout
from mcflearn.noise._corruption import Corruption
from mcflearn.tables._blocks.terms import TermsBlock
from mcflearn.tables._terms.completion import Completer
from mcflearn.tables._terms.selection import select_terms
from mcflearn.tables._terms.variables import VariableBlock

Features: TypeAlias = Literal["curves", "pairs"]

# From this many amounts x classes on, the search is long enough for a thorough density.
LONG_SEARCH = 500_000
# The evidence has set each term's penalty for alpha = 1, so the search need not go far from it.
LEVELS, ALPHA_STEP, MOST_ALPHA_STEPS = (0.003, 0.02, 0.1, 0.3), 2.0, 8
# The squared hinge's scores are about half of the log odds, which the terms are scaled for.
HINGE_ALPHA = 4.0
# Training rows are many, so each needs fewer completions of its gaps than a prediction does.
TRAINING_COMPLETIONS = 8
# The rows from which the covariance of the noise is estimated.
COVARIANCE_ROWS = 4000
# Up to this many other features, such as a text's scores, take part in the choice of terms.
MOST_OTHERS_IN_SELECTION = 64


@dataclass(frozen=True)
class TermCandidate:
    features: Features
    loss: str
    noise: str
    noise_level: float
    alpha: float


@dataclass(frozen=True)
class Others:
    """The blankout level and the penalty of any features that follow the variables."""

    level: float = 0.0
    alpha: float = 1.0


@dataclass(eq=False)
class _Design:
    """One set of terms, and the training rows in its features."""

    block: TermsBlock
    training: TrainingSet
    sample: Array  # variables of some of the training rows
    held_out: Matrix | None = None
    _noises: dict[float, Corruption] = field(default_factory=dict)

    def corruption(self, level: float, others: Others) -> Corruption:
        """Blankout of whole columns: all the features that depend on one are lost together.

        Two centred features that share k columns get the covariance ``(1 - level)^-k - 1`` times
        their product, which is averaged over the rows. That is exact for the quadratic loss.
        """
        if level not in self._noises:
            n_dense, n_own = self.block.terms.n_dense, self.block.n_features
            groups = [(Blankout(), level, slice(n_dense, n_own))]
            groups.append((Blankout(), others.level, slice(n_own, None)))
            noise = Corruption.of(groups, self.training.columns.mean)
            if level and n_dense:
                features = as_dense(self.block.expand(self.sample, 2)[:, :n_dense])
                features -= features.mean(axis=0)
                members = self.block.memberships[:n_dense]
                inflation = (1 - level) ** -(members @ members.T).toarray() - 1
                covariance = features.T @ features / len(features) * inflation
                noise = replace(noise, covariances=((np.arange(n_dense), covariance),))
            self._noises = {level: noise}
        return self._noises[level]


@dataclass(frozen=True, eq=False)
class _Fold:
    design: Callable[[Features], _Design]
    rows: Array
    held_out: Data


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
    ) -> None:
        self._inputs, self._data, self._workers = inputs, data, workers
        self._sample_rows, self._sample = sample_rows, sample
        self._others, self._test = others, test
        self._seeds = dict(zip(splits, rng.integers(2**63, size=len(splits)), strict=True))
        self._values = as_dense(sample.X[:, : inputs.n_features])
        has_gaps = test or not data.in_memory or np.isnan(self._values[:, : inputs.n_amounts]).any()
        self._completer = self._fit_completer(by_class=False) if has_gaps else None
        metric = Metric(None if data.classes is None else calibrate_model)
        threads = workers if data.in_memory else None
        self.search = Search(splits, self._prepare, self._fit, metric, threads, deadline=deadline)

    def best(self, loss: str, level: float | None) -> TermResult:
        """Walk from the evidence's own choice. ``level`` is None unless the user fixed it."""
        search, alpha = self.search, HINGE_ALPHA if loss == "squared_hinge" else 1.0
        best = search.evaluate(
            TermCandidate("pairs", loss, "centered_blankout", level or 0.0, alpha)
        )

        def improves(**change: object) -> bool:
            nonlocal best
            former, best = best, search.challenge(best, replace(best.candidate, **change))  # type: ignore[arg-type]
            return best is not former

        if any(search.fold(k).design("pairs").block.terms.pairs for k in range(search.n_screening)):
            improves(features="curves")
        for rival in LEVELS if level is None else ():
            if not improves(noise_level=rival):
                break
        for factor in (ALPHA_STEP, 1 / ALPHA_STEP):
            for _ in range(MOST_ALPHA_STEPS):
                if not improves(alpha=factor * best.candidate.alpha):
                    break
            if best.candidate.alpha != alpha:
                break
        if level and not search.out_of_time:  # for comparison
            search.evaluate(replace(best.candidate, noise_level=0.0), best).release()
        return best

    def refit(self, best: TermResult) -> tuple[TermsBlock, Model]:
        """The winner on all the rows, with terms chosen from them all."""
        calibration = self._calibration(best)
        self.search.release_folds()
        design = self._designs(self._data, np.arange(self._sample.n_rows))(best.candidate.features)
        model = train(design.training, self._config(design, best.candidate))
        if calibration is not None:
            model = replace(model, link=calibration.link)
        completer = self._completer or self._fit_completer(by_class=calibration is not None)
        return replace(design.block, completer=completer), model

    def _calibration(self, best: TermResult) -> Calibration | None:
        """Fitted to held-out rows whose probabilities are averaged over gaps, as in prediction."""
        calibration = best.calibration
        if calibration is None or self._completer is None:
            return calibration
        parts = []
        for number, (model, part) in enumerate(zip(best.models, best.parts, strict=True)):
            fold = self.search.fold(number)
            values = as_dense(fold.held_out.X[:, : self._inputs.n_features])
            block = fold.design(best.candidate.features).block
            draws = block.deviations(values, model.fit.weights.T)
            parts.append(replace(part, scores=averaged(part.scores, draws, calibration.link)))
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
        return _Fold(self._designs(self._data.take(split.train), among_sample), rows, held_out)

    def _designs(self, data: RowSource, among_sample: Array) -> Callable[[Features], _Design]:
        rows, sample = self._sample.fetch(among_sample)
        values, others = self._values[rows], sample.X[:, self._inputs.n_features :]
        fixed = as_dense(others[:, : 0 if others.shape[1] > MOST_OTHERS_IN_SELECTION else None])
        labels = sample.target, sample.weight, data.classes is not None
        curves, pairs = select_terms(self._inputs.variables, values, fixed, *labels)

        @cache
        def design(features: Features) -> _Design:
            block = TermsBlock(
                self._inputs, pairs if features == "pairs" else curves, self._completer
            )
            expanded = data.transform(partial(_expand, block, TRAINING_COMPLETIONS))
            some = values[:: -(-len(values) // COVARIANCE_ROWS)]
            return _Design(block, expanded.training(self._workers), some)

        return design

    def _fit(
        self, fold: _Fold, candidate: TermCandidate, start: Model | None
    ) -> tuple[Model, OutOfFold]:
        design, held_out = fold.design(candidate.features), fold.held_out
        if design.held_out is None:
            design.held_out = _expand(design.block, TRAINING_COMPLETIONS, held_out.X)
        suits = start is not None and len(start.fit.weights) == len(design.training.columns)
        config = self._config(design, candidate)
        config = replace(config, tol=FOLD_TOL_FACTOR * config.tol)
        model = train(design.training, config, start.fit if start and suits else None)
        scores = design.held_out @ model.fit.weights + model.fit.intercept
        return model, OutOfFold(fold.rows, scores, held_out.target, held_out.weight)

    def _config(self, design: _Design, candidate: TermCandidate) -> FitConfig:
        c, factors = candidate, np.ones(len(design.training.columns))
        factors[design.block.n_features :] = self._others.alpha / c.alpha
        options = FitOptions(approximation="gaussian", penalty_factor=factors)
        # Any level above 0 settles the form of the loss.
        level = max(c.noise_level, self._others.level)
        config = options.config(design.training, c.loss, c.noise, level, c.alpha)
        corruption = design.corruption(c.noise_level, self._others)
        return replace(config, noise=replace(config.noise, corruption=corruption))


def _expand(block: TermsBlock, completions: int, X: Matrix) -> Matrix:
    """Replace the variables, which come first, by the features of the terms."""
    n_variables = block.inputs.n_features
    features = block.expand(as_dense(X[:, :n_variables]), completions, np.float32)
    if X.shape[1] == n_variables:
        # A fold may find no terms, and a solver needs a column.
        return features if block.n_features else np.zeros((X.shape[0], 1), np.float32)
    others = X[:, n_variables:].astype(np.float32)
    if sparse.issparse(features) or sparse.issparse(others):
        return sparse.hstack([sparse.csr_matrix(features), sparse.csr_matrix(others)], "csr")
    return np.hstack([features, others])
