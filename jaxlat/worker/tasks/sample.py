"""One cold sample, with nothing switched on that could change a figure."""

from jaxlat.worker.channel import Channel
from jaxlat.worker.job import Job
from jaxlat.worker.session import Session


def run(job: Job, channel: Channel) -> None:
    session = Session(job, channel)
    built = session.build()
    from jaxlat.worker.stages import Stages  # Only now: it imports JAX.

    stages = Stages(session, built)
    stages.prepare()
    stages.trace()
    if job.count:
        stages.count_equations()
    stages.lower()
    stages.compile()
    if job.count:
        stages.count_compiled()
    if stages.execute:
        stages.first_run()
        stages.steady_runs()
    stages.transfer()
