import csv
import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcflearn._io.files import InputError, ReadOptions, open_source

CLEAN = 'id,label,text\n000001,yes,"café, ""très"" bon"\n#2,no,"one\ntwo"\n'
COLUMNS = {
    "id": ["000001", "#2"],
    "label": ["yes", "no"],
    "text": ['café, "très" bon', "one\ntwo"],
}
SEMICOLONS = 'id;label;text\n000001;yes;"café, ""très"" bon"\n#2;no;"one\ntwo"\n'
SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "big-endian utf-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "separator line": "sep=|\n" + SEMICOLONS.replace(";", "|"),
    "spaces": SEMICOLONS.replace(";", ", "),
    "title": "Survey, May\n\n" + SEMICOLONS,
    "title with a quote": 'The 5" survey\n' + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "blank rows": CLEAN.replace("#2", "\n,,\n  \n#2") + ",,\n\n",
    "joined files": CLEAN.replace("#2", "id,label,text\n#2"),
    "padded header": CLEAN.replace("label", " label "),
}


@pytest.mark.parametrize("expected", [("label",), ()])
@pytest.mark.parametrize("way", SAVED)
def test_saved_any_way(source, way, expected):
    assert source(SAVED[way], expected=expected).read().columns == COLUMNS


def test_layout_and_positions(source):
    opened = source("Survey\n\n" + SEMICOLONS + "\n3;no;x\n")
    table = opened.read()
    assert table.lines.tolist() == [4, 5, 8]
    assert table.take([2]).where(0).endswith("data.csv, line 8")
    assert str(opened.layouts[0]).endswith(
        "3 rows, csv, utf-8, semicolon-separated, header on line 3, 1 row above it skipped, "
        "1 blank row skipped, 1 row with line breaks"
    )


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.text('a,;\t"\n é', max_size=8).map(lambda text: f"x{text}"), min_size=1),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_written_rows_come_back_or_are_refused(tmp_path_factory, texts, separator, quoting):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, quoting=quoting)
    writer.writerows([("label", "text"), *(("a", text) for text in texts)])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(file.getvalue().encode())
    try:
        table = open_source(path).read()
    except InputError as error:
        if "a quote joins lines" not in str(error):
            raise
        table = open_source(path, ReadOptions(quote='"')).read()
    assert table.strings("text") == texts


@pytest.mark.parametrize("clean_rows", [0, 3000])
@pytest.mark.parametrize(
    "texts", [['"Great" film', "dull"], ['"never closed', "dull"], ['a 5" disk', '"open', 'shut"']]
)
def test_stray_quotes_in_tsv_are_text(source, texts, clean_rows):
    texts = ["fine"] * clean_rows + texts
    content = "label\ttext\n" + "".join(f"a\t{text}\n" for text in texts)
    assert source(content, "data.tsv").read().strings("text") == texts


@pytest.mark.parametrize("separator", ",\t")
def test_two_stray_quotes_do_not_merge_rows(source, separator):
    content = 'label,text\na,"open\nb,shut"\n'.replace(",", separator)
    with pytest.raises(InputError, match=r"line 2: .*--quote none"):
        source(content).read()
    assert source(content, quote="none").read().strings("label") == ["a", "b"]
    assert source(content, quote='"').read().strings("label") == ["a"]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("text\nwell, yes\nno\n\nso so\n\n", {"text": ["well, yes", "no", "", "so so"]}),
        ("price\n1,5\n2,5\n3\n4\n", {"price": ["1,5", "2,5", "3", "4"]}),
        ("x;y\n1,5;2\n2,5;3\n", {"x": ["1,5", "2,5"], "y": ["2", "3"]}),
        (",text\n0,a\n", {"column1": ["0"], "text": ["a"]}),
        ("a,a,\n1,2\n", {"a": ["1"], "a (2)": ["2"], "column3": [""]}),
        ("0,1,2\n5,6,7\n", {"0": ["5"], "1": ["6"], "2": ["7"]}),
        ("By,me\nOn,Monday\n\nlabel,x\na,1\n", {"label": ["a"], "x": ["1"]}),
        ("kind,x\nlabel,1\n", {"kind": ["label"], "x": ["1"]}),
        ("label,x\n", {"label": [], "x": []}),
    ],
)
def test_headers(source, content, columns):
    assert source(content).read().columns == columns


def test_options_override(source):
    content = "it's\nx:y\n'Ж:':2\n".encode("cp1251")
    options = {"encoding": "cp1251", "separator": ":", "quote": "'", "header_row": 2}
    assert source(content, **options).read().columns == {"x": ["Ж:"], "y": ["2"]}
    assert source("1,2\n", header_row=0).read().columns == {"column1": ["1"], "column2": ["2"]}


def test_empty_rows_can_be_kept(source):
    assert source("x,y\n1,2\n,\n\n3,4\n", keep_empty_rows=True).read().strings("x") == [
        "1",
        "",
        "3",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_accent_far_into_a_file(source, encoding):
    content = "label,text\n" + "a,plain words\n" * 12_000 + "b,café €5\n"
    assert source(content.encode(encoding)).read().strings("text")[-1] == "café €5"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_sample_does_not_cut_a_character(source, encoding, shift):
    text = "x" * shift + "😀" * 40_000
    assert source(f"label,text\na,{text}\n".encode(encoding)).read().strings("text") == [text]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label,x\na,1\nb,2,3\n", "line 3: 3 cells .*--separator"),
        ("label,x\na,1\nb\n", "line 3: 1 cell "),
        ('label,x\na,"1,2"\nb,"open\nc,3\n', "line 3: .*--quote none"),
        ('"label","x"\n"a","b" c\n', "line 2: .*--quote none"),
        ("a,b;c\nd,e;f\n", "line 1: .*--separator"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "line 1: .*--header-row"),
        (b"label,x\na,\x81\n", "line 2 .*--encoding"),
        ("label,x\n".encode("utf-16-le"), "line 1 .*--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "Cannot read"),
        ("\n \n", "is empty"),
    ],
)
def test_refusals_name_the_place_and_the_fix(source, content, message):
    with pytest.raises(InputError, match=message) as error:
        source(content).read()
    assert "data.csv" in str(error.value)


def test_public_texts(datasets):
    for name in ("cr", "amazon-books"):
        texts, labels = datasets.texts(name)
        table = open_source(datasets.folder() / name / "train.tsv.gz").read()
        assert table.strings("text") == [text.lstrip(" ") for text in texts]
        assert table.strings("label") == labels.tolist()
