"""The search for one model of counts that will come at several depths."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize

from mcflearn._core.fitting.data import Data, RowSource
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.calibration import Calibration
from mcflearn._selection.corruption import TestCorruption, corrupt_held_out
from mcflearn._selection.folds import Split
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.scoring import row_losses
from mcflearn._types import Array, Matrix
from mcflearn._utils.link import Link
from mcflearn.linear_model._depth import Depth, present, scaled
from mcflearn.linear_model._marginalizer import TINY, Marginalizer
from mcflearn.linear_model._missing import spread_over
from mcflearn.linear_model._model import Model
from mcflearn.linear_model._options import FitOptions
from mcflearn.linear_model._scoring import as_dense
from mcflearn.linear_model._search import MatrixFold, MatrixResult, MatrixSearch
from mcflearn.noise import Subsampling

# Where the search for `Depth`'s gain, half total and saturation starts, and its bounds. The half
# total is given as a share of the mean total.
START, LOWEST, HIGHEST = np.log([[1, 1 / 16, 16], [1 / 8, 1e-4, 1], [64, 4, 1e6]])
# Naive Bayes is fitted on at most this many rows.
COUNTED_ROWS = 20_000


def varies_in_depth(test: TestCorruption | None, noises: object) -> bool:
    """At one known depth, or if asked to, a model is trained under subsampling itself."""
    if test is None or len(test[1]) < 2 or not _is_subsampling(test[0]):
        return False
    named = noises if isinstance(noises, list | tuple | dict) else [noises]
    return not any(map(_is_subsampling, named))


class DepthSearch(MatrixSearch):
    """Trains on rows scaled to one total, under thinning: subsampling followed by that scaling."""

    def __init__(
        self,
        data: RowSource,
        splits: list[Split],
        options: FitOptions,
        workers: Workers,
        rng: np.random.Generator,
        *,
        test: TestCorruption | None,
        **settings: Any,
    ) -> None:
        assert test is not None
        columns = data.training(workers).columns
        if columns.negative.any() or not columns.n_occupied:
            raise ValueError(
                "test_corruption with 'subsampling' needs counts, but X has "
                + ("negative values." if columns.negative.any() else "only zeros.")
            )
        self._counts, self._means, self._depths = data, columns.mean, test
        self._sampled, self._sample = data.fetch(spread_over(data.n_rows, COUNTED_ROWS))
        # For each fold's corrupted rows, naive Bayes's evidence and the total.
        self._splits, self._seen = splits, dict[Split, tuple[Array, Array]]()
        data = data.transform(partial(_scaled_rows, columns.mean))
        super().__init__(
            data, splits, options, workers, rng, test=("thinning", test[1]), **settings
        )

    def refit(self, best: MatrixResult, calibrated: bool = True) -> Model:
        model, held_out = super().refit(best, calibrated), best.out_of_fold
        evidence, totals = self._seen_by(best)
        gaps, link = model.missing_rule, model.link
        assert isinstance(gaps, Marginalizer)
        scale, calibration = (1.0, None) if link is None else (link.scale, Calibration(link))
        prior, log_rates = self._prior(link), self._log_rates(self._sample) / scale

        def depth_at(point: Array) -> Depth:
            gain, half_total, saturation = (np.exp(point) * [1, self._means.sum(), 1]).tolist()
            return Depth(self._means, prior, log_rates, gain, half_total, saturation, gaps)

        def cost(point: Array) -> float:
            scores = depth_at(point).blend(held_out.scores, evidence / scale, totals)
            losses = row_losses(replace(held_out, scores=scores), calibration)
            return float(np.log(held_out.weight @ losses + TINY))

        options = {"initial_simplex": START + np.eye(4, 3), "xatol": 0.1, "fatol": 1e-3}
        bounds = Bounds(LOWEST, HIGHEST)
        found = minimize(cost, START, method="Nelder-Mead", bounds=bounds, options=options)
        return replace(model, missing_rule=depth_at(found.x))

    def out_of_fold(self, best: MatrixResult, model: Model) -> OutOfFold:
        held_out, (evidence, totals) = best.out_of_fold, self._seen_by(best)
        assert isinstance(model.missing_rule, Depth)
        assert model.link is not None
        scores = model.missing_rule.blend(held_out.scores, evidence / model.link.scale, totals)
        return replace(held_out, scores=scores)

    def _seen_by(self, best: MatrixResult) -> list[Array]:
        seen = (self._seen[split] for split in self._splits[: len(best.models)])
        return [np.concatenate(parts) for parts in zip(*seen, strict=True)]

    def _log_rates(self, rows: Data) -> Array:
        """Multinomial naive Bayes's weights, with Laplace's smoothing."""
        if rows.classes is None:
            return np.zeros((rows.target.shape[1], len(self._means)))
        weight = rows.sample_weight / rows.sample_weight.mean()
        shape = len(rows.classes), rows.n_rows
        members = sparse.csr_matrix((weight, (rows.target, np.arange(rows.n_rows))), shape)
        counts = as_dense(members @ present(rows.X)) + 1
        logs = np.log(counts / counts.sum(axis=1, keepdims=True))
        return np.diff(logs, axis=0) if len(logs) == 2 else logs - logs.mean(axis=0)

    def _prior(self, link: Link | None) -> Array:
        weights = self._training.class_weights
        if link is None or weights is None:
            return np.asarray(self._training.target_mean)
        return link.scores_of(np.log(weights + TINY)[None], np.zeros((1, 1)))[0]

    def _prepare(self, split: Split) -> MatrixFold:
        rows, counts = self._counts.fetch(split.test)
        rng = np.random.default_rng(self._seeds[split])
        copied, counts = corrupt_held_out(counts, self._depths, rng)
        X, totals = scaled(counts.X, self._means)
        others = self._sample.take(np.flatnonzero(~np.isin(self._sampled, split.test)))
        self._seen[split] = present(counts.X) @ self._log_rates(others).T, totals
        held_out = replace(counts, X=X if self._missing is None else self._missing.fill(X))
        training = self._data.take(split.train).training(self._workers)
        return MatrixFold(training, rows[copied], held_out)


def _is_subsampling(noise: object) -> bool:
    return isinstance(noise, Subsampling) or (isinstance(noise, str) and noise == "subsampling")


def _scaled_rows(means: Array, X: Matrix) -> Matrix:
    return scaled(X, means)[0]
