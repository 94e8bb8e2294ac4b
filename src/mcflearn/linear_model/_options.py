"""The settings that every fit of an estimator or a search shares."""

from dataclasses import dataclass
from functools import partial

from numpy.typing import ArrayLike

from mcflearn._core.fitting.config import FitConfig, choose_loss, choose_noise
from mcflearn._core.fitting.training import TrainingSet
from mcflearn._core.losses import LOSSES
from mcflearn._types import Array
from mcflearn._utils.parameters import (
    check_choice,
    check_count,
    check_flag,
    check_non_negative,
    check_penalty_factor,
)
from mcflearn.noise._base import Noise
from mcflearn.noise._choice import NoiseSpec

APPROXIMATIONS = ("auto", "jensen", "gaussian")
MULTI_CLASS = ("auto", "ovr", "multinomial")


@dataclass(frozen=True, eq=False)
class FitOptions:
    """As the user gave them; `config` checks them. The defaults are those of `MCFClassifier`."""

    approximation: str = "auto"
    multi_class: str = "auto"
    penalty_factor: ArrayLike | None = None
    fit_intercept: bool = True
    tol: float = 1e-3
    max_iter: int = 200
    feature_names: Array | None = None

    def config(
        self,
        training: TrainingSet,
        loss: str,
        noise: NoiseSpec,
        level: ArrayLike | None,
        alpha: float,
        multi_class: str | None = None,
    ) -> FitConfig:
        """One fit's configuration, with whatever is "auto" settled from the training rows."""
        for_classes = training.class_weights is not None
        choose = partial(
            choose_noise, noise, level, training.columns, self.feature_names, for_classes
        )
        # The same object again lets a search over alpha reuse the matrices built for it.
        repeats = isinstance(level, float) and isinstance(noise, str | Noise)
        chosen_noise = training.cached("noise", (noise, level), choose) if repeats else choose()
        chosen_loss = choose_loss(
            check_choice("loss", loss, LOSSES),
            check_choice("approximation", self.approximation, APPROXIMATIONS),
            check_choice("multi_class", multi_class or self.multi_class, MULTI_CLASS),
            training,
            chosen_noise.corruption,
        )
        n_outputs = None if chosen_loss.form.multinomial else training.n_outputs
        return FitConfig(
            chosen_loss,
            chosen_noise,
            check_non_negative("alpha", alpha),
            check_penalty_factor(self.penalty_factor, len(training.columns), n_outputs),
            check_flag("fit_intercept", self.fit_intercept),
            check_non_negative("tol", self.tol),
            check_count("max_iter", self.max_iter),
        )
