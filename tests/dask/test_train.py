"""``mcflearn train`` with --memory-limit and --scheduler."""

import csv
import json
import logging
import socket

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import KilledWorker, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import mcflearn
from mcflearn._dask import batches, cluster
from mcflearn._io.files import open_source
from mcflearn.cli import main
from mcflearn.tables import _learning
from mcflearn.tables._files import scan, source
from tests.text.encoder.tiny import write_encoder

LIMIT = ("--memory-limit", "1GB")
QUICK = ("--time-budget", "0")


def mixed(n_rows, seed=0):
    """The text, the number and the category each tell a third of the story."""
    rng = np.random.default_rng(seed)
    text, size, town = rng.normal(size=(3, n_rows))
    filler = rng.choice(["we", "saw", "the", "flat", "and", "it", "was", "quite"], (n_rows, 5))
    praise = np.where(text > 0, "lovely", "grim")
    score = np.sign(text) + size + np.sign(town)
    return pd.DataFrame(
        {
            "text": [" ".join([*words, last]) for words, last in zip(filler, praise, strict=True)],
            "size": np.where(rng.random(n_rows) < 0.03, np.nan, size * 100),
            "town": np.where(town > 0, "Oslo", "Rome"),
            "score": score,
            "label": np.where(score > 0, "let", "empty"),
        }
    )


def write_parts(frame, folder, n_parts=3):
    for i, rows in enumerate(np.array_split(np.arange(len(frame)), n_parts)):
        frame.iloc[rows].to_parquet(folder / f"{i}.parquet", index=False)
    return str(folder / "*.parquet")


@pytest.fixture
def train(tmp_path, capsys):
    def run(*arguments):
        path = tmp_path / "model.mcf"
        status = main(["train", *map(str, arguments), "-o", str(path), "--json", "--jobs", "2"])
        out, err = capsys.readouterr()
        return (mcflearn.load(path), json.loads(out), err) if status == 0 else (None, status, err)

    return run


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(scan, "MAX_SAMPLE_BYTES", 60_000)
    monkeypatch.setattr(scan, "BATCH_ROWS", 100)
    monkeypatch.setattr(source, "BATCH_BYTES", 100_000)


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize("where", ["here", "cluster"])
def test_a_mixed_table_sorted_by_label(where, train, tmp_path, request, monkeypatch):
    options = LIMIT
    if where == "cluster":
        options = "--scheduler", request.getfixturevalue("cluster_client").scheduler.address
        monkeypatch.setattr(batches, "BLOCKS_PER_PIECE", 1)
        monkeypatch.setattr("mcflearn._dask.runner.MAX_BLOCK_BYTES", 500_000)
    frame = mixed(1500).sort_values("label").drop(columns="score")
    frame.iloc[[3, 700], -1] = None
    model, report, err = train(
        write_parts(frame, tmp_path), *options, *QUICK, "--noise-level", "0.1"
    )
    assert report["rows"] == 1498
    assert "2 rows with no label" in err
    assert "sample: " in err
    assert model.roles_ == {"text": "text", "size": "number", "town": "category"}
    test = mixed(500, seed=1)
    assert model.score(test, test["label"]) > 0.9
    assert report["held_out"]["rows"] == 1498
    assert report["held_out"]["error"] < 0.15


@pytest.mark.parametrize("columns", [["size", "town", "score"], ["text", "label"]])
def test_files_that_fit_give_the_model_that_memory_gives(train, tmp_path, columns):
    frame = mixed(1200)[columns]
    arguments = write_parts(frame, tmp_path), "--target", columns[-1]
    (expected, in_memory, _), (model, report, _) = train(*arguments), train(*arguments, *LIMIT)
    assert report == in_memory
    assert_array_equal(model.predict(frame), expected.predict(frame))


