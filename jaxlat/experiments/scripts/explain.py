"""Explain a capture's costliest programs, each as if it were a target of its own."""

from pathlib import Path

from jaxlat.analysis.findings import ranked
from jaxlat.experiments.explain import explain as explain_point
from jaxlat.experiments.planning import captured
from jaxlat.experiments.planning.script import ScriptRequest
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.scripts import opening
from jaxlat.files.captures import OpenCapture
from jaxlat.notation.units import format_seconds
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.explain import ExplainReport
from jaxlat.schema.script_run import CapturedProgram

NO_TIMEOUT = "1000h"


def explain(lab: Lab, request: SweepRequest, capture: OpenCapture, dump: Path | None) -> ExplainReport:
    first, *rest = captured.costliest(captured.named(capture, request.program))[: 1 if request.program else None]
    report = explain_program(lab, request, capture, first, dump)
    others = [explain_program(lab, request, capture, program) for program in rest if not lab.stop]
    findings = [*report.findings, *([] if request.program else capture.index.run.findings)]
    named = any(finding.code != "hot-spot" for finding in findings)
    return report.model_copy(
        update={
            "script": opening.summary(capture),
            "others": others,
            "complete": not lab.stop,
            "findings": sorted(ranked(findings), key=lambda finding: finding.code == "hot-spot" and named),
        }
    )


def focus(lab: Lab, script: ScriptRequest, capture: OpenCapture) -> ExplainReport:
    """`watch --focus`, which is of a function's first compile."""
    first = min(captured.named(capture, script.focus), key=capture.index.programs.index)
    timeout = NO_TIMEOUT if script.timeout is None else script.timeout
    request = SweepRequest(script=script.name, samples=1, timeout=timeout, python=script.python and [script.python])
    return explain_program(lab, request, capture, first)


def explain_program(
    lab: Lab, request: SweepRequest, capture: OpenCapture, program: CapturedProgram, dump: Path | None = None
) -> ExplainReport:
    point = opening.point_of(request, capture, [program], "explain")
    report = explain_point(lab, point, dump, captured=program)
    # What is inside a library is the user's to change only at the line that calls it.
    call = {"file": program.call_file, "line": program.call_line}
    foreign = {None, *(line.file for line in report.library_lines)} if program.call_file else set()
    findings = [finding.model_copy(update=call) if finding.file in foreign else finding for finding in report.findings]
    return report.model_copy(
        update={"program": program, "findings": findings, "notes": [_method(report, capture, program), *report.notes]}
    )


def _method(report: ExplainReport, capture: OpenCapture, program: CapturedProgram) -> str:
    took = format_seconds(program.compile_seconds)
    there = "came from the persistent cache" if program.cached else f"took {took}" + " or more" * (not program.finished)
    inputs = "its call's arguments" if capture.has_inputs(program) else "made-up inputs"
    run = f"run on {inputs}" if report.points[0].seconds.run is not None else "not run"
    return (
        f"Tracing and lowering were timed in the script, less the profiler's own time. The compile, which {there} "
        f"there, was replayed, and the program was {run}."
    )
