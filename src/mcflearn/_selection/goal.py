"""What the user wants of a classifier, and how a search compares candidates for it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mcflearn._io.files.errors import InputError, advice, check_classes, listed, option, shown
from mcflearn._io.files.table import cell_text, name_key
from mcflearn._selection.measures import ScoredRows, is_skewed, rarer_class
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.ranking import Ranking
from mcflearn._selection.tags.thresholds import MIXES
from mcflearn._types import Array
from mcflearn._utils.link import Link
from mcflearn._utils.parameters import check_choice, check_flag

if TYPE_CHECKING:
    from mcflearn._core.fitting.data import Data, RowSource
    from mcflearn._selection.calibration import Calibration

# Each metric, with the measure that its thresholds are set for. Average precision and AUC judge
# whole curves, on which the best F1 and the best balanced accuracy are the usual points to stand.
# Calibrated probabilities need no thresholds for the last two.
METRICS = {
    "f1": "f1",
    "macro_f1": "macro_f1",
    "balanced_accuracy": "balanced_accuracy",
    "average_precision": "f1",
    "roc_auc": "balanced_accuracy",
    "log_loss": None,
    "error": None,
}
# With many classes, the probabilities are divided by the class shares to one of these powers.
# For balanced accuracy and exact probabilities the best is 1.
POWERS = np.linspace(0, 1.5, 16)
# Thresholds gain from every held-out row, so up to this many rows, and this many rows times
# classes, all the folds are run. Beyond, one fold holds out 6,000 rows or as many as fit.
MOST_ROWS_FOR_ALL_FOLDS, MOST_SCORES_FOR_ALL_FOLDS = 30_000, 8_000_000
# Every row's out-of-fold probabilities take a few tables of 800 MB at this size.
MOST_KEPT_SCORES = 100_000_000


@dataclass(frozen=True, eq=False)
class Goal:
    """The classifiers' parameters of these names. See docs/decisions.md."""

    metric: str | None = None
    positive_class: object = None
    min_precision: float | None = None
    keep_out_of_fold: bool = False
    # Whether the promise must hold for the answers of the positive class by themselves.
    guards_positive: bool = False
    class_sizes: Array | None = None  # in all the training rows
    # With tags, the metric sets only the thresholds. It is then kept here, and `metric` is None.
    tag_metric: str | None = None

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        """From an estimator's parameters. A regressor has none of them."""
        metric, promise = parameters.get("metric"), parameters.get("min_precision")
        if metric is not None:
            check_choice(option("metric"), metric, METRICS)
        if promise is not None and not (isinstance(promise, Real) and 0 < float(promise) < 1):
            raise InputError(
                f"min_precision must be between 0 and 1, such as 0.9; got {promise!r}."
            )
        keep = check_flag("keep_out_of_fold", parameters.get("keep_out_of_fold", False))
        precision = None if promise is None else float(promise)
        return cls(metric, parameters.get("positive_class"), precision, keep)

    def for_data(self, data: "RowSource") -> Self:
        """Check it against any kind of target."""
        if data.classes is None:
            return self
        if data.kind == "tags":
            return self.for_tags(data.n_rows, len(data.classes))
        check_classes(len(data.classes), data.n_rows, "y")
        return self.for_classes(data.classes, class_sizes(data))

    def for_tags(self, n_rows: int, n_tags: int) -> Self:
        if self.metric not in MIXES or self.positive_class is not None:
            raise InputError(
                f"With tags, {option('metric')} can be f1, which is micro F1, or macro_f1, and "
                "there is no positive class."
            )
        self._check_size(n_rows * n_tags)
        return replace(self, metric=None, tag_metric=self.metric)

    def for_classes(self, classes: Array, class_sizes: Array) -> Self:
        """Check it against the training labels, and settle the positive class."""
        is_named = self.positive_class is not None
        place = find_class(self.positive_class, classes) if is_named else rarer_class(class_sizes)
        if place is None and self.metric == "f1":
            how = advice(python="positive_class", command="--positive")
            raise InputError(
                f"F1 is a measure of one class, and there are {len(classes):,}. Name one with "
                f"{how}, or use {option('metric', 'macro_f1')}."
            )
        self._check_size(class_sizes.sum() * len(classes))
        matters = is_named or METRICS.get(self.metric or "") == "f1" or is_skewed(class_sizes)
        positive = None if place is None else classes[place]
        guards = place is not None and matters
        return replace(
            self, positive_class=positive, guards_positive=guards, class_sizes=class_sizes
        )

    def _check_size(self, n_scores: int) -> None:
        if self.keep_out_of_fold and n_scores > MOST_KEPT_SCORES:
            raise InputError(
                f"{advice(python='keep_out_of_fold', command='--held-out')} serves up to "
                f"{MOST_KEPT_SCORES:,} rows times classes. Use it on a part of the rows."
            )

    @property
    def has_thresholds(self) -> bool:
        return METRICS.get(self.metric or "") is not None

    def require_held_out_rows(self) -> None:
        """Call it where there are none."""
        if self.has_thresholds or self.min_precision or self.keep_out_of_fold:
            raise InputError(
                "No row can be held out, to set a decision on: each class has only one."
            )

    def needs_every_row(self, n_rows: int, n_classes: int) -> bool:
        """Whether the search should run all its folds."""
        few = n_rows <= min(MOST_ROWS_FOR_ALL_FOLDS, MOST_SCORES_FOR_ALL_FOLDS / max(n_classes, 1))
        return self.keep_out_of_fold or (few and bool(self.metric or self.min_precision))

    def positive_in(self, classes: Array) -> int | None:
        """None also where a part of the rows lacks the positive class."""
        labels = [] if self.positive_class is None else list(classes)
        return labels.index(self.positive_class) if self.positive_class in labels else None

    def scorer(self, classes: Array | None, class_factors: Array) -> "MetricScorer | None":
        if self.metric is None or classes is None:
            return None
        skewed = self.class_sizes is not None and is_skewed(self.class_sizes)
        return MetricScorer(self.metric, self.positive_in(classes), class_factors, skewed)


