"""A worker's life: do one job, say how it went, and leave."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import os
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from jaxlat.host import redaction
from jaxlat.protocol import wire
from jaxlat.protocol.entry import BOOT
from jaxlat.protocol.errors import Restart
from jaxlat.protocol.events import TaskDone, WorkerBegan
from jaxlat.protocol.jobs import Job
from jaxlat.worker import tasks
from jaxlat.worker.entry import failure
from jaxlat.worker.process.channel import Channel

DUMP_SIGNAL = signal.SIGUSR2


def main(argv: list[str]) -> None:
    perform(wire.loads(Job, argv[0]), int(argv[1]), int(argv[2]))


def restart(job: Job, events: int, stacks: int, environment: dict[str, str] | None = None) -> NoReturn:
    for descriptor in (events, stacks):
        os.set_inheritable(descriptor, True)
    command = [sys.executable, "-u", BOOT, "work", wire.dumps(job), str(events), str(stacks)]
    os.execve(sys.executable, command, environment or os.environ)


def perform(job: Job, events: int, stacks: int) -> NoReturn:
    for descriptor in (events, stacks):
        os.set_inheritable(descriptor, False)
    # These handlers are written in C, so they answer even while XLA holds the main thread.
    faulthandler.enable(stacks)
    faulthandler.register(DUMP_SIGNAL, stacks)
    channel, inherited = Channel.to_descriptor(events), dict(os.environ)
    redaction.learn(inherited)
    channel.send(WorkerBegan(os.getpid()))
    try:
        report(lambda: tasks.run(job, channel), channel)
    except Restart as again:
        restart(again.job, events, stacks, inherited)
    # Users' exit handlers run, but not the interpreter's teardown: that waits for threads, and can segfault.
    with contextlib.suppress(BaseException):
        atexit._run_exitfuncs()
    os._exit(0)


def report(action: Callable[[], None], channel: Channel) -> None:
    """Do it, and say how it went."""
    me = os.getpid()
    try:
        action()
    except Restart:
        raise
    except BaseException as error:
        if os.getpid() == me:  # A process that the user's code forked ends up here too.
            channel.send(failure.describe(error))
    else:
        if os.getpid() == me:
            channel.send(TaskDone())
