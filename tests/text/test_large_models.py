"""Pruning, with its limits scaled down to small data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import mcflearn
from mcflearn import TextClassifier
from mcflearn.text._pruning import prune
from tests.text.samples import sample

SHARES = np.full(20, 0.05)
ONE_FIT = {"noise_level": 0.5, "alpha": 0.5, "character_weight": 1, "naive_bayes": 0.5}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_the_weights_that_stay_are_those_that_move_scores_most(form):
    rng = np.random.default_rng(0)
    weights, spreads = rng.normal(size=(200, 10)).astype("f"), rng.random(200).astype("f")
    kept = prune(form(weights), spreads, 500).toarray()
    sizes = np.abs(weights) * spreads[:, None]
    assert np.count_nonzero(kept) == pytest.approx(500, rel=0.05)
    assert_array_equal(kept[kept != 0], weights[kept != 0])
    assert sizes[kept != 0].min() >= sizes[kept == 0].max()


@pytest.mark.parametrize("in_chunks", [False, True])
def test_a_pruned_model_is_small_and_as_accurate(in_chunks, monkeypatch, tmp_path):
    train, (texts, y) = sample(400, SHARES, signal=0.5), sample(500, SHARES, seed=1, signal=0.5)
    whole = TextClassifier(**ONE_FIT).fit(*train)
    monkeypatch.setattr("mcflearn.text._search.MOST_UNPRUNED", 2000)
    monkeypatch.setattr("mcflearn.text._pruning.MOST_UNPRUNED", 2000)
    monkeypatch.setattr("mcflearn.text._pruning.FEWEST_KEPT", 1200)
    if in_chunks:
        monkeypatch.setattr("mcflearn.text._problem.MOST_DENSE_WEIGHTS", 0)
        monkeypatch.setattr("mcflearn.text._problem.MOST_SPARSE_WEIGHTS", 100_000)
    model = TextClassifier(**ONE_FIT).fit(*train)
    # The first cut would cost accuracy, so more weights than that must stay.
    assert 2000 < np.count_nonzero(model.coef_) < whole.coef_.size / 4
    assert model.score(texts, y) >= whole.score(texts, y) - 0.01
    scores = model.vocabulary_.transform(texts) @ model.coef_.T + model.intercept_
    mcflearn.save(model, tmp_path / "pruned.mcf")
    assert_allclose(
        mcflearn.load(tmp_path / "pruned.mcf").decision_function(texts), scores, atol=1e-5
    )
    assert sum(dict(model.explain(texts[0])).values()) == pytest.approx(scores[0].max(), abs=1e-5)
