"""Sets the thresholds of tags for what the user wants, as `HeldOutRows` does for classes."""

import warnings
from dataclasses import dataclass

import numpy as np

from mcflearn._io.files.errors import option
from mcflearn._selection.abstention import NEVER, best_promise, fit_floor
from mcflearn._selection.deciding import OutOfFoldPredictions
from mcflearn._selection.decisions import DecisionRule
from mcflearn._selection.goal import Goal
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.tags.rule import TagRule
from mcflearn._selection.tags.thresholds import choose_tag_rule
from mcflearn._types import Array
from mcflearn._utils.tags.format import tag_lists
from mcflearn._utils.tags.link import TagLink


@dataclass(frozen=True, eq=False)
class HeldOutTags:
    """Out-of-fold log odds, and the decisions that follow from them."""

    goal: Goal
    tags: Array
    held_out: OutOfFold

    positive = None

    def fair_choices(self) -> Array:
        """Before any promise. Thresholds that follow from the F1 hardly flatter their own rows."""
        return self._best_rule().classes(self.held_out.scores, TagLink())

    def describe(self, rule: DecisionRule) -> None:
        """A `Decision` is about classes."""

    def _best_rule(self) -> TagRule:
        return choose_tag_rule(self.held_out, self.goal.tag_metric)

    def fit_rule(self) -> TagRule:
        """``min_precision`` is a promise about all the tags given, and only raises thresholds."""
        rule, held_out = self._best_rule(), self.held_out
        if (promise := self.goal.min_precision) is None:
            return rule
        rows, tags = np.nonzero(TagRule(rule.thresholds).classes(held_out.scores, TagLink()))
        chances = TagLink().probabilities(held_out.scores[rows, tags])
        n_rows = len(np.unique(held_out.rows[rows]))
        answers = chances, held_out.target[rows, tags], held_out.weight[rows], n_rows
        if (floor := fit_floor(*answers, promise)) == NEVER:
            warnings.warn(
                f"{option('min_precision', promise)} cannot be kept, so the model will give no "
                f"tags. The held-out rows can support at most {best_promise(*answers):.2f}.",
                stacklevel=5,
            )
        return TagRule(np.maximum(rule.thresholds, floor))

    def predictions(self, rule: DecisionRule, n_rows: int) -> OutOfFoldPredictions | None:
        """If the goal asks for them. A row's label probability is that of its least likely mark."""
        if not self.goal.keep_out_of_fold:
            return None
        held_out, link = self.held_out, TagLink()
        lists = tag_lists(rule.classes(held_out.scores, link), self.tags)
        predictions, doubted = np.full(n_rows, None), np.full(n_rows, np.nan)
        predictions[held_out.rows] = np.fromiter(lists, object)
        agreement = np.where(held_out.target, held_out.scores, -held_out.scores).min(axis=1)
        doubted[held_out.rows] = link.probabilities(agreement)
        probabilities = link.probabilities(held_out.by_row(n_rows))
        return OutOfFoldPredictions(predictions, probabilities, doubted)
