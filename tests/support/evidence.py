"""Hand-built evidence for the rules that make findings."""

from jaxlat.analysis.findings.profiles.case import Case
from jaxlat.analysis.profile.attribution import Attribution
from jaxlat.protocol.profile import CompileProfile, Profile, SiteFigures, SourceFrame, Step
from jaxlat.protocol.records import Environment
from jaxlat.schema.report import Point, Sample, Seconds

ENVIRONMENT = Environment(packages={"jax": "0.10.2"}, platform="cpu")


def point(**fields):
    return Point(**{"id": "m.py:build forward", "target": "m.py", "mode": "forward", "status": "ok"} | fields)


def sampled(*walls, **fields):
    return point(samples=[Sample(wall=wall) for wall in walls], **fields)


def frame(line, *loops, function="f", **fields):
    return SourceFrame("m.py", line, function, loops, **fields)


def library(file, function="g"):
    return SourceFrame(file, 1, function, package=file.partition("/")[0])


JAX = library("jax/lax.py")


def called(at=JAX, **fields):
    """A frame, with what `Step` says of the call that entered it."""
    return frame(at) if isinstance(at, int) else at, tuple(fields.items())


def site(*chain, **figures):
    """The chain is outermost first: lines outside any loop, frames, or what `called` gives."""
    figures.setdefault("operations", figures.get("equations", 0))
    return [entry if isinstance(entry, tuple) else called(entry) for entry in chain], figures


def case(*sites, trace=0.1, compile=4.0, run=None, passes=None, kernels=(), found=None, **fields):
    """`found` are more fields of the profile, and `fields` of the point."""
    frames, steps, figures = {}, {}, []
    for chain, own in sites:
        step = -1
        for at, how in chain:
            step = steps.setdefault(Step(step, frames.setdefault(at, len(frames)), **dict(how)), len(steps))
        figures.append(SiteFigures(step, **own))
    compiling = CompileProfile(compile, passes or {}, tuple(kernels))
    profile = Profile(tuple(frames), tuple(steps), tuple(figures), compile=compiling, **found or {})
    measured = point(seconds=Seconds(trace=trace, lower=0.1, compile=compile, run=run), **fields)
    return Case(measured, ENVIRONMENT, Attribution(measured, profile))
