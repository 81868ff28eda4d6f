"""The half of a profile that needs only the lowered program: its compile and its run, by site."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from jaxlat.host.threads import uncollected
from jaxlat.jax_compat import features
from jaxlat.protocol.features import Feature
from jaxlat.protocol.profile import AUTOTUNING, CompileProfile, Profile, RunProfile
from jaxlat.protocol.records import Span
from jaxlat.protocol.site_index import SiteIndex
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.process.xla_log import CompileLog, XlaLog
from jaxlat.worker.profiling import cuda, xla
from jaxlat.worker.profiling.kernels import Kernels
from jaxlat.worker.program.hlo import HloModule
from jaxlat.worker.program.lowered import Compiled

_MOST_SPANS = 5000


class XlaSide:
    """Profiles the compile and the run. It reports after each, so that a hang or a crash loses nothing before it."""

    def __init__(self, channel: Channel, scratch: str, absent_gpu: bool = False) -> None:
        self.profile = Profile()
        self.spans: list[xla.Interval] = []
        self.logged = CompileLog()
        self._passes: xla.Recording | None = None
        self._channel, self._scratch, self._absent_gpu = channel, scratch, absent_gpu

    @contextlib.contextmanager
    def span(self, name: str) -> Iterator[None]:
        started = time.time()
        try:
            yield
        finally:
            self.spans.append(xla.Interval(name, started, time.time(), "stages"))

    @contextlib.contextmanager
    def analysing(self) -> Iterator[None]:
        """Times the analysis, with garbage collection off. Each collection would walk the whole program again."""
        with uncollected, self._channel.phase("analyse"):
            yield

    def report(self, **news: Any) -> None:
        with self.analysing():
            self.profile = dataclasses.replace(self.profile, timeline=self._timeline(), **news)
            self._channel.send(self.profile)

    @contextlib.contextmanager
    def compiling(self, log: XlaLog, with_passes: bool) -> Iterator[None]:
        """Records the compile that the block makes. `read_compile` analyses it."""
        with contextlib.ExitStack() as recording:
            self.logged = recording.enter_context(log.recording())
            self._passes = recording.enter_context(xla.Recording(self._scratch)) if with_passes else None
            with self.span("compile"):
                yield

    def read_compile(self, compiled: Compiled) -> Kernels:
        with self.analysing():
            wall = self.spans[-1].end - self.spans[-1].start
            threads = self._passes.threads() if self._passes else []
            index = SiteIndex(self.profile)
            kernels = Kernels(HloModule(compiled.text()), index)
            text = self.logged.text
            logged = list(xla.read_kernel_log(text))
            folding = defaultdict[int, float](float)
            for folded in (span for span in logged if span.track == xla.FOLDING and features.works(Feature.FOLDING)):
                for site in index.sites_of(folded.name):
                    folding[site] += folded.end - folded.start
            if cuda.compiled_here(threads):
                logged = list(cuda.kernels_in(text, kernels.instructions))
                parts, spans = cuda.compile_parts(threads, logged, tuning=not self._absent_gpu)
            else:
                logged = [span for span in logged if span.track != xla.FOLDING and features.works(Feature.KERNELS)]
                parts, spans = xla.compile_parts(threads)
            self.spans += spans + logged
            by_site, costliest = kernels.spread(kernels.compile_seconds(parts, logged))
            tuning, op_names = cuda.autotuned(text, threads) if AUTOTUNING in parts else ({}, {})
            tuning_by_site, tuned = kernels.spread(tuning, op_names)
            self._price("folding", folding)
            self._price("kernels", by_site)
            self._price("autotuning", tuning_by_site)
        self.report(compile=CompileProfile(wall, parts, costliest, tuned, len(op_names)))
        return kernels

    def execute(self, run: Callable[[], object], kernels: Kernels) -> RunProfile | None:
        if not features.works(Feature.RUN_KERNELS):
            return None
        with self.analysing():
            with self.span("run"), xla.Recording(self._scratch) as recording:
                run()
            threads = recording.threads()
            by_kernel = cuda.run_seconds(threads, kernels.instructions) or xla.run_seconds(threads, kernels.names)
            by_site, costliest = kernels.spread(by_kernel)
            self._price("run", by_site)
        running = RunProfile(sum(by_kernel.values()), costliest)
        self.report(run=running)
        return running

    def _price(self, field: str, seconds: dict[int, float]) -> None:
        sites: list[Any] = list(self.profile.sites)
        for site, spent in seconds.items():
            sites[site] = dataclasses.replace(sites[site], **{field: spent})
        self.profile = dataclasses.replace(self.profile, sites=tuple(sites))

    def _timeline(self) -> tuple[Span, ...]:
        origin = self.spans[0].start if self.spans else 0.0
        longest = sorted(self.spans, key=lambda span: span.start - span.end)[:_MOST_SPANS]
        return tuple(
            Span(span.name, span.track, span.start - origin, max(span.end - span.start, 0))
            for span in sorted(longest, key=lambda span: span.start)
        )
