"""Sets a classifier's decision from out-of-fold scores, and measures that decision."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mcflearn._io.files.errors import counted, option, shown
from mcflearn._io.files.table import cell_text
from mcflearn._selection.abstention import NEVER, best_promise, fit_floor
from mcflearn._selection.decisions import DecisionRule
from mcflearn._selection.goal import Goal, fit_offsets, scored_rows
from mcflearn._selection.measures import ScoredRows, defined, is_skewed
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.thresholds import Decision, Thresholds
from mcflearn._types import Array
from mcflearn._utils.link import Link

# A threshold flatters the rows that it was set on. So each row is judged by one that was set on
# the others, in this many parts.
N_PARTS = 5


class OutOfFoldPredictions(NamedTuple):
    """Each training row's prediction by a model that had not seen it, in the order of the rows.

    A row that was never held out has NaN and None: one with no weight or no label, a class's only
    text, or one in the earlier half of the times.

    Attributes
    ----------
    predictions : ndarray of objects, of shape (n_rows,)
        By the model's thresholds. None where it would abstain.
    probabilities : ndarray of shape (n_rows, n_classes)
    label_probabilities : ndarray of shape (n_rows,)
        The probability of the label that the row was given.
    """

    predictions: Array
    probabilities: Array
    label_probabilities: Array

    @property
    def suspects(self) -> Array:
        """The rows' positions, with the likeliest wrong labels first."""
        return np.argsort(self.label_probabilities, kind="stable")

    def spread(self, rows: Array, n_rows: int) -> "OutOfFoldPredictions":
        """These entries at those positions among so many, and nothing at the others."""
        return OutOfFoldPredictions(*(_spread(each, rows, n_rows) for each in self))


class OutOfFoldNumbers(NamedTuple):
    """`OutOfFoldPredictions` for a target that is a number.

    Attributes
    ----------
    predictions : ndarray of shape (n_rows,)
    residuals : ndarray of shape (n_rows,)
        The target less the prediction.
    """

    predictions: Array
    residuals: Array

    @property
    def suspects(self) -> Array:
        """The rows' positions, with the largest errors first."""
        return np.argsort(-np.abs(self.residuals), kind="stable")

    def spread(self, rows: Array, n_rows: int) -> "OutOfFoldNumbers":
        """These entries at those positions among so many, and NaN at the others."""
        return OutOfFoldNumbers(*(_spread(each, rows, n_rows) for each in self))


