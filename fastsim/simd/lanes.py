"""A vector type for kernels, so that one accumulator holds many windows or pairs.

`Lanes` fills four of the machine's vector registers, which hides the latency of an addition.
It supports arithmetic and comparisons, with scalars too. The functions here take plain floats as
well, so a measure's formula is written once for the vector loops and for a single pair.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Value = Any  # a float or Lanes, inside a kernel
Emit = Callable[..., ir.Value]


def _registers() -> tuple[int, int]:
    """The size in bytes of the machine's vector registers, and how many there are."""
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    if "+avx512f" in features:
        return 64, 32
    return (32, 16) if "+avx" in features else (16, 16 if "sse" in features else 32)


_REGISTER_BYTES, _REGISTERS = _registers()
PANEL_BYTES = _REGISTER_BYTES * _REGISTERS // 8
"""The size of `panel_zeros`: four such accumulators fill half of the registers."""
LANE_BYTES = 4 * _REGISTER_BYTES
LANES = LANE_BYTES // 8
"""How many float64 values one `Lanes` holds. It holds twice as many float32."""
PANEL_LANES, REGISTER_LANES = PANEL_BYTES // 8, _REGISTER_BYTES // 8
_MOST_LANES = 64  # of float32, in the widest registers


def whole_lanes(count: int) -> int:
    """`count` rounded up to fill lanes of either precision, on this machine or a Dask worker."""
    return count + -count % _MOST_LANES


class Lanes(types.Type):
    def __init__(self, dtype: types.Type, count: int | None = None) -> None:
        self.dtype = dtype
        self.count = count or LANE_BYTES * 8 // dtype.bitwidth
        super().__init__(f"Lanes({dtype}, {self.count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _common_type(operands: Sequence[types.Type]) -> types.Type:
    return next((each for each in operands if isinstance(each, Lanes)), types.float64)


def _coerce(context: Any, builder: Any, value: ir.Value, source: Any, target: Any) -> ir.Value:
    if isinstance(source, Lanes):
        if source == target:
            return value
        resize = builder.fpext if target.dtype == types.float64 else builder.fptrunc
        return resize(value, context.get_value_type(target))
    if not isinstance(target, Lanes):
        return context.cast(builder, value, source, target)
    blank = ir.Constant(context.get_value_type(target), ir.Undefined)
    scalar = context.cast(builder, value, source, target.dtype)
    first = builder.insert_element(blank, scalar, cgutils.int32_t(0))
    zeros = ir.Constant(ir.VectorType(cgutils.int32_t, target.count), None)
    return builder.shuffle_vector(first, blank, zeros)


def _lowering(emit: Emit) -> Emit:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        common = _common_type(signature.args)
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_coerce(context, builder, *pair, common) for pair in pairs))

    return lower


def elementwise(emit: Emit, *operands: types.Type) -> tuple[Any, Emit]:
    """What an intrinsic returns, given the code to emit on operands of one common type."""
    return _common_type(operands)(*operands), _lowering(emit)


def call_llvm(builder: Any, name: str, *values: ir.Value, flags: Sequence[str] = ()) -> ir.Value:
    kind = values[0].type
    if isinstance(kind, ir.VectorType):
        suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    else:
        suffix = kind.intrinsic_name
    function_type = ir.FunctionType(kind, [kind] * len(values))
    function = cgutils.get_or_insert_function(
        builder.module, function_type, f"llvm.{name}.{suffix}"
    )
    return builder.call(function, values, fastmath=flags)


def _define_operator(symbols: Sequence[Any], emit: Emit, compares: bool = False) -> None:
    def typer(left: Any, right: Any) -> Lanes | None:
        common = _common_type((left, right))
        if not isinstance(common, Lanes):
            return None
        return Lanes(types.boolean, common.count) if compares else common

    for symbol in symbols:
        type_callable(symbol)(lambda context: typer)
        for operands in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
            lower_builtin(symbol, *operands)(_lowering(emit))


