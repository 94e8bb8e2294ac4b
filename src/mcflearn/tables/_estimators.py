"""The scikit-learn face of the table pipeline."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from mcflearn._io.files import Table
from mcflearn._io.files.errors import check_classes
from mcflearn._io.files.frames import stored_values
from mcflearn._types import Array, Rows, Seed
from mcflearn._utils.tags.inputs import check_tags, holds_tags
from mcflearn._utils.validation import check_labels, check_targets
from mcflearn.linear_model._fitted import PredictsClasses
from mcflearn.noise._base import Noise
from mcflearn.tables._columns.tags import as_objects, has_lists
from mcflearn.tables._examples import (
    Examples,
    label_rows,
    read_examples,
    tag_rows,
    typed_labels,
    with_typed_tags,
)
from mcflearn.tables._fitted import PredictsTables
from mcflearn.tables._row_settings import ByRow, RowSettings
from mcflearn.tables._source import TableSource
from mcflearn.tables._training import train_table
from mcflearn.text._encoder.fetching import EncoderName


class _TableModel(PredictsTables):
    _task: ClassVar[str]
    roles: Mapping[str, str] | None
    noise: str | Noise
    noise_level: float | None
    missing_share: float
    missing_as: str
    time_budget: float | None
    estimate_error: bool
    random_state: Seed
    n_jobs: int | None
    verbose: bool | None
    encoder: EncoderName | None

    def fit(
        self,
        X: Rows,
        y: str | ArrayLike | None = None,
        unlabelled: Rows | None = None,
        sample_weight: ByRow = None,
        groups: ByRow = None,
        time: ByRow = None,
    ) -> Self:
        """Work out each column's role, tune, and fit.

        Parameters
        ----------
        X : pandas or polars dataframe, or dict of columns
        y : str or array-like of shape (n_rows,), default="label"
            The target's column in ``X``, whose empty cells leave their rows out, or its values.
            Tags are lists, in that column or in ``y``, or a 0/1 array, sparse matrix or dataframe.
        unlabelled : dataframe, optional
            Rows from where the model will be used. A model of one text's class trains again on its
            surest guesses for them. Any other gets features that both kinds of row share, from a
            :class:`MarginalizedDenoiser`.
        sample_weight : str or array-like of shape (n_rows,), optional
            How much each row counts, in the fit and in the held-out error. Like the next two, it
            may name a column of ``X``.
        groups : str or array-like of shape (n_rows,), optional
            Such as each row's patient. The model is tuned and judged on groups that it has not
            seen. A column of weights or groups is not used as a feature.
        time : str or array-like of shape (n_rows,), optional
            Dates or numbers. The model is tuned and judged on rows later than its training rows.

        Returns
        -------
        self
        """
        if self.roles is not None and not isinstance(self.roles, Mapping):
            raise ValueError(f"roles must be a dict from columns to roles, got {self.roles!r}.")
        table, by_row = self._as_table(X), RowSettings(sample_weight, groups, time)
        examples = self._examples(X, table, y, by_row.roles(self.roles))
        for note in examples.notes:
            warnings.warn(note, stacklevel=2)
        extra = None if unlabelled is None else self._as_table(unlabelled)
        source = by_row.applied_to(TableSource.of(examples), len(table))
        trained = train_table(source, vars(self), extra)
        if (found := trained.out_of_fold_) is not None and examples.positions is not None:
            trained = replace(trained, out_of_fold_=found.spread(examples.positions, len(table)))
        self.__dict__.update(vars(trained))
        return self

    def _examples(
        self, X: Rows, table: Table, y: str | ArrayLike | None, roles: Mapping[str, str]
    ) -> Examples:
        if y is None or isinstance(y, str):
            is_tagged = self._task == "class" and has_lists(table, y or "label")
            examples = read_examples(table, y, "tags" if is_tagged else self._task, roles)
            if self._task != "class" or isinstance(X, Table):
                return examples
            given = stored_values(X, list(table.columns).index(examples.target))
            if is_tagged:
                return with_typed_tags(examples, given)
            labels = typed_labels([given[row] for row in examples.table.lines])
            return examples if labels is None else replace(examples, y=labels)
        if self._task == "class" and holds_tags(y):
            tags, matrix, form = check_tags(y, len(table))
            places = as_objects(map(tuple, matrix.tolil().rows))
            return tag_rows(table, places, tags, form, roles)
        if self._task == "class":
            classes, places = check_labels(y, len(table), fractions=True)
            check_classes(len(classes), len(table), "y")
            return label_rows(table, classes[places], self._task, roles)
        values = check_targets(y, len(table))
        if values.size != len(table):
            raise ValueError(f"y must hold one number for each row, got shape {values.shape}.")
        return label_rows(table, values.ravel(), self._task, roles)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags


class TableClassifier(PredictsClasses, _TableModel):
    """A self-tuning classifier for a table of texts, numbers, categories and empty cells.

    It is the model of ``mcflearn train``. A table whose only feature is one text gives the model
    of :class:`TextClassifier`, or that model without noise if its held-out error is lower.

    Parameters
    ----------
    roles : dict, optional
        Overrides for some columns: "text", "number", "category", "date", "time", "duration",
        "image" (a path), "id" or "ignored".
    loss, noise, noise_level
        As for :class:`MCFClassifier`. What is left at "auto" or None is chosen from the data.
    missing_share : float, default=0
        The share of a row's cells or words that will be lost at prediction time.
    missing_as : {"empty", "zero"}, default="empty"
        Whether a lost number will be an empty cell, or read 0 without notice.
    class_weight : dict or "balanced", optional
    time_budget : float, optional
        Seconds after which no search starts a new candidate.
    estimate_error : bool, default=True
        Whether to compute ``held_out_``, which below 1,000 rows takes most of the time.
    random_state, n_jobs, verbose
        As for :class:`MCFClassifierCV`.
    decimal : {".", ","}, optional
        The decimal mark of numbers that are text. By default ``fit`` settles each column's.
    date_order : {"dmy", "mdy"}, optional
        Whether the day or the month comes first in dates such as 01/02/2024; settled likewise.
    absent_as_empty : bool, default=False
        Whether a column that later rows lack is read as empty, and not refused.
    encoder : str or path, optional
        A pretrained sentence encoder for the text columns, as for :class:`TextClassifier`.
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
    classes_ : ndarray
    n_features_in_, feature_names_in_
        The training table's columns, without the target.
    roles_ : dict
        Each column's role.
    held_out_ : HeldOut or None
        The held-out ``error`` with its 95% interval from ``low`` to ``high``, beside the errors
        ``without_noise`` and of the ``baseline``. Where the table suggests them, it also has those
        on ``unseen_groups`` and ``later_rows``.
    best_params_, cv_results_
        The winning search's choice, and its table. ``"features"`` is "straight", "curves" or
        "pairs" where those were compared.
    predictor_ : Predictor
        The features, with the weights ``coef`` and ``intercept``.
    decision_ : Decision
        The ``threshold``, the expected ``coverage``, and held-out measures such as ``roc_auc``,
        ``average_precision`` and ``f1``.
    out_of_fold_ : OutOfFoldPredictions or None
        Each training row's ``predictions`` and ``probabilities`` by a model that had not seen it,
        and ``suspects``, the rows with the likeliest wrong labels first. It is not saved.

    Examples
    --------
    >>> from mcflearn import TableClassifier
    >>> flats = {
    ...     "rent": ["€900", "€2,100.00", "", "€2,400.50", "€750", "€1,900.00"],
    ...     "town": ["Leeds", "London", "Leeds", "London", "Hull", None],
    ...     "let": ["yes", "no", "yes", "no", "yes", "no"],
    ... }
    >>> model = TableClassifier(estimate_error=False).fit(flats, "let")
    >>> model.roles_
    {'rent': 'number', 'town': 'category'}
    >>> model.predict({"town": ["leeds"], "rent": [800]}).tolist()
    ['yes']
    """

    _task = "class"

    def __init__(
        self,
        roles: Mapping[str, str] | None = None,
        *,
        loss: str = "auto",
        noise: str | Noise = "auto",
        noise_level: float | None = None,
        missing_share: float = 0.0,
        missing_as: str = "empty",
        class_weight: Mapping[Any, float] | str | None = None,
        time_budget: float | None = None,
        estimate_error: bool = True,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        absent_as_empty: bool = False,
        encoder: EncoderName | None = None,
        metric: str | None = None,
        positive_class: object = None,
        min_precision: float | None = None,
        keep_out_of_fold: bool = False,
    ) -> None:
        self.roles = roles
        self.loss = loss
        self.noise = noise
        self.noise_level = noise_level
        self.missing_share = missing_share
        self.missing_as = missing_as
        self.class_weight = class_weight
        self.time_budget = time_budget
        self.estimate_error = estimate_error
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.decimal = decimal
        self.date_order = date_order
        self.absent_as_empty = absent_as_empty
        self.encoder = encoder
        self.metric = metric
        self.positive_class = positive_class
        self.min_precision = min_precision
        self.keep_out_of_fold = keep_out_of_fold


class TableRegressor(RegressorMixin, _TableModel):
    """A self-tuning regressor for a table of texts, numbers, categories and empty cells.

    Parameters
    ----------
    roles : dict, optional
        Overrides for some columns' roles, as for :class:`TableClassifier`.
    noise, noise_level
        As for :class:`MCFRegressor`. What is left at "auto" or None is chosen from the data.
    missing_share, missing_as
        The share of cells or words that will be lost later, and how a lost number will read.
    time_budget, estimate_error, random_state, n_jobs, verbose
        As for :class:`TableClassifier`.
    decimal, date_order, absent_as_empty
        How cells are read, as for :class:`TableClassifier`.
    encoder : str or path, optional
        A pretrained sentence encoder for the text columns, as for :class:`TextClassifier`.
    keep_out_of_fold : bool, default=False
        Whether to hold out every training row in turn, for ``out_of_fold_``.

    Attributes
    ----------
    n_features_in_, feature_names_in_, roles_, best_params_, cv_results_, predictor_
        As for :class:`TableClassifier`.
    held_out_ : HeldOut or None
        The held-out root mean squared ``error``, with its interval and the errors beside it.
    out_of_fold_
        With ``keep_out_of_fold``, each training row's ``predictions`` and ``residuals`` by a model
        that had not seen it, and ``suspects``, the rows with the largest errors first.

    Examples
    --------
    >>> from mcflearn import TableRegressor
    >>> flats = {"area": [30, 45, 60, 75, 90, 105], "rent": [600, 900, 1200, 1500, 1800, 2100]}
    >>> model = TableRegressor(estimate_error=False).fit(flats, "rent")
    >>> model.predict({"area": [50]}).round(-1).tolist()
    [1000.0]
    """

    _task = "number"

    def __init__(
        self,
        roles: Mapping[str, str] | None = None,
        *,
        noise: str | Noise = "auto",
        noise_level: float | None = None,
        missing_share: float = 0.0,
        missing_as: str = "empty",
        time_budget: float | None = None,
        estimate_error: bool = True,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        absent_as_empty: bool = False,
        encoder: EncoderName | None = None,
        keep_out_of_fold: bool = False,
    ) -> None:
        self.roles = roles
        self.noise = noise
        self.noise_level = noise_level
        self.missing_share = missing_share
        self.missing_as = missing_as
        self.time_budget = time_budget
        self.estimate_error = estimate_error
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.decimal = decimal
        self.date_order = date_order
        self.absent_as_empty = absent_as_empty
        self.encoder = encoder
        self.keep_out_of_fold = keep_out_of_fold

    def predict(self, X: Rows) -> Array:
        """Predict each row's number.

        Parameters
        ----------
        X : pandas or polars dataframe, or dict of columns
            Columns are found by name, and others are ignored.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        return self._predictor().decide(self._scores(X))

    def predict_interval(self, X: Rows, coverage: float = 0.9) -> Array:
        """Give each row a range that its number should fall in.

        The ranges come from the residuals of held-out training rows, so they hold for rows like
        those. They are wider where such rows were predicted worse, and for rows with gaps.

        Parameters
        ----------
        X : pandas or polars dataframe, or dict of columns
        coverage : float, default=0.9
            The share of rows that should fall in their range.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            The lower and the upper ends.

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from mcflearn import TableRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = TableRegressor(estimate_error=False).fit(X[:300], y[:300])
        >>> low, high = model.predict_interval(X[300:]).T
        >>> round(float(((low <= y[300:]) & (y[300:] <= high)).mean()), 1)
        0.9
        """
        table = self._table(X)
        return self._predictor().interval(table, self._scores(table), coverage)
