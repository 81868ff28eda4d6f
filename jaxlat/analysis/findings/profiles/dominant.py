"""Slowness inside XLA: one small kernel, or one pass over a small program, takes much of the compile."""

from collections.abc import Iterator

from jaxlat.analysis.findings.profiles.case import Case, heaviest_line
from jaxlat.analysis.profile.attribution import KERNEL_STAGES
from jaxlat.analysis.profile.slow_part import slow_kernels
from jaxlat.protocol.profile import FOLDING
from jaxlat.protocol.records import Kernel
from jaxlat.schema.report import Finding

_SHARE, _LEAST_SECONDS = 0.35, 0.5
_SMALL = 500
"""XLA usually compiles this many operations in well under a second."""


def check(case: Case) -> Iterator[Finding]:
    whole = case.point.ready_stages()["compile"]
    operations = case.shares.operations
    least = max(_SHARE * whole, _LEAST_SECONDS)
    if sum(site.compile for site in case.explained) > whole / 2:
        return
    version = case.environment.packages.get("jax")
    advice = (
        "jaxlat tune measures whether one of XLA's options avoids it. "
        f"jaxlat bisect --good OLDER --bad {version} shows whether a release made it slow. "
        "jaxlat shrink cuts it down to a bug report that you can post."
    )
    is_small = operations <= _SMALL
    small = f"The program is small ({operations:,} operations), yet one" if is_small else "One small"
    for kernel in case.shares.kernels[:1]:
        if kernel.seconds >= least and (is_small or _is_small_and_slow(kernel, whole)):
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
        if is_small and seconds >= least and name not in (*KERNEL_STAGES, FOLDING):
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


def _is_small_and_slow(kernel: Kernel, whole: float) -> bool:
    return kernel.instructions is not None and kernel.instructions <= _SMALL and bool(slow_kernels([kernel], whole))
