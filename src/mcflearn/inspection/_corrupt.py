"""Corrupted copies of whatever a model predicts from: matrices, images, tables and texts."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from mcflearn._io.files import as_table
from mcflearn._types import Array, Matrix, Rows, Seed
from mcflearn._utils.validation import check_matrix, is_dask
from mcflearn.inspection._frames import (
    Emptied,
    NewColumn,
    column_names,
    numbers_in,
    with_columns,
)
from mcflearn.noise._base import DroppingNoise, Level
from mcflearn.noise._choice import NoiseSpec, as_noise, checked_level
from mcflearn.noise._corrupt import UNGROUPED, MatrixNoise, as_generator
from mcflearn.noise._damage import Damage
from mcflearn.tables._columns.roles import find_roles
from mcflearn.tables._fitted import has_columns
from mcflearn.text._tokens.inputs import check_texts

Groups: TypeAlias = Mapping[str, Iterable[Hashable]] | Iterable[Iterable[Hashable]]
_LOSSES = ("missing", "deletion")


def corrupt(
    X: Rows,
    noise: NoiseSpec = "blankout",
    noise_level: Level = None,
    random_state: Seed = None,
    *,
    groups: Groups | None = None,
    roles: Mapping[str, str] | None = None,
) -> Rows:
    """Draw one corrupted copy of X.

    Parameters
    ----------
    X : array-like, sparse matrix, dataframe, dict of columns, texts or images
        It is not changed. NaN stays NaN. Images are arrays, whose pixels are the features. A Dask
        collection is brought into memory.
    noise : str, Noise or list of (noise, level, columns), default="blankout"
        A noise as for :class:`MCFClassifier`, or "missing", which marks values NaN at the given
        rate. Under a noise whose level is a share to lose, texts lose that share of their words,
        and categories and dates become empty.
    noise_level : float or array-like of shape (n_features,), optional
        None is the noise's default.
    random_state : int, RandomState or Generator, optional
    groups : dict of lists, or list of lists, optional
        Columns, by name or position, that a row loses together or not at all. Any other column is
        lost on its own. For "missing" and "deletion".
    roles : dict, optional
        What a table's columns of strings hold, such as a table model's ``roles_``. By default they
        are worked out as in :class:`TableClassifier`.

    Returns
    -------
    ndarray, CSR matrix, dataframe, dict or list of str
        The same kind of thing as X, with numbers as floats. Sparse input stays sparse unless the
        noise changes zeros, as "missing", "gaussian", "laplace" and "centered_blankout" do.

    Examples
    --------
    >>> from mcflearn import corrupt
    >>> corrupt([[1, 2, 3, 4]], "blankout", 0.5, random_state=0).tolist()
    [[0.0, 4.0, 0.0, 8.0]]
    >>> corrupt([[1, 2, 3, 4]], "missing", 0.5, random_state=0, groups=[[0, 1], [2, 3]]).tolist()
    [[nan, nan, 3.0, 4.0]]
    >>> corrupt(["a text that loses some of its words"], "deletion", 0.5, random_state=0)
    ['text that']
    """
    rows = corruptible(X, noise, groups, roles)
    return rows.draw(noise_level, as_generator(random_state))


class Corruptible(ABC):
    """A user's rows under one noise, from which corrupted copies are drawn in the same form."""

    X: Rows
    n_rows: int

    @abstractmethod
    def draw(self, level: Level, rng: np.random.Generator) -> Rows: ...

    def batches(self, level: Level, rng: np.random.Generator) -> Iterator[Rows]:
        """One copy, in parts that fit in memory."""
        yield self.draw(level, rng)


def corruptible(
    X: Rows, noise: NoiseSpec, groups: Groups | None, roles: Mapping[str, str] | None
) -> Corruptible:
    if groups is not None and noise not in _LOSSES:
        raise ValueError(f"With groups, noise must be 'deletion' or 'missing'; got {noise!r}.")
    if is_dask(X):
        X = X.compute()
    if isinstance(X, Iterator):
        X = list(X)
    if has_columns(X):
        return _Table(X, noise, groups, roles or {})
    if isinstance(X, list | tuple) and X and np.ndim(X[0]) > 1 and len(set(map(np.shape, X))) > 1:
        return _UnequalImages(X, noise, groups)
    if not _holds_texts(X):
        return _Matrix(X, noise, groups)
    if groups is not None:
        raise ValueError("groups are for columns, but X holds texts.")
    return _Texts(X, noise)


