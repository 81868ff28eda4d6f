"""Take a program through its stages with every profiler on, and report raw seconds by site."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys

from jaxlat.host.cells import format_location
from jaxlat.jax_compat import features
from jaxlat.protocol.features import Feature
from jaxlat.protocol.jobs import TakeProfile
from jaxlat.protocol.profile import RunProfile
from jaxlat.worker.profiling import constants, modules, unrolling, xla
from jaxlat.worker.profiling.call_tree import CallTree
from jaxlat.worker.profiling.equations import Equations
from jaxlat.worker.profiling.python_side import PythonSide
from jaxlat.worker.profiling.source_text import SourceText
from jaxlat.worker.profiling.stack_sampler import OutOfTime, StackSampler
from jaxlat.worker.profiling.xla_side import XlaSide
from jaxlat.worker.program.lowered import Compiled, Lowered
from jaxlat.worker.program.program import Program, Traced
from jaxlat.worker.program.stages import Stages


class Profiler:
    def __init__(self, task: TakeProfile, stages: Stages) -> None:
        self._task, self._stages, self._tree = task, stages, CallTree()
        self._python = PythonSide(self._tree, functools.cache(SourceText))
        self._xla = XlaSide(stages.channel, task.scratch, bool(stages.cards))

    def run(self, program: Program | Lowered) -> None:
        if isinstance(program, Lowered):
            self._xla.profile = program.profile
            self._xla.report()
            if self._task.compile:
                self._compile_and_run(program)
            return
        if not features.works(Feature.SOURCE_LINES):
            if self._task.compile:
                self._compile_and_run(self._stages.lower(self._stages.trace(program)))
            return
        variables = constants.Variables()
        traced = self._trace(program, variables)
        if traced is None:
            self._report_python()
            return
        with self._xla.analysing():
            equations = self._python.read(traced.jaxpr, variables)
        self._report_python()
        if not self._task.compile:
            return
        lowered = self._lower(traced, equations)
        self._report_python()
        compiled, running = self._compile_and_run(lowered)
        if running is not None and any(kernel.in_loop for kernel in running.kernels[:1]):
            self._xla.report(unrolled=unrolling.trial(traced, compiled, equations, self._stages))

    def _compile_and_run(self, lowered: Lowered) -> tuple[Compiled, RunProfile | None]:
        compiled, kernels = self._xla.compile(lambda: self._stages.compile(lowered))
        self._xla.report(seconds_a_byte=constants.seconds_a_byte(self._python.arrays, self._xla.profile.captures))
        if not compiled.can_run:
            return compiled, None
        return compiled, self._xla.execute(lambda: self._stages.first_run(compiled), kernels)

    def _report_python(self) -> None:
        with self._xla.analysing():
            self._xla.profile = self._python.profile()
        self._xla.report()

    def _trace(self, program: Program, variables: constants.Variables) -> Traced | None:
        sampler = StackSampler(self._tree, self._task.trace_limit)
        traced = None
        with (
            contextlib.suppress(OutOfTime),
            self._xla.span("trace"),
            modules.named(),
            self._tree.following(sys._getframe(), variables.note),
            sampler.on_a_timer(),
        ):
            traced = self._stages.trace(program)
        self._python.add_tracing(sampler)
        spans = self._xla.spans
        nodes = ((start, self._python.steps.of(position).outside_jax()) for start, position in sampler.timeline)
        starts = [next(group) for _, group in itertools.groupby(nodes, key=lambda entry: entry[1])]
        for (start, node), end in zip(starts, [*(start for start, _ in starts[1:]), spans[-1].end], strict=False):
            frame = node.shown()
            spans.append(
                xla.Interval(format_location(frame.path, frame.line) if frame else "JAX", start, end, "Python")
            )
        return traced

    def _lower(self, traced: Traced, equations: Equations) -> Lowered:
        sampler = StackSampler(self._tree)
        with equations.tagged(), self._xla.span("lower"), self._tree.following(sys._getframe()), sampler.on_a_timer():
            lowered = self._stages.lower(traced)
        self._python.add_lowering(sampler)
        return lowered
