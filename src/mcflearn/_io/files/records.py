"""Formats with one record a line: JSON Lines, svmlight, fastText and plain texts."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from mcflearn._io.files.errors import MAX_FEATURE_INDEX, InputError, check_width, listed, shown
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.streams import Line
from mcflearn._io.files.table import Origin, Row, Table, in_batches, tables_of, unique_names

FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)")
_NUMBER = r"[-+]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?+\d++)?+|nan)"
SVMLIGHT_ROW = re.compile(
    rf"\s*+(?:([^\s:,]++)(?:\s++|$))?+(?:qid:\d++\s*+)?+((?:\d++:{_NUMBER}(?:\s++|$))*+)",
    re.ASCII | re.IGNORECASE,
)
# Numbers stay as typed, so that 1.10 and long ids are not rounded.
_JSON = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
_SURROGATE = re.compile("[\ud800-\udfff]")


def _not_blank(lines: Iterator[Line], layout: Layout) -> Iterator[Line]:
    for line in lines:
        if line.text.strip():
            yield line
        else:
            layout.blank_rows += 1


def read_plain(
    lines: Iterator[Line], layout: Layout, options: ReadOptions, size: int
) -> Iterator[Table]:
    name = options.text_column or "text"
    rows = (Row(number, [text.removesuffix("\n")]) for number, text in lines)
    return tables_of([name], rows, size, Origin(0, layout.name), roles={name: "text"})


def read_fasttext(
    lines: Iterator[Line], layout: Layout, options: ReadOptions, size: int
) -> Iterator[Table]:
    def rows() -> Iterator[Row]:
        for number, text in _not_blank(lines, layout):
            labels = list(dict.fromkeys(FASTTEXT_LABEL.findall(text))) or [""]
            if len(labels) > 1:
                raise InputError(
                    f"{layout.name}, line {number}: several labels ({listed(labels)}). "
                    "A row can have only one."
                )
            yield Row(number, [labels[0], FASTTEXT_LABEL.sub("", text).strip()])

    names = unique_names(["label", options.text_column or "text"])
    return tables_of(names, rows(), size, Origin(0, layout.name), roles={names[1]: "text"})


def _flatten(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """The cells of a JSON value: ``a.b`` for a member of an object, ``a.0`` for one of a list."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flatten(f"{name}.{key}", member)
    else:
        text = "" if value is None else value if isinstance(value, str) else json.dumps(value)
        # Half of an escaped pair, as in a text cut inside an emoji, cannot be written out again.
        yield _SURROGATE.sub("\ufffd", name), _SURROGATE.sub("\ufffd", text)


def json_cells(text: str) -> list[tuple[str, str]]:
    record = _JSON.decode(text)
    if not isinstance(record, dict):
        raise ValueError("not a list" if isinstance(record, list) else "not a single value")
    return [cell for key, value in record.items() for cell in _flatten(key.strip(), value)]


def read_jsonl(
    lines: Iterator[Line], layout: Layout, options: ReadOptions, size: int
) -> Iterator[Table]:
    rows = (Row(number, [text]) for number, text in _not_blank(lines, layout))
    for batch in in_batches(rows, size):
        columns: dict[str, Any] = {}
        numbers: list[int] = []
        for position, (number, (text,)) in enumerate(batch, 1):
            try:
                cells = json_cells(text)
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{layout.name}, line {number}: expected one JSON object a line "
                    f"({getattr(error, 'msg', error)}). For another format use --format."
                ) from error
            for name, cell in cells:
                column = columns.setdefault(name, [])
                if len(column) > len(numbers):
                    raise InputError(f"{layout.name}, line {number}: two keys are {shown(name)}.")
                column += [""] * (len(numbers) - len(column)) + [cell]
            numbers.append(number)
            check_width(len(columns), f"{layout.name}, line {number}")
            # Rows with keys of their own make a batch wide as well as long.
            if position == len(batch) or len(columns) * len(numbers) > 2**20:
                for column in columns.values():
                    column += [""] * (len(numbers) - len(column))
                origin = Origin(0, layout.name)
                yield Table(columns, np.array(numbers), (origin,), optional_columns=True)
                columns, numbers = {}, []


def read_svmlight(
    lines: Iterator[Line], layout: Layout, options: ReadOptions, size: int
) -> Iterator[Table]:
    def rows() -> Iterator[Row]:
        for number, text in _not_blank(lines, layout):
            if text := text.partition("#")[0].strip():
                if not (match := SVMLIGHT_ROW.fullmatch(text)):
                    raise InputError(
                        f"{layout.name}, line {number}: expected one label and index:value "
                        f"pairs, not {shown(text)}. For another format use --format."
                    )
                yield Row(number, [match[1] or "", match[2]])

    for table in tables_of(["label", "pairs"], rows(), size, Origin(0, layout.name)):
        yield Table({"label": table.columns["label"]}, table.lines, table.origins, _matrix(table))


def _matrix(table: Table) -> Any:
    """Indices are kept as written: counting from 1 only leaves column 0 empty."""
    from scipy import sparse

    texts = table.strings("pairs")
    starts = np.cumsum([0, *(text.count(":") for text in texts)])
    words = chain.from_iterable(text.replace(":", " ").split() for text in texts)
    indices, values = np.fromiter(map(float, words), float, 2 * starts[-1]).reshape(-1, 2).T

    def refuse(wrong: Any, problem: str) -> None:
        if wrong.any():
            row = int(starts.searchsorted(wrong.argmax(), "right")) - 1
            raise InputError(f"{table.where(row)}: {problem}.")

    refuse(indices > MAX_FEATURE_INDEX, f"an index is past the limit of {MAX_FEATURE_INDEX:,}")
    refuse(np.isinf(values), "a value is too large for a 64-bit float")
    shape = len(table), int(indices.max(initial=0)) + 1
    matrix = sparse.csr_matrix((values.copy(), indices.astype(np.int32), starts), shape)
    matrix.sort_indices()
    repeated = np.diff(matrix.indices, prepend=-1) == 0
    repeated[starts[starts < len(repeated)]] = False
    refuse(repeated, "an index occurs twice")
    return matrix
