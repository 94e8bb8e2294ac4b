"""Checks of the estimators' plain parameters."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from mcflearn._io.files.errors import InputError
from mcflearn._types import Array


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
    return value


def check_non_negative(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number >= 0, got {value!r}.")
    return float(value)


def check_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer >= {least}, got {value!r}.")
    return int(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def check_penalty_factor(factor: Any, n_features: int, n_outputs: int | None) -> Array | None:
    """``n_outputs`` is None where the outputs cannot have penalties of their own."""
    if factor is None:
        return None
    factors = np.asarray(factor)
    shapes = [(n_features,)] if n_outputs is None else [(n_features,), (n_outputs, n_features)]
    if factors.shape not in shapes or factors.dtype.kind not in "fiub":
        raise ValueError(
            f"penalty_factor must be numbers of shape {' or '.join(map(str, shapes))}, "
            f"got {factors.dtype} of shape {factors.shape}."
        )
    if not 0 <= factors.min() <= factors.max() < np.inf:
        wrong = factors[~((factors >= 0) & (factors < np.inf))][0]
        raise ValueError(f"penalty_factor must be finite and >= 0, got {wrong:g}.")
    return factors if factors.dtype.kind == "f" else factors.astype(np.float64)
