"""Brings the records of an older file up to the current format, one format at a time.

A step sees each record after those within it, and before any check: it must not index by a number
from the file. It passes on the fields that it does not know, so that the loader can name them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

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
            return _predictor(_with_true_importance(record.fields))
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
    coef, missing = fitted.pop("coef_"), None
    blocks: tuple[StoredPart, ...] = ()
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


def _with_true_importance(fields: dict[str, Any]) -> dict[str, Any]:
    """A text stacked beside other columns had variances where the others have deviations.

    N-grams are never NaN, so only explanations change. The roots are right up to one factor, which
    is estimated from the means: a feature that a share p of the rows have, always with the same
    value, has the variance ``mean^2 (1 / p - 1)``.
    """
    features, rule = fields["features"].fields, fields["missing"]
    *cells, text = features["blocks"]
    is_stacked = cells and text.name == "TextBlock" and not features.get("steps")
    if not is_stacked or cells[0].name == "TextBlock":
        return fields
    means, importance = rule.fields["means"], rule.fields["importance"].copy()
    idf = text.fields["vocabulary"].fields["idf"].astype(np.float64)
    first = len(means) - len(idf)
    n_numbers = len(cells[0].fields.get("numbers", ()))
    with np.errstate(all="ignore"):
        # The stored idf is the root of 1 - log(p). Numbers were standardised.
        shares = np.r_[means[n_numbers:first], np.exp(1 - idf**2)]
        deviations = np.abs(means[n_numbers:]) * np.sqrt(np.maximum(1 / shares - 1, 0))
        terms = np.linalg.norm(fields["coef"], axis=0) * np.r_[np.ones(n_numbers), deviations]
        roots = np.sqrt(importance[first:])
        unit = importance[:first].sum() / np.nansum(terms[:first])
        factor = unit * np.nansum(terms[first:]) / roots.sum()
    importance[first:] = roots * (factor if np.isfinite(factor) else 1)
    return fields | {"missing": StoredPart(rule.name, rule.fields | {"importance": importance})}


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
