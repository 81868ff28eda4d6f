"""Take a program through its stages, one timed phase each. Every stage returns what the next one takes."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax
from jax import tree_util

from jaxlat.jax_compat import internals
from jaxlat.jax_compat.retargeting import drop_host_callbacks, lowering_for
from jaxlat.protocol.errors import UsageError
from jaxlat.protocol.events import CacheHits, SteadyRuns
from jaxlat.protocol.jobs import CompilerOptions
from jaxlat.protocol.records import Evidence, Memory
from jaxlat.worker.process import imports
from jaxlat.worker.process.channel import Channel, Reading
from jaxlat.worker.process.persistent_cache import PersistentCache
from jaxlat.worker.program.placement import placed
from jaxlat.worker.program.program import Compiled, Lowered, Program, Trace, Traced, as_written

MOST_RUNS, RUN_BUDGET_SECONDS = 2000, 0.25
MOST_TRANSFERS, TRANSFER_BUDGET_SECONDS = 31, 0.02
_MOST_IMPORTS = 5


@dataclass(frozen=True)
class Stages:
    channel: Channel
    device: Any
    cache: PersistentCache
    xla: CompilerOptions
    tracing: Trace = as_written
    cards: tuple[Any, ...] = ()
    """Absent GPUs, to compile for in place of `device`."""

    def trace(self, program: Program) -> Traced:
        with imports.timed() as imported, self.channel.phase("trace"):
            traced = self.tracing(program)
        self.channel.send(Evidence(trace_imports=sorted(imported, key=lambda entry: -entry.seconds)[:_MOST_IMPORTS]))
        return traced

    def lower(self, traced: Traced) -> Lowered:
        with lowering_for(self.cards), self.channel.phase("lower"):
            stage = traced.stage.lower()
        if self.cards:
            drop_host_callbacks(internals.jax_stage(stage))
        return Lowered(traced.program, stage)

    @contextmanager
    def compiling(self) -> Iterator[Reading]:
        hits = self.cache.hits
        try:
            with self.channel.phase("compile") as reading:
                yield reading
                if self.cache.hits and self.cache.folder is None:
                    raise RuntimeError("A persistent cache answered, so this compile was not cold.")
        except Exception as error:
            if any(name in str(error) for name in self.xla) and "INVALID_ARGUMENT" in str(error):
                raise UsageError(f"XLA in JAX {jax.__version__} refuses an --xla option.\n{error}") from None
            raise
        self.channel.send(CacheHits(self.cache.hits - hits))

    def compile(self, lowered: Lowered) -> Compiled:
        with self.compiling():
            stage = lowered.stage.compile(self.xla) if self.xla else lowered.stage.compile()
        arguments = tree_util.tree_leaves(internals.jax_stage(lowered.stage).args_info)
        compiled = Compiled(lowered.program, stage, donates=any(argument.donated for argument in arguments))
        return placed(compiled) if compiled.program.execute else compiled

    def first_run(self, compiled: Compiled) -> Any:
        return self.run_once(ready_to_run(compiled))

    def run_once(self, run: Callable[[], Any]) -> Any:
        with self.channel.phase("first_run"):
            return run()

    def steady_runs(self, ready: Callable[[], Callable[[], Any]], count: int | None) -> float | None:
        """Times repeated executions, and returns the median.

        Each call of `ready` returns one, with nothing left to prepare.
        """
        with self.channel.phase("run") as reading:
            runs = _repeat(ready, reading, count or MOST_RUNS, math.inf if count else RUN_BUDGET_SECONDS)
        self.channel.send(SteadyRuns(runs))
        self.channel.send(Memory(peak_device=(self.device.memory_stats() or {}).get("peak_bytes_in_use")))
        return reading.wall

    def transfer(self, program: Program) -> None:
        if not program.batch or self.cards:
            return

        def send() -> Any:
            return jax.block_until_ready(jax.device_put(program.batch, program.batch_shardings))

        with self.channel.phase("transfer") as reading:
            self.channel.send(Memory(transfer=sum(array.nbytes for array in send())))
            _repeat(lambda: send, reading, MOST_TRANSFERS, TRANSFER_BUDGET_SECONDS)


def ready_to_run(compiled: Compiled) -> Callable[[], Any]:
    """Prepares one execution, which waits for its results.

    It gets fresh copies if the program consumes its arguments.
    """
    program = compiled.program
    call = program.first_call
    updates_in_place = internals.wrapper_kind(program.fn) == "nnx"
    # An update may change the arguments' shardings or, as `sow` does, their structure.
    if compiled.donates or updates_in_place:
        call = program.call(compiled.fresh_leaves())
        call.wait()
    execute = compiled.bind(call)
    # nnx.jit hands its updates to the arguments, and may return nothing to wait for.
    updated = call.nodes if updates_in_place else []

    def run() -> Any:
        outputs = execute()
        jax.block_until_ready((outputs, updated))
        jax.effects_barrier()
        return outputs

    return run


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
