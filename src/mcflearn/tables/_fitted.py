"""What a fitted table estimator offers."""

import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from mcflearn._io.files import ReadOptions, Table, as_table
from mcflearn._types import Array, Rows
from mcflearn._utils.parameters import check_flag
from mcflearn.linear_model._blocks import Contribution
from mcflearn.linear_model._fitted import PredictorEstimator
from mcflearn.linear_model._shapes import Shape
from mcflearn.text._scoring import score_texts
from mcflearn.text._tokens.inputs import check_texts


def has_columns(X: Rows) -> bool:
    """Whether X has named columns, in a form that `as_table` takes."""
    is_records = isinstance(X, Sequence) and len(X) > 0 and isinstance(X[0], Mapping)
    return is_records or isinstance(X, Mapping) or hasattr(X, "columns")


class PredictsTables(PredictorEstimator):
    decimal: str | None
    date_order: str | None
    absent_as_empty: bool
    roles_: dict[str, str]
    n_jobs: int | None

    @property
    def feature_names_in_(self) -> Array:
        """The training table's columns, without the target. An svmlight file has none."""
        if not self._predictor().features.columns:
            raise AttributeError("The model's features have no names.")
        return np.array(list(self.roles_), dtype=object)

    @property
    def n_features_in_(self) -> int:
        """The number of those columns, or of the svmlight features that the model reads."""
        features = self._predictor().features
        return len(self.roles_) if features.columns else features.n_inputs

    def explain(self, row: Rows, label: object = None) -> list[Contribution]:
        """Split one row's score among its columns, and a text's share among its words.

        Parameters
        ----------
        row : dict, series or dataframe with one row
            A model that reads only one text also takes a string.
        label : optional
            The class that positive amounts speak for. None is the predicted class or, with two
            classes, ``classes_[1]``, as in ``decision_function``.

        Returns
        -------
        list of (str, float)
            Largest in size first, and ``"(intercept)"`` last. The amounts add up to
            ``decision_function``, or to a regressor's prediction.

        Examples
        --------
        >>> from mcflearn import TableRegressor
        >>> flats = {"area": [30, 45, 60, 75, 90, 105], "rent": [600, 900, 1200, 1500, 1800, 2100]}
        >>> model = TableRegressor(estimate_error=False).fit(flats, "rent")
        >>> [(name, round(amount, -2)) for name, amount in model.explain({"area": 97})]
        [('area', 600.0), ('(intercept)', 1400.0)]
        """
        if hasattr(row, "to_dict") and getattr(row, "ndim", None) == 1:  # a row of a pandas frame
            row = row.to_dict()
        table = self._table([row] if isinstance(row, str) else row)
        if len(table) != 1:
            raise ValueError(f"explain takes one row, but was given {len(table):,}.")
        for note in self._predictor().predict(table).notes:
            warnings.warn(note, stacklevel=2)
        return self._explain(table, label)

    def shapes(self) -> list[Shape]:
        """Give the effect of each column, and of each pair, across its range.

        Returns
        -------
        list of Shape
            The strongest first. Each has a ``name``, the ``scales`` of its one or two variables,
            and the ``effect`` on the scores at their points. Texts and images have none.

        Examples
        --------
        >>> from mcflearn import TableRegressor
        >>> flats = {"area": [30, 45, 60, 75, 90, 105], "rent": [600, 900, 1200, 1500, 1800, 2100]}
        >>> [shape] = TableRegressor(estimate_error=False).fit(flats, "rent").shapes()
        >>> shape.name, shape.scales[0].values[:2].tolist(), shape.effect[:2, 0].round(-1).tolist()
        ('area', [30.0, 45.0], [-750.0, -450.0])
        """
        return self._predictor().shapes()

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Name the columns of ``predictor_.coef``.

        Parameters
        ----------
        input_features : ignored

        Returns
        -------
        ndarray of str
        """
        features = self._predictor().features
        return np.array(features.names(np.arange(features.n_features)), dtype=object)

    def _scores(self, X: Rows) -> Array:
        predictor = self._predictor()
        if isinstance(X, list) and predictor.is_text_model and not has_columns(X):
            return score_texts(predictor, check_texts(X, "X"), self.n_jobs)
        predictions = predictor.predict(self._table(X))
        for note in predictions.notes:
            warnings.warn(note, stacklevel=3)
        return predictions.scores

    def _table(self, X: Rows) -> Table:
        text = self._predictor().features.only_text
        if text is not None and not has_columns(X):
            X = {text: check_texts(X, "X")}
        return self._as_table(X)

    def _as_table(self, X: Rows) -> Table:
        options = ReadOptions(
            decimal=self.decimal,
            date_order=self.date_order,
            absent_as_empty=check_flag("absent_as_empty", self.absent_as_empty),
        )
        return options.applied_to(as_table(X))
