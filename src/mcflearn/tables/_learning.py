"""Tries each way of learning from a table on the same folds, and keeps the best."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from mcflearn._core.fitting.data import RowSource
from mcflearn._io.files import Table
from mcflearn._io.files.errors import InputError, option
from mcflearn._selection.bounds import Bounds
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._types import Array
from mcflearn.linear_model._features import FeatureMap
from mcflearn.tables._deciding import metric_of
from mcflearn.tables._designs import Design, designs
from mcflearn.tables._examples import FEATURE_ROLES
from mcflearn.tables._settings import Settings
from mcflearn.tables._source import TableSource
from mcflearn.tables._stacking import (
    FEWEST_TO_STACK,
    FEWEST_TO_STACK_AN_ENCODER,
    RAREST_TO_STACK,
    SCORE_SPREAD,
    folded,
)
from mcflearn.tables._texts import scores_of_all_rows, tune_text_columns
from mcflearn.tables._tuning import Learned, needs_every_row, tune
from mcflearn.text._block import texts_of
from mcflearn.text._search import TunedText

# Beside other columns, fewer texts than this get no model of their own: a fold might have none.
FEWEST_TEXTS = 10


class Learner:
    """The whole way of training, which can be repeated on any part of the rows in memory."""

    def __init__(self, source: TableSource, settings: Settings, unlabelled: Table | None) -> None:
        self.source, sample = source, source.sample
        texts, alone = tuple(sample.roles.of("text")), len(sample.roles.of(*FEATURE_ROLES)) == 1
        n_written = sum(bool(text.strip()) for text in texts_of(sample.table, texts))
        enough = n_written >= (1 if alone else FEWEST_TEXTS)
        # Only in memory can the text's own model lose words, or guess the classes of unlabelled
        # rows. Other unlabelled rows go to the designs' denoiser.
        if unlabelled is None:
            suits = source.in_memory or not settings.missing_share
        else:
            suits = source.in_memory and alone and sample.task == "class"
        self._unlabelled = unlabelled
        self._texts = texts if enough and suits else ()
        if settings.encoder is not None and not self._texts:
            raise InputError(f"{option('encoder')} {_obstacle(enough, unlabelled is not None)}.")
        self._designs: list[Design] = []
        if not self._texts or not alone:
            self._designs = designs(sample, settings, unlabelled)

    def learn(self, settings: Settings, rows: Array | None = None) -> Learned:
        """From all the source's rows, or some."""
        part = self.source if rows is None else self.source.take(rows)
        ways: list[Callable[[Settings], Learned | None]] = [
            partial(tune, part, design if rows is None else design.take(rows))
            for design in self._designs
        ]
        best = None
        if self._texts:
            own = settings.with_time(1 / (1 + 2 * len(ways)))
            stacks = bool(ways) and self._can_stack(settings)
            every_row = stacks and part.time is None
            every_row |= needs_every_row(part, settings)
            text = tune_text_columns(part, self._texts, own, every_row, self._unlabelled)
            best = self._from_text(text, part, settings)
            if stacks:
                cells = self._designs[0].of_cells()
                cells = cells if rows is None else cells.take(rows)
                stack = partial(self._stacked, part, cells, text)
                # The designs have no encoder, and must not displace one by chance.
                ways = [*ways, stack] if settings.encoder is None else [stack]
        for done, way in enumerate(ways):
            rival = way(settings.with_time(1 / (len(ways) - done)))
            if rival is not None and (best is None or self._beats(rival, best, part, settings)):
                best = rival
        assert best is not None
        predictor = replace(
            best.predictor,
            target=self.source.sample.target,
            ids=tuple(self.source.sample.roles.of("id")),
            lost_as_zero=settings.missing_as == "zero",
        )
        if not part.class_counts:
            predictor = replace(predictor, rule=Bounds.of(part.sample.y))
        return replace(best, predictor=predictor)

    def of(self, source: TableSource) -> "Learner":
        """The same ways, for the same rows with other weights."""
        other = copy(self)
        other.source = source
        return other

    def data(self, learned: Learned, settings: Settings) -> RowSource:
        """The rows with any features that tell them apart, for making folds."""
        if self._designs:
            return self.source.data(self._designs[0].features, settings, self._designs[0].matrix())
        return self.source.data(learned.predictor.features, settings)

    def _beats(self, rival: Learned, best: Learned, part: TableSource, settings: Settings) -> bool:
        if settings.goal.metric is not None:
            ours, theirs = (metric_of(each, part, settings.goal) for each in (rival, best))
            if ours != theirs and np.isfinite(ours - theirs):
                return ours > theirs
        return self._cost(rival) < self._cost(best)

    def _cost(self, learned: Learned) -> float:
        """Taking outliers as they stand has to gain a standard error, which chance seldom does."""
        blocks, error = learned.predictor.features.blocks, learned.error
        first = self._designs[0].features.blocks[0]
        reads_numbers = bool(set(first.columns) & set(learned.predictor.features.columns))
        if not (first.empties_outliers and reads_numbers) or blocks[0].empties_outliers:
            return error
        variance = error * (1 - error) if self.source.class_counts else error**2 / 2
        return error + math.sqrt(max(variance, 0) / learned.rows) + 1e-12

    def _from_text(self, text: TunedText, part: TableSource, settings: Settings) -> Learned:
        """All the texts read as one, and nothing else."""

        def without_noise() -> float | None:
            if text.without_noise is not None or settings.time_left == 0:
                return text.without_noise
            return tune_text_columns(part, self._texts, replace(settings, noise_level=0.0)).error

        def repeated(source: TableSource) -> tuple[float, OutOfFold]:
            again = tune_text_columns(source, self._texts, settings)
            assert again.out_of_fold is not None
            return again.error, again.out_of_fold

        if (held_out := text.out_of_fold) is None:
            # Every class has one row, of which a model without that row would know nothing.
            labels = part.data(FeatureMap(()), settings, np.empty((part.n_rows, 0))).labels()
            scores = np.zeros((part.n_rows, text.predictor.n_outputs))
            held_out = OutOfFold(np.arange(part.n_rows), scores, labels.target, labels.weight)
        figures = text.cv_results, text.error, held_out, without_noise, repeated
        return Learned(text.predictor, text.params, *figures)

    def _can_stack(self, settings: Settings) -> bool:
        source = self.source
        rarest = min(source.class_counts.values(), default=RAREST_TO_STACK)
        fewest = FEWEST_TO_STACK if settings.encoder is None else FEWEST_TO_STACK_AN_ENCODER
        enough = source.in_memory and source.n_rows >= fewest and rarest >= RAREST_TO_STACK
        return enough and not settings.missing_share and bool(self._designs[0].of_cells().parts)

    def _stacked(
        self, source: TableSource, cells: Design, text: TunedText, settings: Settings
    ) -> Learned | None:
        """The other columns beside the text's out-of-fold scores."""
        if settings.time_left == 0:
            return None
        if source.time is not None:
            # Folds that look forward in time leave the earlier half of the rows without a score.
            timeless, own = replace(source, time=None), settings.with_time(0.5)
            text = tune_text_columns(timeless, self._texts, own, every_row=True)
        scores = scores_of_all_rows(text, source.n_rows)
        unit = float(scores.std()) / SCORE_SPREAD or 1.0
        outer = tune(source, cells, settings, scores / unit)
        counts = text.predictor.features.encode(source.sample.table).matrix
        predictor = folded(outer.predictor, text.predictor, counts, unit)

        def without_noise() -> float | None:
            if not text.noise_level:
                return outer.without_noise()
            clean = replace(settings, noise_level=0.0)
            return None if settings.time_left == 0 else self.learn(clean).error

        def repeated(other: TableSource) -> tuple[float, OutOfFold]:
            # The text's scores, too, must come from other groups.
            timed = replace(settings, deadline=np.inf)
            scored = tune_text_columns(other, self._texts, timed, every_row=other.time is None)
            again = self._stacked(other, cells, scored, timed)
            assert again is not None
            return again.error, again.out_of_fold

        # The last search is the one that the error comes from. The text's choices are fixed in it.
        fixed = {f"text_{name}": value for name, value in text.params.items()}
        results = outer.cv_results | {"params": [row | fixed for row in outer.cv_results["params"]]}
        return replace(
            outer,
            predictor=predictor,
            params=outer.params | fixed,
            cv_results=results,
            without_noise=without_noise,
            repeated=repeated,
        )


def _obstacle(has_enough_texts: bool, has_unlabelled: bool) -> str:
    """Why the text cannot have a model of its own, as the rest of a sentence."""
    if not has_enough_texts:
        return f"needs at least {FEWEST_TEXTS} texts that are not empty"
    if has_unlabelled:
        return f"goes with {option('unlabelled')} only for classes of one text column, in memory"
    return "cannot be tuned for lost words on files that do not fit in memory"
