"""From texts straight to a linear model's scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mcflearn._types import Array, Matrix
from mcflearn._utils.products import rounded_product
from mcflearn.text._tokens.vocabulary import Vocabulary
from mcflearn.text._tokens.warming import warmth

if TYPE_CHECKING:
    from mcflearn.text._tokens.compiled import CompiledScorer


@dataclass(frozen=True, eq=False, repr=False)
class TextScorer:
    """Computes ``vocabulary.transform(texts) @ weights`` in float32, a few rows at a time.

    ``weights`` is dense or CSR, of shape (n_features, n_outputs). Keep one scorer for each
    model, since it prepares the weights on first use.
    """

    vocabulary: Vocabulary
    weights: Matrix

    def __call__(self, texts: list[str], n_jobs: int | None = None) -> Array:
        if (warmth.compiled or warmth.repays(sum(map(len, texts)))) and self._compiled:
            return self._compiled.scores(texts, n_jobs)
        blocks = self.vocabulary.transform_blocks(texts)
        return np.concatenate([rounded_product(rows, self.weights) for rows in blocks])

    def __getstate__(self) -> dict[str, object]:
        return {"vocabulary": self.vocabulary, "weights": self.weights}

    @cached_property
    def _compiled(self) -> "CompiledScorer | None":
        from mcflearn.text._tokens.compiled import CompiledScorer

        tables = self.vocabulary.compiled
        return None if tables is None else CompiledScorer(tables, self.weights)
