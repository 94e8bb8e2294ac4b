"""A table's labelled rows, with the role of each column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from numbers import Real

import numpy as np

from mcflearn._io.files import InputError, Table
from mcflearn._io.files.errors import advice, counted
from mcflearn._selection.metrics import root_mean_square
from mcflearn._types import Array
from mcflearn.tables._columns.formats import ColumnFormat
from mcflearn.tables._columns.leaks import find_leaks
from mcflearn.tables._columns.outliers import fences
from mcflearn.tables._columns.roles import SCALAR_ROLES, Roles, find_roles
from mcflearn.tables._columns.summary import Summary, summarize
from mcflearn.tables._columns.target import read_target

FEATURE_ROLES = ("text", "image", "category", *SCALAR_ROLES)
_FAR_SPREAD = 3  # how many times outliers must widen the target's spread


@dataclass(frozen=True, eq=False)
class Examples:
    table: Table
    y: Array
    task: str
    target: str
    roles: Roles
    notes: tuple[str, ...]  # what the user should be told
    target_format: ColumnFormat | None = None  # how a target that is a number was read


def read_examples(
    table: Table, target: str | None, task: str | None, roles: Mapping[str, str] | None
) -> Examples:
    """The rows that have a label in the column ``target``, by default ``label``."""
    summary = summarize(table)
    found = read_target(table, target, task, summary=summary)
    rows = table.take(found.rows) if found.unlabelled else table
    summary = summarize(rows) if found.unlabelled else summary
    examples = label_rows(rows, found.values, found.task, roles, found.name, found.notes, summary)
    return replace(examples, target_format=found.format)


def typed_labels(labels: Sequence[object]) -> Array | None:
    """Labels that are all numbers, booleans, dates or durations as an array of that type."""
    kinds = set(map(type, labels))
    if all(issubclass(kind, Real | np.bool_ | np.datetime64) for kind in kinds):
        return array if (array := np.array(labels)).dtype != object else None
    if kinds == {date}:
        return np.array(labels, "M8[D]")
    if all(isinstance(label, datetime) and label.tzinfo is None for label in labels):
        return np.array(labels, "M8[us]")
    return np.array(labels, "m8[us]") if all(issubclass(k, timedelta) for k in kinds) else None


def label_rows(
    table: Table,
    y: Array,
    task: str,
    overrides: Mapping[str, str] | None,
    target: str | None = None,
    notes: tuple[str, ...] = (),
    summary: Summary | None = None,
) -> Examples:
    if len(table) < 2:
        raise InputError(
            f"{table.name} needs at least two rows with a label, and has {len(table)}."
        )
    roles = find_roles(table, target, overrides, summary)
    if table.matrix is None and not roles.of(*FEATURE_ROLES):
        others = str(roles).replace("\n", "; ") or "there is only the target"
        how = advice(python="roles", command="--text, --number or --category")
        raise InputError(
            f"{table.name} has no column to learn from ({others}). Name one with {how}."
        )
    leaks = find_leaks(table, roles, y, task).values()
    notes = (*notes, *roles.notes, *leaks, *(_describe_far(table, y) if task == "number" else ()))
    return Examples(table, y, task, target or "label", roles, notes)


def _describe_far(table: Table, y: Array) -> list[str]:
    """A target is never changed, but a few values that would decide the whole fit are named."""
    low, high = fences(y)
    far = (y < low) | (y > high)
    whole, rest = (root_mean_square(values - values.mean()) for values in (y, y[~far]))
    if whole <= _FAR_SPREAD * rest:
        return []
    first = int(far.argmax())
    return [
        f"{table.where(first)}: the target {y[first]:g} is far from the others "
        f"({counted(int(far.sum()), 'such row')}) and will sway the fit. Correct it if it is wrong."
    ]
