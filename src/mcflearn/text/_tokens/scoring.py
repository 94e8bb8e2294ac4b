"""From texts straight to a linear model's scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mcflearn._types import Array, Matrix
from mcflearn.text._tokens.inputs import Texts, check_texts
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

    def __call__(self, texts: Texts, n_jobs: int | None = None) -> Array:
        texts = check_texts(texts)
        if (warmth.compiled or warmth.repays(sum(map(len, texts)))) and self._compiled:
            return self._compiled.scores(texts, n_jobs)
        return np.concatenate(list(map(self._multiply, self.vocabulary.transform_blocks(texts))))

    def __getstate__(self) -> dict[str, object]:
        return {"vocabulary": self.vocabulary, "weights": self.weights}

    def _multiply(self, rows: Matrix) -> Array:
        """Sum in float64, as the kernels do, so that the order of the terms leaves no trace."""
        is_used = np.zeros(rows.shape[1], dtype=bool)
        is_used[rows.indices] = True
        used = is_used.nonzero()[0]
        product = rows[:, used].astype(np.float64) @ self.weights[used].astype(np.float32)
        return (product if isinstance(product, np.ndarray) else product.toarray()).astype(
            np.float32
        )

    @cached_property
    def _compiled(self) -> "CompiledScorer | None":
        from mcflearn.text._tokens.compiled import CompiledScorer

        tables = self.vocabulary.compiled
        return tables and CompiledScorer(tables, self.weights)
