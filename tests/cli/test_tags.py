import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import dump_svmlight_file

import mcflearn
from mcflearn.inspection import _tag_evaluation
from mcflearn.tables._files import scan
from tests.tags.samples import NEW_TEXTS, NEW_X, NEW_Y, TAGS, as_lists

TEXTS, X, Y, LISTS = NEW_TEXTS, NEW_X, NEW_Y, as_lists(NEW_Y)
QUICK = ("-o", "tags.mcf", "--jobs", 1, "--time-budget", 0)


def table(**columns):
    return pd.DataFrame({"text": TEXTS, **columns})


def fasttext(path):
    labels = ("".join(f"__label__{tag} " for tag in tags) for tags in LISTS)
    Path(path).write_text("".join(f"{a}{b}\n" for a, b in zip(labels, TEXTS, strict=True)))


def joined(path, mark=","):
    table(label=list(map(mark.join, LISTS))).to_csv(path, index=False)


def records(path, lists=LISTS):
    table(label=lists).to_json(path, orient="records", lines=True)


def named_columns(path):
    columns = pd.DataFrame(map(dict, map(enumerate, LISTS))).add_prefix("tag")
    table(**columns).to_csv(path, index=False)


def each(names):
    return [word for name in names for word in ("--target", name)]


FILES = {
    "lines.txt": (fasttext, [], TAGS),
    "lists.jsonl": (records, [], TAGS),
    "flags.jsonl": (lambda path: records(path, Y.tolist()), [], list("0123")),
    "lists.parquet": (lambda path: table(label=LISTS).to_parquet(path), [], TAGS),
    "rows.svm": (lambda path: dump_svmlight_file(X, Y, path, multilabel=True), [], list("0123")),
    "commas.csv": (joined, ["--label-separator", ","], TAGS),
    "spaces.csv": (lambda path: joined(path, " "), ["--label-separator", "space"], TAGS),
    "pandas.csv": (lambda p: table(label=LISTS).to_csv(p), ["--label-separator", ","], TAGS),
    "flags.csv": (lambda p: table(**pd.DataFrame(Y, columns=TAGS)).to_csv(p), each(TAGS), TAGS),
    "names.csv": (named_columns, each(f"tag{k}" for k in range(4)), TAGS),
}


@pytest.mark.parametrize("name", FILES)
def test_every_form_of_tags_is_trained_and_evaluated(run, name):
    write, options, tags = FILES[name]
    write(name)
    trained = json.loads(run("train", name, *QUICK, "--json", *options).out)
    assert (trained["task"], trained["rows"]) == ("tags", len(Y))
    summary = json.loads(run("evaluate", "tags.mcf", name, "--json").out)
    assert {tag: each["rows"] for tag, each in summary["tags"].items()} == dict(
        zip(tags, Y.sum(axis=0), strict=True)
    )
    assert min(summary["micro_f1"], trained["held_out"]["micro_f1"]) > 0.85


@pytest.mark.parametrize("name", ["lines.txt", "flags.csv"])
def test_files_larger_than_the_sample(run, name, monkeypatch):
    monkeypatch.setattr(scan, "MAX_SAMPLE_BYTES", 40_000)
    write, options, _ = FILES[name]
    write(name)
    assert "sample: " in run("train", name, *QUICK, "--memory-limit", "1GB", *options).err
    assert mcflearn.load("tags.mcf").predict(TEXTS) == LISTS


@pytest.mark.parametrize("mark", [",", " ", "|"])
def test_joined_labels_get_a_message(run, mark):
    joined("joined.csv", mark)
    assert f"--label-separator {mark!r}" in run("train", "joined.csv", *QUICK).err


