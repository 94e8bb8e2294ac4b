"""Formats with one record a line: svmlight, fastText and plain texts."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from mcflearn._io.files.errors import MAX_FEATURE_INDEX, InputError, option, shown
from mcflearn._io.files.options import Layout, ReadOptions
from mcflearn._io.files.streams import Line, not_blank
from mcflearn._io.files.table import (
    PAUSE,
    Cells,
    Origin,
    Row,
    Table,
    as_cells,
    tables_of,
    unique_names,
)
from mcflearn._types import Array, Matrix

# fastText parts words only at ASCII spaces, so a label may hold a no-break space.
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__(\S+)", re.ASCII)
_NUMBER = r"[-+]?+(?:(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?+\d++)?+|nan)"
_LABELS = r"\d++(?:,\d++)++|[^\s:,]++"
SVMLIGHT_ROW = re.compile(
    rf"\s*+(?:({_LABELS})(?:\s++|$))?+(?:qid:\d++\s*+)?+((?:\d++:{_NUMBER}(?:\s++|$))*+)",
    re.ASCII | re.IGNORECASE,
)


def _labels(table: Table, separator: str) -> Cells:
    """The column of labels, in which a row with several has a list."""
    cells = table.strings("label")
    return as_cells([cell.split(separator) if separator in cell else cell for cell in cells])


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
        for number, text in not_blank(lines, layout):
            labels = " ".join(dict.fromkeys(FASTTEXT_LABEL.findall(text)))
            yield Row(number, [labels, FASTTEXT_LABEL.sub("", text).strip()])

    names = unique_names(["label", options.text_column or "text"])
    for table in tables_of(names, rows(), size, Origin(0, layout.name), roles={names[1]: "text"}):
        yield replace(table, columns=table.columns | {"label": _labels(table, " ")})


def read_svmlight(
    lines: Iterator[Line], layout: Layout, options: ReadOptions, size: int
) -> Iterator[Table]:
    def rows() -> Iterator[Row]:
        for number, text in not_blank(lines, layout):
            if (text := text.partition("#")[0].strip()) or number == PAUSE:
                if not (match := SVMLIGHT_ROW.fullmatch(text)):
                    raise InputError(
                        f"{layout.name}, line {number}: expected a label and index:value "
                        f"pairs, not {shown(text)}. For another format use {option('format')}."
                    )
                yield Row(number, [match[1] or "", match[2]])

    for table in tables_of(["label", "pairs"], rows(), size, Origin(0, layout.name)):
        yield Table({"label": _labels(table, ",")}, table.lines, table.origins, _matrix(table))


def _matrix(table: Table) -> Matrix:
    """Indices are kept as written: counting from 1 only leaves column 0 empty."""
    from scipy import sparse

    texts = table.strings("pairs")
    starts = np.cumsum([0, *(text.count(":") for text in texts)])
    words = chain.from_iterable(text.replace(":", " ").split() for text in texts)
    indices, values = np.fromiter(map(float, words), float, 2 * starts[-1]).reshape(-1, 2).T

    def refuse(wrong: Array, problem: str) -> None:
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
