"""Tunes and fits a text model: a weighted average of a few fits, as one table of weights.

Near the best setting the error is flat, so picking one would mostly follow chance. Instead a few
unlike members run on the same folds, and their out-of-fold scores say what share each deserves.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from mcflearn._core.fitting.data import Data
from mcflearn._core.linalg.workers import Workers
from mcflearn._core.losses import LOSSES
from mcflearn._io.files.errors import InputError
from mcflearn._selection.averaging import Stack, find_shares, fit_stack
from mcflearn._selection.calibration import Calibration, calibrate
from mcflearn._selection.decisions import DecisionRule
from mcflearn._selection.folds import Split
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.scoring import Metric
from mcflearn._selection.search import Result, Search
from mcflearn._selection.tags.calibration import TagCalibration, calibrate_tags
from mcflearn._types import Array
from mcflearn._utils.link import Link
from mcflearn._utils.progress import progress_bar
from mcflearn.linear_model._model import NEVER
from mcflearn.linear_model._predictor import Predictor
from mcflearn.text._folds import FoldPlan, TextFold, is_alone
from mcflearn.text._naive_bayes import count_outputs
from mcflearn.text._problem import Linear, TextProblem, fits_densely
from mcflearn.text._pruning import MOST_UNPRUNED, count_needed, prune
from mcflearn.text._rows import TextRows, TextsInMemory
from mcflearn.text._settings import Member, Setting, TextOptions

# A member with less of a share than this is not worth its final fit.
LEAST_SHARE = 0.08
# Stacking takes time and parameters in the square of the outputs.
MOST_OUTPUTS_TO_STACK = 300

TextResult = Result[Setting, None]


@dataclass(frozen=True, eq=False)
class TunedText:
    predictor: Predictor
    setting: Setting
    cv_results: dict[str, Any]
    best_index: int
    # Scores as the predictor gives them, by models that had not seen the rows. None if there are
    # too few rows to hold any out.
    out_of_fold: OutOfFold | None
    error: float  # the share misclassified, or the root mean squared error
    n_held_out: int
    without_noise: float | None = None  # the same error, if the options ask for it

    @property
    def noise_level(self) -> float:
        """The highest among the averaged models."""
        return max(member.noise_level for member in self.setting.members)

    @property
    def params(self) -> dict[str, Any]:
        return dict(self.cv_results["params"][self.best_index])


def tune_text(
    texts: Sequence[str],
    labels: Data,
    options: TextOptions,
    rng: np.random.Generator,
    workers: Workers,
    folds: FoldPlan | None = None,
) -> TunedText:
    """Search, and fit the winner to all the texts. ``labels.X`` is not used."""
    rows = np.flatnonzero(labels.weight)
    data = labels.take(rows)
    data = replace(data, sample_weight=data.sample_weight / data.weight.mean())
    folds = (folds or FoldPlan()).take(rows)
    kept = TextsInMemory(
        [texts[i] for i in rows.tolist()], data, count_outputs(data), options, workers
    )
    tuned = TextSearch(kept, options, rng, workers, folds).run()
    held_out = tuned.out_of_fold
    return replace(tuned, out_of_fold=held_out and replace(held_out, rows=rows[held_out.rows]))


class TextSearch:
    """The search itself. Rows in memory must all have weight."""

    def __init__(
        self,
        rows: TextRows,
        options: TextOptions,
        rng: np.random.Generator,
        workers: Workers,
        folds: FoldPlan,
    ) -> None:
        self._rows, self._options, self._workers = rows, options, workers
        self._labels = labels = rows.data.labels()
        n_outputs = count_outputs(labels)
        self._splits = folds.splits(rows.data, rng)
        self._seed = int(rng.integers(2**63))
        is_classes = labels.classes is not None
        self._class_sizes = None
        if labels.kind == "tags":
            self._class_sizes = labels.weight @ labels.target
        elif labels.classes is not None:
            self._class_sizes = np.bincount(labels.target, minlength=len(labels.classes))
        self._members = options.members_for(labels.n_rows, rows.n_values * n_outputs, labels.kind)
        shape = rows.features.n_features, n_outputs
        # Pruning costs accuracy where one output's weights are all that there is.
        self._prunes = is_classes and n_outputs > 1 and np.prod(shape) > MOST_UNPRUNED
        # With two classes, calibration does all that a stack could.
        self._can_stack = (
            labels.kind != "tags"
            and (n_outputs > 1 or not is_classes)
            and (n_outputs <= MOST_OUTPUTS_TO_STACK and fits_densely(*shape))
        )
        self._stacks: dict[Setting, Stack] = {}
        metric: Metric[None] = Metric(self._calibrate if is_classes else None, options.scorer)
        self._search: Search[Setting, None] = Search(
            self._splits,
            self._prepare,
            self._fit,
            metric,
            workers,
            deadline=options.deadline,
            n_screening=len(self._splits),
        )

    def run(self) -> TunedText:
        n_fits = len(self._members) * (len(self._splits) + 1)
        with progress_bar("Tuning", n_fits, self._options.verbose) as self._advance:
            if not self._splits:
                return self._without_folds()
            best, clean = self._choose()
            setting, calibration, held_out = best.candidate, best.calibration, best.out_of_fold
            n_kept = self._count_needed(setting, calibration)
            self._search.release_folds()
            predictor = self._fit_all_rows(setting, calibration, n_kept)
        return TunedText(
            predictor,
            setting,
            self._search.cv_results(self._options.parameters),
            self._search.index_of(best),
            replace(held_out, scores=self._calibrated(held_out.scores, calibration)),
            self._error(best),
            len(held_out.rows) + int(is_alone(self._rows.data).sum()),
            None if clean is None else self._error(clean),
        )

    def _choose(self) -> tuple[TextResult, TextResult | None]:
        """The winner and, if they are to be compared, the best model without noise."""
        options, search = self._options, self._search
        if options.shares is not None:
            setting = Setting(self._members, options.shares)
            return self._evaluate(setting, stacking=bool(options.stacking)), None
        singles: list[TextResult] = []
        for member in self._members:
            if not singles or not search.out_of_time:
                singles.append(self._evaluate(Setting((member,)), bool(options.stacking)))
        best = self._best_of(singles)
        quiet = [single for single in singles if not single.candidate.has_noise]
        if not options.against_no_noise or not quiet:
            return best, None
        clean = self._best_of(quiet) if best.candidate.has_noise else best
        return best, clean

    def _best_of(self, singles: list[TextResult]) -> TextResult:
        """Their average, unless the user's scorer, or for tags the loss, prefers one alone."""
        members = [single.candidate.members[0] for single in singles]
        shares = np.ones(1)
        if len(members) > 1:
            scores = [self._out_of_fold(Setting((member,))) for member in members]
            if self._labels.kind == "tags":  # whose raw scores are far from log odds
                scores = [
                    cast("TagCalibration", s.calibration).in_log_odds(s.out_of_fold)
                    for s in singles
                ]
            shares = find_shares(scores, self._class_sizes)
        order = [i for i in np.argsort(-shares, kind="stable") if shares[i] >= LEAST_SHARE]
        # Rounded, so that best_params_ can be read and typed.
        others = [round(float(share), 2) for share in shares[order[1:]] / shares[order].sum()]
        average = Setting(tuple(members[i] for i in order), (1.0 - sum(others), *others))
        best = self._evaluate(average, bool(self._options.stacking))
        if self._options.stacking is None and not self._search.out_of_time:
            stacked = self._evaluate(average, stacking=True)
            best = best if best.beats(stacked) else stacked
        for single in singles if self._options.scorer or self._labels.kind == "tags" else ():
            best = single if single.beats(best) else best
        return best

    def _evaluate(self, setting: Setting, stacking: bool) -> TextResult:
        if stacking and self._can_stack:
            plain, setting = self._out_of_fold(setting), replace(setting, stacking=True)
            if setting not in self._stacks:
                calibration = None if self._class_sizes is None else self._calibrate(plain)
                self._stacks[setting] = fit_stack(plain, calibration, self._workers)
        return self._search.evaluate(setting)

    def _out_of_fold(self, setting: Setting) -> OutOfFold:
        def on_fold(number: int) -> OutOfFold:
            return self._search.fold(number).out_of_fold(setting)

        return OutOfFold.joined(self._workers.map(on_fold, range(len(self._splits))))

    def _prepare(self, split: Split) -> TextFold:
        number = self._splits.index(split)
        training, rows, held_out = self._rows.fold(
            split, np.random.default_rng([self._seed, number])
        )
        problem = TextProblem(training, self._rows.vocabulary, self._options, self._workers)
        models: dict[Member, Linear] | None = {} if self._prunes and number == 0 else None
        return TextFold(number, problem, rows, held_out, models, self._advance)

    def _fit(self, fold: TextFold, setting: Setting, start: None) -> tuple[None, OutOfFold]:
        if not setting.stacking:
            return None, fold.out_of_fold(setting)
        first = sum(len(split.test) for split in self._splits[: fold.number])
        return None, self._stacks[setting].out_of_fold.take(slice(first, first + len(fold.rows)))

    def _calibrate(self, held_out: OutOfFold | None, model: None = None) -> Calibration:
        form = next(form for (_, many), form in LOSSES[self._options.loss].items() if not many)
        if self._labels.kind == "tags":
            assert held_out is not None
            assert self._class_sizes is not None
            return calibrate_tags(held_out, form.log_odds_per_score, self._class_sizes)
        is_binary = count_outputs(self._labels) == 1
        link = Link("sigmoid" if is_binary else "softmax", form.log_odds_per_score)
        return calibrate(held_out, link, self._class_sizes)

    def _count_needed(self, setting: Setting, calibration: Calibration | None) -> int | None:
        """How many weights to keep, judged on the first fold. None is all."""
        fold: TextFold = self._search.fold(0)
        if not fold.models or calibration is None:
            return None
        model = Linear.average([fold.models[member] for member in setting.members], setting.shares)
        model, spreads = model.then(self._stacks.get(setting)), fold.problem.spreads
        if isinstance(calibration, TagCalibration):
            model = model.stretched(calibration.stretch, calibration.shift)
            calibration = Calibration(calibration.link)
        return count_needed(model.weights, model.intercept, spreads, fold.held_out.X, calibration)

    def _fit_all_rows(
        self, setting: Setting, calibration: Calibration | None, n_kept: int | None
    ) -> Predictor:
        rows = self._rows
        problem = TextProblem(rows.all_rows(), rows.vocabulary, self._options, self._workers)
        models = [problem.solve(member, self._advance) for member in setting.members]
        model = Linear.average(models, setting.shares).then(self._stacks.get(setting))
        if not model.converged:
            from sklearn.exceptions import ConvergenceWarning  # slow to import

            message = f"The text model did not converge with {self._options.parameters(setting)}."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        rule = DecisionRule()
        # Before pruning, which would otherwise take the small weights of rare tags for idle ones.
        if isinstance(calibration, TagCalibration):
            model, rule = model.stretched(calibration.stretch, 0.0), calibration.rule
        if n_kept is not None:
            model = replace(model, weights=prune(model.weights, problem.spreads, n_kept))
        return Predictor(
            rows.features,
            model.weights.T,
            model.intercept + self._shift(calibration),
            missing=None,
            classes=self._labels.classes,
            link=None if calibration is None else calibration.link,
            kind=self._labels.kind,
            rule=rule,
            target_format=self._labels.tag_format,
        )

    def _calibrated(self, scores: Array, calibration: Calibration | None) -> Array:
        if isinstance(calibration, TagCalibration):
            return calibration.shifted(scores)
        return scores + self._shift(calibration)

    def _shift(self, calibration: Calibration | None) -> Array | float:
        """What is added to the fitted intercepts. A class without rows is never predicted."""
        if calibration is None or self._class_sizes is None:
            return 0.0
        if isinstance(calibration, TagCalibration):
            return calibration.shift
        never = np.where(self._class_sizes, 0, NEVER)
        return calibration.shift + (np.diff(never) if len(never) == 2 else never)

    def _without_folds(self) -> TunedText:
        """Every class has one text, so nothing can be tuned or measured."""
        if self._labels.kind == "tags":
            raise InputError("At least two texts with weight are needed to learn tags.")
        shares = self._options.shares or (1.0,)
        setting = Setting(self._members[: len(shares)], shares)
        calibration = None if self._class_sizes is None else self._calibrate(None)
        error = 1.0 if calibration else np.nan
        results = {
            "params": [self._options.parameters(setting)],
            "mean_test_score": np.full(1, np.nan),
            "mean_test_error": np.full(1, error),
        }
        predictor = self._fit_all_rows(setting, calibration, None)
        return TunedText(predictor, setting, results, 0, None, error, self._labels.n_rows)

    def _error(self, result: TextResult) -> float:
        """A class's only row is not held out, since it is known to be an error if it were."""
        weight = self._labels.weight
        unlearnable = float(weight[is_alone(self._rows.data)].sum() / weight.sum())
        return unlearnable + (1 - unlearnable) * result.error
