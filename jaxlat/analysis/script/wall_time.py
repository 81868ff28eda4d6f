"""Divide a script's wall time among the things that its main thread did.

Stages and imports are timed exactly. The time between them is shared out as the samples of each window say.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from jaxlat.protocol.records import Import, Location, Span, relative_place_of
from jaxlat.protocol.script_events import Doing, Imported, MainEvent, ProcessBegan, ProcessLeaving, Sampled, StageEnded
from jaxlat.schema.wall_time import PARTS, BusyLine, PartName, WallPart

K = TypeVar("K")

MAIN_TRACK = "process 1, thread 1"
_MOST_LISTED, _LEAST_DRAWN = 20, 0.0005
_STARTING = "(starting Python)"
_PYTHON = Counter({Doing("python"): 1})


class _Stretch(NamedTuple):
    """Where stretches overlap, the one with the highest rank counts, and then the one that began last."""

    rank: int
    start: float
    end: float
    what: PartName | Imported | Counter[Doing]


@dataclass
class _Process:
    began: ProcessBegan
    left: float | None = None
    stages: list[_Stretch] = field(default_factory=list)
    imports: dict[float, Imported] = field(default_factory=dict)
    windows: list[Sampled] = field(default_factory=list)


@dataclass
class Division:
    parts: list[WallPart]
    imports: list[Import]
    lines: list[BusyLine]
    gaps: list[Span]


class MainThreads:
    def __init__(self, started: float, script: int) -> None:
        """`script` is the process that jaxlat started."""
        self._started, self._script = started, script
        self._processes: dict[int, _Process] = {}

    def add(self, event: MainEvent) -> None:
        match event:
            case ProcessBegan((process, _)):
                self._processes.setdefault(process, _Process(event))
            case _ if event.process not in self._processes:
                pass
            case ProcessLeaving(process, at):
                self._processes[process].left = at
            case Imported():
                self._processes[event.process].imports[event.start] = event
            case Sampled():
                self._processes[event.process].windows.append(event)

    def add_stage(self, event: StageEnded) -> None:
        start = event.start
        process = self._processes.get(event.start.thread[0])
        if process is not None and process.began.main == start.thread:
            process.stages.append(_Stretch(3, start.at, start.at + event.wall, start.stage))

    def main(self) -> tuple[int, int] | None:
        """Returns the main thread: the script's, or the busiest child's if only its children use JAX."""
        busiest = max(self._processes.values(), key=lambda p: sum(s.end - s.start for s in p.stages), default=None)
        process = self._processes.get(self._script, busiest)
        return process.began.main if process else None

    def divide(self, now: float) -> Division:
        seconds: dict[PartName, float] = dict.fromkeys(PARTS, 0.0)
        imports: dict[tuple[str, Location | None], float] = defaultdict(float)
        lines: dict[Doing, float] = defaultdict(float)
        gaps: list[tuple[PartName, str, float, float]] = []
        for start, end, what in _visible([*self._stretches(now)], self._started, now):
            name: PartName
            if isinstance(what, Imported):
                name = "imports"
                label = f"import {what.module}" if what.module != _STARTING else what.module
                seconds[name] += end - start
                imports[what.module, what.at] += end - start
            elif isinstance(what, Counter):
                by_name: Counter[PartName] = Counter()
                for doing, count in what.items():
                    share = (end - start) * count / what.total()
                    seconds[doing.name] += share
                    lines[doing] += share
                    by_name[doing.name] += count
                name = label = by_name.most_common(1)[0][0]
            else:
                name = label = what
                seconds[name] += end - start
            if gaps and gaps[-1][1] == label:
                start = gaps.pop()[2]
            gaps.append((name, label, start, end))
        return Division(
            [WallPart(name=name, seconds=spent) for name, spent in seconds.items()],
            [Import(module=key[0], seconds=imports[key], **relative_place_of(key[1])) for key in _costliest(imports)],
            _busy_lines(lines),
            [
                Span(
                    name=label,
                    track=MAIN_TRACK,
                    start=round(start - self._started, 6),
                    seconds=round(end - start, 6),
                    stage=name,
                )
                for name, label, start, end in gaps
                if name not in ("trace", "lower", "compile") and end - start >= _LEAST_DRAWN * (now - self._started)
            ],
        )

    def _stretches(self, now: float) -> Iterator[_Stretch]:
        yield _Stretch(0, self._started, now, "unknown")
        if (main := self.main()) is None:
            return
        process, began = self._processes[main[0]], self._processes[main[0]].began.at
        if main[0] == self._script:
            yield _Stretch(1, self._started, began, Imported(main[0], _STARTING, self._started, began, None))
            if process.left is not None:
                yield _Stretch(1, process.left, now, Counter({Doing("python", aside="exit"): 1}))
        if process.windows:  # The samples begin with JAX, and without JAX there is only Python.
            yield _Stretch(1, began, process.windows[0].start, _PYTHON)
        # A window that is nearly all stages may have no sample between them. It goes with the next that has.
        counts = next((Counter(dict(w.counts)) for w in reversed(process.windows) if w.counts), None)
        for window in reversed(process.windows):
            counts = Counter(dict(window.counts)) or counts
            if counts:
                yield _Stretch(1, window.start, window.end, counts)
        yield from (_Stretch(2, imported.start, imported.end, imported) for imported in process.imports.values())
        yield from process.stages


def _visible(
    stretches: list[_Stretch], first: float, last: float
) -> Iterator[tuple[float, float, PartName | Imported | Counter[Doing]]]:
    waiting = sorted(stretches, key=lambda stretch: -stretch.start)
    edges = sorted({min(max(edge, first), last) for stretch in stretches for edge in (stretch.start, stretch.end)})
    active: list[_Stretch] = []
    for start, end in itertools.pairwise(edges):
        while waiting and waiting[-1].start <= start:
            active.append(waiting.pop())
        active = [stretch for stretch in active if stretch.end > start]
        yield start, end, max(active, key=lambda stretch: (stretch.rank, stretch.start, -stretch.end)).what


def _costliest(seconds: dict[K, float]) -> list[K]:
    return sorted(seconds, key=seconds.__getitem__, reverse=True)[:_MOST_LISTED]


def _busy_lines(seconds: dict[Doing, float]) -> list[BusyLine]:
    """Adds up the seconds of each line, and labels it with whatever it mostly did. Checks are kept apart."""
    totals: dict[Doing, float] = defaultdict(float)
    chief: dict[object, Doing] = {}
    for doing in sorted(seconds, key=seconds.__getitem__, reverse=True):
        totals[chief.setdefault((doing.name, doing.at, doing.aside, doing.how == "checks"), doing)] += seconds[doing]
    return [
        BusyLine(
            name=x.name,
            seconds=totals[x],
            **relative_place_of(x.at),
            how=x.how,
            library=x.library,
            aside=x.aside,
            entry=x.entry,
        )
        for x in _costliest(totals)
    ]
