"""What a file says of an object, before anything is made of it."""

import inspect
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mcflearn._io.models.registry import (
    ATTRIBUTES,
    ESTIMATORS,
    NOT_SAVED,
    OBJECTS,
    PARTS,
    class_named,
    listed_name,
)
from mcflearn._utils.schema import Part, Schema, conforms, require

# Names that a file gives are cut to this length in messages.
_SHOWN = 40
_OWN_THRESHOLDS = (
    " To save a threshold, give TextClassifier, TableClassifier or MCFClassifierCV a metric, "
    'such as metric="f1", or min_precision.'
)


class UnknownNameError(Exception):
    """The file names something that this version lacks. The message says what."""


@dataclass(frozen=True, eq=False)
class StoredPart:
    name: str
    fields: dict[str, Any]


@dataclass(frozen=True, eq=False)
class StoredObject:
    """An estimator, a noise or a splitter."""

    name: str
    parameters: dict[str, Any]
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, repr=False)
class Unsaved(Part):
    """Stands for a parameter that was code. Every ``fit`` refuses it, and shows this repr."""

    description: str

    schema = Schema(description=str)

    def __repr__(self) -> str:
        return f"<{self.description}, which a model file cannot hold: set it again to refit>"


def as_stored(value: object, allowed: Container[str] = ESTIMATORS) -> StoredObject:
    if (name := listed_name(value)) is None or name not in allowed:
        kind = type(value).__name__
        raise ValueError(
            f"A model file cannot hold a {kind}. It takes mcflearn's own estimators, and a "
            "Pipeline of them." + _OWN_THRESHOLDS * ("Threshold" in kind)
        )
    parameters = {key: getattr(value, key) for key in inspect.signature(type(value)).parameters}
    # A Pipeline's cache is a folder of pickles, which a file must not be able to point at.
    parameters.pop("memory", None)
    fitted = {key: item for key, item in vars(value).items() if _is_fitted_name(key)}
    return StoredObject(name, parameters, without_rows(fitted))


def without_rows(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: None if name in NOT_SAVED else value for name, value in attributes.items()}


def rewrite(value: Any, change: Callable[[StoredPart | StoredObject], object]) -> Any:
    """Replace every record within a value by ``change(record)``, the innermost first."""
    if isinstance(value, StoredPart):
        return change(StoredPart(value.name, rewrite(value.fields, change)))
    if isinstance(value, StoredObject):
        parameters, attributes = rewrite((value.parameters, value.attributes), change)
        return change(StoredObject(value.name, parameters, attributes))
    if isinstance(value, dict):
        return {rewrite(key, change): rewrite(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(rewrite(item, change) for item in value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        for place, item in enumerate(value.flat):
            value.flat[place] = rewrite(item, change)
    return value


def make_part(record: StoredPart | StoredObject) -> Part | StoredObject:
    """A checked part. An object is checked too, but stays a record: its class is slow to import."""
    if isinstance(record, StoredObject):
        _require_known([record.name], OBJECTS, "holds a")
        fitted = record.attributes
        _require_known(fitted, set(filter(_is_fitted_name, fitted)), "has the field")
        for name in fitted.keys() & ATTRIBUTES.keys():
            require(listed_name(fitted[name]) == ATTRIBUTES[name], name)
        return record
    _require_known([record.name], PARTS, "holds a")
    made = class_named(record.name)
    assert issubclass(made, Part)
    _require_known(record.fields, made.schema.fields, "has the field")
    for name, value in record.fields.items():
        require(conforms(value, made.schema.fields[name]), f"{record.name}.{name}")
    part = made(**record.fields)
    part.check()
    return part


def make_object(record: StoredPart | StoredObject) -> object:
    assert isinstance(record, StoredObject)
    made = class_named(record.name)
    parameters = {name: value for name, value in record.parameters.items() if name != "memory"}
    _require_known(parameters, inspect.signature(made).parameters, "has the parameter")
    instance = made(**parameters)
    vars(instance).update(record.attributes)
    return instance


def _is_fitted_name(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _require_known(names: Iterable[str], known: Container[str], verb: str) -> None:
    if unknown := [str(name) for name in names if name not in known]:
        raise UnknownNameError(f"{verb} {min(unknown)[:_SHOWN]!r}")
