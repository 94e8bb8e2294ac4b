"""Fits beside threads, forks, signals and awkward installs."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import numpy as np
import pytest
from joblib import Parallel, cpu_count, delayed
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import mcflearn
from mcflearn import MCFClassifier
from mcflearn._core.linalg.kernels import compiling, scans
from mcflearn._core.linalg.workers import Workers, count_threads
from mcflearn.noise import Blankout
from tests.cases import words

ROOT = Path(__file__).parents[3]
SMALL_FIT = """
from mcflearn import MCFClassifier
print(MCFClassifier().fit([[0.5], [1.5]], [0, 1]).predict([[3]]))
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=os.environ | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def output_of(process):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == 0, output
    return output.strip()


def test_fits_from_several_threads_agree_and_restore_blas():
    X, y = words(n_rows=8000)
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        first, *rest = pool.map(lambda _: MCFClassifier(n_jobs=2).fit(X, y).coef_, range(8))
    for other in rest:
        assert_array_equal(other, first)
    assert threadpool_info()[: len(before)] == before


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_threads_keep_to_n_jobs_and_end_with_the_fit(n_jobs):
    seen, blas = set(), set()

    class Watched(Blankout):
        def cgf(self, t, x, level):
            seen.update(t.name for t in threading.enumerate() if t.name.startswith("mcflearn"))
            blas.update(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas")
            return super().cgf(t, x, level)

    MCFClassifier(noise=Watched(), n_jobs=n_jobs).fit(*words(n_rows=12_000))
    assert len(seen) == n_jobs - 1
    assert blas <= {1}
    assert not any(thread.name in seen for thread in threading.enumerate())


def test_blas_is_free_again_after_fits_that_overlap():
    """The first fit to begin is not the last to end."""

    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def limit_and_look():
        with threadpool_limits(3, "blas"):
            return blas_threads()

    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        before, fits = blas_threads(), [Workers(1), Workers(1)]
        for thread, fit in zip((first, second), fits, strict=True):
            thread.submit(fit.__enter__).result()
        first.submit(fits[0].__exit__).result()
        assert second.submit(blas_threads).result() == {1}
        second.submit(fits[1].__exit__).result()
        assert blas_threads() == before
        assert first.submit(limit_and_look).result() == limit_and_look() == {3}


def test_joblib_workers_share_the_cores():
    counts = Parallel(n_jobs=2)(delayed(count_threads)(None) for _ in range(2))
    assert sum(counts) <= max(2, cpu_count())


@posix_only
def test_fit_after_a_fork():
    script = """
import os
from mcflearn import MCFClassifier
from tests.cases import words
X, y = words(n_rows=12_000)
first = MCFClassifier(n_jobs=2).fit(X, y).coef_
if os.fork() == 0:
    os._exit(int((MCFClassifier(n_jobs=2).fit(X, y).coef_ != first).any()))
print(os.wait()[1])
"""
    assert output_of(python("-W", "ignore", "-c", script)) == "0"


@posix_only
def test_interrupt_stops_every_thread():
    """The other thread is in the middle of a solve of its own, with dozens of steps to go."""
    script = """
import threading, time
from mcflearn import MCFClassifier
from mcflearn.noise import Blankout
from tests.cases import words
class Slow(Blankout):
    def cgf(self, t, x, level):
        if threading.current_thread() is not threading.main_thread():
            print("fitting", flush=True)
        time.sleep(0.05)
        return super().cgf(t, x, level)
# Compile first: Python drops an interrupt that arrives inside one of the compiler's callbacks.
class Quick(Blankout):
    def cgf(self, t, x, level):
        return super().cgf(t, x, level)
MCFClassifier("exponential", Quick(), tol=1e-10, n_jobs=2).fit(*words(64, n_features=200))
try:
    MCFClassifier("exponential", Slow(), tol=1e-10, n_jobs=2).fit(*words(64, n_features=200))
except KeyboardInterrupt:
    print("threads left:", threading.active_count())
"""
    process = python("-c", script)
    assert process.stdout.readline() == "fitting\n"
    time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    lines = output_of(process).splitlines()
    assert lines[-1] == "threads left: 1"
    assert len(lines) <= 2 * 64  # one evaluation more, at most


def test_nowhere_to_cache(tmp_path):
    """Files stand where the cache folders would go, which stops even root."""
    package = shutil.copytree(
        Path(mcflearn.__file__).parent,
        tmp_path / "mcflearn",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    (blocked := package / "_core/linalg/kernels" / "__pycache__").touch()
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), blocked)
    assert output_of(python("-c", SMALL_FIT, PYTHONPATH=tmp_path, **places)) == "[1]"


def test_cache_that_is_stale_damaged_or_unwritable_only_costs_a_compilation(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def compiles():
        seen, out = [], np.zeros(1, int)
        with compiling.on_first_compile(lambda: seen.append(True)):
            compiling.kernel(scans.look_up.py_func)(np.arange(5, 9), np.array([2]), out)
        assert out == [7]
        return bool(seen)

    assert [compiles(), compiles()] == [True, False]
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert [compiles(), compiles()] == [True, False]
    monkeypatch.setattr(compiling, "_package_stamp", lambda: b"a neighbouring file has changed")
    assert [compiles(), compiles()] == [True, False]
    data = next(tmp_path.rglob("*.nbc"))
    data.unlink()
    data.mkdir()
    assert compiles()


def test_several_first_runs_at_once_then_nothing_compiles(tmp_path):
    script = f"""
from mcflearn._core.linalg.kernels.compiling import on_first_compile
with on_first_compile(lambda: print("compiling")):
    exec({SMALL_FIT!r})
"""
    first = [python("-c", script, NUMBA_CACHE_DIR=tmp_path) for _ in range(3)]
    assert {output_of(process) for process in first} <= {"compiling\n[1]", "[1]"}
    assert output_of(python("-c", script, NUMBA_CACHE_DIR=tmp_path)) == "[1]"


def test_kernels_with_bounds_checks(tmp_path):
    chosen = (
        "test_products or (dense_equals_sparse and groups and multinomial)"
        " or (threaded and blankout-logistic-jensen-2)"
    )
    files = "tests/core/kernels/test_products.py", "tests/linear_model/test_equivalences.py"
    run = python(
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        *files,
        "-k",
        chosen,
        NUMBA_BOUNDSCHECK=1,
        NUMBA_CACHE_DIR=tmp_path,
    )
    assert " passed" in output_of(run)
