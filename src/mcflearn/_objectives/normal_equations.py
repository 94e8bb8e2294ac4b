"""The quadratic loss as a linear system, from one pass over the rows."""

from typing import Any

import numpy as np

from mcflearn._objectives.base import Outputs
from mcflearn._objectives.moments import MomentRows
from mcflearn._types import Array


def normal_equations(block: MomentRows, outputs: Outputs, offset: Any) -> tuple[Array, Array]:
    """``Z' S Z`` and ``Z' S Y``, for Z the rows' means plus ``offset``, then a column of ones."""
    size = block.mean.n_columns + 1
    gram, moments = np.zeros((size, size)), np.zeros((size, len(outputs.numbers)))
    for rows, values in block.mean.dense_tiles():
        design = np.ones((len(values), size))
        np.add(values, offset, out=design[:, :-1])
        target = outputs.targets(block.target[rows], np.float64)
        if block.weight is not None:
            root = np.sqrt(block.weight[rows])
            design *= root
            target = target * root
        gram += design.T @ design
        moments += design.T @ target
    return gram, moments
