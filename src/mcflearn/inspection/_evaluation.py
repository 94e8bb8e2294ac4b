"""A model's results on labelled rows, gathered batch by batch."""

import heapq
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from mcflearn._io.files import InputError, Table, concatenate
from mcflearn._io.files.errors import counted, listed
from mcflearn._selection.measures import (
    SMALLEST_PROBABILITY,
    Counts,
    defined,
    is_skewed,
    rarer_class,
)
from mcflearn._selection.metrics import rmse_interval, root_mean_square, share_interval
from mcflearn._types import Array
from mcflearn._utils.tags.format import TagFormat
from mcflearn.inspection._ranking import KeptProbabilities, PrecisionRecall
from mcflearn.linear_model._predictor import Predictor
from mcflearn.noise._damage import Damage
from mcflearn.tables._columns.formats import ColumnFormat
from mcflearn.tables._columns.target import read_target

N_MISTAKES = 20
CALIBRATION_BINS = 10
SAMPLE_ROWS = 2000
LOST_SHARES = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9)


class Mistake(NamedTuple):
    size: float  # the probability of the wrong class, or the distance from the true number
    where: str
    actual: str | float
    predicted: str | float
    cells: dict[str, str]  # the ids, and the columns that the model reads


class Evaluation:
    """Keeps a few numbers for each row, the worst mistakes and, if asked, a sample of rows."""

    def __init__(self, predictor: Predictor, keep_sample: bool = False) -> None:
        if predictor.kind == "number" and predictor.n_outputs > 1:
            raise InputError("This model predicts several numbers. Evaluate it from Python.")
        self.predictor, self.is_class = predictor, predictor.kind == "classes"
        # The model's classes, then any others that the rows bring.
        self.places = {label: place for place, label in enumerate(predictor.labels)}
        self.mistakes: list[Mistake] = []
        self.rows = self.unlabelled = self.featureless = 0
        self._parts: list[tuple[Array, ...]] = []
        self._probabilities = KeptProbabilities()
        self._answered = self._answered_rightly = 0
        self._keep_sample = keep_sample
        # A model that was not trained on such a column leaves its format to the first batch.
        stored = predictor.target_format
        self._format: ColumnFormat | TagFormat | None = (
            stored if isinstance(stored, ColumnFormat) else None
        )
        self._sample: tuple[Table, Array, Array] | None = None  # rows, truth, random keys
        self._rng = np.random.default_rng(0)

    def add(self, table: Table) -> list[str]:
        """Take in a batch, and return what the user should be told of it."""
        predictor = self.predictor
        task = "class" if self.is_class else "number"
        target = read_target(table, predictor.target, task, predictor.labels, format=self._format)
        self._format = target.format
        table = table.take(target.rows)
        predictions = predictor.predict(table)
        self.rows += len(table)
        self.unlabelled += target.unlabelled
        self.featureless += int((~predictions.known).sum())
        if len(table):
            self._record(table, target.values, predictions.scores)
        return [*target.notes, *predictions.notes]

    def _record(self, table: Table, truth: Array, scores: Array) -> None:
        guess = self._guess(scores)
        if self.is_class:
            truth = np.array([self.places.setdefault(y, len(self.places)) for y in truth])
            log_p, rows = self.predictor.log_probabilities(scores), np.arange(len(table))
            chances = np.c_[self.predictor.probabilities(scores), np.zeros(len(table))]
            of_truth = chances[rows, np.minimum(truth, chances.shape[1] - 1)]
            self._parts.append((truth, guess, confidence := chances[rows, guess], of_truth))
            self._probabilities.add(log_p, truth)
            answered = self.predictor.answered(scores, guess, table)
            self._answered += int(answered.sum())
            self._answered_rightly += int((truth == guess)[answered].sum())
            sizes = np.where(truth != guess, confidence, 0)
        else:
            self._parts.append((truth, guess))
            sizes = np.abs(guess - truth)
        self._keep_mistakes(table, truth, guess, sizes)
        if self._keep_sample:
            self._add_to_sample(table, truth)

    def columns(self) -> tuple[Array, ...]:
        """Truth and guess; for classes also the probability of the guess and of the truth."""
        self._parts = [tuple(map(np.concatenate, zip(*self._parts, strict=True)))]
        return self._parts[0]

    def summary(self) -> dict[str, Any]:
        """What ``evaluate --json`` prints."""
        truth, guess, *_ = self.columns()
        head = {"rows": self.rows, "error": self._error(truth, guess)}
        measures = self._class_measures if self.is_class else self._number_measures
        left = {"unlabelled_rows": self.unlabelled, "rows_without_known_features": self.featureless}
        return head | left | measures(head["error"])

    def closing_notes(self) -> list[str]:
        notes, n_known = [], len(self.predictor.labels)
        if unknown := list(self.places)[n_known:]:
            rows = counted(int((self.columns()[0] >= n_known).sum()), "row")
            notes.append(f"The model never saw the label {listed(unknown)}: {rows} counted wrong.")
        if self.featureless:
            notes.append(f"{counted(self.featureless, 'row')} had no feature that the model knows.")
        return notes

    def confusion(self) -> Counter[tuple[int, int]]:
        return Counter(zip(*(column.tolist() for column in self.columns()[:2]), strict=True))

    def calibration(self) -> tuple[Array, Array, Array]:
        """Mean confidence, accuracy and rows, in each tenth of confidence that has rows."""
        truth, guess, confidence, _ = self.columns()
        bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        rows = np.bincount(bins)
        stated, right = (np.bincount(bins, w)[rows > 0] for w in (confidence, truth == guess))
        return stated / rows[rows > 0], right / rows[rows > 0], rows[rows > 0]

    def coverage(self, n_points: int = 100) -> tuple[Array, Array, Array]:
        """Thresholds of confidence, the share of rows that reach each, and their accuracy."""
        truth, guess, confidence, _ = self.columns()
        order = np.argsort(-confidence)
        falling = confidence[order]
        thresholds = falling[
            np.ceil(np.arange(1, n_points + 1) * self.rows / n_points).astype(int) - 1
        ]
        # Rows of equal confidence are answered together or not at all.
        kept = np.searchsorted(-falling, -thresholds, side="right")
        return thresholds, kept / self.rows, (truth == guess)[order].cumsum()[kept - 1] / kept

    def precision_recall(self) -> PrecisionRecall | None:
        """None for numbers, and where no row has the positive class."""
        if not self.is_class:
            return None
        return self._probabilities.curve(self._positive(), self.predictor.labels)

    def _positive(self) -> int | None:
        """The model's own. One that has none takes the rarer of two classes in these rows."""
        if self.predictor.positive is not None:
            return self.predictor.positive
        n_classes = len(self.predictor.labels)
        return rarer_class(np.bincount(self.columns()[0], minlength=n_classes)[:n_classes])

    def robustness(self, balanced: bool = False) -> tuple[list[float], int]:
        """The error at each of `LOST_SHARES`, and the number of rows that it was measured on.

        ``balanced`` gives each class the same total weight.
        """
        assert self._sample is not None
        table, truth, _ = self._sample
        damages = [Damage(share, 0, self.predictor.lost_as_zero) for share in LOST_SHARES]
        scores = self.predictor.damaged_scores(table, damages)
        guesses = map(self._guess, scores)
        if balanced:
            weight = 1 / np.bincount(truth)[truth]
            return [float(np.average(g != truth, weights=weight)) for g in guesses], len(table)
        return [self._error(truth, guess) for guess in guesses], len(table)

    def _guess(self, scores: Array) -> Array:
        chosen = self.predictor.choose(scores)
        return chosen if self.is_class else chosen[:, 0]

    def _error(self, truth: Array, guess: Array) -> float:
        return float(np.mean(truth != guess)) if self.is_class else root_mean_square(guess - truth)

    def _class_measures(self, error: float) -> dict[str, Any]:
        truth, guess, _, of_truth = self.columns()
        counts, positive = (
            Counts.of(truth, guess, np.ones(self.rows), len(self.places)),
            self._positive(),
        )
        figures = zip(counts.actual, counts.precision, counts.recall, counts.f1, strict=True)
        classes: dict[str, dict[str, Any]] = {
            label: {"rows": int(n), "precision": defined(p), "recall": defined(r), "f1": defined(f)}
            for label, (n, p, r, f) in zip(self.places, figures, strict=True)
        }
        ranking = self._probabilities.rows().ranking_measures(positive)
        stated, accuracy, rows = self.calibration()
        return {
            "interval": share_interval(error, self.rows),
            "baseline_error": float(1 - counts.actual.max() / self.rows),
            "accuracy": 1 - error,
            "macro_f1": counts.macro_f1,
            "balanced_accuracy": counts.balanced_accuracy,
            "skewed": is_skewed(counts.actual),
            "positive_class": None if positive is None else self.predictor.labels[positive],
            "f1": None if positive is None else defined(counts.f1[positive]),
            **{name: defined(value) for name, value in ranking.items()},
            "min_precision": getattr(self.predictor.rule, "min_precision", None),
            "coverage": self._answered / self.rows,
            "precision": self._answered_rightly / self._answered if self._answered else None,
            "log_loss": float(-np.log(np.maximum(of_truth, SMALLEST_PROBABILITY)).mean()),
            "calibration_error": float(np.abs(stated - accuracy) @ rows / self.rows),
            "classes": classes,
        }

    def _number_measures(self, error: float) -> dict[str, Any]:
        truth, guess = self.columns()
        spread = root_mean_square(truth - truth.mean())
        return {
            "interval": rmse_interval(error, guess - truth, self.rows),
            "baseline_error": spread,
            "mean_absolute_error": float(np.abs(guess - truth).mean()),
            "r2": 1 - min(error / spread, 1e150) ** 2 if spread else None,
        }

    def _keep_mistakes(self, table: Table, truth: Array, guess: Array, sizes: Array) -> None:
        rows = np.sort(np.argsort(-sizes, kind="stable")[:N_MISTAKES])
        rows = rows[sizes[rows] > 0]
        worst, labels = table.take(rows), list(self.places)
        names = [*filter(worst.find, self.predictor.ids), *self.predictor.features.columns]
        cells = {name: worst.strings(name) for name in names}
        for place, row in enumerate(rows):
            pair = [labels[v] if self.is_class else v for v in (truth.item(row), guess.item(row))]
            content = {name: column[place] for name, column in cells.items()}
            self.mistakes.append(
                Mistake(float(sizes[row]), table.where(row), pair[0], pair[1], content)
            )
        self.mistakes = heapq.nlargest(N_MISTAKES, self.mistakes, key=lambda m: m.size)

    def _add_to_sample(self, table: Table, truth: Array) -> None:
        """The rows with the lowest random keys are a fair sample, however the file is sorted."""
        keys = self._rng.random(len(table))
        if self._sample is not None:
            table = concatenate([self._sample[0], table])
            truth, keys = np.append(self._sample[1], truth), np.append(self._sample[2], keys)
        rows = np.sort(keys.argsort()[:SAMPLE_ROWS])
        self._sample = table.take(rows), truth[rows], keys[rows]
