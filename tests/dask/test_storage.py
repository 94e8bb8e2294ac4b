import pickle

import dask
import dask.array as da
import numpy as np
import pytest
from dask.sizeof import sizeof
from distributed.protocol import deserialize_bytes, serialize_bytes
from numpy.testing import assert_allclose, assert_array_equal

from mcflearn import MCFClassifier
from mcflearn._core.linalg.panels import read_only
from mcflearn._dask import spilling
from mcflearn._dask.chunks import plan_spans
from mcflearn._dask.pickled import Pickled
from mcflearn._dask.runner import Capacity
from tests.cases import words


def test_dask_counts_own_arrays_and_not_those_shared_with_a_parent():
    rows = np.arange(100_000.0)
    parent = Pickled({"rows": rows})
    pickled = Pickled([read_only(parent.load()["rows"][10:]), np.ones(1000)], [parent])
    assert sizeof(parent) == pytest.approx(800_000, abs=1000)
    assert sizeof(pickled) == pytest.approx(8000, abs=1000)
    assert len(pickle.dumps(pickled)) < 10_000

    # Dask spills and sends values in this form.
    parent, pickled = (deserialize_bytes(serialize_bytes(p)) for p in (parent, pickled))
    shared, own = pickled.load([parent])
    assert_array_equal(shared, rows[10:])
    assert np.shares_memory(shared, parent.load()["rows"])
    assert (shared.flags.writeable, own.flags.writeable, own.flags.aligned) == (False, True, True)


def test_a_snapshot_does_not_follow_its_array():
    weights = np.zeros(3)
    pickled = Pickled.snapshot((weights,))
    weights += 1
    assert not pickled.load()[0].any()


@pytest.mark.parametrize("sizes", [[1 << 20] * 300, [300 << 20], [10, 200 << 20, 10, 90 << 20]])
def test_spans_cover_the_rows_in_equal_runs_of_bounded_size(sizes):
    edges = np.arange(len(sizes) + 1) * 10_000
    spans = plan_spans(edges, np.array(sizes), Capacity(["a", "a", "b"], 16 << 20))
    cuts = [0, *(span.stop for span in spans)]
    assert [span.start for span in spans] == cuts[:-1]
    assert cuts[-1] == edges[-1]
    assert np.diff(np.interp(cuts, edges, np.cumsum([0, *sizes]))).max() <= 18 << 20
    assert [span.home for span in spans] == ["a"] * 14 + ["b"] * 7


@pytest.mark.parametrize("approximation", ["jensen", "gaussian"])
def test_without_a_cluster_what_does_not_fit_goes_to_disk_and_is_removed(
    approximation, tmp_path, monkeypatch
):
    X, y = words()
    on_disk, put = [], spilling.SpillStore.put

    def watched(self, pickled):
        on_disk.append(len(list(tmp_path.iterdir())))
        return put(self, pickled)

    monkeypatch.setattr(spilling.SpillStore, "put", watched)
    monkeypatch.setattr(spilling, "SMALLEST_FILE", 0)
    model = MCFClassifier(approximation=approximation, tol=1e-12, n_jobs=2)
    with dask.config.set({"mcflearn.memory-limit": "20MB", "temporary-directory": str(tmp_path)}):
        coef = model.fit(da.from_array(X, (500, -1), asarray=False), y).coef_
    n_blocks = model.traffic_["blocks"]
    assert n_blocks > 2
    # Rows, their design, and two generations of curvature; superseded ones must not pile up.
    assert 3 * n_blocks <= max(on_disk) <= 5 * n_blocks + 5 < len(on_disk)
    assert not list(tmp_path.iterdir())
    assert_allclose(coef, model.fit(X, y).coef_, atol=1e-7)
