import datetime
import gzip
import zipfile

import openpyxl
import pandas as pd
import polars as pl
import pytest

from mcflearn._io.files import InputError, ReadOptions, as_table, open_source, workbook


def texts(table):
    return {name: table.strings(name) for name in table.columns}


def test_json_lines_keep_cells_as_typed(source):
    content = (
        '{"id": 12345678901234567890, "x": 1.10, "ok": true}\n\n'
        '{"x": null, "a": {"b": [1, "\\ud83d"]}}\n'
    )
    assert texts(source(content, "data").read()) == {
        "id": ["12345678901234567890", ""],
        "x": ["1.10", ""],
        "ok": ["true", ""],
        "a.b.0": ["", "1"],
        "a.b.1": ["", "\ufffd"],
    }


def test_svmlight(source):
    content = gzip.compress(b"# made by a script\n+1 qid:3 3:2.5 1:1e2 # x\n-1\n0:7\n")
    opened = source(content, "data")
    table = opened.read()
    assert table.strings("label") == ["+1", "-1", ""]
    assert table.matrix.toarray().tolist() == [[0, 100, 0, 2.5], [0, 0, 0, 0], [7, 0, 0, 0]]
    assert table.features(2).toarray().tolist() == [[0, 100], [0, 0], [7, 0]]
    assert [batch.features(9).shape for batch in opened.batches(2)] == [(2, 9), (1, 9)]


def test_public_svmlight(datasets):
    X, y, _, _ = datasets.svmlight("amazon-5k", "books_")
    table = open_source(datasets.folder() / "amazon-5k" / "books_train.svm.gz").read()
    assert (table.features(X.shape[1]) != X).nnz == 0
    assert list(map(float, table.strings("label"))) == y.tolist()


