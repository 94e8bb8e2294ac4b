"""The results of a model of tags on labelled rows, gathered batch by batch."""

from collections import Counter
from typing import Any, cast

import numpy as np

from mcflearn._io.files import Table
from mcflearn._io.files.errors import counted, listed, shown
from mcflearn._selection.measures import Counts, defined
from mcflearn._selection.metrics import share_interval
from mcflearn._selection.ranking import Ranking
from mcflearn._selection.tags.measures import constant_error
from mcflearn._types import Array
from mcflearn._utils.tags.format import TagFormat, tag_lists
from mcflearn._utils.tags.inputs import tag_matrix
from mcflearn._utils.tags.link import TagLink
from mcflearn.inspection._evaluation import CALIBRATION_BINS, Evaluation
from mcflearn.inspection._ranking import PrecisionRecall
from mcflearn.linear_model._predictor import Predictor
from mcflearn.tables._columns.tags import numbered
from mcflearn.tables._columns.target import read_target

# The k of precision and recall at k.
RANKS = (1, 3, 5)
# Past this many (row, tag) pairs, their scores are rounded to this many decimals and counted.
MOST_PAIRS, DECIMALS = 5_000_000, 3


def evaluation_for(predictor: Predictor, keep_sample: bool = False) -> Evaluation:
    return (TagEvaluation if predictor.kind == "tags" else Evaluation)(predictor, keep_sample)


