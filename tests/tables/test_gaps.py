"""Curved models average over empty cells too."""

import warnings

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


def test_an_informative_gap_says_nothing_in_a_row_that_is_damaged():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("abcd"))
    y = rng.random(600) < 0.1
    frame.loc[y, "a"] = np.nan
    y |= rng.random(600) < 0.05
    with warnings.catch_warnings(action="ignore"):  # that the gap gives the target away
        model = TableClassifier(estimate_error=False, n_jobs=1).fit(frame, y)
    rows = pd.DataFrame([[np.nan, 0, 0, 0], [np.nan, np.nan, np.nan, 0]], columns=list("abcd"))
    alone, among_others = model.predict_proba(rows)[:, 1]
    assert alone > 0.8
    assert among_others < 0.25