class _Matrix(Corruptible):
    """An image counts as one row of pixels."""

    def __init__(self, X: Rows, noise: NoiseSpec, groups: Groups | None) -> None:
        self.X, self._noise = X, noise
        self._images = None if sparse.issparse(X) or np.ndim(X) < 3 else np.shape(X)
        flat = X if self._images is None else np.reshape(X, (len(X), -1))
        self._matrix = check_matrix(None, flat, reset=False)
        self.n_rows, width = self._matrix.shape
        self._groups = _group_numbers(groups, range(width))

    def draw(self, level: Level, rng: np.random.Generator) -> Rows:
        drawn = _matrix_noise(self._matrix, self._noise, level, None, self._groups).draw(rng)
        return drawn if self._images is None else drawn.reshape(self._images)

    def batches(self, level: Level, rng: np.random.Generator) -> Iterator[Rows]:
        if self._images is not None:
            return super().batches(level, rng)
        return _matrix_noise(self._matrix, self._noise, level, None, self._groups).batches(rng)


class _UnequalImages(Corruptible):
    def __init__(self, X: Rows, noise: NoiseSpec, groups: Groups | None) -> None:
        self.X, self.n_rows = X, len(X)
        self._images = [_Matrix(np.asarray(image)[None], noise, groups) for image in X]

    def draw(self, level: Level, rng: np.random.Generator) -> Rows:
        return [image.draw(level, rng)[0] for image in self._images]


class _Texts(Corruptible):
    def __init__(self, X: Rows, noise: NoiseSpec) -> None:
        self.X, self._noise, self._texts = X, noise, check_texts(X, "X")
        self.n_rows = len(self._texts)

    def draw(self, level: Level, rng: np.random.Generator) -> Rows:
        share = _share(self._noise, level, "texts")
        texts = Damage(share, _seed(rng)).texts("text", self._texts) if share else self._texts
        return texts if getattr(self.X, "ndim", 1) < 2 else np.array(texts, dtype=object)[:, None]


class _Table(Corruptible):
    def __init__(
        self, X: Rows, noise: NoiseSpec, groups: Groups | None, roles: Mapping[str, str]
    ) -> None:
        self.X, self._noise, self._names = X, noise, column_names(X)
        self._table = table = as_table(X)
        self.n_rows, self._spellings = len(table), list(table.columns)
        self._groups = _group_numbers(groups, self._names)
        given = {found: role for name, role in roles.items() if (found := table.find(name))}
        self._numbers: dict[int, Array] = {}
        for at, (name, cells) in enumerate(table.columns.items()):
            if (given.get(name) or table.roles.get(name)) != "category":
                is_ready = isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu"
                if (values := cells if is_ready else numbers_in(X, at)) is not None:
                    self._numbers[at] = np.asarray(values)
        rest = table.without([*given, *(self._spellings[at] for at in self._numbers)])
        # Whether 1,234 is large or small does not matter here, so any decimal mark will do.
        self._roles = given | (
            find_roles(replace(rest, decimal=".")).columns if rest.columns else {}
        )

    def draw(self, level: Level, rng: np.random.Generator) -> Rows:
        changes: dict[int, NewColumn] = {}
        numbers = self._numbers
        if len(numbers) < len(self._names) and not isinstance(self._noise, list | tuple):
            damage = self._damage(level, rng)
            # A loss takes the numbers by name too, so that a group can hold any kinds of column.
            numbers = {} if self._noise in _LOSSES else numbers
            changes = {
                at: self._lose(at, damage) for at in range(len(self._names)) if at not in numbers
            }
        if numbers:
            X, names = np.column_stack(list(numbers.values())), [self._names[at] for at in numbers]
            drawn = _matrix_noise(X, self._noise, level, names, self._groups).draw(rng)
            changes |= zip(numbers, drawn.T, strict=True)
        return with_columns(self.X, changes)

    def _damage(self, level: Level, rng: np.random.Generator) -> Damage:
        share = _share(self._noise, level, "columns that are not numbers")
        groups = {}
        if self._groups is not None:
            # A group goes by the name of its first column, which no other column has.
            firsts: dict[int, str] = {}
            for name, group in zip(self._spellings, self._groups.tolist(), strict=True):
                if group != UNGROUPED:
                    groups[name] = firsts.setdefault(group, name)
        return Damage(share, _seed(rng), self._noise == "deletion", groups)

    def _lose(self, at: int, damage: Damage) -> NewColumn:
        name = self._spellings[at]
        lost, cells = damage.cells(name, self.n_rows), self._table.columns[name]
        if at in self._numbers:
            values = self._numbers[at].astype(np.float64)
            return np.where(lost & ~np.isnan(values), 0 if damage.as_zero else np.nan, values)
        role, blank = self._roles[name], "" if damage.as_zero else None
        if role == "text" and damage.share:
            return [text or blank for text in damage.texts(name, self._table.strings(name))]
        is_typed = not isinstance(cells, list) or name in self._table.roles
        if not damage.as_zero or is_typed or numbers_in(self.X, at) is not None:
            return Emptied(lost)
        zero = "0" if role in ("number", "code", "yes/no") else ""
        return [zero if gone and cell else cell for cell, gone in zip(cells, lost, strict=True)]


