"""What XLA's CUDA compiler, and the GPU itself, say about a compile or a run."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from jaxlat.compiles.spans import DEVICE, MARK, Interval, wall_shares
from jaxlat.compiles.spans import compile_parts as parts_of_threads
from jaxlat.jax_compat import xla_output
from jaxlat.protocol.profile import AUTOTUNING, EMISSION, LLVM, PTXAS


def compiled_here(threads: list[list[Interval]]) -> bool:
    return any(span.name == xla_output.CUDA_BACKEND for spans in threads for span in spans)


def compile_parts(
    threads: list[list[Interval]], kernels: list[Interval], tuning: bool = True
) -> tuple[dict[str, float], list[Interval]]:
    """Divides a CUDA compile into parts. Only the calling thread's spans are wall time; the others overlap.

    Without a card there is no `tuning`, and those passes keep their own names. They may still compile each kernel
    once, to see that it can be compiled. That time is theirs, and is not the program's own emission.
    """
    calling = [spans for spans in threads if any(span.name == MARK for span in spans)]
    stages = {span: part if tuning or part != AUTOTUNING else span for span, part in xla_output.CUDA_STAGES.items()}
    parts, spans = parts_of_threads(calling, stages)
    tools = wall_shares([Interval(span.track.split()[0], span.start, span.end) for span in kernels])
    parts[EMISSION] = max(parts.get(EMISSION, 0.0) - sum(tools.values()), 0.0)
    return parts | tools, spans


def kernels_in(log: str, instructions: Iterable[str]) -> Iterator[Interval]:
    """Reads the kernels from XLA's log. A thread logs LLVM's time, then the kernels' names, and then ptxas's time."""
    names = kernel_names(instructions)
    llvm: dict[str, tuple[float, float]] = {}
    entries: dict[str, list[str]] = defaultdict(list)
    for message in xla_output.MESSAGE.finditer(log):
        thread, timed = message[7], xla_output.CUDA_TIMED.search(message[8])
        if timed is None:
            entries[thread] += xla_output.CUDA_ENTRY.findall(message[8])
            continue
        end = xla_output.moment(message)
        stretch = (end - int(timed[2]) / 1e6, end)
        found = entries.pop(thread, [])
        if timed[1]:
            llvm[thread] = stretch
        elif thread in llvm:
            for stage, (start, end) in ((LLVM, llvm.pop(thread)), (PTXAS, stretch)):
                yield from (Interval(names.get(name, name), start, end, f"{stage} {thread}") for name in found or [""])


def kernel_names(instructions: Iterable[str]) -> dict[str, str]:
    """Maps instructions to kernels: `loop_add_fusion.1` becomes `loop_add_fusion_1`."""
    return {re.sub(r"\W", "_", name): name for name in instructions}


def autotuned(log: str, threads: list[list[Interval]]) -> tuple[dict[str, float], dict[str, str]]:
    """Returns the autotuning seconds and the `op_name` of each instruction.

    The candidates' time on the GPU is left out.

    The calling thread lists one instruction's candidates after another, while other threads compile them.
    """
    asked = [
        (xla_output.moment(m), found)
        for m in xla_output.MESSAGE.finditer(log)
        if (found := xla_output.CUDA_TUNED.match(m[8]))
    ]
    op_names = {found[1]: found[2] or "" for _, found in asked}
    spans = [Interval(found[1], start, end) for (start, found), (end, _) in pairwise(asked)]
    for thread in threads:
        outer: Interval | None = None
        for span in sorted(thread, key=lambda span: (span.start, -span.end)):
            # A candidate is a module of its own, named after its instruction. Only its passes say so.
            module = span.name.partition(" (")[2][:-1]
            if span.name == xla_output.CUDA_BACKEND:
                outer = span
            elif outer is not None and span.end <= outer.end and module in op_names:
                spans.append(Interval(module, outer.start, outer.end))
                outer = None
    return wall_shares(spans), op_names


def run_seconds(threads: list[list[Interval]], instructions: Iterable[str]) -> dict[str, float]:
    """Returns each instruction's seconds on the device. Inside a CUDA graph, only a kernel's name tells which it is."""
    names = kernel_names(instructions)
    seconds: dict[str, float] = defaultdict(float)
    for span in (span for spans in threads for span in spans if span.track == DEVICE):
        seconds[names.get(span.name) or str(dict(span.event.stats).get(xla_output.INSTRUCTION_STAT, span.name))] += (
            span.end - span.start
        )
    return seconds
