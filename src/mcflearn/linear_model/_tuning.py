"""The ``fit`` of the self-tuning estimators: their arguments in, and their attributes out."""

import time
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from mcflearn._core.fitting.data import RowSource
from mcflearn._core.linalg.workers import Workers
from mcflearn._selection.calibration import Calibration
from mcflearn._selection.folds import DEFAULT_FOLDS, make_folds
from mcflearn._selection.goal import Goal
from mcflearn._selection.scorer import Scorer
from mcflearn._selection.search import parameters_of
from mcflearn._types import Matrix
from mcflearn._utils.parameters import check_flag, check_non_negative
from mcflearn._utils.tags.format import TagFormat
from mcflearn.linear_model._base import LinearModel, unchanged_on_error
from mcflearn.linear_model._depth_search import DepthSearch, varies_in_depth
from mcflearn.linear_model._estimators import MCFClassifier, MCFRegressor
from mcflearn.linear_model._fitted import PredictsClasses
from mcflearn.linear_model._grid import check_test_corruption
from mcflearn.linear_model._model import Model
from mcflearn.linear_model._search import MatrixFold, MatrixSearch
from mcflearn.noise._corrupt import as_generator


class TunedFit(LinearModel):
    __metadata_request__fit: ClassVar = {"groups": True}

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose the noise level and the penalty by cross-validation, and fit on all the rows.

        Parameters
        ----------
        X, y
            As for :meth:`MCFClassifier.fit`.
        sample_weight : array-like of shape (n_rows,), optional
            Counts in the fits and in the scores.
        groups : array-like of shape (n_rows,), optional
            Rows of one group stay on one side of each split. So do identical rows, in any case,
            unless ``cv`` is a splitter.
        **params
            With metadata routing on, whatever the splitter and the scorer request.

        Returns
        -------
        self
        """
        deadline = np.inf
        if self.time_budget is not None:
            deadline = time.monotonic() + check_non_negative("time_budget", self.time_budget)
        for_classes = is_classifier(self)
        with unchanged_on_error(self), Workers(self.n_jobs) as workers:
            data = self._data(X, y, sample_weight)
            goal = Goal.of(vars(self)).for_data(data)
            to_split, scorer = self._route(data, sample_weight, groups, params)
            rng = as_generator(self.random_state)
            cv, groups = self.cv, to_split.pop("groups", None)
            n_classes = 0 if data.classes is None else len(data.classes)
            if cv is None and for_classes and goal.needs_every_row(data.n_rows, n_classes):
                cv = DEFAULT_FOLDS
            splits = make_folds(data, rng, cv, groups, None, to_split, goal.keep_out_of_fold)
            test = check_test_corruption(self.test_corruption)
            # The blend for shallow rows is with multinomial naive Bayes, which has no tags.
            by_depth = data.kind != "tags" and varies_in_depth(test, self.noises)
            tuner = (DepthSearch if by_depth else MatrixSearch)(
                data,
                splits,
                self._options(),
                workers,
                rng,
                test=test,
                scorer=scorer or goal.scorer(data.classes, data.class_factors),
                as_estimator=self._as_estimator,
                deadline=deadline,
                exhaustive=check_flag("exhaustive", self.exhaustive),
            )
            # The thresholds of tags rest on their calibration.
            calibrated = for_classes and (
                check_flag("calibrate", self.calibrate) or data.kind == "tags"
            )
            grids = tuner.grids(
                self.losses if for_classes else "quadratic", self.noises, self.alphas
            )
            best = tuner.best_of(grids, self.verbose)
            model = tuner.refit(best, calibrated)

            self._adopt(model, data)
            if isinstance(self, PredictsClasses):
                self._adopt_decision(goal, data, tuner.out_of_fold(best, model))
            if data.traffic:
                self.traffic_["held_out_rows"] = sum(len(split.test) for split in splits)
            chosen = best.candidate
            self.loss_, self.alpha_, self.noise_level_ = (
                chosen.loss,
                chosen.alpha,
                chosen.noise_level,
            )
            self.cv_results_, self.best_index_ = (
                tuner.search.cv_results(),
                tuner.search.index_of(best),
            )
            self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
            self.best_params_ = parameters_of(chosen)
            if not for_classes:
                del self.best_params_["loss"]  # MCFRegressor takes none
        self._warn_if_short(model)
        return self

    def _as_estimator(
        self, fold: MatrixFold, model: Model, calibration: Calibration | None
    ) -> tuple[LinearModel, Matrix]:
        """A fold's model and its held-out rows, as a scorer takes them."""
        if calibration is not None and (self.calibrate or fold.held_out.kind == "tags"):
            model = model.calibrated(calibration)
        estimator = MCFRegressor() if calibration is None else MCFClassifier()
        estimator.n_features_in_ = fold.held_out.X.shape[1]
        held_out = fold.held_out
        if held_out.kind == "tags":  # scorers take them as a plain matrix
            numbers = np.arange(held_out.target.shape[1])
            held_out = replace(held_out, classes=numbers, tag_format=TagFormat("array"))
        estimator._adopt(model, held_out)
        return estimator, fold.held_out.X

    def _route(
        self,
        data: RowSource,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        params: dict[str, Any],
    ) -> tuple[dict[str, Any], Scorer | None]:
        """What the splitter is given, and the scorer with what it is given."""
        to_split = {} if groups is None else {"groups": groups}
        if sample_weight is not None and self.scoring is not None:
            sample_weight = data.labels().sample_weight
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
        return dict(to_split), None if self.scoring is None else Scorer(
            self.scoring, data, to_score
        )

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
