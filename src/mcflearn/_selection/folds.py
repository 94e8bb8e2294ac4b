"""Splits rows for cross-validation. Every search and every held-out error takes its folds here."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import TYPE_CHECKING, Any, TypeAlias, Union, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from mcflearn._core.fitting.data import AllRowsBut, Data, RowSource
from mcflearn._io.files.errors import InputError
from mcflearn._selection.copies import find_copies, repeats_by_chance, sample_rows
from mcflearn._types import Array
from mcflearn._utils.hashing import mix
from mcflearn._utils.parameters import check_count

if TYPE_CHECKING:
    from sklearn.model_selection import BaseCrossValidator, BaseShuffleSplit

    from mcflearn._dask.data import DaskData

Folds: TypeAlias = Union[
    int, "BaseCrossValidator", "BaseShuffleSplit", Iterable[tuple[ArrayLike, ArrayLike]]
]

DEFAULT_FOLDS = 5
# By default only as many folds are run as hold out this many rows, which give an error to within
# half a point.
ENOUGH_HELD_OUT = 10_000
# With thousands of classes fewer rows are held out, so that their scores keep to 80 MB.
MAX_HELD_OUT_SCORES = 10_000_000
# Up to this many rows on Dask, the labels come to the client and the folds are those of memory.
MAX_LISTED_ROWS = 2_000_000


@dataclass(frozen=True, eq=False)
class Split:
    """Row numbers. ``train`` is `AllRowsBut` only for more rows on Dask than can be listed."""

    train: Any
    test: Array

    def trains_on(self, rows: Array) -> Array:
        """Which of these rows the fold trains on, as a mask."""
        if isinstance(self.train, AllRowsBut):
            return ~np.isin(rows, self.train.excluded)
        return np.isin(rows, self.train)


def make_folds(
    data: RowSource,
    rng: np.random.Generator,
    cv: Folds | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    metadata: Mapping[str, object] | None = None,
    every_row: bool = False,
) -> list[Split]:
    """Shuffled, stratified folds in which copies of a row stay together.

    Parameters
    ----------
    cv
        A number of folds, or anything else that scikit-learn takes, which is then used as it is.
        None is five folds, of which only enough are returned to hold out 10,000 rows.
    groups
        Rows of one group stay on one side of each split.
    time
        Numbers or dates. Each fold then trains on earlier rows than it holds out, the latest
        fold first.
    metadata
        What a splitter is given beside ``groups``.
    every_row
        Whether to run all the folds, and on Dask to hold out whole folds, not samples of them.

    Rows without weight are on neither side, and a fold with an empty side is left out.
    """
    is_ours = cv is None or isinstance(cv, Integral)
    n_folds = check_count("cv", cv, least=2) if is_ours and cv is not None else DEFAULT_FOLDS
    n_run, most = n_folds, data.n_rows
    if cv is None and not every_row:
        most = most if data.classes is None else MAX_HELD_OUT_SCORES // len(data.classes)
        n_run = min(n_folds, math.ceil(min(ENOUGH_HELD_OUT, most) * n_folds / data.n_rows))
    is_huge = not data.in_memory and data.n_rows > MAX_LISTED_ROWS
    if is_huge and is_ours and not every_row and groups is None and time is None:
        return _sampled_folds(cast("DaskData", data), n_folds, n_run, rng)

    labels = data.labels()
    if not is_ours:
        given = {} if groups is None else {"groups": np.asarray(groups)}
        pairs = _given_folds(labels, cv, given | dict(metadata or {}))
    else:
        units = _units(labels.n_rows, n_folds, find_copies(data), groups)
        if time is None:
            pairs = _shuffled_folds(labels, units, n_folds, rng)
        else:
            pairs = _forward_folds(_one_for_each("time", time, labels.n_rows), units, n_folds)
    weight = labels.weight
    pairs = [(train[weight[train] > 0], test[weight[test] > 0]) for train, test in pairs]
    if not (pairs := [(train, test) for train, test in pairs if len(train) and len(test)]):
        raise InputError(
            f"Cannot cross-validate with n_samples={np.count_nonzero(weight)}: no fold of "
            f"cv={cv!r} has rows with weight on both sides."
            + " At least two groups are needed." * (groups is not None)
            + " At least two different times are needed." * (time is not None)
        )
    splits = [Split(*pair) for pair in (pairs[:n_run] if is_ours else pairs)]
    if not data.in_memory and not every_row:
        most = min(most, cast("DaskData", data).held_out_limit(len(splits)))
    return [Split(s.train, s.test[_at_most(most, len(s.test), rng)]) for s in splits]


def _given_folds(
    labels: Data, cv: Folds | None, metadata: dict[str, object]
) -> list[tuple[Array, Array]]:
    from sklearn.model_selection import check_cv

    y = labels.target.toarray().astype(int) if labels.kind == "tags" else labels.target
    y = labels.classes[y] if labels.kind == "classes" and labels.classes is not None else y
    y = y[:, 0] if labels.one_target else y
    rows = np.arange(labels.n_rows)
    splitter = check_cv(cv, y, classifier=labels.classes is not None)
    return [(rows[train], rows[test]) for train, test in splitter.split(labels.X, y, **metadata)]


def _units(n_rows: int, n_folds: int, copies: Array | None, groups: ArrayLike | None) -> Array:
    """For each row, the number of the set of rows that it must stay with."""
    rows = np.arange(n_rows)
    if copies is not None:
        # More copies than a fold holds, such as empty texts, would unbalance the folds.
        copies = np.where(np.bincount(copies)[copies] > max(2, n_rows / n_folds), rows, copies)
    if groups is None:
        return rows if copies is None else copies
    units = _group_numbers(_one_for_each("groups", groups, n_rows))
    if copies is None:
        return units
    links = sparse.coo_matrix((np.ones(n_rows), (units, units[copies])), (n_rows, n_rows))
    joined = connected_components(links, directed=False)[1][units]
    # A row that many groups happen to share must not chain them all into one.
    largest = max(2 * np.bincount(units).max(), n_rows / n_folds)
    return joined if np.bincount(joined).max() <= largest and np.ptp(joined) else units


def _group_numbers(groups: Array) -> Array:
    # Objects may be of mixed types, or None, which NumPy cannot sort.
    comparable = groups.astype(str) if groups.dtype.kind == "O" else groups
    return np.unique(comparable, return_inverse=True)[1]


def _one_for_each(name: str, values: ArrayLike, n_rows: int) -> Array:
    if (array := np.asarray(values)).shape != (n_rows,):
        raise ValueError(f"{name} has {array.size} entries and X has {n_rows} rows.")
    return array


def _shuffled_folds(
    labels: Data, units: Array, n_folds: int, rng: np.random.Generator
) -> list[tuple[Array, Array]]:
    """Deal each class's units out in turn, which stratifies even a class of one row."""
    rows = np.flatnonzero(labels.weight)
    sizes = np.bincount(units[rows], minlength=labels.n_rows)
    order = rng.permutation(np.flatnonzero(sizes))
    strata = _strata(labels, units)
    order = order[np.lexsort((-sizes[order], strata[order]))]
    fold = np.full(labels.n_rows, -1)
    fold[order] = np.arange(len(order)) % n_folds
    return [
        (np.flatnonzero(fold[units] != k), np.flatnonzero(fold[units] == k)) for k in range(n_folds)
    ]


