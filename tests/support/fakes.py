"""A stand-in executor, so that command tests need no JAX, and choose their own seconds."""

import dataclasses
import itertools
import signal
import sys
from types import SimpleNamespace

from jaxlat.measure import runner
from jaxlat.measure.environments.workloads import WorkloadPython, Workloads
from jaxlat.measure.processes.local import LocalExecutor
from jaxlat.measure.processes.outcome import Outcome
from jaxlat.protocol.events import LoweredDigest, ModeChosen, ModuleFiles
from jaxlat.protocol.records import Counts, Environment, Evidence, Failure
from jaxlat.protocol.saved import JaxprCounts

ENVIRONMENT = Environment(
    "3.11.7", {"jax": "0.10.2", "jaxlib": "0.10.2"}, "cpu", "cpu", os="Linux", cpu="Test CPU", cores=2
)


def outcome(job, equations=100, **seconds):
    wall = {"import": 1.0, "backend": 0.02, "warmup": 0.1, "build": 0.3, "trace": 0.25, "lower": 0.08, "compile": 1.5}
    if job.execute:
        wall |= {"first_run": 0.02, "run": 0.01}
    wall |= {phase: value for phase, value in seconds.items() if phase in wall}
    result = Outcome(wall=wall, cpu=dict(wall), finished=True)
    told(result, ENVIRONMENT, ModeChosen(job.mode or "forward"), Counts(parameters=10, argument_leaves=1))
    told(result, Evidence(leaves_by_argument={"0": 1}))
    told(result, LoweredDigest(f"{equations:064}"), ModuleFiles({}))
    return told(result, *JaxprCounts(equations).figures()) if getattr(job.task, "count", False) else result


def told(result, *events):
    for event in events:
        result.absorb(event)
    return result


def elsewhere(result, **differences):
    return told(result, dataclasses.replace(ENVIRONMENT, **differences))


def failure(job, status="timeout", phase="compile", seconds=60.0, message="Too slow."):
    result = outcome(job)
    phases = list(result.wall)
    result.wall = {name: result.wall[name] for name in phases[: phases.index(phase)]}
    result.status, result.error = status, Failure(phase=phase, message=message, seconds=seconds)
    return result


def install(monkeypatch, answer=outcome):
    """Have `answer(job)` stand for every worker. Returns the list that the jobs are added to."""
    jobs = []

    class StandIn(LocalExecutor):
        def run(self, job, launch, limits, observer):
            jobs.append(job)
            observer.tick()
            result = answer(job)
            if result.status == "interrupted":
                self.stop.request(signal.SIGINT)
            return result

    monkeypatch.setattr(runner, "LocalExecutor", StandIn)
    monkeypatch.setattr(Workloads, "interpreter", lambda *_: WorkloadPython(sys.executable))
    monkeypatch.setattr(Workloads, "require", lambda *_: None)
    return jobs


def wobbling(compile=1.5, equations=100, **more):
    wobble = itertools.cycle([1, 1.01, 1.02, 0.99, 0.98, 1.005, 0.995])
    return lambda job: outcome(job, equations, compile=compile * next(wobble), **more)


def take_a_second_each(monkeypatch, jobs):
    """On the clock that --time-limit reads."""
    monkeypatch.setattr(runner, "time", SimpleNamespace(monotonic=lambda: len(jobs)))
