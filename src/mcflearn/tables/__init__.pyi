from ._estimators import TableClassifier as TableClassifier
from ._estimators import TableRegressor as TableRegressor
