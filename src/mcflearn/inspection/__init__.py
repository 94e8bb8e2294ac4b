"""How a fitted model's error changes as features are lost, and as training noise grows."""

from mcflearn.inspection._curve import RobustnessCurve, robustness_curve
from mcflearn.inspection._displays import NoiseLevelDisplay, RobustnessCurveDisplay

__all__ = ["NoiseLevelDisplay", "RobustnessCurve", "RobustnessCurveDisplay", "robustness_curve"]
