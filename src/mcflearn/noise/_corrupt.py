"""Draws one corrupted copy of a data set."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state

from mcflearn._core.fitting.config import choose_noise
from mcflearn._core.linalg.column_stats import sum_columns
from mcflearn._core.linalg.matrices import TILE_VALUES, row_tiles, split_matrix
from mcflearn._types import Array, Matrix
from mcflearn._utils.validation import check_matrix
from mcflearn.noise import Deletion
from mcflearn.noise._choice import checked_level
from mcflearn.noise._corruption import Corruption


def corrupt(
    X: Any, noise: Any = "blankout", noise_level: Any = None, random_state: Any = None
) -> Matrix:
    """Draw one corrupted copy of X.

    Parameters
    ----------
    X : array-like, sparse matrix or dataframe of shape (n_rows, n_features)
        It is not changed. NaN stays NaN.
    noise : str, Noise or list of (noise, level, columns), default="blankout"
        As for :class:`MCFClassifier`, or "missing", which marks values NaN at the given rate.
    noise_level : float or array-like of shape (n_features,), optional
    random_state : int, RandomState or Generator, optional

    Returns
    -------
    ndarray, CSR matrix or dataframe
        Floats. Sparse input stays sparse unless the noise changes zeros, as "missing", "gaussian",
        "laplace" and "centered_blankout" do. A pandas or polars dataframe keeps its labels.

    Examples
    --------
    >>> from mcflearn import corrupt
    >>> corrupt([[1, 2, 3, 4]], "blankout", 0.5, random_state=0).tolist()
    [[0.0, 4.0, 0.0, 8.0]]
    """
    names = list(X.columns) if hasattr(X, "columns") else None
    matrix = check_matrix(None, X, reset=False)
    matrix = matrix.astype(np.float32 if matrix.dtype == np.float32 else np.float64, copy=True)
    if sparse.issparse(matrix):
        matrix.sum_duplicates()
    columns = sum_columns(split_matrix(matrix, 1)[0][1], np.ones(matrix.shape[0]))[1].summary()
    rng = as_generator(random_state)
    if isinstance(noise, str) and noise == "missing":
        level = checked_level(noise_level, Deletion(), len(columns))
        if np.any(level):
            _in_tiles(
                matrix := _dense(matrix), lambda x: np.where(rng.random(x.shape) < level, np.nan, x)
            )
    else:
        matrix = draw(matrix, choose_noise(noise, noise_level, columns, names).corruption, rng)
    if names is None or sparse.issparse(matrix):
        return matrix
    if hasattr(X, "index"):
        return type(X)(matrix, index=X.index, columns=X.columns)
    return type(X)(dict(zip(names, matrix.T, strict=True)))


def as_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1, size=4))


def draw(X: Matrix, corruption: Corruption, rng: np.random.Generator) -> Matrix:
    def sample(values: Array, columns: Array) -> Array:
        absent = np.isnan(values)
        return np.where(
            absent, np.nan, corruption.sample(np.where(absent, 0, values), columns, rng)
        )

    if sparse.issparse(X) and corruption.at_zero is None and not corruption.covariances:
        X.data[:] = sample(X.data, X.indices)
        X.eliminate_zeros()
        return X
    X = _dense(X)
    _in_tiles(X, lambda tile: sample(tile.T, np.arange(X.shape[1])).T)
    for columns, matrix in corruption.covariances:
        X[:, columns] += rng.multivariate_normal(
            np.zeros(len(columns)), matrix, len(X), check_valid="ignore", method="eigh"
        )
    return X


def _dense(X: Matrix) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def _in_tiles(X: Array, change: Callable[[Array], Array]) -> None:
    for rows in row_tiles(len(X), X.shape[1], TILE_VALUES):
        X[rows] = change(X[rows])
