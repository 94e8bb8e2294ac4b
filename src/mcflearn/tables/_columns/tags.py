"""A target of tags: lists in cells, cells to be split, or several columns."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress, islice
from typing import TypeVar

import numpy as np

from mcflearn._io.files.errors import InputError, advice, listed, shown
from mcflearn._io.files.table import Table, cell_text
from mcflearn._types import Array
from mcflearn._utils.tags.format import TagFormat
from mcflearn.tables._columns.cells import level_key
from mcflearn.tables._columns.numbers import read_number

Key = TypeVar("Key")

_YES = frozenset({"1", "1.0", "true", "t", "yes", "y", "x"})
_NO = frozenset({"", "0", "0.0", "-1", "false", "f", "no", "n"})
# Marks that join labels. The loose ones also stand within names, as in "very good" and "C++".
_MARKS, _LOOSE_MARKS = ",;|", " +/&"
# A list of strings or numbers, as Python prints it.
_PRINTED_LIST = re.compile(r"""\[(?:(?:'[^',]*+'|"[^",]*+"|-?+[\d.]++)(?:, ?+)?+)*+\]""")
# Columns of tags seldom name one twice in a row. Columns such as "low", "low" do.
_MOST_REPEATS = 0.05
# This many distinct labels are examined for such marks.
_TRIED_LABELS = 5000


def has_lists(table: Table, name: str) -> bool:
    cells = table.cells(name) if table.find(name) else []
    if isinstance(cells, list) or cells.dtype != object:
        return False
    return any(isinstance(cell, list) for cell in cells)


def settle_tags(table: Table, name: str, given: TagFormat) -> TagFormat:
    """Work out from training rows whether the cells name tags, or mark them yes or no."""
    if not given.columns:
        cells = table.cells(name)
        if not has_lists(table, name) or not all(isinstance(cell, list) for cell in cells):
            return given
        # Lists of 0 and 1 that are all of one length are the rows of a matrix.
        is_even = len(set(map(len, cells))) == 1 and len(cells[0]) > 1
        marks = map(cell_text, chain.from_iterable(cells))
        return replace(given, are_flags=is_even and _are_flags(marks))
    columns = tuple(table.require(each, "Check --target.") for each in given.columns)
    distinct = {column: set(table.strings(column)) for column in columns}
    flags = [column for column in columns if _are_flags(distinct[column])]
    if len(flags) == len(columns):
        return replace(given, columns=columns, are_flags=True)
    for column in columns:
        filled = {cell for cell in distinct[column] if level_key(cell)}
        if column in flags and filled:
            other = next(each for each in columns if each not in flags)
            stray = min(cell for cell in distinct[other] if not _are_flags([cell]))
            raise InputError(
                f"{table.name}: column {shown(column)} marks a tag yes or no, but {shown(other)} "
                f"holds {shown(stray)}. Several targets must all do so, or all hold names of tags."
            )
        if filled and all(map(read_number, filled)):
            raise InputError(
                f"{table.name}: column {shown(column)} holds numbers. Several targets are read as "
                "tags, so train one model for each number."
            )
    rows = [list(filter(level_key, row)) for row in zip(*map(table.strings, columns), strict=True)]
    repeats = [number for number, row in enumerate(rows) if len(set(row)) < len(row)]
    if len(repeats) > _MOST_REPEATS * len(rows):
        raise InputError(
            f"{table.where(repeats[0])}: the targets hold {listed(rows[repeats[0]])}, like answers "
            "to different questions and not like tags. Train one model for each column."
        )
    return replace(given, columns=columns)


def typed_tags(table: Table, name: str, form: TagFormat) -> Array:
    """A tuple for each row, of its tags as they are spelled there."""
    if form.are_flags and form.columns:
        marks = zip(*(_flags(table, column) for column in form.columns), strict=True)
        return as_objects(tuple(compress(form.columns, row)) for row in marks)
    columns = [_listed_cells(table, column, form.separator) for column in form.columns or [name]]
    if form.are_flags:
        return as_objects(_marked(table, row, cell) for row, cell in enumerate(columns[0]))
    return as_objects(tuple(chain(*cells)) for cells in zip(*columns, strict=True))


def numbered(typed: Iterable[Iterable[Key]], places: Mapping[Key, int]) -> Array:
    """A sorted tuple of positions for each row. A spelling that has no place is no tag."""
    return as_objects(tuple(sorted({places[t] for t in row if t in places})) for row in typed)


def tag_order(found: Iterable[str], form: TagFormat) -> list[str]:
    """Tags that are columns keep their order, even one that no row has. Others are sorted."""
    return list(form.columns) if form.are_flags and form.columns else sorted(set(found) - {""})


def as_objects(rows: Iterable[object]) -> Array:
    """One dimension, even where the rows are sequences of one length."""
    return np.fromiter(rows, object)


def describe_joined(labels: Iterable[str], marks: str = _MARKS + _LOOSE_MARKS) -> str:
    """Advice if the distinct labels look like tags that were joined into one string, or "".

    Examples
    --------
    >>> describe_joined(["joy", "love", "joy,love"])[:44]
    "Labels such as 'joy,love' look like several "
    >>> describe_joined(["good", "very good", "bad", "very bad", "Lyon, France", "Nice, France"])
    ''
    """
    labels = list(islice(labels, _TRIED_LABELS))
    for mark in marks:
        if not any(mark in label for label in labels):
            continue
        split = {label: [p for p in _split(label, mark) if p] for label in labels}
        joined = {label: parts for label, parts in split.items() if len(parts) > 1}
        uses = Counter(chain.from_iterable(map(set, split.values())))
        alone = {parts[0] for parts in split.values() if len(parts) == 1}
        known = alone if mark in _LOOSE_MARKS else {part for part in uses if uses[part] > 1}
        found = [label for label, parts in joined.items() if known.issuperset(parts)]
        if found and 2 * len(found) >= len(joined) and not _are_decimals(joined.values()):
            fix = advice(
                python="give each row a list of them",
                command=f"use --label-separator {shown(mark)}",
            )
            return (
                f"Labels such as {listed(found[:1])} look like several tags, but each is read as "
                f"one label. To predict tags, {fix}."
            )
    return ""


def _are_decimals(joined: Collection[list[str]]) -> bool:
    """Numbered tags come in rising order, which the two halves of 3,5 do only by chance."""
    if not all(part.lstrip("-").isdecimal() for parts in joined for part in parts):
        return False
    numbers = [list(map(int, parts)) for parts in joined]
    return len({row[-1] for row in numbers}) < 2 or any(row != sorted(set(row)) for row in numbers)


def _are_flags(cells: Iterable[str]) -> bool:
    return all((mark := cell.strip().casefold()) in _YES or mark in _NO for cell in cells)


def _flags(table: Table, name: str) -> list[bool]:
    cells = table.strings(name)
    for cell in dict.fromkeys(cells):
        if not _are_flags([cell]):
            raise InputError(
                f"{table.where(cells.index(cell))}: column {shown(name)} must be yes or no, 1 or "
                f"0, not {shown(cell)}."
            )
    return [cell.strip().casefold() in _YES for cell in cells]


def _marked(table: Table, row: int, marks: Sequence[str]) -> tuple[str, ...]:
    if not _are_flags(marks):
        raise InputError(f"{table.where(row)}: expected a list of 0 and 1, not {listed(marks)}.")
    return tuple(str(place) for place, mark in enumerate(marks) if mark.casefold() in _YES)


def _listed_cells(table: Table, name: str, separator: str | None) -> list[list[str]]:
    cells = table.cells(name) if has_lists(table, name) else table.strings(name)
    return [
        list(map(cell_text, cell)) if isinstance(cell, list) else _split(cell_text(cell), separator)
        for cell in cells
    ]


def _split(cell: str, separator: str | None) -> list[str]:
    if separator is None:
        return _split(cell, ",") if _PRINTED_LIST.fullmatch(cell) else [cell]
    cell = cell.strip()
    parts = cell.split() if separator == " " else cell.split(separator)
    if cell[:1] + cell[-1:] == "[]":  # a list as pandas writes it to CSV
        return [part.strip("[] ").strip("'\"") for part in parts]
    return [part.strip() for part in parts]
