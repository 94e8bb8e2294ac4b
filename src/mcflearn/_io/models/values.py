"""Python values to JSON and back. Whatever JSON lacks is an object with a ``type``."""

import math
import os
import re
from typing import Any

import numpy as np

from mcflearn._io.models.archive import Archive
from mcflearn._io.models.records import (
    StoredObject,
    StoredPart,
    UnknownNameError,
    Unsaved,
    as_stored,
)
from mcflearn._io.models.registry import OBJECTS, listed_name
from mcflearn._types import Array, Matrix
from mcflearn._utils.schema import Part, conforms, require

_LONG_STRING = 4096
# Little-endian, and without objects or fields, so that any bytes are a valid array.
_DTYPE = re.compile(r"[<|](?:b1|[iu][1248]|f[248]|[US][1-9]\d{0,8}|[Mm]8(?:\[\w{1,6}\])?)")
# A range or an empty array can declare any length, which whoever lists its items then pays for.
_BYTES_PER_ITEM = 64


class Encoder:
    """``members`` collects the bytes that the JSON refers to by position."""

    def __init__(self) -> None:
        self.members: list[memoryview] = []

    def encode(self, value: Any, is_parameter: bool = False) -> Any:
        def each(items: Any) -> list[Any]:
            return [self.encode(item, is_parameter) for item in items]

        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, np.generic):
            return {"type": "scalar", "value": self._array(np.asarray(value))}
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        if isinstance(value, str) and len(value) > _LONG_STRING:
            return {"type": "text", "data": self._add(value.encode(errors="surrogatepass"))}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return each(value)
        if isinstance(value, tuple):
            return {"type": "tuple", "items": each(value)}
        if isinstance(value, dict):
            return {"type": "dict", "keys": each(value), "values": each(value.values())}
        if isinstance(value, slice | range):
            return {
                "type": type(value).__name__,
                "items": each([value.start, value.stop, value.step]),
            }
        if getattr(value, "format", None) == "csc" and hasattr(value, "indptr"):
            arrays = each([value.data, value.indices, value.indptr])
            return {"type": "csc", "shape": value.shape, "items": arrays}
        if hasattr(value, "__array__") and hasattr(value, "shape"):
            array = np.asarray(value)
            if array.dtype.kind in "OT":
                return {"type": "objects", "shape": array.shape, "items": each(array.flat)}
            return self._array(array)
        return self._object(value, is_parameter)

    def _object(self, value: Any, is_parameter: bool) -> Any:
        from mcflearn.noise import Noise

        name = listed_name(value)
        if name is not None and isinstance(value, Part):
            fields = {}
            for field, expected in value.schema.fields.items():
                # What the loader would refuse is better refused now.
                require(conforms(item := getattr(value, field), expected), f"{name}.{field}")
                fields[field] = self.encode(item)
            return {"type": name, "fields": fields}
        # Predictions never depend on a noise or a parameter, unless it is a step of a pipeline.
        optional = isinstance(value, Noise) or (is_parameter and not hasattr(value, "fit"))
        if name is None and optional:
            return self.encode(Unsaved(getattr(value, "__name__", type(value).__name__)))
        stored = value if isinstance(value, StoredObject) else as_stored(value, OBJECTS)
        return {
            "type": stored.name,
            "parameters": {key: self.encode(v, True) for key, v in stored.parameters.items()},
            "attributes": {key: self.encode(v) for key, v in stored.attributes.items()},
        }

    def _array(self, array: Array) -> dict[str, Any]:
        # Weights are often a transpose, whose layout decides both speed and rounding.
        order: Any = "F" if np.isfortran(array) else "C"
        flat = array.astype(array.dtype.newbyteorder("<"), copy=False).ravel(order)
        if not _DTYPE.fullmatch(flat.dtype.str):
            raise ValueError(f"A model file cannot hold an array of dtype {array.dtype}.")
        described = {"type": "array", "dtype": flat.dtype.str, "shape": array.shape, "order": order}
        return described | {"data": self._add(flat.view(np.uint8))}

    def _add(self, data: Any) -> int:
        self.members.append(memoryview(data))
        return len(self.members) - 1


class Decoder:
    """Gives records in place of objects, so that it looks up no name from the file."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._used: set[str] = set()

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        match kind := node["type"]:
            case "array":
                return self._array(node)
            case "scalar":
                return self._array(node["value"]).reshape(())[()]
            case "float":
                return float(node["value"])
            case "text":
                data = self._read(node)
                # One wide character makes Python spend four bytes on each of the others.
                self._archive.reserve(4 * len(data))
                return data.decode(errors="surrogatepass")
            case "tuple":
                return tuple(self.decode(node["items"]))
            case "dict":
                keys, values = self.decode(list(node["keys"])), self.decode(list(node["values"]))
                return dict(zip(keys, values, strict=True))
            case "slice":
                return slice(*self.decode(list(node["items"])))
            case "range":
                numbers = range(*self.decode(list(node["items"])))
                self._archive.reserve(_BYTES_PER_ITEM * len(numbers))
                return numbers
            case "objects":
                items = self.decode(list(node["items"]))
                return self._charged(np.fromiter(items, object, len(items)).reshape(node["shape"]))
            case "csc":
                return self._csc(node)
        if "fields" in node:
            return StoredPart(kind, self._by_name(node["fields"]))
        if "parameters" not in node:
            raise UnknownNameError(f"holds a {str(kind)[:40]!r}")
        parameters, attributes = map(self._by_name, (node["parameters"], node["attributes"]))
        return StoredObject(kind, parameters, attributes)

    def _by_name(self, nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decode(node) for name, node in nodes.items()}

    def _csc(self, node: dict[str, Any]) -> Matrix:
        from scipy import sparse

        values, rows, ends = map(self._array, node["items"])
        n_rows, n_columns = node["shape"]
        require(rows.dtype.kind == ends.dtype.kind == "i", "sparse indices")
        require(ends.shape == (n_columns + 1,) and values.shape == rows.shape, "sparse indices")
        rising = ends[0] == 0 and (ends[1:] >= ends[:-1]).all() and rows.shape == (ends[-1],)
        require(rising and ((rows >= 0) & (rows < n_rows)).all(), "sparse indices")
        return sparse.csc_matrix((values, rows, ends), (n_rows, n_columns))

    def _array(self, node: dict[str, Any]) -> Array:
        if not _DTYPE.fullmatch(node["dtype"]):
            raise ValueError("an array has an unknown dtype")
        flat = np.frombuffer(self._read(node), node["dtype"])
        if flat.dtype.kind == "U" and flat.view("<u4").max(initial=0) > 0x10FFFF:
            raise ValueError("an array of strings is not Unicode")
        return self._charged(flat.reshape(node["shape"], order=node["order"]))

    def _charged(self, array: Array) -> Array:
        if not array.size:
            self._archive.reserve(_BYTES_PER_ITEM * math.prod(n or 1 for n in array.shape))
        return array

    def _read(self, node: dict[str, Any]) -> bytearray:
        # Each member counts against the limit once, so it may be read once.
        if (name := f"data/{node['data']}") in self._used:
            raise ValueError(f"{name} is used twice")
        self._used.add(name)
        return self._archive.read(name)
