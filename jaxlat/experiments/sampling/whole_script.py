"""One sample of a whole script: a run under watch, as if a worker had made it."""

import dataclasses
import hashlib
import os
import tempfile
from contextlib import closing
from pathlib import Path

from jaxlat.analysis.tuning import as_flags
from jaxlat.experiments.planning.grid import Planned
from jaxlat.experiments.planning.script import ScriptRequest
from jaxlat.experiments.progress import OnlyNotes, Progress
from jaxlat.experiments.scripts.running import variables_for
from jaxlat.experiments.watch import Watch
from jaxlat.notation.units import parse_seconds
from jaxlat.protocol.common import ModuleFiles
from jaxlat.protocol.entry import TREES_VARIABLE
from jaxlat.protocol.facts import ScriptCompiles
from jaxlat.runner.executors.launching import Launch
from jaxlat.runner.executors.outcome import OUTPUT_KEPT, Outcome, last_words
from jaxlat.runner.executors.script import Script
from jaxlat.runner.stop import Stop
from jaxlat.schema.report import Failure, Status
from jaxlat.schema.watch import WatchReport


def sample(point: Planned, launch: Launch, scratch: Path, progress: Progress, stop: Stop) -> Outcome:
    asked, path = point.sweep.request, point.sweep.target.location
    if not os.path.isfile(path):
        return Outcome("error", Failure(phase="start", message=f"There is no {point.sweep.target.given}."))
    request = ScriptRequest(
        (path, *asked.args),
        python=launch.python,
        timeout=point.sweep.limits.timeout,
        until_quiet=None if asked.until_quiet is None else parse_seconds(asked.until_quiet),
    )
    outcome = Outcome(sources={path: hashlib.sha256(Path(path).read_bytes()).hexdigest()})
    progress.phase("script")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        variables = variables_for(request, progress, stop) | _variables(point, launch)
        with closing(Script(request.command_line(), variables, Path(folder), True, True, launch.folder)) as script:
            watch = Watch(script, request, OnlyNotes(progress, ticking=True), stop)
            report = watch.run()
        printed = last_words(script.output(4 * OUTPUT_KEPT).decode(errors="replace"))
    if watch.activity.surroundings is not None:
        outcome.absorb(dataclasses.replace(watch.activity.surroundings, unavailable=watch.activity.unavailable))
    if failure := _failure(report, stop):
        outcome.status, outcome.error = failure[0], Failure(phase="script", message=failure[1], output=printed)
        return outcome
    totals = report.totals.work
    outcome.absorb(ScriptCompiles(dict(+report.compiles_by_name())))
    outcome.absorb(ModuleFiles(watch.activity.modules or {}))
    outcome.wall = {
        "trace": totals.trace_seconds,
        "lower": totals.lower_seconds,
        "compile": totals.compile_seconds,
        "startup": report.startup_seconds or 0.0,
    }
    return outcome


def _variables(point: Planned, launch: Launch) -> dict[str, str]:
    variables = dict(launch.variables) | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    if point.settings.xla:
        variables["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {as_flags(point.settings)}".strip()
    if (trees := point.sweep.trees) is not None:
        variables[TREES_VARIABLE] = f"{trees.root}\n{trees.tree}"
    return variables


def _failure(report: WatchReport, stop: Stop) -> tuple[Status, str] | None:
    if stop:
        return "interrupted", "The script was interrupted."
    if report.timed_out:
        return "timeout", "The script did not end within the timeout. Raise it, or set until_quiet."
    if problems := report.problems():
        return "error", " ".join(problems)
    if report.totals.cache_hits:
        return "error", "The script switches the persistent cache on by itself, so its compiles were not cold."
    if report.startup_seconds is None:
        return "error", " ".join(["The script compiled nothing.", *report.notes])
    return None
