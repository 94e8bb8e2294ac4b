"""How a class says what a model file holds of it, and what a loaded copy must satisfy.

SciPy reads wherever a sparse index points, and sizes decide what is allocated, so every number in
a file is checked before anything uses it.
"""

from collections.abc import Callable
from typing import ClassVar, TypeAlias

import numpy as np

from mcflearn._types import Array

# What a stored field may hold: instances of a class, or the values that pass a test.
FieldType: TypeAlias = type | Callable[[object], bool]


class Schema:
    """The fields that a model file holds of a class, each with its type."""

    def __init__(self, **fields: FieldType) -> None:
        self.fields = fields


class Part:
    """A frozen dataclass of fitted state that a model file can hold.

    The loader tests each field against ``schema``, makes the instance and calls ``check``. A field
    that a file lacks takes its default. Each subclass is listed in ``_io/models/registry.py``.
    """

    schema: ClassVar[Schema]

    def check(self) -> None:
        """Raise a ValueError unless the fields fit each other. Inner parts are already checked."""


def require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} cannot be right")


def conforms(value: object, expected: FieldType) -> bool:
    return isinstance(value, expected) if isinstance(expected, type) else expected(value)


def integer(value: object) -> bool:
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def number(value: object) -> bool:
    """Any real number but NaN."""
    return integer(value) or (isinstance(value, float | np.floating) and not np.isnan(value))


def finite(value: object) -> bool:
    return number(value) and -np.inf < value < np.inf  # type: ignore[operator]


def floats(ndim: int) -> FieldType:
    """An array of finite float32 or float64 values."""
    return lambda value: (
        isinstance(value, np.ndarray)
        and value.ndim == ndim
        and value.dtype.char in "fd"
        and bool(np.isfinite(value).all())
    )


def sparse_floats(value: object) -> bool:
    """A CSC matrix of finite values. The decoder has checked its indices."""
    return getattr(value, "format", None) == "csc" and conforms(value.data, floats(1))  # type: ignore[attr-defined]


def positions(value: object) -> bool:
    """A strictly rising array of integers, none negative. See `all_below` for the other end."""
    return (
        isinstance(value, np.ndarray)
        and value.ndim == 1
        and value.dtype.kind in "iu"
        and bool((value[1:] > value[:-1]).all() and (value[:1] >= 0).all())
    )


def all_below(rising: Array, bound: int) -> bool:
    return not len(rising) or int(rising[-1]) < bound


def one_of(*choices: str) -> FieldType:
    return lambda value: isinstance(value, str) and value in choices


def either(*types: FieldType) -> FieldType:
    return lambda value: any(conforms(value, each) for each in types)


def optional(expected: FieldType) -> FieldType:
    return either(type(None), expected)


def tuple_of(expected: FieldType) -> FieldType:
    return lambda value: isinstance(value, tuple) and all(conforms(v, expected) for v in value)


def dict_of(keys: FieldType, values: FieldType) -> FieldType:
    return lambda value: (
        isinstance(value, dict)
        and all(conforms(key, keys) and conforms(item, values) for key, item in value.items())
    )
