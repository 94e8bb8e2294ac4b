"""A table's text columns, read as one text by the model of `TextClassifier` or `TextRegressor`."""

from dataclasses import replace

import numpy as np

from mcflearn._core.fitting.data import RowSource
from mcflearn._core.linalg.workers import Workers
from mcflearn._io.files import Table
from mcflearn._types import Array
from mcflearn.linear_model._features import FeatureMap
from mcflearn.noise._corrupt import as_generator
from mcflearn.tables._settings import Settings
from mcflearn.tables._source import TableSource
from mcflearn.text._block import texts_of
from mcflearn.text._folds import FoldPlan
from mcflearn.text._rows import StoredTexts
from mcflearn.text._search import TextSearch, TunedText, tune_text
from mcflearn.text._self_training import self_train
from mcflearn.text._settings import TextOptions


def tune_text_columns(
    source: TableSource,
    columns: tuple[str, ...],
    settings: Settings,
    every_row: bool = False,
    unlabelled: Table | None = None,
) -> TunedText:
    """``every_row`` asks for out-of-fold scores of all the rows.

    For that, and for ``unlabelled`` rows, which serve only classes, the source must be in memory.
    """
    options = TextOptions.checked(
        settings.loss if source.class_counts else "quadratic",
        settings.noise,
        {"noise_level": settings.noise_level},
        settings.test_corruption(dense=False),
        encoder=settings.encoder,
    )
    options = replace(
        options, deadline=settings.deadline, verbose=settings.verbose, against_no_noise=True
    )
    texts, rng = texts_of(source.sample.table, columns), as_generator(settings.random_state)
    folds = FoldPlan(source.groups, source.time, every_row)
    # On Dask the folds run in turn, each on all the workers.
    with Workers(settings.n_jobs if source.in_memory else 1) as workers:
        if source.in_memory:
            labels = source.data(FeatureMap(()), settings, np.empty((source.n_rows, 0))).labels()
            options = _scoring(options, settings, labels)
            tuned = tune_text(texts, labels, options, rng, workers, folds)
            if unlabelled is not None:
                others = texts_of(unlabelled, columns)
                tuned = self_train(tuned, texts, labels, others, options, rng, workers, folds)
        else:
            from mcflearn.tables._files.source import count_outputs, most_features

            def load(features: FeatureMap) -> RowSource:
                return source.data(_reading(columns, features), settings)

            n_outputs = count_outputs(len(source.class_counts))
            rows = StoredTexts(texts, load, n_outputs, options, workers, most_features(n_outputs))
            options = _scoring(options, settings, rows.data)
            tuned = TextSearch(rows, options, rng, workers, folds).run()
    features = _reading(columns, tuned.predictor.features)
    return replace(tuned, predictor=replace(tuned.predictor, features=features))


def _scoring(options: TextOptions, settings: Settings, data: RowSource) -> TextOptions:
    return replace(options, scorer=settings.goal.scorer(data.classes, data.class_factors))


def _reading(columns: tuple[str, ...], features: FeatureMap) -> FeatureMap:
    blocks = tuple(replace(block, columns=columns) for block in features.blocks)  # type: ignore[type-var]
    return replace(features, blocks=blocks)


def scores_of_all_rows(tuned: TunedText, n_rows: int) -> Array:
    """The out-of-fold scores, with their mean for a row that has none."""
    assert tuned.out_of_fold is not None
    scores = tuned.out_of_fold.by_row(n_rows)
    return np.where(np.isnan(scores), tuned.out_of_fold.scores.mean(axis=0), scores)