def test_fasttext(source):
    table = source('__label__a one, "two\nthree __label__b\nfour\n', "data.txt").read()
    assert table.columns == {"label": ["a", "b", ""], "text": ['one, "two', "three", "four"]}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('a, b\n\n"c, d\n', ["a, b", "", '"c, d']),
        ("1 2:30\n{so}", ["1 2:30", "{so}"]),
        ("fine\nwell, review, then\n", ["fine", "well, review, then"]),
        ("id,Review\n1,fine\n", ["fine"]),
        ("review\nwell, fine\n", ["well, fine"]),
        ("__label__a fine\n", ["fine"]),
        ("", []),
    ],
)
def test_input_of_a_text_model(source, content, expected):
    assert source(content, "new.txt", text_column="review").read().strings("review") == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", '{"a": 1}\n[1]\n', "line 2: expected one JSON object"),
        ("a.jsonl", '{"a":' * 5000, "line 1: expected one JSON object"),
        ("a.jsonl", '{"a.b": 1, "a": {"b": 2}}', "line 1: two keys"),
        ("a.svm", "1 1:1\n1 1:x\n", "line 2: expected a label"),
        ("a.svm", "a,b 1:1\n", "line 1: expected a label"),
        ("a.svm", "1 2:1\n1 2:1\n1\n1 2:1 1:1 2:1\n", "line 4: an index occurs twice"),
        ("a.svm", "1 1:1\n1 99999999999:1\n", "line 2: an index is past the limit"),
        ("a.svm", "1 1:1e999\n", "line 1: a value is too large"),
        ("a.xlsx", "label,x\n", "not a readable xlsx"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as plain xlsx"),
        ("a.parquet", "label,x\n", "not a readable Parquet"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(source, name, content, message):
    with pytest.raises(InputError, match=message):
        source(content, name).read()


@pytest.fixture
def book(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me", "first"])
    sheet = book.create_sheet("Data")
    day = datetime.datetime(2024, 1, 31)
    for row in (["Title"], [], ["id", "Label", "x"], [1, "a", 0.125], [], [2, True, day], ["07"]):
        sheet.append(row)
    sheet["A4"].number_format = "000000"
    sheet["Z4"].number_format = "0.0"
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_workbook(book):
    table = open_source(book).read()
    assert texts(table) == {
        "id": ["000001", "2", "07"],
        "Label": ["a", "True", ""],
        "x": ["0.125", "2024-01-31 00:00:00", ""],
    }
    assert table.where(1).endswith("book.xlsx, row 6")


def test_choice_of_sheet(book):
    with pytest.raises(InputError, match="--sheet"):
        open_source(book, ReadOptions(expected=())).read()
    with pytest.raises(InputError, match="no sheet"):
        open_source(book, ReadOptions(sheet="3")).read()
    for sheet in ("data", "2"):
        assert len(open_source(book, ReadOptions(expected=(), sheet=sheet)).read()) == 3


def test_workbook_that_understates_its_size_loses_no_row(book, tmp_path):
    with zipfile.ZipFile(book) as old, zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new:
        assert b"A1:Z7" in old.read("xl/worksheets/sheet2.xml")
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"A1:Z7", b"A1:A1"))
    assert texts(open_source(tmp_path / "new.xlsx").read()) == texts(open_source(book).read())


@pytest.mark.parametrize("limit", ["MAX_WORKBOOK_BYTES", "MAX_SHEET_ROWS"])
def test_workbook_limits(book, monkeypatch, limit):
    monkeypatch.setattr(workbook, limit, 5)
    with pytest.raises(InputError, match="limit"):
        open_source(book).read()


@pytest.mark.parametrize("name", ["a[1].parquet", "a*.parquet", "a'); --.parquet", "k=v/a.parquet"])
def test_parquet_names_are_only_names(tmp_path, name):
    column = "x\"; SELECT '*"
    (tmp_path / "k=v").mkdir()
    pl.DataFrame({"other": [0]}).write_parquet(tmp_path / "a1.parquet")
    with (tmp_path / name).open("wb") as file:
        pl.DataFrame({"id": ["007", None], column: [1.5, None], "v": [[1], [2]]}).write_parquet(
            file
        )
    table = open_source(tmp_path / name).read()
    assert texts(table) == {"id": ["007", ""], column: ["1.5", ""], "v": ["1", "2"]}
    assert table.roles == {"v": "ignored"}


def test_parquet_keeps_order_across_row_groups(tmp_path):
    pl.DataFrame({"n": range(9000)}).write_parquet(tmp_path / "a.parquet", row_group_size=500)
    assert open_source(tmp_path / "a.parquet").read().strings("n") == list(map(str, range(9000)))


def test_folder_of_texts(tmp_path):
    files = {"pos/a.txt": "café\nbon", "neg/deep/b.txt": "", "neg/.hidden": "x", "loose.txt": "x"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text.encode("cp1252"))
    table = open_source(tmp_path).read()
    assert table.strings("label") == ["", "neg", "pos"]
    assert table.strings("text") == ["x", "", "café\nbon"]
    (tmp_path / "pos" / "loop").symlink_to(tmp_path)
    with pytest.raises(InputError, match="links to a folder that holds it"):
        open_source(tmp_path).read()


def test_folder_of_images(tmp_path):
    paths = [tmp_path / "cat" / "1.PNG", tmp_path / "dog" / "1.jpg", tmp_path / "README"]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.touch()
    opened = open_source(tmp_path)
    table = opened.read()
    assert table.strings("image") == list(map(str, paths[:2]))
    assert table.roles == {"file": "id", "image": "image"}
    assert "1 file of another kind skipped" in str(opened.layouts[0])
    assert open_source(paths[0]).read().strings("image") == [str(paths[0])]


def test_dataframes():
    data = {"id": [2**60 + 1, None], "x": [1.0, None], "s": ["a", None], "c": ["u", "v"]}
    for frame in (
        pd.DataFrame(data, dtype=object).astype({"id": "Int64", "x": float, "c": "category"}),
        pl.DataFrame(data, schema_overrides={"c": pl.Categorical}),
    ):
        table = as_table(frame)
        assert [table.strings(name) for name in data] == [
            [str(2**60 + 1), ""],
            ["1", ""],
            ["a", ""],
            ["u", "v"],
        ]
        assert table.roles == {"c": "category"}
    with pytest.raises(InputError, match="not list"):
        as_table([[1]])
