"""The only classes that a model file can name. The names are part of the format, and stay."""

import inspect
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

# Frozen dataclasses of fitted state, none of which needs scikit-learn.
RECORDS = {
    "Link": "mcflearn._utils.link",
    "MissingRule": "mcflearn.linear_model._scoring",
    "Vocabulary": "mcflearn.text._tokens.vocabulary",
    "WordNgrams": "mcflearn.text._tokens.vocabulary",
    "CharacterNgrams": "mcflearn.text._tokens.vocabulary",
    "Ngrams": "mcflearn.text._tokens.ngrams",
    "Codebook": "mcflearn.image._patches.codebook",
    **dict.fromkeys(["DenoiserStack", "Layer"], "mcflearn.linear_model._denoiser_stack"),
    "Roles": "mcflearn.tables._columns.roles",
    **dict.fromkeys(["Encoding", "Scalar", "Category"], "mcflearn.tables._columns.encoding"),
    **dict.fromkeys(
        ["ColumnsBlock", "TextBlock", "ImageBlock", "MatrixBlock"], "mcflearn.tables._blocks"
    ),
    **dict.fromkeys(["Features", "Rescale", "TfIdf"], "mcflearn.linear_model._features"),
    "Predictor": "mcflearn.linear_model._predictor",
    "HeldOut": "mcflearn._selection.metrics",
    "Unsaved": __name__,
}
LINEAR = ("MCFClassifier", "MCFRegressor", "MCFClassifierCV", "MCFRegressorCV")
TABLES = ("TableClassifier", "TableRegressor")
ESTIMATORS = {
    **dict.fromkeys([*LINEAR, *TABLES, "TextClassifier", "MarginalizedDenoiser"], "mcflearn"),
    "TextVectorizer": "mcflearn.text",
    "VisualWords": "mcflearn.image",
    "Pipeline": "sklearn.pipeline",
}
_NOISES = "Blankout CenteredBlankout Deletion Gaussian Laplace Poisson Thinning"
_SPLITTERS = """KFold StratifiedKFold GroupKFold StratifiedGroupKFold ShuffleSplit GroupShuffleSplit
    StratifiedShuffleSplit TimeSeriesSplit LeaveOneOut LeaveOneGroupOut"""
# Made by a constructor that only keeps its parameters.
OBJECTS = {
    **ESTIMATORS,
    **dict.fromkeys(_NOISES.split(), "mcflearn.noise"),
    **dict.fromkeys(_SPLITTERS.split(), "sklearn.model_selection"),
}


@dataclass(frozen=True, repr=False)
class Unsaved:
    """Stands for a parameter that was code. Every ``fit`` refuses it, and shows this repr."""

    description: str

    def __repr__(self) -> str:
        return f"<{self.description}, which a model file cannot hold: set it again to refit>"


@dataclass(frozen=True, eq=False)
class Stored:
    """One of `OBJECTS`, as its name, its parameters and its fitted attributes."""

    name: str
    parameters: dict[str, Any]
    attributes: dict[str, Any] = field(default_factory=dict)


def class_named(name: str) -> Any:
    return getattr(import_module(RECORDS.get(name) or OBJECTS[name]), name)


def listed_name(value: Any) -> str | None:
    """None for any other class, subclasses included: their behaviour would be lost."""
    name = type(value).__name__
    return name if name in RECORDS | OBJECTS and type(value) is class_named(name) else None


def as_stored(value: Any, allowed: dict[str, str] = ESTIMATORS) -> Stored:
    if (name := listed_name(value)) not in allowed:
        raise ValueError(
            f"A model file cannot hold a {type(value).__name__}. It takes mcflearn's own "
            "estimators, and a Pipeline of them."
        )
    parameters = {key: getattr(value, key) for key in inspect.signature(type(value)).parameters}
    # A Pipeline's cache is a folder of pickles, which a file must not be able to point at.
    parameters.pop("memory", None)
    fitted = {key: item for key, item in vars(value).items() if is_fitted_name(key)}
    return Stored(name, parameters, fitted)


def is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def revive(value: Any) -> Any:
    """Turn every `Stored` within a value into the object that it stands for."""
    if isinstance(value, Stored):
        parameters = {k: revive(v) for k, v in value.parameters.items() if k != "memory"}
        made = class_named(value.name)(**parameters)
        vars(made).update(revive(value.attributes))
        return made
    if isinstance(value, dict):
        return {revive(key): revive(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(revive, value))
    if getattr(value, "dtype", None) == "O":
        for place, item in enumerate(value.flat):
            value.flat[place] = revive(item)
    return value
