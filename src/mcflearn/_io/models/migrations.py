"""Brings the records of an older file up to the current format, one format at a time.

A step sees each record after those within it, and before any check: it must not index by a number
from the file. It passes on the fields that it does not know, so that the loader can name them.
"""

from collections.abc import Callable
from typing import Any

from mcflearn._io.models.archive import FORMAT
from mcflearn._io.models.records import StoredObject, StoredPart, rewrite
from mcflearn._utils.schema import require

Record = StoredPart | StoredObject


def migrate(model: object, version: int) -> object:
    for older in range(version, FORMAT):
        model = rewrite(model, _STEPS[older])
    return model


def _from_format_1(record: Record) -> Record:
    if isinstance(record, StoredObject):
        return _with_predictor(record) if "coef_" in record.attributes else record
    match record.name:
        case "Scalar":
            return _number_column(dict(record.fields))
        case "Features":
            return _feature_map(dict(record.fields))
        case "Predictor":
            return _predictor(record.fields)
    return record


def _number_column(fields: dict[str, Any]) -> StoredPart:
    """The column's format was three of its own fields."""
    settled = {name: fields.pop(name) for name in ("decimal", "unit", "date_order")}
    settled["kind"] = fields["role"] if fields["role"] in ("date", "yes/no") else "number"
    settled["magnitude"] = max(abs(fields["mean"]), fields["scale"])
    return StoredPart("NumberColumn", fields | {"format": StoredPart("ColumnFormat", settled)})


def _with_predictor(estimator: StoredObject) -> StoredObject:
    """Matrix and text estimators held the pieces of a predictor as attributes."""
    fitted = dict(estimator.attributes)
    coef, blocks, missing = fitted.pop("coef_"), (), None
    if estimator.name == "TextClassifier":
        text = {"columns": ("text",), "vocabulary": fitted.pop("vocabulary_")}
        blocks = (StoredPart("TextBlock", text),)
    else:
        require(missing := fitted.pop("missing_rule_"), "rule for NaN")
    if "Regressor" in estimator.name:
        fitted["target_ndim_"] = coef.ndim
    fields = {
        "features": StoredPart("FeatureMap", {"blocks": blocks}),
        "coef": coef.reshape(-1, coef.shape[-1]),
        "intercept": fitted.pop("intercept_").reshape(-1),
        "missing": missing,
        "classes": fitted.pop("classes_", None),
        "link": fitted.pop("link_", None),
    }
    fitted["predictor_"] = _predictor(fields)
    return StoredObject(estimator.name, estimator.parameters, fitted)


def _predictor(fields: dict[str, Any]) -> StoredPart:
    """The kind of target was implied."""
    kind = "number" if fields.get("classes") is None else "classes"
    return StoredPart("Predictor", fields | {"kind": kind})


def _feature_map(fields: dict[str, Any]) -> StoredPart:
    """One block held both the numbers and the categories, and the order of the columns."""
    blocks = []
    for block in fields.pop("blocks"):
        if block.name != "ColumnsBlock":
            blocks.append(block)
            continue
        encoding, fields["order"] = block.fields["encoding"].fields, block.fields["order"]
        if numbers := encoding["scalars"]:
            blocks.append(StoredPart("NumberBlock", {"numbers": numbers}))
        codes = {number.fields["name"] for number in numbers}
        categories = tuple(
            StoredPart("Category", each.fields | {"is_code": each.fields["name"] in codes})
            for each in encoding["categories"]
        )
        if any(category.fields["levels"] for category in categories):
            blocks.append(StoredPart("CategoryBlock", {"categories": categories}))
    return StoredPart("FeatureMap", fields | {"blocks": tuple(blocks)})


_STEPS: dict[int, Callable[[Record], Record]] = {1: _from_format_1}
