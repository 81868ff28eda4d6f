"""Fold a watched script's events into programs, one event at a time."""

import dataclasses
import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from jaxlat.analysis.script.saved_programs import SavedPrograms
from jaxlat.analysis.script.wall_time import MainThreads
from jaxlat.protocol.events import ModuleFiles
from jaxlat.protocol.features import Feature
from jaxlat.protocol.outline import Outline
from jaxlat.protocol.records import Environment, Git, Location, Span, relative_place_of
from jaxlat.protocol.script_events import (
    CannotCount,
    Change,
    EndedByError,
    HostCallback,
    Imported,
    NotStored,
    Owner,
    ProbedMeanwhile,
    ProcessBegan,
    ProcessLeaving,
    ProgramSaved,
    RecorderFault,
    RewritingBegan,
    Sampled,
    ScriptEvent,
    SettingCost,
    StageEnded,
    StageStarted,
)
from jaxlat.schema.script_run import Unfinished
from jaxlat.schema.wall_time import BusyLine, CacheOutlook
from jaxlat.schema.watch import OP_BY_OP, CacheMiss, Operation, Recompile, Totals, WatchedProgram

T = TypeVar("T")
Thread = tuple[int, int]

MOST_SPANS = 20_000
_STORED_FROM_SECONDS = 1.0
"""This is JAX's default for `jax_persistent_cache_min_compile_time_secs`."""
_COUNTERS = {"trace": "traces", "compile": "compiles", "cache": "cache_hits"}


@dataclass
class _Group(Generic[T]):
    first: T
    count: int = 0
    seconds: float = 0.0


class _Groups(Generic[T]):
    def __init__(self) -> None:
        self._groups: dict[Hashable, _Group[T]] = {}

    def add(self, key: Hashable, first: T, seconds: float, count: int = 1) -> None:
        group = self._groups.setdefault(key, _Group(first))
        group.count += count
        group.seconds += seconds

    def costliest_first(self) -> list[_Group[T]]:
        return sorted(self._groups.values(), key=lambda group: -group.seconds)


def _recompiles(groups: _Groups[tuple[Change, Location | None]]) -> list[Recompile]:
    return [
        Recompile(**vars(group.first[0]), **relative_place_of(group.first[1]), count=group.count, seconds=group.seconds)
        for group in groups.costliest_first()
    ]


@dataclass
class _Row:
    name: str
    place: Location | None
    eager: bool
    function: str | None = None
    work: dict[str, float] = field(default_factory=lambda: defaultdict(int))
    """The fields of `Work`."""
    recompiles: _Groups[tuple[Change, Location | None]] = field(default_factory=_Groups)
    reloads: _Groups[tuple[Change, Location | None]] = field(default_factory=_Groups)
    operations: _Groups[Owner] = field(default_factory=_Groups)
    cache_misses: _Groups[tuple[NotStored | None, Location | None]] = field(default_factory=_Groups)
    shapes: dict[tuple[str, Location | None], set[str]] = field(default_factory=lambda: defaultdict(set))
    initialisers: Counter[str | None] = field(default_factory=Counter)
    libraries: Counter[str | None] = field(default_factory=Counter)
    entries: Counter[str | None] = field(default_factory=Counter)
    while_tracing: bool = False
    callbacks: dict[str | None, HostCallback] = field(default_factory=dict)
    unstorable: float = 0.0
    prepared: dict[Thread, float] = field(default_factory=lambda: defaultdict(float))
    """The tracing and lowering that each thread's next compile is for."""

    def program(self) -> WatchedProgram:
        program = WatchedProgram(
            name=self.name,
            function=self.function,
            eager=self.eager,
            initialiser=max(self.initialisers, key=self.initialisers.__getitem__, default=None),
            library=max(self.libraries, key=self.libraries.__getitem__, default=None),
            entry=max(self.entries, key=self.entries.__getitem__, default=None),
            while_tracing=self.while_tracing,
            callbacks=list(self.callbacks.values()),
            unstorable_seconds=self.unstorable,
            **relative_place_of(self.place),
            recompiles=_recompiles(self.recompiles),
            reloads=_recompiles(self.reloads),
            operations=[
                Operation(
                    name=group.first.name,
                    **relative_place_of(group.first.call),
                    library=group.first.library,
                    transformed=group.first.transformed,
                    compiles=group.count,
                    seconds=group.seconds,
                    shapes=len(self.shapes[group.first.name, group.first.call]) or None,
                )
                for group in self.operations.costliest_first()
            ],
            cache_misses=[
                CacheMiss(
                    not_stored=group.first[0],
                    **relative_place_of(group.first[1]),
                    count=group.count,
                    seconds=group.seconds,
                )
                for group in self.cache_misses.costliest_first()
            ],
        )
        return program.model_copy(update=self.work)

    def compiled(self, event: StageEnded, seconds: float) -> None:
        """Records a compile. `seconds` include the tracing and lowering that led to it."""
        if (change := event.change) is not None:
            groups = self.reloads if event.cache == "hit" else self.recompiles
            call = event.start.owner.call
            groups.add((change.cause, change.argument, call), (change, call), seconds)
            self.work["repeated_seconds"] += seconds
        callbacks = [] if event.storable else [_placed(one, event.start.owner.call) for one in event.callbacks]
        if not event.storable:
            self.unstorable += event.own
            self.callbacks = {one.made_in: one for one in callbacks} | self.callbacks
        if event.cache is not None and event.cache != "hit":
            reason = None if event.cache == "stored" else event.cache
            at = next((Location(one.file, one.line) for one in callbacks if one.file and one.line), None)
            self.cache_misses.add(reason, (reason, at if reason == "host-callback" else None), event.own)


