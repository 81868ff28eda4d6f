"""The process between the parent and its workers.

It starts one worker a request and does nothing else while that is timed, so it can always act: when the request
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
from jaxlat.protocol.entry import DUMP_STACKS, FORK_AHEAD, KILL
from jaxlat.protocol.events import ServerReady, WorkerExited
from jaxlat.protocol.jobs import Job
from jaxlat.worker.entry import preloading, work
from jaxlat.worker.entry.forks import Fork, Inheritance
from jaxlat.worker.process.channel import Channel


def main(argv: list[str]) -> None:
    requests, events, stacks = map(int, argv[:3])
    channel = Channel.to_descriptor(events)
    system.adopt_orphans()
    started = time.perf_counter()
    preloaded = len(argv) > 3 and preloading.load(argv[3:])
    seconds = time.perf_counter() - started
    pages = system.resident_pages() if preloaded else None
    exits = _pipe_of_exits()
    workers = _Workers(Inheritance(events, stacks, pages, (requests, *exits)), requests, exits[0])
    with contextlib.suppress(BrokenPipeError), open(requests, "rb", buffering=0) as lifeline:
        channel.send(ServerReady(seconds if pages else None))
        while line := lifeline.readline():
            if line not in (DUMP_STACKS, FORK_AHEAD, KILL):  # Skip orders for a worker that has ended.
                channel.send(WorkerExited(workers.run(wire.loads(Job, line))))
    _kill_children()
    os._exit(0)


def _pipe_of_exits() -> tuple[int, int]:
    """Makes a pipe that can be read whenever a child has ended. Polling for that would take time from a compile."""
    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    return reading, writing


class _Workers:
    """Forks and supervises the workers. The next is forked while the last is finishing its untimed work."""

    def __init__(self, inheritance: Inheritance, requests: int, exits: int) -> None:
        self._inheritance, self._requests, self._exits = inheritance, requests, exits
        self._next: Fork | None = None

    def run(self, job: Job) -> int:
        """Returns the worker's exit code, once nothing is left running."""
        worker = self._take_next()
        worker.give(job)
        status = self._supervise(worker.pid)
        with contextlib.suppress(OSError):
            os.killpg(worker.pid, signal.SIGKILL)
        _kill_children(but=self._next)
        if self._next is not None:
            self._next.wait_until_idle()
        return os.waitstatus_to_exitcode(status)

    def _take_next(self) -> Fork:
        waiting, self._next = self._next, None
        if waiting is not None:
            if not waiting.has_died():
                return waiting
            waiting.close()
        return Fork(self._inheritance)

    def _supervise(self, worker: int) -> int:
        """Obey the parent's orders until the worker ends. A closed pipe is an order to kill."""
        while True:
            ended, status = os.waitpid(worker, os.WNOHANG)
            if ended:
                return status
            if self._exits in select.select([self._requests, self._exits], [], [])[0]:
                os.read(self._exits, 4096)
            elif (order := os.read(self._requests, len(KILL))) == FORK_AHEAD:
                self._next = self._next or Fork(self._inheritance)
            else:
                os.kill(worker, work.DUMP_SIGNAL if order == DUMP_STACKS else signal.SIGKILL)


def _kill_children(but: Fork | None = None) -> None:
    while strays := [child for child in system.children() if but is None or child != but.pid]:
        for stray in strays:
            with contextlib.suppress(ProcessLookupError):
                os.kill(stray, signal.SIGKILL)
            os.waitpid(stray, 0)
