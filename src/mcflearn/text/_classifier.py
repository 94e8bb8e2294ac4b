"""Strings in, labels and probabilities out."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from mcflearn._core.fitting.data import Data
from mcflearn._core.linalg.workers import Workers
from mcflearn._core.solvers.newton import Status
from mcflearn._io.files import as_table
from mcflearn._types import Array, Rows
from mcflearn._utils.parameters import check_choice, check_non_negative, store_parameters
from mcflearn._utils.progress import progress_bar
from mcflearn.linear_model._base import unchanged_on_error
from mcflearn.linear_model._blocks import Contribution
from mcflearn.linear_model._features import FeatureMap
from mcflearn.linear_model._fitted import PredictorField, PredictsClasses
from mcflearn.linear_model._grid import check_test_corruption
from mcflearn.linear_model._predictor import Predictor
from mcflearn.noise._corrupt import as_generator
from mcflearn.text._block import TextBlock
from mcflearn.text._features import Features, has_long_texts
from mcflearn.text._search import TextSearch, TunedText
from mcflearn.text._settings import Choices
from mcflearn.text._tokens import Vocabulary, check_texts, tokenize

Method = TypeVar("Method", bound=Callable[..., object])


def also_named_texts(method: Method) -> Method:
    """Accept ``texts=``, which was version 0.1.0's name for ``X``."""

    @wraps(method)
    def either(*args: object, **kwargs: object) -> object:
        if "texts" in kwargs and "X" not in kwargs:
            kwargs["X"] = kwargs.pop("texts")
        return method(*args, **kwargs)

    return cast(Method, either)


