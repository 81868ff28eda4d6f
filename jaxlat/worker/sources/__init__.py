"""Where a program comes from: one module for each `Source` of the protocol, with `serve`."""

from __future__ import annotations

from jaxlat.protocol.errors import unhandled
from jaxlat.protocol.jobs import Builder, FromCapture, Job, LoweredFile, ModuleText
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.sources.backend import Backend, Use


def serve(job: Job, channel: Channel, use: Use) -> None:
    """Loads the job's program, and calls `use` with it. A capture may have several programs."""
    backend = Backend(job, channel)
    match job.source:
        case Builder():
            from jaxlat.worker.sources import builder

            builder.serve(job.source, backend, use)
        case FromCapture():
            from jaxlat.worker.sources import capture

            capture.serve(job.source, backend, use)
        case LoweredFile():
            from jaxlat.worker.sources import lowered_file

            lowered_file.serve(job.source, backend, use)
        case ModuleText():
            from jaxlat.worker.sources import module_text

            module_text.serve(job.source, backend, use)
        case _:
            unhandled(job.source)
