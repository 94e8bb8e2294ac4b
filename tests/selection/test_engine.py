from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import f1_score, log_loss, roc_auc_score

from mcflearn import MCFClassifierCV, MCFRegressorCV
from mcflearn._core.fitting.data import Data
from mcflearn._selection.calibration import Calibration, calibrate
from mcflearn._selection.folds import make_folds
from mcflearn._selection.out_of_fold import OutOfFold
from mcflearn._selection.scorer import Scorer
from mcflearn._selection.scoring import Metric
from mcflearn._selection.search import Search
from mcflearn._utils.link import Link


@dataclass(frozen=True)
class Guess:
    value: float


def constant_search():
    """Every model predicts its candidate's value for a target of 3. The fits are recorded."""
    data, fits = Data.for_numbers(np.arange(50.0)[:, None], np.full(50, 3.0), None), []

    def fit(split, guess, start):
        fits.append((guess.value, start))
        scores = np.full((len(split.test), 1), guess.value)
        scored = OutOfFold(split.test, scores, data.target[split.test], data.weight[split.test])
        return (guess.value, split.test[0]), scored

    splits = make_folds(data, np.random.default_rng(0))
    return Search(splits, lambda split: split, fit, Metric()), fits


def test_a_candidate_runs_once_on_each_fold_and_scores_every_row():
    search, fits = constant_search()
    assert np.isnan(search.evaluate(Guess(1.0), n_folds=2).out_of_fold.by_row(50)).sum() == 30
    result = search.evaluate(Guess(1.0))
    assert (result.out_of_fold.by_row(50) == 1).all()
    assert (len(fits), result.loss, result.error) == (5, pytest.approx(4), pytest.approx(2))


def test_a_rival_starts_from_the_same_fold_and_is_dropped_early_if_it_loses():
    search, fits = constant_search()
    first = search.evaluate(Guess(1.0))
    starts = list(first.models)
    assert search.challenge(first, Guess(0.0)) is first
    best = search.challenge(first, Guess(2.0), keep=True)
    assert [start for value, start in fits if value == 2] == starts == first.models
    results = search.cv_results()
    assert results["n_folds"].tolist() == [5, 2, 5]
    assert_allclose(results["mean_test_error"], [2, 3, 1])
    assert results["params"][search.index_of(best)] == {"value": 2.0}


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("f1", lambda y, p: f1_score(y, p > 0.5)),
        ("roc_auc", roc_auc_score),
        ("neg_log_loss", lambda y, p: -log_loss(y, p)),
    ],
)
def test_scorers_work_on_scores_alone(scoring, metric):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=80)
    held_out = OutOfFold(np.arange(80), rng.normal(y - 0.5)[:, None], y, np.ones(80))
    scorer = Scorer(scoring, Data.for_classes(np.zeros((80, 1)), y, None, None))
    score = scorer.of_scores(held_out, Calibration(Link("sigmoid", 2.0), np.array([0.3])))
    assert score == pytest.approx(metric(y, expit(2 * (held_out.scores[:, 0] + 0.3))))


@pytest.mark.parametrize("approximate", [False, True])
@pytest.mark.parametrize("scale", [0.02, 1, 300])
def test_calibration_finds_the_multiplier(scale, approximate):
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 3))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    held_out = OutOfFold(np.arange(4000), logits / scale, y, np.ones(4000))
    found = calibrate(held_out, Link("ovr"), approximate=approximate)
    assert (found.link.kind, found.link.scale) == ("softmax", pytest.approx(scale, rel=0.06))


def test_copied_rows_do_not_flatter_the_search():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 200)), np.arange(60) % 2
    model = MCFClassifierCV("quadratic", n_jobs=1).fit(np.tile(X, (3, 1)), np.tile(y, 3))
    assert model.cv_results_["mean_test_error"].min() > 0.35


def test_the_penalty_walk_crosses_a_plateau():
    """The target is what two nearly equal columns differ by, as a fare is of two times."""
    rng = np.random.default_rng(0)
    start, length = rng.normal(size=(2, 400))
    X = np.c_[start, start + 1e-4 * length, rng.normal(size=(400, 40))]
    model = MCFRegressorCV(n_jobs=1).fit(X, length + rng.normal(0, 0.1, 400))
    assert model.cv_results_["mean_test_error"][model.best_index_] < 0.15
