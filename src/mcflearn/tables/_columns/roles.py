"""Working out what each column is."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from mcflearn._io.files.errors import InputError, advice, listed, shown
from mcflearn._io.files.table import Table, cell_text, cell_texts, name_key
from mcflearn._types import Array
from mcflearn.tables._columns.cells import MISSING_NUMBER, TRUTH, has_leading_zero, level_key
from mcflearn.tables._columns.dates import split_date
from mcflearn.tables._columns.formats import KINDS, ColumnFormat, describe_cell
from mcflearn.tables._columns.levels import levels_of
from mcflearn.tables._columns.numbers import read_number, read_plain
from mcflearn.tables._columns.settling import FormatFinder
from mcflearn.tables._columns.summary import ColumnSummary, Summary, summarize
from mcflearn.tables._columns.times import read_duration, read_time

# A "code" is whole numbers that may be amounts or names, and so is encoded as both.
SCALAR_ROLES = ("number", "code", "date", "time", "duration", "yes/no")
ROLES = ("text", "image", *SCALAR_ROLES, "category", "id", "ignored", "constant", "empty")

_TRIED_CELLS = 200  # distinct cells that decide which kind of value a column is tried as
_MOST_CODES = 12  # the months of a year
_ROWS_PER_CODE = 5
_FEW_LEVELS = 20
_MANY_LEVELS = 1000
_ID_SHARE = 0.8  # of distinct cells, in a column that is named like an id
_UNNAMED_ID_SHARE = 0.95
_FEWEST_COUNT_COLUMNS = 30  # more than a form has questions that are mostly answered with 0
_ID_NAME = re.compile(r"(?:.*[ _.-])?(?:id|uuid|guid|key)|id[ _].*")
_NUMBERING_NAME = re.compile(r"(?:.*[ _.-])?(?:no\.?|nr\.?|number)")
_INDEX_NAME = re.compile(r"unnamed: 0|__index_level_0__")  # what pandas calls its row numbers
_SEQUENCE_NAME = re.compile(
    r"\b(?:t|time|(?:second|minute|hour|day|week|month|quarter|year|period|step|epoch|cycle)s?"
    r"|age|rank|position|size|length|depth|count|score)\b"
)
_TEXT_NAMES = {"text", "review", "comment", "message", "sentence", "tweet", "body", "description"}
# Thai to Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


@dataclass(frozen=True)
class Roles:
    """What each column is. `str` gives a summary.

    Attributes
    ----------
    columns : dict
        Each column's role, one of `ROLES`.
    notes : tuple of str
        What the user should be told.
    formats : dict
        The format of each column whose role is in `SCALAR_ROLES`.
    counts : tuple of str
        In a wide table of counts, the columns that hold them. Their role is "number".
    """

    columns: dict[str, str]
    notes: tuple[str, ...] = ()
    formats: dict[str, ColumnFormat] = field(default_factory=dict)
    counts: tuple[str, ...] = ()

    def of(self, *roles: str) -> list[str]:
        """The names of the columns with any of these roles, in the table's order."""
        return [name for name, role in self.columns.items() if role in roles]

    def __str__(self) -> str:
        return "\n".join(f"{role}: {listed(names)}" for role in ROLES if (names := self.of(role)))


def find_roles(
    table: Table,
    target: str | None = None,
    overrides: Mapping[str, str] | None = None,
    summary: Summary | None = None,
) -> Roles:
    """Give every column but `target` a role, and settle the formats.

    Parameters
    ----------
    table : Table
        The training rows, or with ``summary`` a sample of them.
    target : str, optional
    overrides : mapping, optional
        Column name to role. Case and padding of the names do not matter.
    summary : Summary, optional
        The summary of all the training rows.

    Examples
    --------
    >>> from mcflearn._io.files import as_table
    >>> print(find_roles(as_table({"zip": ["02134", "10001"], "paid": ["$1,200.50", "$8"]})))
    number: 'paid'
    category: 'zip'
    """
    target = None if target is None else table.require(target)
    given = dict(table.roles)
    for name, role in (overrides or {}).items():
        if role not in ROLES:
            raise InputError(f"The role of {shown(name)} must be one of {ROLES}, not {role!r}.")
        if (found := table.require(name)) == target:
            fix = advice(python="It takes no role.", command="Use --task to say what it holds.")
            raise InputError(f"{shown(found)} is the target. {fix}")
        given[found] = role

    finder = _RoleFinder(table, summary or summarize(table))
    names = [name for name in table.columns if name != target]
    columns = {name: given.get(name) or finder.role(name) for name in names}
    counts = finder.count_columns([name for name in names if columns[name] in ("number", "code")])
    columns |= {name: "number" for name in counts if name not in given}
    if table.matrix is None and {"text", "image", "category", *SCALAR_ROLES}.isdisjoint(
        columns.values()
    ):
        # Addresses or part numbers, when they are all there is, are what is to be learned from.
        for name in names:
            if columns[name] == "id" and name not in given and not _named_as_id(name):
                columns[name] = "number" if name in finder.formats else "text"
    formats = {
        name: finder.format(name, role if role in KINDS else "number")
        for name, role in columns.items()
        if role in SCALAR_ROLES
    }
    return Roles(columns, tuple(finder.notes), formats, counts)