@pytest.mark.usefixtures("small_sample")
@pytest.mark.filterwarnings("default:.*far from")
def test_larger_files_are_read_as_in_memory(train, tmp_path):
    """With a totals row, outliers, decimal commas, a rare town and repeated rows."""
    rng = np.random.default_rng(0)
    amount, town = rng.normal(50, 10, 2000).round(1), rng.choice(["Oslo", "Rome"], 2000)
    town[[11, 1500, 1700]] = "Bern"
    label = (2 * amount + 30 * (town == "Bern") + rng.normal(size=2000)).round(2)
    frame = pd.DataFrame({"amount": amount, "town": town, "label": label})
    rows = pd.concat([frame, frame[:500]], ignore_index=True)
    rows.loc[[5, 900], "amount"] = 999_999
    rows.loc[len(rows)] = [np.nan, "Total", rows.label.sum().round(2)]
    rows.to_csv(path := tmp_path / "rows.csv", sep=";", decimal=",", index=False)
    (expected, in_memory, _), (model, report, err) = train(path), train(path, *LIMIT)
    assert "sample: " in err
    assert "a row of totals is left out" in err
    assert (report["rows"], report["roles"]) == (2500, in_memory["roles"])
    assert report["held_out"]["error"] == pytest.approx(in_memory["held_out"]["error"], rel=0.05)
    assert_allclose(model.predict(frame), expected.predict(frame), atol=2)
    assert_allclose(model.predict(frame[11:12]), label[11], atol=5)


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize("target", ["label", "score"])
def test_larger_files_of_text_get_the_text_model(train, tmp_path, target):
    frame, test = mixed(1200)[["text", target]], mixed(500, seed=1)
    arguments = write_parts(frame, tmp_path), "--target", target, *QUICK
    (expected, in_memory, _), (model, report, err) = train(*arguments), train(*arguments, *LIMIT)
    assert "sample: " in err
    assert report["chosen"] == in_memory["chosen"]
    assert model.score(test, test[target]) == pytest.approx(
        expected.score(test, test[target]), abs=0.02
    )


@pytest.mark.usefixtures("small_sample")
def test_what_a_sample_would_miss_is_kept(train, tmp_path):
    """A class of one row, a slip in a label, a column that varies once, and one that is absent."""
    rows = [[i % 7 + 0.5, 0, "ab"[i % 7 > 3] * 3] for i in range(6000)]
    rows[4321][1], rows[777][2], rows[778][2] = 5, "rare", "AAA"
    with open(tmp_path / "a.csv", "w", newline="") as file:
        csv.writer(file).writerows([["x", "flag", "label"], *rows])
    (tmp_path / "b.csv").write_text("label,x\nbbb,6.5\n")
    model, report, err = train(tmp_path / "*.csv", *LIMIT, *QUICK)
    assert model.classes_.tolist() == ["aaa", "bbb", "rare"]
    assert (report["rows"], model.roles_["flag"]) == (6001, "number")
    assert "'AAA' is read as 'aaa'" in err
    assert "no column 'flag'" in err


@pytest.mark.usefixtures("small_sample")
def test_every_svmlight_feature_is_kept(train, tmp_path):
    lines = [f"{i % 2} {i % 2}:2 {i + 2}:1\n" for i in range(3000)]
    (tmp_path / "rows.svm").write_text("".join(lines))
    model, report, _ = train(tmp_path / "rows.svm", *LIMIT, *QUICK)
    assert model.predictor_.coef.shape == (1, 3002)
    assert report["held_out"]["error"] == 0


@pytest.mark.usefixtures("small_sample")
def test_the_sample_is_bounded_and_evenly_spread(tmp_path):
    pattern = write_parts(pd.DataFrame({"row": np.arange(20_000)}), tmp_path, n_parts=2)
    sample = scan.scan(open_source(pattern), "label").sample
    assert 55_000 < scan.row_bytes(sample).sum() <= 60_000
    tenths = np.bincount(np.array(sample.strings("row"), int) // 2000)
    assert tenths.min() > 0.7 * tenths.mean()


@pytest.mark.usefixtures("small_sample")
def test_a_memory_limit_opens_no_port(train, tmp_path, monkeypatch):
    def ports():
        return {c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    before, during, tune = ports(), [], _learning.tune
    monkeypatch.setattr(_learning, "tune", lambda *args: during.append(ports()) or tune(*args))
    train(write_parts(mixed(1200)[["size", "label"]], tmp_path), *LIMIT, *QUICK)
    assert during == [before]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x,label\n1,a\n2,b\n", ("--memory-limit", "10MB"), "at least 700MB"),
        ("x,label\n1,a\n2,b\n", ("--memory-limit", "plenty"), "at least 700MB"),
        ("x,label\n1,a\n2,b\n", ("--scheduler", ""), "No Dask scheduler answers"),
        ("x,label\n1,a\n2,b\n", (*LIMIT, "--scheduler", ""), "not allowed with"),
        ("x,label\n1,a\n2.5,a\n", LIMIT, "at least two classes"),
        ("x,y\n1,a\n2,b\n", LIMIT, "--target"),
        ("x,label\n", LIMIT, "no rows"),
    ],
)
def test_mistakes_are_one_line(train, tmp_path, content, options, message):
    (tmp_path / "rows.csv").write_text(content)
    model, _, err = train(tmp_path / "rows.csv", *options, "--quiet")
    assert model is None
    assert message in err
    assert err.count("\n") == 1


