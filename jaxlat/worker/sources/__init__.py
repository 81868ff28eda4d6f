"""Where a program comes from: one module for each `Source` of the protocol, with `serve`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxlat.protocol.errors import unhandled
from jaxlat.protocol.jobs import Builder, FromCapture, Job, LoweredFile
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.sources.backend import Backend, Use

if TYPE_CHECKING:
    from jaxlat.worker.sources.capture import UseSaved


def serve(job: Job, channel: Channel, use: Use, use_saved: UseSaved) -> None:
    """Loads the job's program.

    It calls `use` with a program to trace, or `use_saved` with a capture's lowered modules.
    """
    backend = Backend(job, channel)
    match job.source:
        case Builder():
            from jaxlat.worker.sources import builder

            builder.serve(job.source, backend, use)
        case FromCapture():
            from jaxlat.worker.sources import capture

            capture.serve(job.source, backend, use_saved)
        case LoweredFile():
            from jaxlat.worker.sources import lowered_file

            lowered_file.serve(job.source, backend, use)
        case _:
            unhandled(job.source)
