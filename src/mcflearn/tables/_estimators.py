"""The scikit-learn face of the table pipeline."""

import time
import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score

from mcflearn._io.files import Table
from mcflearn._io.files.errors import InputError, check_classes, shown
from mcflearn._io.files.frames import stored_values
from mcflearn._types import Array, Rows
from mcflearn._utils.parameters import check_flag, check_non_negative, store_parameters
from mcflearn._utils.validation import check_labels, check_targets
from mcflearn.linear_model._blocks import Block
from mcflearn.linear_model._fitted import PredictsClasses
from mcflearn.tables._columns.roles import SCALAR_ROLES
from mcflearn.tables._examples import Examples, label_rows, read_examples, typed_labels
from mcflearn.tables._fitted import PredictsTables
from mcflearn.tables._held_out import estimate_error, is_nested
from mcflearn.tables._learning import Learner
from mcflearn.tables._settings import Settings
from mcflearn.tables._source import TableSource

MOST_NOTES = 10


class _TableModel(PredictsTables):
    _task: ClassVar[str]

    def fit(self, X: Any, y: Any = None, unlabelled: Any = None) -> Self:
        """Work out each column's role, tune, and fit.

        Parameters
        ----------
        X : pandas or polars dataframe, or dict of columns
        y : str or array-like of shape (n_rows,), default="label"
            The target's column in ``X``, whose empty cells leave their rows out, or its values.
        unlabelled : dataframe, optional
            Rows from where the model will be used. A :class:`MarginalizedDenoiser` then learns
            features that both kinds of row share.
        """
        examples = self._examples(X, y)
        for note in examples.notes:
            warnings.warn(note, stacklevel=2)
        extra = None if unlabelled is None else self._as_table(unlabelled)
        return self.fit_source(TableSource.of(examples), extra)

    def fit_source(self, source: TableSource, unlabelled: Table | None = None) -> Self:
        """The rest of ``fit``, once the target and the roles are known. The command enters here."""
        settings, examples = self._settings(), source.sample
        wanted = check_flag("estimate_error", self.estimate_error)
        if len(source.class_counts) == 1:
            raise InputError(
                f"Every row's {examples.target} is {shown(str(examples.y[0]))}, but at least two "
                "classes are needed."
            )
        learner = Learner(source, settings, unlabelled)
        learned = learner.learn(settings.with_time(0.5 if wanted and is_nested(source) else 1))
        held_out = None
        if wanted:
            learned, held_out = estimate_error(learner, learned, settings)
        numbers = set(examples.roles.of(*SCALAR_ROLES))
        blocks = [b for b in learned.predictor.features.blocks if numbers.intersection(b.columns)]
        for note in (
            list(chain(*source.map(partial(_notes, blocks))))[:MOST_NOTES] if blocks else ()
        ):
            warnings.warn(note, stacklevel=3)
        self.held_out_ = held_out
        self.predictor_, self.roles_ = learned.predictor, dict(examples.roles.columns)
        self.best_params_, self.cv_results_ = learned.params, learned.cv_results
        return self

    def _examples(self, X: Any, y: Any) -> Examples:
        table = self._as_table(X)
        if self.roles is not None and not isinstance(self.roles, Mapping):
            raise ValueError(f"roles must be a dict from columns to roles, got {self.roles!r}.")
        if y is None or isinstance(y, str):
            examples = read_examples(table, y, self._task, self.roles)
            if self._task != "class" or isinstance(X, Table):
                return examples
            given = stored_values(X, list(table.columns).index(examples.target))
            labels = typed_labels([given[row] for row in examples.table.lines])
            return examples if labels is None else replace(examples, y=labels)
        if self._task == "class":
            classes, places = check_labels(y, len(table), fractions=True)
            check_classes(len(classes), len(table), "y")
            return label_rows(table, classes[places], self._task, self.roles)
        values = check_targets(y, len(table))
        if values.size != len(table):
            raise ValueError(f"y must hold one number for each row, got shape {values.shape}.")
        return label_rows(table, values.ravel(), self._task, self.roles)

    def _settings(self) -> Settings:
        settings = Settings(
            getattr(self, "loss", "auto"),
            self.noise,
            self.noise_level,
            self.missing_share,
            self.missing_as,
            getattr(self, "class_weight", None),
            self.random_state,
            self.n_jobs,
            self.verbose,
        )
        if self.time_budget is None:
            return settings
        budget = check_non_negative("time_budget", self.time_budget)
        return replace(settings, deadline=time.monotonic() + budget)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        return tags


def _notes(blocks: list[Block], table: Table) -> list[str]:
    """What reading the training rows' numbers warns of."""
    return [note for block in blocks for note in block.encode(table).notes]


class TableClassifier(ClassifierMixin, PredictsClasses, _TableModel):
    """A self-tuning classifier for a table of texts, numbers, categories and empty cells.

    It is the model of ``mcflearn train``. A table whose only feature is one text gives exactly
    the model of :class:`TextClassifier`.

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

    Attributes
    ----------
    classes_ : ndarray
    n_features_in_, feature_names_in_
        The training table's columns, without the target.
    roles_ : dict
        Each column's role.
    held_out_ : HeldOut or None
        The held-out ``error`` with its 95% interval from ``low`` to ``high``, beside the errors
        ``without_noise`` and of the ``baseline``.
    best_params_, cv_results_
        The winning search's choice, and its table.
    predictor_ : Predictor
        The features, with the weights ``coef`` and ``intercept``.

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
        roles: Any = None,
        *,
        loss: str = "auto",
        noise: Any = "auto",
        noise_level: float | None = None,
        missing_share: float = 0.0,
        missing_as: str = "empty",
        class_weight: Any = None,
        time_budget: float | None = None,
        estimate_error: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        absent_as_empty: bool = False,
    ) -> None:
        store_parameters(locals())

    def score(self, X: Rows, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of rows that are predicted rightly. Labels such as 3.5 are allowed.

        Parameters
        ----------
        X : dataframe or dict of columns
        y : array-like of shape (n_rows,)
        sample_weight : array-like of shape (n_rows,), optional

        Returns
        -------
        float
        """
        predicted = self.predict(X)
        if predicted.dtype.kind in "fmM":  # scikit-learn takes these for amounts
            both = np.append(predicted, np.asarray(y, predicted.dtype))
            predicted, y = np.split(np.unique(both, return_inverse=True)[1], [len(predicted)])
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))


class TableRegressor(RegressorMixin, _TableModel):
    """:class:`TableClassifier` for a target that is a number.

    Parameters and attributes are those that do not concern classes. The errors in ``held_out_``
    are root mean squared errors.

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
        roles: Any = None,
        *,
        noise: Any = "auto",
        noise_level: float | None = None,
        missing_share: float = 0.0,
        missing_as: str = "empty",
        time_budget: float | None = None,
        estimate_error: bool = True,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        absent_as_empty: bool = False,
    ) -> None:
        store_parameters(locals())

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
