import csv
import gzip
import json
import tracemalloc
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import mcflearn
from mcflearn.cli import inputs
from mcflearn.cli.writers import escape_formula
from tests.io.models.kinds import NEW_TEXTS


def test_one_row_out_for_each_row_in(run, orders):
    Path("a.csv").write_text("TOWN ;extra;Price;ID\nOslo;x;3,5;000001\n;;;\nParis;x;;9\n;;80;1e3\n")
    result = run("predict", orders[1], "a.csv")
    assert result.out.splitlines()[0] == "ID,prediction,p_+1,p_007,p_Late,no_known_features"
    rows = result.rows
    assert [row["ID"] for row in rows] == ["000001", "", "9", "1e3"]
    assert [row["no_known_features"] for row in rows] == list("0110")
    assert (rows[0]["prediction"], rows[3]["prediction"]) == ("007", "+1")
    assert "2 rows had no feature" in result.err


def test_batches_and_top_k_agree_with_the_library(run, orders, monkeypatch):
    monkeypatch.setattr(inputs, "BATCH_ROWS", 64)
    expected = mcflearn.load(orders[1]).predict_proba(pd.read_csv(orders[0]))
    every, top = (run("predict", orders[1], orders[0], *more).rows for more in ([], ["--top", 2]))
    found = [[float(row[f"p_{c}"]) for c in ("+1", "007", "Late")] for row in every]
    np.testing.assert_allclose(found, expected, atol=1e-8)
    for full, short, chances in zip(every, top, found, strict=True):
        assert short["prediction"] == full["prediction"] != short["prediction_2"]
        assert short["probability_2"] == full["p_" + short["prediction_2"]]
        assert float(short["probability_2"]) == sorted(chances)[1]


def test_memory_does_not_grow_with_the_file(run, orders, monkeypatch):
    monkeypatch.setattr(inputs, "BATCH_ROWS", 200)
    peaks = []
    for n_rows in (4_000, 20_000):
        Path("a.csv").write_text("id,price,town\n" + f"{'7' * 300},1.5,Oslo\n" * n_rows)
        tracemalloc.start()
        run("predict", orders[1], "a.csv", "-o", "out.csv")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 500_000


def test_a_header_alone_gives_a_header_alone(run, orders):
    Path("a.csv").write_text("price,town\n")
    assert run("predict", orders[1], "a.csv").out.count("\n") == 1


FORMULAS = ["=1+1", "+1+cmd|x", "@SUM(A1)", "-2+3", " =1", "\t=1", "＝1", "-A1"]
HARMLESS = ["+1", "-1", "-2.5e-3", "-1,5", "-5%", "-", "a=b", 'x,"y"\nz', "a;-1"]


def test_cells_stay_text_in_every_kind_of_output(run, orders, write):
    ids = [*FORMULAS[:4], *HARMLESS]
    write("a.csv", [["id", "price", "town"], *([cell, 1, "Oslo"] for cell in ids)])
    command = ("predict", orders[1], "a.csv")
    trimmed = [cell.lstrip() for cell in ids]
    assert [r["id"] for r in run(*command).rows] == ["'" + c for c in ids[:4]] + HARMLESS
    assert [r["id"] for r in run(*command, "--raw").rows] == trimmed
    run(*command, "-o", "out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(cell, "s") for cell in ids]
    run(*command, "-o", "out.jsonl")
    assert [json.loads(line)["id"] for line in Path("out.jsonl").read_text().splitlines()] == ids
    run(*command, "--raw", "-o", "out.tsv.gz")
    with gzip.open("out.tsv.gz", "rt", newline="") as file:
        assert [row[0] for row in csv.reader(file, delimiter="\t")][1:] == ids


def test_formulas_are_escaped_wherever_a_cell_could_start():
    assert [escape_formula(cell) for cell in FORMULAS] == ["'" + cell for cell in FORMULAS]
    assert [escape_formula(cell) for cell in HARMLESS] == HARMLESS
    assert escape_formula("a;=cmd|x;b") == "a;'=cmd|x;b"


def test_a_late_mistake_leaves_the_old_output(run, orders, monkeypatch):
    monkeypatch.setattr(inputs, "BATCH_ROWS", 10)
    Path("a.csv").write_text("price,town\n" + "1,Oslo\n" * 99 + "1,2,3\n")
    for name in ("out.csv", "out.xlsx"):
        Path(name).write_text("old")
        assert "line 101" in run("predict", orders[1], "a.csv", "-o", name, status=1).err
        assert Path(name).read_text() == "old"
    assert len(list(Path().iterdir())) == 3


@pytest.mark.parametrize("kind", ["text_classifier", "text_pipeline"])
def test_text_models_saved_from_python(run, fixture_model, kind):
    Path("a.txt").write_text("\n".join(NEW_TEXTS))
    rows = run("predict", fixture_model(kind), "a.txt").rows
    expected = mcflearn.load(fixture_model(kind)).predict_proba(NEW_TEXTS)[:, 0]
    np.testing.assert_allclose([float(row["p_bad"]) for row in rows], expected, atol=1e-8)
    assert rows[2]["no_known_features"] == "1"
    Path("b.csv").write_text("n,body\n" + "".join(f"1,{text}\n" for text in NEW_TEXTS))
    assert run("predict", fixture_model(kind), "b.csv", "--text", "body").rows == rows


def test_numeric_models_saved_from_python(run):
    X = pd.DataFrame({"a": [1.0, 2, 3, 4], "b": [0.0, 5, 1, 1]})
    named, unnamed = (mcflearn.MCFRegressor().fit(rows, [1, 2, 3, 9]) for rows in (X, X.values))
    mcflearn.save(named, "named")
    mcflearn.save(unnamed, "unnamed")
    files = {
        "b.csv": "b,c,a\n,0,2",
        "a.csv": "id,x,y\n1,2,",
        "a.svm": "0 0:2 1:nan",
        "n.csv": "2,7",
    }
    for name, text in files.items():
        Path(name).write_text(text)
    for model, file in [("named", "b.csv"), ("unnamed", "a.csv"), ("unnamed", "a.svm")]:
        found = float(run("predict", model, file).rows[0]["prediction"])
        assert found == pytest.approx(unnamed.predict([[2, np.nan]])[0])
    assert "2 unnamed features" in run("predict", "unnamed", "b.csv", status=1).err
    assert run("predict", "unnamed", "b.csv", "--id", "c").rows[0]["c"] == "0"
    assert "1 row" in run("evaluate", "unnamed", "b.csv", "--target", "c", "--report", "r").out
    assert "--header-row" in run("predict", "unnamed", "n.csv", status=1).err
    assert len(run("predict", "unnamed", "n.csv", "--header-row", 0).rows) == 1


@pytest.mark.parametrize("text", ["id,review\n1,a great film\n2,dull\n", "pos\tgreat\nneg\tdull\n"])
def test_a_table_without_the_text_column_is_not_read_as_lines(run, fixture_model, text):
    Path("rows").write_text(text)
    assert "--text" in run("predict", fixture_model("text_classifier"), "rows", status=1).err
    lines = run("predict", fixture_model("text_classifier"), "rows", "--format", "lines")
    assert len(lines.rows) == text.count("\n")


def test_sentences_with_a_comma_each_are_lines(run, fixture_model):
    Path("rows").write_text("good, really\ndull, sadly\n")
    assert len(run("predict", fixture_model("text_classifier"), "rows").rows) == 2
