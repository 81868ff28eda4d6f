"""The process between the parent and its workers.

It starts one worker a request and does nothing else while that runs, so it can always act: when the request
pipe closes, which it does however the parent dies, it kills the worker and all that the worker started.
It imports a target's libraries once, with no backend started, and workers are forks of it.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import time

from jaxlat.host import system
from jaxlat.protocol import wire
from jaxlat.protocol.entry import DUMP_STACKS, KILL
from jaxlat.protocol.events import KeeperReady, WorkerExited
from jaxlat.protocol.jobs import Job
from jaxlat.worker.process import preloading, work
from jaxlat.worker.process.channel import Channel

_POLL_SECONDS = 0.01


def main(argv: list[str]) -> None:
    requests, events, stacks = map(int, argv[:3])
    channel = Channel.to_descriptor(events)
    system.adopt_orphans()
    started = time.perf_counter()
    preloaded = len(argv) > 3 and preloading.load(argv[3:])
    seconds = time.perf_counter() - started
    pages = system.resident_pages() if preloaded else None
    with contextlib.suppress(BrokenPipeError), open(requests, "rb", buffering=0) as lifeline:
        channel.send(KeeperReady(seconds if pages else None))
        while line := lifeline.readline():
            if line in (DUMP_STACKS, KILL):
                continue  # An order for a worker that has ended meanwhile.
            job = wire.loads(Job, line)
            worker = os.fork()
            if worker == 0:
                lifeline.close()
                os.setpgid(0, 0)
                system.die_with_parent()
                if not pages or not preloading.suits(job):
                    work.restart(job, events, stacks)
                preloading.part_from_keeper()
                system.repopulate(pages)
                work.perform(job, events, stacks)
            channel.send(WorkerExited(_supervise(worker, requests)))
    os._exit(0)


def _supervise(worker: int, requests: int) -> int:
    """Obey the parent's orders until the worker ends. A closed pipe is an order to kill."""
    while True:
        ended, status = os.waitpid(worker, os.WNOHANG)
        if ended:
            break
        if select.select([requests], [], [], _POLL_SECONDS)[0]:
            order = os.read(requests, len(KILL))
            os.kill(worker, work.DUMP_SIGNAL if order == DUMP_STACKS else signal.SIGKILL)
    with contextlib.suppress(OSError):
        os.killpg(worker, signal.SIGKILL)
    while strays := system.children():
        for stray in strays:
            with contextlib.suppress(ProcessLookupError):
                os.kill(stray, signal.SIGKILL)
            os.waitpid(stray, 0)
    return os.waitstatus_to_exitcode(status)
