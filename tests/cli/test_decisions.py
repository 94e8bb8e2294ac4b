import csv
import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

QUICK = ("--time-budget", 0, "--jobs", 1)


@pytest.fixture
def claims(run, write):
    """One claim in ten is a fraud. The first is plainly honest, but labelled a fraud."""
    rng = np.random.default_rng(0)
    fraud = rng.random(1500) < 0.1
    amounts = rng.normal(size=1500) + 2 * fraud
    fraud[0], amounts[0] = True, -5
    rows = [[f"=c{k}", f"{amounts[k]:.3f}", ["ok", "fraud"][int(fraud[k])]] for k in range(1500)]
    write("claims.csv", [["id", "amount", "label"], *rows])
    return fraud


def test_skewed_classes_lead_with_a_ranking_and_name_the_metric(run, claims):
    lines = run("train", "claims.csv", "-o", "m", *QUICK).out.splitlines()
    assert lines[2].split()[:2] == ["average", "precision"]
    assert lines[-1].endswith("--metric f1.")


def test_train_evaluate_and_predict_tell_of_one_decision(run, claims):
    options = "--metric", "f1", "--min-precision", 0.6, "--json"
    held_out = json.loads(run("train", "claims.csv", "-o", "m", *options, *QUICK).out)["held_out"]
    summary = json.loads(run("evaluate", "m", "claims.csv", "--json").out)
    rows = run("predict", "m", "claims.csv").rows
    answers = np.array([row["prediction"] for row in rows])
    chances = np.array([float(row["p_fraud"]) for row in rows])
    assert summary["coverage"] == np.mean(answers != "") < 1
    assert summary["precision"] == np.mean(((answers == "fraud") == claims)[answers != ""])
    assert summary["roc_auc"] == pytest.approx(metrics.roc_auc_score(claims, chances), abs=1e-4)
    assert summary["f1"] == pytest.approx(metrics.f1_score(claims, chances > held_out["threshold"]))
    for name in ("roc_auc", "average_precision", "coverage", "f1", "error"):
        assert held_out[name] == pytest.approx(summary[name], abs=0.04)
    best = run("predict", "m", "claims.csv", "--top", 2).rows
    assert [row["prediction"] for row in best] == answers.tolist()
    other = json.loads(run("evaluate", "m", "claims.csv", "--json", "--positive", "OK").out)
    expected = metrics.average_precision_score(~claims, -chances)
    assert other["average_precision"] == pytest.approx(expected, abs=1e-4)


def test_many_classes_give_the_mean_of_their_areas(run, orders):
    summary = json.loads(run("evaluate", orders[1], orders[0], "--json").out)
    rows = run("predict", orders[1], orders[0]).rows
    with open(orders[0]) as file:
        truth = [row["label"] for row in csv.DictReader(file)]
    chances = [[float(row[f"p_{label}"]) for label in sorted(set(truth))] for row in rows]
    expected = metrics.roc_auc_score(truth, chances, multi_class="ovr")
    assert (summary["roc_auc"], summary["coverage"]) == (pytest.approx(expected, abs=1e-3), 1)


def test_held_out_lists_every_row_with_the_wrong_label_first(run, claims):
    run("train", "claims.csv", "-o", "m", "--held-out", "h.csv", *QUICK)
    with open("h.csv") as file:
        rows = list(csv.DictReader(file))
    assert sorted(row["id"] for row in rows) == sorted(f"'=c{k}" for k in range(1500))
    assert list(rows[0].values())[:4] == ["'=c0", "claims.csv, line 2", "fraud", "ok"]
    assert np.diff([float(row["label_probability"]) for row in rows]).min() >= 0


def test_uncertain_rows_come_first_across_batches(run, orders, monkeypatch):
    usual = {row["id"]: row for row in run("predict", orders[1], orders[0]).rows}
    monkeypatch.setattr("mcflearn.cli.inputs.BATCH_ROWS", 300)
    rows = run("predict", orders[1], orders[0], "--uncertain-first").rows
    assert len(rows) == len(usual)
    for row in rows:
        assert row.pop("source").endswith(f"line {int(row['id']) + 2}")
        assert row["prediction"] == usual[row["id"]]["prediction"]
    assert np.diff([float(row[f"p_{row['prediction']}"]) for row in rows]).min() >= 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metric", "auc"], "--metric must be one of"),
        (["--positive", "maybe"], "'maybe' is not among 'fraud', 'ok'"),
        (["--target", "amount", "--min-precision", 0.9], "--min-precision is for classes"),
        (["--held-out", "m"], "the same file"),
        (["--held-out", "claims.csv"], "claims.csv"),
        (["--held-out", "h.parquet"], "Cannot write .parquet"),
    ],
)
def test_mistakes_are_refused_before_training(run, claims, options, message):
    assert message in run("train", "claims.csv", "-o", "m", *options, status=1).err
    assert not Path("m").exists()


@pytest.mark.parametrize("options", [(), ("--memory-limit", "1GB")])
def test_held_out_numbers_lead_with_the_largest_error(run, write, options):
    rng = np.random.default_rng(0)
    x, weight = rng.normal(size=200).round(3), np.arange(200) != 3
    y = (x + rng.normal(size=200) / 2).round(3)
    y[7] -= 6
    rows = [[f"r{k}", x[k], int(weight[k]), y[k]] for k in range(200)]
    write("sales.csv", [["id", "x", "w", "label"], *rows])
    run("train", "sales.csv", "-o", "m", "--held-out", "h.csv", "--weight", "w", *QUICK, *options)
    *scored, last = csv.DictReader(Path("h.csv").read_text().splitlines())
    assert (len(scored), scored[0]["id"], last["id"], last["prediction"]) == (199, "r7", "r3", "")
    for row in scored:
        assert float(row["prediction"]) + float(row["residual"]) == pytest.approx(
            float(row["label"]), abs=1e-9
        )
