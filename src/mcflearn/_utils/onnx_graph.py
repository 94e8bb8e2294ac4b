"""An ONNX graph under construction, to which each part of a model adds its own nodes."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from mcflearn import __version__
from mcflearn._io.files.errors import InputError, shown
from mcflearn._utils.extras import import_extra

if TYPE_CHECKING:
    from onnx import NodeProto, TensorProto, ValueInfoProto

# Fixed, since the onnx package's own defaults run ahead of what runtimes accept.
OPSET, ML_OPSET, IR_VERSION = 17, 2, 8
# A protobuf message cannot reach 2 GiB.
MAX_CONSTANT_BYTES = 2**31 - 2**24


class Graph:
    """``graph("Add", x, 1.0)`` adds a node and returns its output's name.

    The input ``X`` and the outputs have the type ``dtype``; all between is float64. ``columns``
    names the columns of ``X``, unless they are known only by position. The inputs ``categories``
    and ``dates`` exist if a part asks for them, and `other_columns` names their columns.
    """

    def __init__(self, dtype: type[np.floating], columns: Sequence[str]) -> None:
        self._onnx = import_extra("onnx", "onnx")
        self.dtype = dtype
        self._places = {name: place for place, name in enumerate(columns)}
        self._width = len(columns)
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._outputs: list[ValueInfoProto] = []
        self._bytes = 0
        self.other_columns: dict[str, list[str]] = {"categories": [], "dates": []}

    @cached_property
    def _input(self) -> str:
        return self.cast("X", np.float64)

    def __call__(self, operator: str, *inputs: str | ArrayLike, **attributes: object) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator.lower()}{len(self._nodes)}"
        self._nodes.append(self._onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def columns(self, names: Sequence[str]) -> str:
        """The input's columns of these names."""
        return self("Gather", self._input, [self._places[name] for name in names], axis=1)

    def dates(self, name: str) -> str:
        """A column of days since 1970, which float32 could not hold to the minute."""
        return self._other_column("dates", name)

    def words(self, name: str, codes: Mapping[str, float]) -> str:
        """A column of strings as small whole numbers. Those that are not listed give NaN."""
        found = self(
            "LabelEncoder",
            self._other_column("categories", name),
            domain="ai.onnx.ml",
            keys_strings=[word.encode(errors="replace") for word in codes],
            values_floats=list(codes.values()),
            default_float=np.nan,
        )
        return self.cast(found, np.float64)

    def clip(self, x: str, low: ArrayLike, high: ArrayLike) -> str:
        """Unlike ONNX's own Clip, this is sure to keep NaN, and takes a bound for each column."""
        x = self("Where", self("Less", x, low), low, x)
        return self("Where", self("Greater", x, high), high, x)

    def matrix(self, width: int) -> str:
        """The whole input, as this many columns without names."""
        self._width = width
        return self._input

    def cast(self, x: str, dtype: DTypeLike) -> str:
        return self("Cast", x, to=self._type(dtype))

    def output(
        self, name: str, x: str, shape: Sequence[int], dtype: DTypeLike | None = None
    ) -> None:
        """``shape`` is that of one row. Without ``dtype``, x is cast to the graph's own."""
        if dtype is None:
            x, dtype = self.cast(x, self.dtype), self.dtype
        self._nodes.append(self._onnx.helper.make_node("Identity", [x], [name]))
        self._outputs.append(self._declared(name, dtype, shape))

    def serialized(self, classes: Sequence[str]) -> bytes:
        helper, others = self._onnx.helper, self.other_columns
        inputs = [
            self._declared(name, dtype, [width])
            for name, dtype, width in (
                ("X", self.dtype, self._width),
                ("categories", object, len(others["categories"])),
                ("dates", np.float64, len(others["dates"])),
            )
            if width
        ]
        opsets = {"": OPSET} | ({"ai.onnx.ml": ML_OPSET} if others["categories"] else {})
        model = helper.make_model(
            helper.make_graph(self._nodes, "mcflearn", inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
            ir_version=IR_VERSION,
            producer_name="mcflearn",
            producer_version=__version__,
        )
        metadata = {"columns": list(self._places), "classes": classes, **others}
        helper.set_model_props(model, {k: json.dumps(v) for k, v in metadata.items() if v})
        return model.SerializeToString()

    def _other_column(self, input_name: str, column: str) -> str:
        if column not in (columns := self.other_columns[input_name]):
            columns.append(column)
        return self("Gather", input_name, [columns.index(column)], axis=1)

    def _declared(self, name: str, dtype: DTypeLike, shape: Sequence[int]) -> "ValueInfoProto":
        return self._onnx.helper.make_tensor_value_info(name, self._type(dtype), ["rows", *shape])

    def _type(self, dtype: DTypeLike) -> int:
        return self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _constant(self, value: ArrayLike) -> str:
        array = np.asarray(value)
        array = array.astype({"f": np.float64, "i": np.int64}.get(array.dtype.kind, array.dtype))
        self._bytes += array.nbytes
        if self._bytes > MAX_CONSTANT_BYTES:
            raise InputError("The model's weights are past ONNX's limit of 2 GiB for one file.")
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name


def not_numeric(column: str) -> InputError:
    return InputError(
        f"ONNX export covers numbers, dates and categories, but this model reads {shown(column)} "
        "as text or images."
    )
