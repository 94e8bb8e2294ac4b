"""The self-tuning estimators' default folds and row weights, for labels that have no matrix yet."""

from typing import Any

import numpy as np

from mcflearn._core.fitting.data import Data
from mcflearn._selection.folds import make_folds
from mcflearn._types import Array
from mcflearn.noise._corrupt import as_generator


def split_rows(y: Array, task: str, random_state: Any) -> list[tuple[Array, Array]]:
    return [(s.train, s.test) for s in make_folds(_data(y, task), as_generator(random_state))]


def weigh_rows(y: Array, task: str, class_weight: Any) -> Array:
    return _data(y, task, class_weight).weight


def _data(y: Array, task: str, class_weight: Any = None) -> Data:
    X = np.zeros((len(y), 1))
    if task == "class":
        return Data.for_classes(X, y, None, class_weight)
    return Data.for_numbers(X, y, None)
