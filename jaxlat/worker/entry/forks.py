"""A fork of the fork server, from its birth until it is told its job."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from jaxlat.host import system
from jaxlat.protocol.jobs import Job
from jaxlat.worker.entry import preloading, work


@dataclass(frozen=True)
class Inheritance:
    events: int
    stacks: int
    pages: list[tuple[int, int, bool]] | None
    """The fork server's memory, if workers can use its imports. Otherwise each starts a fresh interpreter."""
    withheld: Sequence[int]
    """The fork server's own descriptors."""


class Fork:
    def __init__(self, inheritance: Inheritance) -> None:
        job, self._job = os.pipe()
        self._busy, busy = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            _leave_server([self._job, self._busy, *inheritance.withheld])
            _live(inheritance, job, busy)
        os.close(job)
        os.close(busy)

    def wait_until_idle(self) -> None:
        os.read(self._busy, 1)

    def has_died(self) -> bool:
        return os.waitpid(self.pid, os.WNOHANG)[0] != 0

    def give(self, job: Job) -> None:
        with contextlib.suppress(BrokenPipeError), open(self._job, "wb", closefd=False) as pipe:
            pickle.dump(job, pipe)
        self.close()

    def close(self) -> None:
        os.close(self._busy)
        os.close(self._job)


def _leave_server(descriptors: list[int]) -> None:
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for descriptor in descriptors:
        os.close(descriptor)
    os.setpgid(0, 0)
    system.die_with_parent()


def _live(inheritance: Inheritance, job_pipe: int, busy: int) -> NoReturn:
    if inheritance.pages:
        preloading.detach_from_server()
        system.repopulate(inheritance.pages)
    os.close(busy)
    with open(job_pipe, "rb") as pipe:
        job = pickle.load(pipe)
    if not inheritance.pages or not preloading.suits(job):
        work.restart(job, inheritance.events, inheritance.stacks)
    work.perform(job, inheritance.events, inheritance.stacks)
