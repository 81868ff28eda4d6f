"""What XLA says about a compile or a run: its profiler's spans, and its log of each kernel."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import jax

from jaxlat.jax_compat import internals, xla_output
from jaxlat.protocol.profile import EMISSION, LLVM

FOLDING, DEVICE = "folding", "device"
MARK = "jaxlat"


@dataclass
class Interval:
    """A named stretch of time, in seconds since the epoch."""

    name: str
    start: float
    end: float
    track: str = ""
    event: Any = None


class Recording:
    """What the profiler has recorded while a block ran."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def __enter__(self) -> Recording:
        self._stop, self._started = internals.start_profiler(self._folder), time.time()
        self._mark = jax.profiler.TraceAnnotation(MARK)
        self._mark.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._mark.__exit__(None, None, None)
        self._data = self._stop()

    def threads(self) -> list[list[Interval]]:
        """Returns each thread's spans."""
        return _threads(self._data, self._started)


def _threads(data: Any, started: float) -> list[list[Interval]]:
    # The code generator's threads hold most of the events, and the log says the same by kernel.
    lines = [
        (plane.name, line)
        for plane in data.planes
        for line in plane.lines
        if xla_output.CODEGEN_THREAD not in line.name
    ]
    threads = [
        (DEVICE if plane.startswith(xla_output.DEVICE_PLANE) else "XLA", list(line.events)) for plane, line in lines
    ]
    origin = next((event.start_ns for _, events in threads for event in events if event.name == MARK), 0)

    def span(event: Any, track: str) -> Interval:
        start = started + (event.start_ns - origin) / 1e9
        return Interval(event.name, start, start + event.duration_ns / 1e9, track, event)

    return [[span(event, track) for event in events] for track, events in threads]


def compile_parts(
    threads: list[list[Interval]], stages: dict[str, str] = xla_output.CPU_STAGES
) -> tuple[dict[str, float], list[Interval]]:
    """Returns the seconds of each HLO pass, less its inner passes, and of each of `stages`.

    It also returns their spans.
    """
    seconds: dict[str, float] = defaultdict(float)
    kept, stages = [], stages | xla_output.PARTITIONING
    for spans in threads:
        open_spans: list[tuple[Interval, str]] = []
        for span in sorted(spans, key=lambda span: (span.start, -span.end)):
            while open_spans and open_spans[-1][0].end <= span.start:
                open_spans.pop()
            parent = open_spans[-1][1] if open_spans else None
            name = None if parent in stages.values() else _part_name(span, stages, parent is not None)
            if name is not None and span.end > span.start:
                seconds[name] += span.end - span.start
                if parent is not None:
                    seconds[parent] -= span.end - span.start
                open_spans.append((span, name))
                kept.append(span)
    return {name: value for name, value in seconds.items() if value > 0}, kept


def _part_name(span: Interval, stages: dict[str, str], inside_pipeline: bool) -> str | None:
    if (name := span.name.partition(" (")[0]) in stages:
        return stages[name]
    if inside_pipeline:
        # A pass's own helpers, such as the constant folder's evaluator, belong to the pass.
        return None if "::" in span.name else name
    if not span.name.endswith(")"):
        return name if name.startswith(xla_output.OLDER_PIPELINES) else None
    return name if xla_output.PIPELINE_SOURCE in str(dict(span.event.stats).get(xla_output.SOURCE_STAT)) else None


def run_seconds(threads: list[list[Interval]], instructions: Iterable[str]) -> dict[str, float]:
    """Returns each instruction's seconds. One that goes on in other threads ends with an event of its own.

    That event can wait for a later instruction, so such a tail counts only while nothing else is known to run.
    """
    names, returned, busy_until = set(instructions), {}, 0.0
    seconds: dict[str, float] = defaultdict(float)
    for span in sorted((span for spans in threads for span in spans), key=lambda span: span.start):
        if span.name in names:
            seconds[span.name] += span.end - span.start
            returned[span.name] = span.end
            busy_until = max(busy_until, span.end)
        elif (name := span.name.removeprefix(xla_output.END_PREFIX)) in returned:
            seconds[name] += max(span.start - max(returned.pop(name), busy_until), 0.0)
    return seconds


def read_kernel_log(text: str) -> Iterator[Interval]:
    """Yields the folded instructions and the CPU's kernels in XLA's log. Each track's name starts with its stage."""
    began = 0.0
    for found in xla_output.FOLDING_LINE.finditer(text):
        if found[8] == "ing":
            began = xla_output.moment(found)
        elif began:
            yield Interval(found[9], began, xla_output.moment(found), FOLDING)
    for found in xla_output.KERNEL_LINE.finditer(text):
        end = xla_output.moment(found)
        stage = LLVM if found[8] == "LLVM" else EMISSION
        yield Interval(xla_output.kernel_name(found[9]), end - int(found[10]) / 1e6, end, f"{stage} {found[7]}")


def wall_shares(spans: list[Interval]) -> dict[str, float]:
    """Returns each kernel's wall time. Threads overlap, so each instant is divided among the kernels compiled in it."""
    edges = sorted((at, change, span.name) for span in spans for at, change in ((span.start, 1), (span.end, -1)))
    seconds: dict[str, float] = defaultdict(float)
    active, last, each = 0, 0.0, 0.0
    for at, change, name in edges:
        each += (at - last) / active if active > 0 else 0.0  # What a kernel active all along would have got.
        seconds[name] -= change * each
        active, last = active + change, at
    return seconds
