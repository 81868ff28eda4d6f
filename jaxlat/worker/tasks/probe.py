"""Build a target and stop: enough to learn the environment and the code that it would be measured in."""

from jaxlat.worker.channel import Channel
from jaxlat.worker.job import Job
from jaxlat.worker.session import Session


def run(job: Job, channel: Channel) -> None:
    Session(job, channel).build()
