"""Record what XLA says of a compile, while it makes it."""

from __future__ import annotations

import contextlib
import dataclasses
import time
from collections.abc import Iterable, Iterator

from jaxlat.compiles import cuda, spans
from jaxlat.compiles.pricing import RecordedCompile
from jaxlat.compiles.spans import Interval
from jaxlat.jax_compat import features
from jaxlat.protocol.features import Feature
from jaxlat.protocol.profile import AUTOTUNING
from jaxlat.worker.process.xla_log import XlaLog
from jaxlat.worker.profiling.recording import Recording


@dataclasses.dataclass
class CompileRecorder:
    """The fields are filled in as the compile ends."""

    began: float = 0.0
    ended: float = 0.0
    log: str = ""
    passes: Recording | None = None

    def read(self, instructions: Iterable[str] = (), absent_gpu: bool = False) -> RecordedCompile:
        """A GPU's log names its kernels in another way than the HLO does, so it needs the `instructions`."""
        whole = Interval("compile", self.began, self.ended, "stages")
        threads = self.passes.threads() if self.passes else []
        logged = list(spans.read_kernel_log(self.log))
        folds = [span for span in logged if span.track == spans.FOLDING and features.works(Feature.FOLDING)]
        if cuda.compiled_here(threads):
            kernels = list(cuda.kernels_in(self.log, instructions))
            parts, kept = cuda.compile_parts(threads, kernels, tuning=not absent_gpu)
        else:
            kernels = [span for span in logged if span.track != spans.FOLDING and features.works(Feature.KERNELS)]
            parts, kept = spans.compile_parts(threads)
        tuning, names = cuda.autotuned(self.log, threads) if AUTOTUNING in parts else ({}, {})
        kept = [Interval(span.name, span.start, span.end, span.track) for span in kept]
        return RecordedCompile(whole, parts, [whole, *kept, *kernels], kernels, folds, tuning, names)


@contextlib.contextmanager
def recording_a_compile(log: XlaLog, scratch: str, with_passes: bool) -> Iterator[CompileRecorder]:
    recorder = CompileRecorder(passes=Recording(scratch) if with_passes else None)
    with log.recording() as logged, recorder.passes or contextlib.nullcontext():
        recorder.began = time.time()
        yield recorder
        recorder.ended = time.time()
    recorder.log = logged.text
