"""Runs a self-tuning estimator's search, and refits the winner."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from mcflearn._core.fitting.config import FitConfig
from mcflearn._core.fitting.sample import Scored
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection import folds
from mcflearn._selection.calibration import calibrated_link, unadjusted_link
from mcflearn._selection.data import Data
from mcflearn._selection.results import tabulate
from mcflearn._selection.search import Candidate, ParameterGrid, Search, Trial
from mcflearn._utils.parameters import check_flag, check_non_negative
from mcflearn._utils.progress import progress_bar
from mcflearn.linear_model import _grid as search_grid
from mcflearn.linear_model._base import LinearModel, unchanged_on_error
from mcflearn.linear_model._missing import variants
from mcflearn.linear_model._model import Model, train
from mcflearn.linear_model._trials import Fold, Scorer, judge, score_held_out
from mcflearn.noise._corrupt import as_generator

# About how many candidates a family needs beside one for each level; for the progress bar.
STEPS_PER_FAMILY = 6
# With more folds than this, their copies of the data are made again for each fit, not kept.
KEPT_FOLDS = 12
# Ranking candidates takes less precision than the final fit, and one that is slow to fit can wait.
FOLD_SLACK, FOLD_STEPS = 10, 25


class TunedFit(LinearModel):
    __metadata_request__fit: ClassVar = {"groups": True}

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **params: Any
    ) -> Self:
        """Choose the noise level and the penalty by cross-validation, and fit on all the rows.

        Parameters
        ----------
        X, y
            As for :meth:`MCFClassifier.fit`.
        sample_weight : array-like of shape (n_rows,), optional
            Counts in the fits and in the scores.
        groups : array-like of shape (n_rows,), optional
            Rows of one group stay on one side of each split.
        **params
            With metadata routing on, whatever the splitter and the scorer request.
        """
        deadline = np.inf
        if self.time_budget is not None:
            deadline = time.monotonic() + check_non_negative("time_budget", self.time_budget)
        with unchanged_on_error(self), Workers(self.n_jobs) as workers:
            data = self._data(X, y, sample_weight)
            training = data.training(workers)
            test = search_grid.check_test_corruption(self.test_corruption)
            families = self._families(training, test)
            split_metadata, scorer = self._route(data, sample_weight, groups, params)
            rng = as_generator(self.random_state)
            splits = folds.split(self.cv, data, split_metadata, rng)
            # Whole folds make better work for threads than shares of one, if there are enough.
            side_by_side = data.in_memory and 2 * len(splits) > workers.count
            each: Any = workers.map if side_by_side else lambda task, items: list(map(task, items))

            def make_fold(job: tuple[Any, np.random.Generator]) -> Fold:
                (train_rows, test_rows), rng = job

                def training() -> TrainingSet:
                    return data.take(train_rows).training(workers)

                held_out = folds.held_out(data, test_rows, test, rng)
                return Fold(cache(training) if len(splits) <= KEPT_FOLDS else training, *held_out)

            made = each(make_fold, list(zip(splits, rng.spawn(len(splits)), strict=True)))
            best, candidates = self._search(families, made, scorer, each, deadline)
            del made

            model = self._refit(training, best)
            self._adopt(model, data)
            self.loss_, self.alpha_, self.noise_level_ = best.family.loss, best.alpha, best.level
            self.cv_results_ = tabulate(candidates, scorer is not None, is_classifier(self))
            self.best_index_ = next(i for i, other in enumerate(candidates) if other is best)
            self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
            self.best_params_ = dict(self.cv_results_["params"][self.best_index_])
            if not is_classifier(self):
                del self.best_params_["loss"]  # MCFRegressor takes none
        self._warn_if_short(model)
        return self

    def _families(self, training: TrainingSet, test: Any) -> list[ParameterGrid]:
        losses = self.losses if is_classifier(self) else "quadratic"
        families = []
        for family in search_grid.families(
            losses, self.noises, self.alphas, test, training.columns
        ):
            # Building a configuration also reports any mistake before the fitting starts.
            loss = self._config_for(training, Candidate(family, (0, 0))).loss
            families.append(replace(family, multi_class=loss.multi_class))
            # Under heavy test noise, neither form reliably beats the other.
            if test and family.levels[0] and loss.form.multinomial and self.multi_class == "auto":
                families.append(replace(family, multi_class="ovr"))
        return families

    def _config_for(self, training: TrainingSet, candidate: Candidate) -> FitConfig:
        family = candidate.family
        return self._config(
            training,
            family.loss,
            family.noise,
            candidate.level,
            candidate.alpha,
            family.multi_class,
        )

    def _refit(self, training: TrainingSet, best: Candidate) -> Model:
        model = train(training, self._config_for(training, best), best.trials[0].model.fit)
        rules = variants(model.missing_rule, is_classifier(self))
        model = replace(model, missing_rule=rules[best.trials[-1].rule_variant])
        if is_classifier(self) and check_flag("calibrate", self.calibrate):
            pooled = Scored.joined([trial.held_out for trial in best.trials])
            model = replace(
                model, link=calibrated_link(model.config.loss, pooled, by_log_loss=True)
            )
        return model

    def _search(
        self,
        families: list[ParameterGrid],
        made: list[Fold],
        scorer: Scorer | None,
        each: Callable[..., list[Any]],
        deadline: float,
    ) -> tuple[Candidate, list[Candidate]]:
        def run(
            candidate: Candidate, numbers: range, starts: Sequence[Model | None]
        ) -> list[Trial]:
            def on_fold(k: int) -> list[tuple[Model, Scored]]:
                training, start = made[k].training(), starts[k]
                config = self._config_for(training, candidate)
                if not exhaustive:
                    steps = min(config.max_iter, FOLD_STEPS)
                    config = replace(config, tol=FOLD_SLACK * config.tol, max_iter=steps)
                model = train(training, config, None if start is None else start.fit)
                return score_held_out(model, made[k])

            trials = judge(each(on_fold, numbers))
            # The user's scorer runs in the user's thread.
            if scorer is not None:
                pairs = zip(trials, numbers, strict=True)
                trials = [
                    replace(t, score=scorer(self._as_used(t.model), made[k])) for t, k in pairs
                ]
            advance(numbers.start == 0)
            return trials

        exhaustive = check_flag("exhaustive", self.exhaustive)
        total = sum(
            len(f.levels) * len(f.alphas) if exhaustive else len(f.levels) + STEPS_PER_FAMILY
            for f in families
        )
        search = Search(run, len(made), exhaustive, deadline)
        show = None if self.verbose is None else bool(self.verbose)
        with progress_bar("Tuning", total, show) as advance:
            best = search.best_of(families)
            advance(max(0, total - len(search.candidates)))
        if np.isnan(best.mean("score")):
            raise ValueError(
                f"scoring={self.scoring!r} is NaN on every fold; use another, or fewer folds."
            )
        return best, search.candidates

    def _as_used(self, model: Model) -> Model:
        if is_classifier(self) and not self.calibrate:
            return replace(model, link=unadjusted_link(model.config.loss))
        return model

    def _route(
        self, data: Data, sample_weight: Any, groups: Any, params: dict[str, Any]
    ) -> tuple[dict[str, Any], Scorer | None]:
        """What the splitter is given, and the scorer with what it is given."""
        to_split = {} if groups is None else {"groups": groups}
        if sample_weight is not None and self.scoring is not None:
            sample_weight = data.sample_weight
        to_score = {} if sample_weight is None else {"sample_weight": sample_weight}
        if get_config()["enable_metadata_routing"] and (to_split or to_score or params):
            routed = process_routing(self, "fit", **to_split, **to_score, **params)
            to_split = routed["splitter"]["split"] if "splitter" in routed else to_split
            to_score = routed["scorer"]["score"] if "scorer" in routed else to_score
        elif params:
            raise ValueError(
                f"fit got {', '.join(params)}, which it can pass on only after "
                "sklearn.set_config(enable_metadata_routing=True)."
            )
        if self.scoring is None:
            return to_split, None
        if not isinstance(self.scoring, str) and not callable(self.scoring):
            raise ValueError(f"scoring must be one scorer or its name, got {self.scoring!r}.")
        return to_split, Scorer(check_scoring(self, self.scoring), dict(to_score), data.n_rows)

    def get_metadata_routing(self) -> MetadataRouter:
        """Where ``fit`` sends metadata, when scikit-learn's metadata routing is on."""
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        for name, part, method in (
            ("splitter", self.cv, "split"),
            ("scorer", self.scoring, "score"),
        ):
            if hasattr(part, "get_metadata_routing"):
                mapping = MethodMapping().add(caller="fit", callee=method)
                router.add(**{name: part}, method_mapping=mapping)
        return router
