"""A table's text columns, read as one text by the model of `TextClassifier` or `TextRegressor`."""

from dataclasses import replace

import numpy as np

from mcflearn._core.fitting.data import Data
from mcflearn._core.linalg.workers import Workers
from mcflearn._types import Array
from mcflearn.linear_model._features import FeatureMap
from mcflearn.noise._corrupt import as_generator
from mcflearn.tables._settings import Settings
from mcflearn.tables._source import TableSource
from mcflearn.text._block import texts_of
from mcflearn.text._folds import FoldPlan
from mcflearn.text._search import TunedText, tune_text
from mcflearn.text._settings import TextOptions


def tune_text_columns(
    source: TableSource, columns: tuple[str, ...], settings: Settings, every_row: bool = False
) -> TunedText:
    """``source`` is in memory. ``every_row`` asks for out-of-fold scores of all its rows."""
    labels = source.data(FeatureMap(()), settings, np.empty((source.n_rows, 0)))
    assert isinstance(labels, Data)
    options = TextOptions.checked(
        settings.loss if source.class_counts else "quadratic",
        settings.noise,
        {"noise_level": settings.noise_level},
        settings.test_corruption(dense=False),
    )
    options = replace(
        options, deadline=settings.deadline, verbose=settings.verbose, against_no_noise=True
    )
    texts, rng = texts_of(source.sample.table, columns), as_generator(settings.random_state)
    with Workers(settings.n_jobs) as workers:
        folds = FoldPlan(source.groups, source.time, every_row)
        tuned = tune_text(texts, labels, options, rng, workers, folds)
    features = tuned.predictor.features
    blocks = tuple(replace(block, columns=columns) for block in features.blocks)  # type: ignore[call-arg]
    predictor = replace(tuned.predictor, features=replace(features, blocks=blocks))
    return replace(tuned, predictor=predictor)


def scores_of_all_rows(tuned: TunedText, n_rows: int) -> Array:
    """The out-of-fold scores, with their mean for a row that has none."""
    assert tuned.out_of_fold is not None
    scores = tuned.out_of_fold.by_row(n_rows)
    return np.where(np.isnan(scores), tuned.out_of_fold.scores.mean(axis=0), scores)
