"""Short SIMD vectors for kernels, so that one loop serves one output or sixteen at a time.

Numba does not vectorise a short inner loop over outputs, so kernels load and store whole *panels*
of an array's row instead. The panel's width is the length of a dummy tuple, ``lanes``, which makes
it part of the kernel's signature. At width 1 a panel is a plain number. LLVM splits a panel into
whatever registers the processor has.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.typing import Context, Signature
from numba.extending import models, register_model

# Callers leave out an intrinsic's first argument, which type checkers cannot know.
intrinsic: Any = extending.intrinsic
# An intrinsic's arguments, in the code that it generates.
Values: TypeAlias = Sequence[ir.Value]
# What an intrinsic returns: its signature and its code generator, or None for the wrong types.
Typed: TypeAlias = tuple[Signature, Callable[..., ir.Value | None]] | None
# A tuple of zeros whose length is a panel's width.
Lanes: TypeAlias = tuple[int, ...]
# A panel as a kernel sees it. It exists only in compiled code, so Python has no class for it.
Floats: TypeAlias = Any


class Panel(types.Type):
    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Panel({dtype}, {width})")


@register_model(Panel)
class _PanelModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, panel: Panel) -> None:
        element = manager.lookup(panel.dtype).get_value_type()
        # Without AVX-512, LLVM carries 12 lanes round a loop as 12 scalars, so it gets 16.
        power_of_two = 1 << (panel.width - 1).bit_length()
        super().__init__(manager, panel, ir.VectorType(element, power_of_two))


def _resized(builder: ir.IRBuilder, value: ir.Value, wanted: ir.Type) -> ir.Value:
    """Between a panel as it is stored and as it is computed with, which may have spare lanes."""
    if value.type == wanted:
        return value
    lanes = ir.VectorType(cgutils.int32_t, wanted.count)(list(range(wanted.count)))
    return builder.shuffle_vector(value, value.type(ir.Undefined), lanes)


def _panel_type(dtype: types.Type, width: int) -> types.Type:
    return dtype if width == 1 else Panel(dtype, width)


def _address(
    context: BaseContext,
    builder: ir.IRBuilder,
    kinds: Sequence[types.Type],
    arguments: Values,
    panel_type: types.Type,
) -> ir.Value:
    """Where ``matrix[row, panel * width]`` lies, given (matrix, row, panel, ...)."""
    matrix = context.make_array(kinds[0])(context, builder, arguments[0])
    row, panel = (context.cast(builder, arguments[i], kinds[i], types.intp) for i in (1, 2))
    width = row.type(getattr(panel_type, "width", 1))
    n_rows, n_columns = cgutils.unpack_tuple(builder, matrix.shape)
    column = builder.mul(panel, width)
    if context.enable_boundscheck:
        last = builder.add(column, builder.sub(width, row.type(1)))
        cgutils.do_boundscheck(context, builder, row, n_rows, 0)
        cgutils.do_boundscheck(context, builder, last, n_columns, 1)
    # A constant stride lets LLVM vectorise the one-output case across rows.
    stride = n_columns if isinstance(panel_type, Panel) else width
    element = builder.gep(matrix.data, [builder.add(builder.mul(row, stride), column)])
    if not isinstance(panel_type, Panel):
        return element
    stored = ir.VectorType(context.get_value_type(panel_type.dtype), panel_type.width)
    return builder.bitcast(element, stored.as_pointer())


def _is_matrix(kind: types.Type) -> bool:
    return isinstance(kind, types.Array) and kind.ndim == 2 and kind.layout == "C"


@intrinsic
def load(
    typing: Context, matrix: types.Array, row: types.Type, panel: types.Type, lanes: types.UniTuple
) -> Typed:
    result = _panel_type(matrix.dtype, len(lanes))

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        address = _address(context, builder, signature.args, arguments, result)
        stored = builder.load(
            address, align=context.get_abi_sizeof(context.get_value_type(matrix.dtype))
        )
        return _resized(builder, stored, context.get_value_type(result))

    return (result(matrix, row, panel, lanes), generate) if _is_matrix(matrix) else None


@intrinsic
def store(
    typing: Context, matrix: types.Array, row: types.Type, panel: types.Type, value: types.Type
) -> Typed:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> None:
        address = _address(context, builder, signature.args, arguments, value)
        stored = _resized(builder, arguments[3], address.type.pointee)
        builder.store(
            stored, address, align=context.get_abi_sizeof(context.get_value_type(matrix.dtype))
        )

    fits = _is_matrix(matrix) and getattr(value, "dtype", value) == matrix.dtype
    return (types.void(matrix, row, panel, value), generate) if fits else None


def emit_prefetch(builder: ir.IRBuilder, address: ir.Value, for_writing: bool) -> None:
    pointer, number = cgutils.voidptr_t, cgutils.int32_t
    kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
    nearest_cache, as_data = number(3), number(1)
    builder.call(
        builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind),
        [builder.bitcast(address, pointer), number(int(for_writing)), nearest_cache, as_data],
    )


@intrinsic
def prefetch(
    typing: Context, matrix: types.Array, row: types.Type, panel: types.Type, lanes: types.UniTuple
) -> Typed:
    """Start to fetch a panel that will soon be written."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> None:
        panel_type = _panel_type(matrix.dtype, len(lanes))
        address = _address(context, builder, signature.args, arguments, panel_type)
        emit_prefetch(builder, address, for_writing=True)

    return types.void(matrix, row, panel, lanes), generate


