"""The column to be predicted: classes as typed, numbers, or tags."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from mcflearn._io.files.errors import (
    InputError,
    advice,
    check_classes,
    counted,
    listed,
    shown,
)
from mcflearn._io.files.table import Table, cell_text, cell_texts, name_key
from mcflearn._types import Array
from mcflearn._utils.tags.format import TagFormat
from mcflearn.tables._columns.cells import MISSING_NUMBER, has_leading_zero, level_key
from mcflearn.tables._columns.formats import ColumnFormat, describe_strays
from mcflearn.tables._columns.levels import are_letter_codes
from mcflearn.tables._columns.numbers import read_number
from mcflearn.tables._columns.settling import FormatFinder
from mcflearn.tables._columns.summary import Summary, summarize
from mcflearn.tables._columns.tags import (
    as_objects,
    describe_joined,
    has_lists,
    settle_tags,
    typed_tags,
)

TASKS = ("class", "number", "tags")
_FEW_CLASSES = 20
_TRIED_CELLS = 1000  # distinct labels that decide whether they are numbers
_CLASS_NAMES = {"label", "class", "category"}
_TOTALS = {"total", "totals", "grand total", "sum"}


@dataclass(frozen=True, eq=False)
class Target:
    """The labels of a table.

    Attributes
    ----------
    name : str
        The column, as the table spells it.
    task : {"class", "number", "tags"}
    rows : array of int
        The rows that have a label, for `Table.take`.
    values : array of str (dtype object) or of float
        The labels of those rows. With tags, each is a tuple of names, which may be empty.
    unlabelled : int
        How many rows are left out.
    notes : tuple of str
        What the user should be told.
    format : ColumnFormat, TagFormat or None
        How a number or tags were read.
    """

    name: str
    task: str
    rows: Array
    values: Array
    unlabelled: int
    notes: tuple[str, ...]
    format: ColumnFormat | TagFormat | None = None


def read_target(
    table: Table,
    name: str | None = None,
    task: str | None = None,
    classes: Sequence[str] = (),
    summary: Summary | None = None,
    format: ColumnFormat | TagFormat | None = None,
) -> Target:
    """Read the column `name`, by default ``label``.

    Parameters
    ----------
    table : Table
    name : str, optional
    task : {"class", "number", "tags"}, optional
        Worked out if not given, and then a table without labels is an error. Give it for every
        batch but the first.
    classes : sequence of str
        A model's classes. Other spellings of these, such as 1.0 for 1, are read as them.
    summary : Summary, optional
        The summary of all the training rows, of which ``table`` may be a sample.
    format : ColumnFormat or TagFormat, optional
        What training settled for a number or for tags, or what the user has said of tags.

    Examples
    --------
    >>> from mcflearn._io.files import as_table
    >>> target = read_target(as_table({"Label": ["+1", "", "-1"]}))
    >>> target.task, target.values.tolist(), target.unlabelled
    ('class', ['+1', '-1'], 1)
    """
    if task not in (None, *TASKS):
        raise InputError(f"--task must be class, number or tags, not {task!r}.")
    if task is None and not len(table):
        raise InputError(f"{table.name} has no rows.")
    name = "label" if name is None else name
    choose = advice(python="y", command="--target")
    if not (task and table.optional_columns):
        name = table.require(name, f"Name the column to predict with {choose}.")
    if isinstance(format, TagFormat) or task == "tags" or (not task and has_lists(table, name)):
        form = format if isinstance(format, TagFormat) else TagFormat()
        return _read_tags(table, name, classes, form)
    _refuse_lists(table, name)
    if classes or task == "number" or not (joined := _describe_joined(table, name, summary)):
        return _read_single(table, name, task, classes, summary, format)
    try:
        target = _read_single(table, name, task, classes, summary, format)
    except InputError as error:
        raise InputError(f"{error} {joined}") from None
    return replace(target, notes=(joined, *target.notes))


def _describe_joined(table: Table, name: str, summary: Summary | None) -> str:
    cells = summary[name].cells if summary and table.find(name) else table.cells(name)
    is_text = isinstance(cells, list) or cells.dtype == object
    return describe_joined(dict.fromkeys(cell_texts(cells))) if is_text else ""


def _read_tags(table: Table, name: str, known: Sequence[str], form: TagFormat) -> Target:
    """Every row is kept, since one without a tag is as good an example as any."""
    notes: list[str] = []
    form = form if known else settle_tags(table, name, form)
    typed = typed_tags(table, name, form)
    read = tags_of(Counter(chain.from_iterable(typed)), name, known, form, notes)
    values = as_objects(tuple(dict.fromkeys(filter(None, map(read.get, row)))) for row in typed)
    return Target(name, "tags", np.arange(len(table)), values, 0, tuple(notes), form)


def tags_of(
    typed: Mapping[str, int], name: str, known: Sequence[str], form: TagFormat, notes: list[str]
) -> dict[str, str]:
    """`classes_of` for tags. Those that are columns' names stand as they are."""
    if form.are_flags:
        spellings = {name_key(tag): tag for tag in known} | {tag: tag for tag in known}
        return {tag: spellings.get(tag) or spellings.get(name_key(tag), tag) for tag in typed}
    if not known and (joined := describe_joined(typed, marks=",;|")):
        notes.append(joined)
    return classes_of(typed, name, known, notes)


