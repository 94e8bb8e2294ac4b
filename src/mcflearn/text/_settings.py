"""Where the text classifier's search starts, and the paths that it may take from there."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mcflearn._core.losses import LOSSES
from mcflearn._utils.parameters import check_choice
from mcflearn.noise import Blankout
from mcflearn.noise._choice import as_noise, checked_level

# (blankout level, alpha), from weak to strong. The best values of the two rise together, so one
# ladder does the work of a grid.
STRENGTHS = [(0.0, 0.1), (0.3, 0.2), (0.5, 0.25), (0.6, 0.7), (0.75, 1.5), (0.85, 4), (0.9, 16)]
MANY_CLASS_RUNG, TWO_CLASS_RUNG = 2, 3
# Other noises add far more variance to tf-idf values than blankout does at the same level.
OTHER_LEVELS = [0.0, 0.01, 0.03, 0.1, 0.3, 0.6]
OTHER_RUNG = 2
ALPHA_STEPS = 2.0 ** np.arange(1, 9)
# These losses curve less than the squared ones, and need less of a penalty.
ALPHA_SCALES = {"logistic": 1 / 8, "exponential": 1 / 4}
# The weight of the character n-grams beside the words': usually, and as tried on short texts.
CHARACTER_WEIGHT, HEAVY_CHARACTER_WEIGHT = 0.7, 1.4

Change = dict[str, Any]
# Paths that lead opposite ways from the best setting so far, the likelier one first.
Axis = Callable[["Setting"], list[list[Change]]]


@dataclass(frozen=True)
class Setting:
    loss: str
    noise: Any
    noise_level: float
    alpha: float
    character_weight: float


@dataclass(frozen=True)
class Choices:
    """What the user has fixed. None is left to the search."""

    loss: str | None
    noise: Any
    level: float | None

    @classmethod
    def checked(cls, loss: Any, noise: Any, level: Any) -> "Choices":
        check_choice("loss", loss, ["auto", *LOSSES])
        noise = "blankout" if isinstance(noise, str) and noise == "auto" else noise
        if isinstance(noise, list | tuple) or np.ndim(level):
            raise ValueError(
                "noise and noise_level must be one noise and one number, since the columns are "
                f"not known in advance; got {noise!r} and {level!r}."
            )
        instance = as_noise(noise)
        level = None if level is None else float(checked_level(level, instance, 0))
        return cls(None if loss == "auto" else loss, noise, level)

    def plan(self, n_classes: int, long_texts: bool) -> tuple[Setting, list[Axis]]:
        """The first setting to try, and the axes to explore in turn."""
        rung = TWO_CLASS_RUNG if n_classes == 2 else MANY_CLASS_RUNG
        level, alpha = STRENGTHS[rung]
        loss = self.loss or "squared_hinge"
        scale = ALPHA_SCALES.get(loss, 1)
        start = Setting(loss, self.noise, level, alpha * scale, CHARACTER_WEIGHT)
        axes: list[Axis]
        if self.level is not None:
            start, axes = replace(start, noise_level=self.level), [_alphas]
        elif isinstance(noise := as_noise(self.noise), Blankout):
            ladder = [{"noise_level": q, "alpha": a * scale} for q, a in STRENGTHS]
            axes = [lambda _: _both_ways(ladder, rung, up_first=n_classes == 2)]
        else:
            ladder = [{"noise_level": q * min(1, noise.level_limit)} for q in OTHER_LEVELS]
            start = replace(start, noise_level=ladder[OTHER_RUNG]["noise_level"])
            axes = [lambda _: _both_ways(ladder, OTHER_RUNG, up_first=False), _alphas]

        characters = 0.0 if long_texts else HEAVY_CHARACTER_WEIGHT
        axes.append(lambda _: [[{"character_weight": characters}]])
        # With many classes a fit is dear, and the logistic loss has not been seen to win.
        if self.loss is None and n_classes == 2:
            axes.append(_logistic)
        return start, axes


def _both_ways(ladder: list[Any], rung: int, up_first: bool) -> list[list[Change]]:
    up, down = ladder[rung + 1 :], ladder[:rung][::-1]
    return [up, down] if up_first else [down, up]


def _alphas(best: Setting) -> list[list[Change]]:
    return [[{"alpha": best.alpha * float(step) ** way} for step in ALPHA_STEPS] for way in (1, -1)]


def _logistic(best: Setting) -> list[list[Change]]:
    return [[{"loss": "logistic", "alpha": best.alpha * ALPHA_SCALES["logistic"]}]]
