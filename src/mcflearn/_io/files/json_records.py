"""JSON records: one object a line, or an array of objects."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from mcflearn._io.files.errors import MAX_LINE, InputError, check_width, option, shown
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.streams import Line, not_blank
from mcflearn._io.files.table import BATCH_CHARACTERS, PAUSE, Origin, Table, as_cells, name_key

# A Decimal is a number that keeps its spelling, so that the label 1.10 stays 1.10.
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=str, strict=False)
_FAULTS = (ValueError, ArithmeticError, RecursionError)
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACE = re.compile(r"\s*")
_MOST_CELLS = 2**20  # in a batch, which rows with keys of their own make wide as well as long
_AS_RECORDS = 'Save one object for each row, in pandas with orient="records".'


class Record(NamedTuple):
    number: int
    characters: int
    value: object


def is_object(text: str) -> bool:
    try:
        return isinstance(_DECODER.decode(text), dict)
    except _FAULTS:
        return False


def read_json_lines(
    lines: Iterator[Line], layout: Layout, options: ReadOptions, size: int
) -> Iterator[Table]:
    def records() -> Iterator[Record]:
        for number, text in not_blank(lines, layout):
            try:
                yield Record(number, len(text), None if number == PAUSE else _DECODER.decode(text))
            except _FAULTS as error:
                raise InputError(
                    f"{layout.name}, line {number}: expected one JSON object a line "
                    f"({getattr(error, 'msg', error)}). For another format use {option('format')}."
                ) from error

    return _tables(records(), Origin(0, layout.name), options, size)


def read_json_array(
    blocks: Iterator[str], layout: Layout, options: ReadOptions, size: int
) -> Iterator[Table]:
    """Stream an array, which may be one line of any length. A lone object is an array of one."""
    return _tables(_elements(blocks, layout.name), Origin(0, layout.name, "record"), options, size)


def _elements(blocks: Iterator[str], name: str) -> Iterator[Record]:
    text, at, number = "", 0, 1

    def fill(least: int) -> bool:
        """Read on until `least` characters wait. Return whether any were added."""
        nonlocal text, at
        parts, waiting = [text[at:]], len(text) - at
        while waiting < least and (block := next(blocks, "")):
            parts.append(block)
            waiting += len(block)
        text, at = "".join(parts), 0
        return len(parts) > 1

    def take(marks: str) -> str:
        """Skip spaces, and the next character if it is one of `marks`. Return that one."""
        nonlocal at
        while (at := _SPACE.match(text, at).end()) == len(text) and fill(1):  # type: ignore[union-attr]
            pass
        mark = text[at : at + 1] if text[at : at + 1] in marks else ""
        at += len(mark)
        return mark

    def fault(problem: object) -> InputError:
        return InputError(f"{name}, record {number}: not valid JSON ({problem}).")

    array = bool(take("["))
    ended = array and bool(take("]"))
    while not ended:
        take("")
        try:
            value, end = _DECODER.raw_decode(text, at)
        except _FAULTS as error:
            # Doubling keeps the work on a long record in proportion to its length.
            if len(text) - at > MAX_LINE or not fill(2 * (len(text) - at) + 1):
                raise fault(getattr(error, "msg", error)) from error
            continue
        yield Record(number, end - at, value)
        at = end
        if array and not (mark := take(",]")):
            raise fault("no comma or closing bracket after it")
        ended = mark == "]" if array else not take("") and at == len(text)
        number += 1
    if not take("") and at < len(text):
        raise fault("text after the end of the array")


def _flatten(name: str, value: object, whole: Collection[str]) -> Iterator[tuple[str, object]]:
    """The cells of a value: ``a.b`` for a member of an object, ``a.0`` for one of a list.

    A list whose name is in ``whole``, as the target's is, stays one cell.
    """
    if isinstance(value, dict) or (isinstance(value, list) and name_key(name) not in whole):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten(f"{name}.{key}", member, whole)
    else:
        yield _writable(name), _cell(value)


def _cell(value: object) -> object:
    if isinstance(value, list):
        return list(map(_cell, value))
    if isinstance(value, bool):
        return json.dumps(value)
    return _writable(value) if isinstance(value, str) else value


def _writable(text: str) -> str:
    """Half of an escaped pair, as in a text cut inside an emoji, cannot be written out again."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _holds_table(record: dict[str, object]) -> bool:
    """Whether one object is a whole table, in one of the other layouts that pandas writes."""
    values, rows = list(record.values()), record.get("data")
    if isinstance(rows, list) and len(rows) > 1 and isinstance(rows[0], dict | list):
        return True
    members = [value for value in values if isinstance(value, dict) and value]
    numbered = (record, *members)
    return 0 < len(members) == len(values) and any(all(map(str.isdigit, d)) for d in numbered)


def _tables(
    records: Iterable[Record], origin: Origin, options: ReadOptions, size: int
) -> Iterator[Table]:
    whole = set(map(name_key, options.expected))
    columns: dict[str, list[object]] = {}
    numbers: list[int] = []

    def table() -> Table:
        rows = len(numbers)
        cells = {k: as_cells(v + [None] * (rows - len(v))) for k, v in columns.items()}
        return Table(cells, np.array(numbers), (origin,), optional_columns=True, milliseconds=True)

    characters = 0
    for position, (number, length, record) in enumerate(records):
        if number == PAUSE:
            if numbers:
                yield table()
            columns, numbers, characters = {}, [], 0
            continue
        where = f"{origin.name}, {origin.unit} {number}"
        if not isinstance(record, dict):
            found = "a list" if isinstance(record, list) else "a single value"
            raise InputError(f"{where}: expected one JSON object, not {found}. {_AS_RECORDS}")
        if not position and _holds_table(record):
            raise InputError(f"{where}: one object holds a whole table. {_AS_RECORDS}")
        try:
            cells = [c for key, item in record.items() for c in _flatten(key.strip(), item, whole)]
        except RecursionError:
            raise InputError(f"{where}: nested too deeply.") from None
        for name, cell in cells:
            column = columns.setdefault(name, [])
            if len(column) > len(numbers):
                raise InputError(f"{where}: two keys are {shown(name)}.")
            column += [None] * (len(numbers) - len(column)) + [cell]
        numbers.append(number)
        characters += length
        check_width(len(columns), where)
        if (
            len(numbers) >= size
            or characters >= BATCH_CHARACTERS
            or len(columns) * len(numbers) > _MOST_CELLS
        ):
            yield table()
            columns, numbers, characters = {}, [], 0
    if numbers:
        yield table()
