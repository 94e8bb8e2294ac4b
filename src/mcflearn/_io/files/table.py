"""The one in-memory table that every reader gives."""

import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from difflib import get_close_matches
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from mcflearn._io.files.errors import InputError, check_width, listed, option, shown
from mcflearn._types import Array, Matrix

# Strings as typed, with "" for an empty cell; or an array of values that were stored with a type:
# numbers, datetime64 or timedelta64, or objects for lists and for numbers mixed with strings.
Cells: TypeAlias = list[str] | Array

# A batch ends at this many characters, so that long or wide rows take no more memory.
BATCH_CHARACTERS = 2**23
# The number of an empty line or row that is none: it marks where the sender of a pipe has paused.
# Each reader passes it on, and it ends a batch.
PAUSE = 0
_CHARACTERS_PER_CELL = 8
_EXACT = 2**53  # a float would round a larger whole number, such as a long id

NUMBER_TYPES = int | float | Decimal | np.integer | np.floating
_LIST_TYPES = list | tuple | np.ndarray


class Row(NamedTuple):
    line: int
    cells: list[str]


class Origin(NamedTuple):
    """The rows from `start` on came from the file `name`, which counts in `unit`."""

    start: int
    name: str
    unit: str = "line"


def name_key(name: str) -> str:
    """What is left of a name without its case, padding and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").casefold().split())


def unique_names(cells: Sequence[str]) -> list[str]:
    """Column names without padding. An empty one is named by position, a repeat is numbered."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for position, cell in enumerate(cells, 1):
        name = stem = cell.strip() or f"column{position}"
        while name in names:
            repeats[stem] += 1
            name = f"{stem} ({repeats[stem] + 1})"
        names[name] = None
    return list(names)


def cell_text(value: object) -> str:
    """A Python value as a person would type it. Dates and durations have only one reading."""
    if isinstance(value, str):
        return str(value)  # of NumPy's kind, it would be quoted as np.str_(...)
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]").item()
    if isinstance(value, timedelta):
        rest = timedelta(seconds=value.seconds, microseconds=value.microseconds)
        return f"{value.days} days {'+' * (value.days < 0)}{rest}"
    if isinstance(value, list):
        return ", ".join(map(cell_text, value))
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(value, float | np.floating):
        return "" if value != value else str(value).removesuffix(".0")
    return str(value)


def cell_texts(cells: Cells) -> list[str]:
    if isinstance(cells, list):
        return cells
    if cells.dtype == object:
        return list(map(cell_text, cells))
    distinct, places = np.unique(cells, return_inverse=True)
    return np.array(list(map(cell_text, distinct)), object)[places].tolist()


def as_cells(values: Sequence[object]) -> Cells:
    """Python values as a column. Numbers and lists keep their type, and the rest become text."""
    kinds = set(map(type, values))
    if kinds <= {str}:
        return list(values)  # type: ignore[arg-type]
    if not any(_keeps_type(kind) for kind in kinds):
        return list(map(cell_text, values))
    if len(kinds) == 1 and issubclass(next(iter(kinds)), int | float | np.number):
        if (array := np.array(values)).dtype.kind in "iu" or int not in kinds:
            return array
    elif kinds <= {int, float, type(None)} and all(
        abs(value) <= _EXACT for value in values if type(value) is int
    ):
        return np.array(values, float)
    return np.fromiter(map(_object_cell, values), object, len(values))


def _keeps_type(kind: type) -> bool:
    return issubclass(kind, NUMBER_TYPES | _LIST_TYPES) and kind not in (bool, np.timedelta64)


def _object_cell(value: object) -> object:
    if isinstance(value, _LIST_TYPES):
        return value.tolist() if isinstance(value, np.ndarray) else list(value)
    return value if _keeps_type(type(value)) and value == value else cell_text(value)


def join_cells(parts: Sequence[Cells]) -> Cells:
    """Parts of one column, end to end."""
    parts = [part for part in parts if len(part)]
    arrays = [part for part in parts if not isinstance(part, list)]
    if not arrays:
        return list(chain.from_iterable(parts))
    if len(arrays) == len(parts) and len({array.dtype for array in arrays}) == 1:
        return np.concatenate(arrays)
    values = (
        part.tolist() if not isinstance(part, list) and part.dtype.kind in "iuf" else part
        for part in parts
    )
    return as_cells([None if _is_blank(value) else value for value in chain.from_iterable(values)])


def _is_blank(value: object) -> bool:
    return isinstance(value, str) and not value


def take_cells(cells: Cells, rows: Array) -> Cells:
    return [cells[row] for row in rows.tolist()] if isinstance(cells, list) else cells[rows]