def _arithmetic(instruction: str) -> Emit:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _comparison(sign: str) -> Emit:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


_define_operator((operator.add, operator.iadd), _arithmetic("fadd"))
_define_operator((operator.sub, operator.isub), _arithmetic("fsub"))
_define_operator((operator.mul, operator.imul), _arithmetic("fmul"))
_define_operator((operator.truediv,), _arithmetic("fdiv"))
_define_operator((operator.and_,), lambda builder, a, b: builder.and_(a, b))
_define_operator((operator.or_,), lambda builder, a, b: builder.or_(a, b))
_define_operator((operator.lt,), _comparison("<"), compares=True)
_define_operator((operator.le,), _comparison("<="), compares=True)
_define_operator((operator.gt,), _comparison(">"), compares=True)
_define_operator((operator.ge,), _comparison(">="), compares=True)
_define_operator((operator.eq,), _comparison("=="), compares=True)


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> ir.Value:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    ]
    if context.enable_boundscheck:
        for lane in 0, lanes.count - 1:
            position = [*index[:-1], builder.add(index[-1], index[-1].type(lane))]
            cgutils.get_item_pointer(
                context, builder, array_type, array, position, boundscheck=True
            )
    pointer = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(pointer, context.get_value_type(lanes).as_pointer())


def _load(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    address = _address(context, builder, signature, values, signature.return_type)
    return builder.load(address, align=1)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The lanes that start at the tuple `index` and run along the last axis."""
    return Lanes(array.dtype)(array, index), _load


@intrinsic
def load_like(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """`load`, of as many values as `like` holds."""
    return Lanes(array.dtype, like.count)(array, index, like), _load


@intrinsic
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The reverse of `load`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = Lanes(array.dtype, lanes.count)
        value = _coerce(context, builder, values[2], lanes, stored)
        builder.store(value, _address(context, builder, signature, values, stored), align=1)

    return types.none(array, index, lanes), lower


@intrinsic
def widen(typing: Any, value: Any) -> Any:
    """The same values in float64."""
    target = Lanes(types.float64, value.count) if isinstance(value, Lanes) else types.float64

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return _coerce(context, builder, values[0], signature.args[0], target)

    return target(value), lower


@intrinsic
def fill(typing: Any, like: Any, value: Any) -> Any:
    """`value` in the type of `like`; for an array, in every lane of what `load` gives."""
    target = Lanes(like.dtype) if isinstance(like, types.Array) else like

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return _coerce(context, builder, values[1], signature.args[1], target)

    return target(like, value), lower


def _zeros(array: Any, size: int) -> Any:
    lanes = Lanes(array.dtype, size * 8 // array.dtype.bitwidth)
    return lanes(array), lambda context, *_: ir.Constant(context.get_value_type(lanes), None)


@intrinsic
def panel_zeros(typing: Any, array: Any) -> Any:
    return _zeros(array, PANEL_BYTES)


@intrinsic
def register_zeros(typing: Any, array: Any) -> Any:
    """For loops that may have only a few values to put in lanes."""
    return _zeros(array, _REGISTER_BYTES)


@intrinsic
def sixteen_zeros(typing: Any, array: Any) -> Any:
    """For data that comes in groups of sixteen values, whatever the machine."""
    return _zeros(array, 2 * array.dtype.bitwidth)


@intrinsic
def where(typing: Any, condition: Any, yes: Any, no: Any) -> Any:
    common = _common_type((yes, no))

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        pairs = zip(values[1:], signature.args[1:], strict=True)
        return builder.select(values[0], *(_coerce(context, builder, *p, common) for p in pairs))

    return common(condition, yes, no), lower


@intrinsic
def every(typing: Any, condition: Any) -> Any:
    """Whether a comparison holds in all lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        bits = ir.IntType(condition.count)
        return builder.icmp_unsigned("==", builder.bitcast(values[0], bits), bits(-1))

    return types.boolean(condition), lower


@intrinsic
def lane_bits(typing: Any, condition: Any) -> Any:
    """An integer with one bit set for each lane in which a comparison holds."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return builder.zext(builder.bitcast(values[0], ir.IntType(condition.count)), ir.IntType(64))

    return types.int64(condition), lower


@intrinsic
def expected(typing: Any, condition: Any) -> Any:
    """The condition, marked as nearly always true, so that the other branch costs no registers."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return call_llvm(builder, "expect", values[0], cgutils.true_bit)

    return types.boolean(condition), lower


@intrinsic
def lane(typing: Any, lanes: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        return builder.extract_element(*values)

    return lanes.dtype(lanes, index), lower


@intrinsic
def swap_pairs(typing: Any, lanes: Any) -> Any:
    """Lanes 1, 0, 3, 2 and so on: the parts of complex numbers, exchanged."""
    mask = ir.VectorType(cgutils.int32_t, lanes.count)([i ^ 1 for i in range(lanes.count)])
    return elementwise(lambda builder, a: builder.shuffle_vector(a, a, mask), lanes)


def _running_sums(backward: bool) -> Emit:
    def emit(builder: Any, value: ir.Value) -> ir.Value:
        count = value.type.count
        identity = value.type([-0.0] * count)
        for half in (1 << bit for bit in range(count.bit_length() - 1)):
            # In each group of two halves, one half adds the other's total, at its inner end.
            inner = [i // (2 * half) * 2 * half + half - (not backward) for i in range(count)]
            sources = [inner[i] if bool(i & half) != backward else count for i in range(count)]
            mask = ir.VectorType(cgutils.int32_t, count)(sources)
            value = builder.fadd(value, builder.shuffle_vector(value, identity, mask))
        return value

    return emit


@intrinsic
def prefix_sums(typing: Any, lanes: Any) -> Any:
    """In each lane, the sum of it and all before it."""
    return elementwise(_running_sums(backward=False), lanes)


@intrinsic
def suffix_sums(typing: Any, lanes: Any) -> Any:
    """In each lane, the sum of it and all after it."""
    return elementwise(_running_sums(backward=True), lanes)


@intrinsic
def add(typing: Any, total: Any, term: Any) -> Any:
    """A sum that the compiler may reorder, and so vectorise, while all round it stays strict."""
    flags = ("reassoc", "contract")
    return elementwise(lambda builder, a, b: builder.fadd(a, b, flags=flags), total, term)


def _across_lanes(lanes: Any, combine: Emit) -> tuple[Any, Emit]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        value = values[0]
        while (half := value.type.count // 2) > 0:
            masks = (ir.VectorType(cgutils.int32_t, half)([*range(i, i + half)]) for i in (0, half))
            value = combine(builder, *(builder.shuffle_vector(value, value, m) for m in masks))
        return builder.extract_element(value, cgutils.int32_t(0))

    return lanes.dtype(lanes), lower


@intrinsic
def lane_sum(typing: Any, lanes: Any) -> Any:
    return _across_lanes(lanes, _arithmetic("fadd"))


@intrinsic
def lane_max(typing: Any, lanes: Any) -> Any:
    return _across_lanes(lanes, _extreme(">", "maxnum"))


@intrinsic
def absolute(typing: Any, value: Any) -> Any:
    return elementwise(lambda builder, a: call_llvm(builder, "fabs", a), value)


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    return elementwise(lambda builder, a: call_llvm(builder, "sqrt", a), value)


def _extreme(sign: str, name: str) -> Emit:
    def emit(builder: Any, a: ir.Value, b: ir.Value) -> ir.Value:
        if isinstance(a.type, ir.VectorType):
            return builder.select(builder.fcmp_ordered(sign, a, b), a, b)
        return call_llvm(builder, name, a, b, flags=("nnan", "nsz"))

    return emit


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger value. Scalars must not be NaN; lanes give `b` where either is."""
    return elementwise(_extreme(">", "maxnum"), a, b)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """The smaller value, with the same rule for NaN as `maximum`."""
    return elementwise(_extreme("<", "minnum"), a, b)
