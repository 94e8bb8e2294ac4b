"""Training on Dask: memory, traffic, overhead, scaling, and dask-ml beside it.

Run as ``python -m benchmarks.cluster [PART ...]``. Every cluster is two one-thread worker processes
on loopback with Dask's default settings. ``--scale`` shrinks the timed parts for a quick trial.
"""

import argparse
import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from scipy import sparse

from benchmarks import datasets
from mcflearn import MCFClassifier, MCFRegressor

N_WORKERS = 2
WORKER_LIMIT = 600_000_000
N_FEATURES = 100
CHUNK_ROWS = 25_000
BLANKOUT = {"noise": "blankout", "noise_level": 0.5, "calibrate": False}


@contextmanager
def cluster(memory_limit: int | str = "auto") -> Iterator[Client]:
    with (
        LocalCluster(
            n_workers=N_WORKERS,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            silence_logs=logging.ERROR,
        ) as workers,
        Client(workers) as client,
    ):
        yield client


def table(header: list[str], rows: list[list[object]]) -> None:
    print(
        "\n"
        + "\n".join(
            f"| {' | '.join(map(str, r))} |" for r in [header, ["---"] * len(header), *rows]
        ),
        flush=True,
    )


def seconds(job: Callable[[], object], repeats: int = 2) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        job()
        times.append(time.perf_counter() - began)
    return min(times)


def dense_chunk(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Features that share one factor, and labels from a logistic model."""
    rng = np.random.default_rng([1, seed])
    X = rng.standard_normal((CHUNK_ROWS, N_FEATURES)) + 0.5 * rng.standard_normal((CHUNK_ROWS, 1))
    return X, (X @ true_weights() + rng.logistic(size=CHUNK_ROWS) > 0).astype(int)


def true_weights() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(N_FEATURES) / 5


def dense(n_rows: float) -> tuple[da.Array, da.Array]:
    parts = [dask.delayed(dense_chunk)(i) for i in range(max(2, int(np.ceil(n_rows / CHUNK_ROWS))))]
    X = [da.from_delayed(part[0], (CHUNK_ROWS, N_FEATURES), float) for part in parts]
    y = [da.from_delayed(part[1], (CHUNK_ROWS,), int) for part in parts]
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
        taken = seconds(lambda: model.fit(X, y), repeats=1)
        peaks = client.run(peak_bytes)
    error = np.linalg.norm(model.coef_[0] - true_weights()) / np.linalg.norm(true_weights())
    header = ["Data, MB", "Limits, MB", "Workers' peaks, MB", "Restarts", "Rounds", "Seconds"]
    row = [f"{X.nbytes / 1e6:,.0f}", f"{N_WORKERS} x {WORKER_LIMIT / 1e6:.0f}"]
    row += [", ".join(f"{peak / 1e6:.0f}" for peak in peaks.values()), len(before - set(peaks))]
    row += [model.traffic_["rounds"], f"{taken:.0f}", f"{error:.1%}"]
    table([*header, "Distance from the true weights"], [row])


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
    table(["Problem", "Rows", "Features", "Blocks", "Rounds", "MB sent", "MB received"], rows)


def overhead(scale: float) -> None:
    """Also the growth with rows, since both need the same fits."""
    rows, (X, y) = [], imdb()
    model = MCFClassifier(**BLANKOUT, n_jobs=N_WORKERS)
    with cluster() as client:
        model.fit(*imdb_copies(client, 1)).fit(X, y)
        for n_copies in sorted({max(1, round(scale * n)) for n in (5, 10, 20)}):
            data = sparse.vstack([X] * n_copies, format="csr"), np.tile(y, n_copies)
            local = seconds(lambda: model.fit(*data))  # noqa: B023
            data = imdb_copies(client, n_copies)
            remote = seconds(lambda: model.fit(*data))  # noqa: B023
            n_rows = n_copies * len(y)
            figures = local, remote, remote / local, 1e6 * remote / n_rows
            rows.append([f"{n_rows:,}", model.traffic_["rounds"], *(f"{f:.2f}" for f in figures)])
    table(["imdb rows", "Rounds", "In memory, s", "Dask, s", "Ratio", "Dask, s per million"], rows)


def peer(scale: float) -> None:
    """Each of dask-ml's solvers gets the fewest iterations that reach the gap, found beforehand."""
    from dask_ml.linear_model import LogisticRegression

    target = 1e-3
    with cluster() as client:
        X, y = dense(scale * 500_000)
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
        our_time = seconds(lambda: ours.fit(X, y))
        rows = [
            ["mcflearn", ours.n_iter_, f"{objective(ours) / best - 1:.1e}", f"{our_time:.2f}", ""]
        ]
        for solver in ("lbfgs", "newton", "admm"):
            for max_iter in (1, 2, 3, 4, 5, 6, 8, 11, 15):
                model = LogisticRegression(solver=solver, max_iter=max_iter, fit_intercept=False)
                taken = seconds(lambda: model.fit(X, y), repeats=1)  # noqa: B023
                if (gap := objective(model) / best - 1) <= target or taken > 15:
                    break
            taken = min(taken, seconds(lambda: model.fit(X, y), repeats=1))  # noqa: B023
            row = [f"{gap:.1e}", f"{taken:.2f}", f"{taken / our_time:.1f}"]
            rows.append([f"dask-ml, {solver}", max_iter, *row])
        client.cancel([X, y])
    table([f"{len(X):,} x {N_FEATURES}", "Iterations", "Gap", "Seconds", "Times ours"], rows)


PARTS = {part.__name__: part for part in (memory, traffic, overhead, peer)}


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
