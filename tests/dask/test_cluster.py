"""Fits on worker processes."""

import os
import signal
import time

import dask.array as da
import numpy as np
import psutil
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from mcflearn import MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV
from mcflearn._dask.runner import Runner
from mcflearn._utils.environment import thread_limit
from mcflearn.noise import Blankout
from tests.cases import NOISE_CASES, counts, words


def chunked(X, rows):
    return da.from_array(X, (rows, -1), asarray=False)


def after_each_round(monkeypatch, action):
    run = Runner.run

    def watched(self, *arguments):
        result = run(self, *arguments)
        action(self.traffic["rounds"])
        return result

    monkeypatch.setattr(Runner, "run", watched)


def n_tasks(client):
    return len(client.cluster.scheduler.tasks)


def becomes_true(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (MCFClassifier(), 2),
        (MCFClassifier(approximation="jensen", class_weight="balanced"), 3),
        (MCFClassifier("squared_hinge", **NOISE_CASES["groups"]), 3),
        (MCFRegressor(), 3),
        (MCFClassifierCV("quadratic", alphas=[1], noises={"blankout": [0.5]}, cv=2), 2),
        (MCFRegressorCV(alphas=[1], noises={"poisson": [1]}, cv=2), 3),
    ],
)
def test_a_cluster_gives_the_fit_in_memory(client, model, n_classes):
    X, y = counts(n_classes)
    X[3, 1], weight = np.nan, np.arange(30) % 4
    rows = chunked(X, (12, 0, 5, 13))
    model = clone(model).set_params(tol=1e-8)
    fitted = clone(model).fit(rows, da.from_array(y, 7), weight)
    assert fitted.traffic_["workers"] == 2
    assert_allclose(fitted.coef_, model.fit(X, y, weight).coef_, atol=1e-6)
    assert_allclose(fitted.predict(rows).compute(), model.predict(X), atol=1e-6)
    assert fitted.score(rows, y, weight) == pytest.approx(model.score(X, y, weight))


def test_a_noise_that_the_workers_cannot_import(client):
    class Local(Blankout):
        pass

    X, y = counts()
    model = MCFRegressor(Local())
    assert_allclose(clone(model).fit(chunked(X, 15), y).coef_, model.fit(X, y).coef_)


def test_rows_stay_put_and_the_scheduler_forgets_each_round(client, monkeypatch):
    X, y = words(n_rows=6000, n_features=300)
    rows = chunked(X, 1000).persist()
    rows.map_blocks(lambda chunk: np.zeros((1, 1)), meta=np.zeros((0, 0))).compute()
    sizes, fetched = [], []

    def watch(_):
        sizes.append(n_tasks(client))
        counts = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
        fetched.append(sum(counts.values()))

    after_each_round(monkeypatch, watch)
    before = n_tasks(client)
    traffic = MCFClassifier(tol=1e-8, calibrate=False).fit(rows, y).traffic_
    assert traffic["rounds"] > 12
    assert max(sizes[10:]) <= max(sizes[:10]) + 10
    # From the third graph on, the blocks are in place. The last round brings a sample's scores.
    assert np.diff(fetched[2:-1]).max() < 20_000 < X.data.nbytes / 100
    assert traffic["bytes_received"] == pytest.approx(fetched[-1] - fetched[2], rel=0.5)
    assert becomes_true(lambda: n_tasks(client) <= before)


def test_weights_too_large_to_ride_in_each_task(client, monkeypatch):
    monkeypatch.setattr("mcflearn._dask.runner.MAX_BLOCK_BYTES", 40_000)
    X, y = words(n_rows=200, n_features=3000)
    X.resize(200, 1_500_000)
    model = MCFClassifier("quadratic", calibrate=False, tol=1e-6)
    fitted = clone(model).fit(chunked(X, 100), y)
    assert fitted.traffic_["blocks"] > 4
    assert_allclose(fitted.coef_, model.fit(X, y).coef_, atol=1e-5)


def test_a_workers_complaint_reaches_the_user(client):
    X, y = counts()
    X[25, 0] = np.inf
    with pytest.raises(ValueError, match="X contains infinity"):
        MCFClassifier().fit(chunked(X, 10), y)


def test_a_worker_with_another_version_is_refused(client, monkeypatch):
    monkeypatch.setattr(client, "run", lambda *_, **__: {"tcp://127.0.0.1:1": "0.0.1"})
    X, y = counts()
    with pytest.raises(ImportError, match=r"has 0\.0\.1 mcflearn"):
        MCFClassifier().fit(chunked(X, 10), y)


def test_a_killed_worker_costs_time_and_not_the_result(client, monkeypatch):
    X, y = words(n_features=300)
    expected = MCFClassifier().fit(chunked(X, 400), y)
    victim, process = next(iter(client.run(os.getpid).items()))
    after_each_round(monkeypatch, lambda count: count == 5 and os.kill(process, signal.SIGKILL))
    survivor = MCFClassifier().fit(chunked(X, 400), y)
    assert victim not in client.nthreads()
    assert_array_equal(survivor.coef_, expected.coef_)
    # A cluster that is closed while it restarts a worker can hang.
    client.wait_for_workers(2, timeout=30)


def test_the_thread_limit_that_a_local_cluster_leaves_behind_is_not_ours(client, monkeypatch):
    started_with = psutil.Process().environ().get("OMP_NUM_THREADS")
    assert os.environ["OMP_NUM_THREADS"] == (started_with or "1")
    assert thread_limit() == (started_with and int(started_with))
    assert set(client.run(thread_limit).values()) == {int(started_with or 1)}
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert thread_limit() == 3