def _strata(labels: Data, units: Array) -> Array:
    """Each unit's rarest class or tag. Numbers have one stratum."""
    strata = np.full(labels.n_rows, -1)
    if labels.classes is not None:
        target = labels.target
        rows, classes = (np.arange(len(target)), target) if target.ndim == 1 else target.nonzero()
        # The last assignment to a unit stands.
        commonest_first = np.argsort(-np.bincount(classes)[classes], kind="stable")
        strata[units[rows[commonest_first]]] = classes[commonest_first]
    return strata


def _forward_folds(time: Array, units: Array, n_folds: int) -> list[tuple[Array, Array]]:
    """Hold out the later half in equal periods, so that every fold trains on half or more.

    Rows of one time stay together. A unit counts at the time of its first row, and rows with no
    time count as the earliest.
    """
    ranks = np.where(time != time, -1, np.unique(time, return_inverse=True)[1])
    first = np.full(len(time), len(time))
    np.minimum.at(first, units, ranks)
    ranks = first[units]
    starts = np.quantile(ranks, np.linspace(0.5, 1, n_folds + 1)[:-1], method="higher")
    # Where most rows share the first time, the later ones are held out.
    edges = np.unique(np.r_[np.maximum(starts, ranks.min() + 1), len(time) + 1])
    return [
        (np.flatnonzero(ranks < start), np.flatnonzero((start <= ranks) & (ranks < stop)))
        for start, stop in pairwise(edges)
    ][::-1]


def _sampled_folds(
    data: "DaskData", n_folds: int, n_run: int, rng: np.random.Generator
) -> list[Split]:
    """Each fold holds out a sample, and trains on all the rest but the sample's copies."""
    count = min(data.held_out_limit(n_run) * n_folds, data.n_rows)
    drawn = rng.permutation(_at_most(count, data.n_rows, rng))
    rows, sample = data.fetch(sample_rows(data.n_rows))
    if repeats_by_chance(sample.X, np.ones(len(rows), bool), data.n_rows):
        tests = [np.sort(drawn[k::n_folds]) for k in range(n_run)]
        return [Split(AllRowsBut(test), test) for test in tests]
    rows, hashes = data.rows_like(drawn)
    fold = mix(hashes ^ rng.integers(2**63, dtype=np.uint64)) % np.uint64(n_folds)
    held = [rows[fold == k] for k in range(n_run)]
    most = data.held_out_limit(n_run)
    tests = [np.intersect1d(rows, drawn) for rows in held]
    return [
        Split(AllRowsBut(rows), test[_at_most(most, len(test), rng)])
        for rows, test in zip(held, tests, strict=True)
    ]


def _at_most(count: int, n_rows: int, rng: np.random.Generator) -> Array:
    return np.arange(n_rows) if n_rows <= count else np.sort(rng.choice(n_rows, count, False))
