"""The table estimators beside their peers: python -m benchmarks.tables [TABLE ...]

Everything runs on one thread, and times are CPU seconds. The peers take about ten minutes, so
their figures are kept in build/table-peers.json. Delete that file to measure them again.
"""

import json
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

import mcflearn
from benchmarks import datasets, table_peers
from benchmarks.measures import geometric_mean, print_table

# Defaults were chosen on the training rows of the first five.
TABLES = (
    "adult",
    "churn",
    "ames",
    "taxis",
    "chicago",
    "credit",
    "planets",
    "diamonds",
    "hotel",
    "meats",
)
CLASSES = ("adult", "churn", "credit", "planets")
PEERS = {
    "Linear": table_peers.linear,
    "Splines": partial(table_peers.linear, splines=True),
    "Trees": table_peers.trees,
    "Tuned trees": partial(table_peers.trees, tuned=True),
    "EBM": table_peers.ebm,
}
CACHE = Path("build", "table-peers.json")


def load(name: str, part: str) -> tuple[pd.DataFrame, pd.Series]:
    frame = pd.read_csv(datasets.folder() / "tables" / name / f"{part}.csv.gz")
    return frame.iloc[:, :-1], frame.iloc[:, -1]


def ours(for_classes: bool, **options):
    kind = mcflearn.TableClassifier if for_classes else mcflearn.TableRegressor
    return kind(estimate_error=False, n_jobs=1, **options)


def measure(model, name: str) -> tuple[float, float]:
    """The test log loss or RMSE, and the fit's time."""
    train, (X, y) = load(name, "train"), load(name, "test")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        began = time.process_time()
        model.fit(*train)
        seconds = time.process_time() - began
        if name in CLASSES:
            return log_loss(y, model.predict_proba(X), labels=model.classes_), seconds
        return root_mean_squared_error(y, model.predict(X)), seconds


def peer_figures(name: str) -> dict[str, tuple[float, float]]:
    cache = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    figures = cache.setdefault(name, {})
    for peer, make in PEERS.items():
        if peer not in figures:
            figures[peer] = measure(make(name in CLASSES), name)
            CACHE.parent.mkdir(exist_ok=True)
            CACHE.write_text(json.dumps(cache))
    return {peer: figures[peer] for peer in PEERS}


def main(names: tuple[str, ...] = TABLES) -> None:
    for name in ("planets", "meats"):  # loads the compiled code
        measure(ours(name in CLASSES), name)
    figures, notes = {}, {}
    for name in names:
        model, clean = ours(name in CLASSES), ours(name in CLASSES, noise_level=0.0)
        own = {"mcflearn": measure(model, name)}
        chosen = model.best_params_
        own["Noise off"] = measure(clean, name) if chosen["noise_level"] else own["mcflearn"]
        figures[name] = own | peer_figures(name)
        notes[name] = [chosen["features"], f"{chosen['noise_level']:g}", _coverage(model, name)]

    columns = list(figures[names[0]])
    losses, times = np.array([list(figures[name].values()) for name in names]).transpose(2, 0, 1)
    rows = [
        [name, *(f"**{_figure(x)}**" if x == row.min() else _figure(x) for x in row)]
        for name, row in zip(names, losses, strict=True)
    ]
    print_table(["Test loss", *columns], [*rows, ["mcflearn's, over this", *_ratios(losses)]])
    timed = [columns.index(column) for column in ("mcflearn", "Tuned trees", "EBM")]
    rows = [
        [n, *(f"{x:.1f}" for x in row), *notes[n]]
        for n, row in zip(names, times[:, timed], strict=True)
    ]
    header = [
        "Seconds",
        *(columns[i] for i in timed),
        "Chosen",
        "Noise level",
        "90% intervals cover",
    ]
    print_table(header, [*rows, ["mcflearn's, over this", *_ratios(times[:, timed]), "", "", ""]])


def _coverage(model, name: str) -> str:
    if name in CLASSES:
        return ""
    X, y = load(name, "test")
    with warnings.catch_warnings(action="ignore"):
        low, high = model.predict_interval(X).T
    return f"{np.mean((low <= y) & (y <= high)):.1%}"


def _ratios(figures: np.ndarray) -> list[str]:
    return ["", *(f"{geometric_mean(figures[:, 0] / column):.3f}" for column in figures.T[1:])]


def _figure(loss: float) -> str:
    return f"{loss:,.0f}" if loss >= 1000 else f"{loss:#.4g}"


if __name__ == "__main__":
    main(tuple(sys.argv[1:]) or TABLES)
