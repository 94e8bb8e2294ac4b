"""Strings in, numbers out."""

from typing import Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from mcflearn._core.fitting.data import Data
from mcflearn._types import Array, Rows
from mcflearn._utils.parameters import check_choice
from mcflearn.linear_model._blocks import Contribution
from mcflearn.noise._base import Noise
from mcflearn.text._base import (
    LostWords,
    OtherMembers,
    Scoring,
    Seed,
    TextEstimator,
    training_texts,
)
from mcflearn.text._encoder.fetching import EncoderName


class TextRegressor(RegressorMixin, TextEstimator):
    """A linear model from raw text to a number, which tunes itself.

    It has the features and the search of :class:`mcflearn.TextClassifier`, under least squares.
    For the naive Bayes penalty, the texts above and below the mean stand in for two classes.

    Parameters
    ----------
    random_state : int, RandomState, Generator or None, default=0
        Seeds the folds.
    loss : {"auto", "quadratic"}, default="auto"
        Both are least squares.
    noise, noise_level, alpha, character_weight, naive_bayes, average_with, encoder, encoder_weight
        As for :class:`mcflearn.TextClassifier`.
    stacking : bool, optional
        Whether predictions are scaled and shifted as held-out texts suggest, since noise shrinks
        them. By default they are, where that does better.
    scoring : str or scorer, optional
        Chooses among the average and its single models. None keeps the average, and reports
        negated squared errors.
    time_budget, test_corruption, n_jobs, verbose
        As for :class:`mcflearn.TextClassifier`.

    Attributes
    ----------
    vocabulary_ : Vocabulary
        Predictions are ``vocabulary_.transform(texts) @ coef_[0] + intercept_[0]``.
    coef_ : ndarray of shape (1, n_features)
    intercept_ : ndarray of shape (1,)
    held_out_error_, held_out_rows_
        The root mean squared error on held-out training texts, and how many were held out.
    best_params_, loss_, noise_, noise_level_, alpha_, cv_results_, best_index_, best_score_
        As for :class:`mcflearn.TextClassifier`.

    Examples
    --------
    >>> from mcflearn import TextRegressor
    >>> texts = ["a great film", "great acting", "great", "a dull film", "dull acting", "dull"]
    >>> model = TextRegressor().fit(texts, [5, 4, 5, 1, 2, 1])
    >>> (model.predict(["A great plot", "A dull plot"]) > 3).tolist()
    [True, False]
    """

    def __init__(
        self,
        random_state: Seed = 0,
        *,
        loss: str = "auto",
        noise: str | Noise = "auto",
        noise_level: float | None = None,
        alpha: float | None = None,
        character_weight: float | None = None,
        naive_bayes: float | None = None,
        average_with: OtherMembers = None,
        stacking: bool | None = None,
        encoder: EncoderName | None = None,
        encoder_weight: float | None = None,
        scoring: Scoring = None,
        time_budget: float | None = None,
        test_corruption: LostWords = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
    ) -> None:
        self.random_state = random_state
        self.loss = loss
        self.noise = noise
        self.noise_level = noise_level
        self.alpha = alpha
        self.character_weight = character_weight
        self.naive_bayes = naive_bayes
        self.average_with = average_with
        self.stacking = stacking
        self.encoder = encoder
        self.encoder_weight = encoder_weight
        self.scoring = scoring
        self.time_budget = time_budget
        self.test_corruption = test_corruption
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Tune and fit.

        Parameters
        ----------
        X : list, array, series or one-column frame of strings
            None and NaN are empty texts.
        y : array-like of shape (n_texts,)
        sample_weight : array-like of shape (n_texts,), optional
            Only their ratios matter. A text with weight 0 is left out altogether.

        Returns
        -------
        self
        """
        check_choice("loss", self.loss, ["auto", "quadratic"])
        texts, no_columns = training_texts(X)
        labels = Data.for_numbers(no_columns, y, sample_weight)
        if labels.target.shape[1] > 1:
            raise ValueError(
                f"y has {labels.target.shape[1]} columns, and TextRegressor predicts one number. "
                "Fit one for each, or wrap it in sklearn.multioutput.MultiOutputRegressor."
            )
        self._tune(texts, labels, "quadratic", sample_weight is not None)
        return self

    def predict(self, X: Rows) -> Array:
        """Predict a number for each text.

        Parameters
        ----------
        X : list, array, series or one-column frame of strings

        Returns
        -------
        ndarray of shape (n_texts,)
        """
        return self._predictor().decide(self._scores(X))

    def explain(self, text: str) -> list[Contribution]:
        """Split one text's prediction among its words and phrases.

        Parameters
        ----------
        text : str

        Returns
        -------
        list of (str, float)
            Largest in size first, and ``"(intercept)"`` last. The amounts add up to the prediction.
        """
        return self._explain_text(text)