def _holds_texts(X: Rows) -> bool:
    """Whether X is one column with a string in it."""
    if sparse.issparse(X) or not np.iterable(X):
        return False
    if isinstance(X, np.ndarray):
        if X.dtype.kind not in "OUT" or X.shape[1:] not in ((), (1,)):
            return False
        X = X.flat
    return any(isinstance(row, str) for row in X)


def _share(noise: NoiseSpec, level: Level, what: str) -> float:
    instance = (
        None
        if isinstance(noise, list | tuple)
        else as_noise(noise if noise != "missing" else "deletion")
    )
    if not isinstance(instance, DroppingNoise):
        raise ValueError(f"noise must be 'deletion' or 'missing' when X has {what}; got {noise!r}.")
    if np.ndim(level):
        raise ValueError(f"noise_level must be one number when X has {what}.")
    return checked_level(level, instance, 1)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _matrix_noise(
    X: Matrix, noise: NoiseSpec, level: Level, names: Sequence[Any] | None, groups: Array | None
) -> MatrixNoise:
    if noise == "auto":
        # The choice is the one that a fit would make, and needs Numba.
        from mcflearn._core.fitting.config import choose_noise
        from mcflearn._core.linalg.column_stats import sum_columns
        from mcflearn._core.linalg.matrices import split_matrix

        columns = sum_columns(split_matrix(X, 1)[0][1], np.ones(X.shape[0]))[1].summary()
        chosen = choose_noise(noise, level, columns)
        noise, level = chosen.noise, chosen.level
    return MatrixNoise(X, noise, level, names, groups)


def _group_numbers(groups: Groups | None, names: Sequence[Hashable]) -> Array | None:
    """Each column's group. A column is found by its name, or else by its position."""
    if groups is None:
        return None
    places = {} if isinstance(names, range) else {name: at for at, name in enumerate(names)}
    numbers = np.full(len(names), UNGROUPED)
    for number, group in enumerate(groups.values() if isinstance(groups, Mapping) else groups):
        if isinstance(group, slice):
            group = names[group]
        if isinstance(group, str) or not np.iterable(group):
            raise ValueError(f"Each of groups must be a list of columns, but one is {group!r}.")
        for column in group:
            at = places.get(column, column)
            if not isinstance(at, int | np.integer) or not 0 <= at < len(names):
                raise ValueError(f"groups names the column {column!r}, which X does not have.")
            if int(numbers[at]) not in (UNGROUPED, number):
                raise ValueError(f"groups has the column {column!r} in more than one group.")
            numbers[at] = number
    return numbers
