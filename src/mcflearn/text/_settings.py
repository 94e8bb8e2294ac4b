"""The models that a text search fits and averages, and what the user has fixed of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from mcflearn._core.losses import LOSSES
from mcflearn._io.files.errors import InputError
from mcflearn._selection.goal import MetricScorer
from mcflearn._types import TargetKind
from mcflearn._utils.parameters import check_choice, check_flag, check_non_negative
from mcflearn.linear_model._grid import check_test_corruption
from mcflearn.noise._base import Noise
from mcflearn.noise._blankout import Blankout
from mcflearn.noise._choice import as_noise, checked_level
from mcflearn.text._encoder.model import SentenceEncoder

if TYPE_CHECKING:
    from mcflearn._selection.scorer import Scorer


@dataclass(frozen=True)
class Member:
    """One fit's regularisation. `TextClassifier` describes the fields."""

    noise_level: float
    alpha: float
    character_weight: float
    naive_bayes: float
    encoder_weight: float = 0.0


# Each suits another kind of data. On the development sets of docs/text.md, a weighted average of
# these four came within 0.2% of the error of an average of eleven. The likeliest come first.
MEMBERS = (
    Member(0.7, 0.2, 1.0, 0.9),  # many weak clues, as in reviews
    Member(0.0, 0.4, 1.2, 0.7),  # a few decisive words, as in news topics
    Member(0.5, 0.5, 1.5, 0.0),  # too few texts to a class for naive Bayes
    Member(0.0, 2.0, 0.5, 0.7),  # labels that the text hardly determines
)
# For tags, each of which has few rows on one side and labels that people often leave out, so that
# a stronger penalty pays. Chosen on held-out training rows of the sets of docs/tags.md.
TAG_MEMBERS = (
    Member(0.0, 8.0, 1.5, 0.97),  # many rare tags, each known by a few words
    Member(0.0, 8.0, 1.0, 0.6),  # tags that the text hardly determines
    Member(0.5, 0.8, 1.0, 0.5),  # clean tags, or few texts
)
# With an encoder, two more. Beside the four above, they did as well on the development sets of
# docs/encoder.md as the other choices tried. The second's penalty all but leaves out the n-grams.
JOINT_MEMBER, ENCODER_MEMBER = Member(0.0, 2.0, 0.5, 0.7, 2.8), Member(0.7, 225, 1.0, 0.0, 30)
# Where texts are few, or will lose words, it can pay to hold back harder: by more noise, or by
# leaning on whole words. They took 1% off the error on small samples of the development sets.
CAUTIOUS_MEMBERS = (Member(0.9, 2.0, 1.0, 0.9), Member(0.5, 0.5, 0.3, 0.9))
FEW_TEXTS = 2000
# A rare class has too few texts for the penalties above, which costs little in error but much in
# finding it. Of all pairs of 22 members, this one's average had the best mean average precision on
# held-out training texts of five tags of goemotions. They join in when a metric is asked for.
RARE_CLASS_MEMBERS = (Member(0.0, 8.0, 1.0, 0.0), Member(0.5, 8.0, 1.0, 0.8))
# Past this many stored values times outputs, a fit takes most of a minute, and two members must do.
MOST_WORK = 16e9
# Other noises add far more variance to tf-idf values than blankout does at the same level.
OTHER_LEVEL_SCALE = 0.1
# Beside the squared hinge's. The first two curve less; the last never lets a row go.
ALPHA_SCALES = {"logistic": 1 / 8, "exponential": 1 / 4, "quadratic": 2}


@dataclass(frozen=True)
class Setting:
    """A candidate of the search: a weighted average of members, the weightiest first."""

    members: tuple[Member, ...]
    shares: tuple[float, ...] = (1.0,)
    stacking: bool = False

    @property
    def has_noise(self) -> bool:
        return any(member.noise_level for member in self.members)


