import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from mcflearn import MarginalizedDenoiser


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@parametrize_with_checks([MarginalizedDenoiser(), MarginalizedDenoiser(n_components=2, n_layers=1)])
def test_conventions(estimator, check):
    check(estimator)
