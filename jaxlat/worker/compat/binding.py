"""Read a jaxpr's parts and bind its equations again, in any release."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import CodeType
from typing import Any

import jax
import numpy as np
from jax.extend import core, source_info_util

from jaxlat.worker import compat
from jaxlat.worker.compat import primitives

RULES = ("jvp_jaxpr_fun", "jvp_jaxpr_thunk", "fwd_jaxpr_thunk", "bwd")
"""The parameters that hold a custom derivative, as Python that has not been traced yet."""
_BOOKKEEPING = ("DynamicJaxprTrace", "DebugInfo", "Store", "EqualStore", "TraceTag")
_WRAPPERS = {
    # Each class's attributes that hold a user's objects, and those that hold JAX's own.
    "WrappedFun": (("f",), ("transforms", "params")),
    "custom_jvp": (("fun", "jvp"), ("nondiff_argnums", "symbolic_zeros")),
    "custom_vjp": (("fun", "fwd", "bwd"), ("nondiff_argnums", "symbolic_zeros", "optimize_remat")),
    "Unhashable": (("val",), ()),
    "_HashableByObjectId": (("val",), ()),
    "WrapHashably": (("val",), ()),
    "_FlatCallback": (("callback_func",), ("in_tree",)),
    **dict.fromkeys(_BOOKKEEPING, ((), ())),
}
_PRINTING = ("DebugEffect", "OrderedDebugEffect")


def is_literal(atom: Any) -> bool:
    return type(atom) is core.Literal


def is_host_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) or type(value).__name__ in ("TypedNdArray", "LiteralArray")


def index_type(length: int) -> Any:
    return jax.core.ShapedArray((length,), np.dtype(np.int32))


def parts_of_wrapper(value: Any) -> tuple[list[Any], list[Any]] | None:
    """For those objects of JAX's that are made anew for each call: what is the user's in one, and what is JAX's."""
    kind = type(value)
    if compat.wrapper_kind(value) == "jax":
        return [value.__wrapped__], [id(value)]
    if kind.__name__ not in _WRAPPERS or not kind.__module__.startswith("jax."):
        return None
    users, own = ([getattr(value, name) for name in names] for names in _WRAPPERS[kind.__name__])
    return users, own


def is_scratch(code: CodeType, name: str) -> bool:
    """Of a variable that a function of JAX's closes over: whether it only remembers results."""
    return code.co_name == "memoized" and name != "fn"


def effects_of(equation: Any) -> set[str]:
    """A collective's use of an axis is among JAX's effects, but does nothing."""
    return {type(effect).__name__ for effect in equation.effects} - {"NamedAxisEffect"}


def may_loop(equation: Any) -> bool:
    """Whether a scan can hold it, and carry and stack its values."""
    effects = effects_of(equation)
    if effects and (not effects <= set(_PRINTING) or list(compat.inner_jaxprs(equation))):
        return False
    return has_plain_arrays(equation)


def has_plain_arrays(equation: Any) -> bool:
    avals = (atom.aval for atom in (*equation.invars, *equation.outvars))
    return all(
        type(aval) is jax.core.ShapedArray
        and aval.dtype != jax.dtypes.float0
        and all(type(n) is int for n in aval.shape)
        for aval in avals
    )


def as_if_at(equation: Any, action: Callable[[], Any], named: bool = True) -> Any:
    """With the equation's source line and settings, and its name too if `named`."""
    info, names = equation.source_info, source_info_util.current_name_stack()
    with (
        compat.private("source_info_util", "user_context")(
            info.traceback, name_stack=names + info.name_stack if named else names
        ),
        equation.ctx.manager,
    ):
        return action()


def bind(equation: Any, operands: Sequence[Any], params: dict[str, Any] | None = None) -> list[Any]:
    primitive = equation.primitive
    given = primitive.get_bind_params(params or equation.params)
    functions, given = given if isinstance(given, tuple) else ((), given)
    outputs = as_if_at(equation, lambda: primitive.bind(*functions, *operands, **given))
    return list(outputs) if primitive.multiple_results else [outputs]


