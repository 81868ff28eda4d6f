"""The report of `watch`, and the index of a capture. No second counts twice, so the times can be added up."""

import signal
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat

from jaxlat import __version__
from jaxlat.protocol.features import NAMING, Feature
from jaxlat.protocol.records import Span
from jaxlat.protocol.script_events import Change, HostCallback, NotStored
from jaxlat.schema.base import Model
from jaxlat.schema.explain import ExplainReport
from jaxlat.schema.report import Budget, Report
from jaxlat.schema.script_run import CapturedProgram, Unfinished
from jaxlat.schema.wall_time import WallTime

OP_BY_OP = "op-by-op"
LooseChild = Literal["left-running", "unwatched", "crashed"]
_LOOSE_CHILDREN: dict[LooseChild, str] = {
    "left-running": "A Python process or a shell that the script started was still running after it had ended.",
    "unwatched": "A child process used JAX unwatched. Add to its PYTHONPATH, and do not replace it.",
    "crashed": "A Python process that the script started crashed.",
}
CAPTURE_VERSION = 1


class Work(Model):
    traces: int = 0
    compiles: int = 0
    """Only XLA's compiles count, and not hits in the persistent cache."""
    cache_hits: int = 0
    seconds: float = 0.0
    """The sum of the next four."""
    trace_seconds: float = 0.0
    lower_seconds: float = 0.0
    compile_seconds: float = 0.0
    cache_seconds: float = 0.0
    repeated_seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Recompile(Change):
    """All the recompiles that share a cause, an argument and a calling line. The values are the first one's."""

    count: int
    seconds: float
    file: str | None = None
    line: int | None = None


class Operation(Model):
    name: str
    compiles: int
    seconds: float
    shapes: int | None = None
    """How many different ones its operands and results had."""
    library: str | None = None
    """The library that runs it, if the user's line does not do so itself."""
    transformed: bool = False
    """Whether it runs under a `grad` or a `vmap`."""
    file: str | None = None
    line: int | None = None


class CacheMiss(Model):
    not_stored: NotStored | None = None
    count: int
    seconds: float
    file: str | None = None
    line: int | None = None
    """If a host callback is the reason, this is its line."""


class WatchedProgram(Work):
    name: str
    function: str | None = None
    file: str | None = None
    line: int | None = None
    eager: bool = False
    """Whether this is a line that runs op by op. It has `operations`, and no `recompiles`."""
    initialiser: str | None = None
    """The library, if most of this line's operations initialise a model."""
    library: str | None = None
    """The library that makes this call, if the function is not the user's."""
    entry: str | None = None
    """The file of a library's that the user's line calls."""
    while_tracing: bool = False
    """Whether this line runs op by op inside a function that is being traced."""
    dispatch_seconds: float | None = None
    """The Python time of a line that runs op by op, estimated from samples. It is no part of `seconds`."""
    recompiles: list[Recompile] = []
    reloads: list[Recompile] = []
    """These are like `recompiles`, but the persistent cache spared the compile itself."""
    operations: list[Operation] = []
    cache_misses: list[CacheMiss] = []
    callbacks: list[HostCallback] = []
    """The host callbacks that keep it out of the persistent cache, whether that is on or not."""
    unstorable_seconds: float = 0.0
    """The part of `compile_seconds` that those callbacks keep out."""

    @property
    def title(self) -> str:
        """The program's name, with the user's function where JAX's name says less."""
        if self.eager:
            costly = [op.name for op in self.operations[:1] if op.seconds >= max(self.seconds / 2, 0.25)]
            return f"{OP_BY_OP} ({costly[0]})" if costly else OP_BY_OP
        return self.name if self.function in (None, self.name, "__call__") else f"{self.name} ({self.function})"


class Totals(Model):
    """The `Work` of a whole run. If its compiles could not be counted, every figure but `wall_seconds` is `None`."""

    traces: int | None = 0
    compiles: int | None = 0
    cache_hits: int | None = 0
    seconds: float | None = 0.0
    trace_seconds: float | None = 0.0
    lower_seconds: float | None = 0.0
    compile_seconds: float | None = 0.0
    cache_seconds: float | None = 0.0
    repeated_seconds: float | None = 0.0
    wall_seconds: float = 0.0
    share: float | None = None
    """The share of the run during which any thread or child process was tracing, lowering or compiling."""
    processes: int | None = 0

    @classmethod
    def unknown(cls, wall_seconds: float) -> Self:
        return cls.model_validate(dict.fromkeys(cls.model_fields) | {"wall_seconds": wall_seconds})

    @property
    def work(self) -> Work:
        """What was counted, for a caller that has checked that `share` is known."""
        return Work(**{name: getattr(self, name) or 0 for name in Work.model_fields})