@dataclass(frozen=True)
class TextOptions:
    """Checked settings of `tune_text`."""

    loss: str
    noise: str | Noise
    members: tuple[Member, ...]
    shares: tuple[float, ...] | None = None  # None is searched
    stacking: bool | None = None
    lost_shares: Sequence[float] = ()  # of the words of held-out texts
    encoder: SentenceEncoder | None = None
    cautious_members: tuple[Member, ...] = ()
    tag_members: tuple[Member, ...] = ()
    rare_class_members: tuple[Member, ...] = ()
    scorer: "Scorer | MetricScorer | None" = None
    deadline: float = np.inf  # on the monotonic clock
    # Also average the members without noise, for their error.
    against_no_noise: bool = False
    verbose: bool | None = None

    @classmethod
    def checked(
        cls,
        loss: str,
        noise: str | Noise,
        fixed: Mapping[str, float | None],
        test_corruption: object = None,
        average_with: Sequence[Mapping[str, float]] | None = None,
        stacking: bool | None = None,
        encoder: SentenceEncoder | None = None,
    ) -> Self:
        """``fixed`` has fields of `Member`, with None for those that may vary."""
        check_choice("loss", loss, ["auto", *LOSSES])
        loss = "squared_hinge" if loss == "auto" else loss
        noise = "blankout" if isinstance(noise, str) and noise == "auto" else noise
        level = fixed.get("noise_level")
        if isinstance(noise, list | tuple) or (level is not None and np.ndim(level)):
            raise ValueError(
                "noise and noise_level must be one noise and one number, since the columns are "
                f"not known in advance; got {noise!r} and {level!r}."
            )
        instance, lost_shares = as_noise(noise), _lost_shares(test_corruption)
        if encoder is not None and instance.non_negative:
            raise InputError(f"An encoder gives negative numbers, which {noise} noise cannot take.")
        names = _field_names(encoder)
        given = _checked_fields({k: fixed[k] for k in names if fixed.get(k) is not None}, instance)
        stacking = None if stacking is None else check_flag("stacking", stacking)
        if average_with is not None:
            members, shares = _given_average(given, average_with, names, instance)
            return cls(loss, noise, members, shares, stacking, lost_shares, encoder)

        def adapted(members: Sequence[Member]) -> tuple[Member, ...]:
            return tuple(replace(_adapted(m, loss, instance, level), **given) for m in members)

        usual, for_tags = (
            adapted((JOINT_MEMBER, each[0], ENCODER_MEMBER, *each[1:]) if encoder else each)
            for each in (MEMBERS, TAG_MEMBERS)
        )
        others = adapted(CAUTIOUS_MEMBERS), for_tags, adapted(RARE_CLASS_MEMBERS)
        return cls(loss, noise, usual, None, stacking, lost_shares, encoder, *others)

    def members_for(self, n_rows: int, work: float, kind: TargetKind) -> tuple[Member, ...]:
        """``work`` is the stored values times the outputs."""
        if self.shares is not None:
            return self.members
        members = self.tag_members if kind == "tags" else self.members
        if isinstance(self.scorer, MetricScorer) and self.scorer.skewed:
            members += self.rare_class_members
        if n_rows < FEW_TEXTS or self.lost_shares:
            members += self.cautious_members
        return tuple(dict.fromkeys(members))[: 2 if work > MOST_WORK else None]

    def parameters(self, setting: Setting) -> dict[str, Any]:
        """The arguments with which an estimator fits just this candidate."""
        names = _field_names(self.encoder)
        first, *rest = ({name: getattr(m, name) for name in names} for m in setting.members)
        others = zip(rest, setting.shares[1:], strict=True)
        return {
            "loss": self.loss,
            "noise": self.noise,
            **({} if self.encoder is None else {"encoder": self.encoder.name}),
            **first,
            "average_with": [{"share": share, **member} for member, share in others],
            "stacking": setting.stacking,
        }


def _field_names(encoder: SentenceEncoder | None) -> list[str]:
    """The fields of `Member` that matter."""
    return [field.name for field in fields(Member) if encoder or field.name != "encoder_weight"]


def _adapted(member: Member, loss: str, noise: Noise, fixed_level: float | None) -> Member:
    level, alpha = member.noise_level, member.alpha * ALPHA_SCALES.get(loss, 1)
    if fixed_level == 0:
        # The penalty stands in for the noise.
        alpha = round(alpha / (1 - level), 3)
    if not isinstance(noise, Blankout):
        level = round(level * OTHER_LEVEL_SCALE * min(1, noise.level_limit), 3)
    return replace(member, noise_level=level, alpha=alpha)


def _checked_fields(given: Mapping[str, object], noise: Noise) -> dict[str, float]:
    checked = {
        name: float(checked_level(value, noise, 0))
        if name == "noise_level"
        else check_non_negative(name, value)
        for name, value in given.items()
    }
    if checked.get("alpha") == 0:
        raise ValueError("alpha must be above 0, since there are more n-grams than texts.")
    if checked.get("naive_bayes", 0) >= 1:
        raise ValueError(f"naive_bayes must be in [0, 1), got {given['naive_bayes']!r}.")
    return checked


def _given_average(
    first: dict[str, float], others: object, names: list[str], noise: Noise
) -> tuple[tuple[Member, ...], tuple[float, ...]]:
    if len(first) < len(names):
        raise ValueError(f"With average_with, all of {', '.join(names)} must be given too.")
    if not isinstance(others, list | tuple) or not all(
        isinstance(other, Mapping) and set(other) == {"share", *names} for other in others
    ):
        raise ValueError(
            f"average_with must be a list of dicts of share, {', '.join(names)}, as in "
            f"best_params_; got {others!r}."
        )
    shares = [other["share"] for other in others]
    if (
        not all(isinstance(share, Real) and float(share) > 0 for share in shares)
        or not sum(shares) < 1
    ):
        raise ValueError(f"The shares of average_with must be above 0 and sum to under 1: {shares}")
    rest = [_checked_fields({name: other[name] for name in names}, noise) for other in others]
    return tuple(Member(**each) for each in (first, *rest)), (1.0 - sum(shares), *shares)


def _lost_shares(test_corruption: object) -> list[float]:
    if (test := check_test_corruption(test_corruption)) is None:
        return []
    check_choice("test_corruption's noise", test[0], ("deletion", "missing", "blankout"))
    return list(test[1])
