"""Machine instructions that Numba has no name for."""

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature

from mcflearn._core.linalg.kernels.lanes import Values, emit_prefetch, intrinsic


@intrinsic
def lowest_bit(typing: Context, bits: types.Integer) -> tuple[Signature, object]:
    """The position of the lowest bit that is set. There must be one."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, at: Values) -> ir.Value:
        return builder.cttz(at[0], cgutils.true_bit)

    return bits(bits), generate


@intrinsic
def eight_bytes(
    typing: Context, data: types.Buffer, start: types.Integer
) -> tuple[Signature, object]:
    """``data[start:start + 8]`` as one integer, with the first byte lowest."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, at: Values) -> ir.Value:
        first = builder.gep(context.make_array(data)(context, builder, at[0]).data, [at[1]])
        return builder.load(builder.bitcast(first, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(data, types.intp), generate


@intrinsic
def will_read(
    typing: Context, array: types.Array, index: types.Integer
) -> tuple[Signature, object]:
    """Start to fetch ``array.flat[index]`` of a C-ordered array. An index past its end is safe."""

    def generate(context: BaseContext, builder: ir.IRBuilder, _: Signature, at: Values) -> None:
        element = builder.gep(context.make_array(array)(context, builder, at[0]).data, [at[1]])
        emit_prefetch(builder, element, for_writing=False)

    return types.void(array, types.intp), generate
