"""Probes of taking a lowered program out of JAX, and of compiling it again."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxlat.compiles.pricing import ScriptsCompile
from jaxlat.jax_compat import internals, modules
from jaxlat.probes.expecting import X, expect
from jaxlat.probes.scripts import recorded
from jaxlat.protocol import wire
from jaxlat.protocol.entry import WORKERS_LOG
from jaxlat.protocol.saved import (
    DETAILS,
    INPUTS,
    NATIVE,
    OWN_COMPILE,
    PORTABLE,
    CaptureOrder,
    CompileSettings,
    ProgramDetails,
)
from jaxlat.protocol.script_events import ProgramSaved, StageEnded
from jaxlat.worker.process.xla_log import XlaLog
from jaxlat.worker.program import replay
from jaxlat.worker.watching import live_call as live
from jaxlat.worker.watching.capturing import Capturing

_ROOM = 1 << 20


def _double(x: Any, unused: Any) -> Any:
    return lax.add(x, x)


def _saved_inputs(folder: str, saved: ProgramSaved) -> list[Any]:
    arrays = replay.load_inputs(os.path.join(folder, f"{saved.stem}{INPUTS}"), [([3], np.float32)])
    return [array.tolist() for array in arrays or ()]


def lowering_once() -> None:
    original = jax.jit(_double).lower(X, X)
    expect("the operands", modules.operands(original, ["x", "unused"], str), ["x"])
    module = modules.parse(modules.native(original.compiler_ir("stablehlo")), is_portable=False)
    expect("whether it is for one device", modules.is_for_one_device(module))
    expect("the results", modules.result_types(module), [([3], "f32")])
    stand_in = modules.with_module(jax.jit(lambda x: x).lower(X), module)
    expect("the result", stand_in.compile()(X).tolist(), [2, 2, 2])


def capture() -> None:
    def step(weights: Any, unused: Any) -> Any:
        return lax.sin(weights)

    order = CaptureOrder(tempfile.mkdtemp(dir="."), _ROOM, portable=True, focus="step")
    options = {"xla_backend_optimization_level": 1}
    with recorded(lambda sink: Capturing(order, sink)) as events:
        jax.jit(step, compiler_options=options)(X, 2 * X)
    (saved,) = (event for event in events if isinstance(event, ProgramSaved))
    expect("what was saved", (saved.refusal, saved.runnable, saved.own_jit), (None, True, True))
    expect("the stages' seconds", saved.trace > 0 and saved.lower > 0)
    path = os.path.join(order.folder, str(saved.stem))
    expect("both forms of the module", all(os.path.getsize(path + suffix) for suffix in (NATIVE, PORTABLE)))
    details = wire.loads(ProgramDetails, Path(path + DETAILS).read_bytes())
    expect("the options", details.settings.options, options)
    expect("the equations", details.counts and details.counts.equations, 1)
    expect("the arguments' names", details.leaves_by_argument, {"weights": 1})
    expect("the inputs", _saved_inputs(order.folder, saved), [[1, 1, 1]])


def replaying() -> None:
    """Checks that a saved module compiles again. It holds a Cholesky factor, so LAPACK's routines must be found."""
    original = jax.jit(lambda x: jnp.linalg.cholesky(x)).lower(4 * np.eye(2, dtype=np.float32)).compiler_ir("stablehlo")
    native = modules.native(original)
    expect("the parameters", modules.parameter_types(modules.parse(native, is_portable=False)), [([2, 2], "f32")])
    module = modules.parse(modules.portable(original, native) or b"", is_portable=True)
    settings = CompileSettings(modules.JAXLIB, "cpu", 1, False, (True,), (True,))
    executable = modules.compile(module, settings, jax.devices()[:1], {})
    expect("the optimised HLO", "ENTRY" in modules.text_of(executable))
    expect("the arguments' bytes", modules.memory_of(executable).argument_size_in_bytes, 16)
    ((result,),) = modules.execute(executable, [jax.device_put(4 * np.eye(2, dtype=np.float32))])
    expect("the result", result.tolist(), [[2, 0], [0, 2]])


def live_call() -> None:
    jitted = jax.jit(lambda x, unused: lax.cos(x))
    jitted(X, X)
    order = CaptureOrder(tempfile.mkdtemp(dir="."), _ROOM, portable=False)
    events, _ = live.capture(jitted, (X, 2 * X), {}, order)
    ended = [(event.start.stage, event.raised) for event in events if isinstance(event, StageEnded)]
    expect("the stages, and which was called off", ended, [("trace", False), ("lower", False), ("compile", True)])
    (saved,) = (event for event in events if isinstance(event, ProgramSaved))
    expect("the inputs", _saved_inputs(order.folder, saved), [[1, 1, 1]])


def own_compile() -> None:
    order = CaptureOrder(tempfile.mkdtemp(dir="."), _ROOM, portable=False, profiles_compiles=True)
    expect("a profiler that needs no start_trace", internals.has_profiler_sessions())
    with recorded(lambda sink: Capturing(order, sink), XlaLog(WORKERS_LOG)) as events:
        jax.jit(lambda x: lax.exp(x) * x)(X)
    (saved,) = (event for event in events if isinstance(event, ProgramSaved))
    compiled = wire.loads(ScriptsCompile, Path(order.folder, f"{saved.stem}{OWN_COMPILE}").read_bytes())
    expect("passes and kernels", bool(compiled.recorded.parts and compiled.recorded.kernels))
    with jax.profiler.trace(tempfile.mkdtemp(dir=".")), internals.reserving_the_profiler() as is_free:
        expect("whether the profiler is free under jax.profiler.trace", is_free, False)
