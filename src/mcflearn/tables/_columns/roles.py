"""Working out what each column is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mcflearn._io.files.errors import InputError, listed, printable, shown
from mcflearn._io.files.table import Table, name_key
from mcflearn._types import Array
from mcflearn.tables._columns.cells import MISSING_NUMBER, TRUTH, has_leading_zero, level_key
from mcflearn.tables._columns.dates import DateOrderError, read_date, read_dates
from mcflearn.tables._columns.numbers import Numbers, read_number, read_numbers

# A "code" is a few whole numbers, which may be amounts or names, and so is encoded as both.
SCALAR_ROLES = ("number", "code", "date", "yes/no")
ROLES = ("text", "image", *SCALAR_ROLES, "category", "id", "ignored", "constant", "empty")

_SAMPLE_ROWS = 2000
_MOST_CODES = 12
_FEW_LEVELS = 20
_ID_NAME = re.compile(r"(?:.*[ _.-])?(?:id|uuid|guid|key|no\.?|nr\.?|number)|id[ _].*")
_ALWAYS_ID = re.compile(r"id|uuid|guid|unnamed: 0|__index_level_0__")
_TEXT_NAMES = {"text", "review", "comment", "message", "sentence", "tweet", "body", "description"}
# Thai to Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True)
class Roles:
    """Each column's role, one of `ROLES`, and remarks for the user. `str` gives a summary."""

    columns: dict[str, str]
    notes: tuple[str, ...] = ()

    def of(self, *roles: str) -> list[str]:
        """The names of the columns with any of these roles, in the table's order."""
        return [name for name, role in self.columns.items() if role in roles]

    def __str__(self) -> str:
        return "\n".join(f"{role}: {listed(names)}" for role in ROLES if (names := self.of(role)))


def find_roles(
    table: Table, target: str | None = None, overrides: Mapping[str, str] | None = None
) -> Roles:
    """Give every column but `target` a role.

    Parameters
    ----------
    table : Table
        The training rows.
    target : str, optional
    overrides : mapping
        Column name to role. Case and padding of the names do not matter.

    Examples
    --------
    >>> from mcflearn._io.files import as_table
    >>> print(find_roles(as_table({"zip": ["02134", "10001"], "paid": ["$1,200.50", "$8"]})))
    number: 'paid'
    category: 'zip'
    """
    target = None if target is None else table.require(target)
    settled = dict(table.roles)
    for name, role in (overrides or {}).items():
        if role not in ROLES:
            raise InputError(f"The role of {shown(name)} must be one of {ROLES}, not {role!r}.")
        if (found := table.require(name)) == target:
            raise InputError(f"{shown(found)} is the target. Use --task to say what it holds.")
        settled[found] = role

    rows = np.random.default_rng(0).permutation(len(table))[:_SAMPLE_ROWS]
    sample = table.take(np.sort(rows))
    notes: list[str] = []
    columns = {
        name: settled.get(name) or _role(table, sample, name, notes)
        for name in table.columns
        if name != target
    }
    roles = Roles(columns, tuple(map(printable, notes)))
    if table.matrix is None and not roles.of("text", "image", "category", *SCALAR_ROLES):
        # Addresses or part numbers, when they are all there is, are what is to be classified.
        for name in roles.of("id"):
            if name not in settled and not _named_as_id(name) and _is_words(sample, name):
                columns[name] = "text"
    return roles


def _named_as_id(name: str) -> bool:
    key = name_key(re.sub(r"(?<=[a-z])I[dD]$", " id", name))
    return bool(_ALWAYS_ID.fullmatch(key) or _ID_NAME.fullmatch(key))


def _is_words(table: Table, name: str) -> bool:
    return any(char.isalpha() for cell in table.strings(name) for char in cell)