@pytest.mark.parametrize("most_pairs", [10**6, 100])
def test_measures_agree_with_scikit_learn(run, monkeypatch, most_pairs):
    monkeypatch.setattr(_tag_evaluation, "MOST_PAIRS", most_pairs)
    model = mcflearn.MCFClassifier().fit(X[:200, 4:], Y[:200, :3])
    mcflearn.save(model, "tags.mcf")
    dump_svmlight_file(X[:, 4:], Y, "rows.svm", multilabel=True)
    result = run("evaluate", "tags.mcf", "rows.svm", "--json", "--report", "report.html")
    assert "never saw the tag '3'" in result.err
    chosen, scores = np.c_[model.predict(X[:, 4:]), 0 * Y[:, 0]], model.decision_function(X[:, 4:])
    expected = {
        "micro_f1": metrics.f1_score(Y, chosen, average="micro"),
        "macro_f1": metrics.f1_score(Y, chosen, average="macro"),
        "exact_match": metrics.accuracy_score(Y, chosen),
        "precision_at_1": Y[np.arange(len(Y)), scores.argmax(axis=1)].mean(),
        "precision_at_3": Y[:, :3].mean(),
        "recall_at_3": Y[:, :3].sum() / Y.sum(),
        "roc_auc": metrics.roc_auc_score(Y[:, :3], scores, average="micro"),
    }
    summary = json.loads(result.out)
    assert {key: summary[key] for key in expected} == pytest.approx(expected, abs=1e-4)
    assert "Micro F1" in Path("report.html").read_text()


def test_predict_explain_and_held_out(run):
    joined("train.csv", ";")
    trained = run("train", "train.csv", *QUICK, "--label-separator", ";", "--held-out", "out.csv")
    assert "Held-out micro F1" in trained.out
    held_out = pd.read_csv("out.csv", keep_default_na=False)
    assert len(held_out) == len(Y)
    assert (held_out.label == held_out.prediction).mean() > 0.95

    Path("new.txt").write_text("my old brie and loaf\nwe keep some warm\n")
    rows = run("predict", "tags.mcf", "new.txt").rows
    assert [set(row["prediction"].split(";")) for row in rows] == [{"bread", "cheese"}, {""}]
    assert float(rows[0]["p_cheese"]) > 0.5 > float(rows[0]["p_rice"])
    run("predict", "tags.mcf", "new.txt", "--top", 2, "--uncertain-first", "-o", "out.jsonl")
    lines = Path("out.jsonl").read_text().splitlines()
    empty, both = sorted(map(json.loads, lines), key=lambda row: len(row["prediction"]))
    assert (empty["prediction"], both["prediction"]) == ([], [both["tag_1"], both["tag_2"]])

    explained = json.loads(run("explain", "tags.mcf", "my old warm brie", "--json").out)
    assert (explained["prediction"], explained["features"][0]["feature"]) == (["cheese"], "brie")
    assert "Towards rice" in run("explain", "tags.mcf").out


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (each(["a", "size"]), "marks a tag yes or no, but 'size' holds"),
        (each(["size", "weight"]), "train one model for each number"),
        (each(["risk", "cost"]), "like answers to different questions"),
        ([*each(["a", "b"]), "--task", "class"], "but --task is class"),
        (each(["none", "nor"]), "gives no row a tag"),
        ([*each(["a", "b"]), "--balanced"], "Class weights are for one class a row"),
    ],
)
def test_columns_that_are_not_tags_are_refused(run, options, words):
    columns = {"a": Y[:, 0], "b": Y[:, 1], "size": X[:, 0], "weight": X[:, 1], "none": 0, "nor": 0}
    columns["risk"], columns["cost"] = np.where(Y[:, :2], "high", "low").T
    table(**columns).to_csv("rows.csv", index=False)
    assert words in run("train", "rows.csv", *QUICK, *options, status=1).err


def test_lists_that_pandas_wrote_to_csv_need_no_separator(run, write):
    cells = ["['bread', 'rye']", "[]", "[1, 10]", "[draft]"]
    write("lists.csv", [["x", "label"], *([k % 4 + k / 100, cells[k % 4]] for k in range(40))])
    run("train", "lists.csv", *QUICK, "--task", "tags")
    header = run("predict", "tags.mcf", "lists.csv").out.splitlines()[0]
    assert header.split(",")[1:-1] == ["p_1", "p_10", "p_[draft]", "p_bread", "p_rye"]
