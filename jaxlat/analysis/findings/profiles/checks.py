"""The tests that checkify adds to every operation."""

from collections.abc import Iterator

from jaxlat.analysis.findings.profiles.case import Case, heaviest_line
from jaxlat.schema.report import Finding


def check(case: Case) -> Iterator[Finding]:
    sites = [site for site in case.sites if site.check]
    if not case.matters(seconds := case.shares.seconds(sites)):
        return
    # Checks also keep the operations between them from fusing, so what those cost here says little about them.
    case.explained.update(case.sites if seconds > case.shares.seconds(case.sites) / 2 else sites)
    at = case.shares.profile.checkify
    file, line = (at.file, at.line) if at else heaviest_line(sites, lambda site: site.operations)
    yield Finding(
        code="checkify-checks",
        message=f"checkify adds tests throughout the program: {case.count(sites)}.",
        advice="Give it only the checks that you need, such as errors=checkify.user_checks.",
        seconds=seconds,
        file=file,
        line=line,
    )
