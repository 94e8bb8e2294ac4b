import numpy as np
import pandas as pd

from mcflearn import TableClassifier, corrupt
from tests.cases import words


def test_a_wide_table_of_counts_is_taken_as_counts():
    X, y = words(n_rows=600, n_features=150)
    frame = pd.DataFrame(X.toarray() + 3 * np.eye(2, 150)[y]).add_prefix("gene")
    model = TableClassifier(estimate_error=False, n_jobs=1).fit(frame[:200], y[:200])
    (block,) = model.predictor_.features.blocks
    assert {(column.mean, column.scale) for column in block.numbers} == {(0, 1)}
    assert model.score(frame[200:], y[200:]) > 0.85
    assert model.score(corrupt(frame[200:], "subsampling", 0.5, random_state=0), y[200:]) > 0.75
