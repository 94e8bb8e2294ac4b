"""What to fit: the user's choices, with everything left to "auto" settled from the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.linalg.column_stats import ColumnStats
from mcflearn._core.losses import LOSSES, Loss
from mcflearn._types import Array
from mcflearn.noise import CenteredBlankout
from mcflearn.noise._base import Level
from mcflearn.noise._choice import NoiseSpec, checked_level, parse_groups
from mcflearn.noise._corruption import Corruption

# The most that the odds q / (1 - q) of the automatic noise reach outside count-like columns.
MEASUREMENT_ODDS = 0.05
# The columns for each row at which the automatic noise stops growing.
WIDEST = 5
# Up to this share of count columns may be common words, with means of up to so many deviations.
COMMONEST_SHARE, COMMONEST_MEAN = 0.1, 4
# A multinomial fit holds up to twenty arrays of classes by rows and features: 640 MB at this size.
# Past both limits, multi_class="auto" is one-vs-rest, which fits a few classes at a time.
MANY_CLASSES, MOST_MULTINOMIAL_VALUES = 256, 4_000_000


@dataclass(frozen=True)
class ChosenNoise:
    noise: NoiseSpec  # as the ``noise`` argument would give it
    level: Level | None
    corruption: Corruption


@dataclass(frozen=True)
class ChosenLoss:
    name: str
    approximation: str | None
    multi_class: str | None  # None for two classes and for regression
    form: Loss

    def as_binary(self) -> "ChosenLoss":
        forms = LOSSES[self.name]
        approximation = next(key[0] for key, form in forms.items() if type(form) is type(self.form))
        return ChosenLoss(self.name, self.approximation, None, forms[approximation, False])


@dataclass(frozen=True)
class FitConfig:
    loss: ChosenLoss
    noise: ChosenNoise
    alpha: float
    # (n_features,), or (n_outputs, n_features), or a function that gives the rows of the latter
    # for a slice of outputs. Its factors should lie between about 1e-4 and 1e4.
    penalty_factor: Array | Callable[[slice], Array] | None
    fit_intercept: bool
    tol: float
    max_iter: int
    n_fits: float = 1  # about how many fits a search makes on the same rows


def choose_noise(
    noise: NoiseSpec,
    level: Level | None,
    columns: ColumnStats,
    names: Any = None,
    for_classes: bool = True,
) -> ChosenNoise:
    if isinstance(noise, str) and noise == "auto":
        noise, level = _automatic_noise(level, columns, for_classes)
    groups = parse_groups(noise, level, columns.negative, names)
    level = None if isinstance(noise, list | tuple) else groups[0][1]
    return ChosenNoise(noise, level, Corruption.of(groups, columns.mean))


def count_like(columns: ColumnStats) -> Array:
    """The columns in which zero means absent.

    Blankout penalises ``mean^2 + variance``, so it suits columns whose mean is no larger than
    their spread, as in any that is at least half zeros. Where nearly all columns are like that,
    the few commonest words are let in too.
    """
    squared_mean = columns.mean**2
    mostly_zero = (squared_mean <= (1 + 1e-9) * columns.variance) & ~columns.negative
    n_others = len(columns) - np.count_nonzero(mostly_zero)
    if 0 < n_others <= COMMONEST_SHARE * columns.n_occupied:
        return (squared_mean <= COMMONEST_MEAN**2 * columns.variance) & ~columns.negative
    return mostly_zero


def _automatic_noise(
    level: Level | None, columns: ColumnStats, for_classes: bool
) -> tuple[NoiseSpec, Level | None]:
    counts = count_like(columns)
    levels: Sequence[Level] = [level, level]
    if level is None:
        # Noise does not fade as rows are added, as a penalty does, so its default has to.
        width = min(columns.n_occupied / columns.total_weight, WIDEST)
        # Shrunken weights seldom change a class that counts predict. They do spoil a number, or a
        # difference between measurements, so there the noise waits until rows are really scarce.
        cautious_odds = (width / WIDEST) ** 2
        # Small values, such as tf-idf's, are held back more than enough by the penalty.
        count_odds = (
            min(width**2 if for_classes else cautious_odds, 1) * min(1, columns.typical_value) ** 2
        )
        levels = [odds / (1 + odds) for odds in (count_odds, min(cautious_odds, MEASUREMENT_ODDS))]
    if counts.all():
        return "blankout", levels[0]
    if not (counts & columns.occupied).any():
        return "centered_blankout", levels[1]
    if level is not None and np.ndim(level):
        level = checked_level(level, CenteredBlankout(), len(columns))
        levels = level[counts], level[~counts]
    return [
        ("blankout", levels[0], np.flatnonzero(counts)),
        ("centered_blankout", levels[1], np.flatnonzero(~counts)),
    ], None


def choose_loss(
    name: str, approximation: str, multi_class: str, training: TrainingSet, corruption: Corruption
) -> ChosenLoss:
    forms = LOSSES[name]
    many = training.kind == "tags" or (training.kind == "classes" and training.n_outputs > 1)
    has_multinomial = any(multinomial for _, multinomial in forms)
    if multi_class == "multinomial" and not has_multinomial:
        raise ValueError(
            f"multi_class='multinomial' needs loss='logistic', got loss={name!r}; use 'ovr'."
        )
    if multi_class == "auto" and _is_too_large_for_multinomial(training):
        multi_class = "ovr"
    multinomial = many and has_multinomial and multi_class != "ovr" and training.kind != "tags"
    chosen: str | None = approximation
    if (None, False) in forms:
        chosen = None
    elif approximation == "auto":
        chosen = (
            "jensen" if not many and _suits_jensen(training.columns, corruption) else "gaussian"
        )
    # Without noise both forms are the plain logistic loss, which the Gaussian one computes faster.
    form = forms["gaussian" if chosen and corruption.is_clean else chosen, multinomial]
    return ChosenLoss(
        name, chosen, ("multinomial" if multinomial else "ovr") if many else None, form
    )


def _is_too_large_for_multinomial(training: TrainingSet) -> bool:
    columns = training.columns
    values = training.n_outputs * (columns.n_rows + columns.n_occupied)
    return training.n_outputs > MANY_CLASSES and values > MOST_MULTINOMIAL_VALUES


def _suits_jensen(columns: ColumnStats, corruption: Corruption) -> bool:
    """The bound is cheap where values repeat and zeros stay zeros: on counts."""
    return columns.whole_numbers and corruption.at_zero is None and not corruption.covariances
