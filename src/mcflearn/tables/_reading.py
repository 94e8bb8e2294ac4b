"""The command's file readers, for Python."""

import os
import warnings
from collections.abc import Iterable

from mcflearn._io.files.options import ReadOptions
from mcflearn._io.files.source import open_source
from mcflearn._io.files.table import Table


def read_table(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    target: str = "label",
    format: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    quote: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read files as the ``mcflearn`` command does. Whatever is None is worked out.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders or glob patterns.
    target : str, default="label"
        A column's name, by which to know the header row and the sheet.
    format : {"csv", "tsv", "xlsx", "parquet", "json", "jsonl", "svmlight", "fasttext", "lines"}
    encoding : str, optional
        Any text encoding that Python knows.
    separator : str, optional
        One character.
    header_row : int, optional
        The line that holds the column names, from 1; or 0 if there is none.
    quote : str, optional
        One character, or "none".
    decimal : {".", ","}, optional
    date_order : {"dmy", "mdy"}, optional
        Whether the day or the month comes first in dates such as 01/02/2024.
    sheet : str, optional
        A sheet's name, or its position from 1.

    Returns
    -------
    table
        The rows, to be given to a table estimator in place of a dataframe.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from mcflearn.tables import read_table
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "flats.csv")
    ...     _ = path.write_text("Flats in May\\narea;rent\\n30;600,50\\n45;900\\n")
    ...     flats = read_table(path, target="rent")
    >>> len(flats), list(flats.columns)
    (2, ['area', 'rent'])
    """
    options = ReadOptions(
        format=format,
        encoding=encoding,
        separator=separator,
        header_row=header_row,
        quote=quote,
        decimal=decimal,
        date_order=date_order,
        sheet=sheet,
        expected=(target,),
    )
    source = open_source(paths, options)
    table = source.read()
    for layout in source.layouts:
        if layout.notes:
            warnings.warn(str(layout), stacklevel=2)
    return table
