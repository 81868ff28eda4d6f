"""Do a worker's real work inside the test's own process, which has paid for importing JAX already."""

import importlib.machinery
import os
import sys
from types import SimpleNamespace

import jax
import pytest

from jaxlat.host import places
from jaxlat.live import probed
from jaxlat.measure.processes.outcome import Outcome
from jaxlat.measure.sampling.record import record_of
from jaxlat.protocol import wire
from jaxlat.protocol.events import Event
from jaxlat.protocol.jobs import Builder, Job, TakeSample
from jaxlat.worker import tasks
from jaxlat.worker.entry import work
from jaxlat.worker.process.channel import Channel
from jaxlat.worker.program import contract
from jaxlat.worker.sources import backend
from jaxlat.worker.tasks import take_sample
from support import fakes


def isolate(patch):
    """Undo what a worker does to its process."""
    probed.learn()
    loader, monitoring = importlib.machinery.SourceFileLoader, jax._src.monitoring
    patch.setattr(sys, "path", list(sys.path))
    patch.setattr(sys, "argv", list(sys.argv))
    patch.setattr(loader, "get_code", loader.get_code)
    patch.setattr(places, "_START", os.getcwd())
    patch.setattr(places.ownership, "own", list(places.ownership.own))
    patch.setattr(places.ownership, "foreign", [*places.ownership.foreign, __file__])
    patch.setattr(monitoring, "_event_listeners", list(monitoring._event_listeners))
    cache = importlib.import_module("jax._src.compilation_cache")
    patch.setattr(cache, "get_file_cache", cache.get_file_cache)
    patch.setattr(backend, "_first_gradient", lambda cards: None)
    patch.setenv("CUDA_CACHE_DISABLE", "1")


def run(job):
    outcome, loaded = Outcome(), set(sys.modules)
    channel = Channel(lambda event: outcome.absorb(wire.loads(Event, wire.dumps(event))))
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch)
        work.report(lambda: tasks.run(wire.loads(Job, wire.dumps(job)), channel), channel)
    for name in set(sys.modules) - loaded:
        if (getattr(sys.modules[name], "__file__", None) or "").startswith(os.getcwd()):
            del sys.modules[name]
    return outcome


def install(monkeypatch):
    return fakes.install(monkeypatch, run)


def prepared(returned, mode=None, execute=True, xla=None):
    """The program and stages for what a `build` returned, and the outcome that they report to."""
    outcome, job = Outcome(), Job(TakeSample(), Builder("test"), mode, xla=xla or {}, execute=execute)
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch)
        started = backend.Backend(job, Channel(outcome.absorb))
        return *started.prepare(contract.check(returned, "build"), jax.devices()[0]), outcome


def measure(returned, mode=None, execute=True, xla=None):
    """One sample's record, with its compiled program and first outputs."""
    program, stages, outcome = prepared(returned, mode, execute, xla)
    seen = SimpleNamespace(program=program, compiled=None, outputs=None)

    class Recording(type(stages)):
        def first_run(self, compiled):
            seen.compiled, seen.outputs = compiled, super().first_run(compiled)
            return seen.outputs

    take_sample.measure(TakeSample(runs=2), program, Recording(**vars(stages)))
    record = record_of(0, outcome)
    return SimpleNamespace(**dict(record) | vars(seen), wall=outcome.wall, runs=record.sample.runs)
