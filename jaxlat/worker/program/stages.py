"""Take a program through its stages, one timed phase each. Every stage returns what the next one takes."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax

from jaxlat.jax_compat import internals
from jaxlat.jax_compat.retargeting import drop_host_callbacks, lowering_for
from jaxlat.protocol.errors import UsageError
from jaxlat.protocol.events import CacheHits, SteadyRuns
from jaxlat.protocol.jobs import CompilerOptions
from jaxlat.protocol.records import Evidence, Memory
from jaxlat.worker.process import imports
from jaxlat.worker.process.channel import Channel, Reading
from jaxlat.worker.process.persistent_cache import PersistentCache
from jaxlat.worker.program.jitted import LoweredJit
from jaxlat.worker.program.lowered import Compiled, Lowered
from jaxlat.worker.program.program import Program, Trace, Traced, as_written

MOST_RUNS, RUN_BUDGET_SECONDS = 2000, 0.25
MOST_TRANSFERS, TRANSFER_BUDGET_SECONDS = 31, 0.02
_MOST_IMPORTS = 5


@dataclass
class Stages:
    """`ProfiledStages` overrides the methods that are called inside the timers, such as `do_trace`."""

    channel: Channel
    device: Any
    cache: PersistentCache
    xla: CompilerOptions
    tracing: Trace = as_written
    cards: tuple[Any, ...] = ()
    """Absent GPUs, to compile for in place of `device`."""

    def trace(self, program: Program) -> Traced:
        with imports.timed() as imported, self.channel.phase("trace") as reading:
            traced = self.do_trace(program, reading)
        self.channel.send(Evidence(trace_imports=sorted(imported, key=lambda entry: -entry.seconds)[:_MOST_IMPORTS]))
        return traced

    def lower(self, traced: Traced) -> LoweredJit:
        with lowering_for(self.cards), self.channel.phase("lower") as reading:
            stage = self.do_lower(traced, reading)
        if self.cards:
            drop_host_callbacks(internals.jax_stage(stage))
        return LoweredJit(traced.program, stage)

    def do_trace(self, program: Program, reading: Reading) -> Traced:
        return self.tracing(program)

    def do_lower(self, traced: Traced, reading: Reading) -> Any:
        return traced.stage.lower()

    def compile(self, lowered: Lowered) -> Compiled:
        try:
            with self.channel.phase("compile"):
                compiled = lowered.compile(self.xla)
                if self.cache.hits and self.cache.folder is None:
                    raise RuntimeError("A persistent cache answered, so this compile was not cold.")
        except Exception as error:
            cause = error.__cause__ or error
            if any(name in str(cause) for name in self.xla) and "INVALID_ARGUMENT" in str(cause):
                raise UsageError(f"XLA in JAX {jax.__version__} refuses an --xla option.\n{cause}") from None
            raise
        self.channel.send(CacheHits(self.cache.hits))
        return compiled.with_inputs_placed()

    def first_run(self, compiled: Compiled) -> Any:
        run = compiled.ready_to_run()
        with self.channel.phase("first_run"):
            return run()

    def steady_runs(self, compiled: Compiled, count: int | None) -> None:
        """Times repeated executions: `count` of them, or else as many as fit in the budget."""
        with self.channel.phase("run") as reading:
            runs = _repeat(
                compiled.ready_to_run, reading, count or MOST_RUNS, math.inf if count else RUN_BUDGET_SECONDS
            )
        self.channel.send(SteadyRuns(runs))
        self.channel.send(Memory(peak_device=(self.device.memory_stats() or {}).get("peak_bytes_in_use")))

    def transfer(self, program: Program) -> None:
        if not program.batch or self.cards:
            return

        def send() -> Any:
            return jax.block_until_ready(jax.device_put(program.batch, program.batch_shardings))

        with self.channel.phase("transfer") as reading:
            self.channel.send(Memory(transfer=sum(array.nbytes for array in send())))
            _repeat(lambda: send, reading, MOST_TRANSFERS, TRANSFER_BUDGET_SECONDS)


def _repeat(ready: Callable[[], Callable[[], Any]], reading: Reading, most: int, budget: float) -> int:
    """Time `ready()()`, `most` times or until the budget is spent, and leave the medians in `reading`."""
    walls: list[float] = []
    cpus: list[float] = []
    deadline = time.perf_counter() + budget
    while len(walls) < most:
        action = ready()
        cpu, wall = time.process_time(), time.perf_counter()
        outputs = action()
        walls.append(time.perf_counter() - wall)
        cpus.append(time.process_time() - cpu)
        del outputs
        if time.perf_counter() + walls[-1] > deadline:
            break
    reading.wall = statistics.median(walls)
    reading.cpu = statistics.median(cpus)
    return len(walls)