NO_GOAL: Goal = Goal()


@dataclass(frozen=True, eq=False)
class MetricScorer:
    """Takes the place of a scikit-learn scorer in a search. Higher is better."""

    scoring: str
    positive: int | None
    class_factors: Array
    skewed: bool

    def of_scores(self, held_out: OutOfFold, calibration: "Calibration | None") -> float:
        assert calibration is not None
        shifted = replace(held_out, scores=held_out.scores + calibration.shift)
        return self.of_rows(scored_rows(shifted, calibration.link, self.class_factors))

    def of_rows(self, rows: ScoredRows) -> float:
        """The metric, at the thresholds that suit these rows best."""
        metric, positive = self.scoring, self.positive
        if metric == "log_loss":
            return -rows.log_loss()
        if metric in ("roc_auc", "average_precision"):
            return rows.ranking_measures(positive)[metric]
        counts = rows.counts(rows.choose(fit_offsets(metric, rows, positive)))
        if metric == "f1":
            return np.nan if positive is None else float(counts.f1[positive])
        return -counts.error if metric == "error" else getattr(counts, metric)


def class_sizes(data: "RowSource") -> Array:
    """The number of rows of each class, leaving out those without weight."""
    return data.sum(_count_classes)[0]


def _count_classes(batch: "Data") -> tuple[Array]:
    assert batch.classes is not None
    return (np.bincount(batch.target[batch.weight > 0], minlength=len(batch.classes)),)


def scored_rows(held_out: OutOfFold, link: Link, class_factors: Array) -> ScoredRows:
    """Class weights are taken out again: decisions are for the classes as they occur."""
    weight = held_out.weight / class_factors[held_out.target]
    return ScoredRows(link.log_probabilities(held_out.scores), held_out.target, weight)


def find_class(name: object, classes: Array) -> int:
    """The position of a class that is given as it is, or as a person would type it."""
    texts = [cell_text(label) for label in classes]
    typed = cell_text(name)
    for found in (
        [text == typed for text in texts],
        [name_key(text) == name_key(typed) for text in texts],
        [not np.asarray(name).ndim and label == name for label in classes.tolist()],
    ):
        if sum(found) == 1:
            return found.index(True)
    raise InputError(f"The positive class {shown(typed)} is not among {listed(texts)}.")


def fit_offsets(metric: str | None, rows: ScoredRows, positive: int | None) -> Array | None:
    """What to add to the log probabilities, for the best of the metric on these rows.

    Only one number is fitted, since one for each class would mostly follow chance.
    """
    measure = METRICS.get(metric or "")
    sizes = np.bincount(rows.truth, rows.weight, rows.n_classes)
    if measure is None or np.count_nonzero(sizes) < 2:
        return None
    is_about_all = rows.n_classes > 2 and metric in ("macro_f1", "balanced_accuracy")
    if positive is not None and not is_about_all:
        return _offset_of_one(measure, rows, positive) if sizes[positive] else None
    # A class that no held-out row has is treated as the rarest that one has.
    rarity = np.log(sizes.max() / np.maximum(sizes, sizes[sizes > 0].min()))
    measure = "macro_f1" if measure == "f1" else measure
    values = [getattr(rows.counts(rows.choose(power * rarity)), measure) for power in POWERS]
    return POWERS[np.argmax(values)] * rarity


def _offset_of_one(measure: str, rows: ScoredRows, positive: int) -> Array:
    """The best threshold between one class and the likeliest of the others."""
    lead = rows.log_p[:, positive] - np.delete(rows.log_p, positive, axis=1).max(axis=1)
    ranking = Ranking.of(lead, rows.truth == positive, rows.weight)
    negatives = ranking.answered[-1] - ranking.hits[-1]
    rejected = negatives - (ranking.answered - ranking.hits)
    if measure == "f1":
        values = ranking.f1
    elif measure == "macro_f1":
        values = ranking.f1 + 2 * rejected / (negatives + ranking.answered[-1] - ranking.answered)
    else:
        values = ranking.recall + rejected / negatives
    return -ranking.thresholds[values.argmax()] * (np.arange(rows.n_classes) == positive)
