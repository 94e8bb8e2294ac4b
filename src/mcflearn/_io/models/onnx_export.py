"""A model on numeric input as an ONNX graph of plain operators, computed in float64."""

import json
import os
from typing import Any

import numpy as np

from mcflearn import __version__
from mcflearn._io.files.errors import InputError, shown
from mcflearn._io.files.writing import replacing
from mcflearn._io.models.predictors import predictor_of
from mcflearn._types import Array
from mcflearn._utils.extras import import_extra
from mcflearn.linear_model._features import Features, Rescale, TfIdf
from mcflearn.linear_model._predictor import Predictor
from mcflearn.linear_model._scoring import Link, MissingRule
from mcflearn.tables._blocks import ColumnsBlock, MatrixBlock

# Fixed, since the onnx package's own defaults run ahead of what runtimes accept.
OPSET, IR_VERSION = 17, 8
# A protobuf message cannot reach 2 GiB.
MAX_CONSTANT_BYTES = 2**31 - 2**24


def export_onnx(model: Any, path: str | os.PathLike[str], *, double: bool = False) -> None:
    """Write a model on numeric input as ONNX.

    The input ``X`` has a column for each feature, with NaN where a value is absent. A classifier's
    outputs are ``label`` and ``probabilities``, and a regressor's is ``prediction``. The metadata
    ``columns`` and ``classes`` give their order, as JSON lists.

    Parameters
    ----------
    model : fitted estimator
        One that reads numbers: not texts, images, dates or categories that are words.
    path : str or path
    double : bool, default=False
        Whether the input and the outputs are float64 and not float32.

    Examples
    --------
    >>> import mcflearn
    >>> model = mcflearn.MCFClassifier().fit([[2, 0], [0, 1]], ["a", "b"])
    >>> mcflearn.export_onnx(model, getfixture("tmp_path") / "model.onnx")
    """
    predictor = predictor_of(model)
    graph = _Graph(np.float64 if double else np.float32)
    x, width, columns = _inputs(graph, predictor.features)
    for step in predictor.features.steps:
        x = _step(graph, step, x)
    assert predictor.missing is not None
    scores = _linear(graph, x, predictor.coef.T, predictor.intercept, predictor.missing)
    outputs = _outputs(graph, scores, predictor)
    metadata = {"columns": columns, "classes": predictor.labels}
    proto = graph.finish(width, outputs, {k: json.dumps(v) for k, v in metadata.items() if v})
    with replacing(path) as file:
        file.write(proto.SerializeToString())


