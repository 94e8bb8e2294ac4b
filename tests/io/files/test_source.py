import gzip
import io
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import polars as pl
import pytest

from mcflearn._io.files import InputError, ReadOptions, open_source
from mcflearn._io.files.errors import MAX_COLUMNS, MAX_LINE


def pipe(monkeypatch, content):
    buffer = io.BytesIO(content)
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=buffer))
    return buffer


def test_files_are_joined_by_column_name(tmp_path):
    (tmp_path / "a.csv").write_text("label,x,y\na,1,2\n")
    (tmp_path / "b.csv").write_text("X;LABEL\n\n3;b\n")
    for paths in (tmp_path / "*.csv", [tmp_path / "a.csv", tmp_path / "b.csv"], tmp_path):
        opened = open_source(paths)
        table = opened.read()
        assert table.columns == {"label": ["a", "b"], "x": ["1", "3"], "y": ["2", ""]}
        assert table.take([1]).where(0).endswith("b.csv, line 3")
        assert "no column 'y'" in str(opened.layouts[1])


def test_a_name_that_exists_is_no_pattern(source):
    source("x\nwrong\n", "a1.csv")
    assert source("x\nright\n", "a[1].csv").read().strings("x") == ["right"]


def test_messages_are_one_printable_line(tmp_path):
    with pytest.raises(InputError, match=r"No such file or folder: .*a\\n\\x1b$"):
        open_source(tmp_path / "a\n\x1b")


@pytest.mark.parametrize(
    "option",
    [
        {"format": "xml"},
        {"encoding": "zip"},
        {"separator": "ab"},
        {"header_row": -1},
        {"quote": ","},
        {"decimal": ";"},
    ],
)
def test_bad_options(option):
    with pytest.raises(InputError, match="--" + min(option).replace("_", "-")):
        ReadOptions(**option)


def test_standard_input_streams_once(monkeypatch):
    buffer = pipe(monkeypatch, b"label,x\n" + b"a,1\n" * 10**6)
    opened = open_source("-")
    assert next(opened.batches(100)).where(99) == "standard input, line 101"
    assert buffer.tell() < 200_000
    with pytest.raises(InputError, match="only once"):
        opened.read()


def test_gzipped_parquet_on_standard_input(monkeypatch):
    file = io.BytesIO()
    pl.DataFrame({"x": [1]}).write_parquet(file)
    pipe(monkeypatch, gzip.compress(file.getvalue()))
    assert open_source("-").read().strings("x") == ["1"]


def test_memory_does_not_grow_with_the_file(source):
    opened = source("label,text\n" + f"a,{'word ' * 200}\n" * 10_000)
    next(opened.batches(1))  # imports
    tracemalloc.start()
    rows = sum(len(batch) for batch in opened.batches(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 10_000
    assert peak < 2_000_000


def test_limits(source):
    with pytest.raises(InputError, match=r"line 2: longer than .* limit"):
        source(b"label\n" + b"x" * (MAX_LINE + 1)).read()
    with pytest.raises(InputError, match="columns, which is the limit"):
        source("label" + ",x" * MAX_COLUMNS).read()


def test_reading_a_csv_imports_little(source):
    code = (
        "import sys, mcflearn.tables._columns.roles as c, mcflearn._io.files as f;"
        "from mcflearn.tables._blocks import categories, numbers;"
        "t = f.open_source(sys.argv[1]).read(); roles = c.find_roles(t);"
        "numbers.NumberBlock.fit(t, roles).encode(t);"
        "categories.CategoryBlock.fit(t, roles).encode(t);"
        "print(*sys.modules)"
    )
    path = source("x,y\n1,a\n2,b\n").paths[0]
    modules = set(subprocess.check_output([sys.executable, "-c", code, path], text=True).split())
    assert "numpy" in modules
    assert not modules & {"narwhals", "numba", "openpyxl", "pandas", "pyarrow", "scipy", "sklearn"}
