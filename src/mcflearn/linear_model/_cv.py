"""The estimators that choose their own noise level and penalty."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from mcflearn._selection.folds import Folds
from mcflearn._types import Seed
from mcflearn.linear_model._base import LinearClassifier, LinearRegressor
from mcflearn.linear_model._grid import Noises
from mcflearn.linear_model._tuning import TunedFit
from mcflearn.noise._base import Noise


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
        features without notice, and ``("missing", 0.5)`` marks them NaN.
        ``("subsampling", [0, 0.8, 0.95])`` gives one model for counts at all, a fifth and a
        twentieth of their depth, which adapts to each row's total. With many classes,
        ``multi_class="auto"`` then tries both forms of the logistic loss.
    cv : int, splitter or iterable of (train, test), optional
        A number gives that many shuffled, stratified folds. None is five such folds, of which
        only enough are run to hold out 10,000 rows. In both cases identical rows share a fold.
    scoring : str or scorer, optional
        Compares candidates in place of ``metric``, and sets no threshold. Without either, they
        are compared by the Brier score of the calibrated probabilities.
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
    metric : str, optional
        "f1", "macro_f1", "balanced_accuracy", "average_precision", "roc_auc", "log_loss" or
        "error". The search tunes for it, and ``predict`` gets the thresholds that serve it.
    positive_class : optional
        The class that F1, AUC and average precision are about. None is the rarer of two.
    min_precision : float, optional
        The share of answers that must be right, such as 0.9. ``predict`` then gives None for the
        rows that it is not sure enough of.
    keep_out_of_fold : bool, default=False
        Whether to hold out every training row in turn, for ``out_of_fold_``.

    Attributes
    ----------
    loss_, noise_, noise_level_, alpha_
        The winner. The other attributes of :class:`MCFClassifier` are here too.
    best_params_ : dict
        The winner, as arguments of :class:`MCFClassifier`.
    best_score_ : float
        Its mean score: by ``scoring``, or else the negated Brier score.
    best_index_ : int
        Its row in ``cv_results_``.
    cv_results_ : dict
        Columns as in ``GridSearchCV``, with ``mean_test_error`` and ``n_folds``. The means of a
        dropped candidate assume that it stays as far behind as it was on the folds that it ran.
    decision_ : Decision
        The ``threshold``, the expected ``coverage``, and held-out measures such as ``roc_auc``,
        ``average_precision`` and ``f1``.
    out_of_fold_ : OutOfFoldPredictions or None
        Each training row's ``predictions`` and ``probabilities`` by a model that had not seen it,
        and ``suspects``, the rows with the likeliest wrong labels first. It is not saved.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from mcflearn import MCFClassifierCV
    >>> X, y = load_wine(return_X_y=True)
    >>> model = MCFClassifierCV(test_corruption=("deletion", 0.5)).fit(X, y)
    >>> model.noise_, model.noise_level_ > 0
    ('deletion', True)
    """

    def __init__(
        self,
        losses: str | Sequence[str] | None = None,
        noises: Noises | None = None,
        alphas: ArrayLike | None = None,
        test_corruption: tuple[str | Noise, float | Sequence[float]] | None = None,
        cv: Folds | None = None,
        scoring: str | Callable[..., float] | None = None,
        random_state: Seed = 0,
        time_budget: float | None = None,
        exhaustive: bool = False,
        penalty_factor: ArrayLike | None = None,
        approximation: str = "auto",
        multi_class: str = "auto",
        calibrate: bool = True,
        fit_intercept: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        tol: float = 1e-3,
        max_iter: int = 200,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        metric: str | None = None,
        positive_class: object = None,
        min_precision: float | None = None,
        keep_out_of_fold: bool = False,
    ) -> None:
        self.losses = losses
        self.noises = noises
        self.alphas = alphas
        self.test_corruption = test_corruption
        self.cv = cv
        self.scoring = scoring
        self.random_state = random_state
        self.time_budget = time_budget
        self.exhaustive = exhaustive
        self.penalty_factor = penalty_factor
        self.approximation = approximation
        self.multi_class = multi_class
        self.calibrate = calibrate
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.metric = metric
        self.positive_class = positive_class
        self.min_precision = min_precision
        self.keep_out_of_fold = keep_out_of_fold


class MCFRegressorCV(TunedFit, LinearRegressor):
    """:class:`MCFRegressor` with its noise level and penalty chosen by cross-validation.

    Several targets share one level and one penalty.

    Parameters
    ----------
    noises : noise, list of noises, or dict from noises to lists of levels, optional
        For example ``{"gaussian": [0, 0.1, 1]}``. None is "auto", or the noise that suits
        ``test_corruption``. Level 0 is always tried too.
    alphas : list of float, optional
        None is powers of 4, starting from the scale of the data.
    test_corruption : (noise, level) or (noise, list of levels), optional
        Tunes for rows corrupted in this way, such as ``("missing", 0.5)``.
    cv : int, splitter or iterable of (train, test), optional
        A number gives that many shuffled folds. None is five such folds, of which only enough are
        run to hold out 10,000 rows. In both cases identical rows share a fold.
    scoring : str or scorer, optional
        None is the negated mean squared error.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the folds and the test corruption.
    time_budget : float, optional
        Seconds after which no new candidate starts. The first one and the final fit always run.
    exhaustive : bool, default=False
        Whether to run every candidate on every fold. Give ``alphas`` too.
    penalty_factor, fit_intercept, tol, max_iter, n_jobs
        As for :class:`MCFRegressor`.
    verbose : bool, optional
        Whether to show a progress bar. None shows one at a terminal, once two seconds have passed.

    Attributes
    ----------
    noise_, noise_level_, alpha_
        The winner. The other attributes of :class:`MCFRegressor` are here too.
    best_params_ : dict
        The winner, as arguments of :class:`MCFRegressor`.
    best_score_ : float
        Its mean score.
    best_index_ : int
        Its row in ``cv_results_``.
    cv_results_ : dict
        As for :class:`MCFClassifierCV`. ``mean_test_error`` is the root mean squared error.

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
        noises: Noises | None = None,
        alphas: ArrayLike | None = None,
        test_corruption: tuple[str | Noise, float | Sequence[float]] | None = None,
        cv: Folds | None = None,
        scoring: str | Callable[..., float] | None = None,
        random_state: Seed = 0,
        time_budget: float | None = None,
        exhaustive: bool = False,
        penalty_factor: ArrayLike | None = None,
        fit_intercept: bool = True,
        tol: float = 1e-3,
        max_iter: int = 200,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.noises = noises
        self.alphas = alphas
        self.test_corruption = test_corruption
        self.cv = cv
        self.scoring = scoring
        self.random_state = random_state
        self.time_budget = time_budget
        self.exhaustive = exhaustive
        self.penalty_factor = penalty_factor
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose
