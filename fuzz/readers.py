"""Fuzz the readers and the typing of columns. Anything but an InputError is a fault.

    pip install atheris
    python fuzz/readers.py -max_total_time=60 -timeout=10 -rss_limit_mb=2000

An input's first byte picks the file's name and its second the options.
"""

import io
import sys
import tempfile
import warnings
from pathlib import Path

import atheris
import openpyxl
import polars

with atheris.instrument_imports(include=["mcflearn"]):
    from mcflearn._io.files import InputError, ReadOptions, open_source
    from mcflearn.tables._blocks.categories import CategoryBlock
    from mcflearn.tables._blocks.numbers import NumberBlock
    from mcflearn.tables._columns.leaks import find_leaks
    from mcflearn.tables._columns.roles import find_roles
    from mcflearn.tables._columns.target import read_target

SUFFIXES = ["", ".csv", ".tsv", ".json", ".jsonl", ".svm", ".xlsx", ".parquet"]
OPTIONS = [
    ReadOptions(),
    ReadOptions(text_column="text", keep_empty_rows=True),
    ReadOptions(header_row=0),
    ReadOptions(header_row=2, decimal=",", date_order="dmy"),
    ReadOptions(separator=" ", quote="'"),
    ReadOptions(encoding="utf-16", quote="none"),
]


def seeds() -> list[bytes]:
    book, workbook, parquet = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    for row in (["label", "x"], ["a", 1.5], ["b", 2]):
        book.active.append(row)
    book.save(workbook)
    polars.DataFrame({"label": ["a", "b"], "x": [1.5, None]}).write_parquet(parquet)
    return [
        b'Title\n\nid;label;x;day\n01;a;1.234,5;31/01/2024\n02;b;"5 %";1 Feb 2024 10:00+01\n',
        b'label,x,y\n1.5,$1e3,yes\n2,"(2,000)",no\n3,n/a,y\nTotal,-1000,\n',
        b'label\ttext\na\t"one\ntwo"\nb\t5" disk\n',
        b'{"label": "a", "x": [1, {"y": null}]}\n{"label": 2, "text": "\\u00e9"}\n',
        b'[{"label": "a", "at": "2:35 PM", "wait": "P1DT2H"},\n{"at": "14:00", "wait": 1.5}]',
        b"label,day,wait\na,Jan-24,1 days 02:00:00\nb,12/25/23,1h 30m\nc,45322,36:10\n",
        b"+1 qid:1 1:2.5 3:1e-3 # note\n-1 2:1\n",
        b"__label__a one\n__label__b two\n",
        workbook.getvalue(),
        parquet.getvalue(),
    ]


def try_input(data: bytes, folder: Path) -> None:
    if len(data) < 2:
        return
    path = folder / f"input{SUFFIXES[data[0] % len(SUFFIXES)]}"
    path.write_bytes(data[2:])
    try:
        source = open_source(path, OPTIONS[data[1] % len(OPTIONS)])
        table = source.read()
        assert len(table) == sum(map(len, source.batches(2))) == source.layouts[0].rows
        assert all(len(cells) == len(table) for cells in table.columns.values())
        for block in (NumberBlock, CategoryBlock):
            assert block.fit(table, find_roles(table)).encode(table).matrix.shape[0] == len(table)
        target = read_target(table)
        table = table.take(target.rows)
        find_leaks(table, find_roles(table, target.name), target.values, target.task)
    except InputError as error:
        if not str(error).isprintable():
            raise


def main() -> None:
    warnings.simplefilter("error")
    with tempfile.TemporaryDirectory() as name:
        corpus = Path(name, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(seeds()):
            (corpus / str(number)).write_bytes(b"\0\0" + seed)
        atheris.Setup([*sys.argv, str(corpus)], lambda data: try_input(data, Path(name)))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
