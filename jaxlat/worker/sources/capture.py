"""Programs from a capture, on a backend that is set up as their script's was."""

from __future__ import annotations

import importlib
import os
from pathlib import Path

from jaxlat.protocol import wire
from jaxlat.protocol.errors import CannotReplay
from jaxlat.protocol.events import ModeChosen, Replayed
from jaxlat.protocol.jobs import HOST_DEVICES, FromCapture
from jaxlat.protocol.records import ProgramSample
from jaxlat.protocol.saved import DETAILS, CompileSettings, ProgramDetails, is_safe_to_replay
from jaxlat.worker.sources.backend import Backend, Use


def serve(source: FromCapture, backend: Backend, use: Use) -> None:
    """Serves each program in turn. Their phases add up, and one that cannot be compiled does not stop the others."""
    job, channel = backend.job, backend.channel
    channel.send(ModeChosen("replay"))
    if source.refusal is not None:
        importlib.import_module("jax")  # So that the report names its release, and what is unavailable on it.
        raise CannotReplay(source.refusal)
    paths = {stem: os.path.join(source.folder, stem) for stem in source.stems}
    with channel.phase("import"):
        details = {stem: wire.loads(ProgramDetails, Path(path + DETAILS).read_bytes()) for stem, path in paths.items()}
        set_flags([entry.settings for entry in details.values()])
        importlib.import_module("jax")
        from jaxlat.worker.program import replay
    stages = backend.stages(backend.start())
    # Under `--jax` even the capture's own release reads the portable form, so that all get the same program.
    portable = job.jax is not None
    if len(paths) == 1:
        for figures in details[source.stems[0]].figures():
            channel.send(figures)
    samples = {}
    for stem, path in paths.items():
        channel.latest.clear()
        execute = job.execute and stem in source.runnable
        try:
            with channel.phase("load"):
                lowered = replay.load(path, details[stem], stages.device.platform, portable, execute)
            use(lowered, stages)
            samples[stem] = ProgramSample(channel.latest.get("compile"), channel.latest.get("run"))
        except CannotReplay as reason:
            samples[stem] = ProgramSample(refusal=str(reason))
    if all(sample.refusal for sample in samples.values()):
        raise CannotReplay(samples[source.stems[0]].refusal)
    channel.send(Replayed(samples))


def set_flags(settings: list[CompileSettings]) -> None:
    """Sets XLA_FLAGS for a replay. The script's flags come first, so that those of this shell win."""
    flags = [f"--{flag}" for flag in settings[0].flags if is_safe_to_replay(flag)]
    flags += [os.environ.get("XLA_FLAGS", "")]
    if (devices := max(one.devices for one in settings if one.platform == settings[0].platform)) > 1:
        flags.append(f"--{HOST_DEVICES}={devices}")
    if text := " ".join(dict.fromkeys(filter(None, flags))):
        os.environ["XLA_FLAGS"] = text