def like(value: Any, aval: Any) -> Any:
    """Stacking and slicing can change whether a type is weak, and that would change what it is promoted to."""
    if jax.api_util.shaped_abstractify(value).weak_type == aval.weak_type:
        return value
    convert = compat.private("lax.lax", "_convert_element_type")
    return convert(value, aval.dtype, weak_type=aval.weak_type)


def zeros(aval: Any) -> Any:
    return like(compat.private("ad_util", "zeros_like_aval")(aval), aval)


def retrace(function: Callable[..., Sequence[Any]], old: Any) -> Any | None:
    """A jaxpr that can stand where `old` does, or `None`."""
    inner = getattr(old, "jaxpr", old)
    inputs, outputs = ([atom.aval for atom in atoms] for atoms in (inner.invars, inner.outvars))
    # A loop's body may have no constants of its own. A jit inside it may.
    new = jax.make_jaxpr(jax.jit(function))(*inputs)
    if new.consts or list(new.in_avals) != inputs or list(new.out_avals) != outputs or new.effects != old.effects:
        return None
    return new if type(new) is type(old) else new.jaxpr


def replace_equations(closed: Any, function: Callable[..., Sequence[Any]]) -> None:
    """In place. `function` takes the jaxpr's inputs, and becomes its one equation."""
    jaxpr = compat.open_jaxpr(closed)
    new = jax.make_jaxpr(jax.jit(function))(*(atom.aval for atom in jaxpr.invars)).jaxpr
    names = dict(zip(map(id, new.invars), jaxpr.invars, strict=True))
    jaxpr.eqns[:] = [one.replace(invars=[names.get(id(atom), atom) for atom in one.invars]) for one in new.eqns]
    jaxpr.outvars[:] = [names.get(id(atom), atom) for atom in new.outvars]


def inlined(closed: Any, least_operands: int) -> Any:
    """Without the jits that take so many operands."""

    def wide(equation: Any) -> bool:
        return equation.primitive.name in primitives.JITS and len(equation.invars) >= least_operands

    def run(closed: Any, *arguments: Any) -> list[Any]:
        jaxpr = compat.open_jaxpr(closed)
        values = dict(zip(map(id, (*jaxpr.constvars, *jaxpr.invars)), (*closed.consts, *arguments), strict=True))

        def read(atoms: Sequence[Any]) -> list[Any]:
            return [atom.val if is_literal(atom) else values[id(atom)] for atom in atoms]

        for one in jaxpr.eqns:
            outputs = run(one.params["jaxpr"], *read(one.invars)) if wide(one) else bind(one, read(one.invars))
            values.update(zip(map(id, one.outvars), outputs, strict=True))
        return read(jaxpr.outvars)

    return jax.make_jaxpr(functools.partial(run, closed))(*closed.in_avals)


@contextmanager
def around_differentiated(wrap: Callable[[Any], Any]) -> Iterator[None]:
    """For the whole process. In older releases `grad` does not go through `vjp`, and is not seen."""
    api = compat.private_module("api")
    original, public = api.vjp, vars(jax)

    def vjp(function: Any, *primals: Any, **options: Any) -> Any:
        return original(wrap(function), *primals, **options)

    api.vjp = public["vjp"] = vjp
    try:
        yield
    finally:
        api.vjp = public["vjp"] = original


def before_each_equation(tracer: Any, notice: Callable[[Any], None]) -> None:
    """For the rest of the trace that `tracer` belongs to, and for no other."""

    class Noticing(list[Any]):
        def append(self, equation: Any) -> None:
            notice(equation() if callable(equation) else equation)
            super().append(equation)

    frame = tracer._trace.frame
    name = "tracing_eqns" if hasattr(frame, "tracing_eqns") else "eqns"
    setattr(frame, name, Noticing(getattr(frame, name)))


def rules_of(equation: Any) -> Iterator[Any]:
    if equation.primitive.name.startswith(("custom_jvp_call", "custom_vjp_call")):
        yield from (equation.params[name] for name in RULES if name in equation.params)
