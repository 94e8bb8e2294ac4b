"""An encoder's ONNX graph: making its answers repeatable, and running it without file access."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from mcflearn._types import Array
from mcflearn._utils.extras import import_extra

if TYPE_CHECKING:
    from google.protobuf.message import Message
    from onnx import ModelProto, NodeProto

# What a graph may ask for, as functions of the token ids.
INPUTS: dict[str, Callable[[Array], Array]] = {
    "input_ids": np.asarray,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.indices(ids.shape)[1],
}
POOLED_OUTPUT = "sentence_embedding"
OUTPUTS = POOLED_OUTPUT, "last_hidden_state", "token_embeddings"  # in order of preference
# These round to a scale that they take from all the texts in a batch.
BATCH_WIDE_OPERATORS = {"DynamicQuantizeLinear", "DynamicQuantizeMatMul", "DynamicQuantizeLSTM"}
# The one operator of ONNX Runtime that opens a file: it loads a compiled model by its path.
FILE_OPERATOR = "EPContext"
SILENT = 4  # ONNX Runtime's log level for fatal errors only; the others reach us as exceptions


class Session:
    """Runs a graph on the calling thread. Several threads may share one.

    Attributes
    ----------
    output : str
        The name of the output that ``run`` returns.
    takes_batches : bool
        Whether texts of equal length can run together without changing each other's results.
    """

    def __init__(self, graph: bytes) -> None:
        runtime = import_extra("onnxruntime", "encoder")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = SILENT
        # Otherwise the runtime guesses the format, and might read other parts than those checked.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        model = _self_contained(graph)
        self._session = runtime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
        )
        inputs = self._session.get_inputs()
        if unknown := [each.name for each in inputs if each.name not in INPUTS]:
            raise ValueError(f"its graph takes {unknown[0]!r}, which is no input of a text encoder")
        self._types = {each.name: _numpy_type(each.type) for each in inputs}
        outputs = [each.name for each in self._session.get_outputs()]
        self.output = next((name for name in OUTPUTS if name in outputs), outputs[0])
        if self.output == "logits":
            raise ValueError("its graph gives a task's scores (logits), not a text's vector")
        operators = {getattr(part, "op_type", None) for part in _parts(model)}
        is_fixed = any(each.shape[:1] == [1] for each in inputs)
        self.takes_batches = not is_fixed and operators.isdisjoint(BATCH_WIDE_OPERATORS)

    def run(self, ids: Array) -> Array:
        """Return the output for token ids of shape (n_texts, n_tokens), with no padding."""
        feed = {name: INPUTS[name](ids).astype(kind) for name, kind in self._types.items()}
        return self._session.run([self.output], feed)[0]


def _numpy_type(name: str) -> np.dtype:
    """From the runtime's name for a type, such as ``tensor(int64)``."""
    element = name.removeprefix("tensor(").removesuffix(")")
    return np.dtype(np.float32 if element == "float" else element)


def with_float_arithmetic(graph: bytes) -> bytes:
    """Keep a dynamically quantised graph's 8-bit weights, but multiply by them in float32.

    Such a graph rounds its activations to a scale that it takes from the whole batch, so a text's
    vector depends on its neighbours. Even alone, rounding amplifies last-bit differences between
    runtimes. Either moves MiniLM's unit vectors by about 0.02 in a coordinate; this, by 1e-7.
    """
    onnx = import_extra("onnx", "encoder")
    model = _self_contained(graph)
    rounded = _activations_only_multiplied(list(model.graph.node))
    nodes = []
    for node in model.graph.node:
        if node.op_type == "DynamicQuantizeLinear" and node.output[0] in rounded:
            one = onnx.numpy_helper.from_array(np.array(1, dtype=np.float32))
            nodes.append(onnx.helper.make_node("Identity", node.input, [node.output[0]]))
            nodes.append(onnx.helper.make_node("Constant", [], [node.output[1]], value=one))
        elif node.op_type == "MatMulInteger" and node.input[0] in rounded:
            nodes += _float_product(node)
        else:
            nodes.append(node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    model.graph.ClearField("value_info")  # it lists the old, integer types
    return model.SerializeToString()


def _activations_only_multiplied(nodes: list["NodeProto"]) -> set[str]:
    """Return the rounded activations that serve only as the left factor of integer products."""
    other_uses = {
        name
        for node in nodes
        for name in (node.input[1::2] if node.op_type == "MatMulInteger" else node.input)
    }
    return {
        node.output[0]
        for node in nodes
        if node.op_type == "DynamicQuantizeLinear" and other_uses.isdisjoint(node.output[::2])
    }


def _float_product(node: "NodeProto") -> list["NodeProto"]:
    """Return nodes for ``activations @ (weights - zero_point)`` in place of a MatMulInteger."""
    onnx = import_extra("onnx", "encoder")
    make, result = onnx.helper.make_node, node.output[0]
    weights, zero, centred = (f"{result}/{part}" for part in ("weights", "zero", "centred"))
    nodes = [make("Cast", [node.input[1]], [weights], to=onnx.TensorProto.FLOAT)]
    if any(node.input[3:]):
        nodes.append(make("Cast", [node.input[3]], [zero], to=onnx.TensorProto.FLOAT))
        nodes.append(make("Sub", [weights, zero], [centred]))
        weights = centred
    return [*nodes, make("MatMul", [node.input[0], weights], [result])]


def _self_contained(graph: bytes) -> "ModelProto":
    """Parse a graph, and refuse it if any part of it names another file."""
    onnx = import_extra("onnx", "encoder")
    model = onnx.ModelProto.FromString(graph)
    # A newer runtime could act on fields that this parser cannot see, or on options in metadata.
    model.DiscardUnknownFields()
    model.ClearField("metadata_props")
    for part in _parts(model):
        external = isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data)
        if external or (isinstance(part, onnx.NodeProto) and part.op_type == FILE_OPERATOR):
            raise ValueError("its graph refers to other files, and must hold all of its weights")
    return model


def _parts(message: "Message") -> Iterator["Message"]:
    """Yield a message and all within it: subgraphs, functions, attributes, sparse tensors."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(part)
