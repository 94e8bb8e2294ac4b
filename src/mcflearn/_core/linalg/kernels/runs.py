"""Panels whose lanes are consecutive non-zeros of one sparse row, for problems with one output.

Nothing here uses the processor's gather instructions, which are slower than separate loads.
"""

from collections.abc import Iterator
from itertools import islice

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature

from mcflearn._core.linalg.kernels.arithmetic import BIT, broadcast
from mcflearn._core.linalg.kernels.lanes import Panel, Typed, Values, intrinsic

RUN = 16
# Addresses are read so many at a time, ahead of their stores. All would not fit in registers.
GROUP = 4
FLOATS = Panel(types.float32, RUN)
VECTOR, PAIR = ir.VectorType(ir.FloatType(), RUN), ir.VectorType(ir.FloatType(), 2)


def _element(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Array, array: ir.Value, at: ir.Value
) -> ir.Value:
    """The address of the ``at``-th number of a contiguous array."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _shuffle(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, lanes: list[int]) -> ir.Value:
    return builder.shuffle_vector(a, b, ir.VectorType(cgutils.int32_t, len(lanes))(lanes))


def _pair_addresses(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
) -> Iterator[ir.Value]:
    """Of ``sums[indices[start + i]]`` for each lane i, given (sums, indices, start, ...)."""
    sums, indices, start = arguments[:3]
    first = _element(context, builder, signature.args[0], sums, start.type(0))
    first = builder.bitcast(first, PAIR.as_pointer())
    columns = _element(context, builder, signature.args[1], indices, start)
    rows = (builder.load(builder.gep(columns, [start.type(i)])) for i in range(RUN))
    return (builder.gep(first, [builder.zext(row, start.type)]) for row in rows)


@intrinsic
def load_run(typing: Context, values: types.Array, start: types.Type) -> Typed:
    """``values[start : start + RUN]``."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        address = _element(context, builder, values, *arguments)
        return builder.load(builder.bitcast(address, VECTOR.as_pointer()), align=4)

    return FLOATS(values, types.int64), generate


@intrinsic
def store_run(typing: Context, values: types.Array, start: types.Type, run: Panel) -> Typed:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> None:
        address = _element(context, builder, values, *arguments[:2])
        builder.store(arguments[2], builder.bitcast(address, VECTOR.as_pointer()), align=4)

    return types.void(values, types.int64, FLOATS), generate


@intrinsic
def lanes_between(typing: Context, first: types.Type, stop: types.Type) -> Typed:
    """The mask of lanes ``first <= i < stop``."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        lanes = ir.VectorType(cgutils.int32_t, RUN)(list(range(RUN)))
        low, high = (broadcast(builder, bound, RUN) for bound in arguments)
        return builder.and_(
            builder.icmp_signed(">=", lanes, low), builder.icmp_signed("<", lanes, high)
        )

    return Panel(BIT, RUN)(types.int32, types.int32), generate


@intrinsic
def gather_pairs(
    typing: Context, sums: types.Array, indices: types.Array, start: types.Type
) -> Typed:
    """The two columns of ``sums[indices[start : start + RUN]]``."""
    result = types.UniTuple(FLOATS, 2)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        # Moved as one 64-bit number, a pair takes one instruction.
        pairs = ir.VectorType(ir.DoubleType(), RUN)(None)
        for lane, address in enumerate(_pair_addresses(context, builder, signature, arguments)):
            pair = builder.load(builder.bitcast(address, ir.DoubleType().as_pointer()), align=4)
            pairs = builder.insert_element(pairs, pair, cgutils.int32_t(lane))
        flat = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * RUN))
        columns = [_shuffle(builder, flat, flat, list(range(k, 2 * RUN, 2))) for k in (0, 1)]
        return context.make_tuple(builder, result, columns)

    return result(sums, indices, types.int64), generate


@intrinsic
def add_pairs(
    typing: Context,
    sums: types.Array,
    indices: types.Array,
    start: types.Type,
    first: Panel,
    second: Panel,
) -> Typed:
    """Add to the two columns of ``sums[indices[start : start + RUN]]``. Indices may repeat."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> None:
        interleaved = [i // 2 + i % 2 * RUN for i in range(2 * RUN)]
        changes = _shuffle(builder, arguments[3], arguments[4], interleaved)
        addresses = _pair_addresses(context, builder, signature, arguments)
        for first in range(0, RUN, GROUP):
            group = list(islice(addresses, GROUP))
            for lane, address in enumerate(group, first):
                change = _shuffle(builder, changes, changes, [2 * lane, 2 * lane + 1])
                builder.store(
                    builder.fadd(builder.load(address, align=4), change), address, align=4
                )

    return types.void(sums, indices, types.int64, FLOATS, FLOATS), generate


@intrinsic
def total(typing: Context, run: Panel) -> Typed:
    """The sum of the lanes, in every lane."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        value, distance = arguments[0], RUN // 2
        while distance:
            swapped = _shuffle(builder, value, value, [lane ^ distance for lane in range(RUN)])
            value, distance = builder.fadd(value, swapped), distance // 2
        return value

    return run(run), generate


@intrinsic
def per_output(typing: Context, panel: Panel, lanes: types.UniTuple) -> Typed:
    """The panel as it is, or its first lane if there is only one output."""
    if len(lanes) > 1:
        return panel(panel, lanes), lambda _, __, ___, arguments: arguments[0]
    return panel.dtype(panel, lanes), lambda _, builder, __, arguments: builder.extract_element(
        arguments[0], cgutils.int32_t(0)
    )
