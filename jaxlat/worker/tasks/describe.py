"""Report a target's parameters."""

from jaxlat.worker import signature
from jaxlat.worker.channel import Channel
from jaxlat.worker.job import Job
from jaxlat.worker.session import Session


def run(job: Job, channel: Channel) -> None:
    channel.facts(signature=signature.describe(Session(job, channel).load()))