def _role(table: Table, sample: Table, name: str, notes: list[str]) -> str:
    if _ALWAYS_ID.fullmatch(name_key(name)):
        return "id"
    if not isinstance(table.columns[name], list):
        return _role_of_numbers(name, read_numbers(table, name))
    distinct = set(sample.strings(name))
    if len(distinct) <= _FEW_LEVELS:  # the sample may have missed the rare values
        sample, distinct = table, set(table.strings(name))
    keys = {cell: level_key(cell) for cell in distinct}
    levels = set(keys.values())
    if len(levels) < 2:
        return "constant" if any(levels) else "empty"
    if len(answers := levels - MISSING_NUMBER) > 1 and answers <= TRUTH.keys():
        return "yes/no"
    values = [cell for cell, key in keys.items() if key not in MISSING_NUMBER]
    cells = [cell for cell in sample.strings(name) if keys[cell]]

    if 2 * sum(read_number(cell) is not None for cell in values) >= len(values) > 0:
        # Two digits, as in an hour or a month, are still an amount.
        if not any(has_leading_zero(cell, shortest=3) for cell in values):
            if _few_strays(table, name, numbers := read_numbers(table, name)):
                return _role_of_numbers(name, numbers)
            notes.append(
                f"{table.where(int(numbers.strays[0]))}: column {shown(name)} mixes numbers and "
                "words, and is not read as numbers. Use --number to read the words as empty."
            )
    elif 2 * sum(bool(read_date(cell)) for cell in values) >= len(values) > 0:
        try:
            if _few_strays(table, name, read_dates(table, name)[0]):
                return "date"
        except DateOrderError as error:
            notes.append(f"{error} The column is ignored.")
            return "ignored"
    return _role_of_words(name, cells, len(levels - {""}))


def _few_strays(table: Table, name: str, numbers: Numbers) -> bool:
    """Whether the words are slips, or a few remarks such as "pending" among many amounts."""
    values = numbers.values[~np.isnan(numbers.values)]
    if len(numbers.strays) <= max(len(values) // 10, len(values) >= 3):
        return True
    cells = table.strings(name)
    return len({cells[row] for row in numbers.strays}) <= 3 and len(np.unique(values)) > _MOST_CODES


def _role_of_numbers(name: str, numbers: Numbers) -> str:
    values = numbers.values[~np.isnan(numbers.values)]
    distinct = np.unique(values)
    if len(distinct) < 2:
        if not len(distinct):
            return "empty"
        # One value or nothing, like a ticked box.
        return "constant" if len(values) == len(numbers.values) else "category"
    if numbers.unit or (distinct % 1).any():
        return "number"
    if _named_as_id(name):
        return "id" if len(distinct) > 0.8 * len(values) else "category"
    if len(distinct) == len(values) and _are_row_numbers(distinct, name):
        return "id"
    return "code" if 3 <= len(distinct) <= min(_MOST_CODES, len(values) // 5) else "number"


def _are_row_numbers(distinct: Array, name: str) -> bool:
    """Whether whole numbers that never repeat count rows, of which some may have been left out."""
    count, first, last = len(distinct), distinct[0], distinct[-1]
    if count <= _FEW_LEVELS:
        return name == "column1" and first in (0, 1) and last == first + count - 1
    # Amounts packed this closely would repeat in all but one file of 10,000.
    crowded = last <= min(count**2 / 18, 5 * count)
    return bool(crowded and 0 <= first <= last / 10 and np.diff(distinct).min() == 1)


def _role_of_words(name: str, cells: list[str], levels: int) -> str:
    varied = levels > len(cells) / 2
    if _named_as_id(name):
        return "id" if levels > 0.8 * len(cells) else "category"
    heads = [cell[:200] for cell in cells[:_SAMPLE_ROWS]]
    words = np.mean([len(head.split()) + len(_UNSPACED.findall(head)) / 2 for head in heads])
    if name_key(name) in _TEXT_NAMES or (words >= 3 and varied):
        return "text"
    if words >= 5 and levels > _FEW_LEVELS:
        return "text"
    if levels <= _FEW_LEVELS or not varied:
        return "category"
    if words < 1.5 and np.mean([any(map(str.isdigit, head)) for head in heads]) > 0.5:
        return "id" if levels > 0.95 * len(cells) else "category"
    return "text"
