import csv
import io
from typing import NamedTuple

import numpy as np
import pytest

from mcflearn.cli import main
from tests.io.models.kinds import FIXTURES


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out, newline="")))


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in an empty folder, and expect it to succeed unless told otherwise."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        result = Result(main([str(word) for word in words]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture(scope="session")
def write():
    def write(path, rows):
        with open(path, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
        return path

    return write


@pytest.fixture(scope="session")
def orders(tmp_path_factory, write):
    """A table of numbers, categories and holes, and a model trained on it."""
    folder, rng = tmp_path_factory.mktemp("orders"), np.random.default_rng(0)
    rows = [["id", "price", "town", "label"]]
    for number in range(1000):
        price, town = rng.uniform(0, 90), rng.choice(["Oslo", "Rome", "Lima"])
        label = "+1" if price + rng.normal(0, 5) > 45 else "007" if town == "Oslo" else "Late"
        rows.append([f"{number:06}", "" if number % 50 == 0 else f"{price:.2f}", town, label])
    data, model = write(folder / "orders.csv", rows), folder / "orders.mcf"
    assert main(["train", str(data), "-o", str(model), "--jobs", "1", "-q"]) == 0
    return data, model


@pytest.fixture
def fixture_model():
    return lambda kind: FIXTURES / "format1" / f"{kind}.mcf"
