"""What XLA says about a compile or a run: its profiler's spans, and its log of each kernel."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from jaxlat.jax_compat import xla_output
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
