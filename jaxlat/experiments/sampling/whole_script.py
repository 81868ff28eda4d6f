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
from jaxlat.host import accelerators
from jaxlat.host.redaction import public
from jaxlat.notation.units import format_bytes, parse_seconds
from jaxlat.protocol.common import ModuleFiles
from jaxlat.protocol.entry import MODULES_VARIABLE, TREES_VARIABLE
from jaxlat.protocol.facts import ScriptCompiles
from jaxlat.runner.executors.launching import Launch
from jaxlat.runner.executors.outcome import OUTPUT_KEPT, Outcome, last_words
from jaxlat.runner.executors.script import Script
from jaxlat.runner.stop import Stop
from jaxlat.schema.budget import parse_budget
from jaxlat.schema.report import Failure, Status
from jaxlat.schema.watch import WatchReport


def sample(point: Planned, launch: Launch, scratch: Path, progress: Progress, stop: Stop) -> Outcome:
    asked, path = point.sweep.request, point.sweep.target.location
    if not os.path.isfile(path):
        return Outcome("error", Failure(phase="start", message=f"There is no {point.sweep.target.given}.", absent=True))
    request = ScriptRequest(
        (path, *asked.args),
        python=launch.python,
        timeout=point.sweep.limits.timeout,
        max_memory=point.sweep.limits.memory,
        is_gated=True,
        until_quiet=None if asked.until_quiet is None else parse_seconds(asked.until_quiet),
    )
    outcome = Outcome(sources={path: hashlib.sha256(Path(path).read_bytes()).hexdigest()})
    progress.phase("script")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        variables = variables_for(request, progress, stop) | _variables(point, launch)
        with closing(Script(request.command_line(), variables, Path(folder), True, True, launch.folder)) as script:
            watch = Watch(script, request, OnlyNotes(progress, ticking=True), stop)
            report = watch.run()
        printed = script.output(OUTPUT_KEPT)
    if watch.activity.surroundings is not None:
        outcome.absorb(dataclasses.replace(watch.activity.surroundings, unavailable=watch.activity.unavailable))
    if failure := _failure(watch, report) or _ignored_setting(point, report):
        progress.output(printed)
        said = last_words(printed.decode(errors="replace"))
        outcome.status, outcome.error = failure[0], Failure(phase="script", message=failure[1], output=said)
        return outcome
    totals, never_compiled = report.totals.work, dict.fromkeys(watch.defined(_forbidden_names(point)), 0)
    outcome.absorb(ScriptCompiles(never_compiled | dict(+report.compiles_by_name()), report.ended_quiet))
    outcome.absorb(ModuleFiles(watch.activity.modules or {}))
    outcome.wall = {
        "trace": totals.trace_seconds,
        "lower": totals.lower_seconds,
        "compile": totals.compile_seconds,
        "startup": report.startup_seconds or 0.0,
    }
    return outcome


def _forbidden_names(point: Planned) -> list[str]:
    limits = parse_budget(point.sweep.request.budget)
    return [key.partition(".")[2] for key, limit in limits.items() if key.startswith("compiles.") and limit == 0]


def _variables(point: Planned, launch: Launch) -> dict[str, str]:
    variables = dict(launch.variables) | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    if point.settings.xla:
        variables["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {as_flags(point.settings)}".strip()
    variables |= accelerators.cold_variables(variables.get("XLA_FLAGS", os.environ.get("XLA_FLAGS", "")))
    variables["JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES"] = "none"
    if point.sweep.trees is not None or _forbidden_names(point):
        variables[MODULES_VARIABLE] = "1"
    if (trees := point.sweep.trees) is not None:
        variables[TREES_VARIABLE] = f"{trees.root}\n{trees.tree}"
    return variables


def _ignored_setting(point: Planned, report: WatchReport) -> tuple[Status, str] | None:
    """A script chooses its own device, JAX and flags, so each that was asked for is looked for in what it used."""
    asked, (used,) = point.settings, report.environments
    if asked.device not in (None, used.platform):
        return "error", f"--device {asked.device} did not take effect: the script ran on a {used.platform}."
    if asked.jax not in (None, used.packages.get("jax")):
        return "error", f"--jax {asked.jax} did not take effect: the script imported JAX {used.packages.get('jax')}."
    if asked.xla and public(as_flags(asked)) not in public(used.variables.get("XLA_FLAGS", "")):
        return "error", "--xla did not take effect: the script replaces XLA_FLAGS."
    return None


def _failure(watch: Watch, report: WatchReport) -> tuple[Status, str] | None:
    if watch.stop:
        return "interrupted", "The script was interrupted."
    if watch.out_of_memory:
        return "out-of-memory", f"The script passed its --max-memory of {format_bytes(watch.request.max_memory or 0)}."
    if report.timed_out:
        return "timeout", "The script did not end within the timeout. Raise it, or set until_quiet."
    if problems := report.problems():
        return "error", " ".join(problems)
    if loose := report.loose_end():
        return "error", loose
    if report.totals.cache_hits:
        return "error", "The script switches the persistent cache on by itself, so its compiles were not cold."
    if report.startup_seconds is None:
        return "error", " ".join(["The script compiled nothing.", *report.notes])
    return None
