"""A program that is slow to run, not to compile."""

from collections.abc import Iterator

from jaxlat.analysis.diagnoses.case import Case, execution_dominates, heaviest_line
from jaxlat.schema.report import Finding
from jaxlat.schema.units import format_seconds


def check(case: Case) -> Iterator[Finding]:
    if not execution_dominates(case.point):
        return
    run = case.point.seconds.run or 0.0
    message = f"Execution dominates: every call runs for {format_seconds(run)}."
    advice = "Compiling faster would gain little. Profile the run with jax.profiler, or make the problem smaller."
    file, line = heaviest_line((site for site in case.sites if site.run), lambda site: site.run)
    for kernel in case.shares.run_kernels[:1]:
        where = ", inside a compiled loop" if kernel.in_loop else ""
        message += f" The slowest kernel is {kernel.name} ({kernel.seconds / run:.0%}){where}."
        if kernel.in_loop and "conv" in kernel.name and case.environment.platform == "cpu":
            file, line = kernel.file, kernel.line
            advice = "On a CPU, a convolution's gradient can be far slower in a scan. Unroll it: scan(…, unroll=True)."
    yield Finding(code="execution-dominates", message=message, advice=advice, seconds=run, file=file, line=line)