def _read_single(
    table: Table,
    name: str,
    task: str | None,
    classes: Sequence[str],
    summary: Summary | None,
    format: ColumnFormat | None,
) -> Target:
    choose, notes = advice(python="y", command="--target"), []
    if len(table) > 2 and is_totals_row(table.take(np.array([len(table) - 1])), lambda: [table]):
        notes.append(f"{table.where(len(table) - 1)}: a row of totals is left out.")
        table = table.take(np.arange(len(table) - 1))
    totals = len(notes)

    chosen = task or _find_task(table, name, summary := summary or summarize(table))
    if chosen == "number":
        if format is None:
            finder = FormatFinder(table, summary or summarize(table))
            format = finder.settle(name, "number")
            notes += finder.notes
        values, strays, remarks = format.read(table, name)
        if words := describe_strays(table, name, strays, "not a number"):
            fix = f"check {choose}" if task else "use --task class"
            raise InputError(f"{words}. Correct it, or {fix}.")
        labelled = ~np.isnan(values)
        notes += remarks
    else:
        values = _read_classes(table, name, classes, notes, summary, guessed=task is None)
        labelled = values != ""
    if task is None and not labelled.any():
        raise InputError(f"{table.name}: column {shown(name)} is empty. Choose one with {choose}.")
    if len(gaps := np.flatnonzero(~labelled)):
        notes.append(
            f"{counted(len(gaps), 'row')} with no label left out, from {table.where(gaps[0])}."
        )
    rows = np.flatnonzero(labelled)
    return Target(name, chosen, rows, values[rows], len(gaps) + totals, tuple(notes), format)


def _refuse_lists(table: Table, name: str) -> None:
    cells = table.cells(name)
    if not isinstance(cells, list) and cells.dtype == object:
        for row, cell in enumerate(cells):
            if isinstance(cell, list) and len(cell) > 1:
                raise InputError(
                    f"{table.where(row)}: several labels ({listed(list(map(cell_text, cell)))}). "
                    "A row can have only one, unless the model is trained for tags."
                )


def is_totals_row(last: Table, batches: Callable[[], Iterable[Table]]) -> bool:
    """Whether a last row is called a total, and is the sum of the rest of a column.

    ``batches`` gives all the rows, that one included. It is called only if the word is there.
    """
    cells = {name: cell_text(column[0]) for name, column in last.columns.items()}
    if not any(name_key(cell).rstrip(":") in _TOTALS for cell in cells.values()):
        return False
    formats = [
        (name, ColumnFormat(decimal=decimal, unit=reading.unit))
        for name, cell in cells.items()
        if (reading := read_number(cell))
        for decimal in ".,"
    ]

    def sums(table: Table) -> Array:
        columns = (
            f.values(table.cells(n), table, n) if table.find(n) else np.zeros(0) for n, f in formats
        )
        return np.array([values[np.isfinite(values)].sum() for values in columns])

    stated = sums(last)
    rest = sum(map(sums, batches())) - stated
    return bool(((stated != 0) & np.isclose(rest, stated, rtol=1e-3, atol=0)).any())


def _find_task(table: Table, name: str, summary: Summary) -> str:
    column = summary[name]
    texts = cell_texts(column.cells)
    if table.roles.get(name) == "category" or any(map(has_leading_zero, texts)):
        return "class"
    cells = [cell for cell in texts[:_TRIED_CELLS] if level_key(cell) not in MISSING_NUMBER]
    if sum(read_number(cell) is not None for cell in cells) <= max(2, 0.8 * len(cells)):
        return "class"
    format = FormatFinder(table, summary).settle(name, "number")
    values = format.values(column.cells, table, name)
    read = np.isfinite(values)
    distinct, rows = np.unique(values[read]), column.counts[read].sum()
    if len(distinct) <= 2 or column.counts[np.isinf(values)].sum() > rows / 4:
        return "class"
    if (distinct % 1).any():
        return "number"
    repeated = rows >= 2 * len(distinct)
    numbered = distinct[0] >= -1 and distinct[-1] <= 2 * column.distinct
    if len(distinct) <= _FEW_CLASSES and repeated:
        return "class"
    if format.unit:
        return "number"
    few = repeated or len(distinct) <= _FEW_CLASSES
    # Every svmlight file calls its target "label", whatever it holds.
    named = name_key(name) in _CLASS_NAMES and (numbered or table.matrix is None)
    return "class" if named and few and (numbered or repeated) else "number"


def _read_classes(
    table: Table,
    name: str,
    known: Sequence[str],
    notes: list[str],
    summary: Summary | None,
    guessed: bool,
) -> Array:
    typed = table.strings(name)
    counts = Counter(typed)
    if not known:
        size = len(counts) - ("" in counts), len(typed) - counts[""]
        if summary is not None and summary.rows > len(table) + 1:
            size = round(summary[name].distinct), summary[name].filled
        what = f"{table.name}: column {shown(name)}"
        check_classes(*size, what, *([_FEW_CLASSES] if guessed else []))
    labels = classes_of(counts, name, known, notes)
    return np.array([labels[cell] for cell in typed], dtype=object)


def classes_of(
    typed: Mapping[str, int], name: str, known: Sequence[str], notes: list[str]
) -> dict[str, str]:
    """The class of each distinct cell, given how often each occurs; "" for no label.

    ``known`` holds a model's classes. What the user should be told is added to ``notes``.
    """
    tidy = {cell: unicodedata.normalize("NFC", cell.strip()) for cell in typed}
    counts: Counter[str] = Counter()
    for cell, count in typed.items():
        counts[tidy[cell]] += count
    # NA is a class among other codes in capitals, such as EU and AS.
    codes = [label for label in counts if level_key(label)]
    kept = {*known, "NA"} if are_letter_codes(codes) else set(known)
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
    return {cell: labels[label] for cell, label in tidy.items()}
