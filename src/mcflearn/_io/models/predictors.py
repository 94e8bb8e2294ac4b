"""A saved estimator or pipeline, as one `Predictor` that reads tables."""

from contextlib import suppress
from dataclasses import replace

from mcflearn._io.files import InputError
from mcflearn._io.models.records import StoredObject, as_stored
from mcflearn._utils.schema import require
from mcflearn.linear_model._blocks import Block
from mcflearn.linear_model._features import FeatureMap
from mcflearn.linear_model._predictor import Predictor

_TRANSFORMERS = ("MarginalizedDenoiser", "TextVectorizer", "VisualWords")


class NoPredictorError(InputError):
    """A valid estimator that cannot predict from a table."""


def predictor_of(model: object) -> Predictor:
    """``model`` is an estimator, or what `read_model` gives."""
    *before, last = steps = _steps_of(model)
    if last.name in _TRANSFORMERS:
        raise NoPredictorError(f"The model is a {last.name}, which makes no predictions.")
    for step in steps:
        if not step.attributes:
            raise NoPredictorError(f"The {step.name} has not been fitted.")
    predictor: Predictor = last.attributes["predictor_"]
    if before and (
        predictor.features.blocks or any("stack_" not in s.attributes for s in before[1:])
    ):
        raise NoPredictorError("This pipeline can be used only from Python, by mcflearn.load.")
    if predictor.features.blocks:
        return predictor
    stacks = tuple(step.attributes["stack_"] for step in before if "stack_" in step.attributes)
    test = last.parameters.get("test_corruption")
    return replace(
        predictor,
        features=FeatureMap((_input_block(steps[0]),), stacks),
        lost_as_zero=isinstance(test, tuple | list) and "deletion" in test[:1],
    )


def check_sizes(model: StoredObject) -> None:
    """Whether a file's estimators fit the input that they declare, and each other."""
    with suppress(NoPredictorError):
        steps = _steps_of(model)
        for step in steps:
            if "stack_" in step.attributes:
                step.attributes["stack_"].width_after(step.attributes["n_features_in_"])
        for each in (*steps, model):
            with suppress(NoPredictorError):
                predictor = predictor_of(each)
                predictor.check()
                for block in predictor.features.blocks:
                    require(all(isinstance(name, str) for name in block.columns), "column names")
                    block.check()


def _steps_of(model: object) -> list[StoredObject]:
    stored = model if isinstance(model, StoredObject) else as_stored(model)
    if stored.name != "Pipeline":
        return [stored]
    steps = [step for _, step in stored.parameters["steps"] if step not in (None, "passthrough")]
    if not steps:
        raise NoPredictorError("The pipeline has no steps.")
    return [part for step in steps for part in _steps_of(step)]


def _input_block(first: StoredObject) -> Block:
    """The block that reads a table for a pipeline's first step. Only that one is imported."""
    fitted = first.attributes
    if "vocabulary_" in fitted:
        from mcflearn.text._block import TextBlock

        return TextBlock(("text",), fitted["vocabulary_"])
    if "codebook_" in fitted:
        from mcflearn.image._block import ImageBlock

        return ImageBlock(("image",), fitted["codebook_"])
    if "feature_names_in_" in fitted:
        from mcflearn.tables._blocks.numbers import NumberBlock

        return NumberBlock.plain(fitted["feature_names_in_"].tolist())
    from mcflearn.tables._blocks.matrix import MatrixBlock

    return MatrixBlock(int(fitted["n_features_in_"]))
