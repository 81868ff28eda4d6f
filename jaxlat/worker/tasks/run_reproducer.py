"""Time a `repro.py`. Its own code imports JAX, starts the backend and compiles, as it will for whoever runs it."""

from __future__ import annotations

import runpy
from pathlib import Path

from jaxlat.protocol.jobs import Job, ModuleText, RunReproducer
from jaxlat.worker.process.channel import Channel


def run(task: RunReproducer, job: Job, channel: Channel) -> None:
    assert isinstance(job.source, ModuleText)
    with channel.phase("import"):
        compile_text = runpy.run_path(task.path)["start_compiler"]()
        text = Path(job.source.path).read_text()
    with channel.phase("compile"):
        compile_text(text)
