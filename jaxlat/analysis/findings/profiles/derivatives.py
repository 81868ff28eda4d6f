"""Differentiation nested so deeply that it multiplies the program."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from jaxlat.analysis.findings import name_lines
from jaxlat.analysis.findings.profiles.case import Case, heaviest_line
from jaxlat.analysis.profile.attribution import PricedSite
from jaxlat.host.cells import format_location
from jaxlat.host.libraries import library
from jaxlat.protocol.profile import SourceFrame
from jaxlat.schema.report import Finding

_NESTED = 3
"""A Hessian is two, and ordinary."""
_FEW_ROUNDS = 8
_DIFFERENTIATING = ("grad_f", "value_and_grad_f", "jacfun", "jvp", "vjp", "linearize")


def _repeated(site: PricedSite, times: int) -> bool:
    looping = (link for caller, link in pairwise(site.path) if caller.frame.loops or link.step.how == "unroll")
    return any(link.step.rounds >= times for link in looping)


def _may_be_a_librarys(site: PricedSite) -> bool:
    """Whether a library on its chain of calls may take derivatives of its own, as a solver or a sampler does."""
    return any(link.frame.package and not library(link.frame.package).only_transforms for link in site.path)


def check(case: Case) -> Iterator[Finding]:
    # Each level about doubles the work. Under a loop that repeats it more often than that, the loop is the cause.
    deep = [
        site
        for site in case.sites
        if site.derivatives >= _NESTED
        and not _repeated(site, max(2**site.derivatives, _FEW_ROUNDS))
        and not _may_be_a_librarys(site)
    ]
    lines = {site.shown for site in deep}
    sites = [site for site in case.sites if site.shown in lines and (site.derivatives > 1 or not site.equations)]
    if not deep or not case.matters(seconds := case.shares.seconds(sites)):
        return
    depth = max(site.derivatives for site in deep)
    calls: Counter[SourceFrame] = Counter()
    for site in deep:
        for caller, called in pairwise(link.frame for link in site.path):
            if not caller.package and called.package == "jax" and called.function in _DIFFERENTIATING:
                calls[caller] += site.operations
    file, line = heaviest_line(deep, lambda site: site.operations)
    if calls:  # The innermost of those that most of it passes through.
        most = max(calls.values())
        frame = [frame for frame, operations in calls.items() if operations >= most / 2][-1]
        file, line = frame.file, frame.line
    where = f" Derivatives are taken at {name_lines(calls, file)}." if len(calls) > 1 else ""
    for loop in case.shares.profile.derivative_loops[:1]:
        where = f" This loop builds the function, which is called at {format_location(file, line)}."
        file, line = loop.file, loop.line
    case.explained.update(sites)
    yield Finding(
        code="nested-derivatives",
        message=f"Differentiation is nested {depth} deep, and each level multiplies the program: "
        f"{case.count(deep)}.{where}",
        advice="For high derivatives along one direction, jax.experimental.jet gives them all in one pass.",
        seconds=seconds,
        file=file,
        line=line,
    )
