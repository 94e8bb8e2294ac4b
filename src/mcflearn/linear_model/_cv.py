"""The estimators that choose their own noise level and penalty."""

from typing import Any

from mcflearn._utils.parameters import store_parameters
from mcflearn.linear_model._base import LinearClassifier, LinearRegressor
from mcflearn.linear_model._tuning import TunedFit


class MCFClassifierCV(TunedFit, LinearClassifier):
    """:class:`MCFClassifier` with its noise level and penalty chosen by cross-validation.

    The search walks uphill from warm starts and drops poor candidates early. Level 0 is always
    among the candidates. Probabilities are calibrated on the out-of-fold scores.

    Parameters
    ----------
    losses : str or list of str, optional
        None is the logistic loss alone.
    noises : noise, list of noises, or dict from noises to lists of levels, optional
        For example ``{"blankout": [0, 0.5, 0.9], "poisson": [1]}``. None is "auto", or the noise
        that suits ``test_corruption``.
    alphas : list of float, optional
        None is powers of 4, starting from the scale of the data.
    test_corruption : (noise, level) or (noise, list of levels), optional
        Tunes and calibrates for rows corrupted in this way. ``("deletion", 0.5)`` zeroes half the
        features without notice, and ``("missing", 0.5)`` marks them NaN. With many classes,
        ``multi_class="auto"`` then tries both forms of the logistic loss.
    cv : int, splitter or iterable of (train, test), optional
        A number gives that many shuffled, stratified folds. None is five such folds, of which
        only enough are run to hold out 10,000 rows.
    scoring : str or scorer, optional
        None is the Brier score of the calibrated probabilities.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the folds and the test corruption.
    time_budget : float, optional
        Seconds after which no new candidate starts. The first one and the final fit always run.
    exhaustive : bool, default=False
        Whether to run every candidate on every fold. Give ``alphas`` too.
    verbose : bool, optional
        Whether to show a progress bar. None shows one at a terminal, once two seconds have passed.
    penalty_factor, approximation, multi_class, calibrate, fit_intercept, class_weight
        As for :class:`MCFClassifier`.
    tol, max_iter, n_jobs
        Likewise.

    Attributes
    ----------
    loss_, noise_, noise_level_, alpha_
        The winner. The other attributes of :class:`MCFClassifier` are here too.
    best_params_, best_score_, best_index_
    cv_results_ : dict
        Columns as in ``GridSearchCV``, with ``mean_test_error`` and ``n_folds``. The means of a
        dropped candidate assume that it stays as far behind as it was on the folds that it ran.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from mcflearn import MCFClassifierCV
    >>> X, y = load_wine(return_X_y=True)
    >>> model = MCFClassifierCV(test_corruption=("missing", 0.5)).fit(X, y)
    >>> model.noise_, model.noise_level_ > 0
    ('centered_blankout', True)
    """

    def __init__(
        self,
        losses: Any = None,
        noises: Any = None,
        alphas: Any = None,
        test_corruption: Any = None,
        cv: Any = None,
        scoring: Any = None,
        random_state: Any = 0,
        time_budget: float | None = None,
        exhaustive: bool = False,
        penalty_factor: Any = None,
        approximation: str = "auto",
        multi_class: str = "auto",
        calibrate: bool = True,
        fit_intercept: bool = True,
        class_weight: Any = None,
        tol: float = 1e-3,
        max_iter: int = 200,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        store_parameters(locals())


class MCFRegressorCV(TunedFit, LinearRegressor):
    """:class:`MCFRegressor` with its noise level and penalty chosen by cross-validation.

    Parameters and attributes are those of :class:`MCFClassifierCV` that do not concern classes.
    ``scoring=None`` is the mean squared error, and ``mean_test_error`` its root. Several targets
    share one level and one penalty.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from mcflearn import MCFRegressorCV
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> round(MCFRegressorCV().fit(X, y).score(X, y), 1)
    0.5
    """

    def __init__(
        self,
        noises: Any = None,
        alphas: Any = None,
        test_corruption: Any = None,
        cv: Any = None,
        scoring: Any = None,
        random_state: Any = 0,
        time_budget: float | None = None,
        exhaustive: bool = False,
        penalty_factor: Any = None,
        fit_intercept: bool = True,
        tol: float = 1e-3,
        max_iter: int = 200,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        store_parameters(locals())
