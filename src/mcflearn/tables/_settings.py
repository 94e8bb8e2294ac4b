"""The table estimators' parameters, checked, with the time at which searching must stop."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from mcflearn._core.losses import LOSSES
from mcflearn._selection.goal import NO_GOAL, Goal
from mcflearn._utils.parameters import check_choice, check_non_negative
from mcflearn.noise import Blankout, Deletion, Noise
from mcflearn.noise._choice import as_noise, checked_level
from mcflearn.text._encoder.model import SentenceEncoder


@dataclass(frozen=True)
class Settings:
    loss: str
    noise: Any
    noise_level: float | None
    missing_share: float
    missing_as: str
    class_weight: Any
    random_state: Any
    n_jobs: int | None
    verbose: bool | None
    deadline: float = np.inf  # on the monotonic clock
    encoder: SentenceEncoder | None = None
    goal: Goal = NO_GOAL

    def __post_init__(self) -> None:
        check_choice("loss", self.loss, ("auto", *LOSSES))
        check_choice("missing_as", self.missing_as, ("empty", "zero"))
        checked_level(self.noise_level, self.fixed_noise or Blankout(), 0)
        if not isinstance(self.missing_share, Real) or not 0 <= float(self.missing_share) < 1:
            raise ValueError(f"missing_share must be in [0, 1), got {self.missing_share!r}.")

    @classmethod
    def of(cls, parameters: Mapping[str, Any]) -> Self:
        """From an estimator's parameters, by name. The time budget starts now."""
        settings = cls(
            parameters.get("loss", "auto"),
            parameters["noise"],
            parameters["noise_level"],
            parameters["missing_share"],
            parameters["missing_as"],
            parameters.get("class_weight"),
            parameters["random_state"],
            parameters["n_jobs"],
            parameters["verbose"],
            goal=Goal.of(parameters),
        )
        if parameters["time_budget"] is None:
            return settings
        budget = check_non_negative("time_budget", parameters["time_budget"])
        return replace(settings, deadline=time.monotonic() + budget)

    @property
    def fixed_noise(self) -> Noise | None:
        return None if self.noise == "auto" else as_noise(self.noise)

    @property
    def zero_matters(self) -> bool:
        """Whether numbers must keep their zero, because the noise or the damage lands there."""
        noise = self.fixed_noise
        to_zero = isinstance(noise, Blankout | Deletion) and not noise.centered
        return to_zero or self.counts_matter or self.missing_as == "zero"

    @property
    def counts_matter(self) -> bool:
        return self.fixed_noise is not None and self.fixed_noise.non_negative

    @property
    def time_left(self) -> float | None:
        return None if self.deadline == np.inf else max(0, self.deadline - time.monotonic())

    def with_time(self, share: float) -> Self:
        """These settings, with a share of the time that is left."""
        left = self.time_left
        return self if left is None else replace(self, deadline=time.monotonic() + share * left)

    def test_corruption(self, dense: bool) -> tuple[str, float] | None:
        """Lost words and counts read as zero. So, in effect, do numbers that are centred."""
        if not self.missing_share:
            return None
        kind = "missing" if dense and self.missing_as == "empty" else "deletion"
        return kind, float(self.missing_share)