@intrinsic
def zeros(typing: Context, like: types.Array, lanes: types.UniTuple) -> Typed:
    result = _panel_type(like.dtype, len(lanes))
    return result(like, lanes), lambda context, *_: context.get_value_type(result)(None)


@intrinsic
def count_panels(typing: Context, matrix: types.Array, lanes: types.UniTuple) -> Typed:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        shape = context.make_array(matrix)(context, builder, arguments[0]).shape
        n_columns = builder.extract_value(shape, 1)
        width = n_columns.type(len(lanes))
        return width if len(lanes) == 1 else builder.udiv(n_columns, width)

    return types.intp(matrix, lanes), generate


@intrinsic
def widen(typing: Context, value: types.Type) -> Typed:
    """The same panel in float64, for long sums."""
    result = _panel_type(types.float64, getattr(value, "width", 1))

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        wide = context.get_value_type(result)
        return arguments[0] if value == result else builder.fpext(arguments[0], wide)

    return result(value), generate


def _reduced(
    builder: ir.IRBuilder, value: ir.Value, width: int, combine: Callable[..., ir.Value]
) -> ir.Value:
    """Combine the first ``width`` lanes: by halves while that is possible, and then one by one."""

    def lanes(start: int, count: int) -> ir.Value:
        chosen = ir.VectorType(cgutils.int32_t, count)(list(range(start, start + count)))
        return builder.shuffle_vector(value, value, chosen)

    while width % 2 == 0:
        width //= 2
        value = combine(lanes(0, width), lanes(width, width))
    return reduce(
        combine, (builder.extract_element(value, cgutils.int32_t(i)) for i in range(width))
    )


@intrinsic
def add_up(typing: Context, value: types.Type) -> Typed:
    """The sum of a panel's lanes."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        if not isinstance(value, Panel):
            return arguments[0]
        return _reduced(builder, arguments[0], value.width, builder.fadd)

    return getattr(value, "dtype", value)(value), generate


@intrinsic
def largest(typing: Context, value: Panel) -> Typed:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        def larger(a: ir.Value, b: ir.Value) -> ir.Value:
            return builder.select(builder.fcmp_ordered(">", b, a), b, a)

        return _reduced(builder, arguments[0], value.width, larger)

    return value.dtype(value), generate


@intrinsic
def value_at(typing: Context, values: types.Array, index: types.Type, like: types.Array) -> Typed:
    """``values[index]`` in the precision of the array ``like``, or 1 if ``values`` is None."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        if isinstance(values, types.NoneType):
            return context.get_constant(like.dtype, 1)
        array = context.make_array(values)(context, builder, arguments[0])
        position = context.cast(builder, arguments[1], index, types.intp)
        address = cgutils.get_item_pointer(
            context, builder, values, array, [position], boundscheck=context.enable_boundscheck
        )
        return context.cast(builder, builder.load(address), values.dtype, like.dtype)

    return like.dtype(values, index, like), generate