class WatchedTest(Work):
    name: str
    fixtures: Work = Field(default_factory=Work)
    """What its set-up compiled, which is no part of its own figures."""


class SavedCapture(Model):
    path: str
    programs: int = 0
    refused: list[CapturedProgram] = []
    """The programs that could not be saved."""
    error: str | None = None
    earlier: str | None = None
    """Where the capture that was there before is kept, because this run did not end well."""


class WatchReport(WallTime, Report):
    kind: Literal["watch"] = "watch"
    script: str
    """The script's arguments are left out, because they may hold secrets."""
    exit_code: int | None = None
    """The status as a shell gives it, so a signal is 128 plus its number."""
    timed_out: bool = False
    ended_quiet: bool = False
    """Whether `--until-quiet` ended it. It then has no `exit_code`."""
    events_lost: bool = False
    """If so, every count and time is a lower bound."""
    totals: Totals = Field(default_factory=Totals)
    programs: list[WatchedProgram] = []
    unfinished: list[Unfinished] = []
    budgets: list[Budget] = []
    focus: ExplainReport | None = None
    capture: SavedCapture | None = None
    notes: list[str] = []
    timeline: list[Span] = []
    tests: list[WatchedTest] = []
    """The tests of a pytest run, costliest first."""
    gaps: list[Span] = []
    """What the main thread mostly did between the stages of `timeline`."""
    loose_children: list[LooseChild] = []
    """What went wrong with its child processes. Only a limit or a gate looks for more than a crash."""
    outline: str | None = None
    """This is for `compare` to say how two runs' programs differ. Its form is not public."""

    def loose_end(self) -> str | None:
        """Says why the counts may be too low although the script itself ended well."""
        if self.loose_children:
            return _LOOSE_CHILDREN[self.loose_children[0]]
        if self.unfinished and self.complete and not self.exit_code:
            first = self.unfinished[0]
            return f"A child process or a thread did not finish its {first.stage} of {first.name}."
        return None

    def compiles_by_name(self) -> Counter[str]:
        """Counts programs by name, since lines move.

        Loads from the cache count, so that a warm cache hides no repeat.
        """
        counts: Counter[str] = Counter()
        for program in self.programs:
            counts[program.name] += program.compiles + program.cache_hits
        return counts

    def lacks_to_compare(self) -> list[str]:
        uncounted = (Feature.STAGES, Feature.CACHE_HITS) if self.totals.share is None else ()
        return self.lacks(*uncounted) or self.lacks(*NAMING, Feature.LOOP_TRACING)

    def problems(self) -> list[str]:
        found = super().problems()
        if self.exit_code:
            killed = {128 + number: f" ({number.name})" for number in signal.Signals}.get(self.exit_code, "")
            found.append(f"The script ended with status {self.exit_code}{killed}.")
        if self.events_lost:
            found.append("Some of the script's events could not be recorded.")
        if self.totals.share is None:
            found += self.lacks(Feature.STAGES, Feature.CACHE_HITS) or ["No compile could be counted."]
        else:
            found += [budget.message for budget in self.budgets if budget.unavailable]
        if self.capture and self.capture.error:
            found.append(self.capture.error)
        return found


class CaptureIndex(Model):
    capture: Literal[1] = 1
    jaxlat: str = __version__
    run: WatchReport
    programs: list[CapturedProgram]
    """They are in the order of their compiles."""
    files: dict[Annotated[str, Field(pattern=r"^[0-9a-f-]{1,64}\.[a-z]{1,8}$")], str] = {}
    """The SHA-256 of each file in `programs/`."""
    overhead_seconds: NonNegativeFloat = 0.0
    """What capturing added to the run."""
    startup_waiting_seconds: NonNegativeFloat = 0.0
    """The part of the start-up that was spent waiting for results."""
