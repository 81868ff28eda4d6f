"""Find where a program's seconds go. Its own timings are never reported as the program's."""

from jaxlat.worker.channel import Channel
from jaxlat.worker.job import Job
from jaxlat.worker.session import Session
from jaxlat.worker.target import Built


def run(job: Job, channel: Channel) -> None:
    Session(job, channel).serve(_measure)


def _measure(session: Session, built: Built) -> None:
    from jaxlat.worker.anatomy.dissection import Dissection  # Only now: these import JAX.
    from jaxlat.worker.stages import Stages

    stages = Stages(session, built)
    stages.prepare()
    Dissection(stages).run()
