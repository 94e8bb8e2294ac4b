"""A table's out-of-fold scores, in the form from which a decision is set and measured."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np

from mcflearn._selection.deciding import HeldOutRows
from mcflearn._selection.goal import Goal
from mcflearn._selection.measures import SMALLEST_PROBABILITY, ScoredRows
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.tags.deciding import HeldOutTags
from mcflearn._types import Array
from mcflearn._utils.tags.link import TagLink
from mcflearn.linear_model._predictor import Predictor
from mcflearn.tables._source import TableSource
from mcflearn.tables._tuning import Learned
from mcflearn.text._block import texts_of
from mcflearn.text._known_words import share_a_word

Judged: TypeAlias = HeldOutRows | HeldOutTags


def held_out_rows(
    source: TableSource, goal: Goal, predictor: Predictor, held_out: OutOfFold
) -> Judged:
    """From scores as the predictor gives them."""
    log_p = predictor.log_probabilities(held_out.scores)
    return rows_of(source, goal, predictor, replace(held_out, scores=log_p))


def rows_of(source: TableSource, goal: Goal, predictor: Predictor, log_p: OutOfFold) -> Judged:
    """From log probabilities. The rows get their own weights back, without the class weights."""
    assert predictor.classes is not None
    if log_p.kind == "tags":
        log_odds = TagLink().scores_of(log_p.scores, log_p.scores)
        return HeldOutTags(goal, predictor.classes, replace(log_p, scores=log_odds))
    weight = np.ones(len(log_p.rows)) if source.weight is None else source.weight[log_p.rows]
    scored = ScoredRows(log_p.scores, log_p.target, weight)
    return HeldOutRows(goal, predictor.classes, log_p.rows, scored)


def with_words(rows: Judged, source: TableSource, predictor: Predictor) -> Judged:
    """Mark the texts with no known word, if the model reads only text and can abstain."""
    features = predictor.features
    only_text = all(block.reads_text for block in features.blocks)
    if isinstance(rows, HeldOutTags) or not rows.goal.min_precision or not only_text:
        return rows
    # On Dask the words are the sample's, and the rows outside it are taken to have one of them.
    has_word = np.ones(source.n_rows, bool)
    has_word[source.sample_rows] = share_a_word(texts_of(source.sample.table, features.columns))
    return replace(rows, has_word=has_word[rows.rows])


def metric_of(learned: Learned, source: TableSource, goal: Goal) -> float:
    """Higher is better."""
    rows = held_out_rows(source, goal, learned.predictor, learned.out_of_fold)
    assert isinstance(rows, HeldOutRows)
    scorer = goal.scorer(rows.classes, np.ones(len(rows.classes)))
    assert scorer is not None
    return scorer.of_rows(rows.scored)


def over_all_classes(labels: Array, log_p: Array, classes: Array) -> Array:
    """Widen the log probabilities of a fold's model, which may not have met every class."""
    widened = np.full((len(log_p), len(classes)), np.log(SMALLEST_PROBABILITY))
    widened[:, np.searchsorted(classes, labels)] = log_p
    return widened
