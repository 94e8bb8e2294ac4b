"""Checks what the user gave as ``noise`` and ``noise_level``."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from mcflearn._io.files.errors import InputError, option
from mcflearn._types import Array
from mcflearn.noise import NOISES
from mcflearn.noise._base import Level, Noise

Group = tuple[Noise, Level, Any]
# What a user gives as ``noise``: one for all the columns, or a list of (noise, level, columns).
NoiseSpec: TypeAlias = str | Noise | Sequence[tuple[str | Noise, Level, Any]]


def parse_groups(
    noise: Any, level: Any, negative: Array, names: Sequence[str] | None = None
) -> list[Group]:
    """Return (noise, level, columns) groups, given which columns hold negative values."""
    if isinstance(noise, str | Noise):
        specs: Any = [(noise, level, slice(None))]
    elif not isinstance(noise, list | tuple) or not all(
        isinstance(group, list | tuple) and len(group) == 3 for group in noise
    ):
        raise _unknown(noise)
    elif level is not None and not all(np.array_equal(group[1], level) for group in noise):
        raise ValueError(
            f"noise_level must be None when noise is a list with its own levels; got {level!r}."
        )
    else:
        specs = noise
    groups = []
    uses = np.zeros(len(negative), np.int32)
    for spec, spec_level, spec_columns in specs:
        instance = as_noise(spec)
        columns = _as_columns(spec_columns, len(negative), names)
        checked = checked_level(spec_level, instance, len(negative[columns]))
        if instance.non_negative and (clash := negative[columns] & (checked > 0)).any():
            column = int(np.arange(len(negative))[columns][clash.argmax()])
            raise InputError(
                f"Negative values in data: column {column if names is None else names[column]!r} "
                f"of X has some, but {option('noise', spec)} needs values >= 0. "
                "Use 'centered_blankout' or 'gaussian' there."
            )
        uses[columns] += 1
        groups.append((instance, checked, columns))
    if uses.max() > 1:
        raise ValueError(f"noise lists column {uses.argmax()} twice; a column takes one noise.")
    return groups


def as_noise(noise: Any) -> Noise:
    if isinstance(noise, Noise):
        return noise
    if isinstance(noise, str) and noise in NOISES:
        return NOISES[noise]()
    raise _unknown(noise)


def checked_level(level: Any, noise: Noise, n_columns: int) -> Level:
    """A float, or an array with one level for each column."""
    if level is None:
        return float(noise.default_level)
    allowed = f"in [0, {noise.level_limit:g}) for {type(noise).__name__} noise"
    levels = np.asarray(level)
    if levels.dtype.kind not in "iuf":
        raise ValueError(f"noise_level must be a number {allowed}, got {level!r}.")
    if levels.shape not in ((), (n_columns,)):
        raise ValueError(
            f"noise_level has shape {levels.shape}; give one number, or one for each of the "
            f"{n_columns} features."
        )
    if not (valid := (levels >= 0) & (levels < noise.level_limit)).all():
        wrong = levels[~valid].flat[0]
        raise InputError(f"{option('noise_level')} must be {allowed}, got {wrong:g}.")
    return levels.astype(np.float64) if levels.ndim else float(levels)


def _unknown(noise: Any) -> ValueError:
    return ValueError(
        f"noise must be one of {', '.join(map(repr, NOISES))}, an instance of a Noise subclass, or "
        f"a list of (noise, level, columns); got {noise!r}."
    )


def _as_columns(columns: Any, n_columns: int, names: Sequence[str] | None) -> Any:
    """A slice or an array of positions, from those, a mask, or names."""
    if isinstance(columns, slice):
        if isinstance(columns.start, str) or isinstance(columns.stop, str):
            raise ValueError(
                f"noise has the columns {columns!r}; a slice takes positions, so list the names."
            )
        return columns
    given = np.atleast_1d(columns)
    if given.dtype.kind in "OUT":
        places = {} if names is None else {name: place for place, name in enumerate(names)}
        if unknown := [name for name in given.tolist() if name not in places]:
            raise ValueError(
                f"noise names the column {unknown[0]!r}, which X does not have. Give positions, "
                "or names of a dataframe's columns."
            )
        given = np.array([places[name] for name in given.tolist()])
    try:
        return np.arange(n_columns)[given.astype(np.intp) if given.size == 0 else given]
    except IndexError as error:
        raise ValueError(
            f"noise has the columns {columns!r}, but X has columns 0 to {n_columns - 1}."
        ) from error
