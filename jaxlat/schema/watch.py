"""The report of `watch`. Seconds are self time, so they can be added up."""

import signal
from collections import Counter
from typing import Literal, Self

from pydantic import Field

from jaxlat.protocol.features import NAMING, Feature
from jaxlat.protocol.script_events import Cause, Detail, NotStored
from jaxlat.schema.base import Model
from jaxlat.schema.explain import ExplainReport
from jaxlat.schema.report import Budget, Report, Span
from jaxlat.schema.script_run import CapturedProgram
from jaxlat.schema.wall_time import WallTime

OP_BY_OP = "op-by-op"
LooseChild = Literal["left-running", "unwatched", "crashed"]
_LOOSE_CHILDREN: dict[LooseChild, str] = {
    "left-running": "A Python process that the script started was still running after it had ended.",
    "unwatched": "A process that the script started used JAX unwatched. Add to its PYTHONPATH, and do not replace it.",
    "crashed": "A Python process that the script started crashed.",
}


class Work(Model):
    traces: int = 0
    compiles: int = 0
    """By XLA. Hits in the persistent cache are not among them."""
    cache_hits: int = 0
    seconds: float = 0.0
    """The sum of the next four."""
    trace_seconds: float = 0.0
    lower_seconds: float = 0.0
    compile_seconds: float = 0.0
    cache_seconds: float = 0.0
    repeated_seconds: float = 0.0


class Recompile(Model):
    """All those with one cause, argument and calling line. `before` and `after` are the first one's."""

    cause: Cause
    argument: str | None = None
    before: str | None = None
    after: str | None = None
    others: int = 0
    """How many more things differed."""
    detail: Detail | None = None
    private: tuple[str, str] | None = Field(None, exclude=True)
    """The two values, if they are strings. They are for the user's own terminal, and are never saved."""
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
    file: str | None = None
    line: int | None = None


class CacheMiss(Model):
    not_stored: NotStored | None = None
    count: int
    seconds: float
    file: str | None = None
    line: int | None = None
    """Of the host callback, where that is the reason."""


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
    """The one that makes this call, if the function is not the user's."""
    dispatch_seconds: float | None = None
    """Of a line that runs op by op: its Python over the whole run, from samples. It is no part of `seconds`."""
    recompiles: list[Recompile] = []
    reloads: list[Recompile] = []
    """As `recompiles`, but the persistent cache spared the compile itself."""
    operations: list[Operation] = []
    cache_misses: list[CacheMiss] = []

    @property
    def remade_by_library(self) -> bool:
        """Whether a jit around the user's call could keep it. Keras's calls cannot be put in one."""
        return self.library not in (None, "keras")

    @property
    def title(self) -> str:
        """With the user's function, where JAX's name says less."""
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
    """Of the run during which any thread or child process was tracing, lowering or compiling."""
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


class Unfinished(Model):
    name: str
    stage: str
    seconds: float
    file: str | None = None
    line: int | None = None


class SavedCapture(Model):
    path: str
    programs: int = 0
    refused: list[CapturedProgram] = []
    """Those that could not be saved."""
    error: str | None = None
    earlier: str | None = None
    """Where the capture that was there before is kept, because this run did not end well."""


class WatchReport(WallTime, Report):
    kind: Literal["watch"] = "watch"
    script: str
    """Without its arguments, which may hold secrets."""
    exit_code: int | None = None
    """As a shell gives it: 128 plus the number, for a signal."""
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
    """Under pytest, costliest first."""
    gaps: list[Span] = []
    """What the main thread mostly did between the stages of `timeline`."""
    loose_children: list[LooseChild] = []
    """What went wrong with its child processes. Only a limit or a gate looks for more than a crash."""

    def loose_end(self) -> str | None:
        """Says why the counts may be too low although the script itself ended well."""
        if self.loose_children:
            return _LOOSE_CHILDREN[self.loose_children[0]]
        if self.unfinished and self.complete and not self.exit_code:
            first = self.unfinished[0]
            return f"A child process or a thread did not finish its {first.stage} of {first.name}."
        return None

    def compiles_by_name(self) -> Counter[str]:
        """Lines move, so programs go by their names. A warm cache must not hide a program's repeats."""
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
