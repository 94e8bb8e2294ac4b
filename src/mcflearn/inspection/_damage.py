"""Corrupted copies of whatever a model predicts from: matrices, mixed dataframes and texts."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from mcflearn._core.fitting.config import choose_noise
from mcflearn._core.linalg.column_stats import sum_columns
from mcflearn._core.linalg.matrices import row_tiles, split_matrix
from mcflearn._types import Matrix
from mcflearn._utils.validation import check_matrix
from mcflearn.noise._corrupt import corrupt, draw
from mcflearn.noise._damage import drop_words

# Noise that fills zeros makes sparse rows dense, so they are corrupted this many values at a time.
BATCH_VALUES = 1 << 22


def damaged(X: Any, noise: Any, level: float, rng: np.random.Generator) -> Iterator[Any]:
    """One corrupted copy of X, in batches of rows."""
    if level == 0:
        yield X
    elif sparse.issparse(X):
        yield from _sparse_batches(check_matrix(None, X, reset=False), noise, level, rng)
    elif hasattr(X, "columns"):
        yield _frame(X, noise, level, rng)
    elif all(isinstance(row, str) for row in X):
        _require_loss(noise, "texts")
        yield [drop_words(text, level, rng) for text in X]
    else:
        yield corrupt(X, noise, level, rng)


def _sparse_batches(
    X: Matrix, noise: Any, level: float, rng: np.random.Generator
) -> Iterator[Matrix]:
    batches = (X[rows] for rows in row_tiles(X.shape[0], X.shape[1], BATCH_VALUES))
    if noise == "missing":
        yield from (corrupt(batch, noise, level, rng) for batch in batches)
        return
    # A centred noise needs the means of whole columns, not of a batch.
    columns = sum_columns(split_matrix(X, 1)[0][1], np.ones(X.shape[0]))[1].summary()
    corruption = choose_noise(noise, level, columns).corruption
    if corruption.at_zero is None and not corruption.covariances:
        yield corrupt(X, noise, level, rng)
    else:
        yield from (draw(batch.astype(np.float64), corruption, rng) for batch in batches)


def _frame(X: Any, noise: Any, level: float, rng: np.random.Generator) -> Any:
    is_pandas = hasattr(X, "index")
    numbers = [name for name in X.columns if _holds_numbers(X[name])]
    if len(numbers) == len(X.columns):
        return corrupt(X, noise, level, rng)
    _require_loss(noise, "columns that are not numbers")
    drawn = corrupt(X[numbers], noise, level, rng) if numbers else {}
    columns = {name: drawn[name] for name in numbers}
    for name in (name for name in X.columns if name not in columns):
        column, lost = X[name], rng.random(len(X)) < level
        # Only text has a zero of its own. A category or a date that is lost becomes null.
        is_text = str(column.dtype).lower() in ("object", "str", "string")
        blank = "" if is_text and noise == "deletion" else None
        if is_pandas:
            columns[name] = column.mask(lost, np.nan if blank is None else blank)
        else:
            columns[name] = column.clone().scatter(np.flatnonzero(lost), blank)
    return type(X)({name: columns[name] for name in X.columns})


def _holds_numbers(column: Any) -> bool:
    dtype = column.dtype
    if hasattr(dtype, "kind"):
        return dtype.kind in "fiub"
    return dtype.is_numeric() or dtype.to_python() is bool


def _require_loss(noise: Any, what: str) -> None:
    if noise not in ("deletion", "missing"):
        raise ValueError(f"noise must be 'deletion' or 'missing' when X has {what}; got {noise!r}.")
