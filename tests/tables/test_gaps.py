"""Curved models average over empty cells too."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mcflearn import TableClassifier, corrupt
from mcflearn.tables._blocks.terms import TermsBlock


@pytest.mark.parametrize("edges", [[2.5], [0.5, 2.5]])
def test_probabilities_approach_the_class_shares(edges):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 1)) + rng.normal(0, 0.5, (400, 3))
    y = np.digitize(X[:, 0] ** 2 + rng.normal(0, 0.3, 400), edges)
    frame, shares = pd.DataFrame(X, columns=list("abc")), np.bincount(y) / len(y)
    model = TableClassifier(estimate_error=False, n_jobs=1).fit(frame, y)
    assert isinstance(model.predictor_.features.blocks[0], TermsBlock)
    found = [model.predict_proba(corrupt(frame, "missing", q, 0)) for q in (0, 0.4, 0.8)]
    assert (np.diff([np.abs(p - shares).mean() for p in found]) < 0).all()
    assert_allclose(model.predict_proba(frame[:1] * np.nan)[0], shares, atol=1e-3)
