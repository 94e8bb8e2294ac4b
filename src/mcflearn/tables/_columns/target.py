"""The column to be predicted: classes as typed, or numbers."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mcflearn._io.files.errors import MAX_CLASSES, InputError, counted, listed, shown
from mcflearn._io.files.table import Table, name_key
from mcflearn._types import Array
from mcflearn.tables._columns.cells import MISSING_NUMBER, has_leading_zero, level_key
from mcflearn.tables._columns.numbers import describe_strays, read_number, read_numbers

TASKS = ("class", "number")
_FEW_CLASSES = 20
_CLASS_NAMES = {"label", "class", "category"}
_TOTALS = {"total", "totals", "grand total", "sum"}


@dataclass(frozen=True, eq=False)
class Target:
    """The labels of a table.

    Attributes
    ----------
    name : str
        The column, as the table spells it.
    task : {"class", "number"}
    rows : array of int
        The rows that have a label, for `Table.take`.
    values : array of str (dtype object) or of float
        The labels of those rows.
    unlabelled : int
        How many rows are left out.
    notes : tuple of str
        What the user should be told.
    """

    name: str
    task: str
    rows: Array
    values: Array
    unlabelled: int
    notes: tuple[str, ...]


def read_target(
    table: Table, name: str | None = None, task: str | None = None, classes: Sequence[str] = ()
) -> Target:
    """Read the column `name`, by default ``label``.

    Parameters
    ----------
    table : Table
    name : str, optional
    task : {"class", "number"}, optional
        Worked out if not given, and then a table without labels is an error. Give it for every
        batch but the first.
    classes : sequence of str
        A model's classes. Other spellings of these, such as 1.0 for 1, are read as them.

    Examples
    --------
    >>> from mcflearn._io.files import as_table
    >>> target = read_target(as_table({"Label": ["+1", "", "-1"]}))
    >>> target.task, target.values.tolist(), target.unlabelled
    ('class', ['+1', '-1'], 1)
    """
    if task not in (None, *TASKS):
        raise InputError(f"--task must be class or number, not {task!r}.")
    if task is None and not len(table):
        raise InputError(f"{table.name} has no rows.")
    name = "label" if name is None else name
    if not (task and table.optional_columns):
        name = table.require(name, "Name the column to predict with --target.")
    notes = []
    if _ends_with_totals(table):
        notes.append(f"{table.where(len(table) - 1)}: a row of totals is left out.")
        table = table.take(np.arange(len(table) - 1))
    totals = len(notes)

    chosen = task or _find_task(table, name)
    if chosen == "number":
        numbers = read_numbers(table, name)
        if words := describe_strays(table, name, numbers.strays, "not a number"):
            advice = "or check --target" if task else "or use --task class"
            raise InputError(f"{words}. Correct it, {advice}.")
        values, labelled = numbers.values, ~np.isnan(numbers.values)
    else:
        values = read_classes(table, name, classes, notes)
        labelled = values != ""
    if task is None and not labelled.any():
        raise InputError(f"{table.name}: column {shown(name)} is empty. Choose one with --target.")
    if task is None and chosen == "class" and len(set(values)) == len(values) > _FEW_CLASSES:
        raise InputError(
            f"{table.name}: column {shown(name)} has another value in every row, like an id. "
            "Check --target, or use --task class."
        )
    if len(gaps := np.flatnonzero(~labelled)):
        notes.append(
            f"{counted(len(gaps), 'row')} with no label left out, from {table.where(gaps[0])}."
        )
    rows = np.flatnonzero(labelled)
    return Target(name, chosen, rows, values[rows], len(gaps) + totals, tuple(notes))


def _ends_with_totals(table: Table) -> bool:
    if len(table) < 3:
        return False
    last = {name: str(cells[-1]) for name, cells in table.columns.items()}
    if not any(name_key(cell).rstrip(":") in _TOTALS for cell in last.values()):
        return False
    for name in (name for name, cell in last.items() if read_number(cell)):
        values = read_numbers(table, name).values
        if values[-1] and np.isclose(np.nansum(values[:-1]), values[-1], rtol=1e-3, atol=0):
            return True
    return False


def _find_task(table: Table, name: str) -> str:
    cells = [cell for cell in set(table.strings(name)) if level_key(cell) not in MISSING_NUMBER]
    numeric = sum(read_number(cell) is not None for cell in cells)
    if table.roles.get(name) == "category" or any(map(has_leading_zero, cells)):
        return "class"
    if numeric <= max(2, 0.8 * len(cells)):
        return "class"
    numbers = read_numbers(table, name)
    values = numbers.values[~np.isnan(numbers.values)]
    distinct = np.unique(values)
    if len(distinct) <= 2 or len(numbers.strays) > len(values) / 4:
        return "class"
    if (distinct % 1).any():
        return "number"
    repeated = len(values) >= 2 * len(distinct)
    numbered = distinct[0] >= -1 and distinct[-1] <= 2 * len(distinct)
    if len(distinct) <= _FEW_CLASSES and repeated:
        return "class"
    if numbers.unit:
        return "number"
    few = repeated or len(distinct) <= _FEW_CLASSES
    # Every svmlight file calls its target "label", whatever it holds.
    named = name_key(name) in _CLASS_NAMES and (numbered or table.matrix is None)
    return "class" if named and few and (numbered or repeated) else "number"


def read_classes(table: Table, name: str, known: Sequence[str], notes: list[str]) -> Array:
    typed = table.strings(name)
    tidy = {cell: unicodedata.normalize("NFC", cell.strip()) for cell in set(typed)}
    counts = Counter(tidy[cell] for cell in typed)
    if len(counts) - ("" in counts) > MAX_CLASSES:
        raise InputError(
            f"{table.name}: column {shown(name)} has {len(counts):,} classes, past the limit of "
            f"{MAX_CLASSES:,}. Check --target, or use --task number."
        )
    # NA is a class among other two-letter codes, such as EU and AS.
    codes = [label for label in counts if level_key(label)]
    kept = {*known, "NA"} if codes and all(map(_is_letter_code, codes)) else set(known)
    usual = {level_key(label).rstrip("."): label for label in known}
    labels = {"": ""}
    for label, count in counts.most_common():
        key = level_key(label)
        if label in kept or not key:
            labels[label] = label if label in kept else ""
            continue
        common = usual.setdefault(key.rstrip(".") or key, label)
        same_number = read_number(label) and not any(map(has_leading_zero, (label, common)))
        # A rare spelling is a slip. Frequent ones, like the letters a and A, can be classes.
        letter = len(label) == 1 and label.isalpha()
        slip = not letter and (common in kept or 2 * count <= counts[common])
        labels[label] = common if same_number or slip else label
        if label != common:
            verdict = "is read as" if labels[label] == common else "is a class apart from"
            notes.append(f"The label {shown(label)} {verdict} {shown(common)}.")
    if spelled := [label for label, read in labels.items() if label and not read]:
        notes.append(f"{listed(spelled)} in column {shown(name)} means no label.")
    return np.array([labels[tidy[cell]] for cell in typed], dtype=object)


def _is_letter_code(label: str) -> bool:
    return 2 <= len(label) <= 5 and label.isupper() and label not in ("YES", "NO", "TRUE", "FALSE")
