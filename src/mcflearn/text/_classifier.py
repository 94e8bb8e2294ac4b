"""Strings in, labels and probabilities out."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from mcflearn._estimators.parameters import store_parameters
from mcflearn._estimators.self_tuning import MCFClassifierCV
from mcflearn._scoring import best_classes
from mcflearn._tokens import contributions, learn_vocabulary, tokenize
from mcflearn._types import Array

INTERCEPT = "(intercept)"


class TextClassifier(ClassifierMixin, BaseEstimator):
    """A linear classifier of raw text that tunes itself."""

    def __init__(
        self,
        random_state: Any = 0,
        *,
        loss: str = "auto",
        noise: Any = "auto",
        noise_level: float | None = None,
        class_weight: Any = None,
        time_budget: float | None = None,
        test_corruption: Any = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        store_parameters(locals())

    def fit(self, texts: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a list of strings and one label for each."""
        corpus = tokenize(texts)
        vocabulary = learn_vocabulary(corpus, char_ngrams=(2, 5), min_df=2, weighting="tfidf")
        noise = "blankout" if self.noise == "auto" else self.noise
        search = MCFClassifierCV(
            losses="squared_hinge" if self.loss == "auto" else self.loss,
            noises={noise: [0.5 if self.noise_level is None else self.noise_level]},
            alphas=[0.25],
            cv=3,
            test_corruption=self.test_corruption,
            random_state=self.random_state,
            time_budget=self.time_budget,
            class_weight=self.class_weight,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        ).fit(vocabulary.weigh(vocabulary.count(corpus)), y, sample_weight=sample_weight)
        self.vocabulary_, self.coef_ = vocabulary, search.coef_.astype(np.float32)
        for name in ("intercept", "classes", "link", "loss", "noise", "noise_level", "cv_results"):
            setattr(self, f"{name}_", getattr(search, f"{name}_"))
        self.held_out_error_ = float(search.cv_results_["mean_test_error"][search.best_index_])
        self.held_out_rows_ = len(corpus)
        return self

    def decision_function(self, texts: Any) -> Array:
        """Scores: one for each text with two classes, otherwise one for each text and class."""
        scores = self._scores(texts)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, texts: Any) -> Array:
        """The class with the highest score."""
        best = best_classes(self._scores(texts))
        return self.classes_[best]

    def predict_proba(self, texts: Any) -> Array:
        """Probabilities, in the order of ``classes_``."""
        scores = self._scores(texts)
        return self.link_.probabilities(scores)

    def explain(self, text: str) -> list[tuple[str, float]]:
        """Return (word or phrase, amount) pairs that add up to the score, the intercept last."""
        output = int(self._scores([text])[0].argmax())
        parts = contributions(self.vocabulary_, self.coef_[output], text)
        return [*parts, (INTERCEPT, float(self.intercept_[output]))]

    def _scores(self, texts: Any) -> Array:
        check_is_fitted(self)
        return self.vocabulary_.transform(texts) @ self.coef_.T + self.intercept_
