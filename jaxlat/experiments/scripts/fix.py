"""Fix a script's costliest programs. The script has saved their rewritten forms during its one run."""

from pathlib import Path

from jaxlat.errors import InputError, JaxlatError
from jaxlat.experiments.fix import Fixing
from jaxlat.experiments.planning import captured, targets
from jaxlat.experiments.planning.entrants import Entrants
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.sampling.replaying import FromScript
from jaxlat.experiments.scripts import opening
from jaxlat.files.captures import OpenCapture
from jaxlat.protocol import wire
from jaxlat.protocol.saved import VARIANTS, Variants
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.fix import FixReport
from jaxlat.schema.script_run import CapturedProgram


def refuse_capture(request: SweepRequest) -> None:
    if targets.kind_of(request, Path()) == "capture":
        raise InputError(f"{request.named} is a capture, and a rewrite needs the Python. Give fix the script itself.")


def fix(lab: Lab, request: SweepRequest, capture: OpenCapture, calls: int | None, entrants: Entrants) -> FixReport:
    jitted = [program for program in captured.named(capture, request.program) if not program.eager]
    if not jitted and (problems := capture.index.run.problems()):
        raise JaxlatError(" ".join([f"{request.named} stopped before it compiled a jitted function.", *problems]))
    if not jitted:
        raise InputError(
            f"{request.named} runs {request.program or 'everything'} op by op, and only a jitted function can be "
            f"rewritten. jaxlat explain {request.named} says what to do."
        )
    programs = captured.costliest(jitted)[: 1 if request.program else None]
    first, *rest = (
        _fix(lab, request, capture, _rewritten_form(capture, program, jitted), calls, entrants)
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


def _variants_file(capture: OpenCapture, program: CapturedProgram) -> Path:
    return capture.folder / f"{program.stem}{VARIANTS}"


def _rewritten_form(capture: OpenCapture, program: CapturedProgram, among: list[CapturedProgram]) -> CapturedProgram:
    """Of a function that was compiled several times, the script has rewritten only one compile."""
    same = (
        other for other in among if (other.name, other.file, other.line) == (program.name, program.file, program.line)
    )
    return next((other for other in same if _variants_file(capture, other).exists()), program)


def _fix(
    lab: Lab,
    request: SweepRequest,
    capture: OpenCapture,
    program: CapturedProgram,
    calls: int | None,
    entrants: Entrants,
) -> FixReport:
    variants = Variants({}, program.refusal or "it is called under a grad or vmap that is outside any jit")
    if (file := _variants_file(capture, program)).exists():
        variants = wire.loads(Variants, file.read_bytes())
    planned = opening.point_of(request, capture, [program], "fix")
    policy = FromScript(planned, str(capture.folder / str(program.stem)), program, variants)
    own = program.own_jit or (program.file, program.line) != (program.call_file, program.call_line)
    return Fixing(lab, planned, calls, entrants, own, policy).run().model_copy(update={"program": program})
