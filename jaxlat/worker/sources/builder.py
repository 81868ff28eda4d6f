"""A program from a `build` function, made in the order that plain Python would take."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Callable
from typing import Any

from jaxlat.protocol.errors import Restart
from jaxlat.protocol.events import FileLoaded
from jaxlat.protocol.jobs import Builder
from jaxlat.protocol.records import Evidence
from jaxlat.worker.process import imports
from jaxlat.worker.program import contract
from jaxlat.worker.sources import loading, parameters
from jaxlat.worker.sources.backend import Backend, Use


def load(source: Builder, backend: Backend) -> Callable[..., Any]:
    channel = backend.channel
    with channel.phase("import"):
        loading.locate(source.location)
        backend.report_folders()
        imports.compile_users_sources(lambda path, digest: channel.send(FileLoaded(path, digest)))
        return loading.load(source.location, source.function)


def serve(source: Builder, backend: Backend, use: Use) -> None:
    build = load(source, backend)
    params = parameters.convert(build, source.params, source.at_default)
    # A file that leaves importing JAX to `build` may configure it there.
    if source.before_backend or "jax" not in sys.modules:
        with backend.channel.phase("build"):
            returned = build(**params)
        backend.channel.send(Evidence(build_first=True))
        device = backend.start()
    else:
        device = backend.start()
        returned = _build_on_started_backend(lambda: build(**params), source, backend)
    backend.serve(contract.check(returned, source.function), device, use)


def _build_on_started_backend(build: Callable[[], Any], source: Builder, backend: Backend) -> Any:
    """Build, or start over if `build` turns out to set what only a starting backend reads."""
    before, too_late = _startup_settings(), False
    try:
        with backend.channel.phase("build"):
            returned = build()
            _finish_computing()
    except Exception as error:
        from jaxlat.jax_compat import messages

        too_late = messages.came_after_backend_started(error)
        if not too_late and _startup_settings() == before:
            raise
    if too_late or _startup_settings() != before:
        raise Restart(dataclasses.replace(backend.job, source=dataclasses.replace(source, before_backend=True)))
    return returned


def _startup_settings() -> list[Any]:
    import jax

    variables = {k: v for k, v in os.environ.items() if k.startswith(("XLA_", "CUDA_VISIBLE_DEVICES"))}
    options = ("jax_platforms", "jax_platform_name", "jax_cpu_enable_async_dispatch")
    return [variables, *map(jax.config.values.get, options)]


def _finish_computing() -> None:
    """Wait for the set-up's own computations, which JAX dispatches without waiting."""
    import jax

    for array in jax.live_arrays():
        array.block_until_ready()
