import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from mcflearn import MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@parametrize_with_checks(
    [
        MCFClassifier(),
        MCFClassifier(noise="blankout", noise_level=0.1, approximation="jensen"),
        MCFClassifier(loss="squared_hinge"),
        MCFRegressor(),
        MCFClassifierCV(),
        MCFRegressorCV(),
    ]
)
def test_conventions(estimator, check):
    check(estimator)


def test_grid_search_of_a_pipeline_in_two_processes():
    X, y = load_wine(return_X_y=True)
    pipeline = make_pipeline(MinMaxScaler(), MCFClassifier(noise="blankout"))
    grid = {"mcfclassifier__noise_level": [0, 0.3]}
    scores = [
        GridSearchCV(pipeline, grid, cv=3, n_jobs=n_jobs).fit(X, y).cv_results_["mean_test_score"]
        for n_jobs in (1, 2)
    ]
    np.testing.assert_array_equal(*scores)
    assert scores[0].min() > 0.85
