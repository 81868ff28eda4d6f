"""Make a program's arrays smaller.

A resizing gives each size a new one, on every axis of every array at once. Axes that were equally long stay so, and
that is all that most operations ask. The others have a rule here. An operation that is not listed keeps its shapes,
and then the resizing is refused.
"""

import dataclasses
import functools
import math
import re
from collections.abc import Callable, Mapping, Sequence

from jaxlat.analysis.stablehlo.program import Block, Operation, Program, Value

Shape = tuple[int, ...]
Attributes = dict[str, str]

_ANY_SIZES = frozenset(
    """
    abs add and atan2 cbrt ceil clamp compare complex convert cosine count_leading_zeros divide exponential
    exponential_minus_one floor imag is_finite log log_plus_one logistic maximum minimum multiply negate not or popcnt
    power real reduce_precision remainder round_nearest_afz round_nearest_even rsqrt select shift_left
    shift_right_arithmetic shift_right_logical sign sine sqrt subtract tan tanh xor
    acos acosh asin asinh atan atanh bessel_i1e cosh digamma erf erf_inv erfc lgamma next_after polygamma sinh square
    zeta broadcast_in_dim dot_general iota optimization_barrier reduce reverse sort transpose call while case if
    """.split()  # noqa: SIM905
)
_SMALLEST = 2
"""XLA treats an axis of size 1 as no axis at all, and broadcasting depends on it."""


class _Refused(Exception):
    pass


