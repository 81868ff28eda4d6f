"""Probes of what a cold sample reads from a program, and of how it controls JAX."""

from __future__ import annotations

import inspect
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxlat.jax_compat import (
    allocator,
    binding,
    internals,
    jaxprs,
    messages,
    modules,
    primitives,
    provenance,
    retargeting,
)
from jaxlat.probes.expecting import X, expect
from jaxlat.protocol.records import Counts, Memory
from jaxlat.rolling.roll import roll
from jaxlat.worker.process.persistent_cache import PersistentCache
from jaxlat.worker.program import inspection
from jaxlat.worker.program.arguments import Call
from jaxlat.worker.program.jitted import LoweredJit
from jaxlat.worker.program.program import Program


def equations() -> None:
    table = np.ones(5, np.float32)

    def program(x: Any) -> Any:
        return lax.scan(lambda carry, row: (lax.sin(carry), None), lax.cos(x), table, unroll=2)[0]

    jaxpr = jax.make_jaxpr(program)(X)
    counts = jaxprs.count(jaxpr)
    expect("the counts", (counts.equations, counts.constant_bytes, counts.has_loop), (3, 20, True))
    expect("the unrolled copies", max(map(provenance.unrolling, jaxprs.every_equation(jaxpr))), 3)
    expect("whether it calls out", jaxprs.calls_out(jaxpr), False)
    shape = jax.ShapeDtypeStruct(X.shape, X.dtype)
    key = jax.eval_shape(jax.random.key, 0)
    for what, function in {
        "a callback": lambda x: jax.pure_callback(np.sin, shape, x),
        "a print": lambda x: jax.debug.print("{}", x),
    }.items():
        expect(what, jaxprs.calls_out(jax.make_jaxpr(function)(X)))
    examples: list[tuple[tuple[str, ...], Callable[..., Any], Any]] = [
        ((primitives.WHILE,), lambda x: lax.while_loop(lambda y: y[0] < 0, lax.neg, x), X),
        ((primitives.COND,), lambda x: lax.cond(x[0] < 0, lax.sin, lax.cos, x), X),
        (primitives.JITS, jax.jit(lax.sin), X),
        ((primitives.CONVOLUTION,), lambda x: lax.conv(x[None, None], x[None, None], (1,), "VALID"), X),
        (primitives.UPDATES, lambda x: lax.dynamic_update_slice(x, x[:1], (0,)), X),
        (primitives.JOINS, lambda x: lax.concatenate([x, x], 0), X),
        (primitives.NEW_KEYS, jax.random.split, key),
    ]
    for names, function, argument in examples:
        last = jax.make_jaxpr(function)(argument).eqns[-1].primitive.name
        expect(f"{last} among {names}", last in names)


def instructions() -> None:
    program = Program(jax.jit(lambda x: lax.sin(x) * x), [X], lambda leaves: Call(tuple(leaves), {}, []))
    _, counts, _, sizes = inspection.of_compiled(LoweredJit(program, program.trace().lower()).compile({}))
    assert isinstance(counts, Counts) and isinstance(sizes, Memory)
    expect("one or two kernels", counts.kernels in (1, 2))
    expect("at least three instructions", (counts.hlo_instructions or 0) >= 3)
    expect("the bytes of arguments and outputs", (sizes.arguments, sizes.outputs), (12, 12))


def jit_options() -> None:
    jitted = jax.jit(lambda x, size, *, mode: x, static_argnums=(1,), static_argnames=("mode",))
    expect("the static arguments", internals.static_arguments(jitted), ({1}, {"mode"}))


@contextmanager
def persistent_cache(least_seconds: float = 0) -> Iterator[str]:
    """Switch the persistent cache on as a user would, in a new folder."""
    folder = tempfile.mkdtemp(dir=".")
    jax.config.update("jax_enable_compilation_cache", True)
    jax.config.update("jax_compilation_cache_dir", folder)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", least_seconds)
    internals.reset_cache()
    try:
        yield folder
    finally:
        jax.config.update("jax_compilation_cache_dir", None)
        internals.reset_cache()


