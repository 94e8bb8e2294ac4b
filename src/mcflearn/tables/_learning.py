"""Tunes each design with the self-tuning estimators, and keeps the best."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from mcflearn._estimators.folds import DEFAULT_FOLDS
from mcflearn._estimators.plain import MCFClassifier, MCFRegressor
from mcflearn._estimators.self_tuning import MCFClassifierCV, MCFRegressorCV
from mcflearn._files import Table
from mcflearn._modelfile.predictors import predictor_of
from mcflearn._predicting.blocks import TextBlock, texts_of
from mcflearn._predicting.features import Features
from mcflearn._predicting.predictor import Predictor
from mcflearn._types import Array
from mcflearn.tables._designs import Design, designs
from mcflearn.tables._examples import FEATURE_ROLES, Examples
from mcflearn.tables._settings import Settings
from mcflearn.text import TextClassifier


@dataclass(frozen=True, eq=False)
class Learned:
    predictor: Predictor
    params: dict[str, Any]  # loss, noise, noise_level and, where there is one, alpha
    cv_results: dict[str, Any]
    error: float  # by the search's own cross-validation
    rows: int  # how many that held out
    without_noise: Callable[[], float | None]


class Learner:
    """The whole way of training, which can be repeated on any part of the rows."""

    def __init__(self, examples: Examples, settings: Settings, unlabelled: Table | None) -> None:
        self.examples = examples
        texts = tuple(examples.roles.of("text"))
        self._ways: list[Callable[[Array, Settings], Learned]] = []
        # Text alone has a stronger recipe than any design, so other columns must earn their place.
        if texts and examples.task == "class" and unlabelled is None:
            self._ways.append(partial(self._from_text, texts))
        if not self._ways or len(examples.roles.of(*FEATURE_ROLES)) > 1:
            found = designs(examples.table, examples.roles, settings, unlabelled)
            self._ways += [partial(self._from_design, design) for design in found]

    def learn(self, rows: Array, settings: Settings) -> Learned:
        best = self._ways[0](rows, settings.with_time(1 / len(self._ways)))
        for done, way in enumerate(self._ways[1:], 1):
            rival = way(rows, settings.with_time(1 / (len(self._ways) - done)))
            best = rival if rival.error < best.error else best
        predictor = replace(
            best.predictor,
            target=self.examples.target,
            ids=tuple(self.examples.roles.of("id")),
            lost_as_zero=settings.missing_as == "zero",
        )
        return replace(best, predictor=predictor)

    def _from_text(self, columns: tuple[str, ...], rows: Array, settings: Settings) -> Learned:
        model = TextClassifier(
            settings.random_state,
            loss=settings.loss,
            noise=settings.noise,
            noise_level=settings.noise_level,
            class_weight=settings.class_weight,
            time_budget=settings.time_left,
            test_corruption=settings.test_corruption(dense=False),
            n_jobs=settings.n_jobs,
            verbose=settings.verbose,
        ).fit(texts_of(self.examples.table.take(rows), columns), self.examples.y[rows])
        features = Features((TextBlock(columns, model.vocabulary_),))

        def without_noise() -> float | None:
            clean = replace(settings, noise_level=0.0)
            return self._from_text(columns, rows, clean).error

        return Learned(
            replace(predictor_of(model), features=features),
            {name: getattr(model, f"{name}_") for name in ("loss", "noise", "noise_level")},
            model.cv_results_,
            model.held_out_error_,
            model.held_out_rows_,
            without_noise,
        )

    def _from_design(self, design: Design, rows: Array, settings: Settings) -> Learned:
        X, y = design.matrix(rows), self.examples.y[rows]
        test = settings.test_corruption(dense=isinstance(X, np.ndarray))
        noise, level = settings.noise, settings.noise_level
        if noise == "auto" and test is not None:
            noise = "centered_blankout" if test[0] == "missing" else test[0]
        noises = None
        if level is not None or settings.fixed_noise is not None:
            noises = {noise: None if level is None else [level]}
        shared: dict[str, Any] = {"n_jobs": settings.n_jobs}
        tuning = {"noises": noises, "test_corruption": test, "time_budget": settings.time_left}
        tuning |= {"random_state": settings.random_state, "verbose": settings.verbose}
        if self.examples.task == "class":
            loss = design.loss if settings.loss == "auto" else settings.loss
            shared["class_weight"] = settings.class_weight
            search: Any = MCFClassifierCV(loss, **tuning, **shared).fit(X, y)
            plain: Any = MCFClassifier(loss, **shared)
        else:
            search, plain = MCFRegressorCV(**tuning, **shared).fit(X, y), MCFRegressor(**shared)

        results, model, best = search.cv_results_, search, search.best_index_
        # A search always tries level 0 too, which must not win over a level that the user fixed.
        if level is not None and search.noise_level_ != level:
            best = _best_at(results, level)
            alpha = results["params"][best]["alpha"]
            model = plain.set_params(noise=noise, noise_level=level, alpha=alpha).fit(X, y)
        errors, clean = results["mean_test_error"], _best_at(results, 0)
        n_folds = int(results["n_folds"].max())
        used = model.noise_ if isinstance(model.noise_, str) else noise
        return Learned(
            replace(predictor_of(model), features=design.features),
            results["params"][best] | {"noise": used},
            results,
            float(errors[best]),
            min(len(rows), len(rows) * n_folds // DEFAULT_FOLDS),
            lambda: None if clean is None else float(errors[clean]),
        )


def _best_at(results: dict[str, Any], level: float) -> int | None:
    tried = np.flatnonzero(results["param_noise_level"] == level)
    return int(tried[results["mean_test_score"][tried].argmax()]) if len(tried) else None
