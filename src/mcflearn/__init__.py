"""Linear models trained on infinitely many corrupted copies of the data, in closed form."""

from mcflearn._imports import lazy_exports

__version__ = "0.1.0"

# Loaded on first use, so that the command line starts without scikit-learn or Numba.
__all__, __getattr__, __dir__ = lazy_exports(
    __name__,
    {
        "MCFClassifier": "mcflearn._estimators.plain",
        "MCFRegressor": "mcflearn._estimators.plain",
        "MCFClassifierCV": "mcflearn._estimators.self_tuning",
        "MCFRegressorCV": "mcflearn._estimators.self_tuning",
        "TextClassifier": "mcflearn.text._classifier",
        "noise": "mcflearn.noise",
        "text": "mcflearn.text",
        "corrupt": "mcflearn._estimators.corrupt",
        "image": "mcflearn.image",
        "TableClassifier": "mcflearn.tables",
        "TableRegressor": "mcflearn.tables",
        "save": "mcflearn._modelfile",
        "load": "mcflearn._modelfile",
        "export_onnx": "mcflearn._modelfile.onnx_export",
        "MarginalizedDenoiser": "mcflearn._estimators.denoiser",
        "inspection": "mcflearn.inspection",
        "robustness_curve": "mcflearn.inspection",
        "RobustnessCurveDisplay": "mcflearn.inspection",
        "NoiseLevelDisplay": "mcflearn.inspection",
    },
)
