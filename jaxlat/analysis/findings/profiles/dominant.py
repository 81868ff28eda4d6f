"""A small program that XLA is slow on: one kernel or one pass takes much of the compile."""

from collections.abc import Iterator

from jaxlat.analysis.findings.profiles.case import Case, heaviest_line
from jaxlat.analysis.profile.attribution import KERNEL_STAGES
from jaxlat.protocol.profile import FOLDING
from jaxlat.schema.report import Finding

_SHARE, _LEAST_SECONDS = 0.35, 0.5
_SMALL = 500
"""XLA usually compiles this many operations in well under a second."""


def check(case: Case) -> Iterator[Finding]:
    whole = case.point.ready_stages()["compile"]
    operations = case.shares.operations
    least = max(_SHARE * whole, _LEAST_SECONDS)
    if operations > _SMALL or sum(site.compile for site in case.explained) > whole / 2:
        return
    version = case.environment.packages.get("jax")
    advice = (
        "jaxlat tune measures whether one of XLA's options avoids it. "
        f"jaxlat bisect --good OLDER --bad {version} shows whether a release made it slow."
    )
    small = f"The program is small ({operations:,} operations), yet one"
    for kernel in case.shares.kernels[:1]:
        if kernel.seconds >= least:
            size = f" ({kernel.instructions:,} instructions)" if (kernel.instructions or 0) > 1 else ""
            case.explained.update(
                s for s in case.sites if s.shown and (s.shown.file, s.shown.line) == (kernel.file, kernel.line)
            )
            yield Finding(
                code="dominant-kernel",
                message=f"{small} kernel, {kernel.name}{size}, takes {kernel.seconds / whole:.0%} of the compile. "
                "The cost is inside XLA's code generator.",
                advice=advice,
                seconds=kernel.seconds,
                file=kernel.file,
                line=kernel.line,
            )
    for name, seconds in case.shares.passes.items():
        if seconds >= least and name not in (*KERNEL_STAGES, FOLDING):
            file, line = heaviest_line(case.shares.sites, lambda site: site.operations)
            case.explained.update(case.sites)
            yield Finding(
                code="dominant-pass",
                message=f"{small} HLO pass, {name}, takes {seconds / whole:.0%} of the compile. "
                "XLA does not say on what; this line has the most operations.",
                advice=advice,
                seconds=seconds,
                file=file,
                line=line,
            )
