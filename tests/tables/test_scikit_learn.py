import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_array, validate_data

from mcflearn import TableClassifier, TableRegressor

# With no time, a search fits its first candidate and no other.
QUICK = {"estimate_error": False, "n_jobs": 1, "time_budget": 0}


class TakesArrays:
    """The checks pass arrays, whose columns this names by position."""

    def _as_table(self, X):
        if not hasattr(X, "columns"):
            X = check_array(X, dtype=None, ensure_all_finite=False)
            X = {f"x{place}": column for place, column in enumerate(X.T)}
        return super()._as_table(X)

    def _table(self, X):
        # A table may have further columns, which are ignored. An array may not.
        if not hasattr(X, "columns"):
            X = check_array(X, dtype=None, ensure_all_finite=False)
            if X.shape[1] != self.n_features_in_:
                validate_data(self, X, reset=False, skip_check_array=True)
        return super()._table(X)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags


class ArrayClassifier(TakesArrays, TableClassifier):
    pass


class ArrayRegressor(TakesArrays, TableRegressor):
    pass


def differences(estimator):
    found = {
        "check_requires_y_none": "without y, the target is the column called label",
        "check_fit2d_1sample": "the refusal speaks of rows, not of samples",
        "check_sample_weight_equivalence_on_dense_data": "folds and scales go by rows, not weights",
    }
    if isinstance(estimator, TableRegressor):
        found["check_supervised_y_2d"] = "y may be one column of a frame, without a warning"
    return found


# The checks' tiny tables often have a column that gives the target away, or a far value.
@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [ArrayClassifier(**QUICK), ArrayRegressor(**QUICK)], expected_failed_checks=differences
)
def test_conventions(estimator, check):
    check(estimator)
