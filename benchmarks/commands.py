"""The command line's speed, model size and accuracy, beside scikit-learn.

python -m benchmarks.commands [text] [table] [horses] [--repeats N]
"""

import argparse
import gzip
import json
import pickle
import subprocess
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from benchmarks import datasets
from benchmarks.measures import best_time, duration, print_table
from mcflearn import TableClassifier, TextClassifier, load, save

COMMAND = [sys.executable, "-m", "mcflearn"]
UNPICKLE = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).predict([input()]))"
SENT_LINES = 300
# What is not known when a horse is admitted.
LATER = ["hospital_number", "outcome", "lesion_1", "lesion_2", "lesion_3", "cp_data"]


def run(*words, stdin: str = "") -> str:
    words = [str(word) for word in words]
    return subprocess.run(words, input=stdin, check=True, text=True, capture_output=True).stdout


def seconds(repeats: int, *words, stdin: str = "") -> float:
    """The shortest wall time of a new process."""
    return best_time(lambda: run(*words, stdin=stdin), budget=np.inf, most=repeats)


def line_latency(model: Path, lines: list[str]) -> float:
    """The median time from sending a line to an open `predict` until its answer is back."""
    command, times = [*COMMAND, "predict", model, "-", "-q"], []
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, bufsize=1) as process:
        for line in lines[:SENT_LINES]:
            began = time.perf_counter()
            process.stdin.write(line + "\n")
            process.stdout.readline()
            times.append(time.perf_counter() - began)
    return float(np.median(times))


def predicting(name: str, model: Path, rows: Path, repeats: int) -> list[tuple[str, str, str]]:
    """From a file, through a pipe all at once, and a line at a time."""
    content, plain = gzip.decompress(rows.read_bytes()).decode(), model.with_suffix(".txt")
    plain.write_text(content, "utf-8")
    lines, predict = content.split("\n")[:-1], (*COMMAND, "predict", model)
    piped = duration(seconds(repeats, *predict, "-", stdin=content))
    return [
        (
            f"{name}: `predict` of {len(lines) - 1:,} rows in a file",
            duration(seconds(repeats, *predict, plain)),
            f"{piped}, through a pipe",
        ),
        (f"{name}: one row of an open `predict -`", duration(line_latency(model, lines)), ""),
    ]


def error_of(model: Path, rows: Path) -> float:
    return json.loads(run(*COMMAND, "evaluate", model, rows, "--json"))["error"]


def text(folder: Path, repeats: int) -> list[tuple[str, str, str]]:
    data, ours, theirs = datasets.folder() / "amazon-books", folder / "m.mcf", folder / "m.pickle"
    (train, y), (test, y_test) = (datasets.texts("amazon-books", p) for p in ("train", "test"))
    training = seconds(repeats, *COMMAND, "train", data / "train.tsv.gz", "-o", ours)
    shared = {"min_df": 2, "sublinear_tf": True}
    words = TfidfVectorizer(ngram_range=(1, 2), token_pattern=datasets.TOKEN_PATTERN, **shared)
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), **shared)
    pipeline = make_pipeline(make_union(words, characters), LinearSVC()).fit(train, y)
    theirs.write_bytes(pickle.dumps(pipeline))
    row = test[0] + "\n"
    cold = seconds(repeats, *COMMAND, "predict", ours, "-", stdin=row)
    peer = seconds(repeats, sys.executable, "-c", UNPICKLE, theirs, stdin=row)
    library = 1 - TextClassifier().fit(train, y).score(test, y_test)
    sizes = [f"{path.stat().st_size / 1e6:.1f} MB" for path in (ours, theirs)]
    error = error_of(ours, data / "test.tsv.gz")
    evaluate, model = ("evaluate", ours, data / "test.tsv.gz"), load(ours)
    others = {
        "`evaluate`": evaluate,
        "`evaluate --report`": (*evaluate, "--report", folder / "report.html"),
        "`explain`": ("explain", ours, test[0]),
    }
    storing = {
        "`save`": (lambda: save(model, ours), lambda: theirs.write_bytes(pickle.dumps(pipeline))),
        "`load`": (lambda: load(ours), lambda: pickle.loads(theirs.read_bytes())),
    }
    return [
        ("`--help`", duration(seconds(repeats, *COMMAND, "--help")), ""),
        ("amazon-books: `train`", duration(training), ""),
        (
            "amazon-books: cold one-row `predict`",
            duration(cold),
            f"{duration(peer)}, pickled pipeline",
        ),
        *predicting("amazon-books", ours, data / "test.tsv.gz", repeats),
        *(
            (f"amazon-books: {name}", duration(seconds(2, *COMMAND, *words)), "")
            for name, words in others.items()
        ),
        *(
            (f"amazon-books: {name}", duration(best_time(a)), f"{duration(best_time(b))}, pickle")
            for name, (a, b) in storing.items()
        ),
        ("amazon-books: model file", sizes[0], f"{sizes[1]}, pickled pipeline"),
        ("amazon-books: test error", f"{error:.2%}", f"{library:.2%}, `TextClassifier`"),
    ]


