import dataclasses
import errno
import os
import signal
import stat
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import accuracy_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mcflearn
from mcflearn import MCFClassifier, MCFClassifierCV
from mcflearn.noise import Blankout
from tests.io.models.kinds import KINDS, outputs

X = np.array([[2.0, 0], [1, 0], [3, 1], [0, 1], [0, 3], [1, 2]])
Y = np.array([0, 0, 0, 1, 1, 1])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.mcf"


def again(model, path):
    mcflearn.save(model, path)
    return mcflearn.load(path)


def assert_same(a, b):
    assert type(a) is type(b)
    if isinstance(a, np.ndarray) and a.dtype != object:
        np.testing.assert_array_equal(a, b, strict=True)
    elif isinstance(a, list | tuple | np.ndarray):
        for pair in zip(a, b, strict=True):
            assert_same(*pair)
    elif isinstance(a, dict):
        assert_same(sorted(a.items()), sorted(b.items()))
    elif dataclasses.is_dataclass(a):
        for field in dataclasses.fields(a):
            assert_same(getattr(a, field.name), getattr(b, field.name))
    elif hasattr(a, "__dict__"):
        assert_same(*({k: v for k, v in vars(o).items() if k[0] != "_"} for o in (a, b)))
    else:
        np.testing.assert_equal(a, b)


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_comes_back_whole(kind, path):
    model, rows = KINDS[kind]()
    loaded = again(model, path)
    assert_same(model, loaded)
    assert outputs(loaded, rows) == outputs(model, rows)
    first = path.read_bytes()
    mcflearn.save(model, path)
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([-1, 2**40]),
        np.array([0, 255], np.uint8),
        np.array([1.0, 2.0], ">f4"),
        np.array(["007", "é\n"]),
        np.array(["a", "b" * 5000], object),
        np.array(["2020-01-01", "2021-01-01"], "datetime64[D]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_type(labels, path):
    predicted = again(MCFClassifier().fit(X, labels[Y]), path).predict(X)
    assert predicted.dtype.kind == labels.dtype.kind
    assert predicted.tolist() == labels[Y].tolist()


def test_a_loaded_model_can_be_refitted(path):
    frame = pd.DataFrame(X, columns=["a", "b"])
    noise = [(Blankout(), 0.3, ["a"]), ("gaussian", np.array([0.1]), range(1, 2))]
    model = MCFClassifier(noise=noise, class_weight={0: 2, 1: 1}, warm_start=True).fit(frame, Y)
    loaded = again(model, path)
    assert loaded.feature_names_in_.tolist() == ["a", "b"]
    np.testing.assert_array_equal(clone(loaded).fit(frame, Y).coef_, model.coef_)
    np.testing.assert_allclose(loaded.fit(frame, Y).coef_, model.coef_, atol=0.01)


class Mine(Blankout):
    pass


@pytest.mark.parametrize(
    "parameters",
    [
        {"noises": {Mine(): [0.5]}},
        {"scoring": make_scorer(accuracy_score)},
        {"scoring": lambda model, X, y: model.score(X, y)},
        {"random_state": np.random.RandomState(0)},
    ],
)
def test_a_parameter_that_is_code_stops_refitting_but_not_saving(parameters, path):
    model = MCFClassifierCV(cv=2, alphas=[1], **parameters).fit(X, Y)
    loaded = again(model, path)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    with pytest.raises(ValueError, match="set it again"):
        loaded.fit(X, Y)
    assert loaded.set_params(**parameters).fit(X, Y).score(X, Y) > 0.5


def test_other_classes_are_refused_and_not_flattened(path):
    subclass = type("MCFClassifier", (MCFClassifier,), {})
    for model in (make_pipeline(StandardScaler(), MCFClassifier()), subclass(), {"a": 1}):
        with pytest.raises(ValueError, match="cannot hold a"):
            mcflearn.save(model, path)
    assert not path.exists()


def test_a_full_disk_leaves_the_old_model(path, monkeypatch):
    mcflearn.save(MCFClassifier(alpha=2), path)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space left.*model\.mcf"):
        mcflearn.save(MCFClassifier(alpha=3), path)
    assert mcflearn.load(path).alpha == 2
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL")
def test_a_killed_writer_leaves_the_old_model(path):
    mcflearn.save(MCFClassifier(alpha=2), path)
    script = (
        "import os, sys\nfrom mcflearn._io.files.writing import replacing\n"
        "with replacing(sys.argv[1]) as file:\n"
        "    file.write(b'PK half'); file.flush(); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGKILL
    assert mcflearn.load(path).alpha == 2


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")
def test_links_modes_and_pipes_survive_saving(path):
    mcflearn.save(MCFClassifier(), path)
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path)
    mcflearn.save(MCFClassifier(alpha=5), link)
    assert link.is_symlink()
    assert (mcflearn.load(path).alpha, stat.S_IMODE(path.stat().st_mode)) == (5, 0o600)

    os.mkfifo(pipe := path.with_name("pipe"))
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as end:
        mcflearn.save(MCFClassifier(alpha=7), pipe)
        path.write_bytes(end.read())
    assert pipe.is_fifo()
    assert mcflearn.load(path).alpha == 7
