"""What people with a table would use instead of TableClassifier and TableRegressor."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    OrdinalEncoder,
    SplineTransformer,
    StandardScaler,
)

DATES = ("date", "arrival_date", "pickup", "dropoff")
NUMBERS, WORDS = (
    make_column_selector(**{key: "number"}) for key in ("dtype_include", "dtype_exclude")
)
# The default is 14. Each is a separate fit, so the default takes seven times as long as this.
EBM_BAGS = 2


def with_dates(frame: pd.DataFrame, parts: bool = True) -> pd.DataFrame:
    """Dates as seconds, and their weekday, month and hour."""
    frame = frame.copy()
    for name in frame.columns.intersection(DATES):
        dates = pd.to_datetime(frame[name])
        frame[name] = (dates - pd.Timestamp(0)).dt.total_seconds()
        if parts:
            frame[f"{name}_weekday"], frame[f"{name}_month"] = dates.dt.day_of_week, dates.dt.month
            if dates.dt.hour.nunique() > 1:
                frame[f"{name}_hour"] = dates.dt.hour
    return frame


def linear(for_classes: bool, splines: bool = False):
    parts = [
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), WORDS),
    ]
    if splines:
        parts.append(
            (make_pipeline(SimpleImputer(), SplineTransformer(6, knots="quantile")), NUMBERS)
        )
    model = RidgeCV(np.logspace(-4, 4, 17))
    if for_classes:
        model = LogisticRegressionCV(scoring="neg_log_loss", max_iter=1000)
    dates = FunctionTransformer(with_dates, kw_args={"parts": splines})
    return make_pipeline(dates, make_column_transformer(*parts), model)


def trees(for_classes: bool, tuned: bool = False):
    kind = HistGradientBoostingClassifier if for_classes else HistGradientBoostingRegressor
    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=250
    )
    columns = make_column_transformer((codes, WORDS), remainder="passthrough")
    columns.set_output(transform="pandas")
    model = kind(early_stopping=True, max_iter=1000, random_state=0)
    if tuned:
        grid = {"learning_rate": [0.03, 0.1, 0.3], "max_leaf_nodes": [7, 15, 31]}
        scoring = "neg_log_loss" if for_classes else "neg_mean_squared_error"
        model = GridSearchCV(model, grid, scoring=scoring, cv=3)
    return make_pipeline(
        FunctionTransformer(with_dates), columns, FunctionTransformer(_as_categories), model
    )


def ebm(for_classes: bool):
    from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

    kind = ExplainableBoostingClassifier if for_classes else ExplainableBoostingRegressor
    model = kind(outer_bags=EBM_BAGS, n_jobs=1, random_state=0)
    return make_pipeline(FunctionTransformer(with_dates), model)


def _as_categories(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.astype({name: "category" for name in frame if name.startswith("ordinalencoder")})
