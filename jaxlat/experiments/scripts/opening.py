"""The capture that a request is about: one that was saved, or one that its script makes now."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxlat.errors import InputError, JaxlatError, Stopped
from jaxlat.experiments.planning import captured, grid, planner, targets
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.planning.script import ScriptRequest
from jaxlat.experiments.progress import OnlyNotes
from jaxlat.experiments.sampling.lab import Lab
from jaxlat.experiments.scripts import running
from jaxlat.files.captures import OpenCapture, read_capture
from jaxlat.notation.units import parse_seconds
from jaxlat.runner.environments.interpreters import own_jax_warning
from jaxlat.schema.config import SweepRequest
from jaxlat.schema.script_run import CapturedProgram, ScriptRun
from jaxlat.schema.wall_time import WallTime

_MOST_LISTED = 50


def capture_of(lab: Lab, request: SweepRequest, command: str, **wanted: Any) -> OpenCapture | None:
    """Returns `None` for a builder. `wanted` are fields of the `CaptureOrder` that a script gets."""
    kind = targets.kind_of(request, Path())
    if kind == "builder":
        return None
    # Whatever is wrong with the request is said before the script has run for an hour.
    point = plan(request, targets.Target(request.named, request.named, "", open=False, kind=kind), command)
    if kind == "capture":
        if wanted.get("into"):
            raise InputError("--into needs the script: whose code is whose is settled as a capture is made.")
        if wanted.get("jaxprs"):
            lab.progress.warn("a capture holds no jaxpr, so --dump writes no jaxpr.txt. Give it the script for that.")
        return read_capture(Path(request.target), request.target)
    timeout = min(point.sweep.limits.timeout if "timeout" in request.model_fields_set else math.inf, lab.seconds_left)
    script = ScriptRequest(
        (request.named, *request.args),
        python=point.settings.python,
        timeout=timeout if timeout < math.inf else None,
        until_quiet=None if request.until_quiet is None else parse_seconds(request.until_quiet),
        max_memory=point.sweep.limits.memory,
        output_aside=True,
        only_startup=True,
    )
    if script.runs_own_python and (warning := own_jax_warning()):
        lab.progress.warn(warning)
    capture = running.capture(script, lab.scratch, OnlyNotes(lab.progress), lab.stop, request.jax is not None, **wanted)
    if not capture.index.programs:
        run = capture.index.run
        if lab.stop:
            raise Stopped
        if run.problems():
            raise JaxlatError(" ".join([f"{request.named} compiled nothing.", *run.problems(), *run.notes]))
        raise InputError(" ".join([f"{request.named} compiled nothing, so there is nothing to {command}.", *run.notes]))
    return capture


def plan(request: SweepRequest, target: targets.Target, command: str) -> Planned:
    return planner.only(grid.expand(0, planner.with_default_python(request), target, Path()), command)


def point_of(request: SweepRequest, capture: OpenCapture, programs: Sequence[CapturedProgram], command: str) -> Planned:
    replaying = request.model_copy(update={"args": [], "until_quiet": None})
    return plan(replaying, captured.target_of(capture, programs), command)


def summary(capture: OpenCapture, programs: Sequence[CapturedProgram] | None = None) -> ScriptRun:
    """`programs` are the capture's, with whatever has been learnt since."""
    run, ranked = capture.index.run, sorted(programs or capture.index.programs, key=lambda program: -program.seconds)
    refused = [program for program in ranked[_MOST_LISTED:] if program.refusal]
    return ScriptRun(
        **{name: getattr(run, name) for name in WallTime.model_fields},
        script=run.script,
        wall_seconds=run.totals.wall_seconds,
        exit_code=run.exit_code,
        ended_quiet=run.ended_quiet,
        compiles=len(ranked),
        programs=[*ranked[:_MOST_LISTED], *refused[:_MOST_LISTED]],
        # A capture of a run that went wrong is what a bug report holds. Only a run of this command's fails it.
        problems=[] if capture.index.files else run.problems(),
        notes=[*run.notes, *(run.problems() if capture.index.files else ())],
    )
