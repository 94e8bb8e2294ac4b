"""One default model on rows with gaps, beside imputers and boosted trees.

Times are processor seconds on one thread. The other libraries' results are kept in build/gaps;
delete that folder to measure them again.
"""

import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.linear_model import Ridge

# Maps complete rows and a random generator to the cells that they lose.
Pattern = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def at_random(rate: float) -> Pattern:
    return lambda X, rng: rng.random(X.shape) < rate


def damaged(X: np.ndarray, pattern: Pattern, seed: int = 0) -> np.ndarray:
    return np.where(pattern(X, np.random.default_rng(seed)), np.nan, X)


def with_each_pattern(X: np.ndarray, patterns: list[Pattern]) -> np.ndarray:
    """Trees learn where to send NaN only from rows that have some, so each pattern gets a share."""
    holed = X.copy()
    for k, pattern in enumerate(patterns):
        holed[k :: len(patterns)] = damaged(X[k :: len(patterns)], pattern, seed=1 + k)
    return holed


def iterative_imputer(**settings: Any) -> IterativeImputer:
    """With any tolerance it would stop after one round on complete rows."""
    return IterativeImputer(**{"estimator": Ridge(), "tol": 0, "random_state": 0} | settings)


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        return function(*arguments), time.process_time() - began


def kept(name: str, measure: Callable[[], Any]) -> Any:
    path = Path("build", "gaps", f"{name}.json")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())
