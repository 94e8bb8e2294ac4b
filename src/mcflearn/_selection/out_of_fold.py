"""Scores of rows by models that were not trained on them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from mcflearn._types import Array, TargetKind


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """A row appears more than once if it was corrupted several times, or held out by two folds."""

    rows: Array  # (n,) row numbers in the whole data set
    scores: Array  # (n, n_outputs)
    target: Array  # (n,) class numbers, or (n, n_outputs) numbers or booleans for tags
    weight: Array  # (n,)

    def __post_init__(self) -> None:
        # `Data` keeps tags sparse. Beside the dense scores there is nothing to save.
        if hasattr(self.target, "toarray"):
            object.__setattr__(self, "target", self.target.toarray())

    @property
    def kind(self) -> TargetKind:
        if self.target.ndim == 1:
            return "classes"
        return "tags" if self.target.dtype == bool else "number"

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def take(self, which: Array | slice) -> Self:
        """Some of the entries, by position or by mask."""
        return type(self)(*(getattr(self, field.name)[which] for field in fields(self)))

    def by_row(self, n_rows: int) -> Array:
        """Each training row's scores, as (n_rows, n_outputs), and NaN if it was never held out."""
        scores = np.full((n_rows, self.scores.shape[1]), np.nan)
        scores[self.rows] = self.scores
        return scores
