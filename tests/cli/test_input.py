"""Reading options and errors, through the command."""

import json
from pathlib import Path


def test_an_absent_column_can_be_read_as_empty(run, orders):
    Path("some.csv").write_text("id,price\n1,80\n")
    Path("all.csv").write_text("id,price,town\n1,80,\n")
    assert "--absent-as-empty" in run("predict", orders[1], "some.csv", status=1).err
    result = run("predict", orders[1], "some.csv", "--absent-as-empty", "-q")
    assert result.out == run("predict", orders[1], "all.csv").out
    assert "no column 'town' (read as empty)" in result.err


def test_a_second_target_is_not_dropped(run, orders):
    words = "train", orders[0], "-o", "m.mcf", "--target", "label", "--target", "price"
    assert "column 'price' holds numbers" in run(*words, status=1).err


def test_our_own_value_error_is_not_blamed_on_the_user(run, orders, monkeypatch):
    monkeypatch.setattr("mcflearn.cli.predict.run", lambda _: int("shapes"))
    result = run("predict", orders[1], orders[0], status=70)
    assert "Traceback" in result.err
    assert "This is a bug in mcflearn" in result.err


def test_evaluate_reads_the_target_as_training_did(run):
    rows = [f'{x},{2 + x % 7 / 50:.2f},"{x // 10}.{x % 10}00,5"' for x in range(10, 50)]
    Path("train.csv").write_text("\n".join(["x,other,label", *rows]))
    Path("test.csv").write_text("x,other,label\n25,2.1,2.500\n35,2.1,3.500\n")
    run(
        "train", "train.csv", "-o", "m.mcf", "--noise-level", 0, "--time-budget", 0, "--number", "x"
    )
    assert json.loads(run("evaluate", "m.mcf", "test.csv", "--json").out)["error"] < 100


def test_a_value_past_the_solvers_range_is_the_users_mistake(run):
    Path("a.csv").write_text("x,label\n" + "".join(f"{i / 7},{i}.5e200\n" for i in range(9)))
    assert "must be at most" in run("train", "a.csv", "-o", "m.mcf", status=1).err
