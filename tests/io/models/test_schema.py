import dataclasses
import json
import zipfile

import numpy as np
import pytest
from scipy import sparse

import mcflearn
from mcflearn._io.models import ModelFileError
from mcflearn._io.models.archive import FORMAT
from mcflearn._io.models.registry import PARTS, class_named
from tests.io.models.kinds import FIXTURES, outputs, write_fixtures
from tests.io.models.test_round_trip import assert_same

OLD = sorted(FIXTURES.glob("format1/*.mcf"))
PREDICTOR = "model.attributes.predictor_.fields"


@pytest.mark.parametrize("name", PARTS)
def test_a_schema_lists_every_field(name):
    part = class_named(name)
    assert set(part.schema.fields) == {f.name for f in dataclasses.fields(part) if f.init}


@pytest.mark.parametrize("old", OLD, ids=lambda path: path.stem)
def test_an_old_model_is_saved_again_in_the_current_format(old, tmp_path):
    model, rows = mcflearn.load(old), json.loads(old.with_suffix(".json").read_text())["rows"]
    mcflearn.save(model, path := tmp_path / "again.mcf")
    with zipfile.ZipFile(path) as archive:
        assert json.loads(archive.read("model.json"))["version"] == FORMAT
    assert_same(model, again := mcflearn.load(path))
    assert outputs(again, rows) == outputs(model, rows)


@pytest.mark.parametrize("old", OLD, ids=lambda path: path.stem)
def test_an_old_model_keeps_every_attribute(old):
    with zipfile.ZipFile(old) as archive:
        stored = json.loads(archive.read("model.json"))["model"]["attributes"]
    model = mcflearn.load(old)
    for name, node in stored.items():
        value = getattr(model, name)
        if isinstance(node, dict) and "shape" in node:
            assert list(value.shape) == node["shape"]


def test_fixtures_are_written_with_their_predictions(tmp_path):
    write_fixtures(tmp_path, ["regressor"])
    expected = json.loads((tmp_path / "regressor.json").read_text())
    model = mcflearn.load(tmp_path / "regressor.mcf")
    assert outputs(model, expected["rows"]) == expected["outputs"]


@pytest.fixture
def pruned(tmp_path):
    model = mcflearn.load(FIXTURES / "format1" / "text_classifier.mcf")
    model.coef_ = sparse.csc_matrix(np.where(np.abs(model.coef_) > 0.02, model.coef_, 0))
    mcflearn.save(model, path := tmp_path / "pruned.mcf")
    return model, path


def test_sparse_weights_come_back_sparse(pruned):
    model, path = pruned
    loaded = mcflearn.load(path).predictor_.coef
    assert loaded.format == "csc"
    assert 0 < loaded.nnz < loaded.shape[1]
    assert (loaded != model.predictor_.coef).nnz == 0


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("coef.shape.0", 0),
        ("coef.shape.0", 2**40),
        ("coef.shape.1", 3),
        ("coef.items.1.dtype", "<f4"),
        ("coef.items.0.dtype", "<i4"),
        ("kind", "number"),
        ("kind", "tags"),
        ("rule", None),
        ("link", None),
        ("ids", "id"),
        ("features", {"type": "FeatureMap", "fields": {}}),
    ],
)
def test_a_predictor_that_does_not_fit_together_is_refused(pruned, place, value):
    _, path = pruned
    with zipfile.ZipFile(path) as source:
        parts = {name: source.read(name) for name in source.namelist()}
    node = document = json.loads(parts["model.json"])
    *keys, last = (int(key) if key.isdigit() else key for key in f"{PREDICTOR}.{place}".split("."))
    for key in keys:
        node = node[key]
    node[last] = value
    with zipfile.ZipFile(path, "w") as copy:
        for name, data in (parts | {"model.json": json.dumps(document)}).items():
            copy.writestr(name, data)
    with pytest.raises(ModelFileError, match="damaged"):
        mcflearn.load(path)
