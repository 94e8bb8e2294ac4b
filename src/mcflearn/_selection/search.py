"""The one search: it fits candidates on folds, and keeps their out-of-fold scores.

It knows nothing of what a candidate, a fold or a model is. The caller supplies two functions,

    prepare(split) -> fold                               once for each fold
    fit(fold, candidate, start) -> (model, OutOfFold)    ``start`` is a model of the same fold

and chooses which candidates to try, usually through `walks`.
"""

import math
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.calibration import Calibration
from mcflearn._selection.folds import Split
from mcflearn._selection.goal import MetricScorer
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.scoring import Metric, ModelT, row_errors, row_losses
from mcflearn._types import Array

CandidateT = TypeVar("CandidateT", bound=Hashable)

# By default two folds of five screen a candidate.
SCREENING_SHARE = 0.4
# With more folds than this, each is prepared again for every fit, so that memory stays bounded.
KEPT_FOLDS = 12


class FoldScore(NamedTuple):
    loss: float  # the calibrated Brier score, or the squared error
    error: float  # the share of rows misclassified, or the squared error again
    score: float  # by the user's scorer; 0 without one
    weight: float


@dataclass(eq=False)
class Result(Generic[CandidateT, ModelT]):
    """One candidate on the first so many folds. Each list has an entry for each of them."""

    candidate: CandidateT
    metric: Metric[ModelT]
    folds: list[FoldScore] = field(default_factory=list)
    models: list[ModelT] = field(default_factory=list)
    parts: list[OutOfFold] = field(default_factory=list)
    row_losses: list[Array] = field(default_factory=list)
    lost_to: "Result[CandidateT, ModelT] | None" = None  # if it was dropped after screening

    @property
    def out_of_fold(self) -> OutOfFold:
        return OutOfFold.joined(self.parts)

    @property
    def calibration(self) -> Calibration | None:
        """Fitted anew to all the out-of-fold scores. None for numbers."""
        calibrate = self.metric.calibrate
        return calibrate(self.out_of_fold, self.models[0]) if calibrate else None

    @property
    def loss(self) -> float:
        return self.estimate("loss")

    @property
    def score(self) -> float:
        return self.estimate("score")

    @property
    def error(self) -> float:
        """The share of rows misclassified, or the root mean squared error."""
        error = max(self.estimate("error"), 0.0)
        return error if self.metric.calibrate else math.sqrt(error)

    def mean(self, measure: str, folds: slice = slice(None)) -> float:
        """A field of `FoldScore`, weighted over the folds in which it is defined."""
        defined = [f for f in self.folds[folds] if not np.isnan(getattr(f, measure))]
        total = sum(f.weight for f in defined)
        return sum(getattr(f, measure) * f.weight for f in defined) / total if defined else np.nan

    def estimate(self, measure: str) -> float:
        """The mean over all folds. A dropped candidate is taken to stay as far behind as it was."""
        if self.lost_to is None or not np.isfinite(self.mean(measure)):
            return self.mean(measure)
        shared = slice(len(self.folds))
        return self.lost_to.mean(measure) + self.mean(measure) - self.lost_to.mean(measure, shared)

    def beats(self, other: Self, by: float = 0.0, folds: slice | None = None) -> bool:
        """On the folds that both ran. If scores tie, the loss must be lower by a share ``by``."""
        folds = folds or slice(min(len(self.folds), len(other.folds)))
        # NaN ranks last.
        ours, theirs = (max(-np.inf, result.mean("score", folds)) for result in (self, other))
        if not math.isclose(ours, theirs, rel_tol=1e-12, abs_tol=self._chance(other, folds)):
            return ours > theirs
        return self.mean("loss", folds) < (1 - by) * other.mean("loss", folds)

    def _chance(self, other: Self, folds: slice) -> float:
        """The difference in a ``metric`` that still counts as a tie: its standard error.

        Such measures jump with a few rows, so within that the steadier loss chooses better.
        """
        pairs = zip(self.folds[folds], other.folds[folds], strict=False)
        gains = [gain for a, b in pairs if np.isfinite(gain := a.score - b.score)]
        if not isinstance(self.metric.scorer, MetricScorer) or len(gains) < 2:
            return 0.0
        return float(np.std(gains, ddof=1) / np.sqrt(len(gains)))

    def lead_over(self, other: Self) -> float:
        """The mean gain in loss on the folds that both ran, in standard errors.

        A scorer gives no figure for each row, so any difference in its score is infinite.
        """
        n_folds = min(len(self.folds), len(other.folds))
        if self.metric.scorer and self.beats(other, by=1) != other.beats(self, by=1):
            return np.inf if self.beats(other) else -np.inf
        weight = np.concatenate([part.weight for part in self.parts[:n_folds]])
        ours, theirs = (np.concatenate(result.row_losses[:n_folds]) for result in (self, other))
        share, gains = weight / weight.sum(), theirs - ours
        mean = share @ gains
        return float(mean / (np.linalg.norm(share * (gains - mean)) or np.finfo(float).eps))

    def release(self) -> None:
        """Free the models and the rows' scores. The folds' figures stay."""
        self.models, self.parts, self.row_losses = [], [], []