def table(folder: Path, repeats: int) -> list[tuple[str, str, str]]:
    data, model = datasets.folder() / "tables" / "churn", folder / "table.mcf"
    train, test = data / "train.csv.gz", data / "test.csv.gz"
    training = seconds(2, *COMMAND, "train", train, "--target", "churn", "-o", model)
    row = "".join(gzip.decompress(test.read_bytes()).decode().splitlines(True)[:2])
    cold = seconds(repeats, *COMMAND, "predict", model, "-", stdin=row)
    report = seconds(2, *COMMAND, "evaluate", model, test, "--report", folder / "report.html")
    return [
        ("churn: `train`", duration(training), ""),
        ("churn: cold one-row `predict`", duration(cold), ""),
        *predicting("churn", model, test, repeats),
        ("churn: `evaluate --report`", duration(report), ""),
    ]


def horses(folder: Path, repeats: int) -> list[tuple[str, str, str]]:
    """Both are tuned inside each of the same five outer folds."""
    path, target = datasets.folder() / "horse-colic" / "train.csv.gz", "surgical_lesion"
    cells, frame = (
        pd.read_csv(path, dtype=str, keep_default_na=False),
        pd.read_csv(path, na_values="?"),
    )
    X, y = frame.drop(columns=[*LATER, target]), frame[target]
    few = X.nunique() <= 6
    prepared = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), X.columns[few]),
        (make_pipeline(SimpleImputer(), StandardScaler()), X.columns[~few]),
    )
    peer = GridSearchCV(
        make_pipeline(prepared, LogisticRegression(max_iter=1000)),
        {"logisticregression__C": np.logspace(-3, 2, 6)},
    )
    ignored = [word for name in LATER for word in ("--ignore", name)]
    model, train_file, test_file = (folder / name for name in ("m.mcf", "train.csv", "test.csv"))
    errors = []
    for train, test in StratifiedKFold(shuffle=True, random_state=0).split(X, y):
        cells.iloc[train].to_csv(train_file, index=False)
        cells.iloc[test].to_csv(test_file, index=False)
        run(*COMMAND, "train", train_file, "--target", target, *ignored, "-o", model)
        theirs = 1 - peer.fit(X.iloc[train], y.iloc[train]).score(X.iloc[test], y.iloc[test])
        errors.append((error_of(model, test_file), theirs))
    ours, theirs = np.mean(errors, axis=0)
    rows = [("horse-colic: 5-fold error", f"{ours:.1%}", f"{theirs:.1%}, tuned one-hot logistic")]
    # One split of 300 rows is a point or two off by chance.
    folds = RepeatedStratifiedKFold(n_repeats=repeats, random_state=0)
    models = TableClassifier(estimate_error=False), peer
    ours, theirs = (1 - cross_val_score(model, X, y, cv=folds).mean() for model in models)
    return [*rows, (f"The same over {repeats} splits, from Python", f"{ours:.1%}", f"{theirs:.1%}")]


def main(argv: list[str] | None = None) -> None:
    cases = {"text": text, "table": table, "horses": horses}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=" or ".join(cases))
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"unknown case {unknown.pop()!r}")
    with tempfile.TemporaryDirectory() as folder:
        results = (
            cases[name](Path(folder), arguments.repeats) for name in arguments.cases or cases
        )
        print_table(["Case", "mcflearn", "Beside it"], chain.from_iterable(results))


if __name__ == "__main__":
    main()
