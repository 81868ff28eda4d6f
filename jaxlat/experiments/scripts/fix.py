"""Fix a script's costliest programs. Each sample runs the script again, up to that program's first call."""

import dataclasses
from pathlib import Path

from jaxlat.errors import InputError
from jaxlat.experiments.fix import Fixing
from jaxlat.experiments.planning import captured, targets
from jaxlat.experiments.planning.entrants import Entrants
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.scripts import opening
from jaxlat.files.captures import OpenCapture
from jaxlat.protocol.jobs import ScriptCall
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.fix import FixReport
from jaxlat.schema.script_run import CapturedProgram


def refuse_capture(request: SweepRequest) -> None:
    if targets.kind_of(request, Path()) == "capture":
        raise InputError(f"{request.named} is a capture, and a rewrite needs the Python. Give fix the script itself.")


def fix(lab: Lab, request: SweepRequest, capture: OpenCapture, calls: int | None, entrants: Entrants) -> FixReport:
    jitted = [program for program in captured.named(capture, request.program) if not program.eager]
    if not jitted:
        raise InputError(
            f"{request.named} runs {request.program or 'everything'} op by op, and only a jitted function can be "
            f"rewritten. jaxlat explain {request.named} says what to do."
        )
    programs = captured.costliest(jitted)[: 1 if request.program else None]
    first, *rest = (
        _fix(lab, request, program, calls, entrants)
        for program in programs
        if program is programs[0] or (not lab.stop and lab.seconds_left)
    )
    best, *others = sorted([first, *rest], key=lambda report: report.recommendation.paste is None)
    return best.model_copy(
        update={
            "script": opening.summary(capture),
            "others": others,
            "complete": not lab.stop,
            "out_of_time": not lab.seconds_left,
        }
    )


def _fix(lab: Lab, request: SweepRequest, program: CapturedProgram, calls: int | None, entrants: Entrants) -> FixReport:
    lab.progress.note(f"jaxlat: each sample of {program.name} runs {request.named} again, up to its first call.")
    script = targets.whole_script(request, Path())
    call = ScriptCall((script.location, *request.args), program.name)
    planned = opening.plan(request, script, "fix")
    name = f"{Path(script.location).name}:{program.name}"
    target = dataclasses.replace(script, given=f"{request.named}:{program.name}", name=name, kind="call", fixed=call)
    planned = dataclasses.replace(planned, sweep=dataclasses.replace(planned.sweep, target=target), mode="forward")
    own = program.own_jit or (program.file, program.line) != (program.call_file, program.call_line)
    return Fixing(lab, planned, calls, entrants, own).run().model_copy(update={"program": program})
