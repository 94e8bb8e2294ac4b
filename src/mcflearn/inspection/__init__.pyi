from ._corrupt import corrupt as corrupt
from ._curve import RobustnessCurve as RobustnessCurve
from ._curve import robustness_curve as robustness_curve
from ._displays import NoiseLevelDisplay as NoiseLevelDisplay
from ._displays import RobustnessCurveDisplay as RobustnessCurveDisplay
from ._shape_display import ShapeDisplay as ShapeDisplay