class _RoleFinder(FormatFinder):
    def __init__(self, table: Table, summary: Summary) -> None:
        super().__init__(table, summary)
        self.formats: dict[str, ColumnFormat] = {}
        # For each column of whole numbers from 0 up, whether 0 is the commonest.
        self._mostly_zero: dict[str, bool] = {}

    def format(self, name: str, kind: str) -> ColumnFormat:
        if name not in self.formats:
            self.formats[name] = self.settle(name, kind)
        return self.formats[name]

    def role(self, name: str) -> str:
        column = self.summary[name]
        if _INDEX_NAME.fullmatch(name_key(name)):
            return "id"
        if len(column.cells) <= _FEW_LEVELS and (role := self._role_of_few(column)):
            return role
        if kind := _likely_kind(column):
            values = self.format(name, kind).values(column.cells, self.table, name)
            if _few_strays(values, column.counts):
                return self._role_of_numbers(name, values) if kind == "number" else kind
            del self.formats[name]
            self._note_mixture(name, kind, values)
        return _role_of_words(name, column)

    def count_columns(self, names: list[str]) -> tuple[str, ...]:
        """Of these columns of numbers, those that make a wide table of counts, if any do."""
        whole = [name for name in names if name in self._mostly_zero]
        zeros = sum(self._mostly_zero[name] for name in whole)
        return tuple(whole) if zeros >= max(_FEWEST_COUNT_COLUMNS, len(names) / 2) else ()

    def _role_of_few(self, column: ColumnSummary) -> str | None:
        counts = dict(zip(cell_texts(column.cells), column.counts.tolist(), strict=True))
        levels = set(levels_of(counts).values()) - {""}
        if len(levels) < 2:
            # One value or nothing, like a ticked box.
            ticks = column.filled < self.summary.rows or not all(map(level_key, counts))
            return "empty" if not levels else "category" if ticks else "constant"
        return "yes/no" if _is_yes_no(set(map(level_key, levels)) - MISSING_NUMBER) else None

    def _role_of_numbers(self, name: str, values: Array) -> str:
        column, read = self.summary[name], np.isfinite(values)
        distinct, counts = np.unique(values[read]), column.counts[read]
        if len(distinct) < 2:
            return "constant" if counts.sum() == self.summary.rows else "category"
        if self.formats[name].unit or (distinct % 1).any():
            return "number"
        if distinct[0] >= 0:
            self._mostly_zero[name] = values[read][counts.argmax()] == 0
        key = _words_of(name)
        named_as_sequence = _SEQUENCE_NAME.search(key.replace("_", " "))
        if _ID_NAME.fullmatch(key) or (_NUMBERING_NAME.fullmatch(key) and not named_as_sequence):
            if column.distinct > _ID_SHARE * column.filled:
                return "id"
            return "category" if _ID_NAME.fullmatch(key) else "code"
        unique = column.distinct == column.filled
        if unique and not named_as_sequence and _are_row_numbers(distinct, column.filled, name):
            return "id"
        most = min(_MOST_CODES, counts.sum() // _ROWS_PER_CODE)
        # As a category, 1,000 would not match 1000.
        return "code" if 3 <= len(distinct) <= most and _is_ungrouped(column) else "number"

    def _note_mixture(self, name: str, kind: str, values: Array) -> None:
        stray = cell_text(self.summary[name].cells[np.isinf(values).argmax()])
        problem = f"is not a {kind}, and with so many such cells the column is not read as {kind}s"
        if fix := advice(
            python=f"roles={{{name!r}: {kind!r}}}", command="--number" * (kind == "number")
        ):
            problem += f". Use {fix} to read them as empty"
        self.notes.append(describe_cell(self.table, name, stray, problem))


def _words_of(name: str) -> str:
    return name_key(re.sub(r"(?<=[a-z])(?=I[dD]$|N(?:o|umber)$)", " ", name))


def _named_as_id(name: str) -> bool:
    key = _words_of(name)
    return any(pattern.fullmatch(key) for pattern in (_ID_NAME, _NUMBERING_NAME, _INDEX_NAME))


def _is_yes_no(answers: set[str]) -> bool:
    """Whether there are both answers. Initials count only in their own pair: F is not N."""
    if not answers <= TRUTH.keys() or len({TRUTH[answer] for answer in answers}) < 2:
        return False
    initials = {answer[0] for answer in answers}
    return initials in ({"y", "n"}, {"t", "f"}) or min(map(len, answers)) > 1


def _likely_kind(column: ColumnSummary) -> str | None:
    """The kind of value that most cells are, or None for words and for codes such as 02134."""
    if not isinstance(column.cells, list) and column.cells.dtype != object:
        return {"M": "date", "m": "duration"}.get(column.cells.dtype.kind, "number")
    texts = cell_texts(column.cells)
    cells = [cell for cell in texts[:_TRIED_CELLS] if name_key(cell) not in MISSING_NUMBER]
    if read_plain(cells, ".") is not None:
        kind, share = "number", float(bool(cells))
    else:
        readings = [reading for reading in map(read_number, cells) if reading]
        units = [reading.unabridged().unit for reading in readings]
        unit = max(sorted(set(units)), key=units.count, default="")
        durations = sum(read_duration(cell) is not None for cell in cells)
        # Where two kinds read as many cells, the earlier wins. "5 min" alone is a number with a
        # unit, but pandas prints durations of whole days as "5 days".
        tallies = {
            "number": 0 if unit == "days" else sum(other in ("", unit) for other in units),
            "date": sum(split_date(cell) is not None for cell in cells),
            "time": sum(read_time(cell) is not None for cell in texts[: _TRIED_CELLS * 10]),
            "duration": durations,
        }
        if tallies["time"]:  # one cell past 24:00 makes durations of them all
            timed = sum(read_duration(cell) is not None for cell in texts[: _TRIED_CELLS * 10])
            clocks = sum(read_time(cell) is not None for cell in cells)
            tallies["time"] = clocks if tallies["time"] >= timed else 0
        kind = max(tallies, key=tallies.__getitem__)
        share = (len(readings) if kind == "number" else tallies[kind]) / len(cells)
    # Two digits, as in an hour or a month, are still an amount.
    if kind == "number" and any(has_leading_zero(cell, shortest=3) for cell in texts):
        return None
    return kind if share >= 0.5 else None


def _few_strays(values: Array, counts: Array) -> bool:
    """Whether the words are slips, or a few remarks such as "pending" among many amounts."""
    strays, read = np.isinf(values), np.isfinite(values)
    rows = counts[read].sum()
    if counts[strays].sum() <= max(rows // 10, rows >= 3):
        return True
    return bool(strays.sum() <= 3 and len(np.unique(values[read])) > _MOST_CODES)


def _is_ungrouped(column: ColumnSummary) -> bool:
    keys = map(level_key, cell_texts(column.cells))
    return all(key.lstrip("-").isdigit() or not read_number(key) for key in keys)


def _are_row_numbers(sample: Array, count: int, name: str) -> bool:
    """Whether `count` whole numbers that never repeat count rows, some perhaps left out."""
    first, last = sample[0], sample[-1]
    if count <= _FEW_LEVELS:
        return name == "column1" and first in (0, 1) and last == first + count - 1
    # Amounts packed this closely would repeat in all but one file of 10,000.
    crowded = last <= min(count**2 / 18, 5 * count)
    return bool(crowded and 0 <= first <= last / 10 and np.diff(sample).min() == 1)


def _role_of_words(name: str, column: ColumnSummary) -> str:
    cells, counts = cell_texts(column.cells[:_MANY_LEVELS]), column.counts[:_MANY_LEVELS]
    # Spellings of one level count once.
    levels = column.distinct * len(set(map(level_key, cells)) - {""}) / len(cells)
    share = levels / column.filled
    lengths = [len(cell.split()) + len(_UNSPACED.findall(cell)) / 2 for cell in cells]
    words = np.average(lengths, weights=counts)
    if name_key(name) in _TEXT_NAMES or (words >= 5 and (levels > _FEW_LEVELS or share > 0.5)):
        return "text"
    if _named_as_id(name):
        return "id" if share > _ID_SHARE else "category"
    if words >= 3 and (share > 0.5 or levels > _MANY_LEVELS):
        return "text"
    if levels <= _FEW_LEVELS:
        return "category"
    if words < 1.5 and np.mean([any(map(str.isdigit, cell)) for cell in cells]) > 0.5:
        return "id" if share > _UNNAMED_ID_SHARE else "category"
    # Names that have only a few rows each share more through their words and letters.
    rare = levels > _MANY_LEVELS and share > 1 / _ROWS_PER_CODE
    return "text" if share > 0.5 or rare else "category"