class _Graph:
    """``graph("Add", x, 1.0)`` adds a node and returns its output's name."""

    def __init__(self, dtype: Any) -> None:
        self._onnx = import_extra("onnx", "onnx")
        self.dtype = dtype
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._bytes = 0

    def __call__(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = output or f"{operator.lower()}{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def cast(self, x: str, dtype: Any, output: str = "") -> str:
        return self("Cast", x, to=self._type(dtype), output=output)

    def finish(self, width: int, outputs: list[tuple[str, Any, list[int]]], metadata: Any) -> Any:
        helper = self._onnx.helper
        ends = [
            helper.make_tensor_value_info(name, self._type(dtype), ["rows", *shape])
            for name, dtype, shape in [("X", self.dtype, [width]), *outputs]
        ]
        proto = helper.make_model(
            helper.make_graph(self._nodes, "mcflearn", ends[:1], ends[1:], self._constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="mcflearn",
            producer_version=__version__,
        )
        helper.set_model_props(proto, metadata)
        return proto

    def _type(self, dtype: Any) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype({"f": np.float64, "i": np.int64}.get(array.dtype.kind, array.dtype))
        self._bytes += array.nbytes
        if self._bytes > MAX_CONSTANT_BYTES:
            raise InputError("The model's weights are past ONNX's limit of 2 GiB for one file.")
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name


def _inputs(graph: _Graph, features: Features) -> tuple[str, int, list[str]]:
    """The encoded features, the input's width, and its columns if they have names."""
    for block in features.blocks:
        if not isinstance(block, ColumnsBlock | MatrixBlock):
            raise _not_numeric(block.columns[0])
    block, x = features.blocks[0], graph.cast("X", np.float64)
    if isinstance(block, MatrixBlock):
        return x if block.kept is None else graph("Gather", x, block.kept, axis=1), block.width, []
    assert isinstance(block, ColumnsBlock)
    places = {name: place for place, name in enumerate(block.order)}
    parts = []
    if scalars := block.encoding.scalars:
        if dates := [scalar.name for scalar in scalars if scalar.role == "date"]:
            raise _not_numeric(dates[0])
        numbers = graph("Gather", x, [places[scalar.name] for scalar in scalars], axis=1)
        below = graph("Less", numbers, [float(scalar.low) for scalar in scalars])
        above = graph("Greater", numbers, [float(scalar.high) for scalar in scalars])
        numbers = graph("Where", graph("Or", below, above), np.nan, numbers)
        centred = graph("Sub", numbers, [float(scalar.mean) for scalar in scalars])
        parts.append(graph("Div", centred, [float(scalar.scale) for scalar in scalars]))
    for category in filter(lambda category: category.levels, block.encoding.categories):
        try:
            levels = np.array(category.levels, dtype=np.float64).astype(graph.dtype)
        except ValueError:
            raise _not_numeric(category.name) from None
        if len(set(levels)) < len(levels):
            raise InputError(
                f"float32 cannot tell apart the codes in {shown(category.name)}. Use --double."
            )
        column = graph("Gather", x, [places[category.name]], axis=1)
        parts.append(graph.cast(graph("Equal", column, levels), np.float64))
    return graph("Concat", *parts, axis=1), len(places), list(places)


def _not_numeric(column: str) -> InputError:
    return InputError(
        f"ONNX export covers models on numeric input, but this one reads {shown(column)} as text, "
        "images, dates or words."
    )


def _step(graph: _Graph, step: Any, x: str) -> str:
    if isinstance(step, Rescale):
        return graph("Mul", x, step.factors)
    if isinstance(step, TfIdf):
        logs = graph("Mul", graph("Sign", x), graph("Log", graph("Add", graph("Abs", x), 1.0)))
        values = graph("Mul", logs, step.idf)
        known = graph("Where", graph("IsNaN", values), 0.0, values)
        lengths = graph("Sqrt", graph("ReduceSum", graph("Mul", known, known), [1]))
        return graph("Div", values, graph("Where", graph("Greater", lengths, 0.0), lengths, 1.0))
    parts = [graph("Where", graph("IsNaN", x), step.means, x)]
    for layer, scale in zip(step.layers, step.scales, strict=True):
        x = graph("Gather", x, layer.inputs, axis=1)
        x = graph("Tanh", _linear(graph, x, layer.weights, layer.intercept, layer.missing_rule))
        parts.append(graph("Mul", x, scale))
    return graph("Concat", *parts, axis=1)


def _linear(graph: _Graph, x: str, weights: Array, intercept: Array, rule: MissingRule) -> str:
    """`linear_scores`, with the stretch of `MissingRule`, which is 1 in a row without NaN."""
    absent = graph("IsNaN", x)
    centred = graph("Where", absent, 0.0, graph("Sub", x, rule.means))
    share = graph("MatMul", graph.cast(absent, np.float64), rule.importance[:, None])
    lost = graph("Div", graph("Sub", share, float(rule.usual_share)), 1.0 - rule.usual_share)
    shrink = graph("Sub", 1.0, graph("Mul", graph("Clip", lost, 0.0, 1.0), float(rule.redundancy)))
    stretched = graph("Div", graph("MatMul", centred, weights), shrink)
    return graph("Add", stretched, rule.means.astype(np.float64) @ weights + intercept)


def _outputs(graph: _Graph, scores: str, predictor: Predictor) -> list[tuple[str, Any, list[int]]]:
    if predictor.classes is None or predictor.link is None:
        graph.cast(scores, graph.dtype, "prediction")
        return [("prediction", graph.dtype, [len(predictor.coef)])]
    if predictor.link.kind == "sigmoid":
        scores = graph("Mul", scores, [0.0, 1.0])
    classes = predictor.classes
    is_whole = classes.dtype.kind in "biuf" and np.abs(classes.astype(float)).max() < 2**63
    labels = classes.astype(np.int64) if is_whole else np.array(predictor.labels, dtype=object)
    graph("Gather", labels, graph("ArgMax", scores, axis=1, keepdims=0), output="label")
    graph.cast(_probabilities(graph, scores, predictor.link), graph.dtype, "probabilities")
    return [("label", labels.dtype, []), ("probabilities", graph.dtype, [len(classes)])]


def _probabilities(graph: _Graph, scores: str, link: Link) -> str:
    logits = graph("Mul", scores, float(link.scale))
    if link.kind == "ovr":
        tail = graph("Exp", graph("Neg", graph("Abs", logits)))
        logits = graph("Sub", graph("Min", logits, 0.0), graph("Log", graph("Add", tail, 1.0)))
    return graph("Softmax", logits, axis=1)
