"""Splits data for cross-validation, and corrupts the held-out rows as test rows will be."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.model_selection import GroupKFold, check_cv

from mcflearn._selection.data import Data
from mcflearn._types import Array
from mcflearn._utils.parameters import check_count
from mcflearn.noise._corrupt import corrupt

DEFAULT_FOLDS = 5
# The default runs only as many of its folds as it takes to hold out this many rows.
ENOUGH_HELD_OUT = 10_000
# A small fold is corrupted several times over, up to about this many rows.
ENOUGH_CORRUPTED = 2_000
# Corruption that fills zeros makes sparse rows dense; a fold keeps to this many values of them.
MAX_DENSE_VALUES = 20_000_000


def count_folds(cv: Any, n_rows: int) -> tuple[int, int]:
    """How many folds to cut for a ``cv`` that is None or a number, and how many of them to run."""
    if cv is None:
        return DEFAULT_FOLDS, min(
            DEFAULT_FOLDS, math.ceil(ENOUGH_HELD_OUT * DEFAULT_FOLDS / n_rows)
        )
    return (check_count("cv", cv, least=2),) * 2


def split(cv: Any, data: Any, metadata: dict[str, Any], rng: np.random.Generator) -> list[Any]:
    """(train, test) row numbers, for the folds that have some weight on both sides."""
    if not data.in_memory:
        return data.split(cv, metadata, rng)
    weight = data.weight
    y = data.target if data.classes is None else data.classes[data.target]
    y = y[:, 0] if data.one_target else y
    if cv is None or isinstance(cv, Integral):
        n_folds, n_run = count_folds(cv, len(weight))
        splits = _shuffled_folds(data, n_folds, metadata.get("groups"), rng)[:n_run]
    else:
        everything = np.arange(len(weight))
        given = check_cv(cv, y, classifier=data.classes is not None).split(data.X, y, **metadata)
        splits = [(everything[train], everything[test]) for train, test in given]
    splits = [(train[weight[train] > 0], test[weight[test] > 0]) for train, test in splits]
    if not (splits := [(train, test) for train, test in splits if len(train) and len(test)]):
        raise ValueError(
            f"Cannot cross-validate with n_samples={np.count_nonzero(weight)}: no fold of "
            f"cv={cv!r} has rows with weight on both sides."
        )
    return splits


def _shuffled_folds(data: Data, n_folds: int, groups: Any, rng: np.random.Generator) -> list[Any]:
    if groups is not None:
        if len(groups) != len(data.target):
            raise ValueError(f"groups has {len(groups)} entries and X has {len(data.target)} rows.")
        n_folds = max(2, min(n_folds, len(np.unique(groups))))
        splitter = GroupKFold(n_folds, shuffle=True, random_state=int(rng.integers(2**31)))
        return list(splitter.split(data.target, groups=groups))
    # Dealing each class's rows out in turn stratifies, and works for a class of one row too.
    order = rng.permutation(np.flatnonzero(data.weight))
    if data.classes is not None:
        order = order[np.argsort(data.target[order], kind="stable")]
    fold = np.full(len(data.target), -1)
    fold[order] = np.arange(len(order)) % n_folds
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]


def held_out(
    data: Any, rows: Array, test: tuple[Any, list[float]] | None, rng: np.random.Generator
) -> tuple[Array, Data]:
    """The row numbers to score, and their data. With several levels, each gets an equal share."""
    if not data.in_memory:
        rows, fetched = data.fetch(rows)
        chosen, scored = held_out(fetched, np.arange(len(rows)), test, rng)
        return rows[chosen], scored
    if test is None:
        return rows, data.take(rows)
    noise, levels = test
    rows = rng.permutation(rows)
    n_copies = min(10, math.ceil(ENOUGH_CORRUPTED / len(rows))) * len(levels)
    per_level = max(min(len(rows) * n_copies, 5 * ENOUGH_CORRUPTED), len(rows)) // len(levels)
    if sparse.issparse(data.X) and not sparse.issparse(corrupt(data.X[:2], noise, levels[-1], 0)):
        per_level = min(per_level, max(50, MAX_DENSE_VALUES // data.X.shape[1] // len(levels)))
    shares = np.resize(rows, (len(levels), max(1, per_level)))
    parts = [corrupt(data.X[s], noise, level, rng) for s, level in zip(shares, levels, strict=True)]
    if all(map(sparse.issparse, parts)):
        X = sparse.vstack(parts, format="csr")
    else:
        X = np.vstack([part.toarray() if sparse.issparse(part) else part for part in parts])
    return shares.ravel(), replace(data.take(shares.ravel()), X=X)
