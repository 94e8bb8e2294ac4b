"""Train on handwritten digits, then lose half of their pixels.

    python examples/demo.py [FOLDER]

The digits come with scikit-learn (Alpaydin and Kaynak, UCI repository). They are written as CSV
files into FOLDER, by default build/demo, and everything after that is the real command.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

LOST = 0.5
MODELS = {"default": "", "for_zeros": f"--missing {LOST} --missing-as zero"}
# Each with its model, and what stands where a pixel was lost.
TRIALS = {
    "Default model, the cells left empty": ("default", "empty"),
    "Default model, after mean imputation": ("default", "means"),
    "Default model, the cells read 0": ("default", "zeros"),
    "Trained for it, the cells read 0": ("for_zeros", "zeros"),
}


def write_digits(path: Path, pixels: np.ndarray, digits: np.ndarray) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["digit", *(f"row{i // 8}_column{i % 8}" for i in range(64))])
        for row in np.c_[digits, pixels]:
            writer.writerow("" if np.isnan(value) else f"{value:.3g}" for value in row)


def mcflearn(folder: Path, command: str, capture: bool = False) -> str:
    print(f"\n$ mcflearn {command}", flush=True)
    return subprocess.run(
        [sys.executable, "-m", "mcflearn", *command.split()],
        cwd=folder,
        check=True,
        text=True,
        stdout=subprocess.PIPE if capture else None,
    ).stdout


def main(folder: Path) -> dict[tuple[str, str], float]:
    folder.mkdir(parents=True, exist_ok=True)
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    lost = np.random.default_rng(0).random(X_test.shape) < LOST
    write_digits(folder / "train.csv", X_train, y_train)
    write_digits(folder / "whole.csv", X_test, y_test)
    for name, filler in {"empty": np.nan, "means": X_train.mean(axis=0), "zeros": 0}.items():
        write_digits(folder / f"{name}.csv", np.where(lost, filler, X_test), y_test)

    for model, options in MODELS.items():
        mcflearn(folder, f"train train.csv --target digit --quiet -o {model}.mcf {options}".strip())
    errors = {}
    for model, rows in [("default", "whole"), *TRIALS.values()]:
        report = " --report report.html" if rows == "whole" else ""
        command = f"evaluate {model}.mcf {rows}.csv --quiet --json{report}"
        errors[model, rows] = json.loads(mcflearn(folder, command, capture=True))["error"]
        print(f"error {errors[model, rows]:.1%}")

    print(f"\nError on {len(y_test)} test digits")
    print(f"{'Default model, no pixel lost':40}{errors['default', 'whole']:6.1%}")
    print(f"With {LOST:.0%} of the pixels lost:")
    for title, trial in TRIALS.items():
        print(f"  {title:38}{errors[trial]:6.1%}")
    print(f"\nCharts: {folder / 'report.html'}")
    return errors


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "build/demo"))
