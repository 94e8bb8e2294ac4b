import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mcflearn import (
    MCFClassifierCV,
    MCFRegressorCV,
    NoiseLevelDisplay,
    RobustnessCurveDisplay,
    robustness_curve,
)

X, y = load_wine(return_X_y=True)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_each_model_gets_its_curve_in_order_of_level(ax):
    model = make_pipeline(StandardScaler(), RidgeClassifier()).fit(X, y)
    display = RobustnessCurveDisplay.from_estimator(model, X, y, levels=[0.5, 0], ax=ax)
    (line,) = display.lines_
    assert (line.get_label(), ax.get_ylabel()) == ("RidgeClassifier", "Error rate")
    assert_array_equal(line.get_ydata(), robustness_curve(model, X, y, levels=[0, 0.5]).mean)
    assert display.figure_ is ax.figure


@pytest.mark.parametrize("seed", [None, np.random.default_rng(0)])
def test_models_share_their_masks_and_not_their_names(ax, seed):
    models = [RidgeClassifier().fit(X, y)] * 2
    display = RobustnessCurveDisplay.from_estimators(models, X, y, random_state=seed, ax=ax)
    assert list(display.curves) == ["RidgeClassifier 1", "RidgeClassifier 2"]
    assert_array_equal(*(line.get_ydata() for line in display.lines_))


def test_names_are_shown_as_text(ax):
    models = dict.fromkeys([r"$\nonsense$", "_hidden"], RidgeClassifier().fit(X, y))
    RobustnessCurveDisplay.from_estimators(models, X, y, levels=[0], ax=ax)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(models)


def test_unlike_curves_are_refused(ax):
    model = RidgeClassifier().fit(X, y)
    curves = {
        noise: robustness_curve(model, X, y, noise, [0]) for noise in ("deletion", "gaussian")
    }
    with pytest.raises(ValueError, match="one noise and one measure"):
        RobustnessCurveDisplay(curves).plot(ax)


def test_each_level_is_shown_at_its_best_penalty(ax):
    noises = {"centered_blankout": [0.2, 0.6], "gaussian": [0.5]}
    model = MCFClassifierCV("quadratic", noises, [0.1, 1e5], exhaustive=True).fit(X, y)
    display = NoiseLevelDisplay.from_estimator(make_pipeline(model), ax=ax)
    results = model.cv_results_
    for line, (noise, levels) in zip(display.lines_, noises.items(), strict=True):
        assert line.get_label() == f"quadratic, {noise}"
        assert line.get_xdata().tolist() == [0, *levels]
        for level, error in line.get_xydata():
            rows = (results["param_noise_level"] == level) & (results["param_alpha"] == 0.1)
            assert [error] == results["mean_test_error"][rows].tolist()
    chosen = [model.noise_level_, results["mean_test_error"][model.best_index_]]
    assert display.best_marker_.get_xydata().tolist() == [chosen]


def test_a_regressors_axis_is_named(ax):
    NoiseLevelDisplay.from_estimator(MCFRegressorCV().fit(*load_diabetes(return_X_y=True)), ax=ax)
    assert ax.get_ylabel() == "Cross-validated root mean squared error"


def test_an_unfitted_search_is_refused():
    with pytest.raises(ValueError, match="model must be a fitted MCFClassifierCV"):
        NoiseLevelDisplay.from_estimator(MCFClassifierCV())


def test_without_matplotlib_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"\[plot\]"):
        RobustnessCurveDisplay.from_estimator(RidgeClassifier(), X, y)
