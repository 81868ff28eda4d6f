"""Keep track of the programs that a watched process is in the middle of, and comment on those that take long."""

import contextlib
import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from jaxlat.analysis.unfinished.open_program import OpenProgram
from jaxlat.host.places import shorten
from jaxlat.jax_compat import xla_output
from jaxlat.measure.commentary import Commentary, LogFile
from jaxlat.measure.processes import process_tree
from jaxlat.protocol.entry import scripts_log
from jaxlat.protocol.records import Environment, Location
from jaxlat.protocol.script_events import ProfileSoFar, ScriptEvent, StageEnded, StageStarted

Thread = tuple[int, int]
_FIRST_LOOK = 0.5


@dataclass
class _Open:
    start: StageStarted
    earlier: dict[str, float]
    so_far: ProfileSoFar | None = None
    log: LogFile | None = None


class OpenPrograms:
    def __init__(self, commentary: Commentary, events_path: str | None = None, memory_limit: int | None = None) -> None:
        """XLA's logs lie beside `events_path`. A stretch of the caller's own process has none."""
        self._commentary, self._events_path, self._memory_limit = commentary, events_path, memory_limit
        self._open: dict[Thread, list[_Open]] = defaultdict(list)
        self._ended: dict[Thread, _Open] = {}
        """Each thread's last outermost stage, with its own seconds among the `earlier` ones."""
        self._raised: dict[Thread, tuple[StageStarted, OpenProgram]] = {}
        """Each thread's last stage that an exception has ended, as it was then."""
        self._environment = Environment()

    def add(self, event: ScriptEvent) -> None:
        match event:
            case Environment():
                self._environment = event
            case StageStarted():
                self._begin(event)
            case StageEnded():
                self._end(event)
            case ProfileSoFar(start):
                stages = self._open[start.thread]
                if stages and stages[0].start.at == start.at:
                    stages[0].so_far = event

    def _begin(self, start: StageStarted) -> None:
        stages, opened = self._open[start.thread], _Open(start, {})
        last = None if stages else self._ended.pop(start.thread, None)
        if last and last.start.owner.name == start.owner.name and start.stage not in ("trace", *last.earlier):
            opened.earlier = last.earlier
            opened.so_far = last.so_far if last.start.stage == "lower" else None
        if start.stage == "compile" and self._events_path is not None:
            opened.log = LogFile(scripts_log(self._events_path, start.thread[0]))
        stages.append(opened)

    def _end(self, event: StageEnded) -> None:
        stages = self._open[event.start.thread]
        if not stages or stages[-1].start.at != event.start.at:
            return
        ended = stages.pop()
        if event.raised:
            self._raised[event.start.thread] = ended.start, self._program(ended, ended.start.at + event.wall)
        if not stages and not event.raised and ended.start.stage != "compile":
            ended.earlier = ended.earlier | {ended.start.stage: max(event.own, 0.0)}
            self._ended[event.start.thread] = ended

    def forget(self, process: int) -> bytes:
        """Drops a process that has died. Returns the warnings and errors of XLA's that it had not passed on."""
        stages = [one for thread in list(self._open) if thread[0] == process for one in self._open.pop(thread)]
        if self._events_path is not None and any(one.log for one in stages):
            with contextlib.suppress(OSError):
                return xla_output.never_passed_on(Path(scripts_log(self._events_path, process)).read_bytes())
        return b""

    def raised_since(self, moment: float) -> dict[StageStarted, OpenProgram]:
        """Returns the stages that an exception has ended after that moment, as Ctrl-C does."""
        return {start: program for start, program in self._raised.values() if start.at + program.seconds >= moment}

    def at(self, now: float, lasting: float = 0.0) -> dict[StageStarted, OpenProgram]:
        """Returns each thread's innermost stage, among those whose programs have lasted that many seconds."""
        found = {}
        for stages in list(self._open.values()):
            long = [one for one in list(stages) if now - one.start.at + sum(one.earlier.values()) >= lasting]
            if long:
                found[long[-1].start] = self._program(long[-1], now)
        return found

    def comment(self, now: float) -> None:
        for start, program in self.at(now, _FIRST_LOOK).items():
            memory = process_tree.resident_bytes(start.thread[0])
            self._commentary.follow(start, program, memory)
            self._commentary.check_memory(program, memory or 0, self._memory_limit)

    def _program(self, opened: _Open, now: float) -> OpenProgram:
        start, call = opened.start, opened.start.owner.call
        seconds = max(now - start.at, 0.0)
        return OpenProgram(
            start.owner.name,
            start.stage,
            seconds,
            opened.earlier,
            call=call and Location(shorten(call.file, os.getcwd()), call.line),
            profile=opened.so_far.profile if opened.so_far else None,
            leaves_by_argument=opened.so_far.leaves_by_argument if opened.so_far else {},
            xla=opened.log.read() if opened.log else None,
            environment=self._environment,
        )
