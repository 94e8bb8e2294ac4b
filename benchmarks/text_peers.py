"""What people with labelled text would use instead of TextClassifier."""

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

from benchmarks.datasets import TOKEN_PATTERN

WORDS = {"ngram_range": (1, 2), "min_df": 2, "token_pattern": TOKEN_PATTERN}
CHARACTERS = {"ngram_range": (2, 5), "min_df": 2, "analyzer": "char_wb"}
# For scripts without spaces.
UNSPACED = {"ngram_range": (1, 3), "min_df": 2, "analyzer": "char"}


class NaiveBayesRatios(TransformerMixin, BaseEstimator):
    """Multiplies each column by its log-count ratio between two classes."""

    def fit(self, X, y):
        first, second = (1 + np.ravel(X[y == label].sum(axis=0)) for label in np.unique(y))
        self.ratios_ = np.log(second / second.sum()) - np.log(first / first.sum())
        return self

    def transform(self, X):
        return X.multiply(self.ratios_).tocsr()


def tfidf(*kinds: dict):
    return make_union(*(TfidfVectorizer(sublinear_tf=True, **kind) for kind in kinds))


def tuned_svm(*kinds: dict, n_jobs: int = -1):
    """Vectorises once, then searches three values of C on three folds."""
    search = GridSearchCV(LinearSVC(), {"C": [0.1, 1, 10]}, cv=3, n_jobs=n_jobs)
    return make_pipeline(tfidf(*kinds), search)


def tuned_ridge(*kinds: dict, n_jobs: int = -1):
    search = GridSearchCV(
        Ridge(),
        {"alpha": [0.5, 1, 2, 4, 8]},
        cv=KFold(3, shuffle=True, random_state=0),
        n_jobs=n_jobs,
    )
    return make_pipeline(tfidf(*kinds), search)


def tuned_logistic(naive_bayes: bool, n_jobs: int = -1):
    steps = [NaiveBayesRatios()] if naive_bayes else []
    model = make_pipeline(*steps, LogisticRegression(solver="liblinear"))
    grid = {"logisticregression__C": [0.01, 0.1, 1, 10]}
    return make_pipeline(
        CountVectorizer(binary=naive_bayes, dtype=np.float64, **WORDS),
        GridSearchCV(model, grid, cv=3, n_jobs=n_jobs),
    )
