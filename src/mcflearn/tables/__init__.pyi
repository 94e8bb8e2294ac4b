from ._estimators import TableClassifier as TableClassifier
from ._estimators import TableRegressor as TableRegressor
from ._reading import read_table as read_table
