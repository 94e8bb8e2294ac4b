"""Compressions, partitions, JSON arrays, and formats that are refused by name."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import tarfile
import zipfile

import openpyxl
import polars as pl
import pytest

from mcflearn._io.files import InputError, as_table, open_source
from mcflearn.tables._columns.target import read_target

CSV = b"label,x\na,1\nb,2\n"


def zipped(content, names=("inner.csv",)):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return file.getvalue()


def tarred():
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    return file.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped])
def test_compressions(source, pack):
    assert source(pack(CSV), "data").read().columns == {"label": ["a", "b"], "x": ["1", "2"]}
    with pytest.raises(InputError, match="Cannot read"):
        source(pack(CSV)[:-12], "data").read()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("% iris\n\n@RELATION iris\n@attribute a real\n@data\n1\n", "an ARFF file"),
        (pl.DataFrame({"x": [1]}).write_ipc(None).getvalue(), "an Arrow or Feather file"),
        (pickle.dumps([1]), "a Python pickle"),
        ('<?xml version="1.0"?>\n<a/>', "an XML file"),
        (b"\x28\xb5\x2f\xfd\0\0", "Zstandard"),
        (tarred(), "a tar archive"),
        (zipped(b"", ["mimetype"]), "an OpenDocument file"),
        (zipped(CSV, ["a.csv", "b.csv"]), "a zip archive of 'a.csv', 'b.csv'"),
        ('{"x": {"0": 1, "1": 2}, "label": {"0": "a", "1": "b"}}', 'orient="records"'),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_other_formats_are_refused_by_name(source, content, name):
    with pytest.raises(InputError, match=name):
        source(content, "data").read()


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("name", ["data.json", "data"])
def test_json_arrays(source, name, indent):
    rows = [{"label": "]" * (i % 90), "x": i / 8} for i in range(3000)]
    table = source(json.dumps(rows, indent=indent), name).read()
    assert table.strings("label") == [row["label"] for row in rows]
    assert [float(cell) for cell in table.cells("x")] == [row["x"] for row in rows]


@pytest.mark.parametrize("content", ['[{"a": 1}, {"a": 2', '[{"a": 1}, 2]', '[{"a": 1}] x'])
def test_broken_json_arrays(source, content):
    with pytest.raises(InputError, match="record 2"):
        source(content, "data.json").read()


@pytest.mark.parametrize("named", ["", "*/*/*.parquet", "town=*"])
def test_hive_partitions_are_columns(tmp_path, named):
    root = tmp_path / "run=7"
    for x, town in enumerate(["New%20York", "__HIVE_DEFAULT_PARTITION__"]):
        (folder := root / f"town={town}" / f"year={2020 + x}").mkdir(parents=True)
        pl.DataFrame({"x": [x]}).write_parquet(folder / "part-0.parquet")
    (root / "_SUCCESS").touch()
    table = open_source(root / named).read()
    assert {name: table.strings(name) for name in table.columns} == {
        "x": ["0", "1"],
        "year": ["2020", "2021"],
        "town": ["New York", ""],
    }


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", "é,ü,ß,".encode()])
def test_a_bad_byte_in_utf8_is_blamed(source, start):
    with pytest.raises(InputError, match="line 2 is not utf-8"):
        source(start + b"label\na\xff\n").read()


def test_workbook_escapes_and_errors(tmp_path):
    book = openpyxl.Workbook()
    for row in (["label", "text"], ["a_x000D_", "one_x000D_\ntwo"], ["#SPILL!", "_x005F_x0041_"]):
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    table = open_source(tmp_path / "book.xlsx").read()
    assert table.strings("text")[0] == "one\ntwo"
    assert read_target(table).values.tolist() == ["a"]


@pytest.mark.parametrize(
    ("name", "content", "labels"),
    [
        ("a.txt", "__label__a\u00a0b __label__c x\n__label__d y\n", [["a\u00a0b", "c"], "d"]),
        ("a.svm", "1,2 1:1\n3 1:1\n", [["1", "2"], "3"]),
        ("a.jsonl", '{"label": ["a", "b"]}\n{"label": []}\n', [["a", "b"], []]),
    ],
)
def test_several_labels_are_a_list(source, name, content, labels):
    table = source(content, name).read()
    assert list(table.cells("label")) == labels
    with pytest.raises(InputError, match="line 1: several labels"):
        read_target(table, task="class")


def test_rows_as_dicts():
    assert as_table({"text": "one text", "x": 2}).strings("text") == ["one text"]
    assert as_table([{"x": 1}, {"y": "a"}]).strings("x") == ["1", ""]
    with pytest.raises(InputError, match="'text' is a single value"):
        as_table({"text": "ab", "x": [1, 2]})
