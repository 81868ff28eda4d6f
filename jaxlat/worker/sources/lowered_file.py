"""A program that an earlier sample of this run has lowered and saved.

A stand-in with the same inputs and outputs is lowered, and the saved module is put in its place. From there on, JAX
compiles and calls it as it would have the original.
"""

from __future__ import annotations

import dataclasses
import os
import warnings
from typing import Any

import jax
import numpy as np

from jaxlat.jax_compat import modules
from jaxlat.protocol.jobs import LoweredFile
from jaxlat.worker.program import lowered_files
from jaxlat.worker.program.contract import Built
from jaxlat.worker.program.jitted import LoweredJit
from jaxlat.worker.program.replay import array_types
from jaxlat.worker.sources.backend import Backend, Use


def serve(source: LoweredFile, backend: Backend, use: Use) -> None:
    with backend.channel.phase("import"):
        saved = lowered_files.load(source.path)
        os.environ.update(saved.variables)
        for name, value in saved.config.items():
            if name in jax.config.values and jax.config.values[name] != value:
                jax.config.update(name, value)
    device = backend.start()
    with backend.channel.phase("load"):
        module = modules.parse(saved.module, is_portable=False)
        results = array_types(modules.result_types(module)) or []
        inputs = [jax.device_put(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in saved.inputs]
    options: dict[str, Any] = {"compiler_options": saved.options} if saved.options else {}
    stand_in = jax.jit(
        lambda *_: [jax.lax.full(shape, 0, dtype) for shape, dtype in results],
        keep_unused=True,
        donate_argnums=saved.donated,
        **options,
    )
    program, stages = backend.prepare(Built(stand_in, tuple(inputs)), device)
    loss, gradient = saved.loss, saved.gradient
    program = dataclasses.replace(
        program,
        rows=saved.rows,
        loss=lambda outputs: None if loss is None else outputs[loss],
        gradient=None if gradient is None else lambda outputs: [outputs[place] for place in gradient],
    )
    with backend.channel.phase("load"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The original has already warned of unused donations.
        stage = modules.with_module(program.trace().lower(), module)
    use(LoweredJit(program, stage), stages)