def compile_anew() -> None:
    """Compiles the same program at every call, for a function that JAX has not met."""
    jax.jit(lambda x: x).lower(X).compile()


def cache_control() -> None:
    cache = PersistentCache()
    cache.block()
    with persistent_cache() as users:
        try:
            compile_anew()
        finally:
            cache.use(tempfile.mkdtemp(dir="."))
        compile_anew()
        compile_anew()
        cache.use(None)
        compile_anew()
    expect("the files in a cache that is blocked", os.listdir(users), [])
    expect("the hits", cache.hits, 1)


def cache_hits() -> None:
    events: list[str] = []
    jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
    with persistent_cache():
        compile_anew()
        compile_anew()
    expect("the hits", events.count(internals.CACHE_HIT_EVENT), 1)


def _error_of(action: Callable[[], object]) -> Exception:
    try:
        action()
    except Exception as error:
        return error
    return Exception()


def error_messages() -> None:
    gradient = jax.grad(lambda x: lax.while_loop(lambda y: y < 0, lax.sin, x))
    expect("a missing rule", messages.lacks_derivative_rule(_error_of(lambda: jax.eval_shape(gradient, 1.0))))
    if "jax_num_cpu_devices" in jax.config.values:
        jax.devices()
        late = _error_of(lambda: jax.config.update("jax_num_cpu_devices", 3))
        expect("an option that comes too late", messages.came_after_backend_started(late))


def identity() -> None:
    if "compiler_options" in inspect.signature(jax.jit).parameters:
        options = {"xla_backend_optimization_level": 1}
        lowered = jax.jit(lax.sin, compiler_options=options).lower(X)
        expect("the jit's options", internals.own_compiler_options(lowered), options)
    functions = [lambda x: x + 1, lambda x: x + 1, lambda x: x + 2]
    digests = [inspection.digest_of_module(jax.jit(one).lower(X).compiler_ir("stablehlo")) for one in functions]
    expect("which digests are equal", [digest == digests[0] for digest in digests], [True, True, False])
    table = np.arange(3000, dtype=np.float32)
    lowered = jax.jit(lambda x: x[0] * table).lower(X)
    hoisted = len(modules.parameter_types(lowered.compiler_ir("stablehlo"))) - 1
    expect("the hoisted constants", len(modules.hidden_operands(lowered)), hoisted)
    if hasattr(jax, "new_ref"):
        ref = jax.new_ref(X)
        expect("the refs", len(modules.hidden_operands(jax.jit(lambda: ref[...]).lower())), 1)


def rolling() -> None:
    def loop(x: Any) -> Any:
        total: Any = 0.0
        for _ in range(8):
            x, total = jax.nn.relu(lax.sin(x)), lax.cos(total)
            x = jax.checkpoint(lax.cos)(x)
        return x, total

    def mapped(x: Any) -> Any:
        mesh = jax.sharding.Mesh(jax.devices()[:1], "device")
        spec = jax.sharding.PartitionSpec("device")
        return jax.shard_map(lambda x: roll(loop)(x)[0], mesh=mesh, in_specs=spec, out_specs=spec)(x)

    for function in (roll(loop), mapped) if hasattr(jax, "shard_map") else (roll(loop),):
        expect("at most three copies of the body", jax.jit(function).lower(X).as_text().count("stablehlo.sine") <= 3)
    weak = jax.make_jaxpr(lambda: 0.0)().out_avals[0]
    jax.make_jaxpr(lambda: binding.like(binding.zeros(weak), weak.update(weak_type=False)))()


def compile_for() -> None:
    """Checks lowering for another device. The second of two CPUs stands for the card."""
    other = jax.devices()[1]
    with retargeting.lowering_for([other]):
        lowered = jax.jit(lambda x: jnp.sin(x)).lower(X)
    retargeting.drop_host_callbacks(lowered)
    expect("the device", lowered.compile().output_shardings.device_set, {other})


def card_memory() -> None:
    expect("a default share from 75%", 0.75 <= allocator.usable_share() <= 1)
    os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.5"
    try:
        expect("the share that is asked for", allocator.usable_share(), 0.5)
    finally:
        del os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"]