@dataclass(frozen=True, eq=False)
class Table:
    """Rows held by column.

    Attributes
    ----------
    columns : dict
        Name to cells, in the file's order.
    lines : array of int
        Where each row starts in its file.
    origins : tuple of Origin
    matrix : CSR matrix or None
        The features of an svmlight file, whose only column is ``label``.
    roles : dict
        Roles that the format itself settles, such as text, image or id.
    decimal, date_order : str or None
        The decimal mark and the order of day and month that the user gave.
    point_is_usual : bool
        Whether ``1.234`` is a fraction when nothing else tells. Not so among semicolons.
    optional_columns : bool
        Whether an absent column only means empty cells, as in JSON.
    milliseconds : bool
        Whether a whole number among dates or durations counts milliseconds, as in JSON.

    Examples
    --------
    >>> table = Table({"Label": ["a", "b"]}, np.array([2, 3]), (Origin(0, "x.csv"),))
    >>> len(table), table.strings(" label"), table.where(1)
    (2, ['a', 'b'], 'x.csv, line 3')
    """

    columns: dict[str, Cells]
    lines: Array
    origins: tuple[Origin, ...]
    matrix: Matrix | None = None
    roles: dict[str, str] = field(default_factory=dict)
    decimal: str | None = None
    date_order: str | None = None
    point_is_usual: bool = True
    optional_columns: bool = False
    milliseconds: bool = False

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def name(self) -> str:
        return self.origins[0].name

    def where(self, row: int) -> str:
        """The file and line of a row, for a message."""
        origin = self.origins[bisect_right(self.origins, row, key=lambda o: o.start) - 1]
        if origin.unit == "file" and "file" in self.columns:
            return str(self.columns["file"][row])
        return f"{origin.name}, {origin.unit} {self.lines[row]}"

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(name_key(name), []).append(name)
        return names

    def find(self, name: str) -> str | None:
        """This table's spelling of a column's name, or None if it has no such column."""
        if name in self.columns:
            return name
        matches = self._names_by_key.get(name_key(name), [])
        if len(matches) > 1:
            raise InputError(f"{self.name}: {shown(name)} could be any of {listed(matches)}.")
        return matches[0] if matches else None

    def require(self, name: str, advice: str = "") -> str:
        """As `find`, but an absent column is an error that ends with `advice`."""
        if (found := self.find(name)) is None:
            # In a wide table, the column that was meant would not be among those listed.
            alike = get_close_matches(name_key(name), self._names_by_key, 1, 0.75)
            guess = "".join(f"Did you mean {shown(self._names_by_key[key][0])}? " for key in alike)
            raise InputError(
                f"{self.name} has no column {shown(name)}; "
                f"it has {listed(list(self.columns)) or 'none'}. {guess}{advice}".strip()
            )
        return found

    def cells(self, name: str) -> Cells:
        if self.optional_columns and self.find(name) is None:
            return [""] * len(self)
        if name in self.columns:
            return self.columns[name]
        fix = f"To read it as empty, use {option('absent_as_empty', True)}."
        return self.columns[self.require(name, fix)]

    def strings(self, name: str) -> list[str]:
        """A column as typed: texts, ids or image paths."""
        return cell_texts(self.cells(name))

    def features(self, width: int) -> Matrix:
        """`matrix` with a model's number of columns. Features past those are unknown to it."""
        if self.matrix is None:
            raise InputError(f"{self.name} is not in svmlight format, which this model reads.")
        matrix = self.matrix.copy()
        matrix.resize(len(self), width)
        return matrix

    def without(self, names: Iterable[str]) -> "Table":
        dropped = set(map(self.find, names))
        return replace(self, columns={k: v for k, v in self.columns.items() if k not in dropped})

    def take(self, rows: Array) -> "Table":
        """The rows at these increasing positions, or where this mask is true."""
        rows = np.arange(len(self))[rows]
        return replace(
            self,
            columns={name: take_cells(cells, rows) for name, cells in self.columns.items()},
            lines=self.lines[rows],
            origins=tuple(o._replace(start=int(rows.searchsorted(o.start))) for o in self.origins),
            matrix=None if self.matrix is None else self.matrix[rows],
        )


def concatenate(tables: Sequence[Table]) -> Table:
    """Join batches in order, matching columns by name. A column that one lacks is empty there."""
    if len(tables) == 1:
        return tables[0]
    if len({table.matrix is None for table in tables}) > 1:
        raise InputError("svmlight files cannot be read together with other formats.")
    parts: dict[str, dict[int, Cells]] = {}
    spellings: dict[str, str] = {}
    origins: list[Origin] = []
    start = 0
    for position, table in enumerate(tables):
        for name in table.columns:
            known = spellings.setdefault(name_key(name), name)
            joined = name if known in table.columns or name in parts else known
            parts.setdefault(joined, {})[position] = table.columns[name]
        check_width(len(parts), table.name)
        origins += [origin._replace(start=origin.start + start) for origin in table.origins]
        start += len(table)
    matrix = None
    if tables[0].matrix is not None:
        from scipy import sparse

        width = max(table.matrix.shape[1] for table in tables if table.matrix is not None)
        matrix = sparse.vstack([table.features(width) for table in tables], format="csr")
    return replace(
        tables[0],
        columns={
            name: join_cells(
                [part[i] if i in part else [""] * len(t) for i, t in enumerate(tables)]
            )
            for name, part in parts.items()
        },
        lines=np.concatenate([table.lines for table in tables]),
        origins=tuple(origins),
        matrix=matrix,
        roles={name: role for table in reversed(tables) for name, role in table.roles.items()},
        point_is_usual=all(table.point_is_usual for table in tables),
    )


def in_batches(rows: Iterable[Row], size: int) -> Iterator[list[Row]]:
    batch: list[Row] = []
    characters = 0
    for row in rows:
        batch.append(row)
        characters += sum(map(len, row.cells)) + _CHARACTERS_PER_CELL * len(row.cells)
        if len(batch) >= size or characters >= BATCH_CHARACTERS or row.line == PAUSE:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def tables_of(
    names: Sequence[str], rows: Iterable[Row], size: int, origin: Origin, **fields: Any
) -> Iterator[Table]:
    """Turn rows of equal width into tables: an empty one if there are no rows, or none yet."""
    is_first = True
    for batch in chain(in_batches(rows, size), [[]]):
        if batch and batch[-1].line == PAUSE:
            batch.pop()
        if batch:
            lines, cells = zip(*batch, strict=True)
            columns = zip(names, map(list, zip(*cells, strict=True)), strict=True)
            yield Table(dict(columns), np.array(lines), (origin,), **fields)
        elif is_first:
            yield Table({name: [] for name in names}, np.zeros(0, int), (origin,), **fields)
        is_first = False