def _placed(callback: HostCallback, call: Location | None) -> HostCallback:
    """A callback that no line of the user's leads to, inside the program, enters by the program's own call."""
    at = Location(callback.file, callback.line) if callback.file and callback.line else call
    return dataclasses.replace(callback, **relative_place_of(at))


@dataclass
class Running:
    """A stage that has begun and not ended."""

    start: StageStarted
    nested: float = 0.0


class Activity:
    def __init__(self, started: float, script: int = 0, saved: SavedPrograms | None = None) -> None:
        """`script` is the process that jaxlat started."""
        self.started, self.threads = started, MainThreads(started, script)
        self._saved = saved
        self.modules: dict[str, str] | None = None
        """Where each came from, if the script says."""
        self.last_stage: float | None = None
        """When the latest stage ended."""
        self._last_compile: float | None = None
        self._compiles: list[tuple[float, float, bool]] = []
        """The start and end of each that a persistent cache could spare, and whether JAX stores it by default."""
        self._cache: Literal["off", "on", "refused"] = "off"
        self.outlines: list[Outline] = []
        self.settings: dict[str, SettingCost] = {}
        """The debugging options that were on, each with its whole cost and the first line that set it."""
        self.environment: Environment | None = None
        self.faults: Counter[str] = Counter()
        self.lost = False
        self.unavailable: dict[str, str] = {}
        """The features that failed their probes in any of the script's processes."""
        self.uncounted: set[str] = set()
        """The unavailable features that kept compiles from being counted."""
        self.probing_seconds = 0.0
        self.aborted: StageEnded | None = None
        """The stage whose exception ended a process."""
        self.abandoned: StageStarted | None = None
        """The last compile that an exception ended. XLA may go on with it in a thread of its own."""
        self._running: dict[Thread, list[Running]] = defaultdict(list)
        self._crashed_by_process: dict[int, bool] = {}
        self._cut_off: list[Unfinished] = []
        self.rewriting: set[Thread] = set()
        """The threads in which jaxlat itself is at work on a program."""
        self.peak_rss = 0
        """The most that any one process had used when it left."""
        self._rows: dict[tuple[str, Location | None], _Row] = {}
        self._spans: list[tuple[float, float, str, str, Thread]] = []

    def add(self, event: ScriptEvent) -> None:
        match event:
            case Environment():
                self.unavailable |= event.unavailable
                if not (self.environment and self.environment.platform):
                    self.environment = event
            case RecorderFault(exception, lost):
                self.faults[exception] += 1
                self.lost |= lost
            case EndedByError(stage):
                self.aborted = stage
            case CannotCount(feature, reason):
                self.unavailable[feature] = reason
                self.uncounted.add(feature)
            case ProbedMeanwhile(seconds):
                self.probing_seconds += seconds
            case StageStarted():
                self.rewriting.discard(event.thread)
                self._running[event.thread].append(Running(event))
            case StageEnded():
                stages = self._running[event.start.thread]
                if stages and event.announced:
                    stages.pop()
                if stages:
                    stages[-1].nested += event.wall
                else:
                    del self._running[event.start.thread]
                self._count(event, finished=not event.raised)
                if event.raised and event.start.stage == "compile":
                    self.abandoned = event.start
            case ProcessBegan() | ProcessLeaving() | Imported() | Sampled():
                self.threads.add(event)
                if isinstance(event, ProcessLeaving):
                    self.peak_rss = max(self.peak_rss, event.peak_rss or 0)
                    self._crashed_by_process[event.process] = event.crashed
            case SettingCost(name, at, seconds):
                first = self.settings.get(name, SettingCost(name, at, 0.0))
                self.settings[name] = dataclasses.replace(first, seconds=first.seconds + seconds)
            case Outline():
                self.outlines.append(event)
            case RewritingBegan(thread):
                self.rewriting.add(thread)
            case ProgramSaved() if self._saved is not None:
                self._saved.saved(event)
            case ModuleFiles(by_name):
                self.modules = (self.modules or {}) | by_name

    def environment_with(self, environment: Environment, load: float, git: Git | None) -> Environment:
        unavailable = environment.unavailable | self.unavailable
        return dataclasses.replace(environment, unavailable=unavailable, load=load, git=git)

    def innermost(self) -> Iterable[StageStarted]:
        """Returns what each thread is doing."""
        return [stages[-1].start for stages in self._running.values()]

    def close(self, now: float) -> None:
        """Count what never ended for as long as it lasted."""
        for stages in self._running.values():
            self._count_unended(stages, now)

    def has_crashed_child(self, script: int) -> bool:
        """Whether a child ended in an error, or the busiest one was killed.

        A pool kills its other workers routinely.
        """
        main = self.threads.main()
        was_killed = main is not None and main[0] != script and main[0] not in self._crashed_by_process
        return was_killed or any(self._crashed_by_process.values())

    def process_died(self, process: int, now: float) -> None:
        """Ends the stages of a child that has died while the script goes on."""
        for thread in [thread for thread in self._running if thread[0] == process]:
            stages = self._running.pop(thread)
            self._cut_off.append(unfinished(stages[-1].start, now - stages[-1].start.at))
            self._count_unended(stages, now)

    def _count_unended(self, stages: list[Running], now: float) -> None:
        inner = 0.0
        for running in reversed(stages):
            wall = max(now - running.start.at, 0.0)
            self._count(StageEnded(running.start, wall, own=wall - inner - running.nested), finished=False)
            inner = wall

    def _count(self, event: StageEnded, finished: bool) -> None:
        start = event.start
        owner = event.start.owner
        seconds = max(event.own, 0.0)
        name = OP_BY_OP if owner.eager else owner.name
        if (name, owner.place) not in self._rows:
            self._rows[name, owner.place] = _Row(name, owner.place, owner.eager)
        row = self._rows[name, owner.place]
        stage = "cache" if event.cache == "hit" else start.stage
        row.work["seconds"] += seconds
        row.work[f"{stage}_seconds"] += seconds
        if stage in _COUNTERS and finished and event.counted:
            row.work[_COUNTERS[stage]] += 1
        if owner.eager:
            row.operations.add((owner.name, owner.call), owner, seconds, count=int(finished and stage == "compile"))
            row.initialisers[owner.initialiser] += 1
            if event.shapes:
                row.shapes[owner.name, owner.call].add(event.shapes)
        elif owner.function:
            row.function = owner.function
        row.libraries[owner.library] += 1
        row.entries[owner.entry] += 1
        row.while_tracing |= owner.while_tracing
        row.prepared[start.thread] += seconds
        self.threads.add_stage(event)
        self.last_stage = max(self.last_stage or 0.0, start.at + event.wall)
        if self._saved is not None:
            self._saved.add_stage(event, finished, self.environment)
        if start.stage == "compile":
            self._last_compile = self.last_stage
            if event.cache is not None or event.cache_is_refused:
                self._cache = "refused" if event.cache_is_refused else "on"
            if finished and event.storable and event.cache != "hit":
                stored = event.cache == "stored" or event.wall >= _STORED_FROM_SECONDS
                self._compiles.append((start.at, start.at + event.wall, stored))
            whole = row.prepared.pop(start.thread)
            if finished:
                row.compiled(event, whole)
        self._spans.append((event.wall, start.at - self.started, owner.name, stage, start.thread))

    def programs(self, lines: Iterable[BusyLine] = ()) -> list[WatchedProgram]:
        dispatch = {(line.file, line.line): line.seconds for line in lines if line.name == "dispatch"}
        found = (row.program() for row in self._rows.values())
        priced = (
            p.model_copy(update={"dispatch_seconds": dispatch.get((p.file, p.line))}) if p.eager else p for p in found
        )
        return sorted(priced, key=lambda program: -program.seconds)

    def totals(self, now: float) -> Totals:
        work: dict[str, float] = defaultdict(int)
        for row in self._rows.values():
            for name, amount in row.work.items():
                work[name] += amount
        busy = _covered((start, start + wall) for wall, start, *_ in self._spans)
        wall = now - self.started
        processes = len({process for *_, (process, _) in self._spans})
        return Totals(wall_seconds=wall, share=min(busy / wall, 1.0), processes=processes).model_copy(update=work)

    @property
    def startup_seconds(self) -> float | None:
        return None if self._last_compile is None else self._last_compile - self.started

    def cache_outlook(self) -> CacheOutlook | None:
        if self.startup_seconds is None or Feature.CACHE_MISSES.key in self.unavailable:
            return None
        saves = _covered((start, end) for start, end, _ in self._compiles)
        return CacheOutlook(
            saves_seconds=saves,
            quick_seconds=max(saves - _covered((start, end) for start, end, stored in self._compiles if stored), 0.0),
            unstorable_seconds=sum(row.unstorable for row in self._rows.values()),
            remaining_seconds=self.startup_seconds - saves,
            state=self._cache,
        )

    def unfinished(self, now: float) -> list[Unfinished]:
        return [*(unfinished(start, now - start.at) for start in self.innermost()), *self._cut_off]

    def timeline(self) -> list[Span]:
        """Returns the longest stages, in order. The main thread has `MAIN_TRACK`."""
        main = self.threads.main()
        processes: dict[int, dict[int, int]] = {main[0]: {main[1]: 1}} if main else {}
        spans = []
        for wall, start, name, stage, (process, thread) in sorted(
            heapq.nlargest(MOST_SPANS, self._spans), key=lambda span: (span[1], -span[0])
        ):
            threads = processes.setdefault(process, {})
            track = (
                f"process {list(processes).index(process) + 1}, thread {threads.setdefault(thread, len(threads) + 1)}"
            )
            spans.append(Span(name=name, track=track, start=round(start, 6), seconds=round(wall, 6), stage=stage))
        return spans


def _covered(stretches: Iterable[tuple[float, float]]) -> float:
    """Returns the seconds that are in any of them."""
    covered = reached = 0.0
    for start, end in sorted(stretches):
        covered = covered + max(end - max(start, reached), 0.0)
        reached = max(reached, end)
    return covered


def unfinished(start: StageStarted, seconds: float) -> Unfinished:
    return Unfinished(
        name=start.owner.name, stage=start.stage, seconds=max(seconds, 0.0), **relative_place_of(start.owner.call)
    )
