"""A compile for a GPU that is spent trying kernels out."""

from collections.abc import Iterator

from jaxlat.analysis.findings.profiles.case import Case, heaviest_line
from jaxlat.notation.units import plural
from jaxlat.protocol.profile import AUTOTUNING
from jaxlat.schema.report import Finding


def check(case: Case) -> Iterator[Finding]:
    seconds = case.shares.passes.get(AUTOTUNING, 0.0)
    compiled = case.shares.profile.compile
    if compiled is None or not case.matters(seconds):
        return
    tuned = [site for site in case.sites if site.autotuning]
    case.explained.update(site for site in tuned if site.autotuning > case.shares.price(site))
    file, line = heaviest_line(tuned, lambda site: site.autotuning)
    message = f"XLA spends {seconds / (case.point.seconds.compile or seconds):.0%} of the compile on autotuning"
    if tuned:
        message += f", for {plural(compiled.tuned_operations, 'distinct operation')}. This line's cost the most"
    yield Finding(
        code="autotuning",
        message=f"{message}. Operations that repeat exactly are tuned once.",
        advice="JAX's persistent cache keeps the results. For the first run, jaxlat tune measures what "
        "xla_gpu_autotune_level=0 saves, and what each call then costs.",
        seconds=seconds,
        file=file,
        line=line,
    )