def resizings(program: Program) -> list[dict[int, int]]:
    """Returns the new sizes that are worth trying, the boldest first. A sharded program has none."""
    if program.devices > 1:
        return []
    sizes = sorted({size for one in program.operations() for value in _values(one) for size in value.shape})
    sizes = [size for size in reversed(sizes) if size > _SMALLEST]
    tries: list[dict[int, int]] = [dict.fromkeys(sizes, _SMALLEST), {size: size // 2 for size in sizes if size > 3}]
    for size in sizes:
        for new in dict.fromkeys(max(new, _SMALLEST) for new in (_SMALLEST, size // 8, size // 2)):
            # A reshape may have merged this axis with another, so its multiples are also tried along with it.
            tries += [{size: new}, {other: other // size * new for other in sizes if other % size == 0}]
    return list({tuple(one.items()): one for one in tries if one}.values())


def resized(program: Program, sizes: Mapping[int, int]) -> Program | None:
    """Gives each axis whose size is in `sizes` its new size. Returns `None` if that would not be valid."""

    @functools.cache
    def value(old: Value) -> Value:
        _require(not old.type.startswith("tuple"))
        return old.reshaped(tuple(sizes.get(size, size) for size in old.shape))

    @functools.cache
    def block(old: Block) -> Block:
        operations = tuple(map(operation, old.operations))
        return Block(tuple(map(value, old.arguments)), operations, tuple(map(value, old.returned)))

    def operation(old: Operation) -> Operation:
        operands, results = tuple(map(value, old.operands)), tuple(map(value, old.results))
        new = dataclasses.replace(old, operands=operands, results=results, regions=tuple(map(block, old.regions)))
        name = old.name.partition(".")[2]
        if name in _ANY_SIZES or all(one.type == value(one).type for one in _values(old)):
            return new
        if old.constant is not None:
            _require(old.constant.is_splat or old.constant.number not in program.revealed)
            return new
        _require(name in _RULES)
        return dataclasses.replace(new, attributes=old.attributes | _RULES[name](old, new))

    try:
        return dataclasses.replace(program, main=block(program.main))
    except _Refused:
        return None


def _values(operation: Operation) -> tuple[Value, ...]:
    return operation.operands + operation.results


def _require(holds: bool) -> None:
    if not holds:
        raise _Refused


def _numbers(text: str) -> list[int]:
    """Reads `array<i64: 1, 2>`, or `1 : i64`."""
    return [int(number) for number in re.findall(r"(?<!\w)-?\d+", text)]


def _array(numbers: Sequence[int]) -> str:
    return f"array<i64: {', '.join(map(str, numbers))}>"


def _fits(inner: Shape, outer: Shape) -> bool:
    return all(size <= room for size, room in zip(inner, outer, strict=True))


def _reshape(_: Operation, new: Operation) -> Attributes:
    _require(math.prod(new.operands[0].shape) == math.prod(new.results[0].shape))
    return {}


def _bitcast_convert(_: Operation, new: Operation) -> Attributes:
    _require(new.operands[0].shape == new.results[0].shape)
    return {}


def _concatenate(_: Operation, new: Operation) -> Attributes:
    axis = _numbers(new.attributes["dimension"])[0]
    _require(sum(operand.shape[axis] for operand in new.operands) == new.results[0].shape[axis])
    return {}


def _slice(_: Operation, new: Operation) -> Attributes:
    strides, whole = _numbers(new.attributes["strides"]), new.operands[0].shape
    spans = [max((size - 1) * stride + 1, 0) for size, stride in zip(new.results[0].shape, strides, strict=True)]
    _require(_fits(tuple(spans), whole))
    latest = [room - span for room, span in zip(whole, spans, strict=True)]
    starts = list(map(min, _numbers(new.attributes["start_indices"]), latest))
    limits = [start + span for start, span in zip(starts, spans, strict=True)]
    return {"start_indices": _array(starts), "limit_indices": _array(limits)}


def _dynamic_slice(_: Operation, new: Operation) -> Attributes:
    _require(_fits(new.results[0].shape, new.operands[0].shape))
    return {"slice_sizes": _array(new.results[0].shape)}


def _dynamic_update_slice(_: Operation, new: Operation) -> Attributes:
    _require(_fits(new.operands[1].shape, new.operands[0].shape))
    return {}


def _pad(_: Operation, new: Operation) -> Attributes:
    lows, gaps = (_numbers(new.attributes[name]) for name in ("edge_padding_low", "interior_padding"))
    axes = zip(new.operands[0].shape, new.results[0].shape, lows, gaps, strict=True)
    highs = [padded - low - size - max(size - 1, 0) * gap for size, padded, low, gap in axes]
    _require(min(*lows, *highs) >= 0)
    return {"edge_padding_high": _array(highs)}


def _new_sizes(old: Operation, new: Operation) -> dict[int, int]:
    pairs = zip(_values(old), _values(new), strict=True)
    return {size: now for before, after in pairs for size, now in zip(before.shape, after.shape, strict=True)}


def _require_same_indexing(old: Operation, new: Operation, numbers: str, indices: int) -> None:
    """Each index must keep its length, and a window that was within its array must still be."""
    axis = re.search(r"index_vector_dim = (\d+)", new.attributes[numbers])
    place = slice(int(axis[1]), int(axis[1]) + 1) if axis else slice(0, 1)
    _require(old.operands[indices].shape[place] == new.operands[indices].shape[place])
    in_order = [now for _, now in sorted(_new_sizes(old, new).items())]
    _require(in_order == sorted(in_order))


def _gather(old: Operation, new: Operation) -> Attributes:
    _require_same_indexing(old, new, "dimension_numbers", indices=1)
    sizes = _new_sizes(old, new)
    return {"slice_sizes": _array([sizes.get(size, size) for size in _numbers(new.attributes["slice_sizes"])])}


def _scatter(old: Operation, new: Operation) -> Attributes:
    _require_same_indexing(old, new, "scatter_dimension_numbers", indices=len(old.results))
    return {}


def _reduce_window(old: Operation, new: Operation) -> Attributes:
    """Resizes an axis along which the window is one element, or the whole axis, as in a cumulative sum."""
    steps = [new.attributes.get(name, "") for name in ("window_strides", "base_dilations", "window_dilations")]
    _require(set(_numbers(" ".join(steps))) <= {1})
    windows = _numbers(new.attributes["window_dimensions"])
    padding = _numbers(new.attributes.get("padding", "0").partition(" : ")[0])
    pairs = [padding[2 * axis : 2 * axis + 2] if len(padding) > 1 else padding * 2 for axis in range(len(windows))]
    for axis, (before, now) in enumerate(zip(old.operands[0].shape, new.operands[0].shape, strict=True)):
        if old.results[0].shape[axis] != before:
            _require(now == before and new.results[0].shape[axis] == old.results[0].shape[axis])
        elif now != before and windows[axis] > 1:
            _require(windows[axis] == before and 0 in pairs[axis])
            windows[axis], pairs[axis] = now, [now - 1 if width else 0 for width in pairs[axis]]
    return {"window_dimensions": _array(windows), "padding": f"dense<{pairs}> : tensor<{len(pairs)}x2xi64>"}


def _convolution(old: Operation, new: Operation) -> Attributes:
    """Resizes the batch and the features, if they are not in groups."""
    _require(all(_numbers(new.attributes[f"{name}_group_count"]) == [1] for name in ("batch", "feature")))
    layouts = re.findall(r"\[([^\]]*)\]", new.attributes["dimension_numbers"])
    for layout, before, now in zip(layouts, _values(old), _values(new), strict=True):
        spatial = [axis for axis, role in enumerate(layout.split(", ")) if role.isdecimal()]
        _require(all(before.shape[axis] == now.shape[axis] for axis in spatial))
    return {}


_RULES: dict[str, Callable[[Operation, Operation], Attributes]] = {
    "reshape": _reshape,
    "bitcast_convert": _bitcast_convert,
    "concatenate": _concatenate,
    "slice": _slice,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "pad": _pad,
    "gather": _gather,
    "scatter": _scatter,
    "reduce_window": _reduce_window,
    "convolution": _convolution,
}
"""Each takes an operation before and after its arrays are resized, and returns the attributes that must change."""
