"""Fuzz the model loader. Anything but a ValueError, in loading or predicting, is a fault.

    pip install atheris
    python fuzz/model_file.py -max_total_time=60 -timeout=10 -rss_limit_mb=2000

An input picks a fixture and edits it. Checksums would stop nearly every change to the zip's bytes,
so most edits are to its JSON and its arrays, which are then zipped again.
"""

import json
import sys
import tempfile
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import atheris
import numpy as np
from scipy import sparse

with atheris.instrument_imports(include=["mcflearn._io.models", "mcflearn.linear_model"]):
    from mcflearn._io.files import Table
    from mcflearn._io.files.table import Origin
    from mcflearn._io.models import load, predictor_of, read_model
    from mcflearn.inspection._explanations import strongest
    from mcflearn.linear_model._contributions import explain_rows

FIXTURES = sorted((Path(__file__).parents[1] / "tests/io/models/fixtures").glob("*/*.mcf"))
ODD = [None, True, 0, 1, -1, 2, 0.5, 2**31, 10**30, 1e308, "", "x", "<f8", "|u1", "<U1", [], {}]
ODD += [{"type": "range", "items": [0, n, 1]} for n in (3, 10**9)]
ODD += [{"type": "float", "value": "nan"}, {"type": "tuple", "items": []}]
SCRATCH = tempfile.TemporaryDirectory()
PATH = Path(SCRATCH.name, "model.mcf")
CELLS = {"text": "really great", "review": "a dull read", "price": "$3", "day": "2024-03-01"}
TABLE = Table(
    {name: [cell, ""] for name, cell in (CELLS | {"town": "Oslo"}).items()},
    np.arange(2),
    (Origin(0, "rows"),),
    sparse.csr_matrix(np.array([[1.0] * 64, [np.nan] + [0.0] * 63])),
    optional_columns=True,
)


def places(node):
    """Every (container, key) in a JSON value."""
    if isinstance(node, dict | list):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


def write_edited(source: atheris.FuzzedDataProvider) -> None:
    def pick(items):
        return items[source.ConsumeIntInRange(0, len(items) - 1)]

    def overwritten(data: bytes) -> bytes:
        start, patch = pick(range(len(data) + 1)), source.ConsumeBytes(pick([1, 2, 4, 8]))
        return data[:start] + patch + data[start + len(patch) :]

    fixture = pick(FIXTURES)
    if pick(range(8)) == 7:
        PATH.write_bytes(overwritten(overwritten(fixture.read_bytes())))
        return
    with zipfile.ZipFile(fixture) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members.pop("model.json"))
    spots = list(places(document))
    for _ in range(pick([1, 2, 3])):
        (node, key), (other, other_key) = pick(spots), pick(spots)
        match pick(["odd", "swap", "delete", "bytes"]):
            case "odd":
                node[key] = json.loads(json.dumps(pick(ODD)))
            case "swap":
                copies = json.loads(json.dumps([other[other_key], node[key]]))
                node[key], other[other_key] = copies
            case "delete" if isinstance(node, dict):
                del node[key]
                spots = list(places(document))
            case "bytes":
                name = pick(list(members))
                members[name] = overwritten(members[name])
    with zipfile.ZipFile(PATH, "w") as archive:
        for name, data in {"model.json": json.dumps(document), **members}.items():
            archive.writestr(name, data)


def try_one(data: bytes) -> None:
    write_edited(atheris.FuzzedDataProvider(data))
    with suppress(ValueError):
        load(PATH)
    with suppress(ValueError):
        predictor = predictor_of(read_model(PATH))
        strongest(predictor, 3)
        scores = predictor.predict(TABLE).scores
        predictor.decide(scores)
        explain_rows(predictor, TABLE)
        if predictor.link is not None:
            predictor.probabilities(scores)


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # overflow from absurd weights
    atheris.Setup([*sys.argv, "-len_control=0", "-max_len=64"], try_one)
    atheris.Fuzz()