class Search(Generic[CandidateT, ModelT]):
    """Runs candidates on folds. A candidate is a frozen dataclass, whose fields are its parameters.

    Parameters
    ----------
    splits, prepare, fit
        See the module's docstring.
    workers
        The threads that folds are spread over. None runs them in turn, as Dask needs.
    deadline
        On the monotonic clock. After it, `challenge` starts no candidate.
    n_screening
        How many folds a candidate runs before `challenge` may drop it.
    on_candidate
        Called after each new candidate's first folds, for a progress bar.
    """

    def __init__(
        self,
        splits: Sequence[Split],
        prepare: Callable[[Split], Any],
        fit: Callable[[Any, CandidateT, ModelT | None], tuple[ModelT, OutOfFold]],
        metric: Metric[ModelT],
        workers: Workers | None = None,
        *,
        deadline: float = np.inf,
        n_screening: int | None = None,
        on_candidate: Callable[[], None] = lambda: None,
    ) -> None:
        self.splits, self.metric, self.deadline = splits, metric, deadline
        usual = max(2, round(SCREENING_SHARE * len(splits)))
        self.n_screening = min(len(splits), n_screening or usual)
        self.results: dict[CandidateT, Result[CandidateT, ModelT]] = {}
        self.on_candidate, self.keeps_folds = on_candidate, len(splits) <= KEPT_FOLDS
        self._prepare, self._fit, self._workers = prepare, fit, workers
        self._folds: dict[int, Any] = {}

    @property
    def out_of_time(self) -> bool:
        return time.monotonic() > self.deadline

    def fold(self, number: int) -> Any:
        """What ``prepare`` made of a split."""
        if not self.keeps_folds:
            return self._prepare(self.splits[number])
        if number not in self._folds:
            self._folds[number] = self._prepare(self.splits[number])
        return self._folds[number]

    def release_folds(self) -> None:
        """Free the folds' copies of the data, as before a fit on all the rows."""
        self._folds.clear()

    def evaluate(
        self,
        candidate: CandidateT,
        start: Result[CandidateT, ModelT] | None = None,
        n_folds: int | None = None,
    ) -> Result[CandidateT, ModelT]:
        """Run a candidate on the first ``n_folds`` folds, or all, unless it has run there.

        Each fit starts from ``start``'s model of the same fold, if it has one: any other fold's
        has seen the held-out rows. A result that was released is run again.
        """
        result = self.results.get(candidate)
        if result is None or not result.models:
            result = self.results[candidate] = Result(candidate, self.metric)
        stop = len(self.splits) if n_folds is None else min(n_folds, len(self.splits))
        # Screening folds are calibrated by themselves, so that all candidates meet on them alike.
        for end in (min(stop, self.n_screening), stop):
            if numbers := range(len(result.folds), end):
                self._run(result, numbers, start.models if start else [])
                result.lost_to = None
        return result

    def challenge(
        self, best: Result[CandidateT, ModelT], candidate: CandidateT, keep: bool = False
    ) -> Result[CandidateT, ModelT]:
        """The better of ``best`` and a new candidate. The loser is released, unless ``keep``.

        A candidate that loses on both halves of the screening folds is not run on the rest.
        """
        if candidate in self.results or self.out_of_time:
            return best
        rival = self.evaluate(candidate, best, self.n_screening)
        halves = [slice(k, self.n_screening, 2) for k in range(min(2, self.n_screening))]
        if len(rival.folds) < len(best.folds) and all(best.beats(rival, folds=h) for h in halves):
            rival.lost_to = best
        elif self.evaluate(candidate, best, len(best.folds)).beats(best):
            best, rival = rival, best
        if not keep:
            rival.release()
        return best

    def cv_results(
        self, describe: Callable[[CandidateT], dict[str, Any]] | None = None
    ) -> dict[str, Any]:
        """Every candidate so far, in the columns of scikit-learn's ``GridSearchCV``.

        ``describe`` gives a candidate's parameters, if they are not its fields. Those that are
        lists get no column of their own.
        """
        results = list(self.results.values())
        measure, sign = ("score", 1) if self.metric.scorer else ("loss", -1)
        params = [(describe or parameters_of)(result.candidate) for result in results]
        n_folds = np.array([len(result.folds) for result in results])
        by_fold = np.full((len(results), n_folds.max()), np.nan)
        for row, result in zip(by_fold, results, strict=True):
            row[: len(result.folds)] = [sign * getattr(fold, measure) for fold in result.folds]
        scores = np.array([sign * result.estimate(measure) for result in results])
        ranked = np.nan_to_num(scores, nan=-np.inf)
        names = dict.fromkeys(k for each in params for k, v in each.items() if type(v) is not list)
        return {
            "params": params,
            **{f"param_{name}": np.array([each.get(name) for each in params]) for name in names},
            **{f"split{k}_test_score": column for k, column in enumerate(by_fold.T)},
            "mean_test_score": scores,
            "rank_test_score": 1 + (ranked > ranked[:, None]).sum(axis=1),
            "mean_test_error": np.array([result.error for result in results]),
            "n_folds": n_folds,
        }

    def index_of(self, result: Result[CandidateT, ModelT]) -> int:
        """A result's row in `cv_results`."""
        return list(self.results).index(result.candidate)

    def _run(
        self, result: Result[CandidateT, ModelT], numbers: range, starts: Sequence[ModelT]
    ) -> None:
        def on_fold(k: int) -> tuple[ModelT, OutOfFold]:
            return self._fit(self.fold(k), result.candidate, starts[k] if k < len(starts) else None)

        # Whole folds make better work for threads than shares of one, if there are enough.
        workers, metric = self._workers, self.metric
        side_by_side = workers is not None and 2 * len(numbers) > workers.count
        fitted = (
            workers.map(on_fold, numbers) if workers and side_by_side else map(on_fold, numbers)
        )
        models, parts = zip(*fitted, strict=True)
        # One fold alone could be overfitted by its calibration.
        calibration = (
            metric.calibrate(OutOfFold.joined(parts), models[0]) if metric.calibrate else None
        )
        for k, model, part in zip(numbers, models, parts, strict=True):
            losses, share = row_losses(part, calibration), part.weight / part.weight.sum()
            error, score = share @ row_errors(part, calibration), 0.0
            # The user's scorer runs in the user's thread.
            if isinstance(metric.scorer, MetricScorer):
                score = metric.scorer.of_scores(part, calibration)
            elif metric.scorer and metric.as_estimator:
                estimator, X = metric.as_estimator(self.fold(k), model, calibration)
                score = metric.scorer.of_estimator(estimator, X, part)
            elif metric.scorer:
                score = metric.scorer.of_scores(part, calibration)
            weight = float(part.weight.sum())
            result.folds.append(FoldScore(float(share @ losses), float(error), score, weight))
            result.row_losses.append(losses)
        result.models += models
        result.parts += parts
        if numbers.start == 0:
            self.on_candidate()


def parameters_of(candidate: Hashable) -> dict[str, Any]:
    """A candidate's fields, without those that are None."""
    return {name: value for name, value in vars(candidate).items() if value is not None}
