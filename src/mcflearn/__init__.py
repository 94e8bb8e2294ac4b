"""Linear models trained on infinitely many corrupted copies of the data, in closed form."""

from typing import TYPE_CHECKING

from mcflearn._imports import lazy_exports

if TYPE_CHECKING:  # for editors and type checkers, which cannot follow the table below
    from mcflearn._estimators.corrupt import corrupt as corrupt
    from mcflearn._estimators.denoiser import MarginalizedDenoiser as MarginalizedDenoiser
    from mcflearn._estimators.plain import MCFClassifier as MCFClassifier
    from mcflearn._estimators.plain import MCFRegressor as MCFRegressor
    from mcflearn._estimators.self_tuning import MCFClassifierCV as MCFClassifierCV
    from mcflearn._estimators.self_tuning import MCFRegressorCV as MCFRegressorCV
    from mcflearn._modelfile import load as load
    from mcflearn._modelfile import save as save
    from mcflearn._modelfile.onnx_export import export_onnx as export_onnx
    from mcflearn.inspection import NoiseLevelDisplay as NoiseLevelDisplay
    from mcflearn.inspection import RobustnessCurveDisplay as RobustnessCurveDisplay
    from mcflearn.inspection import robustness_curve as robustness_curve
    from mcflearn.tables import TableClassifier as TableClassifier
    from mcflearn.tables import TableRegressor as TableRegressor
    from mcflearn.text._classifier import TextClassifier as TextClassifier

__version__ = "0.1.0"

# Loaded on first use, so that the command line starts without scikit-learn or Numba.
__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "corrupt": "mcflearn._estimators.corrupt",
        "export_onnx": "mcflearn._modelfile.onnx_export",
        "load": "mcflearn._modelfile",
        "MarginalizedDenoiser": "mcflearn._estimators.denoiser",
        "MCFClassifier": "mcflearn._estimators.plain",
        "MCFClassifierCV": "mcflearn._estimators.self_tuning",
        "MCFRegressor": "mcflearn._estimators.plain",
        "MCFRegressorCV": "mcflearn._estimators.self_tuning",
        "NoiseLevelDisplay": "mcflearn.inspection",
        "robustness_curve": "mcflearn.inspection",
        "RobustnessCurveDisplay": "mcflearn.inspection",
        "save": "mcflearn._modelfile",
        "TableClassifier": "mcflearn.tables",
        "TableRegressor": "mcflearn.tables",
        "TextClassifier": "mcflearn.text._classifier",
        "image": "mcflearn.image",
        "inspection": "mcflearn.inspection",
        "noise": "mcflearn.noise",
        "text": "mcflearn.text",
    },
)