def test_an_unreachable_scheduler_is_one_line(train, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    # Bound and not listening: the port is ours, and refuses connections.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        _, status, err = train(tmp_path / "rows.csv", "--scheduler", address)
    assert (status, err.count("\n")) == (1, 1)
    assert f"No Dask scheduler answers at '{address}'" in err


@pytest.mark.parametrize("loss", ["scheduler", "workers"])
def test_a_cluster_that_fails_midway_is_one_line(loss, train, tmp_path, monkeypatch):
    local = LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )
    worker, run_each = next(iter(local.scheduler.workers.values())), scan.run_each

    def failing(jobs):
        if loss == "workers":
            raise KilledWorker("task", worker, 3)
        local.close()
        return run_each(jobs)

    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    monkeypatch.setattr(scan, "run_each", failing)
    with local:
        pattern = write_parts(mixed(60), tmp_path)
        _, status, err = train(pattern, "--scheduler", local.scheduler_address)
    assert (status, err.count("\n")) == (1, 1)
    assert ("Lost the Dask scheduler" if loss == "scheduler" else "Workers died 4 times") in err


@pytest.mark.usefixtures("small_sample")
def test_larger_files_take_an_encoder(train, tmp_path):
    frame, encoder = mixed(1200)[["text"]], write_encoder(tmp_path / "encoder")
    frame["label"] = np.where(frame.text.str.contains("lovely"), "let", "empty")
    frame["text"] = frame.text.str.replace("grim", "awful")
    model, _, err = train(write_parts(frame, tmp_path), *LIMIT, *QUICK, "--encoder", encoder)
    assert "sample: " in err
    assert model.predict(["the flat was superb", "the flat was poor"]).tolist() == ["let", "empty"]


@pytest.mark.usefixtures("small_sample")
@pytest.mark.parametrize("columns", [["size", "town"], ["text"]])
def test_larger_files_get_a_decision_and_every_row_held_out(train, tmp_path, monkeypatch, columns):
    monkeypatch.setattr("mcflearn._dask.data.HELD_OUT_ROWS", (150, 150))
    frame, test = mixed(1500)[[*columns, "label"]], mixed(3000, seed=1)
    frame.insert(0, "id", [f"flat{number}" for number in range(1500)])
    frame.loc[3, "label"] = None
    goal = "--metric", "macro_f1", "--min-precision", 0.65, "--held-out", tmp_path / "held.csv"
    model, report, err = train(write_parts(frame, tmp_path), *goal, *QUICK, *LIMIT)
    assert model is not None, err
    assert "sample: " in err
    held = pd.read_csv(tmp_path / "held.csv", index_col="id")
    assert (
        held["label"].to_dict() == frame.dropna(subset="label").set_index("id")["label"].to_dict()
    )
    assert held["label_probability"].is_monotonic_increasing
    log_loss = -np.log(held["label_probability"]).mean()
    assert log_loss == pytest.approx(report["held_out"]["log_loss"])
    in_memory = train(tmp_path / "*.parquet", *goal, *QUICK)[1]
    assert log_loss == pytest.approx(in_memory["held_out"]["log_loss"], abs=0.02)
    answers = model.predict(test)
    answered = np.not_equal(answers, None)
    assert (answers == test["label"])[answered].mean() > 0.64
    assert report["held_out"]["coverage"] == pytest.approx(answered.mean(), abs=0.05)
