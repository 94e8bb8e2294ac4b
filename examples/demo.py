"""Train on handwritten digits, then lose most of their pixels.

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
_DAMAGE = f"--missing {LOST} --missing-as zero"
MODELS = {
    "plain": ("No noise", "--noise-level 0"),
    "penalised": ("No noise, tuned for damage", f"{_DAMAGE} --noise-level 0"),
    "robust": ("Noise, tuned for damage", _DAMAGE),
}


def write_digits(path: Path, pixels: np.ndarray, digits: np.ndarray) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["digit", *(f"row{i // 8}_column{i % 8}" for i in range(64))])
        writer.writerows(np.c_[digits, pixels].astype(int).tolist())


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
    kept = np.random.default_rng(0).random(X_test.shape) >= LOST
    write_digits(folder / "train.csv", X_train, y_train)
    write_digits(folder / "clean.csv", X_test, y_test)
    write_digits(folder / "damaged.csv", X_test * kept, y_test)

    train = "train train.csv --target digit"
    for model, (_, options) in MODELS.items():
        mcflearn(folder, f"{train} {options} --quiet -o {model}.mcf")
    errors = {}
    for model in MODELS:
        for rows in ("clean", "damaged"):
            command = f"evaluate {model}.mcf {rows}.csv --quiet --json"
            if (model, rows) == ("robust", "clean"):
                command += " --report report.html"
            errors[model, rows] = json.loads(mcflearn(folder, command, capture=True))["error"]
            print(f"error {errors[model, rows]:.1%}")

    print(f"\n{f'Error on {len(y_test)} test digits':26}{'clean':>7}  {LOST:.0%} of pixels deleted")
    for model, (title, _) in MODELS.items():
        print(f"{title:26}{errors[model, 'clean']:7.1%}  {errors[model, 'damaged']:21.1%}")
    print(f"\nCharts: {folder / 'report.html'}")
    return errors


if __name__ == "__main__":
    main(Path(sys.argv[1] if sys.argv[1:] else "build/demo"))
