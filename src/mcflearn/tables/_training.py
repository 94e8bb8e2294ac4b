"""Training on a table, for the estimators and for the command, which loads no scikit-learn."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from mcflearn._io.files import Table
from mcflearn._io.files.errors import InputError, advice, option, shown
from mcflearn._selection.deciding import OutOfFoldNumbers, OutOfFoldPredictions
from mcflearn._selection.metrics import HeldOut
from mcflearn._selection.thresholds import Decision
from mcflearn._utils.parameters import check_flag
from mcflearn.linear_model._blocks import Block
from mcflearn.linear_model._predictor import Predictor
from mcflearn.tables._columns.roles import SCALAR_ROLES
from mcflearn.tables._deciding import Judged, held_out_rows, rows_of, with_words
from mcflearn.tables._held_out import (
    describe_dependence,
    estimate_error,
    hold_out_in_turn,
    is_nested,
    with_intervals,
)
from mcflearn.tables._learning import Learner
from mcflearn.tables._settings import Settings
from mcflearn.tables._source import TableSource
from mcflearn.tables._tuning import Learned
from mcflearn.text._encoder.fetching import open_encoder

MOST_NOTES = 10


@dataclass(frozen=True)
class TrainedTable:
    """The attributes of a fitted table estimator."""

    held_out_: HeldOut | None
    predictor_: Predictor
    roles_: dict[str, str]
    best_params_: dict[str, Any]
    cv_results_: dict[str, Any]
    decision_: Decision | None = None
    out_of_fold_: OutOfFoldPredictions | OutOfFoldNumbers | None = None


def train_table(
    source: TableSource, parameters: Mapping[str, Any], unlabelled: Table | None = None
) -> TrainedTable:
    """Tune, fit and judge a model. ``parameters`` are those of a table estimator, by name."""
    settings, examples = Settings.of(parameters), source.sample
    wanted = check_flag("estimate_error", parameters["estimate_error"])
    if len(source.class_counts) == 1 and examples.tags is None:
        raise InputError(
            f"Every row's {examples.target} is {shown(str(examples.y[0]))}, but at least two "
            "classes are needed."
        )
    if parameters["encoder"] is not None and not examples.roles.of("text"):
        raise InputError(
            f"{option('encoder')} reads text, but no column is text. Name one with "
            + advice(python='roles={COLUMN: "text"}.', command="--text COLUMN.")
        )
    if examples.tags is not None:
        settings = replace(settings, goal=settings.goal.for_tags(source.n_rows, len(examples.tags)))
    elif counts := source.class_counts:
        classes, sizes = np.array(list(counts), examples.y.dtype), np.array([*counts.values()])
        settings = replace(settings, goal=settings.goal.for_classes(classes, sizes))
    with open_encoder(parameters["encoder"], remember=source.in_memory) as encoder:
        settings = replace(settings, encoder=encoder)
        learner = Learner(source, settings, unlabelled)
        learned = learner.learn(settings.with_time(0.5 if wanted and is_nested(source) else 1))
        held_out = judged = decision = None
        out_of_fold: OutOfFoldPredictions | OutOfFoldNumbers | None = None
        if wanted:
            learned, held_out, judged = estimate_error(learner, learned, settings)
        if source.class_counts:
            predictor, decision, out_of_fold = _decide(learner, learned, settings, judged)
        else:
            predictor = with_intervals(learned, source)
            if settings.goal.keep_out_of_fold:
                out_of_fold = _held_out_numbers(learner, learned, settings)
    if encoder and not {"encoder", "text_encoder"} & set(learned.params):
        warnings.warn("The encoder is left out, as it did not lower the error.", stacklevel=3)
    numbers = set(examples.roles.of(*SCALAR_ROLES))
    blocks = [b for b in learned.predictor.features.blocks if numbers.intersection(b.columns)]
    for note in list(chain(*source.map(partial(_notes, blocks))))[:MOST_NOTES] if blocks else ():
        warnings.warn(note, stacklevel=3)
    for note in describe_dependence(held_out) if held_out else ():
        warnings.warn(note, stacklevel=3)
    return TrainedTable(
        held_out,
        replace(predictor, target_format=examples.target_format),
        dict(examples.roles.columns),
        learned.params,
        learned.cv_results,
        decision,
        out_of_fold,
    )


def _decide(
    learner: Learner, learned: Learned, settings: Settings, nested: Judged | None
) -> tuple[Predictor, Decision | None, OutOfFoldPredictions | None]:
    """The search's rows set the rule. Those of any nested cross-validation judge it."""
    source, predictor = learner.source, learned.predictor
    if settings.goal.keep_out_of_fold and not source.in_memory:
        nested = rows_of(
            source, settings.goal, predictor, hold_out_in_turn(learner, learned, settings)
        )
    searched = held_out_rows(source, settings.goal, predictor, learned.out_of_fold)
    searched = with_words(searched, source, predictor)
    judged = searched if nested is None else with_words(nested, source, predictor)
    rule = searched.fit_rule()
    predictor = replace(predictor, rule=rule, positive=searched.positive)
    return predictor, judged.describe(rule), judged.predictions(rule, source.n_rows)


def _held_out_numbers(learner: Learner, learned: Learned, settings: Settings) -> OutOfFoldNumbers:
    source = learner.source
    held = learned.out_of_fold if source.in_memory else hold_out_in_turn(learner, learned, settings)
    guess = learned.predictor.decide(held.scores)
    return OutOfFoldNumbers(guess, held.target[:, 0] - guess).spread(held.rows, source.n_rows)


def _notes(blocks: list[Block], table: Table) -> list[str]:
    """What reading the training rows' numbers warns of."""
    return [note for block in blocks for note in block.encode(table).notes]
