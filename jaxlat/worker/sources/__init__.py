"""Where a program comes from: one module for each `Source` of the protocol, with `serve`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxlat.protocol.jobs import Builder, Job, Kept, Saved
from jaxlat.worker.errors import unhandled
from jaxlat.worker.process.backend import Backend, Use
from jaxlat.worker.process.channel import Channel

if TYPE_CHECKING:
    from jaxlat.worker.sources.saved import UseSaved


def serve(job: Job, channel: Channel, use: Use, use_saved: UseSaved) -> None:
    """A saved program is lowered already, so a task says apart what it does with one."""
    backend = Backend(job, channel)
    match job.source:
        case Builder():
            from jaxlat.worker.sources import builder

            builder.serve(job.source, backend, use)
        case Saved():
            from jaxlat.worker.sources import saved

            saved.serve(job.source, backend, use_saved)
        case Kept():
            from jaxlat.worker.sources import kept

            kept.serve(job.source, backend, use)
        case _:
            unhandled(job.source)
