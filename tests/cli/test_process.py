"""Mistakes, signals, pipes and start-up."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mcflearn._core.losses import LOSSES
from mcflearn.cli import main
from mcflearn.noise import NOISES

COMMAND = [sys.executable, "-m", "mcflearn"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and /dev")


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("fit a.csv", 2, "invalid choice"),
        ("train a.csv", 2, "--output"),
        ("train a.csv -o m --missing 50", 2, "from 0 to below 1"),
        ("train a.csv -o m --time-budget nan", 2, "a number from 0 up"),
        ("train none.csv -o m", 1, "No such file"),
        ("train a.csv -o nowhere/m", 1, "nowhere/m: No such file"),
        ("train a.csv -o .", 1, "Is a directory"),
        ("train a.csv -o a.csv", 1, "would be overwritten"),
        ("train a.csv -o same.csv", 1, "looks like a data file"),
        ("evaluate ORDERS a.csv --report same.csv", 1, "looks like a data file"),
        ("train a.csv -o m --target y", 1, "no column 'y'"),
        ("train a.csv -o m --ignore x", 1, "no column to learn from"),
        ("train a.csv -o m --ignore x --text X", 1, "both --text and --ignore"),
        ("train a.csv -o m --noise loud", 1, "noise must be one of"),
        ("train a.csv -o m --noise-level 1", 1, "--noise-level must be in [0, 1)"),
        ("train a.csv -o m --loss hinge", 1, "loss must be one of"),
        ("train a.csv -o m --target x --task number --balanced", 1, "is for classes"),
        ("train same.csv -o m", 1, "two classes"),
        ("train empty.csv -o m", 1, "empty.csv"),
        ("predict a.csv a.csv", 1, "not an mcflearn model"),
        ("predict ORDERS a.csv", 1, "no column 'price'"),
        ("predict ORDERS a.csv -o a.parquet", 1, "Cannot write .parquet"),
        ("predict VECTORIZER a.csv", 1, "makes no predictions"),
        ("evaluate ORDERS empty.csv", 1, "empty.csv"),
        ("evaluate ORDERS a.csv --report nowhere/r.html", 1, "nowhere/r.html"),
        ("explain ORDERS words", 1, "reads no text"),
        ("export TEXTS --onnx m", 1, "as text or images"),
    ],
)
def test_a_mistake_is_one_line(run, orders, fixture_model, command, status, message):
    for name, text in {"a": "1.5,a\n2.5,b\n3.5,a\n", "same": "1,a\n2,a\n"}.items():
        Path(f"{name}.csv").write_text("x,label\n" + text)
    Path("empty.csv").touch()
    models = {"ORDERS": orders[1], "VECTORIZER": fixture_model("vectorizer")}
    models["TEXTS"] = fixture_model("text_classifier")
    words = [models.get(word, word) for word in command.split()]
    result = run(*words, *["-q"] * (words[0] == "train"), status=status)
    assert result.out == ""
    assert re.fullmatch(rf"mcflearn: .*{re.escape(message)}.*\n", result.err)
    assert sorted(os.listdir()) == ["a.csv", "empty.csv", "same.csv"]


@pytest.mark.parametrize("command", ["train", "predict", "evaluate", "explain", "export"])
def test_every_option_is_in_the_manual(capsys, command):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    text = capsys.readouterr().out
    docs = Path(__file__).parents[2] / "docs"
    manual = (docs / "command-line.md").read_text("utf-8") + (docs / "input.md").read_text("utf-8")
    assert [o for o in re.findall(r"\[(--[\w-]+)", text) if f"`{o}" not in manual] == []
    assert command != "train" or all(name in text for name in [*LOSSES, *NOISES])


def test_the_commands_import_nothing_heavy(orders, fixture_model, tmp_path):
    (tmp_path / "a.txt").write_text("great\n")
    rows = (f"a {'dull' if n % 2 else 'fine'} read on day {n},{n % 2}\n" for n in range(1000))
    (tmp_path / "a.csv").write_text("text,label\n" + "".join(rows))
    (tmp_path / "a.svm").write_text("0 1:2\n")
    (tmp_path / "a.pgm").write_text("P2 2 2 9 1 2 3 4\n")
    files = {"text_classifier": "txt", "text_pipeline": "txt", "classifier_cv": "svm"}
    files |= {"classifier": "svm", "table_svmlight": "svm", "image_pipeline": "pgm"}
    pairs = [(str(fixture_model(k)), str(tmp_path / f"a.{end}")) for k, end in files.items()]
    script = f"""
import contextlib, sys
from mcflearn.cli import main
with contextlib.suppress(SystemExit):
    main(["--help"])
assert "numpy" not in sys.modules
assert main(["predict", {str(orders[1])!r}, {str(orders[0])!r}]) == 0
assert "scipy" not in sys.modules
for pair in {pairs!r}:
    assert main(["predict", *pair]) == 0
assert not {{"sklearn", "numba", "pandas", "rich", "jinja2"}} & sys.modules.keys()
assert main(["train", {str(tmp_path / "a.csv")!r}, "-o", {str(tmp_path / "m")!r}, "-q"]) == 0
assert not {{"sklearn", "pandas"}} & sys.modules.keys()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_it_quietly_and_leaves_no_file(orders, tmp_path, number):
    command = [*COMMAND, "predict", orders[1], "-", "-o", tmp_path / "out.csv"]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not any(path.stat().st_size for path in tmp_path.iterdir()):
            process.stdin.write(b"price,town\n" + b"1,Oslo\n" * 20_000)
            process.stdin.flush()
        process.send_signal(number)
        assert (process.communicate()[1], process.returncode) == (b"", 128 + number)
    assert os.listdir(tmp_path) == []


@posix
def test_a_closed_pipe_ends_it_quietly(orders):
    command = [*COMMAND, "predict", orders[1], *[orders[0]] * 20]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"id,prediction")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_one_line(orders):
    with open("/dev/full", "w") as full:
        command = [*COMMAND, "explain", orders[1]]
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.stderr, result.returncode) == ("mcflearn: No space left on device.\n", 1)


@posix
def test_closed_standard_streams_are_empty_ones(orders):
    shell = ["sh", "-c", '"$@" <&- >&-', "sh", *COMMAND, "predict", orders[1], "-"]
    result = subprocess.run(shell, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (1, "mcflearn: standard input is empty.\n")
