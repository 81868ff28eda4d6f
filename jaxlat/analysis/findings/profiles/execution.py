"""A program that is slow to run, not to compile."""

from collections.abc import Iterator

from jaxlat.analysis.findings.profiles.case import Case, execution_dominates, heaviest_line
from jaxlat.notation.units import format_seconds
from jaxlat.schema.report import Finding

_CLEAR_GAIN = 0.5


def check(case: Case) -> Iterator[Finding]:
    if not execution_dominates(case.point):
        return
    run = case.point.seconds.run or 0.0
    trial = case.shares.profile.unrolled
    message = f"Execution dominates: every call runs for {format_seconds(run)}."
    advice = "Compiling faster would gain little. Profile the run with jax.profiler, or make the problem smaller."
    seconds: float | None = run
    if case.in_script is not None:  # Its other programs may be slow to compile all the same.
        message = f"Every call of {case.in_script.name} runs for {format_seconds(run)}."
        advice, seconds = "jax.profiler shows where that time goes.", None
    file, line = heaviest_line((site for site in case.shares.sites if site.run), lambda site: site.run)
    for kernel in case.shares.run_kernels[:1]:
        where = ", inside a compiled loop" if kernel.in_loop else ""
        message += f" The slowest kernel is {kernel.name} ({kernel.seconds / run:.0%}){where}."
    if trial and trial.ratio < _CLEAR_GAIN:
        message += f" With this scan's {trial.rounds} rounds unrolled, one trial ran {1 / trial.ratio:.1f}× as fast."
        advice, file, line = "Give the scan unroll=True. It will take longer to compile.", trial.file, trial.line
        seconds = run * (1 - trial.ratio)
    yield Finding(code="execution-dominates", message=message, advice=advice, seconds=seconds, file=file, line=line)
