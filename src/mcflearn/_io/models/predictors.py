"""Any stored estimator that predicts, as the one `Predictor` that the commands use."""

from dataclasses import replace
from typing import Any

from mcflearn._io.files import InputError
from mcflearn._io.models.classes import LINEAR, TABLES, Stored, as_stored
from mcflearn.linear_model._features import Features
from mcflearn.linear_model._predictor import Predictor
from mcflearn.tables._blocks import Block, ImageBlock, MatrixBlock, TextBlock, numbers_named


class NoPredictorError(InputError):
    """A valid estimator that cannot predict from a table."""


def predictor_of(model: Any) -> Predictor:
    """``model`` is an estimator, or what `read_model` gives."""
    *before, last = steps_of(model)
    if last.name not in (*LINEAR, *TABLES, "TextClassifier"):
        raise NoPredictorError(f"The model is a {last.name}, which makes no predictions.")
    for step in (*before, last):
        if not step.attributes:
            raise NoPredictorError(f"The {step.name} has not been fitted.")
    fitted = last.attributes
    if last.name in TABLES and not before:
        return fitted["predictor_"]
    first, *middle = [*before, last]
    denoisers = [step for step in before if step.name == "MarginalizedDenoiser"]
    if middle and (last.name not in LINEAR or any(s not in denoisers for s in middle[:-1])):
        raise NoPredictorError("This pipeline can be used only from Python, by mcflearn.load.")
    predictor = Predictor(
        Features((_block_of(first),), tuple(step.attributes["stack_"] for step in denoisers)),
        fitted["coef_"].reshape(-1, fitted["coef_"].shape[-1]),
        fitted["intercept_"].reshape(-1),
        fitted["missing_rule_"] if last.name in LINEAR else None,
    )
    if "Classifier" in last.name:
        predictor = replace(predictor, classes=fitted["classes_"], link=fitted["link_"])
    test = last.parameters.get("test_corruption")
    return replace(
        predictor, lost_as_zero=isinstance(test, tuple | list) and "deletion" in test[:1]
    )


def steps_of(model: Any) -> list[Stored]:
    stored = model if isinstance(model, Stored) else as_stored(model)
    if stored.name != "Pipeline":
        return [stored]
    steps = [step for _, step in stored.parameters["steps"] if step not in (None, "passthrough")]
    if not steps:
        raise NoPredictorError("The pipeline has no steps.")
    return [part for step in steps for part in steps_of(step)]


def _block_of(first: Stored) -> Block:
    fitted = first.attributes
    if "vocabulary_" in fitted:
        return TextBlock(("text",), fitted["vocabulary_"])
    if "codebook_" in fitted:
        return ImageBlock(("image",), fitted["codebook_"])
    if "feature_names_in_" in fitted:
        return numbers_named(fitted["feature_names_in_"].tolist())
    return MatrixBlock(int(fitted["n_features_in_"]))
