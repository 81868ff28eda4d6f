"""Tracing time that is not JAX's: plain Python, another package's, or imports."""

from collections import defaultdict
from collections.abc import Iterator

from jaxlat.analysis.findings.profiles.case import Case, heaviest_line
from jaxlat.analysis.profile.attribution import PricedSite
from jaxlat.host.libraries import BUILT_ON_JAX, library
from jaxlat.notation.units import format_seconds
from jaxlat.schema.report import Finding

COMPUTE_OUTSIDE = "Compute this once outside the traced function, and pass the result in."


def _package(site: PricedSite) -> str:
    """Returns the library that the user's code called here, whichever others that library uses in turn."""
    called = ""
    for link in site.path:
        package = link.frame.package
        if package in ("", "jax"):
            called = ""
        elif not called or library(package).tracing_advice:
            called = package
    return called


def check(case: Case) -> Iterator[Finding]:
    # What a library computes on the way to its own equations cannot be moved out of it.
    tracing = {site.library for site in case.shares.sites if site.equations and site.library}
    tracing = {name for name in (*tracing, *BUILT_ON_JAX) if not library(name).tracing_advice}
    sites = [site for site in case.sites if site.python_seconds and site.frames and _package(site) not in tracing]
    if case.matters(seconds := sum(site.python_seconds for site in sites)):
        case.explained.update(sites)
        by_package: dict[str, float] = defaultdict(float)
        for site in sites:
            by_package[_package(site)] += site.python_seconds
        package = max(by_package, key=by_package.__getitem__)
        file, line = heaviest_line((s for s in sites if _package(s) == package), lambda site: site.python_seconds)
        where = (
            f"{by_package[package] / seconds:.0%} of it in {package}"
            if package not in ("", "numpy")
            else "with JAX idle"
        )
        yield Finding(
            code="tracing-python",
            message=f"{format_seconds(seconds)} of tracing is plain Python or NumPy, {where}.",
            advice=library(package).tracing_advice or COMPUTE_OUTSIDE,
            seconds=seconds,
            file=file,
            line=line,
        )
    sites = [site for site in case.shares.sites if site.import_seconds and site.shown]
    if case.matters(seconds := sum(site.import_seconds for site in sites)):
        case.explained.update(sites)
        file, line = heaviest_line(sites, lambda site: site.import_seconds)
        which = "".join(f", most of it on {entry.module}" for entry in case.point.evidence.trace_imports[:1])
        yield Finding(
            code="tracing-imports",
            message=f"{format_seconds(seconds)} of tracing is spent on imports{which}.",
            advice="Import it at the top of the file. A process pays for it once either way.",
            seconds=seconds,
            file=file,
            line=line,
        )
