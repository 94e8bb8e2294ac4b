import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import get_scorer, make_scorer, mean_absolute_error
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, cross_validate

from mcflearn import MCFClassifier, MCFClassifierCV, MCFRegressor, MCFRegressorCV
from tests.cases import counts, words


@pytest.mark.skipif(sklearn.__version__.startswith("1.6."), reason="its scores ignore weights")
def test_exhaustive_search_equals_a_grid_search():
    X, y = counts(n_rows=60)
    weight, folds = np.linspace(0.5, 1.5, 30).repeat(2), ShuffleSplit(1, random_state=0)
    shared = {"cv": folds, "scoring": "neg_mean_absolute_error"}
    ours = MCFRegressorCV({"poisson": [1, 3]}, [0.1, 30], exhaustive=True, **shared)
    grid = {"noise_level": [0, 1, 3], "alpha": [0.1, 30]}
    theirs = GridSearchCV(MCFRegressor("poisson"), grid, **shared).fit(X, y, sample_weight=weight)
    ours.fit(X, y, weight)
    assert_allclose(*(np.sort(search.cv_results_["mean_test_score"]) for search in (ours, theirs)))
    assert_allclose(ours.coef_, theirs.best_estimator_.coef_)


def test_walk_finds_the_grids_best_with_far_fewer_fits():
    X, y = words(n_rows=300, n_features=500)
    grid = {"alphas": 4.0 ** np.arange(-2, 6), "noises": {"blankout": [0.2, 0.5, 0.8, 0.9]}}
    walk, full = (MCFClassifierCV(exhaustive=e, **grid).fit(X, y) for e in (False, True))
    assert walk.best_score_ == pytest.approx(full.best_score_, rel=0.02)
    assert walk.cv_results_["n_folds"].sum() < full.cv_results_["n_folds"].sum() / 2
    assert walk.cv_results_["rank_test_score"][walk.best_index_] == 1


def test_several_losses_and_noises_and_always_level_zero():
    X, y = counts(3, n_rows=60)
    model = MCFClassifierCV(["quadratic", "exponential"], {"thinning": [0.5], "poisson": [1]}, [1])
    results = model.fit(X, y).cv_results_
    tried = set(zip(results["param_loss"], results["param_noise_level"], strict=True))
    assert tried == {(loss, level) for loss in model.losses for level in (0, 0.5, 1)}
    refit = MCFClassifier(**model.best_params_, tol=1e-10).fit(X, y)
    assert_allclose(model.coef_, refit.coef_, atol=0.05)


def test_noise_that_hurts_is_turned_down():
    X = np.random.default_rng(0).normal(size=(200, 5))
    model = MCFRegressorCV().fit(X, X @ [1, 2, 3, 4, 5])
    assert model.noise_level_ == 0
    assert_allclose(model.coef_, [1, 2, 3, 4, 5], atol=1e-3)


def test_same_seed_same_model_whatever_the_threads():
    X, y = words(3, n_rows=200, n_features=200)
    a, b, other = (
        MCFClassifierCV(test_corruption=("deletion", 0.3), random_state=seed, n_jobs=n).fit(X, y)
        for seed, n in ((0, 1), (0, 2), (1, 2))
    )
    assert_array_equal(a.predict_proba(X), b.predict_proba(X))
    assert a.best_score_ != other.best_score_


@pytest.mark.parametrize("scoring", [None, "accuracy", "neg_log_loss"])
@pytest.mark.parametrize("cv", [None, 3, KFold(3), KFold(2)])
@pytest.mark.parametrize("sizes", [(20, 20, 1), (30, 1), (10, 10, 10, 1, 1)])
def test_sorted_labels_lone_rows_and_absent_classes(scoring, cv, sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = 4 * np.eye(5)[y] + np.random.default_rng(0).normal(0, 0.1, (len(y), 5))
    model = MCFClassifierCV(scoring=scoring, cv=cv).fit(X, y.astype(str))
    assert model.predict_proba(X).shape == (len(y), len(sizes))
    assert model.predict(X[:1]).tolist() == ["0"]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("cv", [None, GroupKFold(3)])
def test_groups_stay_on_one_side(routing, cv):
    """Features give away the group, and nothing else, so only a leak can beat chance."""
    groups = np.arange(240) // 6
    X, y = np.eye(40)[groups], np.random.default_rng(0).permutation(40)[groups] % 2
    with sklearn.config_context(enable_metadata_routing=routing):
        model = MCFClassifierCV(cv=cv).fit(X, y, groups=groups)
    assert model.cv_results_["mean_test_error"].min() > 0.4
    assert MCFClassifierCV().fit(X, y).cv_results_["mean_test_error"].min() == 0


def test_routing_reaches_the_scorer_through_an_outer_search():
    X, y = counts(n_rows=60)
    seen = []

    def metric(y_true, y_predicted, marks):
        seen.append((y_true == marks).all())
        return mean_absolute_error(y_true, y_predicted)

    with sklearn.config_context(enable_metadata_routing=True):
        scorer = make_scorer(metric, greater_is_better=False).set_score_request(marks=True)
        model = MCFRegressorCV(alphas=[1], cv=GroupKFold(2), scoring=scorer)
        params = {"marks": y, "groups": np.arange(60) % 7}
        cross_validate(
            model, X, y, cv=2, scoring=get_scorer("r2"), params=params, error_score="raise"
        )
    assert seen
    assert all(seen)


def test_no_time_still_gives_a_model(capsys):
    X, y = counts()
    model = MCFClassifierCV(time_budget=0, verbose=True).fit(X, y)
    assert len(model.cv_results_["params"]) == 1
    assert model.score(X, y) > 0.6
    assert "Tuning" in capsys.readouterr().err


def test_routing_with_nothing_to_route():
    X, y = counts()
    with sklearn.config_context(enable_metadata_routing=True):
        routed = MCFRegressorCV().fit(X, y)
    assert_array_equal(routed.coef_, MCFRegressorCV().fit(X, y).coef_)


def test_tiny_folds_do_not_leak_their_labels():
    X, y = np.random.default_rng(0).normal(size=(60, 10)), np.arange(60) % 2
    model = MCFClassifierCV(
        None, {"blankout": [0.5]}, [0.01, 100], cv=KFold(60), scoring="neg_log_loss"
    )
    assert model.fit(X, y).best_score_ < -0.66


@pytest.mark.parametrize("failure", [np.nan, -np.inf])
def test_failed_scores_rank_last(failure):
    def scoring(model, X, y):
        return failure if abs(model.coef_[0]) > 0.5 else -1

    X = np.random.default_rng(0).normal(size=(50, 1))
    assert (
        MCFRegressorCV({"gaussian": [0]}, [0.1, 1, 300], scoring=scoring).fit(X, X[:, 0]).alpha_
        == 300
    )


def test_scorer_without_weights_warns():
    X, y = counts()
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        MCFRegressorCV(scoring=make_scorer(lambda a, b: -abs(a - b).mean())).fit(X, y, 1 + y)


def test_winner_of_mixed_columns_can_be_fitted_again():
    X, y = counts()
    X = np.c_[X > 1, X + 100]
    search = MCFRegressorCV(tol=1e-10).fit(X, y)
    again = MCFRegressor(search.noise_, search.noise_level_, search.alpha_).fit(X, y)
    assert_allclose(again.coef_, search.coef_)
    assert search.cv_results_["mean_test_error"][search.best_index_] ** 2 == pytest.approx(
        -search.best_score_
    )