class TagEvaluation(Evaluation):
    """Its error is 1 - micro F1. A row's truth is a tuple of names."""

    def __init__(self, predictor: Predictor, keep_sample: bool = False) -> None:
        super().__init__(predictor, keep_sample)
        self._unknown: Counter[str] = Counter()  # the rows of each tag that the model lacks
        self._totals: Counter[str] = Counter()
        self._counts = np.zeros((3, predictor.n_outputs), int)  # actual, predicted and right
        self._bins = np.zeros((3, CALIBRATION_BINS))  # probability, positives and pairs
        self._pairs: list[tuple[Array, Array, Array]] = []  # scores, truth and weight

    def add(self, table: Table) -> list[str]:
        predictor, form = self.predictor, self.predictor.target_format
        assert isinstance(form, TagFormat)
        target = read_target(table, predictor.target, "tags", predictor.labels, format=form)
        table = table.without(form.columns)
        predictions = predictor.predict(table)
        self.rows += len(table)
        self.featureless += int((~predictions.known).sum())
        if len(table):
            self._record(table, target.values, predictions.scores)
        return [*target.notes, *predictions.notes]

    def _record(self, table: Table, truth: Array, scores: Array) -> None:
        self._unknown.update(tag for row in truth for tag in row if tag not in self.places)
        has, chosen = self._as_matrix(truth), self.predictor.choose(scores)
        self._counts += [has.sum(axis=0), chosen.sum(axis=0), (has & chosen).sum(axis=0)]
        n_true = np.fromiter(map(len, truth), int, len(truth))
        exact = (has == chosen).all(axis=1) & (has.sum(axis=1) == n_true)
        log_odds = cast("TagLink", self.predictor.link).log_odds(scores)
        log_p = -np.logaddexp(0, np.where(has, -log_odds, log_odds))
        self._totals.update({"exact": int(exact.sum()), "log_loss": -log_p.sum()})
        left, rows = scores.copy(), np.arange(len(scores))
        for rank in range(1, min(RANKS[-1], len(self.places)) + 1):
            best = left.argmax(axis=1)
            left[rows, best] = -np.inf
            self._totals[f"hits_{rank}"] += int(has[rows, best].sum())
        chances = self.predictor.probabilities(scores).ravel()
        bins = np.minimum(chances * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        self._bins += [np.bincount(bins, w, CALIBRATION_BINS) for w in (chances, has.ravel(), None)]
        self._keep_pairs(scores.ravel(), has.ravel())

        worst = np.where(has != chosen, -np.expm1(log_p), 0).max(axis=1)
        names = tag_lists(chosen, np.array(self.predictor.labels, object), scores)
        actual, predicted = (np.array(list(map(_joined, each)), object) for each in (truth, names))
        self._keep_mistakes(table, actual, predicted, worst)
        if self._keep_sample:
            self._add_to_sample(table, truth)

    def summary(self) -> dict[str, Any]:
        """What ``evaluate --json`` prints. Precision and recall at k are fastText's."""
        unknown = np.outer([1, 0, 0], np.array(list(self._unknown.values()), int))
        each = Counts(*np.hstack([self._counts, unknown]))
        micro = Counts(*(np.sum(v, keepdims=True) for v in vars(each).values()))
        # With no tag given and none predicted, nothing is wrong.
        error, n_given = float(np.nan_to_num(1 - micro.f1[0])), int(micro.actual[0])
        hits = np.cumsum([self._totals[f"hits_{rank + 1}"] for rank in range(RANKS[-1])]).tolist()
        ranks, ranking = [k for k in RANKS if k <= len(self.places)], self._ranking()
        stated, observed, pairs = self._bins[:, 1:]
        figures = zip(each.actual.tolist(), each.precision, each.recall, each.f1, strict=True)
        return {
            "rows": self.rows,
            "error": error,
            "interval": share_interval(error, self.rows),
            "baseline_error": constant_error(each.actual / self.rows),
            "unlabelled_rows": 0,
            "rows_without_known_features": self.featureless,
            "micro_f1": 1 - error,
            "macro_f1": each.macro_f1 if np.isfinite(micro.f1[0]) else None,
            "precision": defined(micro.precision[0]),
            "recall": defined(micro.recall[0]),
            **{f"precision_at_{k}": hits[k - 1] / (k * self.rows) for k in ranks},
            **{f"recall_at_{k}": hits[k - 1] / n_given if n_given else None for k in ranks},
            "exact_match": self._totals["exact"] / self.rows,
            "average_precision": defined(ranking.average_precision),
            "roc_auc": defined(ranking.roc_auc),
            "log_loss": float(self._totals["log_loss"] / self.rows),
            # The lowest tenth is left out, as its countless plain negatives would hide the rest.
            "calibration_error": float(np.abs(stated - observed).sum() / max(pairs.sum(), 1)),
            "tags_per_row": n_given / self.rows,
            "predicted_tags_per_row": int(micro.predicted[0]) / self.rows,
            "tags": {
                tag: {"rows": n, "precision": defined(p), "recall": defined(r), "f1": defined(f)}
                for tag, (n, p, r, f) in zip([*self.places, *self._unknown], figures, strict=True)
            },
        }

    def closing_notes(self) -> list[str]:
        notes = []
        if self._unknown:
            missed = f"{counted(self._unknown.total(), 'use')} counted as missed"
            notes.append(f"The model never saw the tag {listed(list(self._unknown))}: {missed}.")
        elif not self._counts[0].any():
            notes.append(f"No row has a tag in column {shown(self.predictor.target)}.")
        return notes + super().closing_notes()

    def calibration(self) -> tuple[Array, Array, Array]:
        """Mean probability, share of positives, and pairs, in each tenth that has pairs."""
        stated, observed, pairs = self._bins[:, self._bins[2] > 0]
        return stated / pairs, observed / pairs, pairs.astype(int)

    def precision_recall(self) -> PrecisionRecall | None:
        return PrecisionRecall.of(self._ranking())

    def _guess(self, scores: Array) -> Array:
        return self.predictor.choose(scores)

    def _error(self, truth: Array, guess: Array) -> float:
        has = self._as_matrix(truth)
        lacking = np.fromiter(map(len, truth), int, len(truth)) - has.sum(axis=1)
        wrong, size = np.sum(has != guess) + lacking.sum(), has.sum() + guess.sum() + lacking.sum()
        return float(wrong / max(size, 1))

    def _as_matrix(self, truth: Array) -> Array:
        return tag_matrix(numbered(truth, self.places), len(self.places)).toarray()

    def _ranking(self) -> Ranking:
        """Of all the (row, tag) pairs together."""
        return Ranking.of(*map(np.concatenate, zip(*self._pairs, strict=True)))

    def _keep_pairs(self, scores: Array, has: Array) -> None:
        self._pairs.append((scores, has, np.ones(len(has), np.float32)))
        if sum(len(part[0]) for part in self._pairs) > MOST_PAIRS:
            scores, has, weight = map(np.concatenate, zip(*self._pairs, strict=True))
            self._pairs = []
            for side in (has, ~has):
                distinct, places = np.unique(scores[side].round(DECIMALS), return_inverse=True)
                truth = np.full(len(distinct), side is has)
                self._pairs.append((distinct, truth, np.bincount(places, weight[side])))


def _joined(tags: list[object]) -> str:
    return ", ".join(map(str, tags)) or "(none)"
