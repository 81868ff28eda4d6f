"""Run jobs on this machine, one at a time, each within limits of time and memory."""

import dataclasses
import math
import time
from typing import Self

from jaxlat.measure.control import Observer, Stop
from jaxlat.measure.processes import probes, process_tree
from jaxlat.measure.processes.fork_server import ForkServer
from jaxlat.measure.processes.launching import Launch
from jaxlat.measure.processes.outcome import Outcome
from jaxlat.notation.units import format_bytes, format_seconds
from jaxlat.protocol import wire
from jaxlat.protocol.entry import DUMP_STACKS, FORK_AHEAD, KILL
from jaxlat.protocol.events import PhaseStarted, ServerReady, TimingOver, WorkerBegan, WorkerExited
from jaxlat.protocol.features import ProbeResults
from jaxlat.protocol.jobs import Job, Limits

_POLL = 0.05
_SEARCH_EVERY = 0.5
"""Finding descendants reads the whole process table, so it is done less often than polling them."""
_STACK_WAIT = 0.15
_EXIT_WAIT = 2.0
_PRELOAD_WAIT = 120.0
_MOST_SERVERS = 4
_MOST_OUTPUT = 1_000_000
_SHARE_OF_MEMORY = 0.85


def default_memory_limit() -> int:
    return int(_SHARE_OF_MEMORY * process_tree.free_memory())


class LocalExecutor:
    def __init__(self, stop: Stop) -> None:
        self.stop = stop
        self._servers: dict[Launch, ForkServer] = {}
        self._probes: dict[tuple[str, str | None], ProbeResults] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._servers:
            self._servers.popitem()[1].close()

    def run(self, job: Job, launch: Launch, limits: Limits, observer: Observer) -> Outcome:
        began = time.monotonic()
        job = dataclasses.replace(job, probes=self._probes_for(launch, observer))
        limits = dataclasses.replace(limits, time_left=limits.time_left - (time.monotonic() - began))
        server = self._servers.pop(launch, None) or ForkServer(launch)
        try:
            outcome = _Supervision(server, limits, observer, self.stop).run(job)
        except BaseException:
            server.close()
            raise
        outcome.preload_seconds = server.import_seconds or 0.0
        if server.ready and server.exit_code is None:
            self._servers[launch] = server
        else:
            server.close()
        if len(self._servers) > _MOST_SERVERS:
            self._servers.pop(next(iter(self._servers))).close()
        return outcome

    def _probes_for(self, launch: Launch, observer: Observer) -> ProbeResults:
        key = launch.python, dict(launch.variables).get("PYTHONPATH")
        if key not in self._probes:
            self._probes[key] = probes.results_for(launch.python, launch.variables, probes.shown(observer, self.stop))
        return self._probes[key]


class _Supervision:
    """Follows one job, from the request to the worker's end."""

    def __init__(self, server: ForkServer, limits: Limits, observer: Observer, stop: Stop) -> None:
        self.server, self.observer, self.stop = server, observer, stop
        self.timeout, self.compile_timeout = limits.timeout, limits.compile_timeout
        self.memory = limits.memory or default_memory_limit()
        self.outcome = Outcome()
        self.started = self.phase_started = self.last_poll_at = self.last_search_at = time.monotonic()
        self.deadline = self.started + limits.time_left
        self.kill_at: float | None = None
        self.worker_exit_code: int | None = None
        self.bytes_printed = 0

    def run(self, job: Job) -> Outcome:
        self.server.send(wire.dumps(job).encode() + b"\n")
        self.observer.phase("start")
        while self.worker_exit_code is None:
            exit_code = self.server.exit_code
            if not self._read(_POLL) and exit_code is not None:
                self.worker_exit_code = exit_code
            now = time.monotonic()
            if self.worker_exit_code is None and now - self.last_poll_at >= _POLL:
                self.last_poll_at = now
                self._enforce(now)
                self.observer.working(self.outcome, now - self.phase_started, self.memory)
                self.observer.tick()
        self.server.kill_descendants()
        deadline = time.monotonic() + _EXIT_WAIT
        while self._read(0) and time.monotonic() < deadline:
            pass
        self.outcome.died(self.worker_exit_code, time.monotonic() - self.phase_started)
        return self.outcome

    def _read(self, wait: float) -> bool:
        traffic = self.server.read(wait)
        self.outcome.stacks += traffic.stacks
        if traffic.output:
            self._relay(traffic.output)
        for event in traffic.events:
            if isinstance(event, ServerReady):
                self.server.ready, self.server.import_seconds = True, event.import_seconds
                self.started = time.monotonic()  # The imports that all samples share are outside the timeout.
            elif isinstance(event, WorkerExited):
                self.worker_exit_code = event.code
            else:
                self.outcome.absorb(event)
            if isinstance(event, WorkerBegan):
                self.last_search_at = 0.0  # Look for its processes at the next poll.
            elif isinstance(event, PhaseStarted):
                self.phase_started = time.monotonic()
                self.observer.phase(event.phase)
            elif isinstance(event, TimingOver) and self.server.import_seconds is not None:
                # Stop looking for processes, or the next worker would be taken for a child of this one.
                self.last_search_at = math.inf
                self.server.send(FORK_AHEAD)
        return bool(traffic.events or traffic.output or traffic.stacks)

    def _relay(self, data: bytes) -> None:
        self.outcome.keep_output(data)
        if self.bytes_printed < _MOST_OUTPUT:
            self.observer.output(data)
            self.bytes_printed += len(data)
            if self.bytes_printed >= _MOST_OUTPUT:
                self.observer.output(b"\njaxlat: the rest of this worker's output is not shown.\n")

    def _enforce(self, now: float) -> None:
        if now - self.last_search_at >= _SEARCH_EVERY:
            self.last_search_at = now
            self.server.find_descendants()
        if self.kill_at is None:
            self._check_limits(now)
        if self.kill_at is not None and now >= self.kill_at:
            self.server.send(KILL)
            self.kill_at = math.inf  # Send the order only once.
            if not self.server.ready:
                # The fork server reads no orders while it imports, so the executor closes it instead.
                self.worker_exit_code = 0

    def _check_limits(self, now: float) -> None:
        if self.outcome.finished:
            self.kill_at = now + _EXIT_WAIT
            return
        in_phase = now - self.phase_started
        if self.stop:
            self.outcome.fail("interrupted", "The run was stopped.", in_phase)
        elif now - self.started > (self.timeout if self.server.ready else max(self.timeout, _PRELOAD_WAIT)):
            self.outcome.fail(
                "timeout", f"The sample passed its --timeout of {format_seconds(self.timeout)}.", in_phase
            )
        elif self.outcome.phase == "compile" and "compile" not in self.outcome.wall and in_phase > self.compile_timeout:
            self.outcome.fail("timeout", f"The compile took over {format_seconds(self.compile_timeout)}.", in_phase)
        elif now > self.deadline:
            self.outcome.fail("skipped", "No time was left.", in_phase)
        elif self.server.uses_more_than(self.memory):
            self.outcome.fail(
                "out-of-memory", f"The worker passed its --max-memory of {format_bytes(self.memory)}.", in_phase
            )
        else:
            return
        self.server.send(DUMP_STACKS)
        # A worker that is eating memory gets one poll to say where it is.
        self.kill_at = now + (_POLL / 2 if self.outcome.status == "out-of-memory" else _STACK_WAIT)