def _spread(entries: Array, rows: Array, n_rows: int) -> Array:
    wide = np.full((n_rows, *entries.shape[1:]), None, entries.dtype)
    wide[rows] = entries
    return wide


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """Out-of-fold probabilities, and the decisions that follow from them.

    Attributes
    ----------
    rows : ndarray
        Each entry's number among the training rows. A row that was corrupted can repeat.
    has_word : ndarray of bool or None
        For a model that reads only text, whether each entry has a word that another row has.
    """

    goal: Goal
    classes: Array
    rows: Array
    scored: ScoredRows
    has_word: Array | None = None

    @classmethod
    def of(
        cls,
        goal: Goal,
        classes: Array,
        class_factors: Array,
        held_out: OutOfFold,
        link: Link,
        has_word: Array | None = None,
    ) -> "HeldOutRows":
        """``has_word`` has an entry for each training row."""
        scored, rows = scored_rows(held_out, link, class_factors), held_out.rows
        return cls(goal, classes, rows, scored, None if has_word is None else has_word[rows])

    @property
    def positive(self) -> int | None:
        return self.goal.positive_in(self.classes)

    def fit_rule(self) -> DecisionRule:
        """Warns of a promise that cannot be kept."""
        offsets = fit_offsets(self.goal.metric, self.scored, self.positive)
        if (promise := self.goal.min_precision) is None:
            return DecisionRule() if offsets is None else Thresholds(offsets)
        floors = self._fit_floors(self.scored.choose(offsets), promise)
        return Thresholds(offsets, floors, promise, self.has_word is not None)

    def fair_choices(self) -> Array:
        """Each entry's class, by thresholds that were set without its row."""
        scored = self.scored
        if not self.goal.has_thresholds:
            return scored.choose(None)
        distinct, first, places = np.unique(self.rows, return_index=True, return_inverse=True)
        part_of = np.argsort(np.argsort(scored.truth[first], kind="stable"))[places] % N_PARTS
        chosen = np.empty(len(places), np.intp)
        for part in range(min(N_PARTS, len(distinct))):
            own = part_of == part
            offsets = fit_offsets(self.goal.metric, scored.take(~own), self.positive)
            chosen[own] = scored.take(own).choose(offsets)
        return chosen

    def describe(self, rule: DecisionRule, chosen: Array | None = None) -> Decision:
        """``chosen`` is the result of `fair_choices`, if that is at hand."""
        scored, positive, goal = self.scored, self.positive, self.goal
        chosen = self.fair_choices() if chosen is None else chosen
        counts, answered = scored.counts(chosen), self._answered(rule, chosen) * scored.weight
        shares, offsets = counts.actual / counts.actual.sum(), _offsets(rule)
        # Coverage reads no labels, and the floors were set for the saved thresholds.
        covered = self._answered(rule, scored.choose(offsets))
        figures = scored.ranking_measures(positive) | {
            "threshold": np.nan,
            "chance_precision": shares[shares > 0].mean() if positive is None else shares[positive],
            "f1": np.nan if positive is None else counts.f1[positive],
            "positive_precision": np.nan if positive is None else counts.precision[positive],
            "positive_recall": np.nan if positive is None else counts.recall[positive],
            "error": counts.error,
            "macro_f1": counts.macro_f1,
            "balanced_accuracy": counts.balanced_accuracy,
            "log_loss": scored.log_loss(),
            "coverage": np.average(covered, weights=scored.weight),
            "precision": answered @ (chosen == scored.truth) / (answered.sum() or np.nan),
        }
        if positive is not None and scored.n_classes == 2:
            lead = 0.0 if offsets is None else offsets[positive] - offsets[1 - positive]
            figures["threshold"] = np.exp(-np.logaddexp(0, lead))
        return Decision(
            metric=goal.metric,
            min_precision=goal.min_precision,
            positive_class=None if positive is None else cell_text(self.classes[positive]),
            rows=len(np.unique(self.rows)),
            skewed=is_skewed(counts.actual),
            **{name: defined(value) for name, value in figures.items()},
        )

    def predictions(self, rule: DecisionRule, n_rows: int) -> OutOfFoldPredictions | None:
        """If the goal asks for them. A row that was held out several times gets its last."""
        if not self.goal.keep_out_of_fold:
            return None
        scored, chosen = self.scored, self.scored.choose(_offsets(rule))
        labels = np.where(self._answered(rule, chosen), self.classes.astype(object)[chosen], None)  # type: ignore[call-overload]
        chances = np.exp(scored.log_p)
        of_labels = chances[np.arange(len(chosen)), scored.truth]
        return OutOfFoldPredictions(labels, chances, of_labels).spread(self.rows, n_rows)

    def _confidence(self, chosen: Array) -> Array:
        """0 for a text with no known word, which no floor lets through."""
        confidence = np.exp(self.scored.log_p[np.arange(len(chosen)), chosen])
        return confidence if self.has_word is None else confidence * self.has_word

    def _answered(self, rule: DecisionRule, chosen: Array) -> Array:
        if not isinstance(rule, Thresholds) or rule.floors is None:
            return np.ones(len(chosen), bool)
        return self._confidence(chosen) > rule.floors[chosen]

    def _fit_floors(self, chosen: Array, promise: float) -> Array:
        """One floor for all the classes, or one for the positive class and one for the rest."""
        groups = [np.ones(len(self.classes), bool)]
        if self.goal.guards_positive:
            is_positive = np.arange(len(self.classes)) == self.positive
            groups = [is_positive, ~is_positive]
        confidence, right = self._confidence(chosen), chosen == self.scored.truth
        floors, best, weight = np.empty(len(self.classes)), [], self._with_lone_rows(right)
        for group in groups:
            own = group[chosen]
            n_rows = len(np.unique(self.rows[own]))
            answers = confidence[own], right[own], weight[own], n_rows
            floors[group] = floor = fit_floor(*answers, promise)
            if floor == NEVER:
                best.append(best_promise(*answers))
        if best:
            warnings.warn(self._broken_promise(floors == NEVER, min(best)), stacklevel=5)
        return floors

    def _with_lone_rows(self, right: Array) -> Array:
        """The weights, with the mistakes standing in for any lone rows that were not held out.

        A class's only row would be a mistake if it were, and new rows bring new classes as often.
        """
        weight, sizes = self.scored.weight, self.goal.class_sizes
        if sizes is None or right.all() or (sizes[self.scored.truth] == 1).any():
            return weight
        lone = np.count_nonzero(sizes == 1) / sizes[sizes > 1].sum() * weight.sum()
        return np.where(right, weight, weight * (1 + lone / weight[~right].sum()))

    def _broken_promise(self, unanswered: Array, best: float) -> str:
        never = [shown(cell_text(label)) for label in self.classes[unanswered]]
        outcome = "abstain on every row"
        if not unanswered.all():
            outcome = (
                f"never answer {never[0]}" if len(never) == 1 else "answer only the positive class"
            )
        support = f"at most {best:.2f}" if best > 0 else "no promise"
        rows = counted(len(np.unique(self.rows)), "held-out row")
        return (
            f"{option('min_precision', self.goal.min_precision)} cannot be kept, so the model will "
            f"{outcome}. For those answers, the {rows} can support {support}."
        )


def _offsets(rule: DecisionRule) -> Array | None:
    return rule.offsets if isinstance(rule, Thresholds) else None
