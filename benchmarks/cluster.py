"""Training on Dask: memory, traffic, overhead, scaling, and dask-ml beside it.

Run as ``python -m benchmarks.cluster [PART ...]``. Every cluster is two one-thread worker processes
on loopback with Dask's default settings. ``--scale`` shrinks the timed parts for a quick trial.
"""

import argparse
import io
import logging
import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, redirect_stdout
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from scipy import sparse

import mcflearn
from benchmarks import datasets
from benchmarks.measures import best_time, print_table
from mcflearn import MCFClassifier, MCFRegressor, cli

N_WORKERS = 2
WORKER_LIMIT = 600_000_000
FILES_LIMIT = "1GB"
N_FEATURES = 100
CHUNK_VALUES = 2_500_000
BLANKOUT = {"noise": "blankout", "noise_level": 0.5, "calibrate": False}


@contextmanager
def cluster(memory_limit: int | str = "auto") -> Iterator[Client]:
    with (
        patch.dict(os.environ),  # which the cluster changes, and does not restore
        LocalCluster(
            n_workers=N_WORKERS,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.ERROR,
        ) as workers,
        Client(workers) as client,
    ):
        yield client


def dense_chunk(seed: int, n_rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Features that share one factor, and labels from a logistic model."""
    rng = np.random.default_rng([1, seed])
    X = rng.standard_normal((n_rows, width)) + 0.5 * rng.standard_normal((n_rows, 1))
    return X, (X @ true_weights(width) + rng.logistic(size=n_rows) > 0).astype(int)


def true_weights(width: int = N_FEATURES) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(width) * 2 / np.sqrt(width)


def dense(n_rows: float, width: int = N_FEATURES) -> tuple[da.Array, da.Array]:
    step = CHUNK_VALUES // width
    n_chunks = max(2, int(np.ceil(n_rows / step)))
    parts = [dask.delayed(dense_chunk)(seed, step, width) for seed in range(n_chunks)]
    X = [da.from_delayed(part[0], (step, width), float) for part in parts]
    y = [da.from_delayed(part[1], (step,), int) for part in parts]
    return da.concatenate(X), da.concatenate(y)


@cache
def imdb() -> tuple[sparse.csr_matrix, np.ndarray]:
    X, y = datasets.counts("imdb")[:2]
    return X, np.unique(y, return_inverse=True)[1]


def imdb_copies(client: Client, n_copies: int) -> tuple[da.Array, np.ndarray]:
    """Held by the workers before the clock starts, as the in-memory fit's matrix is."""
    X, y = imdb()
    chunks = [client.scatter(X, hash=False, direct=True) for _ in range(n_copies)]
    parts = [da.from_delayed(chunk, X.shape, meta=X[:0, :0]) for chunk in chunks]
    return da.concatenate(parts), np.tile(y, n_copies)


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024


def memory(scale: float) -> None:
    X, y = dense(scale * 4 * N_WORKERS * WORKER_LIMIT / (8 * N_FEATURES))
    with cluster(WORKER_LIMIT) as client:
        before, model = set(client.nthreads()), MCFClassifier()
        taken = best_time(lambda: model.fit(X, y), most=1)
        peaks = client.run(peak_bytes)
    error = np.linalg.norm(model.coef_[0] - true_weights()) / np.linalg.norm(true_weights())
    header = ["Data, MB", "Limits, MB", "Workers' peaks, MB", "Restarts", "Rounds", "Seconds"]
    row = [f"{X.nbytes / 1e6:,.0f}", f"{N_WORKERS} x {WORKER_LIMIT / 1e6:.0f}"]
    row += [", ".join(f"{peak / 1e6:.0f}" for peak in peaks.values()), len(before - set(peaks))]
    row += [model.traffic_["rounds"], f"{taken:.0f}", f"{error:.1%}"]
    print_table([*header, "Distance from the true weights"], [row])


def files(scale: float) -> None:
    """``mcflearn train --memory-limit`` on imdb, in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        path = str(datasets.folder() / "imdb" / "train.tsv.gz")
        command = ["train", path, "-o", f"{folder}/model", "--quiet"]
        command += ["--time-budget", "0"] if scale < 1 else []
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            peak = pool.submit(peak_of_command, [*command, "--memory-limit", FILES_LIMIT]).result()
        model = mcflearn.load(f"{folder}/model")
    texts, labels = datasets.texts("imdb", "test")
    row = ["25,000", f"{model.predictor_.coef.shape[1]:,}", FILES_LIMIT]
    row += [f"{peak / 1e6:.0f}", f"{1 - model.score({'text': texts}, labels):.1%}"]
    print_table(["Texts", "Features", "Limit", "Peak, MB", "Test error"], [row])


def peak_of_command(arguments: list[str]) -> int:
    with redirect_stdout(io.StringIO()):
        if cli.main(arguments):
            raise RuntimeError("the command failed")
    return peak_bytes()


def traffic(scale: float) -> None:
    rows = []
    with cluster() as client:
        X, y = dense(scale * 200_000)
        for name, model, data in (
            ("dense, least squares", MCFRegressor(), (X, y)),
            ("dense, logistic", MCFClassifier(calibrate=False), (X, y)),
            ("imdb, logistic", MCFClassifier(**BLANKOUT), imdb_copies(client, 1)),
            ("imdb x 10, logistic", MCFClassifier(**BLANKOUT), imdb_copies(client, 10)),
        ):
            counts = model.fit(*data).traffic_
            moved = [f"{counts[name] / 1e6:.2f}" for name in ("bytes_sent", "bytes_received")]
            shape = [f"{size:,}" for size in data[0].shape]
            rows.append([name, *shape, counts["blocks"], counts["rounds"], *moved])
    print_table(["Problem", "Rows", "Features", "Blocks", "Rounds", "MB sent", "MB received"], rows)


def overhead(scale: float) -> None:
    """Also the growth with rows, since both need the same fits."""
    rows, (X, y) = [], imdb()
    model = MCFClassifier(**BLANKOUT, n_jobs=N_WORKERS)
    with cluster() as client:
        model.fit(*imdb_copies(client, 1)).fit(X, y)
        for n_copies in sorted({max(1, round(scale * n)) for n in (5, 10, 20)}):
            data = sparse.vstack([X] * n_copies, format="csr"), np.tile(y, n_copies)
            local = best_time(lambda: model.fit(*data), budget=8, most=3)  # noqa: B023
            data = imdb_copies(client, n_copies)
            remote = best_time(lambda: model.fit(*data), budget=8, most=3)  # noqa: B023
            n_rows = n_copies * len(y)
            figures = local, remote, remote / local, 1e6 * remote / n_rows
            rows.append([f"{n_rows:,}", model.traffic_["rounds"], *(f"{f:.2f}" for f in figures)])
    print_table(
        ["imdb rows", "Rounds", "In memory, s", "Dask, s", "Ratio", "Dask, s per million"], rows
    )


def peer(scale: float) -> None:
    for width in (100, 1000):
        race(scale * 50_000_000 / width, width)


def race(n_rows: float, width: int) -> None:
    """Each of dask-ml's solvers gets the fewest iterations that reach the gap, found beforehand."""
    from dask_ml.linear_model import LogisticRegression

    warnings.filterwarnings("ignore", "Dask configuration key", FutureWarning)  # dask-glm's
    target = 1e-3
    with cluster() as client:
        X, y = dense(n_rows, width)
        # dask-ml is quickest with one chunk for each worker.
        X, y = dask.persist(*(a.rechunk({0: len(a) // N_WORKERS}) for a in (X, y)))
        wait([X, y])
        local_X, signs = X.compute(), 2 * y.compute() - 1

        def objective(model) -> float:
            weights = np.ravel(model.coef_)
            return np.logaddexp(0, -signs * (local_X @ weights)).sum() + weights @ weights / 2

        # dask-ml penalises the intercept, so neither fits one.
        plain = {"noise_level": 0, "fit_intercept": False}
        best = objective(MCFClassifier(**plain, tol=1e-12).fit(local_X, signs))
        ours = MCFClassifier(**plain, tol=target).fit(X, y)
        our_time = best_time(lambda: ours.fit(X, y), budget=8, most=3)
        rows = [
            ["mcflearn", ours.n_iter_, f"{objective(ours) / best - 1:.1e}", f"{our_time:.2f}", ""]
        ]
        for solver in ("lbfgs", "newton", "admm"):
            for max_iter in (1, 2, 3, 4, 5, 6, 8, 11, 15):
                model = LogisticRegression(solver=solver, max_iter=max_iter, fit_intercept=False)
                taken = best_time(lambda: model.fit(X, y), most=1)  # noqa: B023
                if (gap := objective(model) / best - 1) <= target or taken > 6:
                    break
            taken = min(taken, best_time(lambda: model.fit(X, y), most=1))  # noqa: B023
            row = [f"{gap:.1e}", f"{taken:.2f}", f"{taken / our_time:.1f}"]
            rows.append([f"dask-ml, {solver}", max_iter, *row])
        client.cancel([X, y])
    print_table([f"{len(X):,} x {width:,}", "Iterations", "Gap", "Seconds", "Times ours"], rows)


PARTS = {part.__name__: part for part in (memory, files, traffic, overhead, peer)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}; choose from {', '.join(PARTS)}")
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.scale)


if __name__ == "__main__":
    main()
