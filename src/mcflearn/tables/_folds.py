"""The self-tuning estimators' default folds, for labels that have no matrix yet."""

from typing import Any

import numpy as np

from mcflearn._estimators import folds
from mcflearn._estimators.corrupt import as_generator
from mcflearn._estimators.data import Data
from mcflearn._types import Array


def split_rows(y: Array, task: str, random_state: Any) -> list[tuple[Array, Array]]:
    X = np.zeros((len(y), 1))
    data = Data.for_classes(X, y, None, None) if task == "class" else Data.for_numbers(X, y, None)
    return folds.split(None, data, {}, as_generator(random_state))
