import json

import numpy as np
import pytest

import mcflearn
from mcflearn._io.models.archive import FORMAT
from tests.io.models.kinds import FIXTURES, KINDS, outputs

PATHS = sorted(FIXTURES.glob("*/*.mcf"))


@pytest.mark.parametrize("version", [f"format{number + 1}" for number in range(FORMAT)])
def test_every_kind_has_a_fixture_in_the_current_format(version):
    kinds = {path.stem for path in PATHS if path.parent.name == version}
    assert kinds == set(KINDS) if version == f"format{FORMAT}" else kinds <= set(KINDS)


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_an_old_file_still_gives_its_predictions(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    found = outputs(mcflearn.load(path), expected["rows"])
    assert found.keys() == expected["outputs"].keys()
    for method, values in expected["outputs"].items():
        if np.asarray(values).dtype.kind == "f":
            np.testing.assert_allclose(found[method], values, rtol=1e-5, atol=1e-6)
        else:
            assert found[method] == values
