"""Lane-by-lane arithmetic on panels. A number beside a panel stands for itself in every lane.

Importing this module makes ``+ - * / < > &``, ``abs``, ``min`` and ``max`` work on panels inside
kernels.
"""

import math
import operator
from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context, Signature
from numba.extending import lower_builtin, type_callable

from mcflearn._core.linalg.kernels.lanes import Panel, Typed, Values, intrinsic

BIT = types.boolean
LOG_2 = math.log(2)
# Highest power first: the Taylor series of exp(r), and of log((1 + z) / (1 - z)) / z in z^2.
EXP_SERIES = tuple(1 / n for n in (720, 120, 24, 6, 2, 1, 1))
LOG_SERIES = tuple(2 / n for n in (9, 7, 5, 3, 1))
# The layout of a float32, and the bits of sqrt(1/2).
MANTISSA_BITS, EXPONENT_BIAS, ROOT_HALF_BITS = 23, 127, 0x3F3504F3


def broadcast(builder: ir.IRBuilder, number: ir.Value, count: int) -> ir.Value:
    """LLVM code for a vector that holds one number ``count`` times."""
    empty = ir.VectorType(number.type, count)(None)
    first = builder.insert_element(empty, number, cgutils.int32_t(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(cgutils.int32_t, count)(None))


def _as_panel(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, kind: types.Type, panel: Panel
) -> ir.Value:
    if isinstance(kind, Panel):
        return value
    number = context.cast(builder, value, kind, panel.dtype)
    return broadcast(builder, number, context.get_value_type(panel).count)


def _call(builder: ir.IRBuilder, name: str, value: ir.Value) -> ir.Value:
    """LLVM code for one of its own functions of a float32 vector."""
    kind = ir.FunctionType(value.type, [value.type])
    name = f"llvm.{name}.v{value.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


def _define(
    symbol: Callable[..., object], emit: Callable[..., ir.Value], gives_mask: bool = False
) -> None:
    """Give a function of two values a meaning where either is a panel."""

    def typer(left: types.Type, right: types.Type) -> Panel | None:
        panel = left if isinstance(left, Panel) else right
        if not isinstance(panel, Panel):
            return None
        return Panel(BIT, panel.width) if gives_mask else panel

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        panel = next(kind for kind in signature.args if isinstance(kind, Panel))
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_panel(context, builder, *pair, panel) for pair in pairs))

    type_callable(symbol)(lambda _: typer)
    for kinds in (Panel, Panel), (Panel, types.Number), (types.Number, Panel):
        lower_builtin(symbol, *kinds)(generate)


for _symbols, _instruction in [
    ((operator.add, operator.iadd), ir.IRBuilder.fadd),
    ((operator.sub, operator.isub), ir.IRBuilder.fsub),
    ((operator.mul, operator.imul), ir.IRBuilder.fmul),
    ((operator.truediv,), ir.IRBuilder.fdiv),
    ((operator.and_,), ir.IRBuilder.and_),
]:
    for _symbol in _symbols:
        _define(_symbol, _instruction)
_define(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), gives_mask=True)
_define(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), gives_mask=True)
# These return the first argument if it is NaN, so that a failure is not hidden.
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))
type_callable(abs)(lambda _: lambda value: value if isinstance(value, Panel) else None)
lower_builtin(abs, Panel)(lambda _, builder, __, arguments: _call(builder, "fabs", arguments[0]))


@intrinsic
def filled(typing: Context, number: types.Type, like: Panel) -> Typed:
    """A panel like ``like`` with the number in every lane. A panel is left as it is."""
    return like(number, like), lambda context, builder, _, arguments: _as_panel(
        context, builder, arguments[0], number, like
    )


@intrinsic
def where(typing: Context, mask: Panel, chosen: types.Type, other: types.Type) -> Typed:
    """``np.where`` for float32."""
    result = Panel(types.float32, mask.width)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        pairs = zip(arguments[1:], (chosen, other), strict=True)
        return builder.select(
            arguments[0], *(_as_panel(context, builder, *p, result) for p in pairs)
        )

    return result(mask, chosen, other), generate


@intrinsic
def any_lane(typing: Context, mask: Panel) -> Typed:
    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        bits = builder.bitcast(arguments[0], ir.IntType(arguments[0].type.count))
        # A panel of 12 is computed in 16 lanes, and the spare ones hold anything.
        used = builder.and_(bits, bits.type((1 << mask.width) - 1))
        return builder.icmp_unsigned("!=", used, bits.type(0))

    return BIT(mask), generate


@intrinsic
def sqrt(typing: Context, value: Panel) -> Typed:
    return value(value), lambda _, builder, __, arguments: _call(builder, "sqrt", arguments[0])


def _polynomial(builder: ir.IRBuilder, coefficients: tuple[float, ...], x: ir.Value) -> ir.Value:
    total = x.type([coefficients[0]] * x.type.count)
    for coefficient in coefficients[1:]:
        total = builder.fadd(builder.fmul(total, x), x.type([coefficient] * x.type.count))
    return total


@intrinsic
def exp(typing: Context, value: Panel) -> Typed:
    """For float32 between -87 and 88, to within 3e-7 and the rounding of the argument."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        # exp(x) = 2^n exp(r), with n whole and |r| <= log(2) / 2.
        (x,) = arguments
        count = x.type.count
        integers = ir.VectorType(cgutils.int32_t, count)
        n = _call(builder, "rint", builder.fmul(x, x.type([1 / LOG_2] * count)))
        r = builder.fsub(x, builder.fmul(n, x.type([LOG_2] * count)))
        biased = builder.add(builder.fptosi(n, integers), integers([EXPONENT_BIAS] * count))
        power = builder.bitcast(builder.shl(biased, integers([MANTISSA_BITS] * count)), x.type)
        return builder.fmul(_polynomial(builder, EXP_SERIES, r), power)

    return value(value), generate


@intrinsic
def log(typing: Context, value: Panel) -> Typed:
    """For positive, normal float32."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: Values
    ) -> ir.Value:
        # x = 2^n (1 + z) / (1 - z), with the fraction between sqrt(1/2) and sqrt(2).
        (x,) = arguments
        count = x.type.count
        integers = ir.VectorType(cgutils.int32_t, count)
        bits, shift = builder.bitcast(x, integers), integers([MANTISSA_BITS] * count)
        n = builder.ashr(builder.sub(bits, integers([ROOT_HALF_BITS] * count)), shift)
        fraction = builder.bitcast(builder.sub(bits, builder.shl(n, shift)), x.type)
        one = x.type([1.0] * count)
        z = builder.fdiv(builder.fsub(fraction, one), builder.fadd(fraction, one))
        series = builder.fmul(z, _polynomial(builder, LOG_SERIES, builder.fmul(z, z)))
        return builder.fadd(
            builder.fmul(builder.sitofp(n, x.type), x.type([LOG_2] * count)), series
        )

    return value(value), generate
