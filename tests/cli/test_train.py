import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import dump_svmlight_file, load_diabetes, load_digits

import mcflearn
from examples import demo
from mcflearn.text import TextClassifier
from tests.io.models.kinds import MOODS, NEW_TEXTS, TEXTS

FAST = ("--jobs", 1, "--time-budget", 0, "-o", "m")


def test_it_says_what_it_read_and_ends_with_the_held_out_error(run, orders):
    Path("a.csv").write_text("Orders\n" + orders[0].read_text().replace(",", ";") + "9;1,5;Oslo;\n")
    result = run("train", "a.csv", "--jobs", 1, "-o", "m")
    for told in ("1,001 rows", "utf-8", "semicolon", "id: 'id'", "number: 'price'", "3 classes"):
        assert told in result.err
    assert "1 row with no label left out" in result.err
    held_out = mcflearn.load("m").held_out_
    assert held_out == mcflearn.load(orders[1]).held_out_
    assert held_out.low < held_out.error < held_out.high < 0.12 < held_out.baseline
    ours, clean, majority = result.out.splitlines()[-3:]
    assert f"{held_out.error:.1%}  95% interval {held_out.low:.1%} to {held_out.high:.1%}" in ours
    assert clean.split() == ["without", "noise", f"{held_out.without_noise:.1%}"]
    assert majority.split() == ["majority", "class", f"{held_out.baseline:.1%}"]


def test_one_text_column_gives_the_library_s_model(run, write):
    run("train", write("a.csv", [("text", "label"), *zip(TEXTS, MOODS, strict=True)]), "-o", "m")
    Path("new.txt").write_text("\n".join(NEW_TEXTS) + "\n")
    found = [float(row["p_good"]) for row in run("predict", "m", "new.txt").rows]
    expected = TextClassifier().fit(TEXTS, MOODS).predict_proba(NEW_TEXTS)[:, 1]
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_fixed_settings_are_kept_even_if_worse(run, orders):
    fixed = ("--loss", "quadratic", "--noise", "gaussian", "--noise-level", 9, "--jobs", 1)
    result = json.loads(run("train", orders[0], *fixed, "--json", "-o", "m").out)
    chosen = [result["chosen"][key] for key in ("loss", "noise", "noise_level")]
    assert chosen == ["quadratic", "gaussian", 9]
    assert result["held_out"]["error"] > result["held_out"]["without_noise"]


@pytest.mark.parametrize("option", ["--loss", "--noise"])
def test_a_misspelt_setting_is_reported_before_any_file_is_read(run, option):
    assert f"{option} must be one of" in run("train", "a.csv", option, "x", *FAST, status=1).err


def test_overrides_and_a_leak(run, orders):
    lines = orders[0].read_text().splitlines()
    Path("a.csv").write_text("\n".join(f"{line},x{line.split(',')[-1]}" for line in lines))
    assert "'xlabel' alone gives the target away" in run("train", "a.csv", *FAST).err
    result = run("train", "a.csv", "--ignore", "XLABEL", "--id", "town", "--json", *FAST)
    assert "away" not in result.err
    assert list(json.loads(result.out)["roles"].values()) == ["id", "number", "id", "ignored"]


def test_a_number_is_predicted_and_evaluated(run, write):
    X, y = load_diabetes(return_X_y=True, scaled=False)
    write("a.csv", [[*"abcdefghij", "y"], *np.c_[X, y].tolist()])
    assert "root mean squared error" in run("train", "a.csv", "--target", "y", *FAST).out
    guesses = np.array([float(row["prediction"]) for row in run("predict", "m", "a.csv").rows])
    summary = json.loads(run("evaluate", "m", "a.csv", "--json", "--report", "r.html").out)
    assert summary["error"] == pytest.approx(np.sqrt(np.mean((guesses - y) ** 2)))
    assert summary["r2"] > 0.4
    assert "Largest mistakes" in Path("r.html").read_text()


def test_svmlight_with_a_huge_index_gives_a_small_model(run):
    X, y = load_digits(n_class=3, return_X_y=True)
    dump_svmlight_file(X[:90], y[:90], "a.svm")
    dump_svmlight_file(X[90:], y[90:], "b.svm")
    with open("a.svm", "a") as first, open("b.svm", "a") as second:
        first.write("0 30000000:1\n")
        second.write("0 31000000:1\n")
    run("train", "a.svm", *FAST)
    assert Path("m").stat().st_size < 50_000
    summary = json.loads(run("evaluate", "m", "b.svm", "--json", "--report", "r.html").out)
    assert summary["error"] < 0.15
    assert summary["rows_without_known_features"] == 1


def test_a_folder_of_images(run):
    digits = load_digits(n_class=2)
    for number, (pixels, digit) in enumerate(zip(digits.images[:40], digits.target, strict=False)):
        path = Path("train" if number < 30 else "test", str(digit), f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(pixels * 15)).resize((16, 16)).save(path)
    run("train", "train", *FAST)
    rows = run("predict", "m", "test").rows
    assert [row["prediction"] for row in rows] == [Path(row["file"]).parent.name for row in rows]
    assert json.loads(run("evaluate", "m", "test", "--json", "--report", "r").out)["rows"] == 10


def test_unlabelled_rows_teach_words_that_no_labelled_row_has(run):
    Path("a.txt").write_text("__label__good great\n__label__bad awful\n" * 10)
    Path("other.txt").write_text("great sharp\nawful blunt\n" * 20)
    run("train", "a.txt", "--unlabelled", "other.txt", *FAST)
    Path("new.txt").write_text("sharp\nblunt\n")
    assert [row["prediction"] for row in run("predict", "m", "new.txt").rows] == ["good", "bad"]


def test_the_demo_shows_one_default_model_coping_with_lost_pixels(run, monkeypatch, capsys):
    def in_this_process(folder, command, capture=False):
        capsys.readouterr()
        return run(*command.split()).out

    monkeypatch.setattr(demo, "mcflearn", in_this_process)
    errors = demo.main(Path())
    assert errors["default", "empty"] < 0.6 * errors["default", "means"]
    assert errors["for_zeros", "zeros"] < errors["default", "zeros"]
    assert errors["default", "whole"] < 0.05
