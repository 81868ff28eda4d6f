"""Carry out each `Task` of the protocol. No module here imports JAX before the user's file has."""

from __future__ import annotations

from jaxlat.protocol.errors import unhandled
from jaxlat.protocol.jobs import Describe, Identify, Job, RunReproducer, SaveModule, TakeProfile, TakeSample, TryOptions
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.tasks import inquiries, run_reproducer, take_profile, take_sample


def run(job: Job, channel: Channel) -> None:
    match job.task:
        case Describe():
            inquiries.describe(job, channel)
        case Identify():
            inquiries.identify(job, channel)
        case TakeProfile():
            take_profile.run(job.task, job, channel)
        case TakeSample():
            take_sample.run(job.task, job, channel)
        case TryOptions():
            inquiries.try_options(job.task, job, channel)
        case SaveModule():
            inquiries.save_module(job.task, job, channel)
        case RunReproducer():
            run_reproducer.run(job.task, job, channel)
        case _:
            unhandled(job.task)
