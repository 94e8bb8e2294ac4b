"""Tries each way of learning from a table with the self-tuning estimators, and keeps the best."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from mcflearn._io.files import Table
from mcflearn._types import Array
from mcflearn._utils.progress import progress_bar
from mcflearn.linear_model._features import FeatureMap
from mcflearn.linear_model._predictor import Predictor
from mcflearn.tables._designs import Design, designs
from mcflearn.tables._examples import FEATURE_ROLES, Examples
from mcflearn.tables._folds import split_rows
from mcflearn.tables._settings import Settings
from mcflearn.tables._stacking import FEWEST_TO_STACK, RAREST_TO_STACK, SCORE_SPREAD, beside, folded
from mcflearn.tables._tuning import Learned, tune
from mcflearn.text._block import TextBlock, texts_of
from mcflearn.text._classifier import TextClassifier

# Beside other columns, fewer texts than this get no model of their own: a fold might have none.
FEWEST_TEXTS = 10


class Learner:
    """The whole way of training, which can be repeated on any part of the rows."""

    def __init__(self, examples: Examples, settings: Settings, unlabelled: Table | None) -> None:
        self.examples = examples
        texts, alone = tuple(examples.roles.of("text")), len(examples.roles.of(*FEATURE_ROLES)) == 1
        n_written = sum(bool(text.strip()) for text in texts_of(examples.table, texts))
        enough = n_written >= (1 if alone else FEWEST_TEXTS)
        self._texts = texts if enough and examples.task == "class" and unlabelled is None else ()
        self._designs: list[Design] = []
        if not self._texts or not alone:
            self._designs = designs(
                examples.table, examples.roles, settings, unlabelled, fenced=True
            )

    def learn(self, rows: Array, settings: Settings) -> Learned:
        ways: list[Callable[[Settings], Learned | None]] = [
            partial(self._from_design, design, rows) for design in self._designs
        ]
        best = None
        if self._texts:
            best = self._from_text(rows, settings.with_time(1 / (1 + 2 * len(ways))))
            if ways and not settings.missing_share:
                ways.append(partial(self._stacked, best, rows))
        for done, way in enumerate(ways):
            rival = way(settings.with_time(1 / (len(ways) - done)))
            if rival is not None and (best is None or self._cost(rival) < self._cost(best)):
                best = rival
        assert best is not None
        predictor = replace(
            best.predictor,
            target=self.examples.target,
            ids=tuple(self.examples.roles.of("id")),
            lost_as_zero=settings.missing_as == "zero",
        )
        return replace(best, predictor=predictor)

    def _cost(self, learned: Learned) -> float:
        """Discarding values has to gain a standard error, so that chance alone seldom does it."""
        blocks, error = learned.predictor.features.blocks, learned.error
        if not any(block.empties_outliers for block in blocks):
            return error
        variance = error * (1 - error) if self.examples.task == "class" else error**2 / 2
        return error + math.sqrt(max(variance, 0) / learned.rows) + 1e-12

    def _from_text(self, rows: Array, settings: Settings) -> Learned:
        """All the texts read as one, and nothing else."""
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
        ).fit(texts_of(self.examples.table.take(rows), self._texts), self.examples.y[rows])
        features = FeatureMap((TextBlock(self._texts, model.vocabulary_),))
        return Learned(
            replace(model.predictor_, features=features),
            {name: getattr(model, f"{name}_") for name in ("loss", "noise", "noise_level")},
            model.cv_results_,
            model.held_out_error_,
            model.held_out_rows_,
            partial(_without_noise, self._from_text, rows, settings),
        )

    def _stacked(self, text: Learned, rows: Array, settings: Settings) -> Learned | None:
        """The other columns beside the text's out-of-fold scores, if there are rows enough."""
        table, y = self.examples.table, self.examples.y[rows]
        cells = self._designs[0].of_cells()
        rarest = np.unique(y, return_counts=True)[1].min()
        if not cells.parts or len(self.examples.y) < FEWEST_TO_STACK or rarest < RAREST_TO_STACK:
            return None
        splits = split_rows(y, "class", settings.random_state)
        scores = np.zeros((len(y), len(text.predictor.coef)))
        with progress_bar("Scoring the texts", len(splits), settings.verbose) as advance:
            for done, (train, test) in enumerate(splits):
                if settings.time_left == 0:
                    return None
                quiet = replace(settings.with_time(1 / (1 + len(splits) - done)), verbose=False)
                inner = self._from_text(rows[train], quiet).predictor
                # Each fold's model has its own scale, which its link takes out.
                scores[test] = inner.predict(table.take(rows[test])).scores * _scale(inner)
                advance(1)
        scored = np.sort(np.concatenate([test for _, test in splits]))
        unit = float(scores[scored].std()) / SCORE_SPREAD or 1.0
        X = beside(cells.matrix(rows[scored]), scores[scored] / unit)
        outer = tune(X, y[scored], "logistic", cells.features, settings)
        counts = text.predictor.features.encode(table.take(rows[scored])).matrix
        predictor = folded(outer.predictor, text.predictor, counts, unit / _scale(text.predictor))
        without_noise = partial(_without_noise, self.learn, rows, settings)
        return replace(outer, predictor=predictor, params=text.params, without_noise=without_noise)

    def _from_design(self, design: Design, rows: Array, settings: Settings) -> Learned:
        X, y = design.matrix(rows), self.examples.y[rows]
        return tune(
            X, y, design.loss if self.examples.task == "class" else None, design.features, settings
        )


def _without_noise(
    learn: Callable[[Array, Settings], Learned], rows: Array, settings: Settings
) -> float | None:
    if settings.time_left == 0:
        return None
    return learn(rows, replace(settings, noise_level=0.0)).error


def _scale(predictor: Predictor) -> float:
    assert predictor.link is not None
    return predictor.link.scale
