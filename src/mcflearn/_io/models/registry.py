"""The only classes that a model file can name. The names are part of the format, and stay.

A class is imported when a file first names it, so that each model loads only what it needs.
"""

from pkgutil import resolve_name

# Subclasses of `Part`, each with its schema in its own file. None needs scikit-learn or Numba.
PARTS = {
    "Axis": "mcflearn.tables._terms.basis:Axis",
    "Bounds": "mcflearn._selection.bounds:Bounds",
    "Category": "mcflearn.tables._blocks.categories:Category",
    "CategoryBlock": "mcflearn.tables._blocks.categories:CategoryBlock",
    "CharacterNgrams": "mcflearn.text._tokens.vocabulary:CharacterNgrams",
    "Codebook": "mcflearn.image._patches.codebook:Codebook",
    "ColumnFormat": "mcflearn.tables._columns.formats:ColumnFormat",
    "Completer": "mcflearn.tables._terms.completion:Completer",
    "Decision": "mcflearn._selection.thresholds:Decision",
    "DecisionRule": "mcflearn._selection.decisions:DecisionRule",
    "DenoiserStack": "mcflearn.linear_model._denoiser_stack:DenoiserStack",
    "Depth": "mcflearn.linear_model._depth:Depth",
    "Density": "mcflearn._core.density.mixture:Density",
    "Derived": "mcflearn.tables._terms.variables:Derived",
    "EncoderBlock": "mcflearn.text._encoder.block:EncoderBlock",
    "Estimate": "mcflearn._selection.metrics:Estimate",
    "FeatureMap": "mcflearn.linear_model._features:FeatureMap",
    "HeldOut": "mcflearn._selection.metrics:HeldOut",
    "ImageBlock": "mcflearn.image._block:ImageBlock",
    "Indicators": "mcflearn.tables._terms.basis:Indicators",
    "Intervals": "mcflearn._selection.intervals:Intervals",
    "Layer": "mcflearn.linear_model._denoiser_stack:Layer",
    "Link": "mcflearn._utils.link:Link",
    "Marginalizer": "mcflearn.linear_model._marginalizer:Marginalizer",
    "MatrixBlock": "mcflearn.tables._blocks.matrix:MatrixBlock",
    "MissingRule": "mcflearn.linear_model._scoring:MissingRule",
    "Ngrams": "mcflearn.text._tokens.ngrams:Ngrams",
    "NumberBlock": "mcflearn.tables._blocks.numbers:NumberBlock",
    "NumberColumn": "mcflearn.tables._blocks.numbers:NumberColumn",
    "Pair": "mcflearn.tables._terms.basis:Pair",
    "Predictor": "mcflearn.linear_model._predictor:Predictor",
    "Rescale": "mcflearn.linear_model._steps:Rescale",
    "SentenceEncoder": "mcflearn.text._encoder.model:SentenceEncoder",
    "TagFormat": "mcflearn._utils.tags.format:TagFormat",
    "TagLink": "mcflearn._utils.tags.link:TagLink",
    "TagRule": "mcflearn._selection.tags.rule:TagRule",
    "Terms": "mcflearn.tables._terms.basis:Terms",
    "TermsBlock": "mcflearn.tables._blocks.terms:TermsBlock",
    "TextBlock": "mcflearn.text._block:TextBlock",
    "TfIdf": "mcflearn.linear_model._steps:TfIdf",
    "Thresholds": "mcflearn._selection.thresholds:Thresholds",
    "Unsaved": "mcflearn._io.models.records:Unsaved",
    "VariableBlock": "mcflearn.tables._terms.variables:VariableBlock",
    "Vocabulary": "mcflearn.text._tokens.vocabulary:Vocabulary",
    "WordNgrams": "mcflearn.text._tokens.vocabulary:WordNgrams",
}
# Saved as their parameters and their fitted attributes.
ESTIMATORS = {
    "MarginalizedDenoiser": "mcflearn:MarginalizedDenoiser",
    "MCFClassifier": "mcflearn:MCFClassifier",
    "MCFClassifierCV": "mcflearn:MCFClassifierCV",
    "MCFRegressor": "mcflearn:MCFRegressor",
    "MCFRegressorCV": "mcflearn:MCFRegressorCV",
    "Pipeline": "sklearn.pipeline:Pipeline",
    "TableClassifier": "mcflearn:TableClassifier",
    "TableRegressor": "mcflearn:TableRegressor",
    "TextClassifier": "mcflearn:TextClassifier",
    "TextRegressor": "mcflearn:TextRegressor",
    "TextVectorizer": "mcflearn.text:TextVectorizer",
    "VisualWords": "mcflearn.image:VisualWords",
}
# The fitted attributes that predictions depend on, with the part that each must be. The others
# only describe the fit, and may hold any value.
ATTRIBUTES = {
    "codebook_": "Codebook",
    "predictor_": "Predictor",
    "stack_": "DenoiserStack",
    "vocabulary_": "Vocabulary",
}
# A model file holds nothing of single training rows.
NOT_SAVED = ("out_of_fold_",)
_NOISES = "Blankout CenteredBlankout Deletion Gaussian Laplace Poisson Subsampling Thinning"
_SPLITTERS = """KFold StratifiedKFold GroupKFold StratifiedGroupKFold ShuffleSplit GroupShuffleSplit
    StratifiedShuffleSplit TimeSeriesSplit LeaveOneOut LeaveOneGroupOut"""
# Made by a constructor that only keeps its parameters.
OBJECTS = {
    **ESTIMATORS,
    **{name: f"mcflearn.noise:{name}" for name in _NOISES.split()},
    **{name: f"sklearn.model_selection:{name}" for name in _SPLITTERS.split()},
}
_PATHS = PARTS | OBJECTS
_NAMES = {path.partition(":")[2]: name for name, path in _PATHS.items()}


def class_named(name: str) -> type:
    return resolve_name(_PATHS[name])


def listed_name(value: object) -> str | None:
    """None for any other class, subclasses included: their behaviour would be lost."""
    name = _NAMES.get(type(value).__name__)
    return name if name is not None and type(value) is class_named(name) else None
