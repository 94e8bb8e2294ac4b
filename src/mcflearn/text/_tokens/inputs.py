"""What counts as a list of texts."""

import reprlib
import sys
from collections.abc import Iterable, Mapping, Set
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Texts: TypeAlias = Iterable[str | float | None] | ArrayLike


def check_texts(texts: Texts, name: str = "texts") -> list[str]:
    """Return ``texts`` as a list of strings, with missing values as empty ones.

    Takes a list, tuple, generator, array, series or one-column frame. ``name`` is what the
    messages call the argument.
    """
    if type(texts) is list and all(type(text) is str for text in texts):
        return texts
    if isinstance(texts, str | bytes | bytearray):
        raise ValueError(
            f"{name} must be a list of strings, one for each text, but is a single "
            f"{type(texts).__name__}: {reprlib.repr(texts)}. For one text, pass [text]."
        )
    shape = tuple(getattr(texts, "shape", [0]))
    if shape[1:] == (1,):
        texts = np.asarray(texts, dtype=object).ravel()
    elif len(shape) != 1:
        raise ValueError(
            f"{name} must be a list of strings or one column of them, but has shape {shape}. "
            "Pass the column that holds the texts."
        )
    if not isinstance(texts, Iterable) and hasattr(texts, "__array__"):
        return check_texts(np.asarray(texts), name)
    if isinstance(texts, Mapping | Set) or not isinstance(texts, Iterable):
        raise ValueError(f"{name} must be a list of strings, not {type(texts).__name__}.")
    return [
        text if isinstance(text, str) else _missing_as_empty(text, name, row)
        for row, text in enumerate(texts)
    ]


def _missing_as_empty(value: object, name: str, row: int) -> str:
    # pandas.NA can only be here if the caller has imported pandas.
    pandas_missing = getattr(sys.modules.get("pandas"), "NA", None)
    is_nan = isinstance(value, float | np.floating) and value != value
    if value is None or value is pandas_missing or is_nan:
        return ""
    raise ValueError(
        f"{name} must hold strings (or None or NaN for a missing text), but row {row} is "
        f"{type(value).__name__}: {reprlib.repr(value)}."
    )
