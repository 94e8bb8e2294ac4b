"""Strings in, labels and probabilities out."""

from collections.abc import Mapping
from typing import Any, Self

from numpy.typing import ArrayLike

from mcflearn._core.fitting.data import Data
from mcflearn._selection.goal import Goal, class_sizes
from mcflearn._types import Rows, Seed
from mcflearn.linear_model._blocks import Contribution
from mcflearn.linear_model._fitted import PredictsClasses
from mcflearn.noise._base import Noise
from mcflearn.text._base import (
    LostWords,
    OtherMembers,
    Scoring,
    TextEstimator,
    also_named_texts,
    training_texts,
)
from mcflearn.text._encoder.fetching import EncoderName
from mcflearn.text._known_words import share_a_word


class TextClassifier(PredictsClasses, TextEstimator):
    """A linear classifier of raw text that tunes itself.

    It reads the texts once into word and character n-grams, and fits a few models to them, which
    differ in their blankout noise and their penalty. Held-out training texts decide each model's
    share in an average, and calibrate its probabilities. The result is one weight for each n-gram
    and class.

    Parameters
    ----------
    random_state : int, RandomState, Generator or None, default=0
        Seeds the folds.
    loss : {"auto", "squared_hinge", "logistic", "quadratic", "exponential"}, default="auto"
        "auto" is the squared hinge.
    noise : str or Noise, default="auto"
        As for :class:`mcflearn.MCFClassifier`, but one for all columns. "auto" is blankout.
    noise_level : float, optional
        None lets it differ between the averaged models, and a number fixes it in all of them. So
        it is with the next three parameters. 0 is the same pipeline without noise.
    alpha : float, optional
        The strength of the L2 penalty.
    character_weight : float, optional
        The weight of the character n-grams beside the words'.
    naive_bayes : float in [0, 1), optional
        How far the penalty favours the n-grams that naive Bayes finds telling. 0 is not at all.
    average_with : list of dict, optional
        The other models of a fixed average, each with those four parameters and its ``share``, as
        in ``best_params_``. Nothing is then searched.
    stacking : bool, optional
        Whether each class's score is corrected by the other classes' scores, as learned from
        held-out texts. By default it is, with 3 to 300 classes, where that does better.
    encoder : str or path, optional
        A pretrained sentence encoder with an ONNX file, such as ``"Xenova/all-MiniLM-L6-v2"``: a
        name on the Hugging Face hub, which ``fit`` downloads, or a folder. Its vector joins the
        n-grams, and the fitted model carries it. Needs the ``encoder`` extra.
    encoder_weight : float, optional
        The weight of that vector beside the words'. None lets it differ between the models.
    scoring : str or scorer, optional
        Chooses among the average and its single models, in place of ``metric``, and sets no
        threshold. Without either, the average is kept, and negated Brier scores are reported.
    class_weight : dict or "balanced", optional
        Moves the probabilities as well as the labels.
    time_budget : float, optional
        Seconds after which no new candidate starts. The first one and the final fit always run.
    test_corruption : ("deletion", share) or ("deletion", list of shares), optional
        Tunes and calibrates for texts that have lost this share of their words.
    n_jobs : int, optional
        The number of threads. None is every core that the process may use.
    verbose : bool, optional
        Whether to show a progress bar. None shows one at a terminal, once two seconds have passed.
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
    vocabulary_ : Vocabulary
        Scores are ``vocabulary_.transform(texts) @ coef_.T + intercept_``. An encoder's
        features follow the n-grams in ``coef_``.
    coef_ : ndarray of shape (1, n_features) for two classes, else (n_classes, n_features)
        With many classes most weights are 0, and this is a dense copy of the model's sparse ones.
    intercept_, classes_, link_
        As for :class:`mcflearn.MCFClassifier`.
    best_params_ : dict
        What was chosen. ``TextClassifier(**best_params_)`` fits it again without a search.
    loss_, noise_, noise_level_, alpha_
        The same, for the model with the largest share.
    held_out_error_, held_out_rows_
        The share of held-out training texts that it got wrong, and how many were held out.
    cv_results_, best_index_, best_score_
        The candidates, with their held-out error and their score, as in ``GridSearchCV``.
    decision_ : Decision
        The ``threshold``, the expected ``coverage``, and held-out measures such as ``roc_auc``,
        ``average_precision`` and ``f1``.
    out_of_fold_ : OutOfFoldPredictions or None
        Each training row's ``predictions`` and ``probabilities`` by a model that had not seen it,
        and ``suspects``, the rows with the likeliest wrong labels first. It is not saved.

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
        class_weight: Mapping[Any, float] | str | None = None,
        time_budget: float | None = None,
        test_corruption: LostWords = None,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        metric: str | None = None,
        positive_class: object = None,
        min_precision: float | None = None,
        keep_out_of_fold: bool = False,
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
        self.class_weight = class_weight
        self.time_budget = time_budget
        self.test_corruption = test_corruption
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.metric = metric
        self.positive_class = positive_class
        self.min_precision = min_precision
        self.keep_out_of_fold = keep_out_of_fold

    @also_named_texts
    def fit(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Tune and fit.

        Parameters
        ----------
        X : list, array, series or one-column frame of strings
            None and NaN are empty texts.
        y : array-like of shape (n_texts,)
            For tags, a list of them for each text, or a 0/1 array, sparse matrix or dataframe.
        sample_weight : array-like of shape (n_texts,), optional
            Only their ratios matter. A text with weight 0 is left out altogether.

        Returns
        -------
        self
        """
        texts, no_columns = training_texts(X)
        labels = Data.for_classes(no_columns, y, sample_weight, self.class_weight)
        goal = Goal.of(vars(self)).for_data(labels)
        if labels.kind == "classes" and class_sizes(labels).max() < 2:
            goal.require_held_out_rows()
        scores = self._tune(texts, labels, self.loss, sample_weight is not None, goal)
        has_word = share_a_word(texts) if goal.min_precision else None
        self._adopt_decision(goal, labels, scores, has_word)
        return self

    decision_function = also_named_texts(PredictsClasses.decision_function)
    predict = also_named_texts(PredictsClasses.predict)
    predict_proba = also_named_texts(PredictsClasses.predict_proba)
    predict_log_proba = also_named_texts(PredictsClasses.predict_log_proba)

    def explain(self, text: str, label: object = None) -> list[Contribution]:
        """Split one text's score among its words and phrases.

        Parameters
        ----------
        text : str
        label : optional
            The class that positive amounts speak for. None is the predicted class or, with two
            classes, ``classes_[1]``, as in ``decision_function``. With tags it is the likeliest.

        Returns
        -------
        list of (str, float)
            Largest in size first, and ``"(intercept)"`` last. The amounts add up to the score.
            Character n-grams count towards the words that hold them.
        """
        return self._explain_text(text, label)
