from ._cv import MCFClassifierCV as MCFClassifierCV
from ._cv import MCFRegressorCV as MCFRegressorCV
from ._denoiser import MarginalizedDenoiser as MarginalizedDenoiser
from ._estimators import MCFClassifier as MCFClassifier
from ._estimators import MCFRegressor as MCFRegressor
