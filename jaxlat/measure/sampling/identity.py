"""Which program a point is, and under which compiler."""

import hashlib

from jaxlat.measure.processes.outcome import Outcome
from jaxlat.measure.runner import Runner
from jaxlat.protocol.events import LoweredDigest
from jaxlat.protocol.jobs import Identify
from jaxlat.protocol.records import Environment
from jaxlat.schema.report import Identity, Settings
from jaxlat.targets.grid import PlannedPoint


def identity_of(program: str, environment: Environment, settings: Settings) -> Identity:
    versions = {name: version for name, version in environment.packages.items() if name.startswith(("jax", "libtpu"))}
    device = environment.cpu if environment.platform == "cpu" else environment.device
    absent = {"compile_for": settings.compile_for} if settings.compile_for else {}
    tables = (versions, environment.runtime | absent, environment.flags(), settings.xla)
    deciding = (environment.platform, device, environment.device_count, [sorted(table.items()) for table in tables])
    return Identity(program=program, compiler=hashlib.sha256(ascii(deciding).encode()).hexdigest()[:16])


def program_of(outcome: Outcome) -> str | None:
    digest = outcome.fact(LoweredDigest)
    return digest.sha256 if digest else None


def identify(runner: Runner, point: PlannedPoint) -> Outcome:
    if point.sweep.target.kind == "script":
        return Outcome()  # A script has many programs, and takes too long to run.
    runner.progress.begin(f"identifying {point.label}")
    return runner.run(point, Identify(), muted=True)


def reference(runner: Runner, point: PlannedPoint) -> str | None:
    """Returns a digest of the point's program, for the parts of a sweep to compare.

    Unseeded constants make it `None`.
    """
    if point.sweep.target.builtin:
        return None  # The target reads no data, so its source files identify it.
    program = program_of(identify(runner, point))
    return program if program and program == program_of(identify(runner, point)) else None
