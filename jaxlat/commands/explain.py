"""`explain`: measure each costly program of a target, and then profile it in a process of its own."""

from collections.abc import Sequence
from pathlib import Path

from jaxlat.analysis.findings import ranked
from jaxlat.analysis.findings.profiles.case import execution_dominates
from jaxlat.analysis.reports.explain import explain as explanation
from jaxlat.analysis.reports.sweep import analysed
from jaxlat.errors import InputError, JaxlatError
from jaxlat.files.writing import Destination
from jaxlat.measure.programs import Program, resolve
from jaxlat.measure.progress import Control, Progress
from jaxlat.measure.runner import Runner, open_runner
from jaxlat.measure.sampling.sampler import Sampler
from jaxlat.notation.units import format_seconds
from jaxlat.protocol.entry import LOG_KERNELS
from jaxlat.protocol.jobs import TakeProfile, TakeSample
from jaxlat.protocol.profile import Profile
from jaxlat.protocol.saved import JAXPR
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.explain import ExplainReport
from jaxlat.schema.redacting import redacts
from jaxlat.schema.report import STAGES, Point, Seconds, SweepReport
from jaxlat.schema.script_run import CapturedProgram
from jaxlat.targets.grid import PlannedPoint

_LONGEST_SAMPLING = 20.0
_FILES = {"jaxpr.txt": "jaxpr", "stablehlo.mlir": "stablehlo", "optimized.hlo": "hlo"}


@redacts
def run(
    request: SweepRequest, *, dump: Path | None = None, into: Sequence[str] = (), control: Control | None = None
) -> ExplainReport:
    if {"jax", "jaxlib"} & set(into):
        raise InputError("--into takes a package that is built on JAX, not JAX itself.")
    with open_runner(control) as runner:
        programs = resolve(runner, request, "explain", into=tuple(into), jaxprs=dump is not None)
        first, *rest = programs.costliest()
        report = explain_program(runner, first, dump, into)
        others = [explain_program(runner, program) for program in rest if not runner.stop]
        findings = report.findings
        if of_script := programs.script_findings():
            # A cause comes before a costly line with no known cause.
            findings = sorted(ranked([*findings, *of_script]), key=lambda finding: finding.code == "hot-spot")
        whole = {"script": programs.script_run(), "others": others, "complete": not runner.stop, "findings": findings}
        return report.model_copy(update=whole)


def explain_program(
    runner: Runner, program: Program, dump: Path | None = None, into: Sequence[str] = ()
) -> ExplainReport:
    texts = None if dump is None else Dump(dump, runner.scratch, runner.progress)
    if texts and program.in_script is not None:
        texts.adopt(Path(program.point.sweep.target.location, f"{program.in_script.stem}{JAXPR}"))
    if texts:
        runner.at_each_phase = texts.collect
    sampler = Sampler(runner, [program.point], task=TakeSample(dump=str(texts.source) if texts else None))
    sampler.run(lambda: sampler.results.report(complete=False))
    if texts:
        texts.finish()
    measured, in_script = sampler.report(), program.in_script
    if in_script is None:
        return profile(runner, program.point, measured, into)
    measured = measured.model_copy(update={"points": [_with_python_stages(measured.points[0], in_script)]})
    report = profile(runner, program.point, measured, replayable=not in_script.refusal)
    return _as_part_of_script(report, in_script, program.has_own_inputs)


def profile(
    runner: Runner,
    planned: PlannedPoint,
    measured: SweepReport,
    into: Sequence[str] = (),
    replayable: bool = True,
    mention_fix: bool = True,
) -> ExplainReport:
    """Profiles a point that has been measured, and shares its measured seconds among its lines."""
    (point,) = measured.points
    found, notes, seconds = Profile(), [], None
    if point.settings.cache == "warm":
        notes.append("A warm cache compiles nothing, so only tracing is explained.")
    if not runner.stop and _worth_profiling(point) and replayable:
        runner.progress.begin(f"profiling {planned.label}")
        # Stop before the stage in which the sample died. A trace that hangs is profiled for a limited time.
        limit = min(_LONGEST_SAMPLING, point.error.seconds / 2) if point.error and point.error.seconds else None
        task = TakeProfile(
            str(runner.scratch),
            compile=point.seconds.compile is not None and point.settings.cache == "cold",
            trace_limit=limit if point.seconds.trace is None else None,
            into=tuple(into),
        )
        # Mute this worker: its output would only repeat what the user's code printed, mixed with XLA's log.
        outcome = runner.run(planned, task, execute=execution_dominates(point), variables=LOG_KERNELS, muted=True)
        found = outcome.fact(Profile) or found
        seconds = outcome.wall.get("analyse")
        if outcome.error is not None and outcome.error.usage:
            raise InputError(outcome.error.message)
        if outcome.error is not None:
            notes.append(f"The profiling process stopped in {outcome.error.phase}: {outcome.error.message}")
    measured = analysed(measured.model_copy(update={"complete": not runner.stop}))
    return explanation(measured, found, notes, seconds, mention_fix)


def _as_part_of_script(report: ExplainReport, program: CapturedProgram, has_own_inputs: bool) -> ExplainReport:
    # What is inside a library is the user's to change only at the line that calls it.
    call = {"file": program.call_file, "line": program.call_line}
    foreign = {None, *(line.file for line in report.library_lines)} if program.call_file else set()
    findings = [finding.model_copy(update=call) if finding.file in foreign else finding for finding in report.findings]
    took = f"took {format_seconds(program.compile_seconds)}{'' if program.finished else ' or more'}"
    inputs = "its call's arguments" if has_own_inputs else "made-up inputs"
    method = (
        "Tracing and lowering were timed in the script, less the profiler's own time. The compile, which "
        f"{'came from the persistent cache' if program.cached else took} there, was replayed, and the program was "
        f"{'not run' if report.points[0].seconds.run is None else f'run on {inputs}'}."
    )
    return report.model_copy(update={"program": program, "findings": findings, "notes": [method, *report.notes]})


def _with_python_stages(point: Point, captured: CapturedProgram) -> Point:
    seconds = dict(point.seconds) | {"trace": captured.trace_seconds, "lower": captured.lower_seconds}
    if seconds["first_run"] is not None:
        seconds["first_call"] = sum(seconds[stage] for stage in STAGES)
    return point.model_copy(update={"seconds": Seconds(**seconds)})


def _worth_profiling(point: Point) -> bool:
    if point.error is None or point.seconds.trace is not None:
        return True
    return point.error.phase == "trace" and point.status in ("timeout", "out-of-memory")


class Dump:
    def __init__(self, folder: Path, scratch: Path, progress: Progress) -> None:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}.") from None
        self._waiting = {name: Destination(folder / name, kind) for name, kind in _FILES.items()}
        self._waiting["jaxpr.txt"].try_out()
        self.source, self._progress = scratch, progress

    def adopt(self, jaxpr: Path) -> None:
        if jaxpr.exists():
            jaxpr.rename(self.source / "jaxpr.txt")

    def collect(self) -> None:
        """Save what has been left so far: the next stage may never finish."""
        for name in [name for name in self._waiting if (self.source / name).exists()]:
            try:
                self._waiting.pop(name).write((self.source / name).read_bytes())
            except JaxlatError as error:
                self._progress.warn(str(error))

    def finish(self) -> None:
        """Saves the rest, and removes an earlier run's text of any stage that this run did not reach."""
        self.collect()
        if len(self._waiting) < len(_FILES):
            for stale in self._waiting.values():
                stale.remove()
