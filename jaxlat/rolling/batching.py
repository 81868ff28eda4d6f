"""Whether independent rounds may run at once, as a `vmap`. If not, a scan runs them in turn."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp

from jaxlat.jax_compat import internals, jaxprs
from jaxlat.rolling.loops import Loop
from jaxlat.rolling.memory import MOST_BATCHED_BYTES
from jaxlat.rolling.operations import bytes_of

_ALSO = "jit pjit closed_call custom_jvp_call custom_vjp_call add_any stack unstack split stop_gradient threefry2x32"
_RANDOM = "random_bits random_fold_in random_split random_seed random_wrap random_unwrap"
_CHANGED_BY_VMAP = "cond while conv_general_dilated rng_bit_generator rng_uniform sharding_constraint"
"""A batched `cond` takes every branch, a batched generator draws other numbers, and the rest are slow or move data."""
_SAFE = {value.name for name, value in vars(jax.lax).items() if name.endswith("_p")}
_SAFE = _SAFE.union(_ALSO.split(), _RANDOM.split()).difference(_CHANGED_BY_VMAP.split())


def may_batch(loop: Loop) -> bool:
    if loop.is_sequential or not loop.each:
        return False
    equations = list(_equations(loop))
    if not all(map(_is_safe, equations)):
        return False
    largest = max(bytes_of(atom.aval) for equation in equations for atom in equation.outvars)
    inputs = sum(bytes_of(each.aval) for each in loop.each if each.aval is not None)
    return loop.rounds * (largest + inputs) <= MOST_BATCHED_BYTES


def _equations(loop: Loop) -> Iterator[Any]:
    for step in loop.body:
        if isinstance(step, Loop):
            yield from _equations(step)
            continue
        yield step.equation
        for inner in internals.inner_jaxprs(step.equation):
            for closed in jaxprs.innermost_first(inner):
                yield from internals.open_jaxpr(closed).eqns


def _is_safe(equation: Any) -> bool:
    if equation.primitive.name not in _SAFE or equation.effects:
        return False
    dtypes = (atom.aval.dtype for atom in (*equation.invars, *equation.outvars))
    return all(str(dtype) == "key<fry>" for dtype in dtypes if jnp.issubdtype(dtype, jax.dtypes.prng_key))