class TextClassifier(ClassifierMixin, PredictsClasses):
    """A linear classifier of raw text that tunes itself.

    It reads the texts once into word and character n-grams, and fits one weight for each n-gram
    and class, under blankout noise and a penalty that is lighter on the n-grams which naive Bayes
    finds telling. Noise level, penalty, loss and the weight of the characters are chosen on
    held-out training texts, which also calibrate the probabilities.

    Parameters
    ----------
    random_state : int, RandomState, Generator or None, default=0
        Seeds the folds.
    loss : {"auto", "squared_hinge", "logistic", "quadratic", "exponential"}, default="auto"
    noise : str or Noise, default="auto"
        As for :class:`mcflearn.MCFClassifier`, but one for all columns. "auto" is blankout.
    noise_level : float, optional
        None is chosen by the search. 0 is the same pipeline without noise.
    class_weight : dict or "balanced", optional
    time_budget : float, optional
        Seconds after which no new candidate starts. The first one and the final fit always run.
    test_corruption : ("deletion", share) or ("deletion", list of shares), optional
        Tunes and calibrates for texts that have lost this share of their words.
    n_jobs : int, optional
        The number of threads. None is every core that the process may use.
    verbose : bool, optional
        Whether to show a progress bar. None shows one at a terminal, once two seconds have passed.

    Attributes
    ----------
    vocabulary_ : Vocabulary
        Scores are ``vocabulary_.transform(texts) @ coef_.T + intercept_``.
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
    intercept_, classes_, link_
        As for :class:`mcflearn.MCFClassifier`.
    loss_, noise_, noise_level_, alpha_, best_params_
        What was chosen.
    held_out_error_, held_out_rows_
        The share of held-out training texts that it got wrong, and how many were held out.
    cv_results_, best_index_
        The candidates, with their error and negated Brier score on the folds that compared them.

    Examples
    --------
    >>> from mcflearn import TextClassifier
    >>> texts = ["a great film", "great acting", "a dull film", "dull acting"]
    >>> model = TextClassifier().fit(texts, ["good", "good", "bad", "bad"])
    >>> model.predict(["Great!", "the dullest plot"]).tolist()
    ['good', 'bad']
    >>> model.explain("the dullest plot")[0][0]
    'dullest'
    """

    coef_ = PredictorField("coef")
    intercept_ = PredictorField("intercept")

    def __init__(
        self,
        random_state: Any = 0,
        *,
        loss: str = "auto",
        noise: Any = "auto",
        noise_level: float | None = None,
        class_weight: Any = None,
        time_budget: float | None = None,
        test_corruption: Any = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        store_parameters(locals())

    @also_named_texts
    def fit(self, X: Rows, y: Any, sample_weight: Any = None) -> Self:
        """Tune and fit.

        Parameters
        ----------
        X : list, array, series or one-column frame of strings
            None and NaN are empty texts.
        y : array-like of shape (n_texts,)
        sample_weight : array-like of shape (n_texts,), optional
            Only their ratios matter. A text with weight 0 is left out altogether.
        """
        deadline = time.monotonic()
        budget = self.time_budget
        deadline += np.inf if budget is None else check_non_negative("time_budget", budget)
        choices = Choices.checked(self.loss, self.noise, self.noise_level)
        lost_shares = _lost_shares(self.test_corruption)
        rng = as_generator(self.random_state)
        texts, data = _examples(X, y, sample_weight, self.class_weight)
        assert data.classes is not None

        with Workers(self.n_jobs) as workers:
            features = Features.learn(tokenize(texts), len(data.classes))
            counted = replace(data, X=features.vocabulary.count(features.corpus))
            start, axes = choices.plan(len(data.classes), has_long_texts(features.corpus))
            show = None if self.verbose is None else bool(self.verbose)
            with progress_bar("Tuning", 2 * len(axes) + 2, show) as advance:
                search = TextSearch(features, counted, lost_shares, rng, workers, deadline, advance)
                result = search.run(start, axes)
        with unchanged_on_error(self):
            self._adopt(result, data.classes)
        if result.fit.status != Status.CONVERGED:
            message = f"TextClassifier's fit did not converge with {self.best_params_}."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    decision_function = also_named_texts(PredictsClasses.decision_function)
    predict = also_named_texts(PredictsClasses.predict)
    predict_proba = also_named_texts(PredictsClasses.predict_proba)
    predict_log_proba = also_named_texts(PredictsClasses.predict_log_proba)

    @property
    def vocabulary_(self) -> Vocabulary:
        return cast(TextBlock, self._predictor().features.blocks[0]).vocabulary

    def explain(self, text: str, label: object = None) -> list[Contribution]:
        """Split one text's score among its words and phrases.

        Parameters
        ----------
        text : str
        label : optional
            The class that positive amounts speak for. None is the predicted class or, with two
            classes, ``classes_[1]``, as in ``decision_function``.

        Returns
        -------
        list of (str, float)
            Largest in size first, and ``"(intercept)"`` last. The amounts add up to the score.
            Character n-grams count towards the words that hold them.
        """
        if not isinstance(text, str):
            raise ValueError(f"text must be one string, not {type(text).__name__}.")
        return self._explain(as_table({"text": [text]}), label)

    def _adopt(self, result: TunedText, classes: Array) -> None:
        self.predictor_ = Predictor(
            FeatureMap((TextBlock(("text",), result.vocabulary),)),
            np.ascontiguousarray(result.fit.weights, dtype=np.float32).T,
            result.fit.intercept + result.calibration.shift,
            missing=None,
            classes=classes,
            link=result.calibration.link,
            kind="classes",
        )
        setting = result.setting
        self.loss_, self.noise_ = setting.loss, setting.noise
        self.noise_level_, self.alpha_ = setting.noise_level, setting.alpha
        self.held_out_error_, self.held_out_rows_ = result.held_out_error, result.held_out_rows
        self.cv_results_, self.best_params_ = result.cv_results, dict(vars(setting))
        self.best_index_ = result.cv_results["params"].index(self.best_params_)

    def _scores(self, X: Rows) -> Array:
        return self._predictor().scores(self.vocabulary_.transform(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags


def _examples(texts: Any, y: Any, sample_weight: Any, class_weight: Any) -> tuple[list[str], Data]:
    """The texts that have weight, and their labels and weights. The weights average 1."""
    texts = check_texts(texts)
    if not texts:
        raise ValueError("texts is empty; at least two texts, of different classes, are needed.")
    if isinstance(y, list | tuple) and any(isinstance(labels, list | tuple | set) for labels in y):
        raise ValueError(
            "y holds a collection where one label is expected. For several labels at once, make "
            "a label matrix and wrap the estimator in sklearn.multiclass.OneVsRestClassifier."
        )
    data = Data.for_classes(np.empty((len(texts), 0)), y, sample_weight, class_weight)
    rows = np.flatnonzero(data.weight)
    data = data.take(rows)
    data = replace(data, sample_weight=data.sample_weight / data.weight.mean())
    return [texts[row] for row in rows.tolist()], data


def _lost_shares(test_corruption: Any) -> list[float]:
    if (test := check_test_corruption(test_corruption)) is None:
        return []
    check_choice("test_corruption's noise", test[0], ("deletion", "missing", "blankout"))
    return test[1]
