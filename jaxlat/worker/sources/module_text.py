"""A file of StableHLO: one of the programs that `shrink` tries."""

from __future__ import annotations

from pathlib import Path

import jax

from jaxlat.jax_compat import features, internals, modules
from jaxlat.protocol.features import Feature
from jaxlat.protocol.jobs import ModuleText
from jaxlat.protocol.saved import ProgramDetails
from jaxlat.worker.program.replay import SavedModule
from jaxlat.worker.sources.backend import Backend, Use
from jaxlat.worker.sources.capture import set_flags


def serve(source: ModuleText, backend: Backend, use: Use) -> None:
    features.require(Feature.REPLAY)
    settings = source.settings
    set_flags([settings])
    stages = backend.stages(backend.start())
    with backend.channel.phase("load"):
        for name, value in settings.config.items():
            internals.set_option(name, value)
        module = modules.parse(Path(source.path).read_bytes(), is_portable=False)
        Path(source.reprinted).write_text(str(module))
    devices = (stages.cards or jax.devices(stages.device.platform))[: settings.devices]
    use(SavedModule(module, ProgramDetails(settings), devices, inputs=None, has_own_inputs=False), stages)
