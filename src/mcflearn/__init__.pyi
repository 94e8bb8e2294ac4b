from . import image as image
from . import inspection as inspection
from . import linear_model as linear_model
from . import noise as noise
from . import tables as tables
from . import text as text
from ._io.models import load as load
from ._io.models import save as save
from ._io.models.onnx_export import export_onnx as export_onnx
from .inspection import NoiseLevelDisplay as NoiseLevelDisplay
from .inspection import RobustnessCurveDisplay as RobustnessCurveDisplay
from .inspection import ShapeDisplay as ShapeDisplay
from .inspection import corrupt as corrupt
from .inspection import robustness_curve as robustness_curve
from .linear_model import MarginalizedDenoiser as MarginalizedDenoiser
from .linear_model import MCFClassifier as MCFClassifier
from .linear_model import MCFClassifierCV as MCFClassifierCV
from .linear_model import MCFRegressor as MCFRegressor
from .linear_model import MCFRegressorCV as MCFRegressorCV
from .tables import TableClassifier as TableClassifier
from .tables import TableRegressor as TableRegressor
from .text import TextClassifier as TextClassifier
from .text import TextRegressor as TextRegressor

__version__: str
