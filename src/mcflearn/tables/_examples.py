"""A table's labelled rows, with the role of each column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from mcflearn._io.files import InputError, Table
from mcflearn._io.files.errors import advice, counted, shown
from mcflearn._io.files.table import cell_text
from mcflearn._selection.metrics import root_mean_square
from mcflearn._types import Array
from mcflearn._utils.tags.format import TagFormat
from mcflearn._utils.tags.inputs import check_tag_count
from mcflearn.tables._columns.formats import ColumnFormat
from mcflearn.tables._columns.leaks import find_leaks
from mcflearn.tables._columns.outliers import fences
from mcflearn.tables._columns.roles import SCALAR_ROLES, Roles, find_roles
from mcflearn.tables._columns.summary import Summary, summarize
from mcflearn.tables._columns.tags import numbered, tag_order
from mcflearn.tables._columns.target import read_target

FEATURE_ROLES = ("text", "image", "category", *SCALAR_ROLES)
_FAR_SPREAD = 3  # how many times outliers must widen the target's spread


@dataclass(frozen=True, eq=False)
class Examples:
    table: Table
    y: Array  # labels, numbers, or for each row a tuple of positions in ``tags``
    task: str
    target: str
    roles: Roles
    notes: tuple[str, ...]  # what the user should be told
    target_format: ColumnFormat | TagFormat | None = None  # how a number or tags were read
    tags: Array | None = None
    positions: Array | None = None  # in the table that was given, if some rows had no label

    @property
    def n_labels(self) -> int:
        """The number of classes or tags. A number counts as one."""
        if self.tags is not None:
            return len(self.tags)
        return len(set(self.y.tolist())) if self.task == "class" else 1


def read_examples(
    table: Table,
    target: str | None,
    task: str | None,
    roles: Mapping[str, str] | None,
    tag_format: TagFormat | None = None,
) -> Examples:
    """The rows that have a label in the column ``target``, by default ``label``."""
    summary = summarize(table)
    found = read_target(table, target, task, summary=summary, format=tag_format)
    if isinstance(form := found.format, TagFormat):
        tags = tag_order(chain.from_iterable(found.values), form)
        y = numbered(found.values, {tag: place for place, tag in enumerate(tags)})
        names = np.array(tags, dtype=object)
        return tag_rows(table, y, names, form, roles, found.name, found.notes, summary)
    rows = table.take(found.rows) if found.unlabelled else table
    summary = summarize(rows) if found.unlabelled else summary
    examples = label_rows(rows, found.values, found.task, roles, found.name, found.notes, summary)
    positions = found.rows if found.unlabelled else None
    return replace(examples, target_format=found.format, positions=positions)


def tag_rows(
    table: Table,
    y: Array,
    tags: Array,
    form: TagFormat,
    overrides: Mapping[str, str] | None,
    target: str | None = None,
    notes: tuple[str, ...] = (),
    summary: Summary | None = None,
) -> Examples:
    """`label_rows` for tags, which may have come from several columns."""
    what = "y" if target is None else f"{table.name}: column {shown(target)}"
    check_tag_count(len(tags), sum(map(len, y)), what)
    others = [name for name in form.columns if name != target]
    examples = label_rows(table.without(others), y, "tags", overrides, target, notes, summary)
    return replace(examples, table=table, target_format=form, tags=tags)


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


def with_typed_tags(examples: Examples, cells: Sequence[Any]) -> Examples:
    """Tags that were numbers in a dataframe's lists are numbers again, and in their order."""
    assert examples.tags is not None
    lists = (cell for cell in cells if isinstance(cell, list | tuple | np.ndarray))
    given = {cell_text(tag): tag for tag in set(chain.from_iterable(lists))}
    if (tags := typed_labels([given.get(name, name) for name in examples.tags])) is None:
        return examples
    places = dict(enumerate(tags.argsort().argsort().tolist()))
    return replace(examples, y=numbered(examples.y, places), tags=np.sort(tags))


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
    leaks = find_leaks(table, roles, y, "class" if task == "tags" else task).values()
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
