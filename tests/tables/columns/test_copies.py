"""A dataframe and its copies in each kind of file mean the same."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

from mcflearn._io.files import as_table
from mcflearn.tables import TableRegressor, read_table
from mcflearn.tables._columns.roles import find_roles

ROWS = 60
WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "commas.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "a.json": lambda frame, path: frame.to_json(path, orient="records", date_format="iso"),
    "a.jsonl": lambda f, path: f.to_json(path, orient="records", lines=True, date_format="iso"),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "polars.parquet": lambda frame, path: pl.from_pandas(frame).write_parquet(path),
    # A workbook has no zones.
    "a.xlsx": lambda f, path: f.assign(sent=f.sent.dt.tz_localize(None)).to_excel(
        path, index=False
    ),
}


def random_frame(rng):
    def moments():
        return pd.Timestamp("1965") + pd.to_timedelta(rng.integers(0, 10**9, ROWS), "s")

    frame = pd.DataFrame(
        {
            "eighths": rng.integers(0, 40, ROWS) / 8,
            "count": pd.array(rng.integers(0, 10**6, ROWS), "Int64"),
            "code": rng.integers(1, 4, ROWS),
            "paid": pd.array(rng.random(ROWS) < 0.5, "boolean"),
            "town": rng.choice(["Oslo", "Rome", "007"], ROWS),
            "born": moments().date,
            "seen": moments(),
            "sent": moments().tz_localize("Etc/GMT-5"),
            "opens": moments().time,
            "wait": pd.to_timedelta(rng.integers(-(10**4), 10**6, ROWS), "s"),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    return frame.assign(**{name: frame[name].replace({np.nan: None}) for name in ("born", "opens")})


@pytest.mark.filterwarnings("ignore:.*far (from|outside)")
@pytest.mark.parametrize("seed", range(2))
def test_copies_give_the_same_predictions(seed, tmp_path):
    rng = np.random.default_rng(seed)
    frame, y = random_frame(rng), rng.normal(size=ROWS)
    model = TableRegressor(noise_level=0, estimate_error=False).fit(frame, y)
    assert list(model.roles_.values()) == [
        *("number", "number", "code", "yes/no", "category"),
        *("date", "date", "date", "time", "duration"),
    ]
    features = model.predictor_.features
    expected, predictions = features.encode(as_table(frame)).matrix, model.predict(frame)
    copies = {"polars": pl.from_pandas(frame), "dict": frame.to_dict("list")}
    for name, write in WRITERS.items():
        write(frame, tmp_path / name)
        copies[name] = read_table(tmp_path / name, decimal="," if "commas" in name else None)
    for name, copy in copies.items():
        assert_allclose(features.encode(as_table(copy)).matrix, expected, atol=1e-8, err_msg=name)
        assert_allclose(model.predict(copy), predictions, atol=1e-8, err_msg=name)
        # Training on the copy settles the same. pandas saves durations in a workbook as numbers.
        roles = find_roles(as_table(copy)).columns
        assert roles == model.roles_ | ({"wait": "number"} if name == "a.xlsx" else {}), name
