"""The quadratic loss as a linear system, from one pass over the rows."""

import numpy as np

from mcflearn._core.linalg.rows import Rows
from mcflearn._core.objectives.base import Outputs, row_weights
from mcflearn._types import Array
from mcflearn.noise._corruption import Corruption


def normal_equations(
    rows: Rows, corruption: Corruption, outputs: Outputs, centre: Array
) -> tuple[Array, Array]:
    """``Z' S Z`` and ``Z' S Y``, for Z the rows' means less ``centre``, then a column of ones."""
    size, weight = len(centre) + 1, row_weights(rows.weight, np.float64)
    gram, moments = np.zeros((size, size)), np.zeros((size, len(outputs.numbers)))
    for tile, values in rows.X.dense_tiles():
        if corruption.is_biased:
            values = corruption.mean(values.astype(np.float64).T, np.arange(len(centre))).T
        design = np.empty((len(values), size))
        np.subtract(values, centre, out=design[:, :-1])
        design[:, -1] = 1
        target = outputs.targets(rows.target[tile], np.float64)
        if weight is not None:
            root = np.sqrt(weight[tile])
            design *= root
            target = target * root
        gram += design.T @ design
        moments += design.T @ target
    return gram, moments
