"""What `TextClassifier` and `TextRegressor` share."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from functools import wraps
from typing import TypeAlias, TypeVar, cast

import numpy as np
from sklearn.utils import Tags

from mcflearn._core.fitting.data import Data
from mcflearn._core.linalg.workers import Workers
from mcflearn._io.files import Table, as_table
from mcflearn._selection.goal import NO_GOAL, Goal, MetricScorer
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.scorer import Scorer
from mcflearn._types import Array, Rows, Seed
from mcflearn._utils.parameters import check_non_negative
from mcflearn.linear_model._blocks import Contribution
from mcflearn.linear_model._fitted import PredictorEstimator, PredictorField
from mcflearn.linear_model._scoring import as_dense
from mcflearn.noise._base import Noise
from mcflearn.noise._corrupt import as_generator
from mcflearn.text._block import TextBlock
from mcflearn.text._encoder.fetching import EncoderName, open_encoder
from mcflearn.text._folds import FoldPlan
from mcflearn.text._scoring import score_texts
from mcflearn.text._search import tune_text
from mcflearn.text._settings import Member, TextOptions
from mcflearn.text._tokens import Vocabulary, check_texts

Method = TypeVar("Method", bound=Callable[..., object])
LostWords: TypeAlias = tuple[str, float | Sequence[float]] | None
Scoring: TypeAlias = str | Callable[..., float] | None
OtherMembers: TypeAlias = Sequence[Mapping[str, float]] | None


def also_named_texts(method: Method) -> Method:
    """Accept ``texts=``, which was version 0.1.0's name for ``X``."""

    @wraps(method)
    def either(*args: object, **kwargs: object) -> object:
        if "texts" in kwargs and "X" not in kwargs:
            kwargs["X"] = kwargs.pop("texts")
        return method(*args, **kwargs)

    return cast(Method, either)


class TextEstimator(PredictorEstimator):
    random_state: Seed
    noise: str | Noise
    time_budget: float | None
    test_corruption: LostWords
    scoring: Scoring
    average_with: OtherMembers
    stacking: bool | None
    encoder: EncoderName | None
    n_jobs: int | None
    verbose: bool | None

    intercept_ = PredictorField("intercept")

    @property
    def coef_(self) -> Array:
        # A pruned model keeps its weights sparse.
        return as_dense(self._predictor().coef)

    @coef_.setter
    def coef_(self, coef: Array) -> None:
        self.predictor_ = replace(self._predictor(), coef=coef)

    @property
    def vocabulary_(self) -> Vocabulary:
        return cast(TextBlock, self._predictor().features.blocks[0]).vocabulary

    def _tune(
        self, texts: list[str], labels: Data, loss: str, is_weighted: bool, goal: Goal = NO_GOAL
    ) -> OutOfFold | None:
        budget = self.time_budget
        seconds = np.inf if budget is None else check_non_negative("time_budget", budget)
        deadline = time.monotonic() + seconds
        scorer: MetricScorer | Scorer | None = goal.scorer(labels.classes, labels.class_factors)
        fixed = {field.name: getattr(self, field.name) for field in fields(Member)}
        if self.scoring is not None:
            # The search numbers only the rows that have weight.
            weighted = labels.take(np.flatnonzero(labels.weight))
            metadata = {"sample_weight": weighted.sample_weight} if is_weighted else {}
            scorer = Scorer(self.scoring, weighted, metadata)
        with Workers(self.n_jobs) as workers, open_encoder(self.encoder) as encoder:
            options = TextOptions.checked(
                loss,
                self.noise,
                fixed,
                self.test_corruption,
                self.average_with,
                self.stacking,
                encoder,
            )
            verbose = None if self.verbose is None else bool(self.verbose)
            options = replace(options, deadline=deadline, verbose=verbose, scorer=scorer)
            n_classes = 0 if labels.classes is None else len(labels.classes)
            folds = FoldPlan(every_row=goal.needs_every_row(labels.n_rows, n_classes))
            rng = as_generator(self.random_state)
            tuned = tune_text(texts, labels, options, rng, workers, folds)
        self.predictor_, self.best_params_ = tuned.predictor, tuned.params
        self.cv_results_, self.best_index_ = tuned.cv_results, tuned.best_index
        self.best_score_ = float(tuned.cv_results["mean_test_score"][tuned.best_index])
        self.held_out_error_, self.held_out_rows_ = tuned.error, tuned.n_held_out
        self.loss_, self.noise_ = options.loss, options.noise
        self.noise_level_, self.alpha_ = tuned.params["noise_level"], tuned.params["alpha"]
        return tuned.out_of_fold

    def _table(self, X: Rows) -> Table:
        return as_table({"text": check_texts(X)})

    def _scores(self, X: Rows) -> Array:
        return score_texts(self._predictor(), check_texts(X), self.n_jobs)

    def _explain_text(self, text: str, label: object = None) -> list[Contribution]:
        if not isinstance(text, str):
            raise ValueError(f"text must be one string, not {type(text).__name__}.")
        return self._explain(as_table({"text": [text]}), label)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags


def training_texts(X: Rows) -> tuple[list[str], Array]:
    """The texts, and a matrix without columns for `Data` to hold in their place."""
    if not (texts := check_texts(X)):
        raise ValueError("texts is empty; at least two texts are needed.")
    return texts, np.empty((len(texts), 0))
