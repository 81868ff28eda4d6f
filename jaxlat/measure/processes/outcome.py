"""A worker's events, folded into what it achieved."""

import codecs
import os
import re
import signal
from dataclasses import dataclass, field, replace
from typing import TypeVar, cast

from jaxlat.host import source_code
from jaxlat.host.places import Ownership, shorten
from jaxlat.host.redaction import plain_words
from jaxlat.notation.units import format_seconds
from jaxlat.protocol.events import (
    CacheHits,
    Fact,
    FileLoaded,
    Folders,
    OutputsCompared,
    PhaseEnded,
    PhaseStarted,
    Replayed,
    SteadyRuns,
    TaskDone,
    TaskFailed,
    TimingOver,
    WorkerBegan,
    WorkerEvent,
)
from jaxlat.protocol.records import Failure, Figures, Frame
from jaxlat.schema.report import STAGES, Sample, Status

F = TypeVar("F", bound=Fact)
S = TypeVar("S", bound=Figures)

_STACK_LINE = re.compile(r'\s+File "(.*)", line (\d+) in (.*)')
_NOT_THE_USERS = re.compile(
    r"(?m)^(?:[EF]\d{4} [\d:.]+ +\d+ \w+\.(?:cc|h):\d+\] .*|[\d-]+ [\d:.]+: [EF] \S+\.(?:cc|h):\d+\] .*|LLVM ERROR: .*"
    r"|Fatal Python error: .*|slurmstepd[\w-]*: .*|[\w.]+(?:Error|Exception|Interrupt)(?=:|$))"
)
"""This matches XLA's, Python's and Slurm's own errors, and the type of an exception."""
OUTPUT_KEPT = 2000


@dataclass
class Outcome:
    status: Status = "ok"
    error: Failure | None = None
    facts: dict[type, Fact | Figures] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    """The SHA-256 of each of the user's files that was loaded."""
    preload_seconds: float = 0.0
    """The time of the imports that the fork server made for it."""
    wall: dict[str, float] = field(default_factory=dict)
    cpu: dict[str, float] = field(default_factory=dict)
    peak_rss: dict[str, int] = field(default_factory=dict)
    process: int = 0
    phase: str = "start"
    finished: bool = False
    """Whether the worker said how it went. An exit status of 0 proves nothing."""
    replayed: bool = False
    output: bytes = b""
    stacks: bytes = b""

    def fact(self, kind: type[F]) -> F | None:
        return cast(F | None, self.facts.get(kind))

    def figures(self, kind: type[S]) -> S:
        return cast(S, self.facts.get(kind, kind()))

    def absorb(self, event: WorkerEvent) -> None:
        match event:
            case PhaseStarted(phase):
                self.phase = phase
            case PhaseEnded(phase, wall, cpu, peak_rss):
                self.wall[phase] = self.wall.get(phase, 0.0) + wall
                self.cpu[phase] = self.cpu.get(phase, 0.0) + cpu
                if peak_rss is not None:
                    self.peak_rss[phase] = max(self.peak_rss.get(phase, 0), peak_rss)
            case FileLoaded(path, digest):
                self.sources[path] = digest
            case WorkerBegan(process):  # A worker that restarts has measured nothing yet.
                self.process = process
                for figures in (self.wall, self.cpu, self.peak_rss):
                    figures.clear()
            case TimingOver():
                pass
            case TaskDone() | TaskFailed() if self.error is not None:
                pass  # The parent has already ended the worker, and recorded why.
            case TaskDone():
                self.finished = True
            case TaskFailed(status, failure):
                self.finished = True
                self.status = status
                self.error = replace(failure, phase=self.phase)
            case Figures():
                kind: type[Figures] = type(event)
                self.facts[kind] = self.figures(kind).updated(event)
            case _:
                self.facts[type(event)] = event

    def keep_output(self, data: bytes) -> None:
        self.output = (self.output + data)[-4 * OUTPUT_KEPT :]

    def fail(self, status: Status, message: str, seconds: float) -> None:
        """Records a failure in the current phase, which had been going for `seconds`."""
        self.status = status
        self.error = Failure(phase=self.phase, message=message, seconds=seconds)

    def died(self, code: int, seconds: float) -> None:
        """Records that the worker has gone, with its cause and the user's line if it did not report those itself."""
        if self.finished:
            return
        if self.error is None:
            self.fail("crashed", _cause_of_death(code), seconds)
        assert self.error is not None
        folders = self.fact(Folders)
        ownership = Ownership(list(folders.own), list(folders.foreign)) if folders else Ownership()
        frames = users_stack(self.stacks.decode(errors="replace"), ownership)
        printed = last_words(self.output.decode(errors="replace")) if self.status == "crashed" else None
        self.error = replace(self.error, output=printed).raised_in(frames)

    def summary(self) -> str:
        timed = [stage for stage in STAGES[2 if self.replayed else 0 :] if stage in self.wall]
        parts = [f"{stage} {format_seconds(self.wall[stage])}" for stage in timed]
        if self.error is not None:
            parts.append(f"{self.status} in {self.error.phase or 'start'}")
        return ", ".join(parts).replace("_", " ") or "nothing to measure"

    def sample(self) -> Sample:
        runs = self.fact(SteadyRuns)
        hits = self.fact(CacheHits)
        compared = self.fact(OutputsCompared)
        return Sample(
            status=self.status,
            wall=self.wall,
            cpu=self.cpu,
            peak_rss=self.peak_rss,
            runs=runs.count if runs else None,
            cache_hits=hits.count if hits else None,
            outputs_match=compared.match if compared else None,
            replayed=self.replayed or None,
            programs=(self.fact(Replayed) or Replayed({})).by_stem,
        )


def last_words(output: str) -> str | None:
    """Returns the lines of a process's output that are known not to be the user's data, for a failure to keep."""
    lines = [found[0] for found in _NOT_THE_USERS.finditer(output)]
    return plain_words("\n".join(lines))[-OUTPUT_KEPT:].strip() or None


def _cause_of_death(code: int) -> str:
    if code >= 0:
        return f"The worker exited with status {code} before it had finished."
    name = signal.Signals(-code).name if -code in list(signal.Signals) else f"signal {-code}"
    hint = " The system does that when it runs out of memory." if -code == signal.SIGKILL else ""
    return f"The worker was killed by {name}.{hint}"


def users_stack(dump: str, ownership: Ownership) -> list[Frame]:
    """Returns the user's frames in a `faulthandler` dump, outermost first. It lists the main thread last."""
    for thread in reversed(re.split(r"(?im)^(?:current )?thread ", dump)):
        frames = []
        for found in filter(None, map(_STACK_LINE.match, reversed(thread.splitlines()))):
            file = codecs.decode(found[1], "unicode_escape", "replace")
            line = int(found[2])
            if ownership.is_users(file):
                code = source_code.quote(file, line).strip()
                frames.append(Frame(file=shorten(file, os.getcwd()), line=line, function=found[3], code=code))
        if frames:
            return frames[-20:]
    return []
