"""What ``mcflearn train`` does, for a dataframe of texts, numbers, categories and empty cells."""

from mcflearn._imports import lazy_exports

__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "TableClassifier": "mcflearn.tables._estimators",
        "TableRegressor": "mcflearn.tables._estimators",
    },
)
