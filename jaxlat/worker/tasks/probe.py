"""Lower the program, and stop."""

from __future__ import annotations

from typing import TYPE_CHECKING

from jaxlat.protocol.jobs import Job
from jaxlat.worker import sources
from jaxlat.worker.process.channel import Channel

if TYPE_CHECKING:
    from jaxlat.worker.program.program import Program
    from jaxlat.worker.program.replay import SavedProgram
    from jaxlat.worker.program.stages import Stages


def run(job: Job, channel: Channel) -> None:
    sources.serve(job, channel, measure, replay)


def measure(program: Program, stages: Stages) -> None:
    from jaxlat.worker.program import inspection

    if digest := inspection.digest(stages.lower(stages.trace(program))):
        stages.channel.send(digest)


def replay(programs: list[SavedProgram], stages: Stages) -> None:
    from jaxlat.worker.program import inspection

    stages.channel.send(inspection.digest_of_module(programs[0].load()))
