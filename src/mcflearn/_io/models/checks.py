"""Whether a model's parts fit each other.

SciPy reads wherever a sparse index points, and sizes decide what is allocated, so a file's
numbers are checked before anything uses them.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from mcflearn._io.models.classes import Stored, class_named
from mcflearn._io.models.predictors import NoPredictorError, predictor_of, steps_of
from mcflearn.linear_model._features import Features, Rescale, TfIdf
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._scoring import Link, MissingRule
from mcflearn.tables._blocks import ColumnsBlock, ImageBlock, MatrixBlock, TextBlock
from mcflearn.tables._columns.encoding import Category, Scalar


def check_model(model: Stored) -> None:
    with suppress(NoPredictorError):
        for step in steps_of(model):
            if "vocabulary_" in step.attributes:
                _check_vocabulary(step.attributes["vocabulary_"])
            if "codebook_" in step.attributes:
                _check_block(ImageBlock(("image",), step.attributes["codebook_"]))
            if "missing_rule_" in step.attributes:
                _check_rule(step.attributes["missing_rule_"], step.attributes["n_features_in_"])
            if "stack_" in step.attributes:
                _check_step(step.attributes["stack_"], step.attributes["n_features_in_"])
            with suppress(NoPredictorError):
                _check_predictor(predictor_of(step))
        _check_predictor(predictor_of(model))


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"its {what} cannot be right")


def _numbers(value: Any, shape: tuple[int, ...], what: str) -> None:
    fits = isinstance(value, np.ndarray) and value.shape == shape and value.dtype.char in "fd"
    _require(fits and np.isfinite(value).all(), what)


def _positions(value: Any, bound: int, what: str) -> None:
    _require(isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "iu", what)
    rising = (value[1:] > value[:-1]).all()
    _require(rising and (not len(value) or 0 <= int(value[0]) <= int(value[-1]) < bound), what)


def _strings(values: Any, what: str) -> None:
    _require(isinstance(values, tuple) and all(isinstance(value, str) for value in values), what)


def _check_predictor(predictor: Predictor) -> None:
    _require(type(predictor) is Predictor and type(predictor.features) is Features, "predictor")
    features, n_outputs = predictor.features, len(predictor.coef)
    _require(features.blocks and n_outputs, "size")
    for block in features.blocks:
        _check_block(block)
    _strings((*features.columns, *predictor.ids, predictor.target), "column names")
    width = features.n_inputs
    for step in features.steps:
        width = _check_step(step, width)
    _require(width, "size")
    _numbers(predictor.coef, (n_outputs, width), "weights")
    _numbers(predictor.intercept, (n_outputs,), "intercept")
    if predictor.missing is None:
        _require([type(block) for block in features.blocks] == [TextBlock], "rule for NaN")
        _require(not features.steps, "rule for NaN")
    else:
        _check_rule(predictor.missing, width)
    link, classes = predictor.link, predictor.classes
    _require((link is None) == (classes is None), "link")
    if link is not None:
        kinds = ("sigmoid",) if n_outputs == 1 else ("softmax", "ovr")
        _require(type(link) is Link and link.kind in kinds and 0 < link.scale < np.inf, "link")
        _require(
            isinstance(classes, np.ndarray) and classes.shape == (max(2, n_outputs),), "classes"
        )


def _check_rule(rule: Any, width: int) -> None:
    valid = (
        type(rule) is MissingRule and -np.inf < rule.redundancy < 1 and 0 <= rule.usual_share < 1
    )
    _require(valid, "rule for NaN")
    _numbers(rule.means, (width,), "means")
    _numbers(rule.importance, (width,), "rule for NaN")


def _check_block(block: Any) -> None:
    if isinstance(block, TextBlock):
        _require(block.columns, "column names")
        _check_vocabulary(block.vocabulary)
    elif isinstance(block, ImageBlock):
        _require(len(block.columns) == 1, "column names")
        _require(type(block.codebook) is class_named("Codebook"), "codebook")
        _numbers(block.codebook.filters, block.codebook.filters.shape, "codebook")
    elif isinstance(block, MatrixBlock):
        _require(isinstance(block.width, int) and 0 < block.width < 2**31, "width")
        if block.kept is not None:
            _positions(block.kept, block.width, "feature indices")
    else:
        _require(isinstance(block, ColumnsBlock), "features")
        _strings(block.order, "column names")
        _require(set(block.columns) <= set(block.order), "column names")
        for scalar in block.encoding.scalars:
            sane = (
                type(scalar) is Scalar and abs(scalar.mean) < np.inf and 0 < scalar.scale < np.inf
            )
            _require(sane and -np.inf <= scalar.low <= scalar.high, "scales")
            _strings((scalar.role, scalar.decimal, scalar.unit or "", scalar.date_order), "columns")
            _require(scalar.decimal in ("", ".", ","), "columns")
        for category in block.encoding.categories:
            _require(type(category) is Category, "categories")
            _strings(category.levels, "categories")
            _require(len(set(category.levels)) == len(category.levels), "categories")


def _check_vocabulary(vocabulary: Any) -> None:
    from mcflearn.text._tokens.weighting import check_weighting

    _require(type(vocabulary) is class_named("Vocabulary"), "vocabulary")
    check_weighting(vocabulary.weighting)
    words, characters = vocabulary.words, vocabulary.characters
    _require(words is not None or characters is not None, "vocabulary")
    width = 0
    if words is not None:
        _require(type(words) is class_named("WordNgrams"), "vocabulary")
        width += _check_ngrams(words.ngrams, str.count(words.lines, "\n"))
    if characters is not None:
        _require(type(characters) is class_named("CharacterNgrams"), "vocabulary")
        _positions(characters.alphabet, 0x110000, "alphabet")
        width += _check_ngrams(characters.ngrams, len(characters.alphabet))
    _numbers(vocabulary.idf, (width,), "vocabulary")


def _check_ngrams(ngrams: Any, n_symbols: int) -> int:
    _require(type(ngrams) is class_named("Ngrams"), "n-grams")
    _require(isinstance(ngrams.n_symbols, int) and ngrams.n_symbols == n_symbols, "n-grams")
    _require(ngrams.shortest >= 1, "n-grams")
    for keys, n_prefixes in zip(ngrams.keys, ngrams.sizes, strict=False):
        _positions(keys, n_prefixes * (n_symbols + 1), "n-grams")
        _require(keys.dtype == np.int64 and (keys % (n_symbols + 1) < n_symbols).all(), "n-grams")
    return ngrams.n_columns


def _check_step(step: Any, width: int) -> int:
    """Return the width after the step."""
    if isinstance(step, Rescale | TfIdf):
        _numbers(step.factors if isinstance(step, Rescale) else step.idf, (width,), "scales")
        return width
    _require(type(step) is class_named("DenoiserStack") and step.layers, "denoiser")
    _numbers(step.means, (width,), "denoiser")
    _numbers(step.scales, (len(step.layers),), "denoiser")
    _positions(step.reconstructed, width, "denoiser")
    _require(n_outputs := len(step.reconstructed), "denoiser")
    for layer in step.layers:
        _require(type(layer) is class_named("Layer"), "denoiser")
        _positions(layer.inputs, width, "denoiser")
        _numbers(layer.weights, (len(layer.inputs), n_outputs), "denoiser")
        _numbers(layer.intercept, (n_outputs,), "denoiser")
        _check_rule(layer.missing_rule, len(layer.inputs))
        width = n_outputs
    return step.n_features_out
