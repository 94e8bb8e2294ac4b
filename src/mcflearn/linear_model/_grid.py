"""The candidates of a search: the user's, or ones that suit the data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from mcflearn._core.linalg.column_stats import ColumnStats
from mcflearn._core.losses import LOSSES
from mcflearn._selection.corruption import TestCorruption
from mcflearn._utils.parameters import check_choice, check_non_negative
from mcflearn.noise import Blankout, Noise
from mcflearn.noise._choice import as_noise, checked_level

Noises: TypeAlias = (
    str | Noise | Sequence[str | Noise] | Mapping[str | Noise, Sequence[float] | None]
)

# The levels to try: of a noise whose level is a probability, and in units of any other's default.
PROBABILITIES = (0.02, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9)
SCALES = (1 / 64, 1 / 16, 1 / 4, 1, 4)
# The loss changes slowly with the penalty, and a walk visits only a few of these.
ALPHA_STEPS = 4.0 ** np.arange(-16, 17)
# The logistic loss curves a quarter as much as the squared ones at most, and less once it fits.
LOGISTIC_CURVATURE = 1 / 16


@dataclass(frozen=True)
class Candidate:
    loss: str
    multi_class: str | None  # None for two classes and for regression
    noise: str | Noise
    noise_level: float
    alpha: float


@dataclass(frozen=True)
class ParameterGrid:
    """One loss under one noise. Level 0 has a grid of its own, with its own best penalty."""

    loss: str
    noise: str | Noise
    levels: Sequence[float]
    alphas: Sequence[float]
    multi_class: str | None = None

    def candidate(self, level: float, alpha: float) -> Candidate:
        return Candidate(self.loss, self.multi_class, self.noise, level, alpha)


def check_test_corruption(test_corruption: object) -> TestCorruption | None:
    if test_corruption is None:
        return None
    if not isinstance(test_corruption, tuple | list) or len(test_corruption) != 2:
        raise ValueError(
            "test_corruption must be (noise, level) or (noise, [levels]), such as "
            f"('missing', 0.5); got {test_corruption!r}."
        )
    noise, levels = test_corruption
    try:
        return noise, _levels(_training_noise(noise), np.atleast_1d(levels).tolist())
    except ValueError as error:
        raise ValueError(f"In test_corruption, which also takes 'missing': {error}") from None


def parameter_grids(
    losses: str | Sequence[str] | None,
    noises: Noises | None,
    alphas: ArrayLike | None,
    test: TestCorruption | None,
    columns: ColumnStats,
) -> list[ParameterGrid]:
    """Noisy ones come first, as the likelier winners if time runs out."""
    losses = ["logistic"] if losses is None else _listed("losses", losses)
    levels = _noise_levels(noises, test)
    noisy, clean = [], []
    for loss in losses:
        check_choice("losses", loss, LOSSES)
        if alphas is None:
            penalties = (_central_alpha(loss, columns) * ALPHA_STEPS).tolist()
        else:
            penalties = sorted({check_non_negative("alphas", a) for a in _listed("alphas", alphas)})
        for noise, tried in levels.items():
            if positive := [level for level in tried if level > 0]:
                noisy.append(ParameterGrid(loss, noise, positive, penalties))
        clean.append(ParameterGrid(loss, next(iter(levels)), [0.0], penalties))
    return noisy + clean


def _noise_levels(noises: Any, test: TestCorruption | None) -> dict[str | Noise, list[float]]:
    expected = []
    if noises is None:
        noises = "auto" if test is None else _training_noise(test[0])
        if test is not None:
            # The error on corrupted rows turns sharply with the level, so the grid is finer.
            limit = _instance(noises).level_limit
            expected = test[1] + ([0.4 * limit, 0.6 * limit] if np.isfinite(limit) else [])
    if not isinstance(noises, Mapping):
        names = _listed("noises", noises)
        if not all(isinstance(name, str | Noise) for name in names):
            raise ValueError(
                f"noises must be noises, or a dict from noises to levels; got {noises!r}."
            )
        noises = dict.fromkeys(names)
    return {
        noise: _levels(noise, _usual_levels(noise) + expected if levels is None else levels)
        for noise, levels in _listed("noises", list(noises.items()))
    }


def _training_noise(test_noise: str | Noise) -> str | Noise:
    return (
        "centered_blankout"
        if isinstance(test_noise, str) and test_noise == "missing"
        else test_noise
    )


def _instance(noise: str | Noise) -> Noise:
    return Blankout() if isinstance(noise, str) and noise == "auto" else as_noise(noise)


def _usual_levels(noise: str | Noise) -> list[float]:
    instance = _instance(noise)
    if np.isfinite(instance.level_limit):
        return [instance.level_limit * share for share in PROBABILITIES]
    return [instance.default_level * scale for scale in SCALES]


def _levels(noise: str | Noise, levels: Sequence[float]) -> list[float]:
    levels = _listed("levels", levels)
    if any(map(np.ndim, levels)):
        raise ValueError(f"Each level to search must be one number, got {levels!r}.")
    return sorted({float(checked_level(level, _instance(noise), 0)) for level in levels})


def _central_alpha(loss: str, columns: ColumnStats) -> float:
    """Near the rows' squared length, by a mean that one huge column cannot dominate."""
    variances = columns.variance[columns.variance > 0]
    size = len(variances) * np.exp(np.log(variances).mean()) if len(variances) else 1.0
    size *= min(1, columns.total_weight / columns.n_rows)
    size *= LOGISTIC_CURVATURE if loss == "logistic" else 1
    return float(4.0 ** np.round(np.log(size) / np.log(4)))


def _listed(name: str, value: Any) -> list[Any]:
    items = list(value) if np.iterable(value) and not isinstance(value, str) else [value]
    if not items:
        raise ValueError(f"{name} must have at least one entry, got {value!r}.")
    return items
