"""What the commands share: opening the user's files, and checking where results will go."""

import os
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcflearn._io.files import InputError, ReadOptions, Source, Table, open_source
from mcflearn._io.files.detection import format_by_name
from mcflearn._io.files.table import name_key
from mcflearn._io.files.writing import check_writable
from mcflearn._io.models import predictor_of, read_model
from mcflearn.cli.terminal import say, warn
from mcflearn.linear_model._predictor import Predictor

_READING = (
    "format",
    "encoding",
    "separator",
    "header_row",
    "quote",
    "decimal",
    "date_order",
    "sheet",
    "absent_as_empty",
)
_NO_TEXT = "Name the text's column with --text, or use --format lines if each line is one text."
BATCH_ROWS = 10_000
# Features and scores are dense in places, so a wide model gets fewer rows at a time.
BATCH_SCORES = 1 << 21


def source_of(names: Sequence[str], arguments: Namespace, **options: Any) -> Source:
    given = {name: getattr(arguments, name) for name in _READING}
    return open_source(names, ReadOptions(**given, **options))


def open_model(arguments: Namespace) -> Predictor:
    """The model, reading the columns that the options name in place of its own."""
    predictor = predictor_of(read_model(arguments.model))
    if arguments.text is not None:
        if predictor.features.only_text is None:
            raise InputError("--text is for a model that reads one text column and nothing else.")
        predictor = replace(predictor, features=predictor.features.with_text_column(arguments.text))
    return replace(
        predictor,
        target=arguments.target or predictor.target,
        ids=tuple(arguments.id or predictor.ids),
    )


def source_for(predictor: Predictor, arguments: Namespace, labelled: bool) -> Source:
    """The files that a model is to read."""
    columns = predictor.features.columns
    targets = getattr(predictor.target_format, "columns", ()) or (predictor.target,)
    return source_of(
        arguments.files,
        arguments,
        expected=(*targets, *columns) if labelled else columns,
        text_column=predictor.features.only_text,
        keep_empty_rows=not labelled,
        live=not labelled,
    )


def batches_for(predictor: Predictor, source: Source) -> Iterator[Table]:
    features = predictor.features
    width = max(predictor.n_outputs, predictor.coef.shape[1] - features.n_inputs)
    found: dict[str, set[str]] = {}
    for table in source.batches(max(1, min(BATCH_ROWS, BATCH_SCORES // width))):
        if features.only_text and not table.optional_columns:
            table.require(features.only_text, _NO_TEXT)
        found.setdefault(table.name, set()).update(map(name_key, table.columns))
        yield table
    source.note_absent(features.columns, found)


def describe(source: Source, quiet: bool) -> None:
    for layout in source.layouts:
        if not quiet:
            say(f"Read {layout}")
        elif layout.notes:
            warn(str(layout))


def check_output(path: str, inputs: Iterable[str | Path | None], is_table: bool = False) -> None:
    """Refuse, before any work is done, a path that cannot be written or that holds data."""
    if path == "-":
        raise InputError("This result cannot go to standard output. Name a file.")
    if os.path.isfile(path) and any(name and os.path.samefile(path, name) for name in inputs):
        raise InputError(f"{path} is one of the inputs, and would be overwritten. Name another.")
    if not is_table and os.path.isfile(path) and format_by_name(Path(path)):
        raise InputError(f"{path} looks like a data file, and would be overwritten. Name another.")
    check_writable(path)
